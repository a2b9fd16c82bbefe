//! The columns of a checkpoint, and actions as rows of them.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BooleanArray, Int64Array, RecordBatch, StructArray, new_null_array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::{DataType as Arrow, Field as ArrowField, Fields, Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use crate::data::{Codec, Conformer};
use crate::protocol::actions::{Action, Add};
use crate::protocol::arrow::{array_of, to_arrow, to_arrow_fields, to_arrow_schema};
use crate::protocol::features::Feature;
use crate::protocol::schema::DataType::{Boolean, Integer, Long, String as Text};
use crate::protocol::schema::{DataType, Field, StructType};
use crate::protocol::value::Value;
use crate::protocol::{Column, Definition, partition, properties as property};
use crate::skipping::statistics::{self, MAX, MIN, NULL_COUNT, ROW_COUNT, TIGHT_BOUNDS, has_bounds};
use crate::{Error, Result};

const TYPED_PARTITIONS: &str = "partitionValues_parsed";
const TYPED_STATS: &str = "stats_parsed";

fn fields<'a>(fields: impl IntoIterator<Item = (&'a str, DataType)>) -> StructType {
    StructType { fields: fields.into_iter().map(|(name, data_type)| Field::new(name, data_type)).collect() }
}

fn record<'a>(parts: impl IntoIterator<Item = (&'a str, DataType)>) -> DataType {
    DataType::Struct(fields(parts))
}

fn text_map() -> DataType {
    DataType::Map { key: Box::new(Text), value: Box::new(Text), value_contains_null: true }
}

fn text_list() -> DataType {
    DataType::Array { element: Box::new(Text), contains_null: true }
}

fn file_action(own: Vec<(&str, DataType)>) -> DataType {
    let vector = [
        ("storageType", Text),
        ("pathOrInlineDv", Text),
        ("offset", Integer),
        ("sizeInBytes", Integer),
        ("cardinality", Long),
    ];
    let shared = [
        ("path", Text),
        ("partitionValues", text_map()),
        ("size", Long),
        ("dataChange", Boolean),
        ("deletionVector", record(vector)),
        ("baseRowId", Long),
        ("defaultRowCommitVersion", Long),
    ];
    record(shared.into_iter().chain(own))
}

