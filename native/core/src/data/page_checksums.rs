//! Gives each page of a column chunk its CRC-32, which the `parquet` crate checks but does not write.

use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;
use parking_lot::Mutex;
use parquet::arrow::arrow_writer::{PageKey, PageStore, PageStoreArgs, PageStoreFactory};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::{ParquetError, Result};

/// In Thrift's compact encoding: a 32-bit field whose id is one more than the last.
const NEXT_INTEGER: u8 = 0x15;
/// The upper half of a field's first byte is the step from the last id.
const ONE_STEP: u8 = 0x10;
/// `PageType::DICTIONARY_PAGE`, zigzag-encoded.
const DICTIONARY_PAGE: u8 = 4;

/// What the encoders of one row group have produced, by leaf: each page's header and then its body.
#[derive(Clone, Debug, Default)]
pub(super) struct Pages(Arc<Mutex<HashMap<usize, Vec<Bytes>>>>);

struct LeafPages {
    pages: Pages,
    leaf: usize,
    bytes: usize,
}

impl PageStoreFactory for Pages {
    fn create(&self, leaf: &PageStoreArgs<'_>) -> Result<Box<dyn PageStore>> {
        Ok(Box::new(LeafPages { pages: self.clone(), leaf: leaf.column_index(), bytes: 0 }))
    }
}

impl PageStore for LeafPages {
    fn put(&mut self, part: Bytes) -> Result<PageKey> {
        self.bytes += part.len();
        self.pages.0.lock().entry(self.leaf).or_default().push(part);
        Ok(PageKey::new(0))
    }

    fn take(&mut self, _: PageKey) -> Result<Bytes> {
        Err(unexpected())
    }

    fn memory_size(&self) -> usize {
        self.bytes
    }
}

fn unexpected() -> ParquetError {
    ParquetError::General("the encoder laid its pages out in an unknown way".into())
}

impl Pages {
    /// A leaf's finished chunk with its checksums. `close` is brought in line with the longer headers.
    pub fn take_chunk(&self, leaf: usize, close: &mut ColumnCloseResult) -> Result<Bytes> {
        let parts = self.0.lock().remove(&leaf).unwrap_or_default();
        let (pages, []) = parts.as_chunks::<2>() else { return Err(unexpected()) };
        let (dictionary, data): (Vec<_>, Vec<_>) =
            pages.iter().partition(|[header, _]| header.get(1) == Some(&DICTIONARY_PAGE));

        let plain_length = close.metadata.compressed_size();
        let mut chunk = Vec::with_capacity(plain_length as usize + 6 * pages.len());
        dictionary.iter().try_for_each(|page| append(page, &mut chunk))?;
        let data_start = chunk.len() as i64;
        let mut locations = close.offset_index.iter_mut().flat_map(|index| &mut index.page_locations);
        for page in data {
            let start = chunk.len();
            append(page, &mut chunk)?;
            if let Some(location) = locations.next() {
                (location.offset, location.compressed_page_size) = (start as i64, (chunk.len() - start).try_into()?);
            }
        }

        let growth = chunk.len() as i64 - plain_length;
        close.bytes_written = chunk.len() as u64;
        close.metadata = (close.metadata.clone().into_builder())
            .set_dictionary_page_offset((data_start > 0).then_some(0))
            .set_data_page_offset(data_start)
            .set_total_compressed_size(chunk.len() as i64)
            .set_total_uncompressed_size(close.metadata.uncompressed_size() + growth)
            .build()?;
        Ok(chunk.into())
    }
}

/// A header begins with three integers. The checksum is the fourth field, and more follow.
fn append([header, body]: &[Bytes; 2], chunk: &mut Vec<u8>) -> Result<()> {
    let after_integer = |start: usize| match header.get(start..)? {
        [NEXT_INTEGER, digits @ ..] => Some(start + 2 + digits.iter().position(|digit| *digit < 0x80)?),
        _ => None,
    };
    let split = after_integer(0).and_then(after_integer).and_then(after_integer);
    let Some((sizes, [next_field @ 0x20..=0xFF, rest @ ..])) = split.and_then(|at| header.split_at_checked(at)) else {
        return Err(unexpected());
    };
    chunk.extend_from_slice(sizes);
    chunk.push(NEXT_INTEGER);
    let checksum = crc32fast::hash(body).cast_signed();
    let mut zigzag = ((checksum << 1) ^ (checksum >> 31)).cast_unsigned();
    while zigzag >= 0x80 {
        chunk.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    chunk.extend([zigzag as u8, next_field - ONE_STEP]);
    chunk.extend_from_slice(rest);
    chunk.extend_from_slice(body);
    Ok(())
}
