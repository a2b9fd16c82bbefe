//! What a table's files look like: their columns, names and statistics.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::cardinality::has_many_values;

use super::conform::Conformer;
use super::engine_files::{EngineFiles, FileColumns, FileFormat};
use super::options::FileOptions;
use super::pages::PageRoom;
use super::parquet_writer::WriterSettings;
use crate::environment::Environment;
use crate::protocol::actions::PartitionValues;
use crate::protocol::arrow::to_arrow_schema;
use crate::protocol::bloom_filter::BloomFilter;
use crate::protocol::column_mapping::{Mode, PARQUET_FIELD_ID};
use crate::protocol::features::Feature;
use crate::protocol::schema::{DataType, Field, StructType};
use crate::protocol::{Column, Definition, Location, partition, properties as property};
use crate::skipping::statistics::Prefix;
use crate::storage::Storage;
use crate::{Error, ErrorClass, Result};

/// The column of the change feed that holds each row's [`ChangeType`].
pub const CHANGE_TYPE_COLUMN: &str = "_change_type";

/// What [`Target::memory`] is unless an engine says otherwise. A task gains nothing from more.
pub const DEFAULT_TASK_BYTES: usize = 256 << 20;
/// A task gets this much whatever it was granted.
pub(super) const MIN_TASK_BYTES: usize = 4 << 20;

/// The field ids under which Iceberg looks for a row's id and for the version that last changed it.
const ICEBERG_LINEAGE_IDS: [i32; 2] = [2_147_483_540, 2_147_483_539];

/// What a row of the change feed stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeType {
    /// A new row.
    Insert,
    /// A row that went for good.
    Delete,
    /// An updated row as it was.
    UpdatePreimage,
    /// An updated row as it became.
    UpdatePostimage,
}

impl ChangeType {
    /// As the column `_change_type` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Insert => "insert",
            Self::Delete => "delete",
            Self::UpdatePreimage => "update_preimage",
            Self::UpdatePostimage => "update_postimage",
        }
    }
}

/// Everything that a task needs to read and write one table's files.
#[derive(Clone)]
pub struct Target {
    pub(crate) environment: Arc<Environment>,
    pub(crate) storage: Arc<dyn Storage>,
    pub(crate) root: Location,
    pub(crate) definition: Arc<Definition>,
    pub(crate) options: FileOptions,
    /// Without them, a file that the core cannot read or write itself is an error.
    pub engine_files: Option<Arc<dyn EngineFiles>>,
    /// The task's number, which only file names show.
    pub task: u32,
    /// About how many bytes of rows and pages may be in memory. The rest wait on disk, or in the store.
    pub memory: usize,
    /// How many threads may encode a file's columns.
    pub threads: usize,
}

impl Target {
    /// One of so many equal parts of its memory.
    pub(crate) fn share_of_memory(&self, parts: usize) -> usize {
        self.memory.max(MIN_TASK_BYTES) / parts
    }

    /// The engine's reader and writer, which are needed for this reason.
    pub(super) fn engine_files(&self, action: &str, reason: &str) -> Result<&dyn EngineFiles> {
        let refusal =
            || Error::unsupported(ErrorClass::OCHRE_UNSUPPORTED, format!("Only Spark can {action}, because {reason}."));
        self.engine_files.as_deref().ok_or_else(refusal)
    }
}

/// Which columns follow the table's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    /// None.
    NewRows,
    /// Each row's id and commit version, where the table tracks rows.
    MovedRows,
    /// The type of change.
    Changes,
}

/// Where a statistics column's figures come from.
pub(super) enum StatsSource {
    /// The Parquet leaf at this position.
    Leaf(usize),
    /// Counting nulls in the batches: arrays, maps and the like have no leaf of their own.
    Batches,
}

