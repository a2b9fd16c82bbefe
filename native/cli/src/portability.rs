//! Finds the Parquet files that an earlier Ochre wrote in a way that other readers refuse.

use ochre_core::Result;
use ochre_core::protocol::Location;
use ochre_core::storage::{ParquetFile, Storage};

use crate::output::progress;

/// Each file comes with its size. One without a readable footer is passed over.
pub fn unportable_files(storage: &dyn Storage, files: &[(Location, u64)]) -> Result<Vec<String>> {
    let bar = progress("Reading footers", Some(files.len()));
    let search = |files: &[(Location, u64)]| {
        let mut found = Vec::new();
        for (file, size) in files {
            match ParquetFile::open(storage, file, *size) {
                Ok(parquet) => found.extend(parquet.is_unportable().then(|| file.path_or_url())),
                Err(error) if error.is_damage() => {}
                Err(error) => return Err(error),
            }
            bar.inc(1);
        }
        Ok(found)
    };
    let share = files.len().div_ceil(storage.threads_for_small_reads(files.len()).max(1)).max(1);
    std::thread::scope(|scope| {
        let threads: Vec<_> = files.chunks(share).map(|files| scope.spawn(|| search(files))).collect();
        let found =
            threads.into_iter().map(|thread| thread.join().unwrap_or_else(|cause| std::panic::resume_unwind(cause)));
        found.collect::<Result<Vec<_>>>().map(|found| found.concat())
    })
}
