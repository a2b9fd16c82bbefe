//! Finds the live files that a filter keeps, a few chunks at a time.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::Array;
use foldhash::HashMap;

use super::Snapshot;
use super::chunk::{Chunk, Source};
use crate::log::{Log, Partitions, Totals};
use crate::protocol::Definition;
use crate::protocol::actions::{Add, PartitionValues, Remove};
use crate::skipping::{Filter, PartitionTest, Pruner};
use crate::{Error, ErrorKind, Result};

/// How many index rows each thread takes on before the results are handed over.
const ROWS_PER_THREAD: usize = 100_000;
/// Fewer rows than this are not worth a thread.
const MIN_ROWS_PER_THREAD: usize = 2_000;

/// A live data file that a scan kept.
#[derive(Clone)]
pub struct ScanFile {
    /// It may lack its statistics; see [`Snapshot::with_statistics`].
    pub add: Arc<Add>,
    /// The rows in the file, deleted ones included, if the log says.
    pub physical_rows: Option<i64>,
    pub(super) chunk: Arc<Chunk>,
    pub(super) row: usize,
}

impl ScanFile {
    /// The rows that its deletion vector leaves, unless the log does not say or contradicts itself.
    pub fn live_rows(&self) -> Option<i64> {
        let (rows, deleted) = (self.physical_rows?, self.add.deleted_rows());
        (0..=rows).contains(&deleted).then(|| rows - deleted)
    }
}

/// A filter bound to a table.
pub(super) struct Selector {
    table: Arc<Definition>,
    pruner: Pruner,
    test: Option<Arc<dyn PartitionTest>>,
    verdicts: HashMap<Arc<PartitionValues>, bool>,
}

fn threads(log: &Log, rows: usize) -> usize {
    log.storage.threads().min(rows / MIN_ROWS_PER_THREAD)
}

impl Selector {
    pub fn new(table: Arc<Definition>, filter: &Filter) -> Result<Self> {
        table.check_types_are_readable()?;
        let pruner = Pruner::new(&filter.predicate, &table)?;
        Ok(Self { table, pruner, test: filter.partitions.clone(), verdicts: HashMap::default() })
    }

    /// For each chunk, the rows that the filter keeps. `is_live` says whether a file in the chunk at
    /// some position is still in the table.
    pub fn select(
        &mut self,
        log: &Log,
        chunks: &[&Arc<Chunk>],
        is_live: impl Fn(usize, &Add) -> bool,
    ) -> Result<Vec<Vec<usize>>> {
        let pruned =
            log.environment.map(threads(log, chunks.iter().map(|chunk| chunk.rows()).sum()), chunks, |chunk| {
                if chunk.rows() == 0 {
                    return Ok((Vec::new(), None));
                }
                let bounds = chunk.bounds(log, &self.table, self.pruner.columns())?;
                let rows: Vec<usize> =
                    (&self.pruner.keep(&bounds, chunk.rows()) & &chunk.is_add(log)?).set_indices().collect();
                let partitions =
                    (self.test.is_some() && !rows.is_empty()).then(|| chunk.partitions(log)).transpose()?;
                Ok((rows, partitions))
            })?;
        let tested = pruned.into_iter().enumerate().map(|(position, (rows, partitions))| {
            let Some(partitions) = partitions else { return Ok(rows) };
            match self.passing(&partitions, &rows) {
                // The test may have failed on a value that the table no longer holds.
                Err(error) if error.kind != ErrorKind::Interrupted => {
                    let files = chunks[position].adds(log, &rows)?.into_iter().zip(&rows);
                    let live: Vec<usize> =
                        files.filter(|(add, _)| is_live(position, add)).map(|(_, row)| *row).collect();
                    if live.len() == rows.len() { Err(error) } else { self.passing(&partitions, &live) }
                }
                other => other,
            }
        });
        tested.collect()
    }

