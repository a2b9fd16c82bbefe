//! Reads the change feed as Arrow batches.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::{ChangeRange, FileRead, Snapshot};
use crate::Result;
use crate::data::{CHANGE_TYPE_COLUMN, FileKind, FileOptions, FileReader, FileRows, Layout, deletion_vector, retyped};
use crate::protocol::arrow::{array_of, to_caller_schema};
use crate::protocol::schema::{DataType, Field};
use crate::protocol::value::Value;

/// Files up to this size are read whole, one on each core.
const SMALL_FILE_BYTES: i64 = 16 << 20;

/// The rows that [`Snapshot::change_rows`] finds, commit by commit. It ends after an error.
pub struct ChangeRows {
    layout: Arc<Layout>,
    schema: SchemaRef,
    files: VecDeque<FileRead>,
    open: Option<(FileRows, FileRead)>,
    ready: VecDeque<RecordBatch>,
}

impl Snapshot {
    /// The changes in a range, where this snapshot is the latest. Each row has the table's columns, and then
    /// `_change_type`, `_commit_version` and `_commit_timestamp`.
    pub fn change_rows(&self, range: &ChangeRange) -> Result<ChangeRows> {
        let table = self.change_schema(range)?.definition().clone();
        let mut schema = table.schema.clone();
        schema.fields.extend([
            Field::new(CHANGE_TYPE_COLUMN, DataType::String),
            Field::new("_commit_version", DataType::Long),
            Field::new("_commit_timestamp", DataType::Timestamp),
        ]);
        Ok(ChangeRows {
            files: self.changes(range, &table)?.into(),
            layout: Layout::new(self.table.target(table, FileOptions::default()), FileKind::Changes)?,
            schema: to_caller_schema(&schema),
            open: None,
            ready: VecDeque::new(),
        })
    }
}

fn open(layout: &Arc<Layout>, file: &FileRead) -> Result<FileRows> {
    let (reader, target) = (FileReader::open(layout, &file.add)?, &layout.target);
    let mut wanted = reader.live_positions();
    if let Some(only) = &file.only {
        wanted &= deletion_vector::read(Some(only), &*target.storage, &target.root)?;
    }
    reader.read(wanted)
}

/// Adds what the log knows of the file's rows.
fn complete(rows: &RecordBatch, file: &FileRead, schema: &SchemaRef) -> Result<RecordBatch> {
    let same = |data_type, value: Value| array_of(&data_type, std::iter::repeat_n(Some(&value), rows.num_rows()));
    let mut columns = rows.columns().to_vec();
    if let (Some(change), Some(stored)) = (file.change, columns.last_mut()) {
        *stored = same(DataType::String, Value::Bytes(change.name().into()));
    }
    columns.push(same(DataType::Long, Value::Int(file.version)));
    columns.push(same(DataType::Timestamp, Value::Int(file.timestamp.saturating_mul(1000))));
    let columns = columns.iter().zip(schema.fields()).map(|(array, field)| retyped(array, field.data_type()));
    Ok(RecordBatch::try_new(schema.clone(), columns.collect::<Result<_>>()?)?)
}

impl ChangeRows {
    /// That of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// How many files have yet to be opened.
    pub fn files_left(&self) -> usize {
        self.files.len()
    }

    fn advance(&mut self) -> Result<Option<RecordBatch>> {
        let (layout, schema) = (&self.layout, &self.schema);
        loop {
            if let Some(batch) = self.ready.pop_front() {
                return Ok(Some(batch));
            }
            if let Some((rows, file)) = &mut self.open
                && let Some((batch, _)) = rows.next().transpose()?
            {
                return complete(&batch, file, schema).map(Some);
            }
            let next = self.files.iter().take(layout.target.storage.threads());
            let small = next.take_while(|file| file.add.size <= SMALL_FILE_BYTES).count();
            if small > 1 {
                let whole = |file: FileRead| -> Result<Vec<_>> {
                    open(layout, &file)?.map(|rows| complete(&rows?.0, &file, schema)).collect()
                };
                self.ready.extend(layout.target.environment.map(small, self.files.drain(..small), whole)?.concat());
            } else if let Some(file) = self.files.pop_front() {
                self.open = Some((open(layout, &file)?, file));
            } else {
                return Ok(None);
            }
        }
    }
}

impl Iterator for ChangeRows {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.advance().inspect_err(|_| (self.files, self.open) = Default::default()).transpose()
    }
}
