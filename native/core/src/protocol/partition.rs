//! Partition values in the log, and the directories that hold a partition's files.

use std::fmt::Write;

use super::Location;
use super::actions::PartitionValues;
use super::decode_path;
use super::schema::same_name;

/// A partition column's text, or `None` for NULL, which the log also spells as the empty string.
pub(crate) fn text<'a>(values: &'a PartitionValues, physical_name: &str) -> Option<&'a str> {
    let ignoring_case = || values.iter().find(|(name, _)| same_name(name, physical_name)).map(|(_, value)| value);
    values.get(physical_name).or_else(ignoring_case)?.as_deref().filter(|text| !text.is_empty())
}

/// The Hive-style directory of a partition, with a trailing slash unless it is the table's root.
pub(crate) fn directory<'a>(
    values: impl IntoIterator<Item = (&'a str, Option<&'a str>)>,
    root: &Location,
    only_ascii: bool,
) -> String {
    let mut directory = String::new();
    for (name, value) in values {
        escape(name, only_ascii, &mut directory);
        directory.push('=');
        escape(value.unwrap_or(NULL_DIRECTORY), only_ascii, &mut directory);
        directory.push('/');
    }
    // Azure drops a dot from the end of a name, and Hadoop's client for it refuses one.
    if ["abfs", "abfss", "wasb", "wasbs"].contains(&root.scheme()) {
        directory.replace("./", "%2E/")
    } else {
        directory
    }
}

/// The column and value in a directory's name, if it is a partition's.
pub(crate) fn parse_directory(name: &str) -> Option<(String, Option<String>)> {
    let (column, value) = name.split_once('=')?;
    Some((decode_path(column).into(), Some(decode_path(value).into_owned()).filter(|value| value != NULL_DIRECTORY)))
}

/// What Hive calls a null, and so what engines take for one.
pub(crate) const NULL_DIRECTORY: &str = "__HIVE_DEFAULT_PARTITION__";

fn escape(text: &str, only_ascii: bool, out: &mut String) {
    for c in text.chars() {
        if c.is_ascii_control() || "\"#%'*/:=?\\{[]^".contains(c) || (only_ascii && !c.is_ascii()) {
            for byte in c.encode_utf8(&mut [0; 4]).bytes() {
                let _ = write!(out, "%{byte:02X}");
            }
        } else {
            out.push(c);
        }
    }
}
