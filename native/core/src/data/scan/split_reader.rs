//! Reads one split, a row group at a time: prunes it, filters it, and decodes what is left.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, RecordBatchOptions};
use arrow_buffer::BooleanBuffer;
use roaring::RoaringTreemap;

use super::ScanCounts;
use super::filtering::{FirstPass, Survivors};
use super::plan::{Condition, Plan};
use crate::Result;
use crate::data::group_reader::{GroupReader, Positions, mask_of, miscounted};
use crate::data::narrowing::{Leaf, Narrowing};
use crate::data::projection::Projection;
use crate::skipping::{Bounds, Leaders, Rank};
use crate::storage::{ParquetFile, ParquetReader};

/// The rows of a file that the log lets a query see.
pub(super) enum Kept {
    AllBut(RoaringTreemap),
    Only(RoaringTreemap),
}

impl Kept {
    fn among(&self, positions: Range<u64>) -> BooleanBuffer {
        match self {
            Self::AllBut(listed) => !&mask_of(listed, positions),
            Self::Only(listed) => mask_of(listed, positions),
        }
    }

    fn drop_rows(&mut self, positions: Range<u64>) {
        match self {
            Self::AllBut(listed) => listed.insert_range(positions),
            Self::Only(listed) => listed.remove_range(positions),
        };
    }

    pub fn listed(self) -> RoaringTreemap {
        let (Self::AllBut(listed) | Self::Only(listed)) = self;
        listed
    }
}

struct Group {
    number: usize,
    positions: Range<u64>,
    reach: Option<Rank>,
}

pub(super) struct SplitReader {
    reader: ParquetReader,
    kept: Kept,
    unread: VecDeque<Group>,
    /// The positions of the row groups that need no more reading.
    finished: Vec<Range<u64>>,
    open: Option<OpenGroup>,
    /// That of each of the pruner's columns.
    pruning_leaves: Vec<Option<Leaf>>,
    /// For each condition that only refuses null, that of its column.
    null_leaves: Vec<Option<Leaf>>,
}

struct OpenGroup {
    positions: Range<u64>,
    chosen: Positions,
    /// How many rows have been handed over and are still counted in `chosen`.
    handed: usize,
    /// The columns that the first pass has decoded, and which of the query's they are.
    early: Option<(VecDeque<RecordBatch>, Vec<bool>)>,
    late_columns: Arc<Projection>,
    late: GroupReader,
    /// What is left of its last batch.
    late_rest: Option<RecordBatch>,
}

/// Engines give a row group to the split that holds its middle byte.
fn middle(file: &ParquetFile, group: usize) -> u64 {
    let chunks = file.metadata().row_group(group).columns();
    let start = chunks.first().map_or(0, |first| first.dictionary_page_offset().unwrap_or(first.data_page_offset()));
    let bytes = chunks.iter().map(|chunk| chunk.compressed_size()).fold(0, i64::saturating_add);
    start.saturating_add(bytes / 2) as u64
}

impl SplitReader {
    pub fn new(reader: ParquetReader, bytes: &Range<u64>, kept: Kept, plan: &Plan, leaders: Option<&Leaders>) -> Self {
        let file = &reader.file;
        let ordering = leaders.and_then(|leaders| Some((leaders, plan.leaf_of(file, &leaders.column)?)));
        let (mut unread, mut start) = (Vec::new(), 0);
        for number in file.row_groups() {
            let positions = start..start + file.rows_in(number) as u64;
            start = positions.end;
            // A middle past the end is damage, which the last split has to meet.
            if !positions.is_empty() && bytes.contains(&middle(file, number).min(file.size() - 1)) {
                let reach = ordering.as_ref().map(|(leaders, leaf)| {
                    let bounds = Bounds::from_extents(leaders.column.data_type(), vec![leaf.in_group(file, number)]);
                    leaders.top.reach(&bounds, 0).0
                });
                unread.push(Group { number, positions, reach });
            }
        }
        unread.sort_by(|a, b| a.reach.cmp(&b.reach));
        let pruned_by = plan.pruner.iter().flat_map(|pruner| pruner.columns());
        let null_leaf = |Condition { filter, .. }: &Condition| {
            plan.leaf_of(file, filter.columns().first().filter(|_| filter.only_refuses_null())?)
        };
        Self {
            pruning_leaves: pruned_by.map(|column| plan.leaf_of(file, column)).collect(),
            null_leaves: plan.conditions.iter().map(null_leaf).collect(),
            reader,
            kept,
            unread: unread.into(),
            finished: Vec::new(),
            open: None,
        }
    }

    pub fn is_done(&self) -> bool {
        self.open.is_none() && self.unread.is_empty()
    }

    /// Gives the next rows, or does one step of the work that comes before them.
    pub fn advance(
        &mut self,
        plan: &Plan,
        leaders: Option<&mut Leaders>,
        counts: &mut ScanCounts,
    ) -> Result<Option<RecordBatch>> {
        if let Some(open) = &mut self.open {
            let rows = open.next(&self.reader.file, plan)?;
            self.finished.extend(self.open.take_if(|_| rows.is_none()).map(|open| open.positions));
            return Ok(rows);
        }
        if let Some(group) = self.unread.pop_front() {
            self.open = self.open_group(&group, plan, leaders, counts)?;
            self.finished.extend(self.open.is_none().then_some(group.positions));
        }
        Ok(None)
    }

