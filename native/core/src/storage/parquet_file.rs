//! A Parquet file's footer, and the decoding of chosen columns of one row group.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef, TimeUnit};
use bytes::Bytes;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, RowGroups, RowSelection,
};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::basic::{ColumnOrder, Compression, ConvertedType, Type as PhysicalType};
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    ColumnChunkMetaData, PageEncodingStats, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader,
    RowGroupMetaData,
};
use parquet::file::page_index::offset_index::PageLocation;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor, Type, TypePtr};

use super::chunks::{Piece, merged, rest_of};
use super::{Chunks, Storage, footer_depth};
use crate::protocol::Location;
use crate::{Error, Result};

/// Ranges this close together are fetched in one request.
const NEAR_BYTES: u64 = 64 << 10;
/// Most footers fit, so that one request finds both the footer and its length.
pub(super) const FOOTER_GUESS: u64 = 64 << 10;
const INT96_ZONE: &str = "+00:00";

/// An opened footer. Strings read as binary, because engines store bytes that are not UTF-8, and
/// INT96 reads as microseconds, because nanoseconds cannot hold years past 2262.
#[derive(Clone)]
pub struct ParquetFile {
    pub(crate) location: Location,
    reader: ArrowReaderMetadata,
    /// The schema with its string annotations.
    declared: Arc<SchemaDescriptor>,
    /// The end of the file as first fetched, which is all of a small file.
    tail: Piece,
}

impl ParquetFile {
    /// The key under which the core's writer leaves its version in a footer.
    pub const VERSION_KEY: &str = "ochre.version";

    /// Reads the footer of a file of `size` bytes.
    pub fn open(storage: &dyn Storage, location: &Location, size: u64) -> Result<Self> {
        Self::open_with(location, size.saturating_sub(FOOTER_GUESS)..size, |range| storage.read_range(location, range))
    }

    /// `tail` is the end of the file that is read first.
    pub(super) fn open_with(
        location: &Location,
        tail: Range<u64>,
        read: impl Fn(Range<u64>) -> Result<Bytes>,
    ) -> Result<Self> {
        let (start, size, tail) = (tail.start, tail.end, read(tail)?);
        let length = match tail.last_chunk::<8>() {
            Some([a, b, c, d, b'P', b'A', b'R', b'1']) => u64::from(u32::from_le_bytes([*a, *b, *c, *d])),
            _ => return Err(Error::corrupt(location, "it does not end in a Parquet footer")),
        };
        let from = (size - 8).checked_sub(length).ok_or_else(|| Error::corrupt(location, "its footer is too long"))?;
        let footer = match from.checked_sub(start) {
            Some(offset) => tail.slice(offset as usize..tail.len() - 8),
            None => read(from..size - 8)?,
        };
        if footer_depth::is_too_deep(&footer).ok_or_else(|| Error::corrupt(location, "its footer has no schema"))? {
            let most = footer_depth::MAX_DEPTH;
            return Err(Error::limit(format!("The schema of {location} is nested more than {most} levels deep.")));
        }
        let (declared, reader) = decoding(location, || decode_footer(&footer))?;
        Ok(Self { location: location.clone(), reader, declared, tail: (start, tail) })
    }

    /// The same without any of the file's bytes.
    pub(super) fn footer_alone(&self) -> Self {
        Self { tail: (self.size(), Bytes::new()), ..self.clone() }
    }

    pub(crate) fn size(&self) -> u64 {
        self.tail.0 + self.tail.1.len() as u64
    }

    /// A range that came with the footer.
    pub(super) fn in_tail(&self, range: &Range<u64>) -> Option<Bytes> {
        Some(rest_of(&self.tail, range)?.slice(..(range.end - range.start) as usize))
    }

