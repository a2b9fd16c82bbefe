//! The steps of a job as they travel to an engine's tasks.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::cells::Sample;
use super::change_rows::ChangeRows;
use super::files::{CopyFile, Delete, Inspect, List, Measure, Probe, WriteFile};
use super::rewrite::Rewrite;
use super::work::{Context, Work};
use crate::data::{EngineFiles, EngineNeeds, FileOptions};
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
            fn run(self, context: &Context) -> Result<String> {
                match self { $(Self::$work(steps) => Ok(to_json(&run_here(1, steps, context)?))),* }
            }
        }
    };
}

steps!(ChangeRows, CopyFile, Delete, Inspect, List, Measure, Probe, Rewrite, Sample, WriteFile);

pub(super) fn run_here<W: Work>(threads: usize, steps: Vec<W>, context: &Context) -> Result<Vec<W::Output>> {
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
        self.0.run(&Context {
            origin: source.unwrap_or_else(|| table.clone()),
            table,
            definitions: shared.definitions,
            options: shared.options,
            engine_files,
            threads: shared.threads.min(parallel::cores()),
            task: number,
        })
    }
}
