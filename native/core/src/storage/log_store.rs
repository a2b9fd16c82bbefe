//! Log stores: the classes through which delta-spark's writers take turns, named by `spark.delta.logStore.*`.

use bytes::Bytes;

use super::FileInfo;
use crate::protocol::{Location, Options};
use crate::{Error, ErrorClass, Result};

/// Of delta-spark's own, those that create a commit by renaming a file.
const RENAMING: [&str; 3] = ["HDFSLogStore", "LocalLogStore", "AzureLogStore"];
/// Those that put it in place.
const PUTTING: [&str; 2] = ["S3SingleDriverLogStore", "GCSLogStore"];

/// Decides which writer gets a version, perhaps by a record outside the table. Every writer of the
/// table must then use it. Any thread may call it.
pub trait LogStore: Send + Sync {
    /// Creates a commit's file unless the version is taken, and returns whether it did. An error after
    /// which the commit may stand is [`crate::ErrorKind::UnknownOutcome`].
    fn commit(&self, file: &Location, content: Bytes) -> Result<bool>;

    /// As [`Storage::list`](super::Storage::list), for a log's directory. It first puts in place the
    /// file of any commit whose writer died after winning its version.
    fn list(&self, directory: &Location, from: &str) -> Result<Vec<FileInfo>>;
}

/// The log store that the settings choose for a table.
pub struct NamedLogStore<'a> {
    setting: String,
    /// The name of its class.
    pub class: &'a str,
}

impl<'a> NamedLogStore<'a> {
    /// `settings` are the `spark.delta.logStore.*` ones, without that prefix.
    pub fn of(settings: &'a Options, root: &Location) -> Option<Self> {
        let names = [format!("{}.impl", root.scheme()), "class".into()];
        names.into_iter().find_map(|setting| Some(Self { class: settings.get(&setting)?.trim(), setting }))
    }

    fn is_among(&self, names: &[&str]) -> bool {
        let packages = ["io.delta.storage.", "org.apache.spark.sql.delta.storage."];
        packages.iter().filter_map(|package| self.class.strip_prefix(package)).any(|name| names.contains(&name))
    }

    /// Whether choosing it says that the file system's rename is atomic and never overwrites.
    pub fn trusts_renames(&self) -> bool {
        self.is_among(&RENAMING)
    }

    /// Whether it may keep something outside the table, so that commits have to go through it.
    pub fn is_needed(&self) -> bool {
        !self.is_among(&RENAMING) && !self.is_among(&PUTTING)
    }

    /// The error of a writer that needs it and does not have it.
    pub(crate) fn lacking(&self, root: &Location) -> Error {
        let Self { setting, class } = self;
        let message = format!(
            "spark.delta.logStore.{setting} is {class}, but the class path has no io.delta.storage.LogStore of \
             that name. Commits to {root} that bypass it could overwrite or be overwritten by those of other \
             writers. Add its jar and that of delta-storage, or remove the setting once no writer uses it."
        );
        Error::unsupported(ErrorClass::OCHRE_UNSAFE_COMMIT, message)
    }
}
