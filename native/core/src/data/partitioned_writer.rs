//! Routes unsorted rows to one file a partition, in bounded memory.
//!
//! Rows wait in their batches until there are enough to be worth encoding. Each partition's share
//! then joins its file's open row group, which is ended early once all of those outgrow their cap.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_buffer::Buffer;
use arrow_select::interleave::interleave_record_batch;
use foldhash::HashMap;

use super::file_writer::{FileWriter, WrittenFile};
use super::layout::Layout;
use crate::protocol::Column;
use crate::protocol::actions::PartitionValues;
use crate::protocol::arrow::value_at;
use crate::protocol::partition::NULL_DIRECTORY;
use crate::{Error, ErrorClass, Result};

const MAX_WAITING_BYTES: usize = 64 << 20;
const MAX_ROW_GROUP_BYTES: usize = 192 << 20;
/// Encoders hold more than they report, so their number is capped too.
const MAX_OPEN_LEAVES: usize = 4096;
/// The engine's writer holds a handle and buffers for as long as its file is open.
const MAX_OPEN_ENGINE_FILES: usize = 32;
const ROWS_PER_WRITE: usize = 8192;

struct Partition {
    writer: FileWriter,
    /// Batch and row in `waiting`.
    rows: Vec<(usize, usize)>,
    buffered_bytes: usize,
}

/// Dropping it before [`PartitionedWriter::finish`] deletes all that it wrote.
pub(crate) struct PartitionedWriter {
    layout: Arc<Layout>,
    partitions: Vec<Partition>,
    by_raw_key: HashMap<Vec<u8>, usize>,
    /// Several raw keys can have one spelling, as null and the empty string do.
    by_values: HashMap<Arc<PartitionValues>, usize>,
    waiting: Vec<RecordBatch>,
    waiting_bytes: usize,
    buffered_bytes: usize,
    open_row_groups: usize,
}

impl PartitionedWriter {
    pub fn new(layout: Arc<Layout>) -> Self {
        Self {
            layout,
            partitions: Vec::new(),
            by_raw_key: HashMap::default(),
            by_values: HashMap::default(),
            waiting: Vec::new(),
            waiting_bytes: 0,
            buffered_bytes: 0,
            open_row_groups: 0,
        }
    }

    /// For rows of one partition that the caller divides among `outputs` series of files.
    pub fn with_outputs(layout: Arc<Layout>, values: &Arc<PartitionValues>, outputs: usize) -> Self {
        let output = |_| Partition {
            writer: FileWriter::new(layout.clone(), values.clone()),
            rows: Vec::new(),
            buffered_bytes: 0,
        };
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
        if routes.iter().all(|route| *route == routes[0]) && self.partitions[routes[0]].rows.is_empty() {
            self.partitions[routes[0]].writer.write(batch)?;
            return self.account(routes[0]);
        }
        self.write_routed(batch, routes.into_iter().enumerate())
    }

    /// Writes those rows that `routes` name, each to its output.
    pub fn write_routed(&mut self, batch: &RecordBatch, routes: impl Iterator<Item = (usize, usize)>) -> Result<()> {
        for (row, route) in routes {
            self.partitions[route].rows.push((self.waiting.len(), row));
        }
        self.waiting_bytes += batch.get_array_memory_size() + 16 * batch.num_rows();
        self.waiting.push(batch.clone());
        if self.waiting_bytes > MAX_WAITING_BYTES { self.drain(false) } else { Ok(()) }
    }

    pub fn finish(self) -> Result<Vec<WrittenFile>> {
        Ok(self.finish_outputs()?.concat())
    }

    /// The files of each partition or output.
    pub fn finish_outputs(mut self) -> Result<Vec<Vec<WrittenFile>>> {
        self.drain(true)?;
        self.partitions.into_iter().map(|partition| partition.writer.finish()).collect()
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
        let values = Arc::new(values.collect::<Result<PartitionValues>>()?);
        let position = *self.by_values.entry(values.clone()).or_insert(self.partitions.len());
        if position == self.partitions.len() {
            let writer = FileWriter::new(self.layout.clone(), values);
            self.partitions.push(Partition { writer, rows: Vec::new(), buffered_bytes: 0 });
        }
        self.by_raw_key.insert(raw_key.into(), position);
        Ok(position)
    }

    fn drain(&mut self, is_last: bool) -> Result<()> {
        let waiting = std::mem::take(&mut self.waiting);
        let batches: Vec<&RecordBatch> = waiting.iter().collect();
        self.waiting_bytes = 0;
        for position in 0..self.partitions.len() {
            let partition = &mut self.partitions[position];
            if partition.rows.is_empty() && !is_last {
                continue;
            }
            self.layout.target.environment.check_interrupt()?;
            for rows in std::mem::take(&mut partition.rows).chunks_mut(ROWS_PER_WRITE) {
                // Interleaving costs as much as it is given batches, so it gets only those in use.
                let mut used: Vec<usize> = Vec::new();
                for (batch, _) in rows.iter_mut() {
                    used.extend(Some(*batch).filter(|batch| used.last() != Some(batch)));
                    *batch = used.len() - 1;
                }
                let used: Vec<&RecordBatch> = used.into_iter().map(|batch| batches[batch]).collect();
                partition.writer.write(&interleave_record_batch(&used, rows)?)?;
            }
            if is_last {
                partition.writer.close_file()?;
            }
            self.account(position)?;
        }
        Ok(())
    }

    /// Takes note of what a partition's row group now holds, and ends it if the total is too much.
    fn account(&mut self, position: usize) -> Result<()> {
        let max_files = if self.layout.is_written_by_engine() { MAX_OPEN_ENGINE_FILES } else { usize::MAX };
        let max_open = (MAX_OPEN_LEAVES / self.layout.stored.fields.len()).clamp(1, max_files);
        let is_shared = self.partitions.len() > 1;
        let partition = &mut self.partitions[position];
        self.buffered_bytes -= partition.buffered_bytes;
        self.open_row_groups -= usize::from(partition.buffered_bytes > 0);
        partition.buffered_bytes = partition.writer.buffered_bytes();
        if self.buffered_bytes + partition.buffered_bytes > MAX_ROW_GROUP_BYTES || self.open_row_groups >= max_open {
            partition.writer.end_row_group()?;
            partition.buffered_bytes = 0;
        }
        if is_shared {
            partition.writer.pause();
        }
        self.buffered_bytes += partition.buffered_bytes;
        self.open_row_groups += usize::from(partition.buffered_bytes > 0);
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
