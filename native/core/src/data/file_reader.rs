//! Reads a data file of any age as rows of the table.
//!
//! The rows are those that a query shows. The core decodes a file only where it is known to agree
//! with the engine, and has the engine read any other.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, BooleanArray, Int64Array, RecordBatch};
use arrow_select::filter::filter_record_batch;
use roaring::RoaringTreemap;

use super::batch_size::MAX_BATCH_ROWS;
use super::conform::Conformer;
use super::engine_files::EngineRows;
use super::group_reader::{GroupReader, Positions, Room, mask_of, miscounted};
use super::layout::{FileKind, Layout, Target};
use super::projection::Projection;
use super::{agreement, deletion_vector};
use crate::protocol::actions::Add;
use crate::protocol::arrow::array_of;
use crate::protocol::row_tracking::{Formula, RowTracking};
use crate::protocol::schema::StructType;
use crate::protocol::{Location, partition};
use crate::storage::{ParquetReader, REQUESTS_AT_ONCE};
use crate::{Error, ErrorKind, Result};

/// A data file whose footer has been read.
#[derive(Clone)]
pub struct FileReader {
    layout: Arc<Layout>,
    add: Add,
    location: Location,
    /// The error is why the engine has to read it.
    file: Result<ParquetReader, &'static str>,
    rows: u64,
    hidden: RoaringTreemap,
    /// The physical names of the top-level columns to decode, unless all are.
    only: Option<Vec<String>>,
}

/// Batches with the columns of the reader's layout, each with its rows' positions in the file. It ends after an error.
pub struct FileRows {
    reader: FileReader,
    wanted: RoaringTreemap,
    /// The rows before this position have been handed over.
    next: u64,
    source: Source,
}

enum Source {
    Core(Box<Decoding>),
    /// The rows, and the position of the next one.
    Engine(EngineRows, u64),
    Done,
}

#[derive(Default)]
struct Decoding {
    next_group: usize,
    /// The position of that group's first row.
    start: u64,
    /// The rest of the group before it, and the positions of those rows.
    open: Option<(GroupReader, Positions)>,
}

/// What has to be asked of the store before a file's rows can be read. Any thread may do that.
pub(crate) struct Fetched {
    footer: Result<ParquetReader>,
    hidden: RoaringTreemap,
}

impl Fetched {
    fn of(layout: &Layout, add: &Add) -> Result<Self> {
        let Target { environment, storage, root, .. } = &layout.target;
        let (location, identity) = (root.resolve(&add.path), (add.size.max(0) as u64, add.modification_time));
        let footer = match ParquetReader::open((environment, storage), &location, identity, Arc::default()) {
            Err(error) if error.kind != ErrorKind::Corrupt => return Err(error),
            read_or_damaged => read_or_damaged,
        };
        Ok(Self { footer, hidden: deletion_vector::read(add.deletion_vector.as_deref(), &**storage, root)? })
    }

    /// That of the first few files, as many as are worth asking for at once.
    pub(crate) fn first_of(layout: &Layout, files: &[&Add]) -> Result<VecDeque<Self>> {
        let (target, mut bytes) = (&layout.target, 0);
        let count = if target.storage.is_distant() { REQUESTS_AT_ONCE } else { 1 };
        let has_room = |add: &&&Add| {
            let had_room = bytes < target.share_of_memory(8) as u64;
            bytes += ParquetReader::first_fetch(&*target.storage, add.size.max(0) as u64);
            had_room
        };
        let first = files.iter().take(count).take_while(has_room);
        target.environment.map(count, first, |add| Self::of(layout, add)).map(VecDeque::from)
    }
}

impl FileReader {
    /// Reads the footer and the deletion vector of a file of the layout's table.
    pub fn open(layout: &Arc<Layout>, add: &Add) -> Result<Self> {
        Self::new(layout, add, Fetched::of(layout, add)?)
    }

