//! Column chunks of one Parquet file that go into another as bytes, with their statistics, indexes and Bloom filters.

use foldhash::HashMap;
use parquet::basic::{ColumnOrder, Encoding};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, ColumnChunkMetaDataBuilder};
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor};

use super::codec::Codec;
use super::parquet_schema::parquet_schema;
use crate::protocol::schema::StructType;
use crate::storage::{Chunks, PageMap, ParquetFile, ParquetReader};
use crate::{Error, ErrorKind, Result};

/// The first release of parquet-java that writes page indexes. Readers distrust the statistics of some earlier ones.
const FIRST_TRUSTED_JAVA_RELEASE: u32 = 11;

/// A file whose chunks may be copied into files of some schema.
pub(crate) struct ChunkSource {
    pub reader: ParquetReader,
    /// Those of the new files.
    leaves: Vec<ColumnDescPtr>,
    /// For each of their columns, its leaves there and in this file. It has none unless both lay it out alike.
    columns: Vec<Vec<(usize, usize)>>,
}

/// Some chunks of one row group, verified and ready to be written.
pub(crate) struct CopiedChunks {
    pub rows: usize,
    pub(super) bytes: Chunks,
    /// By the new file's leaf.
    pub(super) by_leaf: HashMap<usize, ColumnCloseResult>,
    /// By its column.
    pub(super) is_copied: Vec<bool>,
}

/// The positions of the leaves of each top-level column.
pub(super) fn leaves_by_column(schema: &SchemaDescriptor) -> Vec<Vec<usize>> {
    let mut columns = vec![Vec::new(); schema.root_schema().get_fields().len()];
    (0..schema.num_columns()).for_each(|leaf| columns[schema.get_column_root_idx(leaf)].push(leaf));
    columns
}

/// A new footer vouches for what it takes over, so the old one must be of a writer that is known to be right.
fn is_trusted(file: &ParquetFile) -> bool {
    let footer = file.metadata().file_metadata();
    let java_release = || footer.created_by()?.strip_prefix("parquet-mr version 1.")?.split('.').next()?.parse().ok();
    let is_plain = |order: &ColumnOrder| matches!(order, ColumnOrder::TYPE_DEFINED_ORDER(_));
    (file.is_own() || java_release() >= Some(FIRST_TRUSTED_JAVA_RELEASE))
        && footer.column_orders().is_some_and(|orders| orders.iter().all(is_plain))
}

/// parquet-java tells only by its encodings that it wrote the second format.
fn has_version_2_pages(file: &ParquetFile) -> bool {
    use Encoding::*;
    let chunks = file.metadata().row_groups().iter().flat_map(|group| group.columns());
    match file.is_own() {
        true => file.metadata().file_metadata().version() == 2,
        false => chunks
            .flat_map(ColumnChunkMetaData::encodings)
            .any(|it| matches!(it, RLE_DICTIONARY | DELTA_BINARY_PACKED | DELTA_BYTE_ARRAY)),
    }
}

impl ChunkSource {
    /// `None` unless the file's pages are of the codec and the format that the new files are to have.
    pub fn new(reader: ParquetReader, schema: &StructType, codec: Codec, version_2_pages: bool) -> Option<Self> {
        let file = &reader.file;
        let mut chunks = file.metadata().row_groups().iter().flat_map(|group| group.columns());
        let has_codec = |chunk: &ColumnChunkMetaData| chunk.compression_codec() == codec.compression().into();
        if !(is_trusted(file) && chunks.all(has_codec) && has_version_2_pages(file) == version_2_pages) {
            return None;
        }
        let (new, old) = (SchemaDescriptor::new(parquet_schema(schema).ok()?), file.declared_schema());
        let old_columns = old.root_schema().get_fields().iter().zip(leaves_by_column(old));
        let old_columns: HashMap<_, _> = old_columns.map(|(node, leaves)| (node.name(), (node, leaves))).collect();
        let columns = new.root_schema().get_fields().iter().zip(leaves_by_column(&new)).map(|(node, leaves)| {
            let same = old_columns.get(node.name()).filter(|(old, _)| *old == node);
            leaves.into_iter().zip(same.into_iter().flat_map(|(_, leaves)| leaves.iter().copied())).collect()
        });
        Some(Self { columns: columns.collect(), leaves: new.columns().to_vec(), reader })
    }

    /// The leaves of one of the new files' columns, each with its chunk in a row group. None if it cannot be copied.
    pub(super) fn chunks_of(&self, group: usize, column: usize) -> Vec<(usize, &ColumnChunkMetaData)> {
        self.columns[column].iter().map(|(new, old)| (*new, self.reader.file.chunk(group, *old))).collect()
    }