    pub(crate) fn chunk(&self, row_group: usize, leaf: usize) -> &ColumnChunkMetaData {
        self.metadata().row_group(row_group).column(leaf)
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

    /// False if it says that it has old dates or timestamps in the hybrid calendar.
    pub(crate) fn has_proleptic_times(&self) -> bool {
        ["org.apache.spark.legacyDateTime", "org.apache.spark.legacyINT96"]
            .iter()
            .all(|key| self.footer_value(key).is_none())
            && self.footer_value("org.apache.spark.version").is_none_or(|version| version >= "3.1.0")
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

    pub(crate) fn is_own(&self) -> bool {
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
        let fetch = |range: Range<u64>| {
            Ok((range.start, self.in_tail(&range).map_or_else(|| storage.read_range(&self.location, range), Ok)?))
        };
        let held = merged(self.ranges(row_group, leaves)?, NEAR_BYTES).into_iter().map(fetch).collect::<Result<_>>()?;
        self.decode(Chunks::whole(held), (row_group, leaves), &|_| None, rows, batch_size)
    }

    /// Decodes those leaves as the result is iterated. Where a leaf's `pages` are known, skipped ones are not touched.
    pub(crate) fn decode(
        &self,
        chunks: Chunks,
        (row_group, leaves): (usize, &[usize]),
        pages: &dyn Fn(usize) -> Option<Vec<PageLocation>>,
        rows: Option<RowSelection>,
        batch_size: usize,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
        let mut reader = decoding(&self.location, || {
            let schema = self.reader.parquet_schema();
            let projection = ProjectionMask::leaves(schema, leaves.iter().copied());
            let levels = parquet_to_arrow_field_levels(schema, projection, Some(self.schema().fields()))?;
            let group = OneGroup { file: self, chunks: &chunks, row_group, pages };
            let batch_size = batch_size.min(self.rows_in(row_group)).max(1);
            ParquetRecordBatchReader::try_new_with_row_groups(&levels, &group, batch_size, rows)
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
        let pages = || look(OneGroup { file: self, chunks, row_group, pages: &|_| None }.pages_of(leaf)?);
        decoding(&self.location, pages).map_err(|error| chunks.cause_of(error))
    }

    /// Holds each page of a leaf against its checksum, and counts the pages of each kind.
    pub(crate) fn check_pages(
        &self,
        chunks: &Chunks,
        (row_group, leaf): (usize, usize),
    ) -> Result<Vec<PageEncodingStats>> {
        let check = || {
            // Taken for uncompressed, a page is verified and handed over as it is.
            let chunk = self
                .chunk(row_group, leaf)
                .clone()
                .into_builder()
                .set_compression(Compression::UNCOMPRESSED)
                .build()?;
            let (mut kinds, mut values) = (Vec::<PageEncodingStats>::new(), 0);
            for page in SerializedPageReader::new(Arc::new(chunks.clone()), &chunk, self.rows_in(row_group), None)? {
                let page = page?;
                values += if page.is_data_page() { i64::from(page.num_values()) } else { 0 };
                let (page_type, encoding) = (page.page_type(), page.encoding());
                match kinds.iter_mut().find(|kind| (kind.page_type, kind.encoding) == (page_type, encoding)) {
                    Some(kind) => kind.count += 1,
                    None => kinds.push(PageEncodingStats { page_type, encoding, count: 1 }),
                }
            }
            let is_flat = chunk.column_descr().max_rep_level() == 0;
            match values == chunk.num_values() && (!is_flat || values == self.rows_in(row_group) as i64) {
                true => Ok(kinds),
                false => Err(ParquetError::General("its pages do not hold the values that its footer counts".into())),
            }
        };
        decoding(&self.location, check).map_err(|error| chunks.cause_of(error))
    }

    /// Where each of some leaves of a row group lies.
    pub(super) fn ranges(&self, row_group: usize, leaves: &[usize]) -> Result<Vec<Range<u64>>> {
        decoding(&self.location, || {
            let ranges = leaves.iter().map(|leaf| self.chunk(row_group, *leaf).byte_range());
            Ok(ranges.map(|(start, size)| start..start + size).collect())
        })
    }
}

/// A row group as the decoder takes it.
struct OneGroup<'a> {
    file: &'a ParquetFile,
    chunks: &'a Chunks,
    row_group: usize,
    pages: &'a dyn Fn(usize) -> Option<Vec<PageLocation>>,
}

impl OneGroup<'_> {
    fn pages_of(&self, leaf: usize) -> Result<Box<dyn PageReader>, ParquetError> {
        let (chunks, chunk) = (Arc::new(self.chunks.clone()), self.file.chunk(self.row_group, leaf));
        Ok(Box::new(SerializedPageReader::new(chunks, chunk, self.num_rows(), (self.pages)(leaf))?))
    }
}

impl RowGroups for OneGroup<'_> {
    fn num_rows(&self) -> usize {
        self.file.rows_in(self.row_group)
    }

    fn column_chunks(&self, leaf: usize) -> Result<Box<dyn PageIterator>, ParquetError> {
        Ok(Box::new(OneChunk(Some(self.pages_of(leaf)?))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.metadata().row_group(self.row_group)))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.file.metadata()
    }
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = Result<Box<dyn PageReader>, ParquetError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}

/// Runs the Parquet decoder, which on a damaged file may panic as well as fail.
pub(super) fn decoding<T>(file: &Location, decode: impl FnOnce() -> Result<T, ParquetError>) -> Result<T> {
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
