//! Reading chosen columns of a Parquet file, one row group at a time.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef, TimeUnit};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection,
};
use parquet::basic::{ColumnOrder, Compression, ConvertedType, Type as PhysicalType};
use parquet::column::page::PageReader;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor, Type, TypePtr};

use super::{Chunks, SMALL_FILE_BYTES, Storage, footer_depth};
use crate::protocol::Location;
use crate::{Error, Result};

/// Most footers fit, so that one request finds both the footer and its length.
const FOOTER_GUESS: u64 = 64 << 10;
const INT96_ZONE: &str = "+00:00";

/// An opened footer. Strings read as binary, because engines store bytes that are not UTF-8, and
/// INT96 reads as microseconds, because nanoseconds cannot hold years past 2262.
pub struct ParquetFile {
    pub(crate) location: Location,
    reader: ArrowReaderMetadata,
    /// The schema with its string annotations.
    declared: Arc<SchemaDescriptor>,
    /// The end of the file as first fetched, which is all of a small file.
    tail: (u64, Bytes),
}

impl ParquetFile {
    /// The key under which the core's writer leaves its version in a footer.
    pub const VERSION_KEY: &str = "ochre.version";

    /// Reads the footer of a file of `size` bytes.
    pub fn open(storage: &dyn Storage, location: &Location, size: u64) -> Result<Self> {
        Self::open_from(storage, location, size.saturating_sub(FOOTER_GUESS), size)
    }

    /// How much of a file [`ParquetFile::open_for_rows`] fetches and keeps.
    pub(crate) fn first_fetch(storage: &dyn Storage, size: u64) -> u64 {
        if storage.is_distant() && size <= SMALL_FILE_BYTES { size } else { size.min(FOOTER_GUESS) }
    }

    /// The same for a file whose rows will be read.
    pub(crate) fn open_for_rows(storage: &dyn Storage, location: &Location, size: u64) -> Result<Self> {
        Self::open_from(storage, location, size - Self::first_fetch(storage, size), size)
    }

    fn open_from(storage: &dyn Storage, location: &Location, start: u64, size: u64) -> Result<Self> {
        let tail = storage.read_range(location, start..size)?;
        let length = match tail.last_chunk::<8>() {
            Some([a, b, c, d, b'P', b'A', b'R', b'1']) => u64::from(u32::from_le_bytes([*a, *b, *c, *d])),
            _ => return Err(Error::corrupt(location, "it does not end in a Parquet footer")),
        };
        let from = (size - 8).checked_sub(length).ok_or_else(|| Error::corrupt(location, "its footer is too long"))?;
        let footer = match from.checked_sub(start) {
            Some(offset) => tail.slice(offset as usize..tail.len() - 8),
            None => storage.read_range(location, from..size - 8)?,
        };
        if footer_depth::is_too_deep(&footer).ok_or_else(|| Error::corrupt(location, "its footer has no schema"))? {
            let most = footer_depth::MAX_DEPTH;
            return Err(Error::limit(format!("The schema of {location} is nested more than {most} levels deep.")));
        }
        let (declared, reader) = decoding(location, || decode_footer(&footer))?;
        Ok(Self { location: location.clone(), reader, declared, tail: (start, tail) })
    }

    pub(crate) fn metadata(&self) -> &ParquetMetaData {
        self.reader.metadata()
    }

    /// The columns as the core decodes them.
    pub fn schema(&self) -> &SchemaRef {
        self.reader.schema()
    }

    pub(crate) fn declared_schema(&self) -> &SchemaDescriptor {
        &self.declared
    }

    pub(crate) fn leaves(&self) -> &[ColumnDescPtr] {
        self.declared.columns()
    }

    /// The positions of the leaves at or below a path.
    pub(crate) fn leaves_under(&self, path: &[&str]) -> Vec<usize> {
        let is_under = |leaf: &ColumnDescPtr| leaf.path().parts().get(..path.len()).is_some_and(|start| start == path);
        (0..self.leaves().len()).filter(|at| is_under(&self.leaves()[*at])).collect()
    }

    pub(crate) fn row_groups(&self) -> Range<usize> {
        0..self.metadata().num_row_groups()
    }

