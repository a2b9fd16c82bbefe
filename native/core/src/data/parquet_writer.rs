//! One Parquet file being written, and what was seen of each of its leaves.

use std::cmp::Reverse;
use std::io;
use std::num::NonZeroUsize;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, KeyValue};
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::properties::{
    DEFAULT_DATA_PAGE_ROW_COUNT_LIMIT, WriterProperties, WriterPropertiesBuilder, WriterVersion,
};
use parquet::file::statistics::Statistics;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::SchemaDescriptor;
use serde::{Deserialize, Serialize};

use super::codec::Codec;
use super::copied_chunks::{CopiedChunks, leaves_by_column};
use super::pages::{PageRoom, Pages};
use super::parquet_schema::parquet_schema;
use super::parquet_sink::Sink;
use crate::protocol::bloom_filter::BloomFilter;
use crate::protocol::schema::StructType;
use crate::protocol::value::Value;
use crate::protocol::{Location, Options};
use crate::skipping::statistics::LeafStats;
use crate::storage::{ParquetFile, Storage, Upload, Visibility};
use crate::{Error, Result, VERSION, parallel};

const ROW_GROUP_ROWS: usize = 1 << 20;
const ROW_GROUP_BYTES: usize = 128 << 20;
const CLUSTERED_PAGE_ROWS: usize = 4096;
/// How often the size of a row group is looked at, where the user has set a limit.
const ROWS_PER_SIZE_CHECK: usize = 256;
/// What the unfinished pages of all leaves may take together, and their dictionaries as much again.
const OPEN_PAGES_BYTES: usize = 32 << 20;
const PAGE_BYTES: RangeInclusive<usize> = 8 << 10..=1 << 20;
/// A value waits for its page as a position in the dictionary, however few bits it will take there.
const BYTES_PER_WAITING_VALUE: usize = 8;
/// If the encoders grow by this much all the same, their row group ends early.
const MAX_ENCODER_BYTES: usize = 256 << 20;
/// Fewer values are encoded in the time that a thread takes to start.
const VALUES_PER_THREAD: usize = 16 << 10;
/// Parquet's default for the bounds of a page.
const MIN_BOUND_BYTES: usize = 64;

/// Those of Parquet's settings that this writer follows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tuning {
    row_group_bytes: Option<NonZeroUsize>,
    row_group_rows: Option<NonZeroUsize>,
    page_bytes: Option<NonZeroUsize>,
    page_rows: Option<NonZeroUsize>,
    dictionary_bytes: Option<NonZeroUsize>,
    uses_dictionaries: Option<bool>,
    /// The rows come in an order by which queries can skip pages, so short pages pay.
    #[serde(skip)]
    pub(crate) is_clustered: bool,
}

impl Tuning {
    /// Whether the user has set none of them.
    pub(super) fn is_default(&self) -> bool {
        *self == Self { is_clustered: self.is_clustered, ..Self::default() }
    }