    /// What [`Kept`] lists once the rows that have been dealt with are taken out.
    pub fn into_unread(mut self) -> RoaringTreemap {
        if let Some(mut open) = self.open {
            open.chosen.take(open.handed);
            self.finished.push(open.positions.start..open.chosen.next);
        }
        self.finished.into_iter().for_each(|positions| self.kept.drop_rows(positions));
        self.kept.listed()
    }

    /// The rows of a group that nothing but their own values can rule out.
    fn candidates(&self, group: &Group, plan: &Plan, leaders: Option<&Leaders>) -> Result<Option<BooleanBuffer>> {
        if leaders.zip(group.reach.as_ref()).is_some_and(|(leaders, reach)| !leaders.admits(reach)) {
            return Ok(None);
        }
        let rows = self.kept.among(group.positions.clone());
        let rows = match &plan.pruner {
            Some(pruner) => {
                Narrowing { reader: &self.reader, pruner, leaves: &self.pruning_leaves }.narrow(group.number, rows)?
            }
            None => Some(rows),
        };
        Ok(rows.filter(|rows| rows.count_set_bits() > 0))
    }

    /// `None` if none of its rows is wanted.
    fn open_group(
        &self,
        group: &Group,
        plan: &Plan,
        leaders: Option<&mut Leaders>,
        counts: &mut ScanCounts,
    ) -> Result<Option<OpenGroup>> {
        let (file, number) = (&self.reader.file, group.number);
        let rows = self.candidates(group, plan, leaders.as_deref())?;
        let candidates = rows.as_ref().map_or(0, BooleanBuffer::count_set_bits);
        counts.pruned_rows += (file.rows_in(number) - candidates) as u64;
        let Some(mut rows) = rows else { return Ok(None) };

        let may_fail = |leaf: &Option<Leaf>| leaf.as_ref().is_none_or(|leaf| leaf.in_group(file, number).may_have_null);
        let conditions = plan.conditions.iter().zip(&self.null_leaves).filter(|(_, leaf)| may_fail(leaf));
        let conditions: Vec<&Condition> = conditions.map(|(condition, _)| condition).collect();
        let mut is_early = vec![false; plan.projection.schema.fields.len()];
        let ordered_by = leaders.as_ref().and_then(|leaders| plan.position_of(&leaders.column));
        conditions.iter().flat_map(|it| &it.columns).chain(&ordered_by).for_each(|at| is_early[*at] = true);

        let mut early = None;
        if is_early.contains(&true) {
            let columns = &plan.projection.part(|at| is_early[at]);
            let pass =
                FirstPass { reader: &self.reader, group: number, columns, conditions: &conditions, room: plan.room };
            let Survivors { rows: survivors, decoded } = pass.run(&rows, leaders)?;
            counts.filtered_rows += (candidates - survivors.count_set_bits()) as u64;
            (rows, early) = (survivors, decoded.map(|decoded| (decoded, is_early)));
        }
        if rows.count_set_bits() == 0 {
            return Ok(None);
        }
        let late_columns = early
            .as_ref()
            .map_or_else(|| plan.projection.clone(), |(_, is_early)| plan.projection.part(|at| !is_early[at]));
        let late = GroupReader::open(&self.reader, (number, &late_columns.leaves(file)), &rows, plan.room)?;
        let (positions, chosen) = (group.positions.clone(), Positions { next: group.positions.start, rows });
        Ok(Some(OpenGroup { positions, chosen, handed: 0, early, late_columns, late, late_rest: None }))
    }
}

/// Takes the first `count` rows off a batch. What is left of it, if anything, comes second.
fn cut(batch: RecordBatch, count: usize) -> (RecordBatch, Option<RecordBatch>) {
    match batch.num_rows() - count {
        0 => (batch, None),
        left => (batch.slice(0, count), Some(batch.slice(count, left))),
    }
}

impl OpenGroup {
    fn next(&mut self, file: &ParquetFile, plan: &Plan) -> Result<Option<RecordBatch>> {
        let late = match self.late_rest.take() {
            Some(rest) => rest,
            None => {
                let Some(decoded) = self.late.next()? else { return Ok(None) };
                self.late_columns.conform(file, &decoded)?
            }
        };
        let (count, mut columns): (usize, Vec<ArrayRef>) = match &mut self.early {
            None => (late.num_rows(), late.columns().to_vec()),
            // The two passes cut their batches at different rows, and joining those would be a copy.
            Some((batches, is_early)) => {
                let early = batches.pop_front().ok_or_else(|| miscounted(&file.location))?;
                let count = early.num_rows().min(late.num_rows());
                let ((early, early_rest), (late, late_rest)) = (cut(early, count), cut(late, count));
                early_rest.into_iter().for_each(|rest| batches.push_front(rest));
                self.late_rest = late_rest;
                let mut sides = [late.columns().iter(), early.columns().iter()];
                (count, is_early.iter().filter_map(|is_early| sides[usize::from(*is_early)].next().cloned()).collect())
            }
        };
        let mut chosen = self.chosen.clone();
        if plan.wants_positions {
            columns.push(Arc::new(chosen.take(count).into_iter().map(u64::cast_signed).collect::<Int64Array>()));
        }
        let options = RecordBatchOptions::new().with_row_count(Some(count));
        let rows = RecordBatch::try_new_with_options(plan.output.clone(), columns, &options)?;
        (self.chosen, self.handed) = (chosen, if plan.wants_positions { 0 } else { self.handed + count });
        Ok(Some(rows))
    }
}
