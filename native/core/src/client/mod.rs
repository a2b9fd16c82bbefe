//! The handle through which operations change a table: one way to begin, to run again and to commit.

mod after_commit;
mod engine;
pub(crate) mod manifests;
mod queries;
mod turns;

use std::sync::Arc;

use parking_lot::Mutex;

pub use after_commit::write_checkpoint;
pub use engine::Engine;
pub use queries::{Found, Insert, Inserted, NewRows, NoQueries, Queries, Selection};

use self::turns::Ticket;
use crate::jobs::Runner;
use crate::protocol::actions::Add;
use crate::protocol::dependencies::Dependency;
use crate::protocol::row_rules::RowRules;
use crate::protocol::{Definition, Options};
use crate::snapshot::{Snapshot, Table};
use crate::transaction::{Committed, Reconcile, Settings, Transaction, outlives_loss, runs_again};
use crate::{Error, ErrorClass, ErrorKind, Result};

/// A table, the settings to change it under, and perhaps an engine. Every operation takes one.
#[derive(Clone)]
pub struct Client {
    /// The table, which need not exist yet.
    pub table: Table,
    /// Those of the session.
    pub settings: Settings,
    /// Without one, all work is done in this process, and what needs SQL is refused.
    pub engine: Option<Arc<dyn Engine>>,
    /// Saves its first transaction a listing.
    pub just_listed: JustListed,
}

/// The latest version, if the caller has looked it up since its statement began.
#[derive(Clone, Default)]
pub struct JustListed(Arc<Mutex<Option<Snapshot>>>);

impl From<Option<Snapshot>> for JustListed {
    fn from(latest: Option<Snapshot>) -> Self {
        Self(Arc::new(latest.into()))
    }
}

impl Client {
    /// With the default settings and no engine.
    pub fn new(table: Table) -> Self {
        Self { table, settings: Settings::default(), engine: None, just_listed: JustListed::default() }
    }

