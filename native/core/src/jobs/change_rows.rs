//! Changes the rows of files, for DELETE, UPDATE, MERGE and selective overwrites.
//!
//! For each file, a task chooses between a deletion vector and a copy by what each costs. Rows that stay never leave the core.

use std::collections::VecDeque;
use std::sync::Arc;

use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use super::copier::{Copier, Method};
use super::work::{Context, Traffic, Work, pack, total_size};
use crate::data::deletion_vector::{self, VectorWriter};
use crate::data::{Fetched, FileKind, FileReader, Layout, Patch, PatchRun, Target, Written};
use crate::protocol::Definition;
use crate::protocol::actions::Add;
use crate::skipping::statistics::{row_count, widened_for_deletes};
use crate::storage::REQUESTS_AT_ONCE;
use crate::transaction::{Fates, FileMarks};
use crate::{Error, Result, parallel};

/// Opening a file costs about as much as copying this many bytes.
const FILE_OVERHEAD_BYTES: i64 = 1 << 20;
const MAX_LIGHT_BYTES: i64 = 4 << 20;
/// Each task leaves files of its own for the change feed, and for rows that a vector moves.
const MIN_TASK_BYTES_WITH_OWN_FILES: i64 = 32 << 20;
const MAX_TASK_BYTES: i64 = 128 << 20;
/// Writing a deletion vector costs about as much as copying this many bytes.
const VECTOR_BYTES: i64 = 16 << 10;
/// Reading a row out of a file costs about as much as copying this many, since its pages are decoded for it.
const BYTES_PER_ROW_READ: i64 = 256 << 10;
/// If no more than one in so many of a file's rows stay, to copy them costs less than one query that skips the others.
const SPARSE_FILE_RATIO: u64 = 8;

/// Some files, each once, and the rows that change in each. Their deletion vectors share a file.
#[derive(Serialize, Deserialize)]
pub(crate) struct ChangeRows {
    pub files: Vec<(Add, FileMarks)>,
    pub method: Method,
    /// Of the first files that are read, if [`ChangeRows::fetch`] was called.
    #[serde(skip)]
    pub fetched: VecDeque<Fetched>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ChangedRows {
    /// The files of which no row is left, and those that were copied.
    pub emptied: Vec<Add>,
    pub copied: Vec<Add>,
    /// Each file before and after.
    pub marked: Vec<(Add, Add)>,
    pub written: Written,
    /// The live rows of the files before, and those that their new vectors leave.
    pub rows_in: u64,
    pub rows_left_by_vectors: u64,
    /// How many rows had each fate.
    pub deleted: u64,
    pub updated: u64,
    pub patched: u64,
}

impl Method {
    /// Whether a file gets a copy, as far as the log can tell.
    fn must_copy(&self, add: &Add, marks: &FileMarks) -> bool {
        let is_sparse = recorded_rows(add).is_some_and(|rows| {
            let left = rows.saturating_sub(add.deleted_rows().cast_unsigned().saturating_add(marks.changed_rows()));
            (1..=rows / SPARSE_FILE_RATIO).contains(&left)
        });
        !self.allows_vectors || (is_sparse && add.size >= FILE_OVERHEAD_BYTES && marks.patch.is_empty())
    }

    /// A vector has all columns of the updated rows encoded, and a copy has the assigned columns of all rows.
    /// A vector leaves the file's other rows to other writers, so it also gets the close calls.
    fn prefers_copy(&self, reader: &FileReader, add: &Add, fates: &Fates, names: &[String]) -> bool {
        let share = fates.patched.len() as f64 / reader.rows() as f64;
        let loses_rows = !(fates.deleted.is_empty() && fates.updated.is_empty() && reader.hidden().is_empty());
        fates.patched.len() == reader.rows()
            || (!loses_rows && add.size >= FILE_OVERHEAD_BYTES && share > reader.share_to_encode(names).max(0.5))
    }

    fn reads(&self, table: &Definition, add: &Add, marks: &FileMarks) -> bool {
        marks.changes_rows()
            && (table.properties().change_data_feed() || !marks.patch.is_empty() || self.must_copy(add, marks))
    }

    fn cost(&self, table: &Definition, add: &Add, marks: &FileMarks) -> i64 {
        let patch_bytes = marks.patch.iter().map(PatchRun::bytes).sum::<u64>() as i64;
        let read_bytes = match self.must_copy(add, marks) {
            _ if !self.reads(table, add, marks) => return VECTOR_BYTES,
            true => add.size,
            false => add.size.min(BYTES_PER_ROW_READ.saturating_mul(marks.changed_rows() as i64)),
        };
        read_bytes.saturating_add(FILE_OVERHEAD_BYTES + patch_bytes / 4)
    }
}

impl ChangeRows {
    /// Whether it is so little that the driver may as well do it.
    pub fn is_light(&self, table: &Definition) -> bool {
        self.files.iter().all(|(_, marks)| !marks.is_in_store()) && self.total_cost(table) <= MAX_LIGHT_BYTES
    }

    /// Asks the store for what light work will need, which can be done while the engine is busy.
    pub fn fetch(&self, context: &Context) -> Result<VecDeque<Fetched>> {
        let layout = Layout::new(context.writing()?, FileKind::MovedRows)?;
        Fetched::first_of(&layout, &files_to_read(&self.files, &self.method, &layout.target.definition))
    }

