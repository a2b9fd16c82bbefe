//! The first of two passes over a row group: decodes the filter's columns, and finds the rows that pass.

use std::collections::VecDeque;

use arrow_array::RecordBatch;
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};

use super::plan::Condition;
use crate::Result;
use crate::data::group_reader::{GroupReader, Room, filtered};
use crate::data::projection::Projection;
use crate::skipping::Leaders;
use crate::storage::ParquetReader;

/// If no more than one row in this many fails, copying the others costs more than the engine's own test of it.
const FEW_FAILING: usize = 16;

pub(super) struct FirstPass<'a> {
    pub reader: &'a ParquetReader,
    pub group: usize,
    /// Those that the conditions and the leaders read.
    pub columns: &'a Projection,
    pub conditions: &'a [&'a Condition],
    pub room: Room,
}

pub(super) struct Survivors {
    /// For each row of the group, whether it is one.
    pub rows: BooleanBuffer,
    /// What was decoded of them, unless that is too much to keep.
    pub decoded: Option<VecDeque<RecordBatch>>,
}

impl FirstPass<'_> {
    pub fn run(&self, rows: &BooleanBuffer, mut leaders: Option<&mut Leaders>) -> Result<Survivors> {
        let file = &self.reader.file;
        let mut batches = GroupReader::open(self.reader, (self.group, &self.columns.leaves(file)), rows, self.room)?;
        let (mut verdicts, mut decoded, mut bytes) = (BooleanBufferBuilder::new(rows.len()), Some(VecDeque::new()), 0);
        while let Some(batch) = batches.next()? {
            let batch = self.columns.conform(file, &batch)?;
            let passing = self.passing(&batch, leaders.as_deref_mut())?;
            verdicts.append_buffer(&passing);
            if let Some(kept) = decoded.as_mut().filter(|_| passing.count_set_bits() > 0) {
                let batch = filtered(&batch, passing)?;
                bytes += batch.get_array_memory_size();
                kept.push_back(batch);
            }
            decoded.take_if(|_| bytes > self.room.bytes / 4);
        }
        let survivors = Survivors { rows: among(rows, verdicts.finish()), decoded };
        match leaders {
            Some(leaders) => survivors.still_leading(leaders),
            None => Ok(survivors),
        }
    }

    fn passing(&self, batch: &RecordBatch, leaders: Option<&mut Leaders>) -> Result<BooleanBuffer> {
        let all = BooleanBuffer::new_set(batch.num_rows());
        let mut passing = leaders.as_ref().map_or(Ok(all.clone()), |leaders| leaders.admitted(batch))?;
        for condition in self.conditions {
            if passing.count_set_bits() > 0 {
                passing = &passing & &condition.filter.passing(batch)?;
            }
        }
        match leaders {
            Some(leaders) => {
                leaders.count(batch, &passing)?;
                Ok(&passing & &leaders.admitted(batch)?)
            }
            None if all.len() - passing.count_set_bits() <= all.len() / FEW_FAILING => Ok(all),
            None => Ok(passing),
        }
    }
}

impl Survivors {
    /// Drops the rows that led when they were met, and have been overtaken since.
    fn still_leading(self, leaders: &Leaders) -> Result<Self> {
        let Some(decoded) = &self.decoded else { return Ok(self) };
        let (mut verdicts, mut kept) = (BooleanBufferBuilder::new(0), VecDeque::new());
        for batch in decoded {
            let admitted = leaders.admitted(batch)?;
            verdicts.append_buffer(&admitted);
            kept.extend(Some(filtered(batch, admitted)?).filter(|batch| batch.num_rows() > 0));
        }
        Ok(Self { rows: among(&self.rows, verdicts.finish()), decoded: Some(kept) })
    }
}

/// Those of the chosen `rows` that stay, given a verdict for each of them.
fn among(rows: &BooleanBuffer, verdicts: BooleanBuffer) -> BooleanBuffer {
    if verdicts.len() == rows.len() {
        return verdicts;
    }
    let (mut kept, mut judged) = (BooleanBufferBuilder::new(rows.len()), 0);
    for (start, end) in rows.set_slices() {
        kept.append_n(start - kept.len(), false);
        kept.append_packed_range(
            verdicts.offset() + judged..verdicts.offset() + judged + end - start,
            verdicts.values(),
        );
        judged += end - start;
    }
    kept.append_n(rows.len() - kept.len(), false);
    kept.finish()
}
