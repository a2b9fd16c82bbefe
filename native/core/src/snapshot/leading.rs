//! Chooses and orders the files that may hold the first few rows by a column.

use super::{ScanFile, Snapshot};
use crate::Result;
use crate::skipping::{Filter, Rank, TopRows};

impl Snapshot {
    /// The files that a filter keeps, those first whose rows can come earliest, each with that place if it is known.
    /// If `all_rows_count`, because the filter keeps or drops files whole, those are left out that enough rows precede.
    pub fn leading_files(
        &self,
        filter: &Filter,
        top: &TopRows,
        all_rows_count: bool,
    ) -> Result<Vec<(ScanFile, Option<Rank>)>> {
        let Some(column) = top.column_in(self.definition()) else {
            return Ok(self.files(filter)?.into_iter().map(|file| (file, None)).collect());
        };
        let mut files = Vec::new();
        for batch in self.scan(filter)? {
            let batch = batch?;
            let Some(first) = batch.first() else { continue };
            let bounds = first.chunk.bounds(&self.table.log, self.definition(), std::slice::from_ref(&column))?;
            files.extend(batch.into_iter().map(|file| (top.reach(&bounds[0], file.row), file)));
        }
        if all_rows_count {
            files.sort_by(|((_, a), _), ((_, b), _)| a.cmp(b));
            let mut rows = 0u64;
            let last_needed = files.iter().find(|(_, file)| {
                rows = rows.saturating_add(file.live_rows().unwrap_or(0) as u64);
                rows >= top.rows
            });
            if let Some(cutoff) = last_needed.map(|((_, latest), _)| latest.clone()) {
                files.retain(|((earliest, _), _)| *earliest <= cutoff);
            }
        }
        files.sort_by(|((a, _), _), ((b, _), _)| a.cmp(b));
        Ok(files.into_iter().map(|((earliest, _), file)| (file, Some(earliest))).collect())
    }
}
