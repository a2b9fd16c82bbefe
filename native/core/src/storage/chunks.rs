//! The encoded columns of a row group, fetched whole or a window at a time.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use super::Storage;
use crate::protocol::Location;
use crate::{Error, Result};

/// Columns this close together are fetched in one request.
const COALESCE_GAP: u64 = 64 << 10;
const MIN_WINDOW_BYTES: u64 = 16 << 10;

#[derive(Clone)]
pub(crate) struct Chunks(Arc<Shared>);

struct Shared {
    /// In the order of the file.
    stretches: Vec<Stretch>,
    /// Where further windows come from.
    source: Option<(Arc<dyn Storage>, Location)>,
    /// The decoder would make any error look like damage.
    failure: Mutex<Option<Error>>,
}

struct Stretch {
    range: Range<u64>,
    window_bytes: u64,
    /// What is in memory, with its offset.
    window: Mutex<(u64, Bytes)>,
}

impl Chunks {
    /// `fetch` gives bytes that cover a range, with their offset. The columns are in the order of the file.
    pub(super) fn whole(
        mut columns: Vec<Range<u64>>,
        fetch: impl Fn(Range<u64>) -> Result<(u64, Bytes)>,
    ) -> Result<Self> {
        columns.dedup_by(|next, merged| {
            let is_near = next.start <= merged.end.saturating_add(COALESCE_GAP);
            if is_near {
                merged.end = merged.end.max(next.end);
            }
            is_near
        });
        let stretch = |range: Range<u64>| Ok(Stretch { window: fetch(range.clone())?.into(), window_bytes: 0, range });
        Ok(Self::new(columns.into_iter().map(stretch).collect::<Result<_>>()?, None))
    }

    /// Holds about one in `parts` of each column at a time.
    pub(super) fn in_windows(columns: Vec<Range<u64>>, parts: u64, source: (Arc<dyn Storage>, Location)) -> Self {
        let stretch = |range: Range<u64>| Stretch {
            window_bytes: (range.end - range.start).div_ceil(parts).max(MIN_WINDOW_BYTES),
            window: Mutex::default(),
            range,
        };
        Self::new(columns.into_iter().map(stretch).collect(), Some(source))
    }

    fn new(stretches: Vec<Stretch>, source: Option<(Arc<dyn Storage>, Location)>) -> Self {
        Self(Arc::new(Shared { stretches, source, failure: Mutex::default() }))
    }

    /// The store's error, if that is why decoding failed.
    pub(super) fn cause_of(&self, failure: Error) -> Error {
        self.0.failure.lock().take().unwrap_or(failure)
    }

    /// At least `least` bytes from `start` on.
    fn bytes_at(&self, start: u64, least: u64) -> Result<Bytes, ParquetError> {
        let outside = || ParquetError::EOF("a page lies outside its column".into());
        let (stretches, end) = (&self.0.stretches, start.checked_add(least).ok_or_else(outside)?);
        let stretch =
            stretches[..stretches.partition_point(|it| it.range.start <= start)].last().ok_or_else(outside)?;
        let (offset, bytes) = &mut *stretch.window.lock();
        if start < *offset || end > *offset + bytes.len() as u64 {
            let (storage, file) = self.0.source.as_ref().filter(|_| end <= stretch.range.end).ok_or_else(outside)?;
            let fetched = storage.read_range(file, start..(start + stretch.window_bytes).clamp(end, stretch.range.end));
            let keep = |error| {
                *self.0.failure.lock() = Some(error);
                outside()
            };
            (*offset, *bytes) = (start, fetched.map_err(keep)?);
        }
        Ok(bytes.slice((start - *offset) as usize..))
    }
}

impl Length for Chunks {
    fn len(&self) -> u64 {
        self.0.stretches.last().map_or(0, |last| last.range.end)
    }
}

impl ChunkReader for Chunks {
    type T = Reading;

    fn get_read(&self, start: u64) -> Result<Reading, ParquetError> {
        Ok(Reading { chunks: self.clone(), next: start, unread: Bytes::new() })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        Ok(self.bytes_at(start, length as u64)?.slice(..length))
    }
}

/// The decoder reads the headers of pages through it.
pub(crate) struct Reading {
    chunks: Chunks,
    /// The offset after `unread`.
    next: u64,
    unread: Bytes,
}

impl Read for Reading {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty() {
            self.unread = self.chunks.bytes_at(self.next, 1).map_err(io::Error::other)?;
            self.next += self.unread.len() as u64;
        }
        let count = self.unread.as_ref().read(into)?;
        bytes::Buf::advance(&mut self.unread, count);
        Ok(count)
    }
}