/// The columns of one kind of file of a table. All that read or write such files can share it.
pub struct Layout {
    pub(crate) target: Target,
    pub(crate) kind: FileKind,
    /// The columns of the batches that are written and read, under physical names.
    pub(crate) rows: StructType,
    pub(crate) rows_arrow: SchemaRef,
    /// Those of them that files store.
    pub(super) stored: StructType,
    pub(super) stored_arrow: SchemaRef,
    pub(super) stats: Vec<(Column, StatsSource)>,
    pub(super) prefix: Prefix,
    pub(super) read: FileColumns,
    pub(super) format: FileFormat,
    /// Why the engine writes the files, if it does.
    pub(super) write_obstacle: Option<String>,
    /// How many columns of plain values the rows have, at any depth.
    pub(super) leaves: usize,
    pub(super) page_room: Arc<PageRoom>,
}

impl Layout {
    /// Works out the columns from the target's definition and options.
    pub fn new(target: Target, kind: FileKind) -> Result<Arc<Self>> {
        let table = &target.definition;
        let mut rows = table.physical_schema();
        match kind {
            FileKind::NewRows => {}
            FileKind::Changes => rows.fields.push(Field::new(CHANGE_TYPE_COLUMN, DataType::String)),
            FileKind::MovedRows => {
                for (name, id) in table.row_tracking_columns().into_iter().flatten().zip(ICEBERG_LINEAGE_IDS) {
                    let id =
                        (table.properties().iceberg_compat() == Some(3)).then(|| (PARQUET_FIELD_ID.into(), id.into()));
                    rows.fields.push(Field { metadata: id.into_iter().collect(), ..Field::new(name, DataType::Long) });
                }
            }
        }
        let stored = stored_schema(table, rows.clone())?;
        let has_stats = kind != FileKind::Changes && !target.options.skip_statistics;
        let stats = stats_sources(if has_stats { table.stats_columns() } else { Vec::new() }, &stored);
        let prefix = Prefix {
            length: table.properties().number(&property::STATS_PREFIX_LENGTH).min(1 << 20) as usize,
            may_grow: table.properties().get(&property::STATS_PREFIX_LENGTH).is_none(),
        };
        let (rows_arrow, stored_arrow) = (to_arrow_schema(&rows), to_arrow_schema(&stored));
        let version_2_pages = table.properties().text(&property::PARQUET_FORMAT_VERSION).starts_with('2');
        let bloom_filters = if kind == FileKind::Changes { Vec::new() } else { BloomFilter::all_of(table) };
        let format = FileFormat { codec: target.options.codec(table)?, version_2_pages, bloom_filters };
        let write_obstacle = target.options.write_obstacle(table, &stored)?.map(String::from);
        let mut read = FileColumns::of(table);
        read.schema.fields.extend(rows.fields.last().filter(|_| kind == FileKind::Changes).cloned());
        Ok(Arc::new(Self {
            leaves: leaves_of(&rows),
            page_room: PageRoom::new(target.environment.clone(), target.share_of_memory(2)),
            target,
            kind,
            rows,
            rows_arrow,
            stored,
            stored_arrow,
            stats,
            prefix,
            read,
            format,
            write_obstacle,
        }))
    }

    /// Whether writers call the engine, and so must stay on the caller's thread.
    pub(crate) fn is_written_by_engine(&self) -> bool {
        self.write_obstacle.is_some()
    }

    /// For a file that begins with these rows, which have the stored columns.
    pub(super) fn settings(&self, first: &RecordBatch) -> WriterSettings {
        WriterSettings {
            plain_leaves: has_many_values(first),
            codec: self.format.codec,
            version_2_pages: self.format.version_2_pages,
            tuning: self.target.options.tuning,
            // A maximum is taken from up to twice the prefix, in characters of up to four bytes.
            exact_bound_bytes: 8 * self.prefix.length + 16,
            bloom_filters: self.format.bloom_filters.clone(),
            threads: self.target.threads.min(self.target.storage.threads()),
        }
    }

    /// That of the top-level column in which `column` lies, among the stored ones.
    pub(super) fn stored_position(&self, column: &Column) -> Option<usize> {
        self.stored.fields.iter().position(|field| column.physical.first() == Some(&field.name))
    }

    pub(super) fn stored_columns(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        match self.rows_arrow == self.stored_arrow {
            true => Ok(rows.clone()),
            false => Conformer::by_name().batch(rows, &self.stored, &self.stored_arrow),
        }
    }