    /// False if the setting is not one of them.
    pub(super) fn set(&mut self, name: &str, text: &str) -> Result<bool> {
        let size = || text.trim().parse().map(Some).map_err(|_| Options::illegal(name, text, "a positive number"));
        let flag = text.trim().to_ascii_lowercase().parse::<bool>().ok();
        match name {
            "parquet.block.size" => self.row_group_bytes = size()?,
            "parquet.block.row.count.limit" => self.row_group_rows = size()?,
            "parquet.page.size" => self.page_bytes = size()?,
            "parquet.page.row.count.limit" => self.page_rows = size()?,
            "parquet.dictionary.page.size" => self.dictionary_bytes = size()?,
            "parquet.enable.dictionary" if flag.is_some() => self.uses_dictionaries = flag,
            "parquet.page.write-checksum.enabled" if flag == Some(true) => {}
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Unless the user says otherwise, the more leaves a file has, the smaller are their pages.
    fn properties(&self, leaves: &SchemaDescriptor) -> WriterPropertiesBuilder {
        let share = (OPEN_PAGES_BYTES / leaves.num_columns().max(1)).clamp(*PAGE_BYTES.start(), *PAGE_BYTES.end());
        let or = |chosen: Option<NonZeroUsize>, default| chosen.map_or(default, NonZeroUsize::get);
        let usual_rows = if self.is_clustered { CLUSTERED_PAGE_ROWS } else { DEFAULT_DATA_PAGE_ROW_COUNT_LIMIT };
        let page_rows = or(self.page_rows, usual_rows.min(share / BYTES_PER_WAITING_VALUE));
        let properties = WriterProperties::builder()
            .set_dictionary_enabled(self.uses_dictionaries.unwrap_or(true))
            .set_data_page_size_limit(or(self.page_bytes, share))
            .set_dictionary_page_size_limit(or(self.dictionary_bytes, share))
            .set_data_page_row_count_limit(page_rows)
            .set_write_batch_size(page_rows.min(1024));
        // A limit on rows does not bound the values of an array.
        let repeated = leaves.columns().iter().filter(|leaf| leaf.max_rep_level() > 0 && self.page_bytes.is_none());
        repeated.fold(properties, |so_far, leaf| {
            so_far.set_column_data_page_size_limit(leaf.path().clone(), share / BYTES_PER_WAITING_VALUE)
        })
    }
}

#[derive(Clone, Default)]
pub(crate) struct WriterSettings {
    pub codec: Codec,
    pub version_2_pages: bool,
    /// How much of a string's bounds must stay as it is. Zero takes Parquet's default.
    pub exact_bound_bytes: usize,
    /// By leaf, whether to write it without a dictionary.
    pub plain_leaves: Vec<bool>,
    pub tuning: Tuning,
    pub bloom_filters: Vec<BloomFilter>,
    /// How many may encode columns side by side.
    pub threads: usize,
}

impl WriterSettings {
    fn bound_bytes(&self) -> usize {
        self.exact_bound_bytes.max(MIN_BOUND_BYTES)
    }

    fn properties(&self, schema: &StructType, leaves: &SchemaDescriptor) -> WriterProperties {
        let footer = [
            // Without a version of 3.1 or later, Spark has to guess the calendar of old dates.
            ("org.apache.spark.version", "4.0.0".to_string()),
            ("org.apache.spark.sql.parquet.row.metadata", schema.to_json()),
            (ParquetFile::VERSION_KEY, VERSION.to_string()),
        ];
        let version = if self.version_2_pages { WriterVersion::PARQUET_2_0 } else { WriterVersion::PARQUET_1_0 };
        let properties = (self.tuning.properties(leaves))
            .set_compression(self.codec.compression())
            .set_writer_version(version)
            .set_statistics_truncate_length(Some(self.bound_bytes()))
            .set_column_index_truncate_length(Some(self.bound_bytes()))
            .set_key_value_metadata(Some(footer.map(|(key, value)| KeyValue::new(key.into(), value)).into()));
        let properties = self.bloom_filters.iter().fold(properties, |so_far, filter| {
            let path = || filter.column.clone().into();
            so_far
                .set_column_bloom_filter_fpp(path(), filter.false_positives)
                .set_column_bloom_filter_max_ndv(path(), filter.values)
        });
        let plain = leaves.columns().iter().zip(&self.plain_leaves);
        plain
            .filter(|(_, is_plain)| **is_plain && self.tuning.uses_dictionaries.is_none())
            .fold(properties, |so_far, (leaf, _)| so_far.set_column_dictionary_enabled(leaf.path().clone(), false))
            .build()
    }
}

pub(crate) struct ParquetWriter {
    location: Location,
    file: SerializedFileWriter<Sink>,
    factory: ArrowRowGroupWriterFactory,
    pages: Pages,
    tuning: Tuning,
    bound_bytes: usize,
    schema: SchemaRef,
    /// Empty between row groups.
    columns: Vec<ArrowColumnWriter>,
    /// The memory that they took before their first row.
    idle_bytes: usize,
    rows_in_group: usize,
    /// The columns of the open row group that are not encoded.
    copied: Option<CopiedChunks>,
    /// How many leaves each column has.
    widths: Vec<usize>,
    threads: usize,
    leaves: Vec<LeafStats>,
}

pub(crate) struct ClosedFile {
    pub size: u64,
    pub modified: Option<i64>,
    /// By leaf, with values in their Parquet types.
    pub leaves: Vec<LeafStats>,
}

impl ParquetWriter {
    /// `arrow` is the schema of the batches to come, which has the shape of `schema`.
    pub fn create(
        storage: &dyn Storage,
        location: Location,
        visibility: Visibility,
        schemas: (&StructType, SchemaRef),
        settings: WriterSettings,
        room: Arc<PageRoom>,
    ) -> Result<Self> {
        Self::new(Some(storage.upload(&location, visibility)?), location, schemas, settings, room)
    }

    /// Without an upload it stores nothing, and only finds the size and statistics that the file would have.
    pub(super) fn new(
        upload: Option<Box<dyn Upload>>,
        location: Location,
        (schema, arrow): (&StructType, SchemaRef),
        settings: WriterSettings,
        room: Arc<PageRoom>,
    ) -> Result<Self> {
        let (sink, pages) = (Sink::new(upload), Pages::new(room));
        let open = || {
            let leaves = SchemaDescriptor::new(parquet_schema(schema)?);
            let properties = Arc::new(settings.properties(schema, &leaves));
            let file = SerializedFileWriter::new(sink, leaves.root_schema_ptr(), properties)?;
            let factory = ArrowRowGroupWriterFactory::try_new(&file, arrow.clone())?;
            Ok((factory.with_page_store_factory(Arc::new(pages.clone())), file))
        };
        let (factory, file) = open().map_err(|cause| failure(&location, cause))?;
        let leaves = vec![LeafStats { null_count: Some(0), ..LeafStats::default() }; file.schema_descr().num_columns()];
        Ok(Self {
            widths: leaves_by_column(file.schema_descr()).iter().map(Vec::len).collect(),
            threads: settings.threads,
            copied: None,
            location,
            file,
            factory,
            pages,
            tuning: settings.tuning,
            bound_bytes: settings.bound_bytes(),
            idle_bytes: 0,
            schema: arrow,
            columns: Vec::new(),
            rows_in_group: 0,
            leaves,
        })
    }

    /// Starts a row group that has these chunks. The rows that follow fill in its other columns, until it is ended.
    pub fn begin_copy(&mut self, chunks: CopiedChunks) -> Result<()> {
        self.end_row_group()?;
        self.copied = Some(chunks);
        Ok(())
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        if self.copied.is_some() {
            return self.encode(batch);
        }
        let Tuning { row_group_bytes, row_group_rows, .. } = self.tuning;
        let mut done = 0;
        while done < batch.num_rows() {
            let room = row_group_rows.map_or(usize::MAX, |limit| limit.get() - self.rows_in_group);
            let step = row_group_bytes.map_or(usize::MAX, |_| ROWS_PER_SIZE_CHECK);
            let count = (batch.num_rows() - done).min(room).min(step);
            self.encode(&batch.slice(done, count))?;
            done += count;
            let is_full = match (row_group_bytes, row_group_rows) {
                (None, None) => self.rows_in_group >= ROW_GROUP_ROWS || self.encoded_bytes() >= ROW_GROUP_BYTES,
                (None, Some(_)) => count == room || self.encoded_bytes() >= ROW_GROUP_BYTES,
                (Some(limit), _) => count == room || self.encoded_bytes() >= limit.get(),
            };
            if is_full || self.encoder_bytes() >= self.idle_bytes + MAX_ENCODER_BYTES {
                self.end_row_group()?;
            }
        }
        Ok(())
    }

    fn encode(&mut self, batch: &RecordBatch) -> Result<()> {
        if self.columns.is_empty() {
            let columns = self.factory.create_column_writers(self.file.flushed_row_groups().len());
            self.columns = columns.map_err(|cause| failure(&self.location, cause))?;
            self.idle_bytes = self.encoder_bytes();
        }
        let (mut rest, mut work) = (&mut self.columns[..], Vec::new());
        for (at, (field, array)) in self.schema.fields().iter().zip(batch.columns()).enumerate() {
            let encoders = rest.split_off_mut(..self.widths[at]).unwrap_or_default();
            if self.copied.as_ref().is_none_or(|copied| !copied.is_copied[at]) {
                work.push((field, array, encoders));
            }
        }
        let threads = self.threads.min(batch.num_rows() * work.len() / VALUES_PER_THREAD);
        if threads > 1 {
            // The longest first, so that no thread is left alone with it.
            work.sort_by_cached_key(|(_, array, _)| Reverse(array.get_buffer_memory_size()));
        }
        parallel::map(
            threads,
            || false,
            work,
            |(field, array, encoders)| {
                let leaves = compute_leaves(field, array).map_err(|cause| failure(&self.location, cause))?;
                let written = leaves.iter().zip(encoders).try_for_each(|(leaf, encoder)| encoder.write(leaf));
                written.map_err(|cause| failure(&self.location, cause))
            },
        )?;
        self.rows_in_group += batch.num_rows();
        Ok(())
    }

    /// The memory that the unfinished row group holds besides its finished pages.
    pub fn encoder_bytes(&self) -> usize {
        self.columns.iter().map(ArrowColumnWriter::memory_size).sum()
    }

    /// About how long the file would be if it were closed now.
    pub fn estimated_size(&self) -> u64 {
        (self.file.bytes_written() + self.encoded_bytes()) as u64
    }

    /// About how long the unfinished row group is.
    pub fn encoded_bytes(&self) -> usize {
        self.columns.iter().map(ArrowColumnWriter::get_estimated_total_bytes).sum()
    }

    pub fn end_row_group(&mut self) -> Result<()> {
        self.flush_columns().map_err(|cause| failure(&self.location, cause))?;
        self.file.inner_mut().drain()
    }

    fn flush_columns(&mut self) -> Result<(), ParquetError> {
        if self.columns.is_empty() && self.copied.is_none() {
            return Ok(());
        }
        let (mut encoders, mut copied) = (std::mem::take(&mut self.columns).into_iter(), self.copied.take());
        let mut group = self.file.next_row_group()?;
        for (leaf, seen) in self.leaves.iter_mut().enumerate() {
            // The row group refuses chunks with different numbers of rows.
            match (
                copied.as_mut().and_then(|copied| Some((copied.by_leaf.remove(&leaf)?, &copied.bytes))),
                encoders.next(),
            ) {
                (Some((close, bytes)), _) => {
                    observe(seen, &close.metadata);
                    group.append_column(bytes, close).map_err(|cause| bytes.in_place_of(cause))?;
                }
                (None, Some(encoder)) => {
                    let mut close = encoder.close()?.close().clone();
                    observe(seen, &close.metadata);
                    drop_unfit_bounds(&mut close, self.bound_bytes)?;
                    group.append_column(&self.pages.take_chunk(leaf, &mut close)?, close)?;
                }
                (None, None) => return Err(ParquetError::General("a column of a copied row group got no rows".into())),
            }
        }
        self.rows_in_group = 0;
        self.pages.clear();
        group.close().map(drop)
    }

    pub fn close(mut self) -> Result<ClosedFile> {
        self.flush_columns().map_err(|cause| failure(&self.location, cause))?;
        self.file.inner_mut().begin_footer();
        self.file.finish().map_err(|cause| failure(&self.location, cause))?;
        let (size, modified) = (self.file.bytes_written() as u64, self.file.inner_mut().finish(self.leaves.len())?);
        Ok(ClosedFile { size, modified, leaves: self.leaves })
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

/// From its unscaled digits in two's complement, highest byte first.
pub(super) fn decimal_from(bytes: &[u8]) -> Value {
    let sign = if bytes.first().is_some_and(|first| *first >= 0x80) { -1 } else { 0 };
    Value::Decimal(bytes.iter().fold(sign, |number: i128, byte| number << 8 | i128::from(*byte)))
}

pub(super) fn ends(stats: &Statistics) -> [Option<Value>; 2] {
    match stats {
        Statistics::Int32(ends) => [ends.min_opt(), ends.max_opt()].map(|end| Some(Value::Int((*end?).into()))),
        Statistics::Int64(ends) => [ends.min_opt(), ends.max_opt()].map(|end| Some(Value::Int(*end?))),
        Statistics::Float(ends) => [ends.min_opt(), ends.max_opt()].map(|end| Some(Value::Float((*end?).into()))),
        Statistics::Double(ends) => [ends.min_opt(), ends.max_opt()].map(|end| Some(Value::Float(*end?))),
        Statistics::ByteArray(ends) => {
            [ends.min_opt(), ends.max_opt()].map(|end| Some(Value::Bytes(end?.data().into())))
        }
        Statistics::FixedLenByteArray(ends) => {
            [ends.min_opt(), ends.max_opt()].map(|end| Some(decimal_from(end?.data())))
        }
        Statistics::Boolean(_) | Statistics::Int96(_) => [None, None],
    }
}

/// Parquet bounds leave NaN out, and a reader that sorts NaN highest would skip its row by them.
/// And a maximum that begins with the highest bytes cannot be shortened, so it would be stored whole.
fn drop_unfit_bounds(chunk: &mut ColumnCloseResult, bound_bytes: usize) -> Result<(), ParquetError> {
    // Rounding up can make the last character longer.
    let is_long = |bound: &[u8]| bound.len() > bound_bytes + 4;
    let is_unfit = |stats: &Statistics| {
        stats.nan_count_opt().is_some_and(|count| count > 0) || stats.max_bytes_opt().is_some_and(is_long)
    };
    let has_unfit_page = matches!(&chunk.column_index, Some(ColumnIndexMetaData::BYTE_ARRAY(pages)) if pages.max_values_iter().flatten().any(is_long));
    if chunk.metadata.statistics().is_some_and(is_unfit) {
        chunk.metadata = chunk.metadata.clone().into_builder().clear_statistics().build()?;
        chunk.column_index = None;
    }
    chunk.column_index.take_if(|_| has_unfit_page);
    Ok(())
}
