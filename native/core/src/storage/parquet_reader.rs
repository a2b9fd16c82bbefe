//! Fetches what is needed of a data file, in few requests: its footer, its indexes and its pages.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use foldhash::HashMap;
use parquet::bloom_filter::Sbbf;
use parquet::column::page::Page;
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::page_index::index_reader::{decode_column_index, decode_offset_index};
use parquet::file::page_index::offset_index::OffsetIndexMetaData;

use super::chunks::{Piece, merged, rest_among};
use super::parquet_file::{FOOTER_GUESS, decoding};
use super::{Chunks, ParquetFile, SMALL_FILE_BYTES, Storage};
use crate::environment::Environment;
use crate::protocol::Location;
use crate::{Error, Result};

/// A distant store sends this much in less time than another request takes.
const NEAR_BYTES_IF_DISTANT: u64 = 512 << 10;
/// Local disk copies this much in about the time that another read takes.
const NEAR_BYTES_IF_LOCAL: u64 = 8 << 10;
const RANGES_AT_ONCE: usize = 8;
/// A larger Bloom filter or dictionary costs more to read than it is likely to save.
const MAX_LOOKUP_BYTES: u64 = 8 << 20;
/// What belongs to no chunk of a log is cached under this id.
const CACHE_OWNER: u64 = 0;

/// Where the pages of some leaves of a row group lie, for those leaves whose file says so.
pub(crate) type PageMap = HashMap<usize, OffsetIndexMetaData>;

#[derive(Clone)]
struct Source {
    environment: Arc<Environment>,
    storage: Arc<dyn Storage>,
    location: Location,
    fetched_bytes: Arc<AtomicU64>,
}

impl Source {
    fn new(
        (environment, storage): (&Arc<Environment>, &Arc<dyn Storage>),
        location: &Location,
        fetched_bytes: Arc<AtomicU64>,
    ) -> Self {
        Self { environment: environment.clone(), storage: storage.clone(), location: location.clone(), fetched_bytes }
    }

    /// Fetches the last `tail_bytes`, unless the cache has the footer. It keeps those that take a round trip of their own.
    fn footer(&self, size: u64, modified: i64, tail_bytes: u64) -> Result<ParquetFile> {
        let key = (self.storage.is_distant() && tail_bytes < size)
            .then(|| (CACHE_OWNER, format!("footer {size} {modified} {}", String::from(self.location.clone()))));
        if let Some(known) = key.as_ref().and_then(|key| self.environment.cache.get::<ParquetFile>(key)) {
            return Ok(ParquetFile::clone(&known));
        }
        let file = ParquetFile::open_with(&self.location, size - tail_bytes..size, |range| self.read(range))?;
        if let Some(key) = key {
            let footer = Arc::new(file.footer_alone());
            self.environment.cache.insert(key, footer.clone(), footer.memory_size());
        }
        Ok(file)
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let bytes = self.storage.read_checked(&self.location, range)?;
        self.fetched_bytes.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        Ok(bytes)
    }
}

/// A data file whose footer has been read, and the way to the rest of it.
#[derive(Clone)]
pub(crate) struct ParquetReader {
    pub file: ParquetFile,
    source: Source,
}

impl ParquetReader {
    /// How much of a file [`ParquetReader::open`] fetches and keeps.
    pub fn first_fetch(storage: &dyn Storage, size: u64) -> u64 {
        if storage.is_distant() && size <= SMALL_FILE_BYTES { size } else { size.min(FOOTER_GUESS) }
    }

    /// `modified` is the time that the log gives the file. All that is read is added to `fetched_bytes`.
    pub fn open(
        store: (&Arc<Environment>, &Arc<dyn Storage>),
        location: &Location,
        (size, modified): (u64, i64),
        fetched_bytes: Arc<AtomicU64>,
    ) -> Result<Self> {
        let source = Source::new(store, location, fetched_bytes);
        Ok(Self { file: source.footer(size, modified, Self::first_fetch(&**store.1, size))?, source })
    }

    /// For a file whose footer the caller has.
    pub fn of(store: (&Arc<Environment>, &Arc<dyn Storage>), file: ParquetFile) -> Self {
        Self { source: Source::new(store, &file.location, Arc::default()), file }
    }

    /// For a caller that reads no rows.
    pub fn footer(
        store: (&Arc<Environment>, &Arc<dyn Storage>),
        location: &Location,
        (size, modified): (u64, i64),
    ) -> Result<ParquetFile> {
        Source::new(store, location, Arc::default()).footer(size, modified, size.min(FOOTER_GUESS))
    }

