//! The plain way to read and write data files: through the engine whose queries read them.

use arrow_array::RecordBatch;

use super::codec::Codec;
use super::layout::stored_schema;
use super::options::FileOptions;
use crate::Result;
use crate::protocol::bloom_filter::BloomFilter;
use crate::protocol::column_mapping::{Mode, PARQUET_FIELD_ID};
use crate::protocol::schema::{DataType, Field, StructType};
use crate::protocol::{Definition, Location};

/// An engine's own Parquet reader and writer. They are only called on the thread that called the core.
pub trait EngineFiles: Send + Sync {
    /// Every row of a file, in order, as a query would show it.
    fn read(&self, file: &Location, size: u64, columns: &FileColumns) -> Result<EngineRows>;

    /// Starts a new Parquet file with these columns.
    fn create(&self, file: &Location, schema: &StructType, format: FileFormat) -> Result<Box<dyn EngineWriter>>;
}

/// The batches of one file, in the file's order.
pub type EngineRows = Box<dyn Iterator<Item = Result<RecordBatch>>>;

/// Dropping it unfinished lets go of the file, which the caller then deletes.
pub trait EngineWriter: Send {
    /// Takes rows with the schema that the file was created with.
    fn write(&mut self, rows: &RecordBatch) -> Result<()>;

    /// Writes the footer and closes the file.
    fn finish(self: Box<Self>) -> Result<()>;
}

/// What the table, and not only the session, has a say in.
#[derive(Clone, Debug)]
pub struct FileFormat {
    /// How its pages are compressed.
    pub codec: Codec,
    /// Its data pages are of Parquet's second format.
    pub version_2_pages: bool,
    /// Those that each of its row groups has.
    pub bloom_filters: Vec<BloomFilter>,
}

/// The columns that a query or a rewrite takes from a table's files. Partition values come from the log.
#[derive(Clone, Debug)]
pub struct FileColumns {
    /// Under physical names.
    pub schema: StructType,
    /// Columns are found by their Parquet field ids, not by name.
    pub maps_by_id: bool,
}

impl FileColumns {
    pub(crate) fn of(table: &Definition) -> Self {
        let mut schema = table.physical_schema();
        let is_partition = |field: &Field| table.partition_columns.iter().any(|own| own.physical_name() == field.name);
        schema.fields.retain(|field| field.data_type != DataType::Void && !is_partition(field));
        let hidden = table.row_tracking_columns().into_iter().flatten();
        schema.fields.extend(hidden.map(|name| Field::new(name, DataType::Long)));
        let maps_by_id = table.mapping == Mode::Id;
        if !maps_by_id {
            // Spark refuses a file without ids if the schema has any, and older files of such a table have none.
            schema.visit_mut(&mut |field| drop(field.metadata.remove(PARQUET_FIELD_ID)));
        }
        Self { schema, maps_by_id }
    }
}

/// What tasks may ask of [`EngineFiles`], for an engine that has to get ready before they start.
#[derive(Clone, Debug)]
pub struct EngineNeeds {
    /// The columns that its reader may be asked for.
    pub reads: FileColumns,
    /// Whether its writer will be asked to make the files.
    pub writes: bool,
}

impl EngineNeeds {
    pub(crate) fn of(read: &Definition, written: &Definition, options: &FileOptions) -> Self {
        let stored = stored_schema(written, written.physical_schema());
        let writes = stored
            .is_ok_and(|stored| options.write_obstacle(written, &stored).is_ok_and(|obstacle| obstacle.is_some()));
        Self { reads: FileColumns::of(read), writes }
    }
}
