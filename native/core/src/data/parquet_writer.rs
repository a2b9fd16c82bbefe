//! One Parquet file being written, and what was seen of each of its leaves.

use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, KeyValue};
use parquet::file::properties::{WriterProperties, WriterVersion};
use parquet::file::statistics::Statistics;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::SchemaDescriptor;

use super::codec::Codec;
use super::parquet_schema::parquet_schema;
use crate::protocol::Location;
use crate::protocol::schema::StructType;
use crate::protocol::value::Value;
use crate::skipping::statistics::LeafStats;
use crate::storage::{Storage, Upload, Visibility};
use crate::{Error, Result, VERSION};

const ROW_GROUP_ROWS: usize = 1 << 20;
const ROW_GROUP_BYTES: usize = 128 << 20;

#[derive(Clone, Default)]
pub struct WriterSettings {
    pub codec: Codec,
    pub version_2_pages: bool,
    /// How much of a string's bounds must stay as it is. Zero takes Parquet's default.
    pub exact_bound_bytes: usize,
    /// By leaf, whether to write it without a dictionary.
    pub plain_leaves: Vec<bool>,
}

pub struct ParquetWriter {
    location: Location,
    file: SerializedFileWriter<Sink>,
    factory: ArrowRowGroupWriterFactory,
    schema: SchemaRef,
    /// Empty between row groups.
    columns: Vec<ArrowColumnWriter>,
    rows_in_group: usize,
    leaves: Vec<LeafStats>,
}

pub struct ClosedFile {
    pub size: u64,
    pub modified: Option<i64>,
    /// By leaf, with values in their Parquet types.
    pub leaves: Vec<LeafStats>,
}

struct Sink(Box<dyn Upload>);

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).map(|()| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl ParquetWriter {
    /// `arrow` is the schema of the batches to come, which has the shape of `schema`.
    pub fn create(
        storage: &dyn Storage,
        location: Location,
        visibility: Visibility,
        (schema, arrow): (&StructType, SchemaRef),
        settings: WriterSettings,
    ) -> Result<Self> {
        let footer = [
            // Without a version of 3.1 or later, Spark has to guess the calendar of old dates.
            ("org.apache.spark.version", "4.0.0".to_string()),
            ("org.apache.spark.sql.parquet.row.metadata", schema.to_json()),
            ("ochre.version", VERSION.to_string()),
        ];
        let properties = WriterProperties::builder()
            .set_compression(settings.codec.compression())
            .set_writer_version(if settings.version_2_pages {
                WriterVersion::PARQUET_2_0
            } else {
                WriterVersion::PARQUET_1_0
            })
            .set_statistics_truncate_length(Some(settings.exact_bound_bytes.max(64)))
            .set_key_value_metadata(Some(footer.map(|(key, value)| KeyValue::new(key.into(), value)).into()));
        let sink = Sink(storage.upload(&location, visibility)?);
        let open = || {
            let leaves = SchemaDescriptor::new(parquet_schema(schema)?);
            let plain = leaves.columns().iter().zip(settings.plain_leaves).filter(|(_, is_plain)| *is_plain);
            let properties = plain
                .fold(properties, |so_far, (leaf, _)| so_far.set_column_dictionary_enabled(leaf.path().clone(), false));
            let file = SerializedFileWriter::new(sink, leaves.root_schema_ptr(), Arc::new(properties.build()))?;
            Ok((ArrowRowGroupWriterFactory::try_new(&file, arrow.clone())?, file))
        };
        let (factory, file) = open().map_err(|cause| failure(&location, cause))?;
        let leaves = vec![LeafStats { null_count: Some(0), ..LeafStats::default() }; file.schema_descr().num_columns()];
        Ok(Self { location, file, factory, schema: arrow, columns: Vec::new(), rows_in_group: 0, leaves })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.encode(batch).map_err(|cause| failure(&self.location, cause))?;
        if self.rows_in_group >= ROW_GROUP_ROWS || self.buffered_bytes() >= ROW_GROUP_BYTES {
            self.end_row_group()?;
        }
        Ok(())
    }

    fn encode(&mut self, batch: &RecordBatch) -> Result<(), ParquetError> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        if self.columns.is_empty() {
            self.columns = self.factory.create_column_writers(self.file.flushed_row_groups().len())?;
        }
        let mut columns = self.columns.iter_mut();
        for (field, array) in self.schema.fields().iter().zip(batch.columns()) {
            compute_leaves(field, array)?.iter().zip(&mut columns).try_for_each(|(leaf, column)| column.write(leaf))?;
        }
        self.rows_in_group += batch.num_rows();
        Ok(())
    }

    /// The memory that the unfinished row group holds.
    pub fn buffered_bytes(&self) -> usize {
        self.columns.iter().map(ArrowColumnWriter::memory_size).sum()
    }

    /// About how long the file would be if it were closed now.
    pub fn estimated_size(&self) -> u64 {
        (self.file.bytes_written()
            + self.columns.iter().map(ArrowColumnWriter::get_estimated_total_bytes).sum::<usize>()) as u64
    }

    pub fn end_row_group(&mut self) -> Result<()> {
        self.flush_columns().map_err(|cause| failure(&self.location, cause))
    }

    fn flush_columns(&mut self) -> Result<(), ParquetError> {
        if self.columns.is_empty() {
            return Ok(());
        }
        let mut group = self.file.next_row_group()?;
        for (column, seen) in std::mem::take(&mut self.columns).into_iter().zip(&mut self.leaves) {
            let mut chunk = column.close()?;
            observe(seen, &chunk.close().metadata);
            drop_bounds_that_hide_nan(chunk.close_mut())?;
            chunk.append_to_row_group(&mut group)?;
        }
        self.rows_in_group = 0;
        group.close().map(drop)
    }

    /// Lets go of the file's handle until more is written.
    pub fn pause(&mut self) {
        self.file.inner_mut().0.pause();
    }

    pub fn close(mut self) -> Result<ClosedFile> {
        self.end_row_group()?;
        self.file.finish().map_err(|cause| failure(&self.location, cause))?;
        let size = self.file.bytes_written() as u64;
        let upload = std::mem::replace(&mut self.file.inner_mut().0, Box::new(Closed));
        Ok(ClosedFile { size, modified: upload.finish()?, leaves: self.leaves })
    }
}