    /// The whole file, if it came with the footer.
    pub fn content(&self) -> Option<Bytes> {
        self.file.in_tail(&(0..self.file.size()))
    }

    /// Whether some leaves of a row group are so small or so near that fetching less of them gains nothing.
    pub fn is_at_hand(&self, row_group: usize, leaves: &[usize]) -> Result<bool> {
        Ok(self.bytes_to_fetch(&self.file.ranges(row_group, leaves)?) <= self.near_bytes())
    }

    fn near_bytes(&self) -> u64 {
        if self.source.storage.is_distant() { NEAR_BYTES_IF_DISTANT } else { NEAR_BYTES_IF_LOCAL }
    }

    fn bytes_to_fetch(&self, ranges: &[Range<u64>]) -> u64 {
        let unfetched = ranges.iter().filter(|range| self.file.in_tail(range).is_none());
        unfetched.map(|range| range.end.saturating_sub(range.start)).fold(0, u64::saturating_add)
    }

    /// The ranges are in the order of the file, and apart.
    fn fetch(&self, ranges: Vec<Range<u64>>) -> Result<Vec<Piece>> {
        if ranges.iter().any(|range| range.start > range.end || range.end > self.file.size()) {
            return Err(Error::corrupt(&self.file.location, "its footer points past its end"));
        }
        let is_slow = self.source.storage.is_distant() && self.bytes_to_fetch(&ranges) > 0;
        self.source.environment.map(if is_slow { RANGES_AT_ONCE } else { 1 }, ranges, |range| {
            Ok((range.start, self.file.in_tail(&range).map_or_else(|| self.source.read(range), Ok)?))
        })
    }

    /// The bytes of each leaf's range, for the leaves that have one.
    fn fetch_each(&self, ranges: Vec<(usize, Range<u64>)>) -> Result<Vec<(usize, Bytes)>> {
        let pieces = self.fetch(merged(ranges.iter().map(|(_, range)| range.clone()).collect(), self.near_bytes()))?;
        let cut = |(leaf, range): (usize, Range<u64>)| {
            Some((leaf, rest_among(&pieces, &range)?.slice(..(range.end - range.start) as usize)))
        };
        Ok(ranges.into_iter().filter_map(cut).collect())
    }

    /// An index that does not fit its column is left out, as if there were none.
    pub fn page_map(&self, row_group: usize, leaves: &[usize]) -> Result<PageMap> {
        let range = |leaf: &usize| Some((*leaf, self.file.chunk(row_group, *leaf).offset_index_range()?));
        let mut map = PageMap::default();
        for (leaf, bytes) in self.fetch_each(leaves.iter().filter_map(range).collect())? {
            let index = decoding(&self.file.location, || decode_offset_index(&bytes)).ok();
            let column = self.file.ranges(row_group, &[leaf])?.remove(0);
            map.extend(index.filter(|index| tiles(index, &column, self.file.rows_in(row_group))).map(|it| (leaf, it)));
        }
        Ok(map)
    }

    /// The bounds of each page, for those of the leaves that have them.
    pub fn page_bounds(&self, row_group: usize, leaves: &[usize]) -> Result<HashMap<usize, ColumnIndexMetaData>> {
        let range = |leaf: &usize| Some((*leaf, self.file.chunk(row_group, *leaf).column_index_range()?));
        let decode = |(leaf, bytes): (usize, Bytes)| {
            let kind = self.file.chunk(row_group, leaf).column_type();
            Some((leaf, decoding(&self.file.location, || decode_column_index(&bytes, kind)).ok()?))
        };
        Ok(self.fetch_each(leaves.iter().filter_map(range).collect())?.into_iter().filter_map(decode).collect())
    }

    pub fn bloom_filter(&self, row_group: usize, leaf: usize) -> Result<Option<Sbbf>> {
        let chunk = self.file.chunk(row_group, leaf);
        let Some(start) = chunk.bloom_filter_offset().and_then(|offset| u64::try_from(offset).ok()) else {
            return Ok(None);
        };
        // Older writers do not give its length, and then only its header does.
        let length = chunk.bloom_filter_length().map(|length| u64::try_from(length).unwrap_or(u64::MAX));
        if length.is_some_and(|length| length > MAX_LOOKUP_BYTES) {
            return Ok(None);
        }
        let range = start..(start + length.unwrap_or(MAX_LOOKUP_BYTES)).min(self.file.size());
        let held = if length.is_some() { self.fetch(vec![range.clone()])? } else { Vec::new() };
        let chunks = self.windows(held, vec![range], u64::MAX);
        Ok(decoding(&self.file.location, || Sbbf::read_from_column_chunk(chunk, &chunks)).ok().flatten())
    }