    /// A new file's name below the table's root.
    pub(super) fn new_file_name(&self, values: &PartitionValues) -> String {
        let table = &self.target.definition;
        let id = self.target.environment.host.new_id();
        let (folder, prefix) = if self.kind == FileKind::Changes { ("_change_data/", "cdc") } else { ("", "part") };
        // Physical names mean nothing to people, and may be anything.
        let directory = if table.mapping != Mode::None || table.properties().flag(&property::RANDOMIZE_FILE_PREFIXES) {
            let length = table.properties().number(&property::RANDOM_PREFIX_LENGTH) as usize;
            id.simple().to_string().chars().rev().take(length).chain(['/']).collect()
        } else {
            let names = table.partition_columns.iter().map(Column::physical_name);
            let values = names.map(|name| (name, partition::text(values, name)));
            partition::directory(values, &self.target.root, self.target.options.writing.needs_ascii_names)
        };
        format!("{folder}{directory}{prefix}-{:05}-{id}.c000.{}", self.target.task, self.format.codec.extension())
    }
}

/// Those of the `rows`' columns that files hold.
pub(super) fn stored_schema(table: &Definition, mut rows: StructType) -> Result<StructType> {
    if !table.properties().flag(&property::WRITE_PARTITION_COLUMNS)
        && !table.supports(Feature::MaterializePartitionColumns)
        && table.properties().iceberg_compat().is_none()
    {
        rows.fields.retain(|field| table.partition_columns.iter().all(|column| column.physical_name() != field.name));
    }
    drop_void_fields(&mut rows).map(|()| rows)
}

/// Void is never stored, which only works for a field that has stored siblings.
fn drop_void_fields(schema: &mut StructType) -> Result<()> {
    fn drop_inside(data_type: &mut DataType, name: &str) -> Result<()> {
        let has_void = data_type.contains(&|inner| *inner == DataType::Void);
        match data_type {
            DataType::Struct(inner) => drop_void_fields(inner),
            DataType::Array { .. } | DataType::Map { .. } if has_void => Err(Error::invalid(
                ErrorClass::DELTA_COMPLEX_TYPE_COLUMN_CONTAINS_NULL_TYPE,
                format!("The column {name} has the void type inside an array or map, where it cannot be stored."),
            )
            .about(&[&name, &data_type.sql()])),
            _ => Ok(()),
        }
    }
    schema.fields.retain(|field| field.data_type != DataType::Void);
    if schema.fields.is_empty() {
        return Err(Error::invalid(
            ErrorClass::DELTA_EMPTY_DATA,
            "A table or struct with no columns, or only void ones, cannot be stored.",
        ));
    }
    schema.fields.iter_mut().try_for_each(|field| drop_inside(&mut field.data_type, &field.name))
}

pub(super) fn leaves_of(schema: &StructType) -> usize {
    schema.fields.iter().map(|field| leaf_count(&field.data_type)).sum()
}

fn leaf_count(data_type: &DataType) -> usize {
    match data_type.stored() {
        DataType::Variant => 2,
        DataType::Struct(inner) => leaves_of(inner),
        other => other.elements().iter().map(|(_, element)| leaf_count(element)).sum::<usize>().max(1),
    }
}

fn stats_sources(columns: Vec<Column>, stored: &StructType) -> Vec<(Column, StatsSource)> {
    fn number_leaves(schema: &StructType, path: &[String], next: &mut usize, leaves: &mut HashMap<Vec<String>, usize>) {
        for field in &schema.fields {
            let path = [path, std::slice::from_ref(&field.name)].concat();
            match &field.data_type {
                DataType::Struct(inner) => number_leaves(inner, &path, next, leaves),
                other => {
                    leaves.extend(other.is_primitive().then_some((path, *next)));
                    *next += leaf_count(other);
                }
            }
        }
    }
    let mut leaves = HashMap::new();
    number_leaves(stored, &[], &mut 0, &mut leaves);
    let with_source = |column: Column| {
        let source = leaves.get(&column.physical).map_or(StatsSource::Batches, |leaf| StatsSource::Leaf(*leaf));
        (column, source)
    };
    columns.into_iter().map(with_source).collect()
}