    /// Divides the work among at least `parallelism` tasks, where there is enough.
    pub(super) fn divide(self, table: &Definition, parallelism: usize) -> Vec<Self> {
        let (total, Self { files, method, .. }) = (self.total_cost(table), self);
        let moves_rows = method.allows_vectors && !method.patched_columns.is_empty();
        let has_own_files = moves_rows || table.properties().change_data_feed();
        let least = if has_own_files { MIN_TASK_BYTES_WITH_OWN_FILES } else { FILE_OVERHEAD_BYTES };
        let share = (total / (4 * parallelism) as i64).clamp(least, MAX_TASK_BYTES);
        let tasks = pack(files, share, |(add, marks)| method.cost(table, add, marks)).into_iter();
        tasks.map(|files| Self { files, method: method.clone(), fetched: VecDeque::new() }).collect()
    }

    fn total_cost(&self, table: &Definition) -> i64 {
        self.files.iter().map(|(add, marks)| self.method.cost(table, add, marks)).fold(0, i64::saturating_add)
    }
}

fn files_to_read<'a>(files: &'a [(Add, FileMarks)], method: &Method, table: &Definition) -> Vec<&'a Add> {
    files.iter().filter(|(add, marks)| method.reads(table, add, marks)).map(|(add, _)| add).collect()
}

impl Work for ChangeRows {
    type Output = ChangedRows;
    const READS_ROWS: bool = true;

    fn bytes_read(&self, context: &Context) -> i64 {
        let of_table = |[_, table]: &[Arc<Definition>; 2]| total_size(files_to_read(&self.files, &self.method, table));
        context.definitions.as_ref().map_or(0, of_table)
    }

    fn count(output: &ChangedRows, traffic: &mut Traffic) {
        traffic.rows_read += output.rows_in;
        traffic.add_written(output.written.data.iter().chain(&output.written.changes));
    }

    fn run(self, context: &Context) -> Result<ChangedRows> {
        let (Self { files, method, fetched }, table) = (self, &context.table);
        let mut copier =
            Copier::new(Target { threads: context.threads.min(parallel::cores()), ..context.writing()? }, &method)?;
        let layout = copier.layout.clone();
        let definition = &layout.target.definition;
        let mut readers = FileReader::open_all(&layout, files_to_read(&files, &method, definition), fetched);
        let (mut vectors, mut result) = (VectorWriter::new(table.storage(), &table.root), ChangedRows::default());
        for wave in files.chunks(REQUESTS_AT_ONCE) {
            let threads = if table.storage().is_distant() { REQUESTS_AT_ONCE } else { 1 };
            let positions = table.log.environment.map(threads, wave, |(add, marks)| {
                // A reader brings the old vector along.
                let old = add.deletion_vector.as_deref().filter(|_| !method.reads(definition, add, marks));
                Ok((
                    marks.clone().load(table, method.refuses_repeats)?,
                    deletion_vector::read(old, table.storage(), &table.root)?,
                ))
            })?;
            for ((add, marks), (fates, mut hidden)) in
                wave.iter().zip(positions).filter(|((_, marks), _)| marks.changes_rows())
            {
                let (changed, mut is_copied) = (fates.changed(), false);
                let physical_rows = if method.reads(definition, add, marks) {
                    let reader = readers.next().ok_or_else(|| Error::misuse("A file was not opened."))??;
                    let patch =
                        Patch { runs: &marks.patch, positions: &fates.patched, columns: &method.patched_columns };
                    hidden.clone_from(reader.hidden());
                    is_copied = method.must_copy(add, marks)
                        || method.prefers_copy(&reader, add, &fates, &copier.names(patch.columns));
                    match is_copied {
                        true => copier.copy(&reader, add, &fates, patch)?,
                        false => copier.take_out(&reader, add, &fates, patch)?,
                    }
                    reader.rows()
                } else {
                    rows_of(&layout, add, &(&hidden | &changed))?
                };
                let live_rows = |without: &RoaringTreemap| {
                    physical_rows - physical_rows.checked_sub(1).map_or(0, |last| without.rank(last))
                };
                let gone = &hidden | changed;
                result.rows_in += live_rows(&hidden);
                result.deleted += fates.deleted.len();
                result.updated += fates.updated.len();
                result.patched += fates.patched.len();
                if is_copied {
                    result.copied.push(add.clone());
                } else if live_rows(&gone) == 0 {
                    result.emptied.push(add.clone());
                } else {
                    result.rows_left_by_vectors += live_rows(&gone);
                    result
                        .marked
                        .push((add.clone(), with_vector(&layout.target, &mut vectors, add, &gone, physical_rows)?));
                }
            }
        }
        vectors.finish()?;
        Ok(ChangedRows { written: copier.finish()?, ..result })
    }
}

/// A file of so many `rows` with a vector that hides those that are `gone`.
pub(crate) fn with_vector(
    target: &Target,
    vectors: &mut VectorWriter,
    add: &Add,
    gone: &RoaringTreemap,
    rows: u64,
) -> Result<Add> {
    let stats = widened_for_deletes(add.stats.as_deref(), rows as i64, rows as i64 - add.deleted_rows());
    let vector = vectors.write(gone, || target.environment.host.new_id())?;
    Ok(Add { stats: Some(stats), deletion_vector: Some(Box::new(vector)), ..add.clone() })
}

fn recorded_rows(add: &Add) -> Option<u64> {
    u64::try_from(row_count(add.stats.as_ref()?.as_bytes())?).ok()
}

/// A file is only dropped on its own word: a count in the log may be too low.
pub(crate) fn rows_of(layout: &Arc<Layout>, add: &Add, gone: &RoaringTreemap) -> Result<u64> {
    let leaves_rows = |count: &u64| gone.max().is_some_and(|last| last.max(gone.len()) < *count);
    recorded_rows(add).filter(leaves_rows).map_or_else(|| Ok(FileReader::open(layout, add)?.rows()), Ok)
}