    pub(crate) fn rows_in(&self, row_group: usize) -> usize {
        usize::try_from(self.metadata().row_group(row_group).num_rows()).unwrap_or(0)
    }

    /// How many values of a leaf are not null in a row group, if the footer says.
    pub(crate) fn value_count(&self, row_group: usize, leaf: usize) -> Option<u64> {
        let column = self.metadata().row_group(row_group).columns().get(leaf)?;
        u64::try_from(column.num_values()).ok()?.checked_sub(column.statistics()?.null_count_opt()?)
    }

    pub(crate) fn footer_value(&self, key: &str) -> Option<&str> {
        let entry = self.metadata().file_metadata().key_value_metadata()?.iter().find(|entry| entry.key == key)?;
        Some(entry.value.as_deref().unwrap_or_default())
    }

    /// Whether Ochre 0.1.0 wrote this in a way that some readers refuse.
    pub fn is_unportable(&self) -> bool {
        let orders = self.metadata().file_metadata().column_orders().into_iter().flatten();
        self.has_own_lz4_pages()
            || (self.is_own() && orders.copied().any(|order| order == ColumnOrder::IEEE_754_TOTAL_ORDER))
    }

    /// Whether the core compressed this with lz4. It makes one block of a page, and Hadoop reads only short ones.
    pub(crate) fn has_own_lz4_pages(&self) -> bool {
        let mut chunks = self.metadata().row_groups().iter().flat_map(|group| group.columns());
        self.is_own() && chunks.any(|chunk| chunk.compression() == Compression::LZ4)
    }

    fn is_own(&self) -> bool {
        self.footer_value(Self::VERSION_KEY).is_some()
    }

    pub(crate) fn memory_size(&self) -> usize {
        self.metadata().memory_size() + self.tail.1.len()
    }

    /// Fetches some leaves of a row group now, and decodes them as the result is iterated.
    pub(crate) fn read(
        &self,
        storage: &dyn Storage,
        row_group: usize,
        leaves: &[usize],
        rows: Option<RowSelection>,
        batch_size: usize,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
        self.decode(self.fetch(storage, self.ranges(row_group, leaves)?)?, row_group, leaves, rows, batch_size)
    }

    /// The encoded bytes of some leaves of a row group, of which about `max_bytes` are in memory at a time.
    pub(crate) fn chunks(
        &self,
        storage: &Arc<dyn Storage>,
        row_group: usize,
        leaves: &[usize],
        max_bytes: usize,
    ) -> Result<Chunks> {
        let ranges = self.ranges(row_group, leaves)?;
        let unfetched = ranges.iter().filter(|range| range.start < self.tail.0);
        match unfetched.map(|range| range.end - range.start).fold(0, u64::saturating_add).div_ceil(max_bytes as u64) {
            0 | 1 => self.fetch(&**storage, ranges),
            parts => Ok(Chunks::in_windows(ranges, parts, (storage.clone(), self.location.clone()))),
        }
    }

    /// Decodes those leaves as the result is iterated.
    pub(crate) fn decode(
        &self,
        chunks: Chunks,
        row_group: usize,
        leaves: &[usize],
        rows: Option<RowSelection>,
        batch_size: usize,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
        let mut reader = decoding(&self.location, || {
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(chunks.clone(), self.reader.clone())
                .with_row_groups(vec![row_group])
                .with_projection(ProjectionMask::leaves(self.reader.parquet_schema(), leaves.iter().copied()))
                .with_batch_size(batch_size.max(1));
            rows.into_iter().fold(builder, |builder, rows| builder.with_row_selection(rows)).build()
        })?;
        let location = self.location.clone();
        Ok(std::iter::from_fn(move || {
            decoding(&location, || Ok(reader.next().transpose()?)).map_err(|error| chunks.cause_of(error)).transpose()
        }))
    }

    /// Gives `look` the pages of one leaf.
    pub(crate) fn with_pages<T>(
        &self,
        chunks: &Chunks,
        (row_group, leaf): (usize, usize),
        look: impl FnOnce(Box<dyn PageReader>) -> Result<T, ParquetError>,
    ) -> Result<T> {
        let pages = || {
            let column = self.metadata().row_group(row_group).column(leaf);
            look(Box::new(SerializedPageReader::new(Arc::new(chunks.clone()), column, self.rows_in(row_group), None)?))
        };
        decoding(&self.location, pages).map_err(|error| chunks.cause_of(error))
    }

