//! The encoded columns of a row group, fetched beforehand or a window at a time.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use crate::{Error, Result};

const MIN_WINDOW_BYTES: u64 = 16 << 10;

/// Bytes of a file, with their offset.
pub(super) type Piece = (u64, Bytes);
type Fetch = Box<dyn Fn(Range<u64>) -> Result<Bytes> + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Chunks(Arc<Shared>);

struct Shared {
    /// In the order of the file, as the columns are.
    held: Vec<Piece>,
    columns: Vec<Column>,
    /// Where the windows come from.
    fetch: Option<Fetch>,
    /// The decoder would make any error look like damage.
    failure: Mutex<Option<Error>>,
}

struct Column {
    range: Range<u64>,
    window_bytes: u64,
    window: Mutex<Piece>,
}

/// In the order of the file, with those that are at most `gap` apart made one.
pub(super) fn merged(mut ranges: Vec<Range<u64>>, gap: u64) -> Vec<Range<u64>> {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, merged| {
        let is_near = next.start <= merged.end.saturating_add(gap);
        if is_near {
            merged.end = merged.end.max(next.end);
        }
        is_near
    });
    ranges
}

/// All that a piece has from `range.start` on, if that covers the range.
pub(super) fn rest_of((offset, bytes): &Piece, range: &Range<u64>) -> Option<Bytes> {
    let covers = *offset <= range.start && range.start <= range.end && range.end <= offset + bytes.len() as u64;
    covers.then(|| bytes.slice((range.start - offset) as usize..))
}

/// The same among pieces that are in the order of the file.
pub(super) fn rest_among(pieces: &[Piece], range: &Range<u64>) -> Option<Bytes> {
    rest_of(pieces[..pieces.partition_point(|(offset, _)| *offset <= range.start)].last()?, range)
}

impl Chunks {
    /// Nothing but these pieces can be read.
    pub(super) fn whole(held: Vec<Piece>) -> Self {
        Self(Arc::new(Shared { held, columns: Vec::new(), fetch: None, failure: Mutex::default() }))
    }

    /// What is not `held` is fetched when it is needed, about one in `parts` of a column at a time.
    pub(super) fn in_windows(held: Vec<Piece>, mut columns: Vec<Range<u64>>, parts: u64, fetch: Fetch) -> Self {
        columns.sort_unstable_by_key(|range| (range.start, range.end));
        let column = |range: Range<u64>| Column {
            window_bytes: (range.end - range.start).div_ceil(parts).max(MIN_WINDOW_BYTES),
            window: Mutex::default(),
            range,
        };
        let columns = columns.into_iter().map(column).collect();
        Self(Arc::new(Shared { held, columns, fetch: Some(fetch), failure: Mutex::default() }))
    }

    /// The store's error, if that is why decoding failed.
    pub(super) fn cause_of(&self, failure: Error) -> Error {
        self.0.failure.lock().take().unwrap_or(failure)
    }

    /// The same for a writer that failed while it copied them.
    pub fn in_place_of(&self, failure: ParquetError) -> ParquetError {
        self.0.failure.lock().take().map_or(failure, |own| io::Error::other(own).into())
    }

    /// At least `least` bytes from `start` on.
    fn bytes_at(&self, start: u64, least: u64) -> Result<Bytes, ParquetError> {
        let outside = || ParquetError::EOF("a page lies outside its column".into());
        let (columns, needed) = (&self.0.columns, start..start.checked_add(least).ok_or_else(outside)?);
        if let Some(bytes) = rest_among(&self.0.held, &needed) {
            return Ok(bytes);
        }
        let column = columns[..columns.partition_point(|it| it.range.start <= start)].last().ok_or_else(outside)?;
        let window = &mut *column.window.lock();
        if let Some(bytes) = rest_of(window, &needed) {
            return Ok(bytes);
        }
        let fetch = self.0.fetch.as_ref().filter(|_| needed.end <= column.range.end).ok_or_else(outside)?;
        let keep = |error| {
            *self.0.failure.lock() = Some(error);
            outside()
        };
        let bytes = fetch(start..(start + column.window_bytes).clamp(needed.end, column.range.end)).map_err(keep)?;
        *window = (start, bytes.clone());
        Ok(bytes)
    }
}

impl Length for Chunks {
    fn len(&self) -> u64 {
        let of_held = self.0.held.last().map_or(0, |(offset, bytes)| offset + bytes.len() as u64);
        self.0.columns.last().map_or(of_held, |last| last.range.end)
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