    /// All of a row group, if every column can be copied.
    pub fn fetch_whole(&self, group: usize, max_bytes: usize) -> Result<Option<CopiedChunks>> {
        let is_alike = self.columns.iter().all(|leaves| !leaves.is_empty());
        let copied = if is_alike { self.fetch(group, |_| true, max_bytes)? } else { None };
        Ok(copied.filter(CopiedChunks::is_whole))
    }

    /// Those of the `wanted` columns that can be copied, of which about `max_bytes` are in memory at a time.
    /// `None` if there are none, or if one is damaged: it is for a reader to say what that means.
    pub(super) fn fetch(
        &self,
        group: usize,
        wanted: impl Fn(usize) -> bool,
        max_bytes: usize,
    ) -> Result<Option<CopiedChunks>> {
        match self.verified(group, (0..self.columns.len()).filter(|at| wanted(*at)).collect(), max_bytes) {
            Err(error) if error.kind == ErrorKind::Corrupt => Ok(None),
            other => other.map(|copied| Some(copied).filter(|copied| !copied.by_leaf.is_empty())),
        }
    }

    fn verified(&self, group: usize, columns: Vec<usize>, max_bytes: usize) -> Result<CopiedChunks> {
        let (reader, file) = (&self.reader, &self.reader.file);
        let leaves: Vec<usize> = columns.iter().flat_map(|at| &self.columns[*at]).map(|(_, old)| *old).collect();
        let (mut pages, mut bounds) = (reader.page_map(group, &leaves)?, reader.page_bounds(group, &leaves)?);
        let bytes = reader.chunks((group, &leaves), &PageMap::default(), &[], max_bytes)?;
        let (rows, mut by_leaf, mut is_copied) =
            (file.rows_in(group), HashMap::default(), vec![false; self.columns.len()]);
        for at in columns.into_iter().filter(|at| !self.columns[*at].is_empty()) {
            let mut whole = |&(new, old): &(usize, usize)| {
                let (chunk, bloom_filter) = (file.chunk(group, old), reader.bloom_filter(group, old)?);
                let (offset_index, column_index) = (pages.remove(&old), bounds.remove(&old));
                let lacks_nothing = offset_index.is_some()
                    && column_index.is_some() == chunk.column_index_offset().is_some()
                    && bloom_filter.is_some() == chunk.bloom_filter_offset().is_some();
                let metadata = described_as(self.leaves[new].clone(), chunk)
                    .set_page_encoding_stats(file.check_pages(&bytes, (group, old))?)
                    .build()
                    .map_err(|cause: ParquetError| Error::corrupt(&file.location, cause))?;
                let (bytes_written, rows_written) = (chunk.compressed_size() as u64, rows as u64);
                let close = ColumnCloseResult {
                    bytes_written,
                    rows_written,
                    metadata,
                    bloom_filter,
                    column_index,
                    offset_index,
                };
                Ok(lacks_nothing.then_some((new, close)))
            };
            if let Some(chunks) = self.columns[at].iter().map(&mut whole).collect::<Result<Option<Vec<_>>>>()? {
                by_leaf.extend(chunks);
                is_copied[at] = true;
            }
        }
        Ok(CopiedChunks { rows, bytes, by_leaf, is_copied })
    }
}

impl CopiedChunks {
    /// Whether no column is left to encode.
    pub fn is_whole(&self) -> bool {
        !self.is_copied.contains(&false)
    }
}

/// The reader takes strings for bytes, so its description of a leaf is not the writer's.
fn described_as(leaf: ColumnDescPtr, chunk: &ColumnChunkMetaData) -> ColumnChunkMetaDataBuilder {
    let described = ColumnChunkMetaData::builder(leaf)
        .set_compression_codec(chunk.compression_codec())
        .set_encodings_mask(*chunk.encodings_mask())
        .set_num_values(chunk.num_values())
        .set_total_compressed_size(chunk.compressed_size())
        .set_total_uncompressed_size(chunk.uncompressed_size())
        .set_dictionary_page_offset(chunk.dictionary_page_offset())
        .set_data_page_offset(chunk.data_page_offset())
        .set_unencoded_byte_array_data_bytes(chunk.unencoded_byte_array_data_bytes())
        .set_repetition_level_histogram(chunk.repetition_level_histogram().cloned())
        .set_definition_level_histogram(chunk.definition_level_histogram().cloned());
    chunk.statistics().into_iter().fold(described, |so_far, stats| so_far.set_statistics(stats.clone()))
}
