//! What OPTIMIZE, VACUUM, RESTORE and the other commands of upkeep share. Each is a method of
//! [`Upkeep`] that runs from start to finish, and hands its heavy steps to an [`Engine`] if there is one.

use std::sync::Arc;

use super::convert::PlainFile;
use super::dml::retry_delay;
use super::jobs::Job;
use crate::data::EngineFiles;
use crate::protocol::schema::{DataType, StructType};
use crate::snapshot::Table;
use crate::transaction::{Committed, Settings, Transaction};
use crate::{Error, ErrorClass, ErrorKind, Result};

/// A cluster that runs tasks. It is only ever called on the thread that called into the core.
pub trait Engine {
    /// How many tasks can run at once.
    fn parallelism(&self) -> usize;

    /// Calls [`super::jobs::Task::run`] for each task, and returns the results in order.
    fn run(&self, job: &Job) -> Result<Vec<String>>;

    /// Its Parquet reader and writer, for the work that stays in this process.
    fn files(&self) -> Arc<dyn EngineFiles>;

    /// The schemas that the engine reads these Parquet files with, each once, in the order of the files.
    fn schemas(&self, files: &[&PlainFile]) -> Result<Vec<StructType>>;

    /// What the engine's cast makes of each text, in the spelling of partition values. `None` if nothing.
    fn cast(&self, texts: &[&str], data_type: &DataType) -> Result<Vec<Option<String>>>;

    /// Tells of a commit to the table with this id. The engine writes the checkpoint if one is due.
    fn committed(&self, commit: Committed, id: &str) -> Result<()>;
}

pub struct Upkeep {
    pub table: Table,
    pub settings: Settings,
    /// Without one, all work is done in this process.
    pub engine: Option<Arc<dyn Engine>>,
}

impl Upkeep {
    pub fn new(table: Table, settings: Settings) -> Self {
        Self { table, settings, engine: None }
    }

    /// A transaction on a table that must exist.
    pub(super) fn begin(&self) -> Result<Transaction> {
        let transaction = Transaction::begin(self.table.clone(), self.settings.clone())?;
        transaction.snapshot()?;
        Ok(transaction)
    }

    pub(super) fn commit(&self, transaction: Transaction) -> Result<Committed> {
        self.commit_with(transaction, false)
    }

    /// For commands that state the whole table: they bear no concurrent commit, and get a checkpoint.
    pub(super) fn commit_whole_table(&self, transaction: Transaction) -> Result<Committed> {
        self.commit_next(transaction, true)
    }

    /// Commits right after the version that was read, or not at all.
    pub(super) fn commit_next(&self, mut transaction: Transaction, wants_checkpoint: bool) -> Result<Committed> {
        transaction.settings.delta.0.insert("maxCommitAttempts".into(), "1".into());
        self.commit_with(transaction, wants_checkpoint).map_err(|error| match error.kind {
            ErrorKind::Conflict => Error::conflict(
                ErrorClass::DELTA_CONCURRENT_WRITE,
                format!("Another writer committed to {} meanwhile. Run the operation again.", self.table.root),
            ),
            _ => error,
        })
    }

    pub(super) fn commit_with(&self, transaction: Transaction, wants_checkpoint: bool) -> Result<Committed> {
        let table = transaction.definition()?.clone();
        let mut commit = transaction.commit()?;
        commit.is_checkpoint_due |= wants_checkpoint;
        let followed = match &self.engine {
            Some(engine) => engine.committed(commit, &table.metadata.id),
            None if commit.is_checkpoint_due => {
                self.table.pinned(commit.version, &table.metadata.id).and_then(|snapshot| snapshot.checkpoint())
            }
            None => Ok(()),
        };
        self.table.log.environment.tolerate(followed, || {
            format!("Version {} of {} is committed, but has no checkpoint.", commit.version, self.table.root)
        });
        self.update_manifests(&table, commit.version)?;
        Ok(commit)
    }

    /// Runs `attempt` on the latest version, and again after a conflict over data.
    pub(super) fn rerunning<T>(&self, mut attempt: impl FnMut(Transaction) -> Result<T>) -> Result<T> {
        let (host, mut failures) = (&self.table.log.environment.host, 0);
        loop {
            match attempt(self.begin()?) {
                Err(error) if error.kind == ErrorKind::Conflict => {
                    failures += 1;
                    let random = host.new_id().as_u128() as u64;
                    host.sleep(retry_delay(error.class, failures, &self.settings, random).ok_or(error)?);
                }
                other => return other,
            }
        }
    }
}
