//! Sorts a task's new values into runs.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Int64Array, RecordBatch};
use arrow_ipc::writer::{IpcWriteOptions, StreamWriter};
use arrow_ipc::{CompressionType, MetadataVersion};
use arrow_schema::SchemaRef;
use arrow_select::interleave::interleave_record_batch;
use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Content, PatchRun, Patches, Patching};
use crate::data::layout::{FileKind, Layout, Target};
use crate::data::not_null;
use crate::protocol::arrow::to_arrow_schema;
use crate::protocol::schema::{DataType, Field, StructType};
use crate::storage::{Upload, Visibility};
use crate::{Error, Result};

const BATCH_BYTES: usize = 1 << 20;
/// Rows that already follow each other in stretches this long are not gathered.
const LONG_STRETCH_ROWS: usize = 256;

/// A row that waits, in the order in which it is written.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    file: u32,
    position: u64,
    batch: u32,
    row: u32,
}

struct OpenRun {
    file: u32,
    first_position: u64,
    last_position: u64,
    rows: u64,
    /// Where it begins among all that was encoded.
    start: u64,
    stream: StreamWriter<Vec<u8>>,
}

/// Dropping it before [`PatchWriter::finish`] deletes what it wrote.
pub struct PatchWriter {
    target: Target,
    given: StructType,
    /// The positions among `given` of the columns that it keeps, and those as the table defines them.
    kept: (Vec<usize>, StructType),
    schema: SchemaRef,
    waiting: Vec<RecordBatch>,
    waiting_bytes: usize,
    places: Vec<Place>,
    open: Option<OpenRun>,
    runs: Vec<(usize, PatchRun)>,
    name: String,
    upload: Option<Box<dyn Upload>>,
    /// What is encoded and not yet sent, and how much came before that.
    unsent: (Vec<u8>, u64),
    max_inline_bytes: usize,
}

impl PatchWriter {
    /// If all its runs are no longer than `max_inline_bytes`, they do not go to the store.
    pub(crate) fn new(target: Target, patching: &Patching, max_inline_bytes: usize) -> Result<Self> {
        let table = target.definition.clone();
        let pick = |all: &StructType| StructType {
            fields: patching.columns.iter().map(|at| all.fields[*at].clone()).collect(),
        };
        let mut whole = Layout::new(target.clone(), FileKind::MovedRows)?.rows.clone();
        whole.fields.truncate(table.schema.fields.len() + 1);
        let mut stored = pick(&whole);
        let (given, kept) = match patching.takes_whole_rows {
            true => (whole, patching.columns.clone()),
            false => (stored.clone(), (0..patching.columns.len()).collect()),
        };
        stored.fields.push(Field::new("position", DataType::Long));
        Ok(Self {
            name: format!("patch_{}.bin", target.environment.host.new_id()),
            kept: (kept, pick(&table.schema)),
            schema: to_arrow_schema(&stored),
            target,
            given,
            waiting: Vec::new(),
            waiting_bytes: 0,
            places: Vec::new(),
            open: None,
            runs: Vec::new(),
            upload: None,
            unsent: Default::default(),
            max_inline_bytes,
        })
    }

    /// The columns of the values that it takes, under physical names.
    pub fn input(&self) -> &StructType {
        &self.given
    }

    /// Takes the new values of rows, in any order, each with the number of its file and its position there.
    pub fn write(&mut self, files: &Int64Array, positions: &Int64Array, values: &RecordBatch) -> Result<()> {
        if values.num_columns() != self.given.fields.len() || files.len() != values.num_rows() {
            return Err(Error::misuse("The values do not have the columns of the patch."));
        }
        let mut columns: Vec<_> = self.kept.0.iter().map(|at| values.column(*at).clone()).collect();
        not_null::check(&self.kept.1, &columns)?;
        columns.push(Arc::new(positions.clone()));
        let (rows, batch) = (RecordBatch::try_new(self.schema.clone(), columns)?, self.waiting.len() as u32);
        for ((file, position), row) in files.values().iter().zip(positions.values()).zip(0..) {
            let (file, position) = ((*file).try_into().map_err(Error::misuse)?, position.cast_unsigned());
            self.places.push(Place { file, position, batch, row });
        }
        // Sorting the places takes as much room again.
        self.waiting_bytes += rows.get_array_memory_size() + 2 * size_of::<Place>() * rows.num_rows();
        self.waiting.push(rows);
        if self.waiting_bytes > self.target.share_of_memory(8) { self.sort_into_runs() } else { Ok(()) }
    }

