//! A change to a table: what it read, what it stages, and its commit.

mod catalog_rules;
pub(crate) mod clustering;
mod commit;
mod conflicts;
mod define;
mod fixed_settings;
pub(crate) mod iceberg_compat;
mod identity;
mod marks;
pub(crate) mod partitions;
mod read_set;
mod retry;
mod row_ids;
mod schema_checks;
mod settings;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde_json::{Map, Value as Json};

pub(crate) use catalog_rules::forget_catalog;
pub(crate) use commit::Reconcile;
pub use commit::{Committed, Summary};
pub(crate) use conflicts::Winner;
pub use define::Draft;
pub(crate) use fixed_settings::Statements;
pub(crate) use identity::record_identity_values;
pub use marks::{Fate, Marks};
pub(crate) use marks::{Fates, FileMarks};
pub use read_set::{Candidates, ReadSet};
pub(crate) use retry::{outlives_loss, runs_again};
pub(crate) use schema_checks::unique_names;
pub use settings::Settings;

use crate::data::{FileOptions, Target, Written};
use crate::environment::Presence;
use crate::protocol::actions::{Add, AppTransaction, ChangeFile, DomainMetadata, Remove};
use crate::protocol::evolution::SchemaChange;
use crate::protocol::{Definition, Options, properties as property};
use crate::skipping::Filter;
use crate::snapshot::{ScanFile, Snapshot, Table};
use crate::storage::NamedLogStore;
use crate::{Error, ErrorClass, Result};

/// What the history will say of a commit.
#[derive(Clone, Default)]
struct Operation {
    name: String,
    parameters: Map<String, Json>,
    metrics: BTreeMap<String, String>,
}

/// Counts of what has been staged, from which each operation takes its metrics.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally {
    pub added_files: i64,
    pub added_bytes: i64,
    pub added_rows: i64,
    pub removed_files: i64,
    pub removed_bytes: i64,
    pub change_files: i64,
    pub vectors_added: i64,
    pub vectors_removed: i64,
    pub vectors_updated: i64,
}

/// One commit in the making: it reads one version, stages actions, and commits if nothing since conflicts.
///
/// Dropping it commits nothing. The [operations](crate::operations) uphold rules that it does not, so prefer them.
pub struct Transaction {
    pub(crate) table: Table,
    pub(crate) settings: Settings,
    pub(crate) file_options: FileOptions,
    /// Whether the engine is to gather each partition's new rows into few tasks.
    pub(crate) gathers_partitions: bool,
    /// `None` if there is no table yet.
    base: Option<Snapshot>,
    staged_definition: Option<Arc<Definition>>,
    read_set: Arc<ReadSet>,
    app_transaction: Option<AppTransaction>,
    adds: Vec<Add>,
    removes: Vec<Remove>,
    change_files: Vec<ChangeFile>,
    domains: BTreeMap<String, DomainMetadata>,
    operation: Operation,
    tags: BTreeMap<&'static str, String>,
    tally: Tally,
    /// Whether some `add` repeats a live file, so that the table's totals do not follow from the actions.
    adds_again: bool,
    /// Keeps this process's auto-compaction from committing under it.
    pub(crate) presence: Option<Presence>,
}

impl Transaction {
    /// Starts on the latest version, or on none if there is no table.
    pub fn begin(table: Table, settings: Settings) -> Result<Self> {
        let base = table.try_latest()?;
        Self::begin_at(table, base, settings)
    }

    /// Starts on a version that the caller has read, or on `None` to create the table.
    pub fn begin_at(table: Table, base: Option<Snapshot>, settings: Settings) -> Result<Self> {
        base.as_ref().map(|base| base.definition().check_writable()).transpose()?;
        if table.log.log_store.is_none() && table.log.catalog().is_none() {
            let needed = NamedLogStore::of(&settings.log_stores, &table.root).filter(NamedLogStore::is_needed);
            needed.map_or_else(
                || table.storage().check_can_commit(&table.root),
                |named| Err(named.lacking(&table.root)),
            )?;
        }
        table.log.catalog().map(|_| table.storage().check_can_commit(&table.root)).transpose()?;
        Ok(Self {
            presence: Some(table.log.environment.writers.join(table.root.clone().into())),
            table,
            file_options: settings.file_options(&Options::default())?,
            settings,
            gathers_partitions: false,
            read_set: ReadSet::new(base.clone()),
            base,
            staged_definition: None,
            app_transaction: None,
            adds: Vec::new(),
            removes: Vec::new(),
            change_files: Vec::new(),
            domains: BTreeMap::new(),
            operation: Operation::default(),
            tags: BTreeMap::new(),
            tally: Tally::default(),
            adds_again: false,
        })
    }

