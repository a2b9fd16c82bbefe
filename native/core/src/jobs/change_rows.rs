//! Takes rows out of files, for DELETE, UPDATE, MERGE and selective overwrites.
//!
//! A task either marks the positions in a deletion vector or copies the file without them, and takes
//! the change feed's old rows from the same read. Rows that stay never leave the core.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::BooleanArray;
use arrow_select::filter::filter_record_batch;
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use super::work::{Context, Work, pack};
use crate::data::deletion_vector::{self, VectorWriter};
use crate::data::{
    ChangeType, Closing, Fetched, FileKind, FileReader, FileWriter, Layout, PartitionedWriter, Target, Written,
};
use crate::protocol::Definition;
use crate::protocol::actions::Add;
use crate::skipping::statistics::{row_count, widened_for_deletes};
use crate::storage::REQUESTS_AT_ONCE;
use crate::transaction::{FileMarks, Going};
use crate::{Error, Result};

/// Opening a file costs about as much as copying this many bytes.
const FILE_OVERHEAD_BYTES: i64 = 1 << 20;
const MAX_LIGHT_BYTES: i64 = 4 << 20;
/// Each task leaves change files of its own, which nothing ever compacts.
const MIN_TASK_BYTES_WITH_FEED: i64 = 32 << 20;
const MAX_TASK_BYTES: i64 = 128 << 20;
/// Writing a deletion vector costs about as much as copying this many bytes.
const VECTOR_BYTES: i64 = 16 << 10;

/// Some files, each once, and the rows that go from each. Their deletion vectors share a file.
#[derive(Serialize, Deserialize)]
pub(crate) struct ChangeRows {
    pub files: Vec<(Add, FileMarks)>,
    pub uses_vectors: bool,
    pub refuses_repeats: bool,
    /// Of the first files, if [`ChangeRows::fetch`] was called.
    #[serde(skip)]
    pub fetched: VecDeque<Fetched>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ChangedRows {
    pub removed: Vec<Add>,
    /// Each file before and after.
    pub marked: Vec<(Add, Add)>,
    pub written: Written,
    /// The live rows of the files before, and those that their new vectors leave.
    pub rows_in: u64,
    pub rows_left_by_vectors: u64,
    /// How many rows had each fate.
    pub deleted: u64,
    pub updated: u64,
}

impl ChangeRows {
    /// Whether it is so little that the driver may as well do it.
    pub fn is_light(&self, table: &Definition) -> bool {
        self.files.iter().all(|(_, marks)| !marks.is_in_store()) && self.total_cost(table) <= MAX_LIGHT_BYTES
    }

    /// Asks the store for what light work will need, which can be done while the engine is busy.
    pub fn fetch(&self, context: &Context) -> Result<VecDeque<Fetched>> {
        let layout = Layout::new(context.writing()?, FileKind::MovedRows)?;
        match self.only_marks(&layout.target.definition) {
            true => Ok(VecDeque::new()),
            false => Fetched::first_of(&layout, &files_losing_rows(&self.files)),
        }
    }

    /// Divides the work among at least `parallelism` tasks, where there is enough.
    pub(super) fn divide(self, table: &Definition, parallelism: usize) -> Vec<Self> {
        let (only_marks, Self { uses_vectors, refuses_repeats, .. }) = (self.only_marks(table), &self);
        let (uses_vectors, refuses_repeats) = (*uses_vectors, *refuses_repeats);
        let least = if table.properties().change_data_feed() { MIN_TASK_BYTES_WITH_FEED } else { FILE_OVERHEAD_BYTES };
        let share = (self.total_cost(table) / (4 * parallelism) as i64).clamp(least, MAX_TASK_BYTES);
        let tasks = pack(self.files, share, |(add, _)| cost(add, only_marks)).into_iter();
        tasks.map(|files| Self { files, uses_vectors, refuses_repeats, fetched: VecDeque::new() }).collect()
    }

    fn total_cost(&self, table: &Definition) -> i64 {
        self.files.iter().map(|(add, _)| cost(add, self.only_marks(table))).fold(0, i64::saturating_add)
    }

    fn only_marks(&self, table: &Definition) -> bool {
        self.uses_vectors && !table.properties().change_data_feed()
    }
}

fn cost(add: &Add, only_marks: bool) -> i64 {
    if only_marks { VECTOR_BYTES } else { add.size.saturating_add(FILE_OVERHEAD_BYTES) }
}

fn files_losing_rows(files: &[(Add, FileMarks)]) -> Vec<&Add> {
    files.iter().filter(|(_, marks)| marks.loses_rows()).map(|(add, _)| add).collect()
}

impl Work for ChangeRows {
    type Output = ChangedRows;
    const READS_ROWS: bool = true;

