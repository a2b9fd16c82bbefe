//! What every step of a job is, and what it is given.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::data::{DEFAULT_TASK_BYTES, EngineFiles, FileOptions, Target, WrittenFile};
use crate::protocol::Definition;
use crate::protocol::actions::Add;
use crate::snapshot::Table;
use crate::{Error, ErrorClass, ErrorKind, Result};

/// A request to a store costs about as much as rewriting this many bytes.
pub(crate) const REQUEST_BYTES: i64 = 32 << 10;

/// What a task read from data files and wrote to them, for an engine to show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// The live rows of the files that it worked on.
    pub rows_read: u64,
    /// The size of those of them that it had to open.
    pub bytes_read: u64,
    /// In new data files and change files.
    pub rows_written: u64,
    /// The size of those files.
    pub bytes_written: u64,
}

impl Traffic {
    /// Counts these as written.
    pub fn add_written<'a>(&mut self, files: impl IntoIterator<Item = &'a WrittenFile>) {
        for file in files {
            self.rows_written += file.rows;
            self.bytes_written += file.add.size.cast_unsigned();
        }
    }
}

/// One step that needs nothing but its [`Context`], and may run twice.
pub(crate) trait Work: Serialize + Send + Sized {
    type Output: Serialize + DeserializeOwned + Send;

    /// Whether it decodes rows, which may call the host and so stays on the caller's thread.
    const READS_ROWS: bool = false;

    /// As the number of bytes that could be rewritten in the same time.
    fn cost(&self) -> i64 {
        REQUEST_BYTES
    }

    /// The memory that it takes while it runs, if that is worth counting.
    fn memory(&self) -> usize {
        0
    }

    /// The size of the data files whose rows it reads.
    fn bytes_read(&self, _context: &Context) -> i64 {
        0
    }

    /// Adds the rows that it read, and what it wrote.
    fn count(_output: &Self::Output, _traffic: &mut Traffic) {}

    fn run(self, context: &Context) -> Result<Self::Output>;

    /// The output of each step, in order. Those that only make requests run many at a time.
    fn run_all(steps: Vec<Self>, context: &Context) -> Result<Vec<Self::Output>> {
        let stores = [&context.table, &context.origin].map(|table| table.storage().threads_for_requests(steps.len()));
        let fitting = context.memory / steps.iter().map(Self::memory).fold(1, usize::max);
        run_on(if Self::READS_ROWS { 1 } else { stores[0].max(stores[1]).min(fitting) }, steps, context)
    }
}

pub(super) fn run_on<W: Work>(threads: usize, steps: Vec<W>, context: &Context) -> Result<Vec<W::Output>> {
    let environment = &context.table.log.environment;
    environment.map(threads, steps, |step| environment.check_interrupt().and_then(|()| step.run(context)))
}

/// What all the steps of a job are given.
#[derive(Clone)]
pub(crate) struct Context {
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
    /// See [`Target::memory`].
    pub memory: usize,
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
            memory: DEFAULT_TASK_BYTES,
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
        let target = table.target(definitions[side].clone(), self.options.clone());
        Ok(Target { engine_files: self.engine_files.clone(), task: self.task, memory: self.memory, ..target })
    }
}

/// Cuts `items` into runs whose weights add up to at most `limit`. A heavier item is a run of its own.
pub(crate) fn pack<T>(items: impl IntoIterator<Item = T>, limit: i64, weight: impl Fn(&T) -> i64) -> Vec<Vec<T>> {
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

/// Nothing is committed of a rewrite that lost or gained a row.
pub(crate) fn check_row_count(went_in: u64, came_out: u64) -> Result<()> {
    if went_in == came_out {
        return Ok(());
    }
    let message = format!("{went_in} rows went into a rewrite and {came_out} came out, so nothing was committed.");
    Err(Error::new(ErrorKind::Corrupt, ErrorClass::OCHRE_ROW_COUNT_MISMATCH, message))
}

pub(crate) fn total_size<'a>(files: impl IntoIterator<Item = &'a Add>) -> i64 {
    files.into_iter().fold(0, |sum, add| sum.saturating_add(add.size))
}
