//! Lets statements that keep colliding take turns, across processes, so that none starves.
//!
//! A statement that has lost a race leaves a ticket in the log's directory, and runs again once the tickets
//! before it are gone. A new statement first waits for those that it finds. No result depends on this:
//! a writer that knows nothing of tickets only causes another conflict.

use std::time::Duration;

use crate::Result;
use crate::log::names::QUEUE_DIRECTORY;
use crate::protocol::Location;
use crate::snapshot::Table;
use crate::storage::Visibility;

/// How long the first ticket may keep others waiting, after which its holder is taken for dead.
const LEASE_MILLIS: (i64, i64) = (5_000, 120_000);
/// A lease is for so many attempts, since the holder can lose to statements that began before it queued.
const ATTEMPTS_PER_LEASE: i64 = 4;
const PAUSE_MILLIS: (i64, i64) = (10, 500);

/// A place in the queue, which is given up when it is dropped.
pub(super) struct Ticket<'a> {
    table: &'a Table,
    /// The time, an id and the lease, so that names sort as the queue does.
    name: String,
}

fn queue(table: &Table) -> Location {
    table.log.file(QUEUE_DIRECTORY)
}

fn lease_of(ticket: &str) -> Option<i64> {
    let lease: i64 = ticket.strip_suffix(".turn")?.rsplit('_').next()?.parse().ok()?;
    Some(lease.min(LEASE_MILLIS.1))
}

fn tickets(table: &Table) -> Result<Vec<String>> {
    let mut names: Vec<String> = table.storage().list(&queue(table), "")?.into_iter().map(|file| file.name).collect();
    names.retain(|name| lease_of(name).is_some() && !name.starts_with('.'));
    names.sort_unstable();
    Ok(names)
}

impl<'a> Ticket<'a> {
    /// For a statement whose attempt took so long.
    pub fn take(table: &'a Table, attempt_millis: i64) -> Result<Self> {
        let lease = attempt_millis.saturating_mul(ATTEMPTS_PER_LEASE).clamp(LEASE_MILLIS.0, LEASE_MILLIS.1);
        let name = format!("{:020}_{}_{lease}.turn", table.now(), table.log.environment.host.new_id());
        let ticket = Self { table, name };
        table.storage().upload(&queue(table).join(&ticket.name), Visibility::Temporary)?.finish()?;
        Ok(ticket)
    }

    pub fn await_turn(&self) -> Result<()> {
        await_tickets(self.table, |name| name < self.name.as_str())
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let (storage, queue) = (self.table.storage(), queue(self.table));
        let deleted = storage.delete(&queue.join(&self.name));
        self.table.log.environment.tolerate(deleted, || "Other statements may wait for a turn that is over.".into());
        remove_if_empty(self.table);
    }
}

/// Statements only look into the directory where it exists, so nothing depends on this.
fn remove_if_empty(table: &Table) {
    let _ = table.storage().delete(&queue(table));
}

/// Waits for the statements that are in the queue now. False if there were none.
pub(super) fn give_way(table: &Table) -> Result<bool> {
    let Some(last) = tickets(table)?.pop() else {
        remove_if_empty(table);
        return Ok(false);
    };
    await_tickets(table, |name| name <= last.as_str()).map(|()| true)
}

fn await_tickets(table: &Table, is_ahead: impl Fn(&str) -> bool) -> Result<()> {
    let (environment, mut first, mut waited) = (&table.log.environment, String::new(), 0);
    let mut expired = Vec::new();
    while let Some(head) = tickets(table)?.into_iter().find(|name| is_ahead(name) && !expired.contains(name)) {
        environment.check_interrupt()?;
        if head != first {
            (first, waited) = (head, 0);
        }
        if Some(waited) >= lease_of(&first) {
            table.storage().delete(&queue(table).join(&first))?;
            expired.push(first.clone());
            continue;
        }
        let pause = (waited / 8).clamp(PAUSE_MILLIS.0, PAUSE_MILLIS.1);
        environment.host.sleep(Duration::from_millis(pause.cast_unsigned()));
        waited += pause;
    }
    Ok(())
}
