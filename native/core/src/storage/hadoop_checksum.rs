//! The checksum file that Hadoop keeps beside each local file that it writes.

use std::fs::{self, File};
use std::io;
use std::io::ErrorKind::{InvalidFilename, NotFound, PermissionDenied, UnexpectedEof};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

const MAGIC: &[u8] = b"crc\0";
/// The magic number and the size of a block.
const HEADER_BYTES: usize = 8;
/// Hadoop's default is 512.
const MAX_BLOCK_BYTES: u64 = 1 << 20;

pub(super) fn hidden_sibling(path: &Path, suffix: &str) -> PathBuf {
    path.with_file_name(format!(".{}.{suffix}", path.file_name().unwrap_or_default().to_string_lossy()))
}

/// Hadoop fails on a file whose checksum is that of an earlier one.
pub(super) fn remove(path: &Path) {
    let _ = fs::remove_file(hidden_sibling(path, "crc"));
}

/// A CRC-32 for each block of a file.
pub(super) struct Checksums {
    file: File,
    block_bytes: u64,
}

impl Checksums {
    /// `None` if a file has no usable ones, and Hadoop reads it unchecked.
    pub fn beside(path: &Path) -> io::Result<Option<Self>> {
        let mut header = [0; HEADER_BYTES];
        let opened = File::open(hidden_sibling(path, "crc"));
        match opened.and_then(|file| file.read_exact_at(&mut header, 0).map(|()| file)) {
            Err(cause) if matches!(cause.kind(), NotFound | PermissionDenied | InvalidFilename | UnexpectedEof) => {
                Ok(None)
            }
            file => {
                let [.., a, b, c, d] = header;
                let block_bytes = u32::from_be_bytes([a, b, c, d]).into();
                let is_usable = header.starts_with(MAGIC) && (1..=MAX_BLOCK_BYTES).contains(&block_bytes);
                Ok(is_usable.then_some(Self { file: file?, block_bytes }))
            }
        }
    }

    /// The whole blocks that hold a range of a file of `size` bytes.
    pub fn blocks_around(&self, range: &Range<u64>, size: u64) -> Range<u64> {
        let end = range.end.min(size).next_multiple_of(self.block_bytes).min(size).max(range.end);
        range.start - range.start % self.block_bytes..end
    }

    /// Whether these blocks, which begin at `start`, are as they were written.
    pub fn matches(&self, start: u64, blocks: &[u8]) -> io::Result<bool> {
        let blocks = blocks.chunks(self.block_bytes as usize);
        let mut sums = vec![0; 4 * blocks.len()];
        self.file.read_exact_at(&mut sums, HEADER_BYTES as u64 + 4 * (start / self.block_bytes))?;
        Ok(blocks.map(crc32fast::hash).eq(sums.as_chunks().0.iter().copied().map(u32::from_be_bytes)))
    }
}