    /// Follows `optimizeWrite`, as these options, the session or the table state it.
    pub(crate) fn choose_layout(&mut self, options: &Options) -> Result<()> {
        let properties = self.definition()?.properties();
        let by_table = properties.flag(&property::OPTIMIZE_WRITE) || properties.flag(&property::AUTO_OPTIMIZE);
        let target_size = properties.bytes(&property::TARGET_FILE_SIZE);
        self.gathers_partitions =
            options.flag("optimizeWrite")?.map_or_else(|| self.settings.flag("optimizeWrite.enabled", by_table), Ok)?;
        self.file_options.max_bytes = target_size.filter(|_| self.gathers_partitions);
        Ok(())
    }

    pub(crate) fn base(&self) -> Option<&Snapshot> {
        self.base.as_ref()
    }

    /// The snapshot of a table that must exist.
    pub fn snapshot(&self) -> Result<&Snapshot> {
        self.base.as_ref().ok_or_else(|| {
            Error::invalid(
                ErrorClass::DELTA_MISSING_DELTA_TABLE,
                format!("`{}` is not a Delta table.", self.table.root),
            )
            .about(&[&format!("`{}`", self.table.root)])
        })
    }

    /// The table as it will be after the commit, unless nothing has created it.
    pub(crate) fn try_definition(&self) -> Option<&Arc<Definition>> {
        self.staged_definition.as_ref().or(self.base.as_ref().map(Snapshot::definition))
    }

    /// The table as it will be after the commit. It is an error if there is none and nothing has created it.
    pub fn definition(&self) -> Result<&Arc<Definition>> {
        self.try_definition().map_or_else(|| self.snapshot().map(Snapshot::definition), Ok)
    }

    /// For reading and writing this transaction's files in this process.
    pub fn target(&self) -> Result<Target> {
        Ok(self.table.target(self.definition()?.clone(), self.file_options.clone()))
    }

    /// Records that the outcome depends on the rows that pass `filter`, present and future.
    pub fn record_read(&self, filter: Filter) {
        self.read_set.record(filter);
    }

    pub(crate) fn read_set(&self) -> &Arc<ReadSet> {
        &self.read_set
    }

    /// The files that a filter keeps, recorded as read.
    pub fn read_files(&mut self, filter: &Filter) -> Result<Vec<ScanFile>> {
        self.record_read(filter.clone());
        self.base.as_ref().map_or(Ok(Vec::new()), |base| base.files(filter))
    }

    /// Makes the commit count as `version` of an application. False if that is already committed,
    /// in which case the work must be skipped.
    pub fn claim(&mut self, app_id: &str, version: i64) -> Result<bool> {
        let committed = self.base.as_ref().map(Snapshot::app_transactions).transpose()?;
        if committed.into_iter().flatten().any(|txn| txn.app_id == app_id && txn.version >= version) {
            self.table.log.environment.warn(format!(
                "Skipping version {version} of the application {app_id}: {} already has it.",
                self.table.root
            ));
            return Ok(false);
        }
        self.app_transaction =
            Some(AppTransaction { app_id: app_id.into(), version, last_updated: Some(self.table.now()) });
        Ok(true)
    }

    /// Stages files that tasks wrote.
    pub fn add_written(&mut self, written: Written, data_change: bool) {
        self.tally.added_rows += written.rows() as i64;
        self.tally.change_files += written.changes.len() as i64;
        self.change_files.extend(written.changes.into_iter().map(|file| ChangeFile {
            path: file.add.path,
            partition_values: file.add.partition_values,
            size: file.add.size,
            data_change: false,
        }));
        written.data.into_iter().for_each(|file| self.add(Add { data_change, ..file.add }));
    }

    /// Stages a file that is not live.
    pub fn add(&mut self, add: Add) {
        self.tally.added_files += 1;
        self.tally.added_bytes += add.size;
        self.adds.push(add);
    }

    /// Stages a live file again, with other statistics, tags or row ids.
    pub(crate) fn add_again(&mut self, add: Add) {
        self.adds_again = true;
        self.adds.push(add);
    }

    /// Stages the removal of a live file. `data_change` is false if its rows only move to other files.
    pub fn remove(&mut self, add: &Add, data_change: bool) {
        self.tally.removed_files += 1;
        self.tally.removed_bytes += add.size;
        self.tally.vectors_removed += i64::from(add.deletion_vector.is_some());
        self.removes.push(add.to_remove(self.table.now(), data_change));
    }

    /// Stages a tombstone for something that is not a live data file, so that VACUUM spares it.
    pub(crate) fn protect_from_vacuum(&mut self, path: String) {
        self.adds_again = true;
        self.removes.push(Remove { path, deletion_timestamp: Some(self.table.now()), ..Remove::default() });
    }