    /// Those of `rows` whose partition passes the engine's test.
    fn passing(&mut self, partitions: &Partitions, rows: &[usize]) -> Result<Vec<usize>> {
        let mut in_use = vec![None; partitions.distinct.len()];
        rows.iter()
            .map(|row| partitions.of_file[*row] as usize)
            .for_each(|at| in_use[at] = Some(&partitions.distinct[at]));
        self.ask(in_use.iter().flatten().copied())?;
        let passes: Vec<bool> =
            in_use.iter().map(|values| values.is_some_and(|values| self.verdicts.get(values) == Some(&true))).collect();
        Ok(rows.iter().copied().filter(|row| passes[partitions.of_file[*row] as usize]).collect())
    }

    fn ask<'a>(&mut self, partitions: impl Iterator<Item = &'a Arc<PartitionValues>>) -> Result<()> {
        let new: Vec<_> = partitions.filter(|values| !self.verdicts.contains_key(*values)).cloned().collect();
        let Some(test) = self.test.as_ref().filter(|_| !new.is_empty()) else { return Ok(()) };
        let verdicts =
            test.matches(&new.iter().map(|values| self.table.partition_tuple(values)).collect::<Vec<_>>())?;
        if verdicts.len() != new.len() {
            return Err(Error::misuse("A partition test gave the wrong number of answers."));
        }
        self.verdicts.extend(new.into_iter().zip(verdicts));
        Ok(())
    }
}

/// Batches of matching files, oldest first.
pub struct Scan {
    snapshot: Snapshot,
    selector: Selector,
    /// Whether to hold the totals against the checksum files. It ends when the filter drops a file.
    checks_totals: bool,
    next_chunk: usize,
    ready: VecDeque<Vec<ScanFile>>,
    found: Totals,
    was_rebuilt: bool,
    is_done: bool,
}

impl Snapshot {
    /// The live files that a filter keeps, a batch at a time, so that a large table need not fit in memory.
    pub fn scan(&self, filter: &Filter) -> Result<Scan> {
        self.check_commits_have_their_lines()?;
        self.start_scan(filter, true)
    }

    /// Every live file, whatever the checksum files say.
    pub(super) fn unchecked_scan(&self) -> Result<Scan> {
        self.start_scan(&Filter::all(), false)
    }

    fn start_scan(&self, filter: &Filter, checks_totals: bool) -> Result<Scan> {
        Ok(Scan {
            snapshot: self.clone(),
            selector: Selector::new(self.definition().clone(), filter)?,
            checks_totals,
            next_chunk: 0,
            ready: VecDeque::new(),
            found: Totals::default(),
            was_rebuilt: false,
            is_done: false,
        })
    }

    /// The same, all at once.
    pub fn files(&self, filter: &Filter) -> Result<Vec<ScanFile>> {
        self.scan(filter)?.try_fold(Vec::new(), |mut all, batch| {
            all.extend(batch?);
            Ok(all)
        })
    }

    /// The whole `add` of each file, in the same order.
    pub fn with_statistics(&self, files: &[ScanFile]) -> Result<Vec<Add>> {
        let mut adds: Vec<Add> = files.iter().map(|file| Add::clone(&file.add)).collect();
        let mut order: Vec<usize> = (0..files.len()).collect();
        order.sort_by_key(|at| (Arc::as_ptr(&files[*at].chunk), files[*at].row));
        for run in order.chunk_by(|a, b| Arc::ptr_eq(&files[*a].chunk, &files[*b].chunk)) {
            if let Source::Checkpoint(group) = &files[run[0]].chunk.source {
                let rows: Vec<usize> = run.iter().map(|at| files[*at].row).collect();
                run.iter()
                    .zip(group.statistics_json(self.table.storage(), &rows)?)
                    .for_each(|(at, stats)| adds[*at].stats = stats);
            }
        }
        Ok(adds)
    }

    /// Every live file, with its statistics.
    pub(crate) fn whole_files(&self) -> Result<Vec<Add>> {
        self.with_statistics(&self.files(&Filter::all())?)
    }

