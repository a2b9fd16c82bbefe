//! Rows that wait for their file's turn: in memory, and past that on disk in runs sorted by output.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::{RecordBatch, UInt32Array};
use arrow_buffer::Buffer;
use arrow_ipc::MetadataVersion;
use arrow_ipc::reader::StreamDecoder;
use arrow_ipc::writer::{IpcWriteOptions, StreamWriter};
use arrow_select::concat::concat_batches;
use arrow_select::interleave::interleave_record_batch;
use arrow_select::take::take_record_batch;

use super::scratch::{Piece, Scratch};
use crate::environment::Environment;
use crate::{Error, Result};

const MAX_BATCH_ROWS: usize = 8192;
/// Reading back holds one piece of each run, so they are small.
const PIECE_BYTES: usize = 512 << 10;
const GATHERED_BYTES: usize = 2 << 20;
const MIN_RUNS_PER_LEVEL: usize = 16;

/// A batch and a row in it.
type Place = (usize, usize);

pub(super) struct WaitingRows {
    environment: Arc<Environment>,
    batches: Vec<RecordBatch>,
    bytes: usize,
    rows: usize,
    /// By output.
    places: Vec<Vec<Place>>,
    scratch: Option<Scratch>,
    runs: Vec<Run>,
    /// How many runs are read back together, at most, for each level.
    runs_per_level: usize,
}

/// What is still unread of the rows that went to disk together.
struct Run {
    /// Each output that has rows, in rising order, with their number.
    outputs: VecDeque<(usize, usize)>,
    pieces: VecDeque<Piece>,
    /// What is left of the piece that is being read, and how many bytes each of its rows takes.
    current: Option<(RecordBatch, usize)>,
    /// How often its rows have been merged.
    level: usize,
}

impl WaitingRows {
    /// Reading back takes about `memory` bytes.
    pub fn new(environment: Arc<Environment>, memory: usize) -> Self {
        let (batches, places, runs) = Default::default();
        let runs_per_level = (memory / PIECE_BYTES).max(MIN_RUNS_PER_LEVEL);
        Self { environment, batches, bytes: 0, rows: 0, places, scratch: None, runs, runs_per_level }
    }

    /// Adds the rows that `routes` name in rising order, each with its output.
    pub fn push(&mut self, batch: &RecordBatch, routes: impl Iterator<Item = (usize, usize)>) -> Result<()> {
        let mut order: Vec<u64> = routes.map(|(row, output)| (output as u64) << 32 | row as u64).collect();
        if order.is_empty() {
            return Ok(());
        }
        // Sorted now, while it is in the processor's cache, a batch is later read from its start to its end.
        let batch = if order.len() == batch.num_rows() && order.is_sorted() {
            batch.clone()
        } else {
            order.sort_unstable();
            take_record_batch(batch, &UInt32Array::from_iter_values(order.iter().map(|entry| *entry as u32)))?
        };
        for (row, output) in order.iter().map(|entry| (entry >> 32) as usize).enumerate() {
            self.places.resize_with(self.places.len().max(output + 1), Vec::new);
            self.places[output].push((self.batches.len(), row));
        }
        self.bytes += batch.get_array_memory_size() + size_of::<Place>() * batch.num_rows();
        self.rows += batch.num_rows();
        self.batches.push(batch);
        Ok(())
    }

    pub fn bytes_in_memory(&self) -> usize {
        self.bytes
    }

    pub fn rows_in_memory(&self, output: usize) -> usize {
        self.places.get(output).map_or(0, Vec::len)
    }

    /// Hands over an output's rows that are in memory.
    pub fn take_from_memory(&mut self, output: usize, write: impl FnMut(&RecordBatch) -> Result<()>) -> Result<()> {
        let mut places = self.places.get_mut(output).map(std::mem::take).unwrap_or_default();
        self.gather(&mut places, GATHERED_BYTES, write)
    }

    /// Frees the memory. The rows that nobody has taken go to disk.
    pub fn spill(&mut self) -> Result<()> {
        let by_output = std::mem::take(&mut self.places);
        let outputs: VecDeque<_> = by_output.iter().map(Vec::len).enumerate().filter(|(_, rows)| *rows > 0).collect();
        if !outputs.is_empty() {
            let (mut slot, mut pieces) = (self.scratch.take(), VecDeque::new());
            let scratch = Scratch::in_slot(&mut slot, &self.environment)?;
            self.gather(&mut by_output.concat(), PIECE_BYTES, |batch| {
                scratch.put(encode(batch)?).map(|piece| pieces.push_back(piece))
            })?;
            self.runs.push(Run { outputs, pieces, current: None, level: 0 });
            self.scratch = slot;
        }
        (self.batches, self.bytes, self.rows) = Default::default();
        while let Some(first) = self.runs.len().checked_sub(self.runs_per_level)
            && self.runs[first..].iter().all(|run| run.level == self.runs[first].level)
        {
            self.merge_from(first)?;
        }
        Ok(())
    }