    fn run(self, context: &Context) -> Result<ChangedRows> {
        let (target, table) = (context.writing()?, &context.table);
        let only_marks = self.only_marks(&target.definition);
        let mut copier = Copier::new(target, self.uses_vectors)?;
        let layout = copier.rows.clone();
        let mut readers = FileReader::open_all(&layout, files_losing_rows(&self.files), self.fetched);
        let (mut vectors, mut result) = (VectorWriter::new(table.storage(), &table.root), ChangedRows::default());
        for wave in self.files.chunks(REQUESTS_AT_ONCE) {
            let threads = if table.storage().is_distant() { REQUESTS_AT_ONCE } else { 1 };
            let positions = table.log.environment.map(threads, wave, |(add, marks)| {
                // A reader brings the old vector along.
                let old = add.deletion_vector.as_deref().filter(|_| only_marks);
                Ok((
                    marks.clone().load(table, self.refuses_repeats)?,
                    deletion_vector::read(old, table.storage(), &table.root)?,
                ))
            })?;
            for ((add, _), (going, mut hidden)) in
                wave.iter().zip(positions).filter(|((_, marks), _)| marks.loses_rows())
            {
                let marked = &going.deleted | &going.updated;
                let physical_rows = if only_marks {
                    rows_of(&layout, add, &(&hidden | &marked))?
                } else {
                    let reader = readers.next().ok_or_else(|| Error::misuse("A file was not opened."))??;
                    let rows = reader.rows();
                    hidden.clone_from(reader.hidden());
                    copier.split(reader, add, &going).map(|()| rows)?
                };
                let live_rows = |without: &RoaringTreemap| {
                    physical_rows - physical_rows.checked_sub(1).map_or(0, |last| without.rank(last))
                };
                let gone = &hidden | marked;
                result.rows_in += live_rows(&hidden);
                result.deleted += going.deleted.len();
                result.updated += going.updated.len();
                if self.uses_vectors && live_rows(&gone) > 0 {
                    result.rows_left_by_vectors += live_rows(&gone);
                    let rows = physical_rows as i64;
                    let stats = widened_for_deletes(add.stats.as_deref(), rows, rows - add.deleted_rows());
                    let vector = vectors.write(&gone, || table.log.environment.host.new_id())?;
                    result.marked.push((
                        add.clone(),
                        Add { stats: Some(stats), deletion_vector: Some(Box::new(vector)), ..add.clone() },
                    ));
                } else {
                    result.removed.push(add.clone());
                }
            }
        }
        vectors.finish()?;
        Ok(ChangedRows { written: copier.finish()?, ..result })
    }
}

/// A file is only dropped on its own word: a count in the log may be too low.
fn rows_of(layout: &Arc<Layout>, add: &Add, gone: &RoaringTreemap) -> Result<u64> {
    let recorded = add.stats.as_ref().and_then(|stats| u64::try_from(row_count(stats.as_bytes())?).ok());
    let leaves_rows = |count: &u64| gone.max().is_some_and(|last| last.max(gone.len()) < *count);
    recorded.filter(leaves_rows).map_or_else(|| Ok(FileReader::open(layout, add)?.rows()), Ok)
}

/// Writes the copies of files without their marked rows, and the change files of those rows.
struct Copier {
    rows: Arc<Layout>,
    uses_vectors: bool,
    copies: Closing,
    feed: Option<(Arc<Layout>, PartitionedWriter)>,
}

impl Copier {
    fn new(mut target: Target, uses_vectors: bool) -> Result<Self> {
        let has_feed = target.definition.properties().change_data_feed();
        target.memory /= 1 + usize::from(has_feed);
        let feed = has_feed.then(|| Layout::new(target.clone(), FileKind::Changes)).transpose()?;
        let feed = feed.map(|layout| (layout.clone(), PartitionedWriter::new(layout)));
        Ok(Self { rows: Layout::new(target, FileKind::MovedRows)?, uses_vectors, copies: Closing::default(), feed })
    }

    /// Reads a file once: marked rows go to the change feed, and the others to its copy.
    fn split(&mut self, reader: FileReader, add: &Add, going: &Going) -> Result<()> {
        let marked = &going.deleted | &going.updated;
        let wanted = match (self.uses_vectors, &self.feed) {
            (true, _) => marked,
            (false, Some(_)) => reader.live_positions(),
            (false, None) => reader.live_positions() - marked,
        };
        let mut copy = FileWriter::new(self.rows.clone(), add.partition_values.clone());
        let change = |position: &u64| match going.updated.contains(*position) {
            true => Some(ChangeType::UpdatePreimage),
            false => going.deleted.contains(*position).then_some(ChangeType::Delete),
        };
        reader.read(wanted)?.try_for_each(|rows| {
            let (batch, positions) = rows?;
            let Some((layout, writer)) = &mut self.feed else { return copy.write(&batch) };
            let types: Vec<Option<ChangeType>> = positions.iter().map(change).collect();
            let select = |changed: bool| {
                filter_record_batch(
                    &batch,
                    &types.iter().map(|kind| kind.is_some() == changed).collect::<BooleanArray>(),
                )
            };
            writer.write_to(
                &add.partition_values,
                &layout.as_changes(&select(true)?, types.iter().flatten().copied())?,
            )?;
            copy.write(&select(false)?)
        })?;
        self.copies.push(copy)
    }

    fn finish(self) -> Result<Written> {
        Written::closing(self.copies, self.feed.map(|(_, writer)| writer))
    }
}
