//! Answers counts, minimums and maximums from the log, where it knows them exactly.

use std::sync::Arc;

use indexmap::IndexMap;

use super::{ScanFile, Snapshot};
use crate::Result;
use crate::protocol::Column;
use crate::protocol::schema::DataType;
use crate::skipping::{Filter, PartitionTuple};

/// The rows under one spelling of a partition's values.
#[derive(Debug, PartialEq)]
pub struct PartitionSummary {
    /// The values as the log spells them.
    pub partition: PartitionTuple,
    /// How many live rows have them.
    pub rows: i64,
    /// By column asked for: its lowest and highest value, unless all are null.
    pub extremes: Vec<Option<(i64, i64)>>,
}

impl Snapshot {
    /// Sums up each partition that has rows. The filter must keep or drop partitions whole.
    /// `None` unless every figure is exact: strings and timestamps are cut, floats may hide NaN,
    /// decimals may have been rounded, and a deletion vector or a wide bound may hide the extreme row.
    pub fn summarize(&self, filter: &Filter, columns: &[Vec<String>]) -> Result<Option<Vec<PartitionSummary>>> {
        use DataType::*;
        let table = self.definition();
        let columns: Vec<Column> = columns.iter().map(|path| table.require_column(path)).collect::<Result<_>>()?;
        if !columns.iter().all(|column| matches!(column.data_type(), Byte | Short | Integer | Long | Date)) {
            return Ok(None);
        }
        let mut partitions = IndexMap::new();
        for batch in self.scan(filter)? {
            let batch = batch?;
            let bounds = batch
                .first()
                .map(|file| file.chunk.bounds(&self.table.log, table, &columns))
                .transpose()?
                .unwrap_or_default();
            let chunk = batch.first().filter(|_| !columns.is_empty()).map(|file| &file.chunk);
            let is_wide = chunk.map(|chunk| chunk.has_wide_bounds(&self.table.log)).transpose()?;
            let is_tight = |file: &ScanFile| {
                is_wide.as_ref().is_none_or(|is_wide| file.add.deletion_vector.is_none() && !is_wide.value(file.row))
            };
            for file in batch.iter().filter(|file| file.live_rows() != Some(0)) {
                let Some(rows) = file.live_rows().filter(|_| is_tight(file)) else {
                    return Ok(None);
                };
                let (total, extremes) = partitions
                    .entry(Arc::clone(&file.add.partition_values))
                    .or_insert((0i64, vec![None; columns.len()]));
                *total = total.saturating_add(rows);
                for (so_far, bounds) in extremes.iter_mut().zip(&bounds) {
                    let Some(in_file) = bounds.integer_extremes(file.row) else { return Ok(None) };
                    *so_far =
                        so_far.iter().copied().chain(in_file).reduce(|a: (i64, i64), b| (a.0.min(b.0), a.1.max(b.1)));
                }
            }
        }
        let summary = |(values, (rows, extremes)): (Arc<_>, _)| PartitionSummary {
            partition: table.partition_tuple(&values),
            rows,
            extremes,
        };
        Ok(Some(partitions.into_iter().map(summary).collect()))
    }

    /// For each column of integers or decimals, how far from zero its unscaled values are at most in the files
    /// that a filter keeps. `None` if a file has no bounds for it, or if the figure does not fit.
    pub fn magnitudes(&self, filter: &Filter, columns: &[Vec<String>]) -> Result<Vec<Option<i64>>> {
        use DataType::*;
        let table = self.definition();
        let columns: Vec<Column> = columns.iter().map(|path| table.require_column(path)).collect::<Result<_>>()?;
        let is_exact = |column: &Column| matches!(column.data_type(), Byte | Short | Integer | Long | Decimal { .. });
        let mut found: Vec<_> = columns.iter().map(|column| is_exact(column).then_some(0)).collect();
        for batch in self.scan(filter)? {
            let batch = batch?;
            let Some(first) = batch.first() else { continue };
            for (most, bounds) in found.iter_mut().zip(first.chunk.bounds(&self.table.log, table, &columns)?) {
                let widen = |so_far: i64, file: &ScanFile| Some(so_far.max(bounds.magnitude(file.row)?));
                *most = most.and_then(|so_far| batch.iter().try_fold(so_far, widen));
            }
        }
        Ok(found)
    }

    /// Each spelling of a partition that has a live file.
    pub fn partitions(&self, filter: &Filter) -> Result<Vec<PartitionTuple>> {
        let mut distinct = indexmap::IndexSet::new();
        for batch in self.scan(filter)? {
            distinct.extend(batch?.into_iter().map(|file| file.add.partition_values.clone()));
        }
        Ok(distinct.iter().map(|values| self.definition().partition_tuple(values)).collect())
    }

    /// How many files are live, and their size in bytes.
    pub fn file_totals(&self) -> Result<(i64, i64)> {
        self.scan(&Filter::all())?.try_fold((0, 0i64), |(files, bytes), batch| {
            batch.map(|batch| {
                (files + batch.len() as i64, batch.iter().fold(bytes, |sum, file| sum.saturating_add(file.add.size)))
            })
        })
    }
}
