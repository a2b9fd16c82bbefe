//! Reads a data file of any age as rows of the table, for writing them again.
//!
//! The rows are those that a query shows. The core decodes a file only where it is known to agree
//! with the engine, and has the engine read any other.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, BooleanArray, Int64Array, RecordBatch};
use arrow_select::filter::filter_record_batch;
use parquet::arrow::arrow_reader::RowSelection;
use roaring::RoaringTreemap;

use super::agreement;
use super::conform::Conformer;
use super::engine_files::EngineRows;
use super::layout::Layout;
use crate::protocol::actions::Add;
use crate::protocol::arrow::array_of;
use crate::protocol::{Location, partition};
use crate::storage::ParquetFile;
use crate::{Error, ErrorKind, Result};

const BATCH_BYTES: i64 = 8 << 20;
const MAX_BATCH_ROWS: i64 = 8192;

pub struct FileReader<'a> {
    layout: &'a Layout,
    add: &'a Add,
    location: Location,
    /// The error is why the engine has to read it.
    file: Result<ParquetFile, &'static str>,
    rows: u64,
}

/// Takes rows as a file has them, and their positions.
type Consume<'c> = &'c mut dyn FnMut(RecordBatch, &[u64]) -> Result<()>;

impl<'a> FileReader<'a> {
    /// `layout` is one for moved rows.
    pub fn open(layout: &'a Layout, add: &'a Add) -> Result<Self> {
        let (target, location) = (&layout.target, layout.target.root.resolve(&add.path));
        let mut reader = Self { layout, add, location, file: Err("the core cannot read its footer"), rows: 0 };
        match ParquetFile::open(&*target.storage, &reader.location, add.size.max(0) as u64) {
            Ok(file) => {
                reader.rows = file.row_groups().map(|group| file.rows_in(group) as u64).sum();
                reader.file = agreement::check(&file, &layout.read, &target.options.reading).map(|()| file);
            }
            Err(error) if reader.may_ask_engine(&error) => {
                let counts = reader.engine_rows()?.map(|batch| Ok(batch?.num_rows() as u64));
                reader.rows = counts.sum::<Result<_>>()?;
            }
            Err(error) => return Err(error),
        }
        Ok(reader)
    }

    /// What the core cannot decode may be an oddity that the engine reads, or damage that it refuses too.
    fn may_ask_engine(&self, error: &Error) -> bool {
        error.kind == ErrorKind::Corrupt && self.layout.target.engine_files.is_some()
    }

    /// How many rows the file holds, deleted ones included.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// Every position but those in `excluded`.
    pub fn positions_without(&self, excluded: &RoaringTreemap) -> RoaringTreemap {
        let mut positions = RoaringTreemap::new();
        positions.insert_range(0..self.rows);
        positions - excluded
    }

    /// Passes the rows at `wanted` to `consume` in order, each batch with its rows' positions.
    pub fn read(
        &self,
        wanted: &RoaringTreemap,
        mut consume: impl FnMut(RecordBatch, &[u64]) -> Result<()>,
    ) -> Result<()> {
        let environment = &self.layout.target.environment;
        environment.reads.count(self.file.is_ok());
        if wanted.max().is_some_and(|last| last >= self.rows) {
            return Err(self.miscounted());
        }
        let mut next = 0;
        if let Ok(file) = &self.file {
            let (conformer, mut is_consuming) = (Conformer { by_id: self.layout.read.maps_by_id }, false);
            let outcome = self.decode(file, &conformer, wanted, &mut |batch, positions| {
                let rows = self.complete(&conformer, &batch, positions)?;
                is_consuming = true;
                consume(rows, positions)?;
                (next, is_consuming) = (positions.last().map_or(next, |last| last + 1), false);
                Ok(())
            });
            match outcome {
                Err(error) if !is_consuming && self.may_ask_engine(&error) => {
                    environment.tolerate::<()>(Err(error), || "Asking Spark to read a file.".into());
                }
                other => return other,
            }
        }
        let mut start = 0;
        for batch in self.engine_rows()? {
            environment.check_interrupt()?;
            let batch = batch?;
            let all = start..start + batch.num_rows() as u64;
            let is_wanted = |position: &u64| *position >= next && wanted.contains(*position);
            let positions: Vec<u64> = all.clone().filter(is_wanted).collect();
            if !positions.is_empty() {
                let selection: BooleanArray = all.clone().map(|position| is_wanted(&position)).collect();
                let selected = filter_record_batch(&batch, &selection)?;
                consume(self.complete(&Conformer::by_name(), &selected, &positions)?, &positions)?;
            }
            start = all.end;
        }
        if start == self.rows { Ok(()) } else { Err(self.miscounted()) }
    }