    pub(crate) fn jobs(&self) -> Runner<'_> {
        Runner { table: &self.table, cluster: self.engine.as_deref().map(|engine| engine as _) }
    }

    /// A transaction on the latest version of a table that must exist.
    pub fn begin(&self) -> Result<Transaction> {
        let transaction = self.begin_or_create()?;
        transaction.snapshot()?;
        Ok(transaction)
    }

    /// A transaction on the latest version, or one that creates the table if there is none.
    pub(crate) fn begin_or_create(&self) -> Result<Transaction> {
        // From here on, no auto-compaction of this process can get between the version and its transaction.
        let _presence = self.table.log.environment.writers.join(self.table.root.clone().into());
        let known =
            self.just_listed.0.lock().take().filter(|it| self.table.newest_seen_version() <= Some(it.version()));
        self.begin_at(if known.is_some() { known } else { self.table.try_latest()? })
    }

    /// A transaction on a version that the caller has read, or on `None` to create the table.
    pub(crate) fn begin_at(&self, base: Option<Snapshot>) -> Result<Transaction> {
        Transaction::begin_at(self.table.clone(), base, self.settings.clone())
    }

    /// Runs `attempt` on the latest version, and again after a conflict over data.
    pub fn rerunning<T>(&self, attempt: impl FnMut(Transaction) -> Result<T>) -> Result<T> {
        self.rerunning_while(|| true, attempt)
    }

    /// The same, but only as long as another attempt would still mean the same.
    pub(crate) fn rerunning_while<T>(
        &self,
        may_rerun: impl Fn() -> bool,
        mut attempt: impl FnMut(Transaction) -> Result<T>,
    ) -> Result<T> {
        let (table, mut failures, mut ticket) = (&self.table, 0, None);
        let mut transaction = self.begin()?;
        if table.has_queue() && self.despite_the_queue(turns::give_way(table))? == Some(true) {
            transaction = self.begin()?;
        }
        loop {
            let started = table.now();
            failures += 1;
            match attempt(transaction) {
                Err(error)
                    if error.kind == ErrorKind::Conflict
                        && may_rerun()
                        && runs_again(error.class, failures, &self.settings) => {}
                other => return other,
            }
            if ticket.is_none() {
                ticket = self.despite_the_queue(Ticket::take(table, table.now() - started))?;
            }
            self.despite_the_queue(ticket.as_ref().map_or(Ok(()), Ticket::await_turn))?;
            table.log.environment.check_interrupt()?;
            transaction = self.begin()?;
        }
    }

    /// A statement that cannot use the queue takes its chances.
    fn despite_the_queue<T>(&self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error) if error.kind == ErrorKind::Interrupted => Err(error),
            other => Ok(self
                .table
                .log
                .environment
                .tolerate(other, || "A statement runs without waiting for its turn.".into())),
        }
    }

    /// Runs a statement from its start again if the engine loses the rows of its source.
    pub(crate) fn outliving_lost_sources<T>(&self, mut statement: impl FnMut() -> Result<T>) -> Result<T> {
        let mut failures = 0;
        loop {
            failures += 1;
            match statement() {
                Err(error)
                    if error.class == ErrorClass::OCHRE_SOURCE_LOST && outlives_loss(failures, &self.settings)? => {}
                other => return other,
            }
        }
    }

    /// Runs a statement that honours the session's application version. Once the table has that version,
    /// the engine forgets it if the settings say so: otherwise the next statement would be skipped.
    pub(crate) fn spending_app_version<T>(
        &self,
        options: &Options,
        statement: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let (resets, outcome) = (self.settings.resets_app_version(options)?, statement());
        let is_spent =
            outcome.as_ref().err().is_none_or(|error| error.class == ErrorClass::DELTA_POST_COMMIT_HOOK_FAILED);
        self.engine.iter().filter(|_| resets && is_spent).try_for_each(|engine| engine.forget_app_version())?;
        outcome
    }

    /// The table's constraints and generated columns, each with the columns that the engine finds in its SQL.
    pub(crate) fn dependencies(&self, table: &Definition) -> Result<Vec<Dependency>> {
        let RowRules { checks, fills } = RowRules::of(table)?;
        let checks = checks.into_iter().map(|check| (check.name, check.sql, false));
        let formulas = fills.into_iter().filter_map(|fill| Some((fill.column, fill.generated?, true)));
        let dependency = |(name, sql, is_generated_column): (String, String, bool)| {
            let engine = self.engine.as_ref().ok_or_else(|| {
                Error::unsupported(
                    ErrorClass::OCHRE_UNSUPPORTED,
                    format!("Only a SQL engine can tell which columns {name} reads."),
                )
            })?;
            Ok(Dependency { columns: engine.columns_in(&sql)?, name, sql, is_generated_column })
        };
        checks.chain(formulas).map(dependency).collect()
    }

    /// Commits, then writes the checkpoint if one is due and brings the table's manifests up to date.
    pub fn commit(&self, transaction: Transaction) -> Result<Committed> {
        self.commit_with(transaction, false, None)
    }

    /// The same, but a conflict over files stands only if `reconcile` cannot settle it.
    pub(crate) fn commit_or(&self, transaction: Transaction, reconcile: Option<&mut Reconcile>) -> Result<Committed> {
        self.commit_with(transaction, false, reconcile)
    }

    /// The same, unless nothing is staged and the settings ask for no record of that.
    pub fn commit_if_changed(&self, transaction: Transaction) -> Result<Option<Committed>> {
        self.is_worth_committing(&transaction)?.then(|| self.commit(transaction)).transpose()
    }

    pub(crate) fn is_worth_committing(&self, transaction: &Transaction) -> Result<bool> {
        Ok(!(self.settings.flag("skipRecordingEmptyCommits", true)? && transaction.is_empty()))
    }

    /// For commands that state the whole table: they bear no concurrent commit, and get a checkpoint.
    pub(crate) fn commit_whole_table(&self, transaction: Transaction) -> Result<Committed> {
        self.commit_next(transaction, true)
    }

    /// Commits right after the version that was read, or not at all.
    pub(crate) fn commit_next(&self, mut transaction: Transaction, wants_checkpoint: bool) -> Result<Committed> {
        transaction.settings.delta.0.insert("maxCommitAttempts".into(), "1".into());
        self.commit_with(transaction, wants_checkpoint, None).map_err(|error| match error.kind {
            ErrorKind::Conflict => {
                let message =
                    format!("Another writer committed to {} meanwhile. Run the operation again.", self.table.root);
                Error::conflict(ErrorClass::DELTA_CONCURRENT_WRITE, message).caused_by(error)
            }
            _ => error,
        })
    }

    /// Commits, and deletes the `written` files if another writer's commit rules that out.
    pub(crate) fn commit_rewrite(
        &self,
        transaction: Transaction,
        written: &[Add],
        wants_checkpoint: bool,
    ) -> Result<()> {
        let outcome = self.commit_with(transaction, wants_checkpoint, None);
        if outcome.as_ref().is_err_and(|error| error.kind == ErrorKind::Conflict) {
            self.jobs().discard(written);
        }
        outcome.map(drop)
    }

    fn commit_with(
        &self,
        mut transaction: Transaction,
        wants_checkpoint: bool,
        reconcile: Option<&mut Reconcile>,
    ) -> Result<Committed> {
        let table = transaction.definition()?.clone();
        // A checkpoint that a command asks for is part of its work, so it counts as a small one.
        let files = transaction.base().filter(|_| !wants_checkpoint).map_or(0, Snapshot::estimated_file_count);
        let mut commit = transaction.commit_or(reconcile)?;
        commit.is_checkpoint_due |= wants_checkpoint;
        after_commit::follow(self.jobs(), self.engine.as_deref(), &table, (commit, transaction.into_summary()), files)
            .map(|()| commit)
    }
}
