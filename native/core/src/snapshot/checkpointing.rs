//! Turns a snapshot into a checkpoint, in bounded memory.

use std::sync::Arc;

use super::Snapshot;
use crate::error::optional;
use crate::log::{CheckpointWriter, DAY_MILLIS, Listing};
use crate::protocol::actions::{Action, Add, Remove};
use crate::protocol::properties as property;
use crate::protocol::schema::DataType;
use crate::protocol::value::Value;
use crate::skipping::Filter;
use crate::{ErrorKind, Result};

impl Snapshot {
    /// Writes this version's checkpoint, then deletes the log that has outlived its retention.
    pub fn checkpoint(&self) -> Result<()> {
        self.write_checkpoint()?;
        let properties = self.definition().properties();
        if properties.flag(&property::ENABLE_LOG_CLEANUP) {
            let cutoff = self.table.now().saturating_sub(properties.millis(&property::LOG_RETENTION)?);
            self.clean_log_before(cutoff - cutoff.rem_euclid(DAY_MILLIS))?;
        }
        Ok(())
    }

    /// Writes this version's checkpoint, and deletes nothing.
    pub fn write_checkpoint(&self) -> Result<()> {
        let table = self.definition();
        table.check_writable()?;
        let oldest_kept =
            self.table.now().saturating_sub(table.properties().millis(&property::DELETED_FILE_RETENTION)?);
        let mut writer =
            CheckpointWriter::new(&self.table.log, self.version(), table.clone(), self.has_typed_partitions()?);
        let mut scan = self.scan(&Filter::all())?;
        for files in &mut scan {
            for add in self.with_statistics(&files?)? {
                writer.write_file_action(Action::Add(Arc::new(Add { data_change: false, ..add })))?;
            }
        }
        for removes in scan.snapshot().tombstones() {
            for remove in removes?.into_iter().filter(|remove| remove.deletion_timestamp.unwrap_or(0) > oldest_kept) {
                writer.write_file_action(Action::Remove(Arc::new(Remove {
                    data_change: false,
                    ..Arc::unwrap_or_clone(remove)
                })))?;
            }
        }
        let mut actions =
            vec![Action::Protocol(table.protocol.clone()), Action::Metadata(Box::new(table.metadata.clone()))];
        actions.extend(self.app_transactions()?.cloned().map(Action::Txn));
        actions.extend(self.domains().cloned().map(Action::DomainMetadata));
        writer.finish(actions, || self.check_still_exists())
    }

    /// A timestamp without its zone has no typed value, and a null would read as the null partition.
    fn has_typed_partitions(&self) -> Result<bool> {
        let columns = &self.definition().partition_columns;
        let is_timestamp = |at: &usize| *columns[*at].data_type() == DataType::Timestamp;
        let timestamps: Vec<usize> = (0..columns.len()).filter(is_timestamp).collect();
        if timestamps.is_empty() {
            return Ok(true);
        }
        let partitions = self.partitions(&Filter::all())?;
        let mut texts = partitions.iter().flat_map(|values| timestamps.iter().filter_map(|at| values[*at].as_deref()));
        Ok(texts.all(|text| Value::parse(&DataType::Timestamp, text).is_some()))
    }

    /// Makes the log begin at the version that was current at `cutoff`, and returns that version if
    /// anything was deleted.
    pub(crate) fn clean_log_before(&self, cutoff: i64) -> Result<Option<i64>> {
        self.definition().check_writable()?;
        // A file that goes missing meanwhile was taken by another cleanup, which is further ahead.
        let start = optional(self.delete_expired_log(cutoff))?.flatten();
        if start > self.state.files.checkpoint && self.state.files.checkpoint.is_some() {
            // The cached index stands on a checkpoint that has just been deleted.
            self.table.forget();
        }
        Ok(start)
    }

    fn delete_expired_log(&self, cutoff: i64) -> Result<Option<i64>> {
        let (log, table) = (&self.table.log, self.definition());
        let mut files = log.all_files()?;
        let listing = Listing::new(files.clone());
        let history = self.history_in(&listing);
        let Some(current) = history.last_not_after(cutoff)? else { return Ok(None) };
        let lacks_checkpoint = listing.checkpoints.iter().all(|checkpoint| checkpoint.version != current);
        if lacks_checkpoint && current > history.earliest_snapshot && current >= table.log_may_begin_at() {
            match self.at_version(current).and_then(|then| then.write_checkpoint()) {
                Ok(()) => files = log.all_files()?,
                Err(error) if matches!(error.kind, ErrorKind::Storage | ErrorKind::Interrupted) => return Err(error),
                // An older checkpoint may still let a part of the log go.
                failed => {
                    log.environment.tolerate(failed, || {
                        format!("The log of {} cannot begin at version {current}.", self.table.root)
                    });
                }
            }
        }
        log.clean_up(table, &files, current)
    }
}
