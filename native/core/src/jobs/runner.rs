//! Runs the steps of a job: here if they are few, and otherwise as an engine's tasks.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::change_rows::{ChangeRows, ChangedRows};
use super::files::{Delete, List, Measure};
use super::rewrite::{Rewrite, Rewritten};
use super::task::{Job, Shared, Steps, Task};
use super::work::{Context, Work, check_row_count, pack};
use crate::data::{EngineFiles, EngineNeeds};
use crate::protocol::actions::Add;
use crate::protocol::{Location, to_json};
use crate::skipping::statistics::{ROW_COUNT, row_count};
use crate::snapshot::Table;
use crate::storage::{FILES_PER_DELETE, FileInfo};
use crate::transaction::Transaction;
use crate::{Error, Result};

/// Up to this much work is done sooner than an engine starts a job.
const MAX_LIGHT_BYTES: i64 = 4 << 20;
const MAX_TASK_BYTES: i64 = 256 << 20;

/// Machines that run tasks. They are only ever called on the thread that called into the core.
pub trait Cluster {
    /// How many tasks can run at once.
    fn parallelism(&self) -> usize;

    /// Calls [`Task::run`] for each task, and returns the results in order.
    fn run(&self, job: &Job) -> Result<Vec<String>>;

    /// The engine's Parquet reader and writer, for the work that stays in this process.
    fn files(&self) -> Arc<dyn EngineFiles>;
}

/// Runs the jobs of one table.
#[derive(Clone, Copy)]
pub(crate) struct Runner<'a> {
    pub table: &'a Table,
    /// Without one, all work is done in this process.
    pub cluster: Option<&'a dyn Cluster>,
}

