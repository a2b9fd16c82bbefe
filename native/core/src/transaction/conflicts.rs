//! Whether a transaction can still commit after others got in first. One method a rule.

use std::collections::HashSet;
use std::sync::Arc;

use super::Transaction;
use crate::protocol::Definition;
use crate::protocol::actions::{Action, Add, CommitInfo, Metadata, Protocol, Remove, file_key};
use crate::protocol::column_mapping;
use crate::protocol::features::marker;
use crate::protocol::properties::{self as property, TableProperties};
use crate::protocol::row_tracking::ROW_TRACKING_DOMAIN;
use crate::protocol::schema::StructType;
use crate::snapshot::{Snapshot, matching_files};
use crate::{Error, ErrorClass, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Isolation {
    Serializable,
    /// Another writer's blind append may be ordered after us, so that it never conflicts.
    WriteSerializable,
    /// We change no row, so nothing that is added can matter.
    Snapshot,
}

impl Isolation {
    pub fn name(self) -> &'static str {
        match self {
            Self::Serializable => "Serializable",
            Self::WriteSerializable => "WriteSerializable",
            Self::Snapshot => "SnapshotIsolation",
        }
    }
}

/// Properties that a winner may switch on without harm to files written before it did.
const HARMLESS_TO_ENABLE: [property::Property; 10] = [
    property::ENABLE_ROW_TRACKING,
    property::ROW_ID_COLUMN,
    property::ROW_COMMIT_VERSION_COLUMN,
    property::COLUMN_MAPPING_MODE,
    property::COLUMN_MAPPING_MAX_ID,
    property::ENABLE_DELETION_VECTORS,
    property::CHECKPOINT_POLICY,
    property::ENABLE_IN_COMMIT_TIMESTAMPS,
    property::IN_COMMIT_TIMESTAMPS_SINCE_VERSION,
    property::IN_COMMIT_TIMESTAMPS_SINCE_TIME,
];

/// A commit that landed while a transaction was open.
#[derive(Default)]
pub(crate) struct Winner {
    root: String,
    version: i64,
    pub info: CommitInfo,
    protocol: Option<Protocol>,
    metadata: Option<Box<Metadata>>,
    pub adds: Vec<Arc<Add>>,
    pub removes: Vec<Arc<Remove>>,
    app_ids: Vec<String>,
    domains: Vec<String>,
}

impl Winner {
    pub fn new(root: String, version: i64, actions: Vec<Action>) -> Self {
        let mut winner = Self { root, version, ..Self::default() };
        for action in actions {
            match action {
                Action::CommitInfo(info) => winner.info = *info,
                Action::Protocol(protocol) => winner.protocol = Some(protocol),
                Action::Metadata(metadata) => winner.metadata = Some(metadata),
                Action::Add(add) => winner.adds.push(add),
                Action::Remove(remove) => winner.removes.push(remove),
                Action::Txn(txn) => winner.app_ids.push(txn.app_id),
                Action::DomainMetadata(domain) => winner.domains.push(domain.domain),
                Action::Cdc(_) | Action::CheckpointMetadata(_) | Action::Sidecar(_) => {}
            }
        }
        winner
    }

    pub fn changes_definition(&self) -> bool {
        self.protocol.is_some() || self.metadata.is_some()
    }

    /// Whether it may be ordered after the transaction, so that its rows do not count as missed.
    pub fn may_come_after(&self, transaction: &Transaction) -> bool {
        transaction.isolation() == Isolation::WriteSerializable
            && self.info.is_blind_append()
            && !transaction.changes_definition()
    }

    fn conflict(&self, class: ErrorClass, what: &str) -> Error {
        let operation = self.info.text("operation").unwrap_or("operation");
        let error = Error::conflict(
            class,
            format!(
                "A concurrent {operation}, committed as version {}, {what}. Run the operation again.",
                self.version
            ),
        );
        match class {
            ErrorClass::DELTA_METADATA_CHANGED => error.about(&[&self.root]),
            _ => error.about(&[&operation, &self.root, &self.version]),
        }
    }
}

pub(super) struct ConflictChecker<'a> {
    transaction: &'a Transaction,
    isolation: Isolation,
    /// The paths of the files that hold the rows we read, once some winner has removed a file.
    read_paths: Option<HashSet<String>>,
    /// Files into which winners have moved rows that we read.
    moved_to: Vec<String>,
}

fn path_key(path: &str) -> String {
    file_key(path, None).into_owned()
}

impl<'a> ConflictChecker<'a> {
    pub fn new(transaction: &'a Transaction) -> Self {
        Self { transaction, isolation: transaction.isolation(), read_paths: None, moved_to: Vec::new() }
    }

    /// What no look at the rows can resolve.
    pub fn check_table(&self, winner: &Winner) -> Result<()> {
        let Some(base) = self.transaction.base() else {
            return Err(winner.conflict(ErrorClass::DELTA_PROTOCOL_CHANGED, "created the table first"));
        };
        self.protocol_is_compatible(winner, base.definition())?;
        self.metadata_is_unchanged(winner, base.definition())?;
        self.no_shared_domain_or_application(winner)
    }

    /// Winners must come in the order of their versions.
    pub fn check_files(&mut self, winner: &Winner) -> Result<()> {
        let base = self.transaction.snapshot()?;
        self.no_new_rows_where_we_read(winner, base)?;
        self.no_rows_removed_that_we_read(winner, base)?;
        self.no_file_changed_by_both(winner)
    }

