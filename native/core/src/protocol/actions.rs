//! The actions that commits and checkpoints are made of.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize};

use super::json::null_as_default;
use super::{Location, decode_path};

/// Text by physical partition column, as the log holds it.
pub type PartitionValues = BTreeMap<String, Option<String>>;
/// Notes that writers attach to a file.
pub type Tags = BTreeMap<String, Option<String>>;
/// Keys and values, in the order in which they were set.
pub type Properties = IndexMap<String, String>;

/// The tag that says which version of `icebergCompat` a file was written under.
pub(crate) const ICEBERG_COMPAT_TAG: &str = "ICEBERG_COMPAT_VERSION";

/// One line of a commit, or one row of a checkpoint.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    /// Who made the commit, and how.
    CommitInfo(Box<CommitInfo>),
    /// Replaces the table's schema, partitioning and properties.
    #[serde(rename = "metaData")]
    Metadata(Box<Metadata>),
    /// Replaces what clients need to use the table.
    Protocol(Protocol),
    /// Records an application's progress.
    Txn(AppTransaction),
    /// Sets or removes a named piece of configuration.
    DomainMetadata(DomainMetadata),
    /// Makes a data file live.
    Add(Arc<Add>),
    /// Ends the life of one.
    Remove(Arc<Remove>),
    /// Names a file of the change feed.
    Cdc(ChangeFile),
    /// Marks a V2 checkpoint.
    CheckpointMetadata(CheckpointMetadata),
    /// Names a file that holds some of a V2 checkpoint's file actions.
    Sidecar(Sidecar),
}

/// One line of a commit or row of a checkpoint. Unknown keys are ignored.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ActionLine {
    commit_info: Option<Box<serde_json::value::RawValue>>,
    meta_data: Option<Box<Metadata>>,
    protocol: Option<Protocol>,
    txn: Option<AppTransaction>,
    domain_metadata: Option<DomainMetadata>,
    add: Option<Arc<Add>>,
    remove: Option<Arc<Remove>>,
    cdc: Option<Box<ChangeFile>>,
    checkpoint_metadata: Option<CheckpointMetadata>,
    sidecar: Option<Sidecar>,
}

impl ActionLine {
    /// Appends the line's actions. `commitInfo` is free-form and seldom needed, so it is parsed
    /// only `with_info`, and one that is not an object counts as absent.
    pub(crate) fn append_to(self, actions: &mut Vec<Action>, with_info: bool) {
        let info = self.commit_info.filter(|_| with_info).and_then(|raw| serde_json::from_str(raw.get()).ok());
        actions.extend(info.map(Action::CommitInfo));
        actions.extend(self.meta_data.map(Action::Metadata));
        actions.extend(self.protocol.map(Action::Protocol));
        actions.extend(self.txn.map(Action::Txn));
        actions.extend(self.domain_metadata.map(Action::DomainMetadata));
        actions.extend(self.add.map(Action::Add));
        actions.extend(self.remove.map(Action::Remove));
        actions.extend(self.cdc.map(|file| Action::Cdc(*file)));
        actions.extend(self.checkpoint_metadata.map(Action::CheckpointMetadata));
        actions.extend(self.sidecar.map(Action::Sidecar));
    }
}

/// What a client must implement to read the table, or to write it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Protocol {
    /// From 3 on, the features are listed.
    pub min_reader_version: i32,
    /// From 7 on, the features are listed.
    pub min_writer_version: i32,
    /// The features that a reader must implement.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reader_features: Option<Vec<String>>,
    /// The features that a writer must implement, which include the readers'.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writer_features: Option<Vec<String>>,
}

/// A table's identity, schema, partitioning and properties, as the log holds them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    /// It stays the same for the table's life.
    #[serde(default, deserialize_with = "null_as_default")]
    pub id: String,
    /// Most tables have none here, since a catalog names them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The table's comment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// That of the data files.
    #[serde(default, deserialize_with = "null_as_default")]
    pub format: Format,
    /// The schema as JSON. [`Definition::schema`](super::Definition::schema) has it parsed.
    #[serde(default, deserialize_with = "null_as_default")]
    pub schema_string: String,
    /// Their logical names, in order.
    #[serde(default, deserialize_with = "null_as_default")]
    pub partition_columns: Vec<String>,
    /// The table's properties.
    #[serde(default, deserialize_with = "without_nulls")]
    pub configuration: Properties,
    /// In milliseconds since 1970.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created_time: Option<i64>,
}