fn table_actions() -> [(&'static str, DataType); 4] {
    let metadata = [
        ("id", Text),
        ("name", Text),
        ("description", Text),
        ("format", record([("provider", Text), ("options", text_map())])),
        ("schemaString", Text),
        ("partitionColumns", text_list()),
        ("configuration", text_map()),
        ("createdTime", Long),
    ];
    let protocol = [
        ("minReaderVersion", Integer),
        ("minWriterVersion", Integer),
        ("readerFeatures", text_list()),
        ("writerFeatures", text_list()),
    ];
    [
        ("txn", record([("appId", Text), ("version", Long), ("lastUpdated", Long)])),
        ("metaData", record(metadata)),
        ("protocol", record(protocol)),
        ("domainMetadata", record([("domain", Text), ("configuration", Text), ("removed", Boolean)])),
    ]
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Content {
    /// Every action.
    Classic,
    /// File actions alone.
    Sidecar,
    /// All but file actions, and references to sidecars.
    V2TopLevel,
}

pub(super) struct CheckpointSchema {
    pub table: Arc<Definition>,
    pub schema: StructType,
    pub arrow: SchemaRef,
    /// The columns that come straight from the actions' JSON form.
    untyped: SchemaRef,
    stats_columns: Vec<Column>,
}

impl CheckpointSchema {
    pub fn new(table: Arc<Definition>, content: Content, types_partitions: bool) -> Self {
        let stats_columns = table
            .stats_columns()
            .into_iter()
            .filter(|column| !matches!(column.data_type(), DataType::Unknown(_)))
            .collect::<Vec<_>>();
        let mut own = vec![("modificationTime", Long), ("tags", text_map()), ("clusteringProvider", Text)];
        own.extend(table.properties().flag(&property::CHECKPOINT_STATS_AS_JSON).then_some(("stats", Text)));
        let remove = file_action(vec![("deletionTimestamp", Long), ("extendedFileMetadata", Boolean)]);
        let mut columns = vec![("add", file_action(own)), ("remove", remove)];
        columns.extend(table_actions().into_iter().filter(|_| content != Content::Sidecar));
        if content == Content::V2TopLevel {
            columns.push(("checkpointMetadata", record([("version", Long)])));
            columns.push(("sidecar", record([("path", Text), ("sizeInBytes", Long), ("modificationTime", Long)])));
        }
        let mut schema = fields(columns);
        let untyped: Fields = to_arrow_fields(&schema).iter().map(with_text).collect();
        let mut arrow = untyped.to_vec();
        if let (DataType::Struct(add), Arrow::Struct(arrow_add)) =
            (&mut schema.fields[0].data_type, untyped[0].data_type())
        {
            let typed = typed_fields(&table, &stats_columns, types_partitions);
            let arrow_add =
                arrow_add.iter().cloned().chain(to_arrow_fields(&typed).iter().cloned()).collect::<Fields>();
            arrow[0] = Arc::new(ArrowField::new_struct("add", arrow_add, true));
            add.fields.extend(typed.fields);
        }
        Self {
            table,
            schema,
            arrow: Arc::new(Schema::new(arrow)),
            untyped: Arc::new(Schema::new(untyped)),
            stats_columns,
        }
    }

    pub fn codec(&self) -> Codec {
        // Spark cannot read the core's LZ4 pages.
        let named = Codec::parse(self.table.properties().text(&property::PARQUET_CODEC)).ok();
        named.filter(|codec| *codec != Codec::Lz4).unwrap_or_default()
    }

    /// The fields of its `add` that follow from the others and from the table's definition.
    pub fn derived_fields(&self) -> impl Iterator<Item = &Field> {
        let DataType::Struct(add) = &self.schema.fields[0].data_type else { return Vec::new().into_iter() };
        let is_derived = |field: &&Field| [TYPED_PARTITIONS, TYPED_STATS, "stats"].contains(&field.name.as_str());
        add.fields.iter().filter(is_derived).collect::<Vec<_>>().into_iter()
    }

    /// Rows of another checkpoint, which are all `add` actions, as rows of this one.
    pub fn batch_of_adds(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        let conformed = Conformer::by_name().batch(rows, &self.schema, &to_arrow_schema(&self.schema))?;
        let (fields, mut parts, nulls) = conformed.column(0).as_struct().clone().into_parts();
        if let Some((at, _)) = fields.find("dataChange") {
            parts[at] = Arc::new(BooleanArray::new(BooleanBuffer::new_unset(rows.num_rows()), None));
        }
        let add: ArrayRef = Arc::new(StructArray::try_new(fields, parts, nulls)?);
        let mut columns = vec![arrow_cast::cast(&add, self.arrow.field(0).data_type())?];
        columns.extend(self.arrow.fields()[1..].iter().map(|field| new_null_array(field.data_type(), rows.num_rows())));
        Ok(RecordBatch::try_new(self.arrow.clone(), columns)?)
    }

    /// One row an action.
    pub fn batch(&self, actions: &[Action]) -> Result<RecordBatch> {
        let mut columns = to_columns(actions, self.untyped.clone())?;
        let adds: Vec<Option<&Add>> =
            actions.iter().map(|action| if let Action::Add(add) = action { Some(&**add) } else { None }).collect();
        let (_, mut parts, nulls) = columns[0].as_struct().clone().into_parts();
        let Arrow::Struct(add_fields) = self.arrow.field(0).data_type() else {
            return Err(Error::misuse("add is no struct"));
        };
        for field in &add_fields[parts.len()..] {
            parts.push(match field.name().as_str() {
                TYPED_PARTITIONS => self.typed_partitions(field, &adds)?,
                _ => self.typed_stats(field, &adds)?,
            });
        }
        columns[0] = Arc::new(StructArray::try_new(add_fields.clone(), parts, nulls)?);
        Ok(RecordBatch::try_new(self.arrow.clone(), columns)?)
    }

    fn typed_partitions(&self, field: &ArrowField, adds: &[Option<&Add>]) -> Result<ArrayRef> {
        let column = |column: &Column| {
            let value = |add: &Option<&Add>| {
                Value::parse(column.data_type(), partition::text(&(*add)?.partition_values, column.physical_name())?)
            };
            array_of(column.data_type(), adds.iter().map(value).collect::<Vec<_>>().iter().map(Option::as_ref))
        };
        structure(field.data_type(), self.table.partition_columns.iter().map(column).collect(), None)
    }

    fn typed_stats(&self, field: &ArrowField, adds: &[Option<&Add>]) -> Result<ArrayRef> {
        #[derive(Deserialize)]
        struct Tightness {
            #[serde(rename = "tightBounds")]
            is_tight: Option<bool>,
        }
        let Arrow::Struct(parts) = field.data_type() else { return Err(Error::misuse("stats_parsed is no struct")) };
        let texts = adds.iter().map(|add| (*add)?.stats.as_deref());
        let (row_counts, stats) =
            statistics::parse_json(texts.clone().map(|text| text.map(str::as_bytes)), &self.stats_columns);
        let part = |part: &ArrowField| -> Result<ArrayRef> {
            let columns = self.stats_columns.iter().zip(&stats);
            let bounded = columns.clone().filter(|(column, _)| has_bounds(column.data_type()));
            let ends =
                |column: &Column, ends: &[Option<Value>]| array_of(column.data_type(), ends.iter().map(Option::as_ref));
            let mut leaves: Box<dyn Iterator<Item = ArrayRef>> = match part.name().as_str() {
                ROW_COUNT => return Ok(Arc::new(Int64Array::from(row_counts.clone()))),
                TIGHT_BOUNDS => {
                    let flags = texts.clone().map(|text| serde_json::from_str::<Tightness>(text?).ok()?.is_tight);
                    return Ok(Arc::new(flags.collect::<BooleanArray>()));
                }
                MIN => Box::new(bounded.map(|(column, stats)| ends(column, &stats.min))),
                MAX => Box::new(bounded.map(|(column, stats)| ends(column, &stats.max))),
                _ => {
                    Box::new(columns.map(|(_, stats)| Arc::new(Int64Array::from(stats.null_count.clone())) as ArrayRef))
                }
            };
            nest_arrays(part.data_type(), &mut leaves, adds.len())
        };
        let nulls = texts.clone().map(|text| text.is_some()).collect();
        structure(field.data_type(), parts.iter().map(|field| part(field)).collect::<Result<_>>()?, Some(nulls))
    }
}

fn typed_fields(table: &Definition, stats_columns: &[Column], types_partitions: bool) -> StructType {
    let mut typed = Vec::new();
    if !table.properties().flag(&property::CHECKPOINT_STATS_AS_STRUCT) {
        return fields(typed);
    }
    let partitions = &table.partition_columns;
    if !partitions.is_empty() && types_partitions {
        typed.push((
            TYPED_PARTITIONS,
            record(partitions.iter().map(|column| (column.physical_name(), column.data_type().clone()))),
        ));
    }
    let bounded = stats_columns.iter().filter(|column| has_bounds(column.data_type()));
    let bounds = nest(bounded.map(|column| (column, column.data_type().clone())));
    let parts =
        [(MIN, bounds.clone()), (MAX, bounds), (NULL_COUNT, nest(stats_columns.iter().map(|column| (column, Long))))];
    let parts = parts
        .into_iter()
        .filter(|(_, part)| !part.fields.is_empty())
        .map(|(name, part)| (name, DataType::Struct(part)));
    let tightness = table.supports(Feature::DeletionVectors).then_some((TIGHT_BOUNDS, Boolean));
    typed.push((TYPED_STATS, record([(ROW_COUNT, Long)].into_iter().chain(parts).chain(tightness))));
    fields(typed)
}

/// A struct with these leaves, which come depth first.
fn nest<'a>(leaves: impl Iterator<Item = (&'a Column, DataType)>) -> StructType {
    fn insert(parent: &mut StructType, path: &[String], leaf: DataType) {
        let Some((name, rest)) = path.split_first() else { return };
        if rest.is_empty() {
            return parent.fields.push(Field::new(name, leaf));
        }
        if parent.fields.last().is_none_or(|last| last.name != *name) {
            parent.fields.push(Field::new(name, DataType::Struct(StructType::default())));
        }
        if let Some(Field { data_type: DataType::Struct(inner), .. }) = parent.fields.last_mut() {
            insert(inner, rest, leaf);
        }
    }
    let mut root = StructType::default();
    leaves.for_each(|(column, data_type)| insert(&mut root, &column.physical, data_type));
    root
}