/// Stands in for an upload that has been taken out of its writer.
struct Closed;

impl Upload for Closed {
    fn write(&mut self, _: &[u8]) -> Result<()> {
        Err(Error::misuse("The file is closed."))
    }

    fn finish(self: Box<Self>) -> Result<Option<i64>> {
        Err(Error::misuse("The file is closed."))
    }
}

/// Gives back the store's own error where that is what the encoder met.
fn failure(file: &Location, cause: ParquetError) -> Error {
    let from_store = match &cause {
        ParquetError::External(cause) => {
            cause.downcast_ref::<io::Error>().and_then(|cause| cause.get_ref()?.downcast_ref())
        }
        _ => None,
    };
    from_store.cloned().unwrap_or_else(|| Error::storage("write", file, cause))
}

/// Adds a column chunk to what was seen. The encoder has already found its bounds.
pub(super) fn observe(seen: &mut LeafStats, chunk: &ColumnChunkMetaData) {
    let Some(stats) = chunk.statistics() else {
        seen.null_count = None;
        return;
    };
    seen.null_count = seen.null_count.zip(stats.null_count_opt()).map(|(before, more)| before + more as i64);
    let is_nan = |value: &Value| value.as_float().is_some_and(f64::is_nan);
    let [min, mut max] = ends(stats);
    if stats.nan_count_opt().is_some_and(|count| count > 0) {
        max = Some(Value::Float(f64::NAN));
    }
    if let Some(min) = min.filter(|min| seen.min.as_ref().is_none_or(|seen| is_nan(seen) || min < seen)) {
        seen.min = Some(min);
    }
    if let Some(max) = max.filter(|max| seen.max.as_ref().is_none_or(|seen| is_nan(max) || max > seen)) {
        seen.max = Some(max);
    }
}

pub(super) fn ends(stats: &Statistics) -> [Option<Value>; 2] {
    let decimal = |bytes: &[u8]| {
        let sign = if bytes.first().is_some_and(|first| *first >= 0x80) { -1 } else { 0 };
        Value::Decimal(bytes.iter().fold(sign, |number: i128, byte| number << 8 | i128::from(*byte)))
    };
    match stats {
        Statistics::Int32(ends) => [ends.min_opt(), ends.max_opt()].map(|end| Some(Value::Int((*end?).into()))),
        Statistics::Int64(ends) => [ends.min_opt(), ends.max_opt()].map(|end| Some(Value::Int(*end?))),
        Statistics::Float(ends) => [ends.min_opt(), ends.max_opt()].map(|end| Some(Value::Float((*end?).into()))),
        Statistics::Double(ends) => [ends.min_opt(), ends.max_opt()].map(|end| Some(Value::Float(*end?))),
        Statistics::ByteArray(ends) => {
            [ends.min_opt(), ends.max_opt()].map(|end| Some(Value::Bytes(end?.data().into())))
        }
        Statistics::FixedLenByteArray(ends) => [ends.min_opt(), ends.max_opt()].map(|end| Some(decimal(end?.data()))),
        Statistics::Boolean(_) | Statistics::Int96(_) => [None, None],
    }
}

/// Parquet bounds leave NaN out, and a reader that sorts NaN highest would skip its row by them.
fn drop_bounds_that_hide_nan(chunk: &mut ColumnCloseResult) -> Result<(), ParquetError> {
    if chunk.metadata.statistics().and_then(Statistics::nan_count_opt).is_some_and(|count| count > 0) {
        chunk.metadata = chunk.metadata.clone().into_builder().clear_statistics().build()?;
        chunk.column_index = None;
    }
    Ok(())
}
