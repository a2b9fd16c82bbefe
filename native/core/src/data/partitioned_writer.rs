//! Routes unsorted rows to one file a partition, in bounded memory and with few files open.
//!
//! Rows wait in their batches until there are enough to be worth encoding. The partitions that have most
//! then get open files. The rows of all others go to disk, and are written at the end, a file at a time.

use std::cmp::Reverse;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_buffer::Buffer;
use foldhash::HashMap;

use super::file_writer::{Closing, FileWriter, WrittenFile};
use super::layout::Layout;
use super::waiting_rows::WaitingRows;
use crate::protocol::Column;
use crate::protocol::actions::PartitionValues;
use crate::protocol::arrow::value_at;
use crate::protocol::partition::NULL_DIRECTORY;
use crate::{Error, ErrorClass, Result};

const MAX_OPEN_FILES: usize = 16;
/// What the encoder of one leaf usually holds.
const ENCODER_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, PartialEq)]
enum Flow {
    Undecided,
    ToFile,
    /// For good, so that its rows keep their order.
    ToDisk,
}

struct Partition {
    writer: FileWriter,
    flow: Flow,
}

/// Dropping it before [`PartitionedWriter::finish`] deletes all that it wrote.
pub(crate) struct PartitionedWriter {
    layout: Arc<Layout>,
    partitions: Vec<Partition>,
    by_raw_key: HashMap<Vec<u8>, usize>,
    /// Several raw keys can have one spelling, as null and the empty string do.
    by_values: HashMap<Arc<PartitionValues>, usize>,
    waiting: WaitingRows,
    /// The partitions that have a file open.
    opened: Vec<usize>,
}

impl PartitionedWriter {
    pub fn new(layout: Arc<Layout>) -> Self {
        let (partitions, by_raw_key, by_values, opened) = Default::default();
        Self {
            waiting: WaitingRows::new(layout.target.environment.clone(), layout.target.share_of_memory(2)),
            layout,
            partitions,
            by_raw_key,
            by_values,
            opened,
        }
    }

    /// For rows of one partition that the caller divides among `outputs` series of files.
    pub fn with_outputs(layout: Arc<Layout>, values: &Arc<PartitionValues>, outputs: usize) -> Self {
        let output = |_| Partition { writer: FileWriter::new(layout.clone(), values.clone()), flow: Flow::Undecided };
        Self { partitions: (0..outputs).map(output).collect(), ..Self::new(layout.clone()) }
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        let table = self.layout.target.definition.clone();
        let position = |column: &Column| table.position(&column.field.name);
        let keys: Vec<&ArrayRef> =
            table.partition_columns.iter().filter_map(position).map(|at| batch.column(at)).collect();
        let routes = self.route(&keys, if keys.is_empty() { 1 } else { batch.num_rows() })?;
        match routes.iter().all(|route| *route == routes[0]) {
            true => self.write_whole(routes[0], batch),
            false => self.write_routed(batch, routes.into_iter().enumerate()),
        }
    }