    /// Stages `new`, which is `old` with another deletion vector.
    pub(crate) fn replace_vector(&mut self, old: &Add, new: Add) {
        let had_one = i64::from(old.deletion_vector.is_some());
        self.tally.vectors_added += 1;
        self.tally.vectors_removed += had_one;
        self.tally.vectors_updated += had_one;
        self.removes.push(old.to_remove(self.table.now(), true));
        self.adds.push(Add { data_change: true, ..new });
    }

    /// Takes back the removals and the new vectors that were staged for the files at these paths.
    pub(crate) fn unstage(&mut self, paths: &HashSet<String>) {
        let with_new_vector: HashSet<String> =
            self.adds.extract_if(.., |add| paths.contains(&add.path)).map(|add| add.path).collect();
        for remove in self.removes.extract_if(.., |remove| paths.contains(&remove.path)) {
            let had_one = i64::from(remove.deletion_vector.is_some());
            self.tally.vectors_removed -= had_one;
            if with_new_vector.contains(&remove.path) {
                self.tally.vectors_added -= 1;
                self.tally.vectors_updated -= had_one;
            } else {
                self.tally.removed_files -= 1;
                self.tally.removed_bytes -= remove.size.unwrap_or(0);
            }
        }
    }

    /// Removes every file that a filter keeps. Returns how many rows they held, if the log knows.
    pub fn remove_files(&mut self, filter: &Filter, data_change: bool) -> Result<Option<i64>> {
        let files = self.read_files(filter)?;
        if data_change && !files.is_empty() {
            self.check_may_remove_rows()?;
        }
        files.iter().for_each(|file| self.remove(&file.add, data_change));
        Ok(files.iter().try_fold(0i64, |sum, file| sum.checked_add(file.live_rows()?)))
    }

    pub(crate) fn check_may_remove_rows(&self) -> Result<()> {
        match self.base.as_ref().is_some_and(|base| base.definition().properties().flag(&property::APPEND_ONLY)) {
            false => Ok(()),
            true => Err(Error::unsupported(
                ErrorClass::DELTA_CANNOT_MODIFY_APPEND_ONLY,
                format!(
                    "{} only allows appends. To update or delete rows, set delta.appendOnly to false.",
                    self.table.root
                ),
            )
            .about(&[&self.definition()?.metadata.name.as_deref().unwrap_or("null")])),
        }
    }

    /// Stages a domain's configuration, in place of any that it has.
    pub fn set_domain(&mut self, name: &str, configuration: String) {
        self.domains.insert(name.into(), DomainMetadata { domain: name.into(), configuration, removed: false });
    }

    /// Stages the removal of a domain, if it is there.
    pub fn remove_domain(&mut self, name: &str) {
        self.domains.remove(name);
        let live = self.base.as_ref().and_then(|base| base.domain(name));
        self.domains.extend(live.map(|live| (name.into(), DomainMetadata { removed: true, ..live.clone() })));
    }

    /// Names the commit for the history. The first name stays: a CREATE TABLE AS SELECT is not a WRITE.
    pub fn describe(&mut self, name: &str, parameters: Json) {
        if self.operation.name.is_empty() {
            self.operation.name = name.into();
            self.operation.parameters = if let Json::Object(parameters) = parameters { parameters } else { Map::new() };
        }
    }

    pub(crate) fn operation_name(&self) -> &str {
        &self.operation.name
    }

    pub(crate) fn add_metrics<'a>(&mut self, metrics: impl IntoIterator<Item = (&'a str, i64)>) {
        self.operation.metrics.extend(metrics.into_iter().map(|(name, count)| (name.into(), count.to_string())));
    }

    pub(crate) fn set_tag(&mut self, name: &'static str, value: impl ToString) {
        self.tags.insert(name, value.to_string());
    }

    pub(crate) fn tally(&self) -> Tally {
        self.tally
    }

    pub(crate) fn changes_definition(&self) -> bool {
        self.staged_definition.is_some()
    }

    /// Whether the files that are live now still read as rows of the table once it is defined as staged.
    pub(crate) fn keeps_files_readable(&self) -> bool {
        let (Some(base), Some(after)) = (&self.base, &self.staged_definition) else { return true };
        let change = SchemaChange::between(base.definition(), after);
        !(change.incompatible || change.renamed || change.dropped || change.widened)
            && base.definition().mapping == after.mapping
    }

    /// Whether a commit would hold no action.
    pub(crate) fn is_empty(&self) -> bool {
        self.staged_definition.is_none()
            && self.app_transaction.is_none()
            && self.adds.is_empty()
            && self.removes.is_empty()
            && self.domains.is_empty()
    }
}
