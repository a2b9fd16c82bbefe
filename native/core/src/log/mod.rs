//! The `_delta_log` directory: finding, reading and writing commits, checkpoints and checksums.

pub mod catalog;
mod catalog_committer;
mod checkpoint_reader;
mod checkpoint_rows;
mod checkpoint_schema;
mod checkpoint_writer;
mod checksum;
mod cleanup;
mod commit_file;
mod committer;
mod fingerprint;
mod listing;
pub mod names;
mod surrogates;
mod tail;

use std::sync::Arc;

pub(crate) use catalog_committer::CatalogCommitter;
pub(crate) use checkpoint_rows::{FileRows, Partitions, RowGroup, add_from_row};
pub(crate) use checkpoint_writer::CheckpointWriter;
pub(crate) use checksum::{Checksum, Claim, Totals};
pub use cleanup::CleanedLog;
pub(crate) use cleanup::DAY_MILLIS;
pub(crate) use commit_file::encode_actions;
pub(crate) use commit_file::parse_actions;
pub use committer::Proposal;
pub(crate) use fingerprint::{FOLLOWS, Fingerprint, LINE_COUNT};
pub use listing::{CheckpointFiles, Listing};

use self::committer::{Committer, FileSystemCommitter};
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
    pub(crate) committer: Arc<dyn Committer>,
}

impl Log {
    pub(crate) fn new(environment: Arc<Environment>, storage: Arc<dyn Storage>, root: &Location) -> Self {
        let (directory, committer) = (root.join(names::LOG_DIRECTORY), Arc::new(FileSystemCommitter));
        Self { environment, storage, directory, log_store: None, committer }
    }

    pub(crate) fn catalog(&self) -> Option<&CatalogCommitter> {
        self.committer.as_catalog()
    }

    /// Whether two listings show the same commit or checkpoint. A catalog's commits never change, but their files do when they are published.
    pub(crate) fn is_same_file(&self, one: &FileInfo, other: &FileInfo) -> bool {
        if self.catalog().is_some() { one.name == other.name } else { one == other }
    }

    /// Tells this log from others in the cache. By path, a catalog's table looks different.
    pub(crate) fn cache_key(&self, what: &str) -> (u64, String) {
        let id = self.catalog().map_or("", |committer| committer.catalog.table_id());
        (0, format!("{what} of {id}{}", self.directory))
    }

    /// Where the log's file of this name is, or would be.
    pub fn file(&self, name: &str) -> Location {
        self.directory.join(name)
    }

    /// The entries whose names are at least `from`.
    pub(crate) fn list(&self, from: &str) -> Result<Vec<FileInfo>> {
        self.committer.list(self, from)
    }
}