    /// Opens each in turn. `fetched` is what the caller already has of the first ones.
    pub(crate) fn open_all<'a>(
        layout: &'a Arc<Layout>,
        files: Vec<&'a Add>,
        mut fetched: VecDeque<Fetched>,
    ) -> impl Iterator<Item = Result<Self>> + 'a {
        (0..files.len()).map(move |at| {
            if fetched.is_empty() {
                fetched = Fetched::first_of(layout, &files[at..])?;
            }
            Self::new(layout, files[at], fetched.pop_front().ok_or_else(|| Error::misuse("A file was not fetched."))?)
        })
    }

    fn new(layout: &Arc<Layout>, add: &Add, Fetched { footer, hidden }: Fetched) -> Result<Self> {
        let (target, location) = (&layout.target, layout.target.root.resolve(&add.path));
        let file = Err("the core cannot read its footer");
        let mut reader = Self { layout: layout.clone(), add: add.clone(), location, file, rows: 0, hidden, only: None };
        match footer {
            Ok(opened) => {
                reader.rows = opened.file.row_groups().map(|group| opened.file.rows_in(group) as u64).sum();
                reader.file = agreement::check(&opened.file, &layout.read, &target.options.reading).map(|()| opened);
            }
            Err(error) if reader.may_ask_engine(&error) => {
                let counts = reader.engine_rows()?.map(|batch| Ok(batch?.num_rows() as u64));
                reader.rows = counts.sum::<Result<_>>()?;
            }
            Err(error) => return Err(error),
        }
        Ok(reader)
    }

    /// Lets it give nulls for all of the table's top-level columns but those with these physical names.
    pub(crate) fn decoding_only<'a>(self, columns: impl IntoIterator<Item = &'a String>) -> Self {
        Self { only: Some(columns.into_iter().cloned().collect()), ..self }
    }

    /// False if the engine has to.
    pub(crate) fn is_read_by_core(&self) -> bool {
        self.file.is_ok()
    }

    pub(super) fn layout(&self) -> &Layout {
        &self.layout
    }

    /// `None` if the engine has to read it.
    pub(super) fn parquet(&self) -> Option<&ParquetReader> {
        self.file.as_ref().ok()
    }

    /// How many rows the file holds, deleted ones included.
    pub(crate) fn rows(&self) -> u64 {
        self.rows
    }

    /// Every position but those in `excluded`.
    pub(crate) fn positions_without(&self, excluded: &RoaringTreemap) -> RoaringTreemap {
        let mut positions = RoaringTreemap::new();
        positions.insert_range(0..self.rows);
        positions - excluded
    }

    /// The positions in the file's deletion vector.
    pub(crate) fn hidden(&self) -> &RoaringTreemap {
        &self.hidden
    }

    /// The positions that the file's deletion vector leaves.
    pub(crate) fn live_positions(&self) -> RoaringTreemap {
        self.positions_without(&self.hidden)
    }

    /// The rows that the file's deletion vector leaves, in order.
    pub fn read_live(self) -> Result<FileRows> {
        let live = self.live_positions();
        self.read(live)
    }

    /// The rows at these positions, in order.
    pub(crate) fn read(self, wanted: RoaringTreemap) -> Result<FileRows> {
        self.layout.target.environment.reads.count(self.file.is_ok());
        if wanted.max().is_some_and(|last| last >= self.rows) {
            return Err(miscounted(&self.location));
        }
        let source =
            if self.file.is_ok() { Source::Core(Box::default()) } else { Source::Engine(self.engine_rows()?, 0) };
        Ok(FileRows { reader: self, wanted, next: 0, source })
    }

    /// What the core cannot decode may be an oddity that the engine reads, or damage that it refuses too.
    fn may_ask_engine(&self, error: &Error) -> bool {
        error.kind == ErrorKind::Corrupt && self.layout.target.engine_files.is_some()
    }

    fn engine_rows(&self) -> Result<EngineRows> {
        let reason = self.file.as_ref().err().unwrap_or(&"the core cannot decode it");
        let engine = self.layout.target.engine_files(&format!("read {}", self.location), reason)?;
        engine.read(&self.location, self.add.size.max(0) as u64, &self.layout.read)
    }

    fn decode(&self, state: &mut Decoding, wanted: &RoaringTreemap) -> Result<Option<(RecordBatch, Vec<u64>)>> {
        let reader = self.file.as_ref().map_err(|reason| Error::misuse(*reason))?;
        let (file, layout) = (&reader.file, &self.layout);
        loop {
            if let Some((rows, positions)) = &mut state.open {
                if let Some(batch) = rows.next()? {
                    let (conformer, positions) =
                        (Conformer { by_id: layout.read.maps_by_id }, positions.take(batch.num_rows()));
                    return Ok(Some((self.complete(&conformer, &batch, &positions)?, positions)));
                }
                state.open = None;
            }
            if state.next_group == file.metadata().num_row_groups() {
                return Ok(None);
            }
            let (group, start) = (state.next_group, state.start);
            (state.next_group, state.start) = (group + 1, start + file.rows_in(group) as u64);
            let rows = mask_of(wanted, start..state.start);
            if rows.count_set_bits() > 0 {
                let bytes = layout.target.share_of_memory(1);
                let room = Room { bytes, batch_rows: MAX_BATCH_ROWS, row_leaves: layout.leaves };
                let opened = GroupReader::open(reader, (group, &self.projection().leaves(file)), &rows, room)?;
                state.open = Some((opened, Positions { next: start, rows }));
            }
        }
    }

    fn projection(&self) -> Projection {
        let fields = self.layout.read.schema.fields.iter();
        let fields = fields.filter(|field| self.only.as_ref().is_none_or(|only| only.contains(&field.name)));
        Projection::new(StructType { fields: fields.cloned().collect() }, self.layout.read.maps_by_id)
    }

    /// Adds what the log knows to what the file holds.
    fn complete(&self, conformer: &Conformer, batch: &RecordBatch, positions: &[u64]) -> Result<RecordBatch> {
        let (layout, target, table) = (&self.layout, &self.layout.target, &self.layout.target.definition);
        let conformed = conformer.batch(batch, &layout.rows, &layout.rows_arrow);
        let conformed =
            conformed.map_err(|cause| Error::corrupt(&self.location, cause.message.as_str()).caused_by(cause))?;
        let mut columns = conformed.columns().to_vec();
        for (column, at) in
            table.partition_columns.iter().filter_map(|column| Some((column, table.position(&column.field.name)?)))
        {
            let text = partition::text(&self.add.partition_values, column.physical_name());
            let parse =
                |text| target.environment.partition_value(column.data_type(), text, &target.options.reading.time_zone);
            let value = text.map(parse).transpose()?.flatten();
            columns[at] = array_of(column.data_type(), std::iter::repeat_n(value.as_ref(), positions.len()));
        }
        if let Some(tracking) = RowTracking::of(table).filter(|_| layout.kind == FileKind::MovedRows) {
            columns.truncate(table.schema.fields.len());
            let numbers = |formula| Arc::new(self.evaluate(formula, &conformed, positions)) as ArrayRef;
            columns.extend([&tracking.row_id, &tracking.commit_version].map(numbers));
        }
        Ok(RecordBatch::try_new(layout.rows_arrow.clone(), columns)?)
    }

    fn evaluate(&self, formula: &Formula, rows: &RecordBatch, positions: &[u64]) -> Int64Array {
        let count = positions.len();
        let same = |value: Option<i64>| {
            value.map_or_else(|| Int64Array::new_null(count), |value| Int64Array::from_value(value, count))
        };
        let fold = |parts: &[Formula], combine: fn(Option<i64>, Option<i64>) -> Option<i64>| {
            let values = parts.iter().map(|part| self.evaluate(part, rows, positions));
            values.reduce(|a, b| a.iter().zip(&b).map(|(a, b)| combine(a, b)).collect()).unwrap_or_else(|| same(None))
        };
        match formula {
            Formula::Stored(name) => {
                let stored = rows.column_by_name(name).and_then(|column| column.as_primitive_opt::<Int64Type>());
                stored.map_or_else(|| same(None), Clone::clone)
            }
            Formula::BaseRowId => same(self.add.base_row_id),
            Formula::DefaultCommitVersion => same(self.add.default_row_commit_version),
            Formula::Position => Int64Array::from_iter_values(positions.iter().map(|position| *position as i64)),
            Formula::Sum(parts) => fold(parts, |a, b| a?.checked_add(b?)),
            Formula::FirstPresent(parts) => fold(parts, Option::or),
        }
    }
}

