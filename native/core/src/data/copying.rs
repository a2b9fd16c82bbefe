//! Copies the rows of a data file into a new one. Where a row group keeps all its rows, its columns
//! that did not change are copied as bytes, and only the others are decoded and encoded.

use std::ops::Range;

use arrow_array::RecordBatch;
use parquet::basic::Type as Physical;
use parquet::file::metadata::ColumnChunkMetaData;
use roaring::RoaringTreemap;

use super::copied_chunks::{ChunkSource, CopiedChunks};
use super::file_reader::FileReader;
use super::file_writer::FileWriter;
use super::layout::{Layout, StatsSource};
use super::old_times;
use super::parquet_writer::ends;
use crate::Result;
use crate::protocol::Column;
use crate::protocol::schema::DataType;
use crate::skipping::statistics::has_bounds;

/// Which rows of a file go where, by their positions.
pub(crate) struct CopyPlan<'a> {
    /// Those that the caller's edit is to see if they are decoded. It drops the ones that are not `kept`.
    pub shown: &'a RoaringTreemap,
    pub kept: &'a RoaringTreemap,
    /// Those in which the edit changes values, and the physical names of the columns of those.
    pub edited: (&'a RoaringTreemap, &'a [String]),
    /// A smaller row group is encoded again, together with its neighbours.
    pub least_group_bytes: i64,
}

pub(super) fn count_among(positions: &RoaringTreemap, range: &Range<u64>) -> u64 {
    let before = |end: u64| end.checked_sub(1).map_or(0, |last| positions.rank(last));
    before(range.end) - before(range.start)
}

fn among(positions: &RoaringTreemap, range: Range<u64>) -> RoaringTreemap {
    let mut all = RoaringTreemap::new();
    all.insert_range(range);
    all & positions
}

impl FileReader {
    /// `None` if the session or the table asks of new files what this one's chunks may not have.
    fn chunk_source(&self, new: &Layout) -> Option<ChunkSource> {
        let options = &new.target.options;
        let is_free = !options.writing.encodes_all && options.tuning.is_default() && !new.is_written_by_engine();
        let reader = self.parquet().filter(|_| is_free && self.layout().rows == new.rows)?;
        ChunkSource::new(reader.clone(), &new.stored, new.format.codec, new.format.version_2_pages)
    }

    /// About what part of its bytes a copy has to encode if these columns change.
    pub(crate) fn share_to_encode(&self, changed: &[String]) -> f64 {
        let layout = self.layout();
        let Some(source) = self.chunk_source(layout) else { return 1.0 };
        let file = &source.reader.file;
        let copied_bytes = |group| {
            let columns = copyable_columns(&source, layout, group, changed).into_iter().enumerate();
            let chunks = columns.filter(|(_, copies)| *copies).flat_map(|(at, _)| source.chunks_of(group, at));
            chunks.map(|(_, chunk)| chunk.compressed_size() as f64).sum::<f64>()
        };
        1.0 - file.row_groups().map(copied_bytes).sum::<f64>() / file.size() as f64
    }

    /// Whether a copy with just these rows could take any chunk as it is.
    pub(crate) fn has_whole_group(&self, kept: &RoaringTreemap) -> bool {
        self.chunk_source(self.layout()).is_some_and(|source| !whole_groups(&source, kept).is_empty())
    }
}

/// The row groups that lose no row, each with its positions.
fn whole_groups(source: &ChunkSource, kept: &RoaringTreemap) -> Vec<(usize, Range<u64>)> {
    let file = &source.reader.file;
    let groups = file.row_groups().scan(0, |next, group| {
        let start = std::mem::replace(next, *next + file.rows_in(group) as u64);
        Some((group, start..*next))
    });
    groups.filter(|(_, rows)| !rows.is_empty() && count_among(kept, rows) == rows.end - rows.start).collect()
}

impl FileWriter {
    /// In the batches that `edit` gets, the columns that are copied hold nulls.
    pub fn copy_from(
        &mut self,
        reader: &FileReader,
        plan: &CopyPlan,
        mut edit: impl FnMut(RecordBatch, &[u64]) -> Result<RecordBatch>,
    ) -> Result<()> {
        let (layout, mut next) = (self.layout().clone(), 0);
        let mut read = |reader: FileReader, range, write: &mut dyn FnMut(&RecordBatch) -> Result<()>| {
            let wanted = among(plan.shown, range);
            let rows = (!wanted.is_empty()).then(|| reader.read(wanted)).transpose()?;
            rows.into_iter().flatten().try_for_each(|rows| rows.and_then(|(batch, at)| write(&edit(batch, &at)?)))
        };
        let source = reader.chunk_source(&layout);
        if source.is_none() {
            layout.target.environment.copies.count(false);
        }
        for (source, (group, rows)) in
            source.iter().flat_map(|it| whole_groups(it, plan.kept).into_iter().map(move |group| (it, group)))
        {
            if source.reader.file.metadata().row_group(group).compressed_size() < plan.least_group_bytes {
                continue;
            }
            read(reader.clone(), std::mem::replace(&mut next, rows.start)..rows.start, &mut |batch| self.write(batch))?;
            layout.target.environment.check_interrupt()?;
            let changed = if count_among(plan.edited.0, &rows) > 0 { plan.edited.1 } else { &[] };
            let (copyable, has_room) =
                (copyable_columns(source, &layout, group, changed), self.has_room_for(rows.end - rows.start));
            let copied = source.fetch(group, |at| has_room && copyable[at], layout.target.share_of_memory(4))?;
            layout.target.environment.copies.count(copied.is_some());
            let Some(copied) = copied else { continue };
            let encoded = layout.stored.fields.iter().zip(&copied.is_copied).filter(|(_, is_copied)| !**is_copied);
            let rest =
                (!copied.is_whole()).then(|| reader.clone().decoding_only(encoded.map(|(field, _)| &field.name)));
            let null_counts = null_counts(source, &layout, group, &copied);
            self.splice(copied, &null_counts, |write| rest.map_or(Ok(()), |rest| read(rest, rows.clone(), write)))?;
            next = rows.end;
        }
        read(reader.clone(), next..reader.rows(), &mut |batch| self.write(batch))
    }
}