    fn sort_into_runs(&mut self) -> Result<()> {
        let (waiting, mut places) = (std::mem::take(&mut self.waiting), std::mem::take(&mut self.places));
        let batch_rows = (BATCH_BYTES * places.len() / std::mem::take(&mut self.waiting_bytes).max(1)).max(1);
        let sources: Vec<&RecordBatch> = waiting.iter().collect();
        // This sort merges the stretches that are in order already, as a scan's are.
        places.sort();
        for of_file in places.chunk_by(|a, b| a.file == b.file) {
            self.target.environment.check_interrupt()?;
            let stretches = || of_file.chunk_by(|a, b| (a.batch, a.row + 1) == (b.batch, b.row));
            if stretches().count() <= of_file.len().div_ceil(LONG_STRETCH_ROWS) {
                stretches().try_for_each(|rows| {
                    self.append(rows[0].file, &sources[rows[0].batch as usize].slice(rows[0].row as usize, rows.len()))
                })?;
                continue;
            }
            for rows in of_file.chunks(batch_rows) {
                let indices: Vec<_> = rows.iter().map(|place| (place.batch as usize, place.row as usize)).collect();
                self.append(rows[0].file, &interleave_record_batch(&sources, &indices)?)?;
            }
        }
        Ok(())
    }

    /// Goes on with the open run if the rows follow it.
    fn append(&mut self, file: u32, rows: &RecordBatch) -> Result<()> {
        let positions = rows.column(rows.num_columns() - 1).as_primitive::<Int64Type>().values();
        let [first_position, last_position] = [0, positions.len() - 1].map(|at| positions[at].cast_unsigned());
        if self.open.as_ref().is_some_and(|run| run.file != file || run.last_position >= first_position) {
            self.end_run();
        }
        let run = match self.open.take() {
            Some(run) => run,
            None => {
                // A near store takes the bytes sooner than they are compressed.
                let compression = self.target.storage.is_distant().then_some(CompressionType::LZ4_FRAME);
                let options =
                    IpcWriteOptions::try_new(16, false, MetadataVersion::V5)?.try_with_compression(compression)?;
                let stream = StreamWriter::try_new_with_options(Vec::new(), &self.schema, options)?;
                OpenRun { file, first_position, last_position, rows: 0, start: self.encoded_bytes(), stream }
            }
        };
        let run = self.open.insert(OpenRun { last_position, rows: run.rows + rows.num_rows() as u64, ..run });
        run.stream.write(rows)?;
        self.unsent.0.append(run.stream.get_mut());
        if self.unsent.0.len() > self.max_inline_bytes.max(BATCH_BYTES) { self.send() } else { Ok(()) }
    }

    fn encoded_bytes(&self) -> u64 {
        self.unsent.1 + self.unsent.0.len() as u64
    }

    fn end_run(&mut self) {
        if let Some(OpenRun { file, first_position, rows, start, .. }) = self.open.take() {
            let content = Content::Stored(self.name.clone(), start..self.encoded_bytes());
            self.runs.push((file as usize, PatchRun { first_position, rows, content }));
        }
    }

    fn send(&mut self) -> Result<()> {
        let start = || self.target.storage.upload(&self.target.root.join(&self.name), Visibility::Temporary);
        let upload = self.upload.take().map_or_else(start, Ok)?;
        self.upload.insert(upload).write(&self.unsent.0)?;
        self.unsent.1 = self.encoded_bytes();
        self.unsent.0.clear();
        Ok(())
    }

    /// Its runs, for [`Marks::add_patches`](crate::transaction::Marks::add_patches).
    pub fn finish(mut self) -> Result<Patches> {
        self.sort_into_runs()?;
        self.end_run();
        if self.upload.is_some() || self.unsent.0.len() > self.max_inline_bytes {
            self.send()?;
            self.upload.take().map(|upload| upload.finish()).transpose()?;
            return Ok(Patches(self.runs));
        }
        for (_, run) in &mut self.runs {
            if let Content::Stored(_, range) = &run.content {
                let bytes = &self.unsent.0[range.start as usize..range.end as usize];
                run.content = Content::Inline(BASE64_STANDARD.encode(bytes));
            }
        }
        Ok(Patches(self.runs))
    }
}