/// How data files are encoded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Format {
    /// In practice always `parquet`.
    pub provider: String,
    /// In practice empty.
    #[serde(deserialize_with = "without_nulls")]
    pub options: Properties,
}

impl Default for Format {
    fn default() -> Self {
        Self { provider: "parquet".into(), options: Properties::new() }
    }
}

fn without_nulls<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Properties, D::Error> {
    let entries: IndexMap<String, Option<String>> = null_as_default(deserializer)?;
    Ok(entries.into_iter().filter_map(|(key, value)| Some((key, value?))).collect())
}

/// A data file, and what the log knows of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Add {
    /// A URI, absolute or relative to the table's root. [`Location::resolve`](super::Location::resolve) finds the
    /// file.
    pub path: String,
    /// The file does not need to store these columns.
    #[serde(default, deserialize_with = "null_as_default")]
    pub partition_values: Arc<PartitionValues>,
    /// In bytes.
    pub size: i64,
    /// In milliseconds since 1970.
    #[serde(default, deserialize_with = "null_as_default")]
    pub modification_time: i64,
    /// False if its rows were only moved from other files.
    #[serde(default, deserialize_with = "null_as_default")]
    pub data_change: bool,
    /// Its count of rows and the bounds of its columns, as JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stats: Option<String>,
    /// They have no bearing on its rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tags: Option<Tags>,
    /// The rows of the file that are not in the table.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_vector: Option<Box<DeletionVector>>,
    /// The id of its first row, where rows are tracked. The others count up from it, unless they store their own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_row_id: Option<i64>,
    /// The commit version of the rows that store none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_row_commit_version: Option<i64>,
    /// Names the method by which its rows were clustered, if they were.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clustering_provider: Option<String>,
}

impl Add {
    /// For a file with the rows of `old`, in their order.
    pub(crate) fn take_clustering_of(&mut self, old: &Self) {
        let of_cube = old.tags.iter().flatten().filter(|(name, _)| name.starts_with("ZCUBE_"));
        of_cube.for_each(|(name, value)| _ = self.tags.get_or_insert_default().insert(name.clone(), value.clone()));
        self.clustering_provider.clone_from(&old.clustering_provider);
    }

    pub(crate) fn key(&self) -> Cow<'_, str> {
        file_key(&self.path, self.deletion_vector.as_deref())
    }

    /// How many rows its deletion vector hides, by the log's word.
    pub fn deleted_rows(&self) -> i64 {
        self.deletion_vector.as_ref().map_or(0, |vector| vector.cardinality)
    }

    pub(crate) fn tag(&self, name: &str) -> Option<&str> {
        self.tags.as_ref()?.get(name)?.as_deref()
    }

    pub(crate) fn to_remove(&self, now: i64, data_change: bool) -> Remove {
        Remove {
            path: self.path.clone(),
            deletion_timestamp: Some(now),
            data_change,
            extended_file_metadata: Some(true),
            partition_values: Some(self.partition_values.clone()),
            size: Some(self.size),
            tags: self.tags.clone(),
            deletion_vector: self.deletion_vector.clone(),
            base_row_id: self.base_row_id,
            default_row_commit_version: self.default_row_commit_version,
            modification_time: Some(self.modification_time),
        }
    }
}

/// The tombstone of a data file, which keeps VACUUM away for the retention.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Remove {
    /// As in the file's [`Add`].
    pub path: String,
    /// In milliseconds since 1970.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_timestamp: Option<i64>,
    /// False if its rows were only moved to other files.
    #[serde(default, deserialize_with = "null_as_default")]
    pub data_change: bool,
    /// If true, the partition values, size and tags are present.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extended_file_metadata: Option<bool>,
    /// As in the file's [`Add`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partition_values: Option<Arc<PartitionValues>>,
    /// In bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<i64>,
    /// As in the file's [`Add`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tags: Option<Tags>,
    /// With the path, it tells which [`Add`] this ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_vector: Option<Box<DeletionVector>>,
    /// As in the file's [`Add`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_row_id: Option<i64>,
    /// As in the file's [`Add`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_row_commit_version: Option<i64>,
    /// That of its `add`, where this process made the action. The log does not hold it.
    #[serde(skip)]
    pub modification_time: Option<i64>,
}