    fn engine_rows(&self) -> Result<EngineRows> {
        let reason = self.file.as_ref().err().unwrap_or(&"the core cannot decode it");
        let engine = self.layout.target.engine_files(&format!("read {}", self.location), reason)?;
        engine.read(&self.location, self.add.size.max(0) as u64, &self.layout.read)
    }

    fn decode(
        &self,
        file: &ParquetFile,
        conformer: &Conformer,
        wanted: &RoaringTreemap,
        consume: Consume<'_>,
    ) -> Result<()> {
        let (target, leaves) = (&self.layout.target, self.leaves_in_use(file, conformer));
        target.storage.verify(&self.location)?;
        let (mut remaining, mut start) = (wanted.iter().peekable(), 0);
        for group in file.row_groups() {
            let rows = file.rows_in(group);
            let end = start + rows as u64;
            let positions: Vec<u64> = std::iter::from_fn(|| remaining.next_if(|position| *position < end)).collect();
            if !positions.is_empty() {
                let offsets = positions
                    .chunk_by(|a, b| a + 1 == *b)
                    .map(|run| (run[0] - start) as usize..(run[0] - start) as usize + run.len());
                let selection = (positions.len() < rows).then(|| RowSelection::from_consecutive_ranges(offsets, rows));
                let mut unread = positions.as_slice();
                for batch in file.read(&*target.storage, group, &leaves, selection, batch_rows(file, group))? {
                    target.environment.check_interrupt()?;
                    let batch = batch?;
                    let taken = unread.split_off(..batch.num_rows()).ok_or_else(|| self.miscounted())?;
                    consume(batch, taken)?;
                }
                if !unread.is_empty() {
                    return Err(self.miscounted());
                }
            }
            start = end;
        }
        Ok(())
    }

    fn miscounted(&self) -> Error {
        Error::corrupt(&self.location, "it does not hold the rows that its footer or the table's log speak of")
    }

    fn leaves_in_use(&self, file: &ParquetFile, conformer: &Conformer) -> Vec<usize> {
        let present = file.schema().fields();
        let mut is_used = vec![false; present.len()];
        conformer.positions(present, &self.layout.read.schema).into_iter().flatten().for_each(|at| is_used[at] = true);
        let schema = file.declared_schema();
        (0..schema.num_columns()).filter(|leaf| is_used.get(schema.get_column_root_idx(*leaf)) == Some(&true)).collect()
    }

    /// Adds what the log knows to what the file holds.
    fn complete(&self, conformer: &Conformer, batch: &RecordBatch, positions: &[u64]) -> Result<RecordBatch> {
        let (layout, target, table) = (self.layout, &self.layout.target, &self.layout.target.definition);
        let conformed = conformer.batch(batch, &layout.rows, &layout.rows_arrow);
        let mut columns = conformed
            .map_err(|cause| Error::corrupt(&self.location, cause.message.as_str()).caused_by(cause))?
            .columns()
            .to_vec();
        for (column, at) in
            table.partition_columns.iter().filter_map(|column| Some((column, table.position(&column.field.name)?)))
        {
            let text = partition::text(&self.add.partition_values, column.physical_name());
            let parse =
                |text| target.environment.partition_value(column.data_type(), text, &target.options.reading.time_zone);
            let value = text.map(parse).transpose()?.flatten();
            columns[at] = array_of(column.data_type(), std::iter::repeat_n(value.as_ref(), positions.len()));
        }
        if let [ids, versions] = &mut columns[table.schema.fields.len()..] {
            *ids = or_else(ids, |row| Some(self.add.base_row_id? + positions[row] as i64));
            *versions = or_else(versions, |_| self.add.default_row_commit_version);
        }
        Ok(RecordBatch::try_new(layout.rows_arrow.clone(), columns)?)
    }
}

fn batch_rows(file: &ParquetFile, group: usize) -> usize {
    let group = file.metadata().row_group(group);
    // A dictionary can make long strings look short, so their plain size counts where it is known.
    let plain: i64 = group.columns().iter().filter_map(|column| column.unencoded_byte_array_data_bytes()).sum();
    let row_bytes = group.total_byte_size().max(plain) / group.num_rows().max(1);
    (BATCH_BYTES / row_bytes.max(1)).clamp(1, MAX_BATCH_ROWS) as usize
}

fn or_else(stored: &ArrayRef, default: impl Fn(usize) -> Option<i64>) -> ArrayRef {
    let values = stored.as_primitive::<Int64Type>().iter().enumerate();
    Arc::new(values.map(|(row, value)| value.or_else(|| default(row))).collect::<Int64Array>())
}
