//! The finished pages of an open row group. Those that memory has no room for wait on disk, so that
//! the size of a row group does not depend on the memory of its task.

use std::collections::VecDeque;
use std::fmt;
use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::{Buf, Bytes};
use foldhash::HashMap;
use parking_lot::Mutex;
use parquet::arrow::arrow_writer::{PageKey, PageStore, PageStoreArgs, PageStoreFactory};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length};

use super::page_checksums::with_checksum;
use super::scratch::{Piece, Scratch};
use crate::environment::Environment;

/// `PageType::DICTIONARY_PAGE`, zigzag-encoded.
const DICTIONARY_PAGE: u8 = 4;

/// The memory that some writers share for their pages.
pub(crate) struct PageRoom {
    environment: Arc<Environment>,
    free_bytes: AtomicUsize,
}

impl PageRoom {
    pub fn new(environment: Arc<Environment>, bytes: usize) -> Arc<Self> {
        Arc::new(Self { environment, free_bytes: bytes.into() })
    }
}

/// Those of one file.
#[derive(Clone)]
pub(super) struct Pages(Arc<Mutex<RowGroup>>);

struct RowGroup {
    room: Arc<PageRoom>,
    held_bytes: usize,
    scratch: Option<Scratch>,
    by_leaf: HashMap<usize, Vec<Page>>,
}

#[derive(Clone)]
struct Page {
    header: Bytes,
    body: Body,
    /// Of both together.
    length: usize,
}

#[derive(Clone)]
enum Body {
    Held(Bytes),
    OnDisk(Piece),
}

impl Drop for RowGroup {
    fn drop(&mut self) {
        self.room.free_bytes.fetch_add(self.held_bytes, Relaxed);
    }
}

impl RowGroup {
    fn new(room: Arc<PageRoom>) -> Self {
        Self { room, held_bytes: 0, scratch: None, by_leaf: HashMap::default() }
    }

    fn keep(&mut self, body: Bytes) -> crate::Result<Body> {
        if self.room.free_bytes.fetch_update(Relaxed, Relaxed, |free| free.checked_sub(body.len())).is_ok() {
            self.held_bytes += body.len();
            return Ok(Body::Held(body));
        }
        Scratch::in_slot(&mut self.scratch, &self.room.environment)?.put(body.into()).map(Body::OnDisk)
    }
}

impl fmt::Debug for Pages {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("pages")
    }
}

impl PageStoreFactory for Pages {
    fn create(&self, leaf: &PageStoreArgs<'_>) -> Result<Box<dyn PageStore>> {
        Ok(Box::new(LeafPages { pages: self.clone(), leaf: leaf.column_index(), header: None }))
    }
}

/// The encoder gives it each page's header and then its body.
struct LeafPages {
    pages: Pages,
    leaf: usize,
    header: Option<Bytes>,
}

impl PageStore for LeafPages {
    fn put(&mut self, part: Bytes) -> Result<PageKey> {
        match self.header.take() {
            None => self.header = Some(part),
            Some(header) => {
                let header = Bytes::from(with_checksum(&header, &part).ok_or_else(unexpected)?);
                let (mut group, length) = (self.pages.0.lock(), header.len() + part.len());
                let body = group.keep(part).map_err(io::Error::other)?;
                group.by_leaf.entry(self.leaf).or_default().push(Page { header, body, length });
            }
        }
        Ok(PageKey::new(0))
    }

    fn take(&mut self, _: PageKey) -> Result<Bytes> {
        Err(unexpected())
    }
}

fn unexpected() -> ParquetError {
    ParquetError::General("the encoder laid its pages out in an unknown way".into())
}

impl Pages {
    pub fn new(room: Arc<PageRoom>) -> Self {
        Self(Arc::new(Mutex::new(RowGroup::new(room))))
    }

    /// A leaf's finished chunk. `close` is brought in line with the headers that their checksums made longer.
    pub fn take_chunk(&self, leaf: usize, close: &mut ColumnCloseResult) -> Result<Chunk> {
        let pages = self.0.lock().by_leaf.remove(&leaf).unwrap_or_default();
        let (dictionary, data): (Vec<_>, Vec<_>) =
            pages.into_iter().partition(|page| page.header.get(1) == Some(&DICTIONARY_PAGE));
        let data_start = dictionary.iter().map(|page| page.length as i64).sum::<i64>();
        let mut locations = close.offset_index.iter_mut().flat_map(|index| &mut index.page_locations);
        let mut end = data_start;
        for page in &data {
            if let Some(location) = locations.next() {
                (location.offset, location.compressed_page_size) = (end, page.length.try_into()?);
            }
            end += page.length as i64;
        }
        let growth = end - close.metadata.compressed_size();
        close.bytes_written = end as u64;
        close.metadata = (close.metadata.clone().into_builder())
            .set_dictionary_page_offset((data_start > 0).then_some(0))
            .set_data_page_offset(data_start)
            .set_total_compressed_size(end)
            .set_total_uncompressed_size(close.metadata.uncompressed_size() + growth)
            .build()?;
        let unread = dictionary.into_iter().chain(data).flat_map(|page| [Body::Held(page.header), page.body]);
        Ok(Chunk { pages: self.clone(), unread: unread.collect(), current: Bytes::new(), length: end as u64 })
    }

    /// Gives back the memory and the disk of a row group that has been written.
    pub fn clear(&self) {
        let mut group = self.0.lock();
        *group = RowGroup::new(group.room.clone());
    }
}

/// The bytes of a column chunk, which can only be read from their start.
#[derive(Clone)]
pub(super) struct Chunk {
    pages: Pages,
    unread: VecDeque<Body>,
    current: Bytes,
    length: u64,
}

impl Read for Chunk {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while self.current.is_empty() {
            self.current = match (self.unread.pop_front(), &self.pages.0.lock().scratch) {
                (Some(Body::Held(bytes)), _) => bytes,
                (Some(Body::OnDisk(piece)), Some(scratch)) => scratch.get(piece).map_err(io::Error::other)?,
                _ => return Ok(0),
            };
        }
        let count = self.current.as_ref().read(into)?;
        self.current.advance(count);
        Ok(count)
    }
}

impl Length for Chunk {
    fn len(&self) -> u64 {
        self.length
    }
}

impl ChunkReader for Chunk {
    type T = Self;

    fn get_read(&self, start: u64) -> Result<Self> {
        (start == 0).then(|| self.clone()).ok_or_else(unexpected)
    }

    fn get_bytes(&self, _: u64, _: usize) -> Result<Bytes> {
        Err(unexpected())
    }
}
