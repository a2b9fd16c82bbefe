//! The `_delta_log` directory: finding, reading and writing commits, checkpoints and checksums.

mod checkpoint_reader;
mod checkpoint_rows;
mod checkpoint_schema;
mod checkpoint_writer;
mod checksum;
mod cleanup;
mod commit_file;
mod fingerprint;
mod listing;
pub mod names;
mod surrogates;
mod tail;

use std::sync::Arc;

pub(crate) use checkpoint_rows::{FileRows, Partitions, RowGroup, add_from_row};
pub(crate) use checkpoint_writer::CheckpointWriter;
pub(crate) use checksum::{Checksum, Claim, Totals};
pub use cleanup::CleanedLog;
pub(crate) use cleanup::DAY_MILLIS;
pub(crate) use commit_file::encode_actions;
pub(crate) use commit_file::parse_actions;
pub(crate) use fingerprint::{FOLLOWS, Fingerprint, LINE_COUNT};
pub use listing::{CheckpointFiles, Listing};

use crate::Result;
use crate::environment::Environment;
use crate::protocol::Location;
use crate::storage::{FileInfo, LogStore, Storage};

/// One table's log, as one caller reaches it.
#[derive(Clone)]
pub struct Log {
    /// The clock, the cache and the warnings of this table.
    pub environment: Arc<Environment>,
    /// The store that holds the log and the data.
    pub storage: Arc<dyn Storage>,
    /// The table's `_delta_log`.
    pub directory: Location,
    /// Without one, the store decides who gets a version.
    pub log_store: Option<Arc<dyn LogStore>>,
}

impl Log {
    pub(crate) fn new(environment: Arc<Environment>, storage: Arc<dyn Storage>, root: &Location) -> Self {
        Self { environment, storage, directory: root.join(names::LOG_DIRECTORY), log_store: None }
    }

    /// Where the log's file of this name is, or would be.
    pub fn file(&self, name: &str) -> Location {
        self.directory.join(name)
    }

    /// The entries whose names are at least `from`.
    pub(crate) fn list(&self, from: &str) -> Result<Vec<FileInfo>> {
        match &self.log_store {
            Some(log_store) => log_store.list(&self.directory, from),
            None => self.storage.list(&self.directory, from),
        }
    }
}