    /// Makes one run of the last ones, so that their number grows with the logarithm of the rows.
    fn merge_from(&mut self, first: usize) -> Result<()> {
        let mut runs = self.runs.split_off(first);
        let scratch = Scratch::in_slot(&mut self.scratch, &self.environment)?;
        let mut merged =
            Run { outputs: VecDeque::new(), pieces: VecDeque::new(), current: None, level: runs[0].level + 1 };
        let mut joiner = Joiner::new(PIECE_BYTES);
        while let Some(output) = runs.iter().filter_map(|run| Some(run.outputs.front()?.0)).min() {
            self.environment.check_interrupt()?;
            let mut rows = 0;
            for run in &mut runs {
                while let Some(slice) = run.next_of(output, scratch)? {
                    rows += slice.0.num_rows();
                    merged.pieces.extend(joiner.push(slice)?.map(|rows| scratch.put(encode(&rows)?)).transpose()?);
                }
            }
            merged.outputs.push_back((output, rows));
        }
        merged.pieces.extend(joiner.flush()?.map(|rows| scratch.put(encode(&rows)?)).transpose()?);
        self.runs.push(merged);
        Ok(())
    }

    /// Hands over an output's rows that are on disk, in the order in which they came. Outputs must be asked for in
    /// rising order.
    pub fn take_from_disk(&mut self, output: usize, mut write: impl FnMut(&RecordBatch) -> Result<()>) -> Result<()> {
        let Some(scratch) = &self.scratch else { return Ok(()) };
        let mut joiner = Joiner::new(GATHERED_BYTES);
        for run in &mut self.runs {
            while let Some(slice) = run.next_of(output, scratch)? {
                joiner.push(slice)?.iter().try_for_each(&mut write)?;
            }
        }
        joiner.flush()?.iter().try_for_each(write)
    }

    /// Copies these rows into batches of about `bytes`.
    fn gather(
        &self,
        places: &mut [Place],
        bytes: usize,
        mut write: impl FnMut(&RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let row_bytes = self.bytes.div_ceil(self.rows.max(1)).max(1);
        let mut position_of = vec![None; if places.is_empty() { 0 } else { self.batches.len() }];
        for places in places.chunks_mut((bytes / row_bytes).clamp(1, MAX_BATCH_ROWS)) {
            self.environment.check_interrupt()?;
            // Interleaving costs as much as it is given batches, so it gets only those in use.
            let mut used: Vec<&RecordBatch> = Vec::new();
            position_of.fill(None);
            for (batch, _) in places.iter_mut() {
                *batch = *position_of[*batch].get_or_insert_with(|| {
                    used.push(&self.batches[*batch]);
                    used.len() - 1
                });
            }
            write(&interleave_record_batch(&used, places)?)?;
        }
        Ok(())
    }
}

impl Run {
    /// Some more of an output's rows, with their share of their piece's bytes. `None` unless that output is next.
    fn next_of(&mut self, output: usize, scratch: &Scratch) -> Result<Option<(RecordBatch, usize)>> {
        let Some((_, wanted)) = self.outputs.front_mut().filter(|(next, _)| *next == output) else { return Ok(None) };
        let (piece, row_bytes) = self.current.take().map_or_else(|| decode(scratch, self.pieces.pop_front()), Ok)?;
        let (count, rows) = (piece.num_rows().min(*wanted), piece.num_rows());
        self.current = (count < rows).then(|| (piece.slice(count, rows - count), row_bytes));
        *wanted -= count;
        self.outputs.pop_front_if(|(_, left)| *left == 0);
        Ok(Some((piece.slice(0, count), count * row_bytes)))
    }
}

/// Joins short slices, since an encoder pays for each batch and column.
struct Joiner {
    slices: Vec<RecordBatch>,
    rows: usize,
    bytes: usize,
    max_bytes: usize,
}

impl Joiner {
    fn new(max_bytes: usize) -> Self {
        Self { slices: Vec::new(), rows: 0, bytes: 0, max_bytes }
    }

    /// Gives a batch once it has enough for one.
    fn push(&mut self, (slice, bytes): (RecordBatch, usize)) -> Result<Option<RecordBatch>> {
        (self.rows, self.bytes) = (self.rows + slice.num_rows(), self.bytes + bytes);
        self.slices.push(slice);
        if self.rows >= MAX_BATCH_ROWS || self.bytes >= self.max_bytes { self.flush() } else { Ok(None) }
    }

    fn flush(&mut self) -> Result<Option<RecordBatch>> {
        let slices = std::mem::replace(self, Self::new(self.max_bytes)).slices;
        Ok(slices.first().map(|first| concat_batches(first.schema_ref(), &slices)).transpose()?)
    }
}

fn encode(batch: &RecordBatch) -> Result<Vec<u8>> {
    let options = IpcWriteOptions::try_new(16, false, MetadataVersion::V5)?;
    // With room for the header and the cipher's tag, since to grow is to copy.
    let room = Vec::with_capacity(batch.get_array_memory_size() + 1024);
    let mut writer = StreamWriter::try_new_with_options(room, batch.schema_ref(), options)?;
    writer.write(batch)?;
    Ok(writer.into_inner()?)
}

/// With about how many bytes each row takes.
fn decode(scratch: &Scratch, piece: Option<Piece>) -> Result<(RecordBatch, usize)> {
    let lost = || Error::misuse("Rows that waited on disk are missing.");
    let mut bytes = Buffer::from(scratch.get(piece.ok_or_else(lost)?)?);
    let length = bytes.len();
    let rows = StreamDecoder::new().decode(&mut bytes)?.ok_or_else(lost)?;
    let row_bytes = length.div_ceil(rows.num_rows().max(1));
    Ok((rows, row_bytes))
}