impl Runner<'_> {
    pub(crate) fn context(&self) -> Context {
        Context { engine_files: self.cluster.as_ref().map(|cluster| cluster.files()), ..Context::of(self.table) }
    }

    pub(crate) fn parallelism(&self) -> usize {
        self.cluster.as_ref().map_or_else(|| self.table.storage().threads(), |cluster| cluster.parallelism()).max(1)
    }

    /// The output of each step, in order.
    pub(crate) fn run<W: Work>(&self, description: &str, context: &Context, steps: Vec<W>) -> Result<Vec<W::Output>>
    where
        Steps: From<Vec<W>>,
    {
        let total = steps.iter().map(W::cost).fold(0, i64::saturating_add);
        if total <= MAX_LIGHT_BYTES || (self.cluster.is_none() && !W::READS_ROWS) {
            return W::run_all(steps, context);
        }
        let share = (total / (2 * self.parallelism()) as i64).clamp(MAX_LIGHT_BYTES / 2, MAX_TASK_BYTES);
        self.spread(description, context, pack(steps, share, W::cost))
    }

    /// The same for steps that are already divided into tasks.
    fn spread<W: Work>(&self, description: &str, context: &Context, tasks: Vec<Vec<W>>) -> Result<Vec<W::Output>>
    where
        Steps: From<Vec<W>>,
    {
        let (parallelism, count) = (self.parallelism(), tasks.iter().map(Vec::len).sum::<usize>());
        let Some(cluster) = &self.cluster else {
            let threads = parallelism.min(context.origin.storage().threads());
            let context = Context { threads: (threads / count).max(1), ..context.clone() };
            return run_reporting(description, threads, tasks.into_iter().flatten().collect(), &context);
        };
        let tasks: Vec<Task> = tasks.into_iter().map(|steps| Task(steps.into())).collect();
        let shared = Shared {
            definitions: context.definitions.clone(),
            options: context.options.clone(),
            // Slots that get no task lend their cores to those that do.
            threads: (parallelism / tasks.len()).max(1),
        };
        let sides = context.definitions.as_ref().filter(|_| W::READS_ROWS);
        let needs = sides.map(|[read, written]| EngineNeeds::of(read, written, &context.options));
        let job = Job { description: format!("{description} ({})", self.table.root), shared, needs, tasks };
        let mut outputs = Vec::with_capacity(count);
        for result in cluster.run(&job)? {
            outputs.extend(serde_json::from_str::<Vec<W::Output>>(&result).map_err(Error::misuse)?);
        }
        if outputs.len() == count { Ok(outputs) } else { Err(Error::misuse("The engine lost the results of a task.")) }
    }

    /// Lists `top` and the directories below it whose names are visible, but leaves out those whose
    /// listing `enters` refuses. Each comes with its path below `top`, which is empty or ends in `/`.
    pub(crate) fn walk(
        &self,
        description: &str,
        context: &Context,
        top: &Location,
        enters: impl Fn(&str, &[FileInfo]) -> bool,
        is_visible: impl Fn(&str) -> bool,
    ) -> Result<Vec<(String, Vec<FileInfo>)>> {
        let (mut listings, mut level) = (Vec::new(), vec![String::new()]);
        while !level.is_empty() {
            let steps = level.iter().map(|directory| List(top.join(directory))).collect();
            let found = self.run(description, context, steps)?;
            for (directory, entries) in std::mem::take(&mut level).into_iter().zip(found) {
                if enters(&directory, &entries) {
                    let inner = entries.iter().filter(|entry| entry.is_directory && is_visible(&entry.name));
                    level.extend(inner.map(|entry| format!("{directory}{}/", entry.name)));
                    listings.push((directory, entries));
                }
            }
        }
        Ok(listings)
    }

    /// Gives a row count, from its footer, to each file that has neither that nor row ids.
    pub(crate) fn count_rows(&self, context: &Context, adds: &mut [Add]) -> Result<()> {
        let lacks_count = |add: &&mut Add| {
            add.base_row_id.is_none() && add.stats.as_ref().and_then(|stats| row_count(stats.as_bytes())).is_none()
        };
        let uncounted: Vec<&mut Add> = adds.iter_mut().filter(lacks_count).collect();
        let steps = uncounted.iter().map(|add| Measure(Add::clone(add))).collect();
        for (add, measured) in uncounted.into_iter().zip(self.run("Counting rows", context, steps)?) {
            let measured = measured.ok_or_else(|| Error::corrupt(&add.path, "its footer gives no number of rows"))?;
            // What the file already has stays as it is spelled, so that decimals keep their digits.
            let mut stats: indexmap::IndexMap<String, Box<serde_json::value::RawValue>> =
                add.stats.as_ref().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
            let rows = serde_json::value::to_raw_value(&row_count(measured.as_bytes())).map_err(Error::misuse)?;
            stats.insert(ROW_COUNT.into(), rows);
            add.stats = Some(to_json(&stats));
        }
        Ok(())
    }

    pub(crate) fn measure(&self, context: &Context, adds: &mut [Add]) -> Result<()> {
        let measured = self.run("Reading footers", context, adds.iter().cloned().map(Measure).collect())?;
        adds.iter_mut().zip(measured).for_each(|(add, stats)| add.stats = stats);
        Ok(())
    }

    /// For reading the files of a transaction's snapshot, and writing those of its commit.
    pub(crate) fn rewriting(&self, transaction: &Transaction) -> Result<Context> {
        let definitions = [transaction.snapshot()?.definition().clone(), transaction.definition()?.clone()];
        Ok(Context { definitions: Some(definitions), options: transaction.file_options.clone(), ..self.context() })
    }

    /// What came of each step. Its outputs hold as many rows as it read.
    pub(crate) fn rewrite(&self, description: &str, context: &Context, steps: Vec<Rewrite>) -> Result<Vec<Rewritten>> {
        let checked = |step: Rewritten| {
            check_row_count(step.rows_in.iter().sum(), step.outputs.iter().flatten().map(|file| file.rows).sum())
                .map(|()| step)
        };
        self.run(description, context, steps)?.into_iter().map(checked).collect()
    }

    /// For changing rows in the files of a transaction's table.
    pub(crate) fn changing(&self, transaction: &Transaction) -> Result<Context> {
        Ok(Context {
            options: transaction.file_options.clone(),
            ..self.context().with_definition(transaction.definition()?)
        })
    }

    /// Changes rows in the files of a transaction's table.
    pub(crate) fn change_rows(&self, transaction: &Transaction, work: ChangeRows) -> Result<Vec<ChangedRows>> {
        let (table, context) = (transaction.definition()?, self.changing(transaction)?);
        if work.files.is_empty() {
            return Ok(Vec::new());
        }
        if work.is_light(table) {
            return ChangeRows::run_all(vec![work], &Context { threads: self.parallelism(), ..context });
        }
        let tasks = work.divide(table, self.parallelism()).into_iter().map(|task| vec![task]);
        self.spread(&format!("{}: changing rows in files", transaction.operation_name()), &context, tasks.collect())
    }

    /// A file that is absent is no error.
    pub(crate) fn delete(&self, description: &str, files: impl IntoIterator<Item = Location>) -> Result<()> {
        let steps = pack(files, FILES_PER_DELETE as i64, |_| 1).into_iter().map(Delete);
        self.run(description, &self.context(), steps.collect()).map(drop)
    }

    /// Deletes files that no commit names. VACUUM takes those that this misses.
    pub(crate) fn discard(&self, files: &[Add]) {
        self.discard_at(files.iter().map(|add| self.table.root.resolve(&add.path)));
    }

    pub(crate) fn discard_at(&self, files: impl IntoIterator<Item = Location>) {
        let deleted = self.delete("Deleting temporary files", files);
        self.table.log.environment.tolerate(deleted, || "Temporary files stay until the next VACUUM.".into());
    }
}

fn run_reporting<W: Work>(
    description: &str,
    threads: usize,
    steps: Vec<W>,
    context: &Context,
) -> Result<Vec<W::Output>> {
    let (environment, cost) = (&context.table.log.environment, |step: &W| step.cost().max(1).cast_unsigned());
    let (done, total) = (AtomicU64::new(0), steps.iter().map(cost).fold(0, u64::saturating_add));
    environment.host.note_progress(description, 0, total);
    environment.map(threads, steps, |step| {
        environment.check_interrupt()?;
        let (cost, output) = (cost(&step), step.run(context)?);
        let done = done.fetch_add(cost, Ordering::Relaxed).saturating_add(cost);
        environment.host.note_progress(description, done, total);
        Ok(output)
    })
}
