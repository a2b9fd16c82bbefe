//! Reading chosen columns of a Parquet file, one row group at a time.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef, TimeUnit};
use bytes::{Buf, Bytes};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection,
};
use parquet::basic::{ColumnOrder, Compression, ConvertedType, Type as PhysicalType};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader};
use parquet::file::reader::{ChunkReader, Length};
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor, Type, TypePtr};

use super::Storage;
use crate::protocol::Location;
use crate::{Error, Result};

/// Most footers fit, so that one request finds both the footer and its length.
const FOOTER_GUESS: u64 = 64 << 10;
/// Columns this close together are fetched in one request.
const COALESCE_GAP: u64 = 64 << 10;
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
        let start = size.saturating_sub(FOOTER_GUESS);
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
        let fetched = self.fetch(storage, row_group, leaves)?;
        let mut reader = decoding(&self.location, || {
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(fetched, self.reader.clone())
                .with_row_groups(vec![row_group])
                .with_projection(ProjectionMask::leaves(self.reader.parquet_schema(), leaves.iter().copied()))
                .with_batch_size(batch_size.max(1));
            rows.into_iter().fold(builder, |builder, rows| builder.with_row_selection(rows)).build()
        })?;
        let location = self.location.clone();
        Ok(std::iter::from_fn(move || decoding(&location, || Ok(reader.next().transpose()?)).transpose()))
    }

    /// The encoded bytes of some leaves of a row group.
    pub(crate) fn fetch(&self, storage: &dyn Storage, row_group: usize, leaves: &[usize]) -> Result<FetchedRanges> {
        let mut wanted: Vec<Range<u64>> = decoding(&self.location, || {
            let columns = self.metadata().row_group(row_group).columns();
            Ok(leaves.iter().map(|leaf| columns[*leaf].byte_range()).map(|(start, size)| start..start + size).collect())
        })?;
        wanted.sort_by_key(|range| range.start);
        wanted.dedup_by(|next, merged| {
            let is_near = next.start <= merged.end.saturating_add(COALESCE_GAP);
            if is_near {
                merged.end = merged.end.max(next.end);
            }
            is_near
        });
        let fetch = |range: Range<u64>| match range.start >= self.tail.0 {
            true => Ok(self.tail.clone()),
            false => Ok((range.start, storage.read_range(&self.location, range)?)),
        };
        Ok(FetchedRanges(wanted.into_iter().map(fetch).collect::<Result<_>>()?))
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

/// Pieces of a file, each with its offset.
pub(crate) struct FetchedRanges(Vec<(u64, Bytes)>);

impl FetchedRanges {
    fn starting_at(&self, start: u64) -> Result<Bytes, ParquetError> {
        let mut pieces = self.0.iter().rev().filter_map(|(offset, bytes)| Some((start.checked_sub(*offset)?, bytes)));
        let piece = pieces.find(|(skip, bytes)| *skip <= bytes.len() as u64);
        piece.map(|(skip, bytes)| bytes.slice(skip as usize..)).ok_or_else(outside)
    }
}

fn outside() -> ParquetError {
    ParquetError::EOF("a page lies outside its column".into())
}

impl Length for FetchedRanges {
    fn len(&self) -> u64 {
        self.0.last().map_or(0, |(offset, bytes)| offset + bytes.len() as u64)
    }
}

impl ChunkReader for FetchedRanges {
    type T = bytes::buf::Reader<Bytes>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(self.starting_at(start)?.reader())
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        let rest = self.starting_at(start)?;
        (length <= rest.len()).then(|| rest.slice(..length)).ok_or_else(outside)
    }
}