    /// The plainly encoded values of a leaf's dictionary, if it has every value and is the lesser part of the leaf.
    pub fn whole_dictionary(&self, row_group: usize, leaf: usize) -> Result<Option<Bytes>> {
        use parquet::basic::Encoding::{PLAIN_DICTIONARY, RLE_DICTIONARY};
        let chunk = self.file.chunk(row_group, leaf);
        let is_whole = chunk
            .page_encoding_stats_mask()
            .is_some_and(|used| used.is_only(RLE_DICTIONARY) || used.is_only(PLAIN_DICTIONARY));
        let column = self.file.ranges(row_group, &[leaf])?.remove(0);
        let range = column.start..u64::try_from(chunk.data_page_offset()).unwrap_or(0);
        let most = ((column.end - column.start) / 2).min(MAX_LOOKUP_BYTES);
        if !is_whole || range.is_empty() || range.end - range.start > most {
            return Ok(None);
        }
        self.file.with_pages(&Chunks::whole(self.fetch(vec![range])?), (row_group, leaf), |mut pages| {
            Ok(if let Some(Page::DictionaryPage { buf, .. }) = pages.get_next_page()? { Some(buf) } else { None })
        })
    }

    /// The encoded bytes of some leaves of a row group, of which about `max_bytes` are in memory at a time.
    /// Of the leaves in `pages`, only the pages are fetched that hold some of the `rows`.
    pub fn chunks(
        &self,
        (row_group, leaves): (usize, &[usize]),
        pages: &PageMap,
        rows: &[Range<usize>],
        max_bytes: usize,
    ) -> Result<Chunks> {
        let columns = self.file.ranges(row_group, leaves)?;
        let needed = leaves.iter().zip(&columns).flat_map(|(leaf, column)| match pages.get(leaf) {
            Some(index) => pages_with(index, column, rows),
            None => vec![column.clone()],
        });
        let needed = merged(needed.collect(), self.near_bytes());
        Ok(match self.bytes_to_fetch(&needed) <= max_bytes as u64 {
            true => self.windows(self.fetch(needed)?, columns, u64::MAX),
            false => {
                let parts = self.bytes_to_fetch(&columns).div_ceil(max_bytes.max(1) as u64);
                self.windows(Vec::new(), columns, parts.max(1))
            }
        })
    }

    fn windows(&self, held: Vec<Piece>, columns: Vec<Range<u64>>, parts: u64) -> Chunks {
        let (file, source) = (self.file.clone(), self.source.clone());
        let fetch = move |range| file.in_tail(&range).map_or_else(|| source.read(range), Ok);
        Chunks::in_windows(held, columns, parts, Box::new(fetch))
    }
}

/// Whether the pages follow each other to the end of their column, and begin at rising rows of it.
fn tiles(index: &OffsetIndexMetaData, column: &Range<u64>, rows: usize) -> bool {
    let pages = index.page_locations();
    let end = |at: usize| i128::from(pages[at].offset) + i128::from(pages[at].compressed_page_size);
    let follows =
        |at: usize| end(at - 1) == pages[at].offset.into() && pages[at - 1].first_row_index < pages[at].first_row_index;
    pages.first().is_some_and(|first| first.first_row_index == 0 && i128::from(first.offset) >= column.start.into())
        && pages.iter().all(|page| page.compressed_page_size > 0 && page.first_row_index < rows as i64)
        && (1..pages.len()).all(follows)
        && end(pages.len() - 1) == column.end.into()
}

/// The dictionary, and the pages that hold some of the `rows`, which are in order.
fn pages_with(index: &OffsetIndexMetaData, column: &Range<u64>, rows: &[Range<usize>]) -> Vec<Range<u64>> {
    let pages = index.page_locations();
    let is_needed = |at: &usize| {
        let end = pages.get(at + 1).map_or(usize::MAX, |next| next.first_row_index as usize);
        let next_run = rows.get(rows.partition_point(|run| run.end <= pages[*at].first_row_index as usize));
        next_run.is_some_and(|run| run.start < end)
    };
    let range = |at: usize| pages[at].offset as u64..pages[at].offset as u64 + pages[at].compressed_page_size as u64;
    let dictionary = pages.first().map(|first| column.start..first.offset as u64).filter(|range| !range.is_empty());
    dictionary.into_iter().chain((0..pages.len()).filter(is_needed).map(range)).collect()
}
