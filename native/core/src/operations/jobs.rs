//! Divides the heavy steps of upkeep into tasks, and runs them here or on an engine.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::file_work::{CopyFile, Delete, Inspect, List, Measure, Probe};
use super::manifest::WriteManifest;
use super::rewrite::Rewrite;
use super::upkeep::Upkeep;
use super::zorder::Sample;
use crate::data::{EngineFiles, EngineNeeds, FileOptions, Target};
use crate::protocol::actions::{Metadata, Protocol};
use crate::protocol::{Definition, to_json};
use crate::snapshot::Table;
use crate::{Error, Result, parallel};

/// A request to a store costs about as much as rewriting this many bytes.
pub(super) const REQUEST_BYTES: i64 = 32 << 10;
/// Up to this much work is done sooner than an engine starts a job.
const MAX_LIGHT_BYTES: i64 = 4 << 20;
const MIN_STEPS_PER_THREAD: usize = 4;
const MAX_TASK_BYTES: i64 = 256 << 20;

/// One step that needs nothing but its [`Context`], and may run twice.
pub(super) trait Work: Serialize + Send + Sized {
    type Output: Serialize + DeserializeOwned + Send;

    /// Whether it decodes rows, which may call the host and so stays on the caller's thread.
    const READS_ROWS: bool = false;

    /// As the number of bytes that could be rewritten in the same time.
    fn cost(&self) -> i64 {
        REQUEST_BYTES
    }

    fn run(self, context: &Context) -> Result<Self::Output>;
}

/// What all the steps of a job are given.
#[derive(Clone)]
pub(super) struct Context {
    pub table: Table,
    /// Where files are read: a clone's source, or else the table.
    pub origin: Table,
    /// The definition that files are read with, and the one that they are written with.
    pub definitions: Option<[Arc<Definition>; 2]>,
    pub options: FileOptions,
    pub engine_files: Option<Arc<dyn EngineFiles>>,
    /// How many threads one step may keep busy.
    pub threads: usize,
    pub task: u32,
}

impl Context {
    pub fn of(table: &Table) -> Self {
        let (table, origin) = (table.clone(), table.clone());
        Self {
            table,
            origin,
            definitions: None,
            options: FileOptions::default(),
            engine_files: None,
            threads: 1,
            task: 0,
        }
    }

    pub fn with_definition(self, definition: &Arc<Definition>) -> Self {
        Self { definitions: Some([definition.clone(), definition.clone()]), ..self }
    }

    pub fn reading(&self) -> Result<Target> {
        self.target(&self.origin, 0)
    }

    pub fn writing(&self) -> Result<Target> {
        self.target(&self.table, 1)
    }

    fn target(&self, table: &Table, side: usize) -> Result<Target> {
        let definitions = self.definitions.as_ref().ok_or_else(|| Error::misuse("The job has no table definition."))?;
        Ok(Target {
            environment: table.log.environment.clone(),
            storage: table.log.storage.clone(),
            root: table.root.clone(),
            definition: definitions[side].clone(),
            options: self.options.clone(),
            engine_files: self.engine_files.clone(),
            task: self.task,
        })
    }
}

/// The part of a context that travels.
#[derive(Serialize, Deserialize)]
pub struct Shared {
    definitions: Option<[(Protocol, Metadata); 2]>,
    options: FileOptions,
    threads: usize,
}

pub struct Job {
    /// For people who watch its progress.
    pub description: String,
    pub shared: Shared,
    /// Unless the tasks read no rows.
    pub needs: Option<EngineNeeds>,
    pub tasks: Vec<Task>,
}

#[derive(Serialize, Deserialize)]
pub struct Task(Steps);

macro_rules! steps {
    ($($work:ident),*) => {
        #[derive(Serialize, Deserialize)]
        pub(super) enum Steps { $($work(Vec<$work>)),* }

        $(impl From<Vec<$work>> for Steps {
            fn from(steps: Vec<$work>) -> Self {
                Self::$work(steps)
            }
        })*

        impl Steps {
            fn run(self, context: &Context) -> Result<String> {
                match self { $(Self::$work(steps) => Ok(to_json(&run_here(1, steps, context)?))),* }
            }
        }
    };
}

