//! Where a file is, and how the log spells that.

use std::borrow::Cow;
use std::fmt;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};

/// What RFC 2396 forbids in a path.
const NOT_IN_PATH: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'%')
    .add(b'<')
    .add(b'>')
    .add(b'?')
    .add(b'[')
    .add(b'\\')
    .add(b']')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

/// Spells a storage name as a log path.
pub(crate) fn encode_path(name: &str) -> String {
    utf8_percent_encode(name, NOT_IN_PATH).to_string()
}

/// The storage name that a log path stands for. `+` is not a space.
pub fn decode_path(path: &str) -> Cow<'_, str> {
    percent_decode_str(path).decode_utf8_lossy()
}

/// An absolute storage name with nothing escaped, such as `file:/a b` or `s3://bucket/a b`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Location {
    /// `scheme:` or `scheme://authority`.
    store: String,
    /// Empty for the store's root; otherwise `/`-led, without `.`, `..` or empty segments.
    path: String,
}

impl Location {
    /// Reads an absolute name. One without a scheme is a local path.
    pub fn new(name: &str) -> Self {
        let (scheme, rest) = split_scheme(name).unwrap_or(("file", name));
        let (authority, path) = match rest.strip_prefix("//") {
            Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
            None => ("", rest),
        };
        let scheme = scheme.to_ascii_lowercase();
        let store = if authority.is_empty() { format!("{scheme}:") } else { format!("{scheme}://{authority}") };
        Self { store, path: String::new() }.join(path)
    }

    /// Such as `file` or `s3`, in lower case.
    pub fn scheme(&self) -> &str {
        self.store.split(':').next().unwrap_or_default()
    }

    /// The bucket or host. Empty for local files.
    pub fn authority(&self) -> &str {
        self.store.split_once("://").map_or("", |(_, authority)| authority)
    }

    /// From the store's root, with a leading `/`.
    pub fn path(&self) -> &str {
        if self.path.is_empty() { "/" } else { &self.path }
    }

    /// The last segment of the path.
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// The location at a path below this one. `.` and `..` are resolved, and nothing is decoded.
    pub fn join(&self, relative: &str) -> Self {
        let mut path = String::with_capacity(self.path.len() + relative.len() + 1);
        path.push_str(&self.path);
        for segment in relative.split('/') {
            match segment {
                "" | "." => {}
                ".." => path.truncate(path.rfind('/').unwrap_or(0)),
                _ => path.extend(["/", segment]),
            }
        }
        Self { store: self.store.clone(), path }
    }

    /// The directory above. The store's root is its own parent.
    pub fn parent(&self) -> Self {
        self.join("..")
    }

    /// The file that a log path names, for a table rooted here.
    pub fn resolve(&self, log_path: &str) -> Self {
        let name = decode_path(log_path);
        if split_scheme(log_path).is_some() {
            Self::new(&name)
        } else if log_path.starts_with('/') {
            Self { store: self.store.clone(), path: String::new() }.join(&name)
        } else {
            self.join(&name)
        }
    }

    /// This name below `directory`, if it lies there.
    pub fn relative_to(&self, directory: &Self) -> Option<&str> {
        let rest = self.path.strip_prefix(&directory.path)?.strip_prefix('/')?;
        (self.store == directory.store).then_some(rest)
    }

    /// As programs other than Spark take it: a plain path if it is local.
    pub fn path_or_url(&self) -> String {
        if self.store == "file:" { self.path().into() } else { self.to_string() }
    }

    /// The absolute log path of this file.
    pub(crate) fn to_log_path(&self) -> String {
        format!("{}{}", self.store, encode_path(self.path()))
    }
}

/// Splits `scheme:/rest`. A colon elsewhere, as in `time=09:30/f`, is part of a relative name.
fn split_scheme(name: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = name.split_once(':')?;
    let is_scheme = scheme.starts_with(|c: char| c.is_ascii_alphabetic())
        && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
    (is_scheme && rest.starts_with('/')).then_some((scheme, rest))
}

/// Hides the password of a `user:password@host` authority, since locations reach errors and logs.
impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.authority().rsplit_once('@') {
            Some((user, host)) if user.contains(':') => write!(out, "{}://{host}{}", self.scheme(), self.path()),
            _ => write!(out, "{}{}", self.store, self.path()),
        }
    }
}

impl From<String> for Location {
    fn from(name: String) -> Self {
        Self::new(&name)
    }
}

impl From<Location> for String {
    fn from(location: Location) -> Self {
        format!("{}{}", location.store, location.path())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn log_paths_are_decoded_exactly_once() {
        let root = Location::new("file:///data/raw 10%/");
        let resolved = |path| root.resolve(path).to_string();
        assert_eq!(resolved("p=a%20b%253Ac/tea+東京"), "file:/data/raw 10%/p=a b%3Ac/tea+東京");
        assert_eq!(resolved("t=09:30/f"), "file:/data/raw 10%/t=09:30/f");
        assert_eq!(resolved("/other/./x/../f%20g"), "file:/other/f g");
        assert_eq!(resolved("S3://bucket/k%25"), "s3://bucket/k%");
        assert_eq!(root.resolve(&root.join("a#b?").to_log_path()), root.join("a#b?"));
    }

    #[test]
    fn a_sibling_with_the_same_prefix_is_not_inside() {
        let root = Location::new("/t");
        assert_eq!(Location::new("file:/t/a/b").relative_to(&root), Some("a/b"));
        assert_eq!(Location::new("/t2/a").relative_to(&root), None);
    }

    #[test]
    fn passwords_are_not_displayed() {
        assert_eq!(Location::new("s3a://key:secret@bucket/t").to_string(), "s3a://bucket/t");
        assert_eq!(Location::new("abfs://box@account/t").to_string(), "abfs://box@account/t");
    }
}
