//! A table at a version: replay, the cached file index, time travel and what changed between versions.

mod change_rows;
mod changes;
mod checkpointing;
mod chunk;
pub(crate) mod clustering;
mod file_list;
mod index;
mod leading;
mod replay;
mod rows;
mod scan;
pub mod stream;
mod summary;
mod table;
mod time_travel;
mod verification;
mod witness;

use std::sync::Arc;

pub use change_rows::ChangeRows;
pub use changes::{ChangeRange, FileRead};
pub use file_list::FileList;
pub(crate) use index::matching_files;
pub use rows::Rows;
pub use scan::{Scan, ScanFile};
pub use summary::PartitionSummary;
pub use table::Table;
pub use time_travel::{AsOf, History};
pub(crate) use witness::unheard;

use self::replay::State;
use crate::protocol::actions::{AppTransaction, DomainMetadata};
use crate::protocol::evolution::SchemaChange;
use crate::protocol::{Definition, properties as property};
use crate::storage::FileInfo;
use crate::{Error, ErrorClass, Result};

/// A table at one version. Cloning is cheap.
#[derive(Clone)]
pub struct Snapshot {
    /// The table that it is a version of.
    pub table: Table,
    state: Arc<State>,
}

impl Snapshot {
    /// Counted from 0, which is the commit that created the table.
    pub fn version(&self) -> i64 {
        self.state.version
    }

    /// The protocol, schema and properties at this version.
    pub fn definition(&self) -> &Arc<Definition> {
        &self.state.definition
    }

    /// About how many files are live, without reading the list. It counts a file twice if the
    /// commits since the checkpoint added it again.
    pub fn estimated_file_count(&self) -> i64 {
        self.state.files.estimated_count()
    }

    /// The commit's own time where it has one, or else that of its file.
    pub fn timestamp(&self) -> Result<i64> {
        match self.definition().in_commit_timestamps_since() {
            Some(_) => self.table.in_commit_timestamp(self.version()),
            None => Ok(self.state.anchor.modified),
        }
    }

    /// The last version of each application that has not expired.
    pub fn app_transactions(&self) -> Result<impl Iterator<Item = &AppTransaction>> {
        let properties = self.definition().properties();
        let retention = properties
            .get(&property::TRANSACTION_RETENTION)
            .map(|_| properties.millis(&property::TRANSACTION_RETENTION));
        let cutoff = retention.transpose()?.map(|retention| self.table.now().saturating_sub(retention));
        Ok(self.state.app_transactions.values().filter(move |txn| cutoff.is_none() || txn.last_updated > cutoff))
    }

    /// Each domain that has not been removed.
    pub fn domains(&self) -> impl Iterator<Item = &DomainMetadata> {
        self.state.domains.values()
    }

    /// The one with this name, unless it was removed.
    pub fn domain(&self, name: &str) -> Option<&DomainMetadata> {
        self.state.domains.get(name)
    }

    /// Fails unless a query that was planned against an earlier definition can read this version.
    pub fn check_readable_as(&self, planned: &Definition) -> Result<()> {
        if (SchemaChange { added: false, ..SchemaChange::between(planned, self.definition()) }).is_none() {
            return Ok(());
        }
        let (before, now) = (&planned.schema, &self.definition().schema);
        let message = format!(
            "The table's schema or partitioning has changed since this DataFrame was made, from ({before}) to ({now}). Make it again."
        );
        Err(Error::invalid(ErrorClass::DELTA_SCHEMA_CHANGE_SINCE_ANALYSIS, message)
            .about(&[&format!("({before}) to ({now})")]))
    }

    /// Fails if the table was deleted or created anew since, or this version was cleaned away or replaced.
    pub(crate) fn check_still_exists(&self) -> Result<()> {
        let (log, anchor) = (&self.table.log, &self.state.anchor);
        // A catalog refuses a commit to a table that is gone, and gives no new one its location.
        if log.catalog().is_some() {
            return Ok(());
        }
        // A store may give a file's time more coarsely when asked for it than in a listing.
        let is_unchanged = |now: FileInfo| {
            now.size == anchor.size && now.tag == anchor.tag && (!now.tag.is_empty() || now.modified == anchor.modified)
        };
        if !crate::error::optional(log.storage.info(&log.file(&anchor.name)))?.is_some_and(is_unchanged) {
            if !self.table.is_same_table(self)? {
                let (version, root) = (self.version(), &self.table.root);
                let message =
                    format!("Version {version} of {root} is gone: the table was deleted or its log cleaned meanwhile.");
                return Err(Error::conflict(ErrorClass::DELTA_METADATA_CHANGED, message).about(&[&root]));
            }
            self.check_commit_is_unchanged()?;
        }
        self.check_no_commit_was_found_replaced()
    }
}