/// For each stored column, whether its chunks are what the writer would make of its values, and tell all that the log is to say of them.
fn copyable_columns(source: &ChunkSource, layout: &Layout, group: usize, changed: &[String]) -> Vec<bool> {
    let (table, writing) = (&layout.target.definition, &layout.target.options.writing);
    let is_fit = |chunk: &ColumnChunkMetaData| {
        let leaf = chunk.column_descr();
        let lowest = chunk.statistics().and_then(|stats| ends(stats)[0].as_ref()?.as_int());
        // Another writer's bounds may leave NaN out.
        let may_hide_nan = matches!(leaf.physical_type(), Physical::FLOAT | Physical::DOUBLE)
            && chunk.statistics().and_then(|stats| stats.nan_count_opt()) != Some(0);
        let lacks_filter = chunk.bloom_filter_offset().is_none()
            && layout.format.bloom_filters.iter().any(|filter| filter.column == leaf.path().parts());
        !lacks_filter
            && (is_all_null(chunk) || !(may_hide_nan || old_times::refuses(leaf.logical_type_ref(), lowest, writing)))
    };
    let hidden = table.row_tracking_columns();
    let is_in_file = |name: &String| {
        table.partition_columns.iter().all(|column| column.physical_name() != name)
            && !hidden.iter().flatten().any(|own| *own == name.as_str())
    };
    let mut copyable: Vec<bool> = (layout.stored.fields.iter().enumerate())
        .map(|(at, field)| {
            let chunks = source.chunks_of(group, at);
            !chunks.is_empty()
                && is_in_file(&field.name)
                && !changed.contains(&field.name)
                && chunks.iter().all(|(_, chunk)| is_fit(chunk))
        })
        .collect();
    for (column, from) in layout.stats.iter().filter(|(column, _)| *column.data_type() != DataType::Void) {
        let Some(at) = layout.stored_position(column) else { continue };
        copyable[at] &= first_chunk(source, group, at, column).is_some_and(|chunk| match from {
            StatsSource::Leaf(_) => has_statistics(chunk, column),
            StatsSource::Batches => nulls_above(chunk, column).is_some(),
        });
    }
    copyable
}

fn is_all_null(chunk: &ColumnChunkMetaData) -> bool {
    chunk.statistics().and_then(|stats| stats.null_count_opt()) == Some(chunk.num_values() as u64)
}

fn has_statistics(chunk: &ColumnChunkMetaData, column: &Column) -> bool {
    chunk.statistics().is_some_and(|stats| {
        let is_bounded = !stats.is_min_max_deprecated() && ends(stats).iter().all(Option::is_some);
        stats.null_count_opt().is_some() && (is_bounded || !has_bounds(column.data_type()) || is_all_null(chunk))
    })
}

/// That of the first leaf at or below a column, which lies in the stored column `at`.
fn first_chunk<'a>(
    source: &'a ChunkSource,
    group: usize,
    at: usize,
    column: &Column,
) -> Option<&'a ColumnChunkMetaData> {
    let mut chunks = source.chunks_of(group, at).into_iter().map(|(_, chunk)| chunk);
    chunks.find(|chunk| chunk.column_path().parts().starts_with(&column.physical))
}

/// How often a column is null, by a leaf below it. Each step of its path is optional, and so has a level.
fn nulls_above(chunk: &ColumnChunkMetaData, column: &Column) -> Option<i64> {
    let levels = chunk.definition_level_histogram()?.values();
    (levels.iter().sum::<i64>() == chunk.num_values()).then_some(levels.get(..column.physical.len())?.iter().sum())
}

/// For each statistics column that has no leaf, its nulls in the row group, unless the rows that are decoded show them.
fn null_counts(source: &ChunkSource, layout: &Layout, group: usize, copied: &CopiedChunks) -> Vec<Option<i64>> {
    let count = |column: &Column| match layout.stored_position(column).filter(|at| copied.is_copied[*at]) {
        _ if *column.data_type() == DataType::Void => Some(copied.rows as i64),
        at => nulls_above(first_chunk(source, group, at?, column)?, column),
    };
    layout.stats.iter().map(|(column, from)| count(column).filter(|_| matches!(from, StatsSource::Batches))).collect()
}
