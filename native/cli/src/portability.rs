//! Finds the Parquet files that an earlier Ochre wrote in a way that other readers refuse.

use ochre_core::protocol::Location;
use ochre_core::storage::ParquetFile;
use ochre_core::{Result, Table};

use crate::progress::progress;

/// Each file comes with its size. One without a readable footer is passed over.
pub fn unportable_files(table: &Table, files: &[(Location, u64)]) -> Result<Vec<String>> {
    let (bar, storage) = (progress("Reading footers", Some(files.len())), table.storage());
    let found = table.log.environment.map(storage.threads_for_requests(files.len()), files, |(file, size)| {
        bar.inc(1);
        match ParquetFile::open(storage, file, *size) {
            Err(error) if error.is_damage() => Ok(None),
            opened => Ok(opened?.is_unportable().then(|| file.path_or_url())),
        }
    })?;
    Ok(found.into_iter().flatten().collect())
}