steps!(CopyFile, Delete, Inspect, List, Measure, Probe, Rewrite, Sample, WriteManifest);

fn run_here<W: Work>(threads: usize, steps: Vec<W>, context: &Context) -> Result<Vec<W::Output>> {
    parallel::map(threads, steps, |step| {
        context.table.log.environment.check_interrupt()?;
        step.run(context)
    })
}

impl Task {
    /// `source` is that of a clone. `number` only shows in file names.
    pub fn run(
        self,
        shared: Shared,
        table: Table,
        source: Option<Table>,
        engine_files: Option<Arc<dyn EngineFiles>>,
        number: u32,
    ) -> Result<String> {
        let parse = |(protocol, metadata)| Definition::new(protocol, metadata).map(Arc::new);
        let definitions = shared.definitions.map(|[read, written]| Ok::<_, Error>([parse(read)?, parse(written)?]));
        self.0.run(&Context {
            origin: source.unwrap_or_else(|| table.clone()),
            table,
            definitions: definitions.transpose()?,
            options: shared.options,
            engine_files,
            threads: shared.threads.min(parallel::cores()),
            task: number,
        })
    }
}

/// Cuts `items` into runs whose weights add up to at most `limit`. A heavier item is a run of its own.
pub(super) fn pack<T>(items: impl IntoIterator<Item = T>, limit: i64, weight: impl Fn(&T) -> i64) -> Vec<Vec<T>> {
    let (mut runs, mut filled) = (Vec::<Vec<T>>::new(), 0i64);
    for item in items {
        filled = filled.saturating_add(weight(&item));
        match runs.last_mut() {
            Some(run) if filled <= limit => run.push(item),
            _ => {
                filled = weight(&item);
                runs.push(vec![item]);
            }
        }
    }
    runs
}

impl Upkeep {
    pub(super) fn context(&self) -> Context {
        Context { engine_files: self.engine.as_ref().map(|engine| engine.files()), ..Context::of(&self.table) }
    }

    pub(super) fn parallelism(&self) -> usize {
        self.engine.as_ref().map_or_else(|| self.table.storage().threads(), |engine| engine.parallelism()).max(1)
    }

    /// The output of each step, in order.
    pub(super) fn run<W: Work>(&self, description: &str, context: &Context, steps: Vec<W>) -> Result<Vec<W::Output>>
    where
        Steps: From<Vec<W>>,
    {
        let (total, count) = (steps.iter().map(W::cost).fold(0, i64::saturating_add), steps.len());
        if total <= MAX_LIGHT_BYTES {
            let threads = context.table.storage().threads().min(context.origin.storage().threads());
            return run_here(if W::READS_ROWS { 1 } else { threads.min(count / MIN_STEPS_PER_THREAD) }, steps, context);
        }
        let parallelism = self.parallelism();
        let Some(engine) = &self.engine else {
            let threads = parallelism.min(context.origin.storage().threads());
            return run_here(threads, steps, &Context { threads: (threads / count).max(1), ..context.clone() });
        };
        let share = (total / (2 * parallelism) as i64).clamp(MAX_LIGHT_BYTES / 2, MAX_TASK_BYTES);
        let tasks: Vec<Task> = pack(steps, share, W::cost).into_iter().map(|steps| Task(steps.into())).collect();
        let packed = |table: &Arc<Definition>| (table.protocol.clone(), table.metadata.clone());
        let shared = Shared {
            definitions: context.definitions.as_ref().map(|sides| sides.each_ref().map(packed)),
            options: context.options.clone(),
            // Slots that get no task lend their cores to those that do.
            threads: (parallelism / tasks.len()).max(1),
        };
        let sides = context.definitions.as_ref().filter(|_| W::READS_ROWS);
        let needs = sides.map(|[read, written]| EngineNeeds::of(read, written, &context.options));
        let job = Job { description: format!("{description} ({})", self.table.root), shared, needs, tasks };
        let mut outputs = Vec::with_capacity(count);
        for result in engine.run(&job)? {
            outputs.extend(serde_json::from_str::<Vec<W::Output>>(&result).map_err(Error::misuse)?);
        }
        if outputs.len() == count { Ok(outputs) } else { Err(Error::misuse("The engine lost the results of a task.")) }
    }
}