impl Remove {
    /// Tells the file from all others, and from itself with another deletion vector.
    pub fn key(&self) -> Cow<'_, str> {
        file_key(&self.path, self.deletion_vector.as_deref())
    }
}

/// A file's identity in the log: its path, however that is escaped, and its deletion vector.
pub(crate) fn file_key<'a>(path: &'a str, vector: Option<&DeletionVector>) -> Cow<'a, str> {
    let mut key = decode_path(path);
    if key.starts_with('/') || key.starts_with("file:/") {
        key = Cow::Owned(Location::new(&key).into());
    }
    if let Some(vector) = vector {
        let offset = vector.offset.map(|offset| format!("@{offset}")).unwrap_or_default();
        key.to_mut().extend(["\0", &vector.storage_type, &vector.path_or_inline_dv, &offset]);
    }
    key
}

/// Where to find the positions of a file's deleted rows.
/// [`deletion_vector::read`](crate::data::deletion_vector::read) reads them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeletionVector {
    /// `u` for a file that an id names, `p` for one with a path, and `i` for a bitmap in the log itself.
    pub storage_type: String,
    /// That id, path or bitmap.
    pub path_or_inline_dv: String,
    /// Where it starts in its file, in bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<i32>,
    /// The size of the bitmap.
    pub size_in_bytes: i32,
    /// How many rows it hides.
    pub cardinality: i64,
}

/// A file of the change feed. If a commit has any, its changes are read from these alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChangeFile {
    /// A URI, relative to the table's root.
    pub path: String,
    /// Those of all its rows.
    #[serde(default, deserialize_with = "null_as_default")]
    pub partition_values: Arc<PartitionValues>,
    /// In bytes.
    pub size: i64,
    /// Always false.
    #[serde(default, deserialize_with = "null_as_default")]
    pub data_change: bool,
}

/// How far an application has written, so that it can skip what it would repeat.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AppTransaction {
    /// Any name that no other writer uses.
    pub app_id: String,
    /// The application's own count, not a version of the table.
    pub version: i64,
    /// In milliseconds since 1970.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_updated: Option<i64>,
}

pub(crate) const CLUSTERING_DOMAIN: &str = "delta.clustering";

/// Configuration under a name. Two concurrent commits cannot both change one domain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DomainMetadata {
    /// Names that begin with `delta.` belong to table features.
    pub domain: String,
    /// Any text, usually JSON.
    #[serde(default, deserialize_with = "null_as_default")]
    pub configuration: String,
    /// The action removes the domain.
    #[serde(default, deserialize_with = "null_as_default")]
    pub removed: bool,
}

/// The action that each V2 checkpoint has once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckpointMetadata {
    /// The version whose state the checkpoint holds.
    pub version: i64,
}

/// A Parquet file with some of a V2 checkpoint's file actions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sidecar {
    /// A URI, usually just a name in `_delta_log/_sidecars`.
    pub path: String,
    /// That of the file.
    pub size_in_bytes: i64,
    /// In milliseconds since 1970.
    #[serde(default, deserialize_with = "null_as_default")]
    pub modification_time: i64,
}

/// Free-form by the protocol, so every field is looked up leniently.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CommitInfo(pub serde_json::Map<String, serde_json::Value>);

impl CommitInfo {
    /// A top-level field such as `operation`, if it is there and is a string.
    pub fn text(&self, field: &str) -> Option<&str> {
        self.0.get(field)?.as_str()
    }

    pub(crate) fn in_commit_timestamp(&self) -> Option<i64> {
        self.0.get("inCommitTimestamp")?.as_i64()
    }

    pub(crate) fn is_blind_append(&self) -> bool {
        self.0.get("isBlindAppend").and_then(|flag| flag.as_bool()) == Some(true)
    }

    /// An entry of one of the nested maps, such as `tags` or `operationMetrics`.
    pub(crate) fn entry(&self, map: &str, key: &str) -> Option<&str> {
        self.0.get(map)?.get(key)?.as_str()
    }
}
