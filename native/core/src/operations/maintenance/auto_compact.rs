//! Auto-compaction: the OPTIMIZE that follows a commit of new rows, where the table or the session asks for it.

use std::collections::HashSet;

use super::optimize::compact_automatically;
use super::optimize_plan::Timing;
use crate::client::Client;
use crate::protocol::actions::Action;
use crate::protocol::{Definition, properties as property};
use crate::snapshot::unheard;
use crate::transaction::partitions::Among;
use crate::transaction::{Committed, Reconcile, Settings, Transaction};
use crate::{ErrorKind, Result};

fn compacts(table: &Definition, settings: &Settings) -> Result<bool> {
    let properties = table.properties();
    let switch =
        [property::AUTO_COMPACT, property::AUTO_OPTIMIZE].into_iter().find(|own| properties.get(own).is_some());
    settings.flag("autoCompact.enabled", switch.is_some_and(|switch| properties.flag(&switch)))
}

/// Commits, and sees to the compaction of the partitions whose rows changed.
pub(crate) fn commit_and_compact(
    client: &Client,
    transaction: Transaction,
    reconcile: Option<&mut Reconcile>,
) -> Result<Committed> {
    let table = transaction.definition()?.clone();
    let commit = client.commit_or(transaction, reconcile)?;
    let is_due_now = || {
        let defers = || client.engine.as_ref().map_or(Ok(false), |engine| engine.defers_compaction(commit.version));
        Ok(compacts(&table, &client.settings)? && !defers()?)
    };
    if tolerate(client, is_due_now()) == Some(true) {
        compact(client, &[commit.version], Timing::Now);
    }
    Ok(commit)
}

/// Does the auto-compaction that an engine has deferred for these versions. It commits between the statements
/// of this process, so that none conflicts with it. A failure is a warning.
pub fn compact_after(client: &Client, versions: &[i64]) {
    compact(client, versions, Timing::BetweenStatements);
}

fn compact(client: &Client, versions: &[i64], timing: Timing) {
    let run = || {
        let mut written = HashSet::new();
        for version in versions {
            written.extend(client.table.log.read_commit(*version)?.into_iter().filter_map(|action| match action {
                Action::Add(add) if add.data_change => Some(add.partition_values.clone()),
                _ => None,
            }));
        }
        if written.is_empty() {
            return Ok(());
        }
        let transaction = client.begin()?;
        let partitions = Among::filter(transaction.definition()?, &written);
        compact_automatically(client, transaction, &partitions, timing)
    };
    match unheard(run) {
        // A statement that changed the same files is followed by a compaction of its own.
        Err(error) if error.kind == ErrorKind::Conflict => {}
        outcome => _ = tolerate(client, outcome),
    }
}

/// The write has succeeded, and the next one tries again.
fn tolerate<T>(client: &Client, outcome: Result<T>) -> Option<T> {
    client
        .table
        .log
        .environment
        .tolerate(outcome, || format!("Auto-compaction of {} did not finish.", client.table.root))
}
