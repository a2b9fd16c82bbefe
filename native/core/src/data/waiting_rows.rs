//! Rows that wait for their file's turn: in memory, and past that on disk in runs sorted by output.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_ipc::MetadataVersion;
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::{IpcWriteOptions, StreamWriter};
use arrow_select::concat::concat_batches;
use arrow_select::interleave::interleave_record_batch;

use super::scratch::{Piece, Scratch};
use crate::environment::Environment;
use crate::{Error, Result};

const MAX_BATCH_ROWS: usize = 8192;
/// Reading back holds one piece of each run, so they are small.
const PIECE_BYTES: usize = 512 << 10;
const GATHERED_BYTES: usize = 2 << 20;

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
}

/// What is still unread of the rows that went to disk together.
struct Run {
    /// Each output that has rows, in rising order, with their number.
    outputs: VecDeque<(usize, usize)>,
    pieces: VecDeque<Piece>,
    current: Option<RecordBatch>,
}

impl WaitingRows {
    pub fn new(environment: Arc<Environment>) -> Self {
        let (batches, places, runs) = Default::default();
        Self { environment, batches, bytes: 0, rows: 0, places, scratch: None, runs }
    }

    /// Adds the rows that `routes` name, each with its output.
    pub fn push(&mut self, batch: &RecordBatch, routes: impl Iterator<Item = (usize, usize)>) {
        for (row, output) in routes {
            self.places.resize_with(self.places.len().max(output + 1), Vec::new);
            self.places[output].push((self.batches.len(), row));
        }
        self.bytes += batch.get_array_memory_size() + size_of::<Place>() * batch.num_rows();
        self.rows += batch.num_rows();
        self.batches.push(batch.clone());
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
            self.runs.push(Run { outputs, pieces, current: None });
            self.scratch = slot;
        }
        (self.batches, self.bytes, self.rows) = Default::default();
        Ok(())
    }

    /// Hands over an output's rows that are on disk, in the order in which they came. Outputs must be asked for in
    /// rising order.
    pub fn take_from_disk(&mut self, output: usize, mut write: impl FnMut(&RecordBatch) -> Result<()>) -> Result<()> {
        let Some(scratch) = &self.scratch else { return Ok(()) };
        // An encoder pays for each batch and column, so short slices are joined first.
        let (mut slices, mut share) = (Vec::<RecordBatch>::new(), 0);
        let mut flush = |slices: &mut Vec<RecordBatch>| match &std::mem::take(slices)[..] {
            [] => Ok(()),
            all @ [first, ..] => write(&concat_batches(first.schema_ref(), all)?),
        };
        for run in &mut self.runs {
            let mut wanted = run.outputs.pop_front_if(|(next, _)| *next == output).map_or(0, |(_, rows)| rows);
            while wanted > 0 {
                let piece = run.current.take().map_or_else(|| decode(scratch, run.pieces.pop_front()), Ok)?;
                let count = wanted.min(piece.num_rows());
                run.current = (count < piece.num_rows()).then(|| piece.slice(count, piece.num_rows() - count));
                slices.push(piece.slice(0, count));
                wanted -= count;
                // A slice keeps its whole piece in memory, which costs nothing more while the run still needs it.
                share += if run.current.is_none() { PIECE_BYTES } else { 0 };
                if share >= GATHERED_BYTES || slices.iter().map(RecordBatch::num_rows).sum::<usize>() >= MAX_BATCH_ROWS
                {
                    share = flush(&mut slices).map(|()| 0)?;
                }
            }
        }
        flush(&mut slices)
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

fn encode(batch: &RecordBatch) -> Result<Vec<u8>> {
    let options = IpcWriteOptions::try_new(16, false, MetadataVersion::V5)?;
    let mut writer = StreamWriter::try_new_with_options(Vec::new(), batch.schema_ref(), options)?;
    writer.write(batch)?;
    Ok(writer.into_inner()?)
}

fn decode(scratch: &Scratch, piece: Option<Piece>) -> Result<RecordBatch> {
    let lost = || Error::misuse("Rows that waited on disk are missing.");
    let bytes = scratch.get(piece.ok_or_else(lost)?)?;
    Ok(StreamReader::try_new(&bytes[..], None)?.next().ok_or_else(lost)??)
}
