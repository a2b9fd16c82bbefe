//! Decodes chosen rows of chosen leaves of one row group. Queries and rewrites both read through it.

use std::ops::Range;

use arrow_array::{BooleanArray, RecordBatch, RecordBatchOptions};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use arrow_schema::Schema;
use arrow_select::filter::filter_record_batch;
use parquet::arrow::arrow_reader::RowSelection;
use roaring::RoaringTreemap;

use super::batch_size::{Selected, batch_rows};
use crate::protocol::Location;
use crate::storage::{PageMap, ParquetReader};
use crate::{Error, Result};

const MAX_BATCH_BYTES: usize = 8 << 20;
/// Skipping fewer rows than this costs more than decoding and dropping them. It is one word of a mask.
const STRETCH_ROWS: usize = 64;

/// What a reader may hold.
#[derive(Clone, Copy)]
pub(super) struct Room {
    /// About how many bytes in all. Half is for encoded pages, and a sixteenth for each batch.
    pub bytes: usize,
    pub batch_rows: usize,
    /// How many leaves a row has once it is complete.
    pub row_leaves: usize,
}

pub(super) fn miscounted(file: &Location) -> Error {
    Error::corrupt(file, "it does not hold the rows that its footer or the table's log speak of")
}

/// Which of the rows at these `positions` are among the `listed`.
pub(super) fn mask_of(listed: &RoaringTreemap, positions: Range<u64>) -> BooleanBuffer {
    let rows = (positions.end - positions.start) as usize;
    let (mut words, mut from_start) = (vec![0u64; rows.div_ceil(64)], listed.iter());
    from_start.advance_to(positions.start);
    for row in from_start.take_while(|position| *position < positions.end).map(|position| position - positions.start) {
        words[(row / 64) as usize] |= 1 << (row % 64);
    }
    BooleanBuffer::new(words.into(), 0, rows)
}

/// The positions in the file of a row group's chosen rows, a batch at a time.
#[derive(Clone)]
pub(super) struct Positions {
    /// That of the first row that `rows` speaks of.
    pub next: u64,
    pub rows: BooleanBuffer,
}

impl Positions {
    pub fn take(&mut self, count: usize) -> Vec<u64> {
        let taken: Vec<u64> = self.rows.set_indices().take(count).map(|row| self.next + row as u64).collect();
        let passed = taken.last().map_or(0, |last| last + 1 - self.next) as usize;
        (self.next, self.rows) = (self.next + passed as u64, self.rows.slice(passed, self.rows.len() - passed));
        taken
    }
}

type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

pub(super) struct GroupReader {
    location: Location,
    batches: Batches,
    /// For each row that is yet to be decoded, whether it was chosen.
    chosen: BooleanBuffer,
}

impl GroupReader {
    /// `rows` says of each row of the group whether it is chosen.
    pub fn open(
        reader: &ParquetReader,
        (group, leaves): (usize, &[usize]),
        rows: &BooleanBuffer,
        room: Room,
    ) -> Result<Self> {
        let location = reader.file.location.clone();
        if leaves.is_empty() {
            let count = rows.count_set_bits();
            let batches = Box::new(without_columns(count, room.batch_rows));
            return Ok(Self { location, batches, chosen: BooleanBuffer::new_set(count) });
        }
        let (runs, chosen) = stretches(rows);
        let skips = chosen.len() < rows.len();
        let pages = match skips && !reader.is_at_hand(group, leaves)? {
            true => reader.page_map(group, leaves)?,
            false => PageMap::default(),
        };
        let chunks = reader.chunks((group, leaves), &pages, &runs, room.bytes / 2)?;
        let selected = Selected { reader, chunks: &chunks, group, runs: &runs };
        let batch_bytes = (room.bytes / 16).min(MAX_BATCH_BYTES) as u64;
        let batch_rows = batch_rows(&selected, leaves, room.row_leaves, batch_bytes)?.min(room.batch_rows);
        let selection = skips.then(|| RowSelection::from_consecutive_ranges(runs.into_iter(), rows.len()));
        let pages_of = |leaf| pages.get(&leaf).map(|index| index.page_locations().clone());
        let batches = Box::new(reader.file.decode(chunks, (group, leaves), &pages_of, selection, batch_rows)?);
        Ok(Self { location, batches, chosen })
    }

    /// Some more of the chosen rows, with the file's own names and types.
    pub fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            let batch = match self.batches.next().transpose()? {
                Some(batch) if batch.num_rows() <= self.chosen.len() => batch,
                None if self.chosen.is_empty() => return Ok(None),
                _ => return Err(miscounted(&self.location)),
            };
            let (count, left) = (batch.num_rows(), self.chosen.len() - batch.num_rows());
            let kept = filtered(&batch, self.chosen.slice(0, count))?;
            self.chosen = self.chosen.slice(count, left);
            if kept.num_rows() > 0 {
                return Ok(Some(kept));
            }
        }
    }
}

pub(super) fn filtered(batch: &RecordBatch, chosen: BooleanBuffer) -> Result<RecordBatch> {
    match chosen.count_set_bits() == chosen.len() {
        true => Ok(batch.clone()),
        false => Ok(filter_record_batch(batch, &BooleanArray::new(chosen, None))?),
    }
}

fn without_columns(rows: usize, batch_rows: usize) -> impl Iterator<Item = Result<RecordBatch>> {
    (0..rows).step_by(batch_rows.max(1)).map(move |start| {
        let options = RecordBatchOptions::new().with_row_count(Some((rows - start).min(batch_rows.max(1))));
        Ok(RecordBatch::try_new_with_options(Schema::empty().into(), Vec::new(), &options)?)
    })
}

/// The runs of rows to decode, and which rows of those are chosen.
fn stretches(rows: &BooleanBuffer) -> (Vec<Range<usize>>, BooleanBuffer) {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for (at, _) in rows.bit_chunks().iter_padded().enumerate().filter(|(_, word)| *word != 0) {
        let stretch = at * STRETCH_ROWS..rows.len().min((at + 1) * STRETCH_ROWS);
        match runs.last_mut() {
            Some(run) if run.end == stretch.start => run.end = stretch.end,
            _ => runs.push(stretch),
        }
    }
    let mut chosen = BooleanBufferBuilder::new(runs.iter().map(Range::len).sum());
    runs.iter().for_each(|run| chosen.append_buffer(&rows.slice(run.start, run.len())));
    (runs, chosen.finish())
}
