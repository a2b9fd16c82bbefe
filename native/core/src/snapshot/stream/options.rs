//! The options of a streaming read.

use crate::protocol::Options;
use crate::protocol::properties::parse_size;
use crate::{Error, ErrorClass, Result};

const DEFAULT_MAX_FILES: i64 = 1000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Start {
    Snapshot,
    Version(i64),
    Timestamp(i64),
    Latest,
}

/// What a batch may still take. The limits are soft: a file is admitted while any budget remains.
#[derive(Clone, Copy, Debug)]
pub(super) struct Budget {
    files: i64,
    bytes: i64,
}

impl Budget {
    pub const UNLIMITED: Self = Self { files: i64::MAX, bytes: i64::MAX };

    pub fn remains(&self) -> bool {
        self.files > 0 && self.bytes > 0
    }

    pub fn admit(&mut self, size: i64) -> bool {
        let remains = self.remains();
        *self = Self { files: self.files - 1, bytes: self.bytes.saturating_sub(size.max(0)) };
        remains
    }
}

/// Where a stream starts, how large its batches are, and what it does about changed rows.
#[derive(Clone, Debug)]
pub struct SourceOptions {
    pub(super) start: Start,
    pub(super) budget: Budget,
    /// It reads the change feed, not the table's rows.
    pub reads_changes: bool,
    pub(super) skips_change_commits: bool,
    pub(super) ignores_deletes: bool,
    pub(super) ignores_changes: bool,
    pub(super) fails_on_data_loss: bool,
    pub(super) given: Options,
    /// The `spark.databricks.delta.*` settings, without that prefix.
    pub(super) settings: Options,
}

impl SourceOptions {
    /// `starting_time` is the option `startingTimestamp` as the engine reads it, in milliseconds.
    pub fn new(given: Options, settings: Options, starting_time: Option<i64>) -> Result<Self> {
        let flag = |name: &str| Ok::<_, Error>(given.flag(name)? == Some(true));
        let positive = |name: &str, expected: &str, parse: fn(&str) -> Option<i64>| {
            given
                .get(name)
                .map(|text| {
                    parse(text).filter(|limit| *limit > 0).ok_or_else(|| Options::illegal(name, text, expected))
                })
                .transpose()
        };
        let files = positive("maxFilesPerTrigger", "a positive integer", |text| text.trim().parse().ok())?;
        let bytes = positive("maxBytesPerTrigger", "a size such as '10g'", |text| parse_size(text)?.try_into().ok())?;
        let start = match (given.get("startingVersion"), starting_time) {
            (Some(_), Some(_)) => {
                return Err(Error::invalid(
                    ErrorClass::DELTA_STARTING_VERSION_AND_TIMESTAMP_BOTH_SET,
                    "Please either provide 'startingVersion' or 'startingTimestamp'.",
                )
                .about(&[&"startingVersion", &"startingTimestamp"]));
            }
            (Some(text), _) if text.eq_ignore_ascii_case("latest") => Start::Latest,
            (Some(text), _) => match text.trim().parse() {
                Ok(version) if version >= 0 => Start::Version(version),
                _ => return Err(Options::illegal("startingVersion", text, "greater than or equal to zero")),
            },
            (None, time) => time.map_or(Start::Snapshot, Start::Timestamp),
        };
        Ok(Self {
            start,
            budget: Budget {
                files: files.unwrap_or(bytes.map_or(DEFAULT_MAX_FILES, |_| i64::MAX)),
                bytes: bytes.unwrap_or(i64::MAX),
            },
            reads_changes: flag("readChangeFeed")? || flag("readChangeData")?,
            skips_change_commits: flag("skipChangeCommits")?,
            ignores_deletes: flag("ignoreDeletes")?,
            ignores_changes: flag("ignoreChanges")? || flag("ignoreFileDeletion")?,
            fails_on_data_loss: given.flag("failOnDataLoss")?.unwrap_or(true),
            given,
            settings,
        })
    }
}
