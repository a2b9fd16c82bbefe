//! Writes rows in the order of their cells, in bounded memory. Each output takes a run of cells.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;

use super::file_writer::{Closing, FileWriter, WrittenFile};
use super::layout::Layout;
use super::waiting_rows::WaitingRows;
use crate::Result;
use crate::protocol::actions::PartitionValues;

pub(crate) struct OrderedWriter {
    layout: Arc<Layout>,
    partition: Arc<PartitionValues>,
    /// The cells of each output. They follow each other.
    outputs: Vec<Range<usize>>,
    /// About how many bytes of rows it holds.
    memory: usize,
    waiting: WaitingRows,
}

impl OrderedWriter {
    /// It is one of so many `writers` that share the task's memory.
    pub fn new(
        layout: Arc<Layout>,
        partition: Arc<PartitionValues>,
        outputs: Vec<Range<usize>>,
        writers: usize,
    ) -> Self {
        let memory = layout.target.share_of_memory(2 * writers);
        Self {
            waiting: WaitingRows::new(layout.target.environment.clone(), memory),
            layout,
            partition,
            outputs,
            memory,
        }
    }

    /// `cells` has that of each row. Rows in none of its outputs' cells are left out.
    pub fn write(&mut self, batch: &RecordBatch, cells: &[usize]) -> Result<()> {
        let own = self.outputs.first().map_or(0, |first| first.start)..self.outputs.last().map_or(0, |last| last.end);
        let rows = cells.iter().enumerate().filter(|(_, cell)| own.contains(cell));
        self.waiting.push(batch, rows.map(|(row, cell)| (row, cell - own.start)))?;
        if self.waiting.bytes_in_memory() > self.memory { self.waiting.spill() } else { Ok(()) }
    }

    /// The files of each output. It leaves none behind if it fails.
    pub fn finish(mut self) -> Result<Vec<Vec<WrittenFile>>> {
        let (mut closing, first) = (Closing::default(), self.outputs.first().map_or(0, |first| first.start));
        for cells in self.outputs {
            let mut writer = FileWriter::new(self.layout.clone(), self.partition.clone());
            for cell in cells {
                self.waiting.take_from_disk(cell - first, |rows| writer.write(rows))?;
                self.waiting.take_from_memory(cell - first, |rows| writer.write(rows))?;
            }
            closing.push(writer)?;
        }
        closing.finish()
    }
}
