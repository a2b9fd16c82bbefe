//! The `metadata.json` of an Iceberg table.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::protocol::{Location, from_json};

pub(super) const DELTA_VERSION: &str = "delta-version";
pub(super) const BASE_DELTA_VERSION: &str = "base-delta-version";
/// Only Ochre's metadata has these two.
pub(super) const DELTA_TABLE_ID: &str = "ochre.delta-table-id";
pub(super) const DELTA_TXN_ID: &str = "ochre.delta-txn-id";
/// So that the file does not grow with the table's history.
const MAX_SNAPSHOTS: usize = 100;
const MAX_JSON_DEPTH: usize = 512;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", default)]
pub(super) struct Metadata {
    pub format_version: u8,
    pub table_uuid: String,
    pub location: String,
    pub last_sequence_number: i64,
    pub last_updated_ms: i64,
    pub last_column_id: i64,
    pub current_schema_id: i64,
    pub schemas: Vec<Json>,
    pub default_spec_id: i64,
    pub partition_specs: Vec<Json>,
    pub last_partition_id: i64,
    pub default_sort_order_id: i64,
    pub sort_orders: Json,
    pub properties: BTreeMap<String, String>,
    pub current_snapshot_id: i64,
    pub refs: Json,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_row_id: Option<i64>,
    /// Oldest first. The last is the current one.
    pub snapshots: Vec<Snapshot>,
    pub snapshot_log: Vec<Json>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", default)]
pub(super) struct Snapshot {
    pub sequence_number: i64,
    pub snapshot_id: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_snapshot_id: Option<i64>,
    pub timestamp_ms: i64,
    pub summary: BTreeMap<String, String>,
    pub manifest_list: String,
    pub schema_id: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_row_id: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub added_rows: Option<i64>,
}

impl Metadata {
    /// What cannot be read is nothing to build on, and so is empty.
    pub fn parse(content: &[u8]) -> Self {
        from_json(content, MAX_JSON_DEPTH).unwrap_or_default()
    }

    pub fn is_ours(&self) -> bool {
        self.properties.contains_key(DELTA_TABLE_ID)
    }

    pub fn property(&self, name: &str) -> Option<&str> {
        self.properties.get(name).map(String::as_str)
    }

    /// The version of the Delta table that it describes, if Ochre made it.
    pub fn delta_version(&self) -> Option<i64> {
        self.property(DELTA_VERSION).filter(|_| self.is_ours())?.parse().ok()
    }

    pub fn base_delta_version(&self) -> Option<i64> {
        self.property(BASE_DELTA_VERSION)?.parse().ok()
    }

    pub fn schema(&self) -> &Json {
        self.schemas.last().unwrap_or(&Json::Null)
    }

    pub fn partition_fields(&self) -> &Json {
        self.partition_specs.last().map_or(&Json::Null, |spec| &spec["fields"])
    }

    pub fn manifest_lists(&self) -> impl Iterator<Item = Location> {
        self.snapshots.iter().filter(|_| self.is_ours()).map(|snapshot| Location::from(snapshot.manifest_list.clone()))
    }

    /// Drops the snapshots that were superseded before `horizon` or are too many, and the schemas that only they had.
    pub fn expire(&mut self, horizon: i64) {
        let superseded = self.snapshots.iter().skip(1).take_while(|next| next.timestamp_ms < horizon).count();
        self.snapshots.drain(..superseded.max(self.snapshots.len().saturating_sub(MAX_SNAPSHOTS)));
        let is_used = |id: &Json| *id == self.current_schema_id || self.snapshots.iter().any(|it| *id == it.schema_id);
        self.schemas = self.schemas.iter().filter(|schema| is_used(&schema["schema-id"])).cloned().collect();
        let logged =
            self.snapshots.iter().map(|it| json!({"timestamp-ms": it.timestamp_ms, "snapshot-id": it.snapshot_id}));
        self.snapshot_log = logged.collect();
    }
}
