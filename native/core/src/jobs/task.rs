//! The steps of a job as they travel to an engine's tasks.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::cells::Sample;
use super::change_rows::ChangeRows;
use super::files::{CopyFile, Delete, DeleteDirectory, Inspect, List, Measure, Probe, Remeasure, WriteFile};
use super::rewrite::Rewrite;
use super::work::{Context, Traffic, Work};
use crate::data::{DEFAULT_TASK_BYTES, EngineFiles, EngineNeeds, FileOptions};
use crate::protocol::{Definition, to_json};
use crate::snapshot::Table;
use crate::{Result, parallel};

/// The part of a context that travels.
#[derive(Serialize, Deserialize)]
pub struct Shared {
    pub(super) definitions: Option<[Arc<Definition>; 2]>,
    pub(super) options: FileOptions,
    pub(super) threads: usize,
}

/// What a task is given where it runs.
pub struct TaskPlace {
    /// The table, as this process reaches it.
    pub table: Table,
    /// Without them, a file that the core cannot read or write itself is an error.
    pub engine_files: Option<Arc<dyn EngineFiles>>,
    /// It only shows in file names.
    pub number: u32,
    /// See [`Target::memory`](crate::data::Target::memory).
    pub memory: usize,
    /// How many cores it may keep busy, counting those that other tasks leave idle.
    pub threads: usize,
}

impl From<Table> for TaskPlace {
    fn from(table: Table) -> Self {
        Self { table, engine_files: None, number: 0, memory: DEFAULT_TASK_BYTES, threads: 1 }
    }
}

/// Tasks that may run in any order, on any machine.
pub struct Job {
    /// For people who watch its progress.
    pub description: String,
    /// Every task needs a copy.
    pub shared: Shared,
    /// Unless the tasks read no rows.
    pub needs: Option<EngineNeeds>,
    /// Their results are wanted in this order.
    pub tasks: Vec<Task>,
}

/// Some steps of a job. It serializes, so that it can run in another process, and it may run twice.
#[derive(Serialize, Deserialize)]
pub struct Task(pub(super) Steps);

fn run_counting<W: Work>(steps: Vec<W>, context: &Context) -> Result<(String, Traffic)> {
    let bytes_read =
        steps.iter().map(|step| step.bytes_read(context).max(0).cast_unsigned()).fold(0, u64::saturating_add);
    let (outputs, mut traffic) = (W::run_all(steps, context)?, Traffic { bytes_read, ..Traffic::default() });
    outputs.iter().for_each(|output| W::count(output, &mut traffic));
    Ok((to_json(&outputs), traffic))
}

macro_rules! steps {
    ($($work:ident),*) => {
        #[derive(Serialize, Deserialize)]
        pub(crate) enum Steps { $($work(Vec<$work>)),* }

        $(impl From<Vec<$work>> for Steps {
            fn from(steps: Vec<$work>) -> Self {
                Self::$work(steps)
            }
        })*

        impl Steps {
            fn run(self, context: &Context) -> Result<(String, Traffic)> {
                match self { $(Self::$work(steps) => run_counting(steps, context)),* }
            }
        }
    };
}

steps!(
    ChangeRows,
    CopyFile,
    Delete,
    DeleteDirectory,
    Inspect,
    List,
    Measure,
    Probe,
    Remeasure,
    Rewrite,
    Sample,
    WriteFile
);

impl Task {
    /// Gives its result, and what it read and wrote. `source` is that of a clone.
    pub fn run(self, shared: Shared, place: TaskPlace, source: Option<Table>) -> Result<(String, Traffic)> {
        let TaskPlace { table, engine_files, number, memory, .. } = place;
        self.0.run(&Context {
            origin: source.unwrap_or_else(|| table.clone()),
            table,
            definitions: shared.definitions,
            options: shared.options,
            engine_files,
            threads: shared.threads.min(parallel::cores()),
            task: number,
            memory,
        })
    }
}
