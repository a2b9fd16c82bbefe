//! Makes the Iceberg metadata of a version from that of an earlier one, or else afresh.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use super::changes::Changes;
use super::manifests::{self, Content, Listed, Writer};
use super::metadata::{self, BASE_DELTA_VERSION, DELTA_TABLE_ID, DELTA_TXN_ID, DELTA_VERSION, Metadata};
use super::schema::{self, FIRST_PARTITION_ID};
use super::shelf::Shelf;
use crate::error::optional;
use crate::log::Proposal;
use crate::protocol::actions::Action;
use crate::protocol::row_tracking::{ROW_TRACKING_DOMAIN, highest_row_id};
use crate::protocol::{Definition, properties as property, to_json};
use crate::snapshot::{Snapshot, Table};
use crate::{ErrorClass, Result};

/// Further behind, it is less work to begin again.
const MAX_COMMITS_BEHIND: i64 = 1000;

/// A version of a Delta table: a snapshot, and perhaps one commit on top of it.
pub(super) struct Source<'a> {
    pub table: &'a Table,
    pub base: Option<&'a Snapshot>,
    pub pending: &'a [Action],
    pub definition: &'a Definition,
    pub version: i64,
    timestamp: i64,
    txn_id: String,
    /// That of partition values which have none.
    pub zone: &'a str,
}

fn txn_id_at(table: &Table, version: i64) -> Result<Option<String>> {
    Ok(optional(table.log.read_commit_info(version))?.map(|info| info.text("txnId").unwrap_or_default().into()))
}

impl<'a> Source<'a> {
    pub fn of_commit(table: &'a Table, base: Option<&'a Snapshot>, commit: &Proposal<'a>, zone: &'a str) -> Self {
        let Proposal { version, timestamp, actions: pending, after: definition, txn_id, .. } = *commit;
        Self { table, base, pending, definition, version, timestamp, txn_id: txn_id.into(), zone }
    }

    pub fn of_snapshot(snapshot: &'a Snapshot, zone: &'a str) -> Result<Self> {
        let (table, version, definition) = (&snapshot.table, snapshot.version(), snapshot.definition());
        let (timestamp, txn_id) = (snapshot.timestamp()?, txn_id_at(table, version)?.unwrap_or_default());
        Ok(Self { table, base: Some(snapshot), pending: &[], definition, version, timestamp, txn_id, zone })
    }

    /// False if the table was moved, or its log is no longer the one that the metadata was made from.
    pub fn is_history_of(&self, metadata: &Metadata) -> Result<bool> {
        let Some(version) = metadata.delta_version().filter(|_| metadata.location == self.table.root.to_string())
        else {
            return Ok(false);
        };
        let known = self.base.filter(|base| base.version() == version).and_then(Snapshot::txn_id).map(String::from);
        let txn_id = if known.is_some() { known } else { txn_id_at(self.table, version)? };
        Ok(txn_id.as_deref() == metadata.property(DELTA_TXN_ID))
    }

    fn next_row_id(&self) -> Result<i64> {
        let pending = self.pending.iter().find_map(|action| match action {
            Action::DomainMetadata(domain) if domain.domain == ROW_TRACKING_DOMAIN => Some(domain),
            _ => None,
        });
        Ok(highest_row_id(pending.or(self.base.and_then(|base| base.domain(ROW_TRACKING_DOMAIN))))?.saturating_add(1))
    }
}

pub(super) fn convert(source: &Source, previous: Option<&Metadata>) -> Result<Metadata> {
    let fresh = without_snapshots(source, previous)?;
    if let Some(previous) = previous.filter(|previous| can_follow(previous, &fresh, source.version))
        && source.is_history_of(previous)?
    {
        match with_snapshot(source, following(previous, fresh.clone()), previous.delta_version()) {
            Err(error) if error.is_damage() || error.class == ErrorClass::DELTA_VERSION_NOT_FOUND => {
                source
                    .table
                    .log
                    .environment
                    .tolerate::<()>(Err(error), || "Making the Iceberg metadata afresh.".into());
            }
            outcome => return outcome,
        }
    }
    with_snapshot(source, fresh, None)
}

fn without_snapshots(source: &Source, previous: Option<&Metadata>) -> Result<Metadata> {
    let table = source.definition;
    let format_version = if table.properties().iceberg_compat() >= Some(3) { 3 } else { 2 };
    let properties = [
        (DELTA_VERSION, source.version.to_string()),
        ("delta-timestamp", source.timestamp.to_string()),
        (DELTA_TABLE_ID, table.metadata.id.clone()),
        (DELTA_TXN_ID, source.txn_id.clone()),
        ("schema.name-mapping.default", to_json(&schema::name_mapping(table, &table.schema))),
        // The files are the Delta table's.
        ("gc.enabled", "false".into()),
    ];
    let comment = table.metadata.description.clone().map(|comment| ("comment", comment));
    // A reader that has the table open refuses another id.
    let uuid = previous.map(|previous| previous.table_uuid.clone()).filter(|uuid| !uuid.is_empty());
    Ok(Metadata {
        format_version,
        table_uuid: uuid.unwrap_or_else(|| source.table.log.environment.host.new_id().to_string()),
        location: source.table.root.to_string(),
        last_sequence_number: source.version,
        last_updated_ms: source
            .timestamp
            .max(previous.map_or(0, |previous| previous.last_updated_ms.saturating_add(1))),
        last_column_id: table.properties().number(&property::COLUMN_MAPPING_MAX_ID),
        schemas: vec![json!({"type": "struct", "schema-id": 0, "fields": schema::fields(table, &table.schema)?})],
        partition_specs: vec![json!({"spec-id": 0, "fields": schema::partition_fields(table)?})],
        last_partition_id: FIRST_PARTITION_ID + table.partition_columns.len() as i64 - 1,
        sort_orders: json!([{"order-id": 0, "fields": []}]),
        properties: properties.into_iter().chain(comment).map(|(name, value)| (name.into(), value)).collect(),
        next_row_id: (format_version == 3).then(|| source.next_row_id()).transpose()?,
        ..Metadata::default()
    })
}

