//! What replies tell the JVM of tables and files.

use ochre_core::data::ChangeType;
use ochre_core::operations::describe;
use ochre_core::protocol::actions::{Add, DeletionVector, Properties};
use ochre_core::protocol::column_mapping::Mode;
use ochre_core::protocol::features::Feature;
use ochre_core::protocol::schema::StructType;
use ochre_core::protocol::{Definition, Location, to_json};
use ochre_core::skipping::PartitionTuple;
use ochre_core::snapshot::{FileRead, Snapshot};
use serde::Serialize;

use crate::store::PackedDefinition;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DefinitionView {
    id: String,
    schema_json: StructType,
    /// The same shape under the names that files use.
    physical_schema_json: StructType,
    maps_by_id: bool,
    partition_columns: Vec<String>,
    computed_columns: Vec<String>,
    /// Those that older files hold, wholly or in part, in a narrower type.
    widened_columns: Vec<String>,
    description: Option<String>,
    may_have_deletion_vectors: bool,
    row_tracking_columns: Vec<String>,
    has_change_feed: bool,
    packed: String,
}

impl DefinitionView {
    pub fn of(table: &Definition) -> Self {
        let computed = table.schema.fields.iter().filter(|field| table.is_computed(field));
        Self {
            id: table.metadata.id.clone(),
            schema_json: table.schema.clone(),
            physical_schema_json: table.physical_schema(),
            maps_by_id: table.mapping == Mode::Id,
            partition_columns: table.partition_columns.iter().map(|column| column.field.name.clone()).collect(),
            computed_columns: computed.map(|field| field.name.clone()).collect(),
            widened_columns: table.widened_columns().map(String::from).collect(),
            description: table.metadata.description.clone(),
            may_have_deletion_vectors: table.supports(Feature::DeletionVectors),
            row_tracking_columns: table.row_tracking_columns().into_iter().flatten().map(String::from).collect(),
            has_change_feed: table.properties().change_data_feed(),
            packed: to_json(&PackedDefinition::of(table)),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SnapshotView {
    version: i64,
    definition: DefinitionView,
    properties: Properties,
    clustering_columns: Vec<Vec<String>>,
    estimated_files: i64,
}

impl SnapshotView {
    pub fn of(snapshot: &Snapshot) -> Self {
        Self::read_as(snapshot, snapshot.definition())
    }

    pub fn read_as(snapshot: &Snapshot, definition: &Definition) -> Self {
        let clustering = snapshot.clustering_columns().ok().flatten().into_iter().flatten();
        Self {
            version: snapshot.version(),
            definition: DefinitionView::of(definition),
            properties: describe::properties(snapshot),
            clustering_columns: clustering.map(|column| column.logical).collect(),
            estimated_files: snapshot.estimated_file_count(),
        }
    }
}

/// Absent numbers are -1.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FileView {
    path: Location,
    size: i64,
    modification_time: i64,
    partition: PartitionTuple,
    pub rows: i64,
    /// The deletion vectors of the rows to leave out, and of the only rows to read, as JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    without: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    only: Option<String>,
    base_row_id: i64,
    default_row_commit_version: i64,
    pub number: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    change: Option<Change>,
}

#[derive(Serialize)]
struct Change {
    kind: Option<ChangeType>,
    version: i64,
    timestamp: i64,
}

fn packed(vector: &Option<Box<DeletionVector>>) -> Option<String> {
    vector.as_ref().map(to_json)
}

impl FileView {
    pub fn of(add: &Add, root: &Location, table: &Definition) -> Self {
        Self {
            path: root.resolve(&add.path),
            size: add.size,
            modification_time: add.modification_time,
            partition: table.partition_tuple(&add.partition_values),
            rows: -1,
            without: packed(&add.deletion_vector),
            only: None,
            base_row_id: add.base_row_id.unwrap_or(-1),
            default_row_commit_version: add.default_row_commit_version.unwrap_or(-1),
            number: -1,
            change: None,
        }
    }

    pub fn of_reads(reads: &[FileRead], root: &Location, table: &Definition) -> Vec<Self> {
        let view = |read: &FileRead| Self {
            only: packed(&read.only),
            change: Some(Change { kind: read.change, version: read.version, timestamp: read.timestamp }),
            ..Self::of(&read.add, root, table)
        };
        reads.iter().map(view).collect()
    }
}
