//! The checksum file that Hadoop keeps beside each local file that it writes.

use std::fs::{self, File};
use std::io::ErrorKind::{InvalidFilename, NotFound, PermissionDenied};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

const MAGIC: &[u8] = b"crc\0";
/// Hadoop's default is 512.
const MAX_BLOCK_BYTES: usize = 1 << 20;

pub(super) fn hidden_sibling(path: &Path, suffix: &str) -> PathBuf {
    path.with_file_name(format!(".{}.{suffix}", path.file_name().unwrap_or_default().to_string_lossy()))
}

/// Hadoop fails on a file whose checksum is that of an earlier one.
pub(super) fn remove(path: &Path) {
    let _ = fs::remove_file(hidden_sibling(path, "crc"));
}

/// True also of a file without a usable checksum, which Hadoop reads unchecked.
pub(super) fn matches(path: &Path) -> io::Result<bool> {
    let stored = match fs::read(hidden_sibling(path, "crc")) {
        Err(cause) if matches!(cause.kind(), NotFound | PermissionDenied | InvalidFilename) => return Ok(true),
        other => other?,
    };
    let Some((size, sums)) = stored.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk) else { return Ok(true) };
    let size = u32::from_be_bytes(*size) as usize;
    if !(1..=MAX_BLOCK_BYTES).contains(&size) {
        return Ok(true);
    }
    let (file, mut piece, blocks_per_piece) = (File::open(path)?, Vec::new(), MAX_BLOCK_BYTES / size);
    for sums in sums.as_chunks().0.chunks(blocks_per_piece) {
        piece.clear();
        (&file).take((size * blocks_per_piece) as u64).read_to_end(&mut piece)?;
        if !piece.chunks(size).map(crc32fast::hash).eq(sums.iter().copied().map(u32::from_be_bytes)) {
            return Ok(false);
        }
    }
    Ok(true)
}