/// Whether the previous manifests still mean the same: their partitions and bounds have the same columns and types.
fn can_follow(previous: &Metadata, fresh: &Metadata, version: i64) -> bool {
    let sources = |metadata: &Metadata| -> Vec<Json> {
        metadata.partition_fields().as_array().into_iter().flatten().map(|field| field["source-id"].clone()).collect()
    };
    let old_types = schema::plain_types(&previous.schema()["fields"]);
    previous.delta_version().is_some_and(|converted| (1..=MAX_COMMITS_BEHIND).contains(&(version - converted)))
        && previous.format_version == fresh.format_version
        && previous.property(DELTA_TABLE_ID) == fresh.property(DELTA_TABLE_ID)
        && sources(previous) == sources(fresh)
        && schema::plain_types(&fresh.schema()["fields"])
            .iter()
            .all(|(id, kind)| old_types.get(id).is_none_or(|old| old == kind))
}

fn following(previous: &Metadata, mut fresh: Metadata) -> Metadata {
    let mut schema = fresh.schema().clone();
    (fresh.schemas, fresh.current_schema_id) = (previous.schemas.clone(), previous.current_schema_id);
    if schema["fields"] != previous.schema()["fields"] {
        fresh.current_schema_id += 1;
        schema["schema-id"] = json!(fresh.current_schema_id);
        fresh.schemas.push(schema);
    }
    fresh.properties.extend(previous.delta_version().map(|version| (BASE_DELTA_VERSION.into(), version.to_string())));
    Metadata { snapshots: previous.snapshots.clone(), ..fresh }
}

/// Adds the snapshot of the source's version, unless it has the files of the last one, which is of version `converted`.
fn with_snapshot(source: &Source, mut metadata: Metadata, converted: Option<i64>) -> Result<Metadata> {
    let (table, parent) = (source.table, metadata.snapshots.last().cloned());
    let snapshot_id = table.log.environment.host.new_id().as_u64_pair().1.cast_signed() & i64::MAX;
    let writer = Writer::new(source, &metadata, snapshot_id)?;
    let mut changes = Changes::since(source, converted.or(source.base.map(Snapshot::version)).unwrap_or(-1))?;
    let mut shelf = match metadata.manifest_lists().last() {
        Some(list) => Shelf::new(&writer, manifests::read_list(table, &list)?),
        None => {
            changes.files.values_mut().for_each(|change| change.before = None);
            Shelf::of_base(&writer, &changes)?
        }
    };
    let had_only_live_files = shelf.drop_spent();
    if parent.is_none() || !changes.files.is_empty() || !had_only_live_files {
        let listed = shelf.apply(&changes)?;
        let first_row_id = metadata
            .next_row_id
            .map(|_| parent.as_ref().and_then(|it| Some(it.first_row_id? + it.added_rows?)).unwrap_or(0));
        let mut snapshot = metadata::Snapshot {
            sequence_number: source.version,
            snapshot_id,
            parent_snapshot_id: parent.as_ref().map(|parent| parent.snapshot_id),
            timestamp_ms: metadata.last_updated_ms,
            summary: summary(source, parent.is_some().then_some(&changes), &listed),
            manifest_list: String::new(),
            schema_id: metadata.current_schema_id,
            first_row_id,
            added_rows: metadata.next_row_id.zip(first_row_id).map(|(next, first)| (next - first).max(0)),
        };
        snapshot.manifest_list = writer.write_list(&snapshot, listed)?.to_string();
        metadata.snapshots.push(snapshot);
    }
    metadata.current_snapshot_id = metadata.snapshots.last().map_or(snapshot_id, |current| current.snapshot_id);
    metadata.refs = json!({"main": {"snapshot-id": metadata.current_snapshot_id, "type": "branch"}});
    let retention = source.definition.properties().millis(&property::DELETED_FILE_RETENTION)?;
    metadata.expire(table.now().saturating_sub(retention));
    Ok(metadata)
}

/// Without `changes`, the snapshot was made afresh.
fn summary(source: &Source, changes: Option<&Changes>, listed: &[Listed]) -> BTreeMap<String, String> {
    let operation = changes.map_or("append", |Changes { files, changes_rows }| {
        let adds = files.values().any(|change| change.after.is_some() && !change.keeps_data());
        match (changes_rows, adds, files.values().any(|change| change.before.is_some())) {
            (false, ..) => "replace",
            (_, _, false) => "append",
            (_, false, _) => "delete",
            _ => "overwrite",
        }
    });
    let total =
        |content, count: fn(&Listed) -> i64| listed.iter().filter(|it| it.content == content).map(count).sum::<i64>();
    let counts = [
        (DELTA_VERSION, source.version),
        ("total-data-files", total(Content::Data, |it| it.live_files)),
        ("total-records", total(Content::Data, |it| it.live_rows)),
        ("total-delete-files", total(Content::Deletes, |it| it.live_files)),
        ("total-position-deletes", total(Content::Deletes, |it| it.live_rows)),
        ("total-equality-deletes", 0),
    ];
    let counts = counts.into_iter().map(|(name, count)| (name.into(), count.to_string()));
    [("operation".into(), operation.into())].into_iter().chain(counts).collect()
}