    fn protocol_is_compatible(&self, winner: &Winner, base: &Definition) -> Result<()> {
        let Some(theirs) = &winner.protocol else { return Ok(()) };
        theirs.check_writable()?;
        let we_change_it = self.transaction.definition()?.protocol != base.protocol;
        match we_change_it || !theirs.features().is_superset(&base.protocol.features()) {
            true => Err(winner.conflict(ErrorClass::DELTA_PROTOCOL_CHANGED, "changed the table's protocol")),
            false => Ok(()),
        }
    }

    fn metadata_is_unchanged(&self, winner: &Winner, base: &Definition) -> Result<()> {
        match &winner.metadata {
            Some(theirs) if self.transaction.changes_definition() || !is_harmless(base, theirs) => {
                Err(winner.conflict(ErrorClass::DELTA_METADATA_CHANGED, "changed the table's metadata"))
            }
            _ => Ok(()),
        }
    }

    fn no_shared_domain_or_application(&self, winner: &Winner) -> Result<()> {
        let shares_domain = winner
            .domains
            .iter()
            .any(|name| name != ROW_TRACKING_DOMAIN && self.transaction.domains.contains_key(name));
        match shares_domain
            || self.transaction.app_transaction.as_ref().is_some_and(|ours| winner.app_ids.contains(&ours.app_id))
        {
            true => Err(winner.conflict(
                ErrorClass::DELTA_CONCURRENT_TRANSACTION,
                "wrote for the same streaming query, application or domain",
            )),
            false => Ok(()),
        }
    }

    /// A file counts only if its partition and statistics allow a row that we would have read.
    /// Compaction adds no rows, but those that we read now live in its files.
    fn no_new_rows_where_we_read(&mut self, winner: &Winner, base: &Snapshot) -> Result<()> {
        if self.isolation == Isolation::Snapshot || winner.may_come_after(self.transaction) {
            return Ok(());
        }
        for filter in &self.transaction.read_set.filters() {
            for add in matching_files(&base.table.log, base.definition(), filter, winner.adds.clone())? {
                if add.data_change {
                    let what =
                        format!("added {}, which may hold rows that this transaction should have read", add.path);
                    return Err(winner.conflict(ErrorClass::DELTA_CONCURRENT_APPEND__WITHOUT_HINT, &what));
                }
                self.moved_to.push(path_key(&add.path));
            }
        }
        Ok(())
    }

    fn no_rows_removed_that_we_read(&mut self, winner: &Winner, base: &Snapshot) -> Result<()> {
        let changes_rows = self.isolation != Isolation::Snapshot;
        for remove in winner.removes.iter().filter(|remove| remove.data_change && changes_rows) {
            if self.read_paths(base)?.contains(&path_key(&remove.path)) {
                let what = format!("removed {}, which this transaction read", remove.path);
                return Err(winner.conflict(ErrorClass::DELTA_CONCURRENT_DELETE_READ__WITHOUT_HINT, &what));
            }
        }
        Ok(())
    }

    fn read_paths(&mut self, base: &Snapshot) -> Result<&HashSet<String>> {
        let mut paths = self.read_paths.take().map_or_else(
            || {
                let files = self
                    .transaction
                    .read_set
                    .filters()
                    .iter()
                    .map(|filter| base.files(filter))
                    .collect::<Result<Vec<_>>>()?;
                Ok::<_, Error>(files.iter().flatten().map(|file| path_key(&file.add.path)).collect())
            },
            Ok,
        )?;
        paths.extend(self.moved_to.drain(..));
        Ok(self.read_paths.insert(paths))
    }

    /// Adding a file again would bring it back from the dead, so our adds count as well.
    fn no_file_changed_by_both(&self, winner: &Winner) -> Result<()> {
        let theirs: HashSet<String> = winner.removes.iter().map(|remove| path_key(&remove.path)).collect();
        let ours = self
            .transaction
            .removes
            .iter()
            .map(|remove| &remove.path)
            .chain(self.transaction.adds.iter().map(|add| &add.path));
        match ours.filter(|_| !theirs.is_empty()).find(|path| theirs.contains(&path_key(path))) {
            Some(path) => Err(winner.conflict(
                ErrorClass::DELTA_CONCURRENT_DELETE_DELETE__WITHOUT_HINT,
                &format!("removed {path}, which this transaction also changes"),
            )),
            None => Ok(()),
        }
    }
}

/// Whether files written under `base` are as valid under `theirs`, and mean the same.
fn is_harmless(base: &Definition, theirs: &Metadata) -> bool {
    let (before, after) = (&base.metadata.configuration, &theirs.configuration);
    let is_switched_on = |key: &String| {
        let was_off = before
            .get(key)
            .is_none_or(|old| ["false", "none", "classic"].iter().any(|off| off.eq_ignore_ascii_case(old)));
        was_off && HARMLESS_TO_ENABLE.iter().any(|property| property.key == key)
    };
    let keeps_properties = before.keys().all(|key| after.contains_key(key))
        && after.iter().all(|(key, value)| before.get(key) == Some(value) || is_switched_on(key));
    let physical = |schema: &StructType, configuration| {
        let mode =
            column_mapping::Mode::parse(TableProperties(configuration).text(&property::COLUMN_MAPPING_MODE)).ok()?;
        Some((column_mapping::physical_schema(schema, mode).to_string(), mode == column_mapping::Mode::Id))
    };
    let logical = |schema: &StructType| {
        let mut plain = schema.clone();
        column_mapping::strip(&mut plain);
        plain.visit_mut(&mut |field| drop(field.metadata.remove(marker::IDENTITY_MARK)));
        plain
    };
    let keeps_schema = StructType::parse(&theirs.schema_string).is_ok_and(|schema| {
        logical(&schema) == logical(&base.schema) && physical(&schema, after) == physical(&base.schema, before)
    });
    keeps_properties
        && keeps_schema
        && theirs.id == base.metadata.id
        && theirs.partition_columns == base.metadata.partition_columns
}