    /// Where some leaves of a row group lie, in the order of the file.
    fn ranges(&self, row_group: usize, leaves: &[usize]) -> Result<Vec<Range<u64>>> {
        let mut ranges: Vec<Range<u64>> = decoding(&self.location, || {
            let columns = self.metadata().row_group(row_group).columns();
            Ok(leaves.iter().map(|leaf| columns[*leaf].byte_range()).map(|(start, size)| start..start + size).collect())
        })?;
        ranges.sort_by_key(|range| (range.start, range.end));
        Ok(ranges)
    }

    fn fetch(&self, storage: &dyn Storage, ranges: Vec<Range<u64>>) -> Result<Chunks> {
        Chunks::whole(ranges, |range| match range.start >= self.tail.0 {
            true => Ok(self.tail.clone()),
            false => Ok((range.start, storage.read_range(&self.location, range)?)),
        })
    }
}

/// Runs the Parquet decoder, which on a damaged file may panic as well as fail.
fn decoding<T>(file: &Location, decode: impl FnOnce() -> Result<T, ParquetError>) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(decode)) {
        Ok(result) => result.map_err(|cause| Error::corrupt(file, cause)),
        Err(_) => Err(Error::corrupt(file, "its Parquet encoding is invalid")),
    }
}

fn decode_footer(footer: &[u8]) -> Result<(Arc<SchemaDescriptor>, ArrowReaderMetadata), ParquetError> {
    let declared = ParquetMetaDataReader::decode_schema(footer)?;
    let binary = SchemaDescriptor::new(without_string_annotations(&declared.root_schema_ptr())?);
    let options = ParquetMetaDataOptions::new().with_schema(Arc::new(binary));
    let metadata = Arc::new(ParquetMetaDataReader::decode_metadata_with_options(footer, Some(&options))?);
    let options = || ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let mut reader = ArrowReaderMetadata::try_new(metadata.clone(), options())?;
    let is_int96 = |leaf: &ColumnDescPtr| leaf.physical_type() == PhysicalType::INT96;
    if declared.columns().iter().any(is_int96) {
        let mut int96 = declared.columns().iter().map(is_int96);
        let fields: Vec<_> = reader.schema().fields().iter().map(|field| int96_as_micros(field, &mut int96)).collect();
        reader = ArrowReaderMetadata::try_new(metadata, options().with_schema(Arc::new(Schema::new(fields))))?;
    }
    Ok((declared, reader))
}

fn without_string_annotations(node: &TypePtr) -> Result<TypePtr, ParquetError> {
    let info = node.get_basic_info();
    Ok(Arc::new(match node.as_ref() {
        Type::GroupType { fields, .. } => Type::GroupType {
            basic_info: info.clone(),
            fields: fields.iter().map(without_string_annotations).collect::<Result<_, _>>()?,
        },
        _ if matches!(info.converted_type(), ConvertedType::UTF8 | ConvertedType::JSON) => {
            Type::primitive_type_builder(info.name(), PhysicalType::BYTE_ARRAY)
                .with_repetition(info.repetition())
                .with_id(info.has_id().then(|| info.id()))
                .build()?
        }
        _ => return Ok(node.clone()),
    }))
}

/// `int96` says of each leaf in turn whether it is one.
fn int96_as_micros(field: &FieldRef, int96: &mut impl Iterator<Item = bool>) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().map(|field| int96_as_micros(field, int96)).collect())
        }
        DataType::List(element) => DataType::List(int96_as_micros(element, int96)),
        DataType::Map(entries, sorted) => DataType::Map(int96_as_micros(entries, int96), *sorted),
        _ if int96.next() == Some(true) => DataType::Timestamp(TimeUnit::Microsecond, Some(INT96_ZONE.into())),
        leaf => leaf.clone(),
    };
    Arc::new(Field::clone(field).with_data_type(data_type))
}