fn nest_arrays(shape: &Arrow, leaves: &mut dyn Iterator<Item = ArrayRef>, rows: usize) -> Result<ArrayRef> {
    let Arrow::Struct(parts) = shape else { return Ok(leaves.next().unwrap_or_else(|| new_null_array(shape, rows))) };
    structure(shape, parts.iter().map(|part| nest_arrays(part.data_type(), leaves, rows)).collect::<Result<_>>()?, None)
}

fn structure(shape: &Arrow, parts: Vec<ArrayRef>, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    let fields = if let Arrow::Struct(fields) = shape { fields.clone() } else { Fields::empty() };
    Ok(Arc::new(StructArray::try_new(fields, parts, nulls)?))
}

/// Arrow's JSON decoder would read binary as hexadecimal.
fn with_text(field: &Arc<ArrowField>) -> Arc<ArrowField> {
    let data_type = match field.data_type() {
        binary if *binary == to_arrow(&Text) => Arrow::Utf8,
        Arrow::Struct(fields) => Arrow::Struct(fields.iter().map(with_text).collect()),
        Arrow::List(element) => Arrow::List(with_text(element)),
        Arrow::Map(entries, sorted) => Arrow::Map(with_text(entries), *sorted),
        other => other.clone(),
    };
    Arc::new(ArrowField::clone(field).with_data_type(data_type))
}

fn to_columns(rows: &[impl Serialize], schema: SchemaRef) -> Result<Vec<ArrayRef>> {
    let mut decoder =
        arrow_json::ReaderBuilder::new(schema.clone()).with_batch_size(rows.len().max(1)).build_decoder()?;
    decoder.serialize(rows)?;
    Ok(decoder.flush()?.unwrap_or_else(|| RecordBatch::new_empty(schema)).columns().to_vec())
}
