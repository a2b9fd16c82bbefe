//! Turns a snapshot into a checkpoint, in bounded memory.

use std::sync::Arc;

use super::Snapshot;
use super::chunk::Source;
use crate::error::optional;
use crate::log::catalog::Upkeep;
use crate::log::{CheckpointWriter, CleanedLog, DAY_MILLIS, Listing, names};
use crate::protocol::actions::{Action, Add, Remove};
use crate::protocol::properties as property;
use crate::protocol::schema::DataType;
use crate::protocol::value::Value;
use crate::skipping::Filter;
use crate::{ErrorKind, Result};

impl Snapshot {
    /// Writes this version's checkpoint, then deletes the log that has outlived its retention, if any has.
    pub fn checkpoint(&self) -> Result<Option<CleanedLog>> {
        self.write_checkpoint()?;
        let properties = self.definition().properties();
        if properties.flag(&property::ENABLE_LOG_CLEANUP) && self.table.log.allows(Upkeep::CleanLog)? {
            let cutoff = self.table.now().saturating_sub(properties.millis(&property::LOG_RETENTION)?);
            let cutoff = cutoff - cutoff.rem_euclid(DAY_MILLIS);
            if self.may_have_expired_log(cutoff)? {
                return self.clean_log_before(cutoff);
            }
        }
        Ok(None)
    }

    /// Spares a listing of the whole log: nothing can go while the second of its versions is too young.
    fn may_have_expired_log(&self, cutoff: i64) -> Result<bool> {
        let (log, own_times_since) = (&self.table.log, self.definition().in_commit_timestamps_since());
        let Some(second) = self.table.known_log_start().map(|first| first + 1) else { return Ok(true) };
        // Commits that hold their own times may be older than the files before them.
        for version in [second].into_iter().chain(own_times_since.filter(|since| *since > second)) {
            let time = match own_times_since.is_some_and(|since| version >= since) {
                true => self.table.in_commit_timestamp(version),
                false => log.storage.info(&log.file(&names::commit(version))).map(|file| file.modified),
            };
            match time {
                Ok(time) if time > cutoff => {}
                Err(error) if !error.is_damage() => return Err(error),
                _ => return Ok(true),
            }
        }
        Ok(false)
    }

    /// Writes this version's checkpoint, and deletes nothing.
    pub fn write_checkpoint(&self) -> Result<()> {
        let table = self.definition();
        table.check_writable()?;
        let log = &self.table.log;
        log.catalog().map(|committer| committer.publish(log, self.version(), None)).transpose()?;
        let oldest_kept =
            self.table.now().saturating_sub(table.properties().millis(&property::DELETED_FILE_RETENTION)?);
        let mut writer =
            CheckpointWriter::new(&self.table.log, self.version(), table.clone(), self.has_typed_partitions()?);
        let mut scan = self.scan(&Filter::all())?;
        for files in &mut scan {
            // A batch is all that is live of one part of the index.
            let files = files?;
            if let Some(Source::Checkpoint(group)) = files.first().map(|file| &file.chunk.source)
                && writer.carry_over(group, &files.iter().map(|file| file.row).collect::<Vec<_>>())?
            {
                continue;
            }
            for add in self.with_statistics(&files)? {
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

    /// Makes the log begin at the version that was current at `cutoff`. `None` if nothing was deleted.
    pub(crate) fn clean_log_before(&self, cutoff: i64) -> Result<Option<CleanedLog>> {
        self.definition().check_writable()?;
        self.table.log.check_allows(Upkeep::CleanLog, "log cleanup")?;
        // A file that goes missing meanwhile was taken by another cleanup, which is further ahead.
        let cleaned = optional(self.delete_expired_log(cutoff))?.flatten();
        let start = cleaned.map(|cleaned| cleaned.first_version);
        if start > self.state.files.checkpoint && self.state.files.checkpoint.is_some() {
            // The cached index stands on a checkpoint that has just been deleted.
            self.table.forget();
        }
        Ok(cleaned)
    }

    fn delete_expired_log(&self, cutoff: i64) -> Result<Option<CleanedLog>> {
        let (log, table) = (&self.table.log, self.definition());
        let mut files = log.all_files()?;
        self.table.note_log_start(files.iter().find_map(|file| names::parse(&file.name)).map(|(version, _)| version));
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