    /// Batches of the `remove` actions that the log still holds, however old.
    pub fn tombstones(&self) -> impl Iterator<Item = Result<Vec<Arc<Remove>>>> {
        self.state.files.chunks().enumerate().map(|(position, chunk)| {
            let mut removes = chunk.removes(&self.table.log)?;
            removes.retain(|remove| !self.state.files.is_superseded(position, &remove.key()));
            Ok(removes)
        })
    }
}

impl Scan {
    /// The snapshot being read, which differs from the first if a checkpoint turned out damaged.
    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// Runs to the end, and sums up the files.
    pub(super) fn totals(mut self) -> Result<Totals> {
        self.by_ref().try_for_each(|batch| batch.map(drop))?;
        Ok(self.found)
    }

    fn advance(&mut self) -> Result<()> {
        let (log, index) = (&self.snapshot.table.log, &self.snapshot.state.files);
        log.environment.check_interrupt()?;
        let mut rows = 0;
        let has_room = |chunk: &&Arc<Chunk>| {
            rows += chunk.rows();
            rows - chunk.rows() < log.storage.threads() * ROWS_PER_THREAD
        };
        let chunks: Vec<&Arc<Chunk>> = index.chunks().skip(self.next_chunk).take_while(has_room).collect();
        if chunks.is_empty() {
            self.is_done = true;
            return if self.checks_totals { self.snapshot.check_totals(self.found) } else { Ok(()) };
        }
        let is_live = |position, add: &Add| !index.is_superseded(self.next_chunk + position, &add.key());
        let selected = self.selector.select(log, &chunks, is_live)?;
        for (chunk, rows) in chunks.iter().zip(&selected).filter(|(chunk, _)| chunk.rows() > 0) {
            self.checks_totals = self.checks_totals && rows.len() == chunk.is_add(log)?.count_set_bits();
        }
        let work = chunks
            .iter()
            .zip(selected)
            .zip(self.next_chunk..)
            .filter(|((_, rows), _)| !rows.is_empty())
            .collect::<Vec<_>>();
        let batches = log.environment.map(
            threads(log, work.iter().map(|((chunk, _), _)| chunk.rows()).sum()),
            work,
            |((chunk, rows), position)| {
                let counts = chunk.row_counts(log)?;
                let live = chunk
                    .adds(log, &rows)?
                    .into_iter()
                    .zip(rows)
                    .filter(|(add, _)| !index.is_superseded(position, &add.key()));
                let file = |(add, row)| ScanFile {
                    add,
                    physical_rows: counts.is_valid(row).then(|| counts.value(row)),
                    chunk: Arc::clone(chunk),
                    row,
                };
                Ok(live.map(file).collect::<Vec<_>>())
            },
        )?;
        self.next_chunk += chunks.len();
        self.found = batches.iter().flatten().fold(self.found, |sum, file| sum + Totals::of(&file.add));
        self.ready.extend(batches.into_iter().filter(|batch| !batch.is_empty()));
        Ok(())
    }

    /// Starts again on another checkpoint, which is possible until a file has been handed over.
    fn recover(&mut self, damage: Error) -> Result<()> {
        if self.is_done {
            return Err(damage);
        }
        let has_found_files = self.found != Totals::default();
        self.snapshot =
            self.snapshot.rebuilt(damage.clone(), std::mem::replace(&mut self.was_rebuilt, true) || has_found_files)?;
        self.next_chunk = 0;
        if has_found_files { Err(damage) } else { Ok(()) }
    }
}

impl Iterator for Scan {
    type Item = Result<Vec<ScanFile>>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty() && !self.is_done {
            if let Err(error) = self.advance().or_else(|damage| self.recover(damage)) {
                self.is_done = true;
                return Some(Err(error));
            }
        }
        self.ready.pop_front().map(Ok)
    }
}
