//! What a query asks of each file, bound to its table once for a task.

use std::sync::Arc;

use arrow_schema::{DataType as Arrow, Field, Schema, SchemaRef};

use crate::Result;
use crate::data::agreement;
use crate::data::batch_size::MAX_BATCH_ROWS;
use crate::data::engine_files::FileColumns;
use crate::data::group_reader::Room;
use crate::data::layout::{MIN_TASK_BYTES, leaves_of};
use crate::data::narrowing::Leaf;
use crate::data::options::Reading;
use crate::data::projection::Projection;
use crate::protocol::schema::DataType;
use crate::protocol::{Column, Definition};
use crate::skipping::{Leaders, Predicate, Pruner, RowFilter, TopRows};
use crate::storage::{ParquetFile, ParquetReader, SMALL_FILE_BYTES};

/// From a distant store, smaller requests than this would be mostly waiting.
const MIN_DISTANT_WINDOW_BYTES: usize = 2 << 20;
/// No page lies before the end of the magic number.
const FIRST_PAGE_OFFSET: i64 = 4;

/// What a query wants of a table's files.
pub struct ScanRequest {
    /// The stored columns to read. A struct may have only some of its fields.
    pub columns: FileColumns,
    /// Whether a last column gives each row's position in its file.
    pub wants_positions: bool,
    /// How the engine reads files that leave something open.
    pub reading: Reading,
    /// The table that the next three fields speak of. Without it, they are not used.
    pub table: Option<Arc<Definition>>,
    /// Rows are dropped that do not pass this: whole row groups and pages by their bounds, Bloom filters or
    /// dictionaries, and then single rows.
    pub for_rows: Predicate,
    /// The same, but single rows are not held against it.
    pub for_pruning_alone: Predicate,
    /// Only if the query keeps every row that passes `for_rows`.
    pub top: Option<TopRows>,
    /// Whether what a footer says of a column's values may be relied on.
    pub trusts_statistics: bool,
    /// Whether many files of a distant store are fetched at once, also for the engine.
    pub fetches_ahead: bool,
    /// About how many bytes it may hold.
    pub memory: usize,
    /// The most rows in a batch, unless that is left to the core.
    pub batch_rows: Option<usize>,
}

/// One of the conditions that a row must meet.
pub(super) struct Condition {
    pub filter: RowFilter,
    /// The positions of the top-level columns that it reads.
    pub columns: Vec<usize>,
}

pub(super) struct Plan {
    columns: FileColumns,
    pub reading: Reading,
    pub projection: Arc<Projection>,
    /// That of the batches which are handed over.
    pub output: SchemaRef,
    pub wants_positions: bool,
    pub pruner: Option<Pruner>,
    pub conditions: Vec<Condition>,
    pub trusts_statistics: bool,
    pub fetches_ahead: bool,
    pub room: Room,
}

impl Plan {
    pub fn new(request: ScanRequest) -> Result<(Self, Option<Leaders>)> {
        let ScanRequest { columns, wants_positions, reading, trusts_statistics, fetches_ahead, .. } = request;
        let projection = Arc::new(Projection::new(columns.schema.clone(), columns.maps_by_id));
        let position = wants_positions.then(|| Arc::new(Field::new("position", Arrow::Int64, false)));
        let fields: Vec<_> = projection.arrow.fields().iter().cloned().chain(position).collect();
        let room = Room {
            bytes: request.memory.max(MIN_TASK_BYTES),
            batch_rows: request.batch_rows.unwrap_or(MAX_BATCH_ROWS).max(1),
            row_leaves: leaves_of(&columns.schema) + 1,
        };
        let mut plan = Self {
            columns,
            reading,
            projection,
            output: Arc::new(Schema::new(fields)),
            wants_positions,
            pruner: None,
            conditions: Vec::new(),
            trusts_statistics,
            fetches_ahead,
            room,
        };
        let Some(table) = request.table else { return Ok((plan, None)) };
        let mut is_exact = true;
        for part in request.for_rows.conjuncts() {
            let filter = RowFilter::generous(part, &table, |column| plan.position_of(column).is_some())?;
            is_exact &= filter.is_exact();
            let columns: Vec<usize> = filter.columns().iter().filter_map(|column| plan.position_of(column)).collect();
            // A condition that is false of every row, such as an empty OR, reads no column and is left to the engine.
            is_exact &= !columns.is_empty();
            plan.conditions.extend((!columns.is_empty()).then_some(Condition { filter, columns }));
        }
        let both = Predicate::And(vec![request.for_rows, request.for_pruning_alone]);
        let pruner = trusts_statistics.then(|| Pruner::new(&both, &table)).transpose()?;
        plan.pruner = pruner.filter(|pruner| !pruner.columns().is_empty());
        let leaders = request.top.filter(|_| is_exact).and_then(|top| Leaders::new(top, &table));
        let leaders = leaders.filter(|leaders| plan.position_of(&leaders.column).is_some());
        Ok((plan, leaders))
    }

    /// That of the top-level column which holds this one, if that is read.
    pub fn position_of(&self, column: &Column) -> Option<usize> {
        let position = self.columns.schema.fields.iter().position(|field| field.name == column.physical[0])?;
        (*column.data_type() != DataType::Void && self.projection.only(&column.physical).is_some()).then_some(position)
    }

    /// `None` unless the footer's figures for a column can be used.
    pub fn leaf_of(&self, file: &ParquetFile, column: &Column) -> Option<Leaf> {
        let is_usable = self.trusts_statistics && column.data_type().is_primitive();
        Leaf::find(file, column, &is_usable.then(|| self.projection.only(&column.physical))??)
    }

    /// Whether the core reads a file, and not the engine.
    pub fn takes(&self, ParquetReader { file, .. }: &ParquetReader, is_distant: bool) -> bool {
        // Where its offsets are odd, readers disagree on which split a row group belongs to.
        let is_regular = |group: usize| {
            let chunks = file.metadata().row_group(group).columns();
            file.rows_in(group) == 0
                || chunks.iter().all(|chunk| {
                    let first = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
                    (FIRST_PAGE_OFFSET..=chunk.data_page_offset()).contains(&first) && chunk.compressed_size() >= 0
                })
        };
        !self.reading.by_engine
            && agreement::check(file, &self.columns, &self.reading).is_ok()
            && file.row_groups().all(is_regular)
            && !(is_distant && self.needs_small_windows(file))
    }

    /// The engine then does better, since it holds a whole row group in its own memory.
    fn needs_small_windows(&self, file: &ParquetFile) -> bool {
        let (leaves, room) = (self.projection.leaves(file), self.room.bytes / 2);
        let bytes = |group| {
            leaves.iter().map(|leaf| file.chunk(group, *leaf).compressed_size() as usize).fold(0, usize::saturating_add)
        };
        room / leaves.len().max(1) < MIN_DISTANT_WINDOW_BYTES
            && file.row_groups().any(|group| bytes(group) > room.max(SMALL_FILE_BYTES as usize))
    }
}