    /// For rows whose partition the caller knows, and whose values are to stay as they are spelled.
    pub fn write_to(&mut self, values: &Arc<PartitionValues>, batch: &RecordBatch) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        let position = self.position_of(values.clone());
        self.write_whole(position, batch)
    }

    fn write_whole(&mut self, position: usize, batch: &RecordBatch) -> Result<()> {
        if self.waiting.rows_in_memory(position) > 0 || !self.admits(position) {
            return self.write_routed(batch, (0..batch.num_rows()).map(|row| (row, position)));
        }
        self.partitions[position].writer.write(batch)?;
        self.restrain(position)
    }

    /// Writes those rows that `routes` name, each to its output.
    pub fn write_routed(&mut self, batch: &RecordBatch, routes: impl Iterator<Item = (usize, usize)>) -> Result<()> {
        self.waiting.push(batch, routes)?;
        if self.waiting.bytes_in_memory() > self.layout.target.share_of_memory(4) { self.drain() } else { Ok(()) }
    }

    /// The files of each partition or output.
    pub fn finish_outputs(self) -> Result<Vec<Vec<WrittenFile>>> {
        let mut closing = Closing::default();
        let order = self.close_into(&mut closing)?;
        let mut outputs: Vec<_> = order.into_iter().zip(closing.finish()?).collect();
        outputs.sort_unstable_by_key(|(position, _)| *position);
        Ok(outputs.into_iter().map(|(_, files)| files).collect())
    }

    /// Writes the rows that wait, and hands each partition's writer over. Returns the order in which they went.
    pub fn close_into(mut self, closing: &mut Closing) -> Result<Vec<usize>> {
        // The open files go first, so that their memory is free for the others.
        let mut partitions: Vec<_> = self.partitions.into_iter().enumerate().collect();
        partitions.sort_by_key(|(_, partition)| partition.flow != Flow::ToFile);
        let mut order = Vec::new();
        for (position, Partition { mut writer, .. }) in partitions {
            self.waiting.take_from_disk(position, |rows| writer.write(rows))?;
            self.waiting.take_from_memory(position, |rows| writer.write(rows))?;
            closing.push(writer)?;
            order.push(position);
        }
        Ok(order)
    }

    /// The partition of each row.
    fn route(&mut self, keys: &[&ArrayRef], rows: usize) -> Result<Vec<usize>> {
        let readers: Vec<RawKey> = keys.iter().map(|array| RawKey::new(array)).collect();
        let (mut routes, mut key, mut previous) = (Vec::with_capacity(rows), Vec::new(), Vec::new());
        for row in 0..rows {
            key.clear();
            readers.iter().for_each(|reader| reader.append(row, &mut key));
            let known = routes.last().filter(|_| key == previous).or_else(|| self.by_raw_key.get(&key)).copied();
            routes.push(known.map_or_else(|| self.add_partition(&key, keys, row), Ok)?);
            std::mem::swap(&mut key, &mut previous);
        }
        Ok(routes)
    }

    fn add_partition(&mut self, raw_key: &[u8], keys: &[&ArrayRef], row: usize) -> Result<usize> {
        let columns = &self.layout.target.definition.partition_columns;
        let values = columns
            .iter()
            .zip(keys)
            .map(|(column, array)| Ok((column.physical_name().into(), text(column, array, row)?)));
        let position = self.position_of(Arc::new(values.collect::<Result<PartitionValues>>()?));
        self.by_raw_key.insert(raw_key.into(), position);
        Ok(position)
    }

    fn position_of(&mut self, values: Arc<PartitionValues>) -> usize {
        let position = *self.by_values.entry(values.clone()).or_insert(self.partitions.len());
        if position == self.partitions.len() {
            let writer = FileWriter::new(self.layout.clone(), values);
            self.partitions.push(Partition { writer, flow: Flow::Undecided });
        }
        position
    }

    /// Whether a partition's rows go straight to its file. The first time that this is asked decides it.
    fn admits(&mut self, position: usize) -> bool {
        let most = match self.layout.is_written_by_engine() {
            // It holds whole row groups, in memory that is not ours to count.
            true => 1,
            false => {
                (self.layout.target.share_of_memory(4) / (ENCODER_BYTES * self.layout.leaves)).clamp(1, MAX_OPEN_FILES)
            }
        };
        let flow = &mut self.partitions[position].flow;
        if *flow == Flow::Undecided {
            *flow = if self.opened.len() < most { Flow::ToFile } else { Flow::ToDisk };
            self.opened.extend((*flow == Flow::ToFile).then_some(position));
        }
        *flow == Flow::ToFile
    }

    fn drain(&mut self) -> Result<()> {
        let mut busy: Vec<usize> =
            (0..self.partitions.len()).filter(|at| self.waiting.rows_in_memory(*at) > 0).collect();
        busy.sort_by_key(|position| Reverse(self.waiting.rows_in_memory(*position)));
        for position in busy {
            if self.admits(position) {
                self.waiting.take_from_memory(position, |rows| self.partitions[position].writer.write(rows))?;
                self.restrain(position)?;
            }
        }
        self.waiting.spill()
    }

    /// If the encoders of the open files have outgrown their memory, this one's row group ends, and its
    /// later rows go to disk.
    fn restrain(&mut self, position: usize) -> Result<()> {
        let others = self.opened.iter().filter(|at| **at != position);
        let others: usize = others.map(|at| self.partitions[*at].writer.encoder_bytes()).sum();
        let partition = &mut self.partitions[position];
        if others > 0 && others + partition.writer.encoder_bytes() > self.layout.target.share_of_memory(2) {
            partition.flow = Flow::ToDisk;
            partition.writer.end_row_group()?;
        }
        Ok(())
    }
}

fn text(column: &Column, array: &ArrayRef, row: usize) -> Result<Option<String>> {
    let Some(value) = value_at(array, row) else { return Ok(None) };
    match value.format(column.data_type()) {
        Some(text) if !text.is_empty() && text != NULL_DIRECTORY => Ok(Some(text)),
        Some(_) if column.field.nullable => Ok(None),
        Some(_) => Err(super::not_null::violation(&column.logical)),
        None => Err(Error::invalid(
            ErrorClass::OCHRE_INVALID_PARTITION_VALUE,
            format!(
                "A value of the partition column {} is not valid UTF-8, or is a date out of range.",
                column.field.name
            ),
        )),
    }
}

/// Reads a partition column's values as bytes, to tell rows apart without formatting them.
struct RawKey<'a> {
    array: &'a ArrayRef,
    fixed_width: Option<(Buffer, usize)>,
}

impl<'a> RawKey<'a> {
    fn new(array: &'a ArrayRef) -> Self {
        let data = array.to_data();
        let fixed = array.data_type().primitive_width().zip(data.buffers().first());
        Self { array, fixed_width: fixed.map(|(width, values)| (values.slice(data.offset() * width), width)) }
    }

    fn append(&self, row: usize, key: &mut Vec<u8>) {
        key.push(self.array.is_valid(row).into());
        if self.array.is_null(row) {
            return;
        }
        if let Some((values, width)) = &self.fixed_width {
            key.extend_from_slice(&values[row * width..][..*width]);
        } else if let Some(strings) = self.array.as_binary_opt::<i32>() {
            key.extend_from_slice(&strings.value_length(row).to_le_bytes());
            key.extend_from_slice(strings.value(row));
        } else if let Some(flags) = self.array.as_boolean_opt() {
            key.push(flags.value(row).into());
        }
    }
}