impl FileRows {
    fn advance(&mut self) -> Result<Option<(RecordBatch, Vec<u64>)>> {
        let (reader, environment) = (&self.reader, &self.reader.layout.target.environment);
        loop {
            environment.check_interrupt()?;
            match &mut self.source {
                Source::Done => return Ok(None),
                Source::Core(state) => match reader.decode(state, &self.wanted) {
                    Err(error) if reader.may_ask_engine(&error) => {
                        environment.tolerate::<()>(Err(error), || "Asking Spark to read a file.".into());
                        self.source = Source::Engine(reader.engine_rows()?, 0);
                    }
                    other => return other,
                },
                Source::Engine(batches, start) => {
                    let Some(batch) = batches.next().transpose()? else {
                        return if *start == reader.rows { Ok(None) } else { Err(miscounted(&reader.location)) };
                    };
                    let all = *start..*start + batch.num_rows() as u64;
                    *start = all.end;
                    let is_wanted = |position: &u64| *position >= self.next && self.wanted.contains(*position);
                    let positions: Vec<u64> = all.clone().filter(is_wanted).collect();
                    if !positions.is_empty() {
                        let selection: BooleanArray = all.map(|position| is_wanted(&position)).collect();
                        let selected = filter_record_batch(&batch, &selection)?;
                        return Ok(Some((reader.complete(&Conformer::by_name(), &selected, &positions)?, positions)));
                    }
                }
            }
        }
    }
}

impl Iterator for FileRows {
    type Item = Result<(RecordBatch, Vec<u64>)>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.advance().transpose();
        match &next {
            Some(Ok((_, positions))) => self.next = positions.last().map_or(self.next, |last| last + 1),
            _ => self.source = Source::Done,
        }
        next
    }
}
