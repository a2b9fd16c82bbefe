//! Tables, commits and definitions as the Delta API spells them.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value as Json, json};

use crate::log::catalog::{IcebergPointer, Ledger, Requirements, StagedCommit, Upkeep};
use crate::log::{Proposal, names};
use crate::protocol::actions::{Action, CLUSTERING_DOMAIN, Properties, Protocol};
use crate::protocol::properties::FEATURE_PREFIX;
use crate::protocol::row_tracking::ROW_TRACKING_DOMAIN;
use crate::protocol::schema::{DataType, StructType};
use crate::protocol::{Definition, Location};
use crate::{Error, Result};

/// The only ones that the catalog keeps.
const DOMAINS: [&str; 2] = [CLUSTERING_DOMAIN, ROW_TRACKING_DOMAIN];

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Loaded {
    pub metadata: Described,
    commits: Option<Vec<Commit>>,
    latest_table_version: Option<i64>,
    allowed_maintenance_operations: Option<Vec<String>>,
    #[serde(default)]
    uniform: Json,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Described {
    pub table_uuid: String,
    table_type: String,
    pub location: String,
    #[serde(default)]
    properties: Json,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Commit {
    version: i64,
    file_name: String,
    file_size: u64,
    file_modification_timestamp: i64,
}

impl Loaded {
    pub fn is_managed(&self) -> bool {
        self.metadata.table_type == "MANAGED"
    }

    /// An older managed table commits through the file system.
    pub fn has_managed_commits(&self) -> bool {
        let has_feature = self.metadata.properties["delta.feature.catalogManaged"].is_string();
        self.is_managed() && (has_feature || self.latest_table_version >= Some(0))
    }

    pub fn ledger(self) -> Result<Ledger> {
        let staged =
            self.commits.into_iter().flatten().filter(|commit| commit.version > 0).map(|commit| StagedCommit {
                version: commit.version,
                file_name: commit.file_name,
                size: commit.file_size,
                modified: commit.file_modification_timestamp,
            });
        let mut staged: Vec<StagedCommit> = staged.collect();
        staged.sort_by_key(|commit| commit.version);
        let latest = self.latest_table_version.max(staged.last().map(|commit| commit.version)).unwrap_or(0).max(0);
        let is_in_place = |(commit, version): (&StagedCommit, i64)| {
            commit.version == version
                && commit.file_name.starts_with(&names::prefix(version))
                && !commit.file_name.contains('/')
        };
        if !staged.iter().rev().zip((0..=latest).rev()).all(is_in_place) {
            return Err(Error::corrupt("the catalog's list of commits", "it has a gap, or a file of another version"));
        }
        let named = self.allowed_maintenance_operations.unwrap_or_default();
        let allowed = [Upkeep::Reorganize, Upkeep::DeleteData, Upkeep::CleanLog].into_iter();
        let allowed = allowed.filter(|upkeep| named.iter().any(|name| name == upkeep.name()));
        let iceberg = &self.uniform["iceberg"];
        let iceberg = iceberg["metadata-location"].as_str().zip(iceberg["converted-delta-version"].as_i64());
        let iceberg = iceberg.map(|(location, version)| IcebergPointer {
            location: Location::new(location),
            version,
            base_version: None,
        });
        Ok(Ledger { latest: Some(latest), staged, allowed: allowed.collect(), iceberg })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Staged {
    pub table_id: String,
    pub location: String,
    required_protocol: Option<Features>,
    suggested_protocol: Option<Features>,
    required_properties: Option<BTreeMap<String, Option<String>>>,
    suggested_properties: Option<BTreeMap<String, Option<String>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Features {
    reader_features: Option<Vec<String>>,
    writer_features: Option<Vec<String>>,
}

impl Staged {
    /// A property without a value is one that the writer works out.
    pub fn requirements(self) -> Requirements {
        let wanted = |features: Option<Features>, properties: Option<BTreeMap<String, Option<String>>>| -> Properties {
            let names =
                features.into_iter().flat_map(|it| [it.reader_features, it.writer_features]).flatten().flatten();
            let valued = properties.into_iter().flatten().filter_map(|(key, value)| Some((key, value?)));
            names.map(|name| (format!("{FEATURE_PREFIX}{name}"), "supported".into())).chain(valued).collect()
        };
        Requirements {
            required: wanted(self.required_protocol, self.required_properties),
            suggested: wanted(self.suggested_protocol, self.suggested_properties),
        }
    }
}

fn columns(schema: &StructType) -> Json {
    let fields = schema.fields.iter().map(|field| {
        json!({"name": field.name, "type": data_type(&field.data_type), "nullable": field.nullable, "metadata": field.metadata})
    });
    json!({"type": "struct", "fields": fields.collect::<Vec<_>>()})
}

fn data_type(of: &DataType) -> Json {
    match of.stored() {
        DataType::Struct(inner) => columns(inner),
        DataType::Array { element, contains_null } => {
            json!({"type": "array", "element-type": data_type(element), "contains-null": contains_null})
        }
        DataType::Map { key, value, value_contains_null } => json!({
            "type": "map",
            "key-type": data_type(key),
            "value-type": data_type(value),
            "value-contains-null": value_contains_null,
        }),
        named => json!(named.to_string()),
    }
}

fn protocol(of: &Protocol) -> Json {
    json!({
        "min-reader-version": of.min_reader_version,
        "min-writer-version": of.min_writer_version,
        "reader-features": of.reader_features.as_deref().unwrap_or_default(),
        "writer-features": of.writer_features.as_deref().unwrap_or_default(),
    })
}

/// The configurations that a commit sets, and the names that it removes.
fn domains(actions: &[Action]) -> (Map<String, Json>, Vec<&str>) {
    let (mut set, mut removed) = (Map::new(), Vec::new());
    for action in actions {
        match action {
            Action::DomainMetadata(it) if !DOMAINS.contains(&it.domain.as_str()) => {}
            Action::DomainMetadata(it) if it.removed => removed.push(it.domain.as_str()),
            Action::DomainMetadata(it) => {
                let mut configuration: Map<String, Json> = serde_json::from_str(&it.configuration).unwrap_or_default();
                configuration.remove("domainName");
                set.insert(it.domain.clone(), configuration.into());
            }
            _ => {}
        }
    }
    (set, removed)
}

fn uniform(proposal: &Proposal) -> Json {
    proposal.iceberg.as_ref().map_or(Json::Null, |pointer| {
        json!({"iceberg": without_nulls(json!({
            "metadata-location": pointer.location.to_string(),
            "converted-delta-version": pointer.version,
            "converted-delta-timestamp": proposal.timestamp,
            "base-converted-delta-version": pointer.base_version,
        }))})
    })
}

fn without_nulls(mut object: Json) -> Json {
    object.as_object_mut().into_iter().for_each(|entries| entries.retain(|_, value| !value.is_null()));
    object
}

/// The request that enters a table whose log is there.
pub(super) fn new_table(name: &str, location: &str, kind: &str, table: &Definition, timestamp: i64) -> Json {
    without_nulls(json!({
        "name": name,
        "location": location,
        "table-type": kind,
        "comment": table.metadata.description,
        "columns": columns(&table.schema),
        "partition-columns": table.metadata.partition_columns,
        "protocol": protocol(&table.protocol),
        "properties": table.metadata.configuration,
        "last-commit-timestamp-ms": timestamp,
    }))
}

pub(super) fn new_managed_table(name: &str, location: &str, first: &Proposal) -> Json {
    let mut request = new_table(name, location, "MANAGED", first.after, first.timestamp);
    request["domain-metadata"] = json!(Some(domains(first.actions).0).filter(|set| !set.is_empty()));
    request["uniform"] = uniform(first);
    without_nulls(request)
}

pub(super) fn published(version: i64) -> Json {
    json!({"action": "set-latest-backfilled-version", "latest-published-version": version})
}

/// The commit, and whatever it changes of the catalog's copy of the definition.
pub(super) fn updates(before: &Definition, proposal: &Proposal, commit: &StagedCommit) -> Vec<Json> {
    let (after, (set_domains, removed_domains)) = (proposal.after, domains(proposal.actions));
    let (old, new) = (&before.metadata, &after.metadata);
    let set: BTreeMap<_, _> =
        new.configuration.iter().filter(|(key, value)| old.configuration.get(*key) != Some(value)).collect();
    let removed: Vec<_> = old.configuration.keys().filter(|key| !new.configuration.contains_key(*key)).collect();
    let mut updates = vec![without_nulls(json!({
        "action": "add-commit",
        "commit": {
            "version": commit.version,
            "timestamp": proposal.timestamp,
            "file-name": commit.file_name,
            "file-size": commit.size,
            "file-modification-timestamp": commit.modified,
        },
        "uniform": uniform(proposal),
    }))];
    let mut add = |is_due: bool, action: &str, key: &str, value: &dyn Fn() -> Json| {
        updates.extend(is_due.then(|| json!({"action": action, key: value()})));
    };
    let has_new_schema = old.schema_string != new.schema_string;
    add(has_new_schema, "set-columns", "columns", &|| columns(&after.schema));
    let has_new_partitions = old.partition_columns != new.partition_columns;
    add(has_new_partitions, "set-partition-columns", "partition-columns", &|| json!(new.partition_columns));
    add(!set.is_empty(), "set-properties", "updates", &|| json!(set));
    add(!removed.is_empty(), "remove-properties", "removals", &|| json!(removed));
    let comment = new.description.as_deref().unwrap_or_default();
    add(old.description != new.description, "set-table-comment", "comment", &|| json!(comment));
    add(before.protocol != after.protocol, "set-protocol", "protocol", &|| protocol(&after.protocol));
    add(!set_domains.is_empty(), "set-domain-metadata", "updates", &|| json!(set_domains));
    add(!removed_domains.is_empty(), "remove-domain-metadata", "domains", &|| json!(removed_domains));
    updates
}
