//! Auto-compaction: the OPTIMIZE that follows a commit of new rows, where the table or the session asks for it.

use super::optimize::compact_automatically;
use crate::Result;
use crate::client::Client;
use crate::protocol::actions::Action;
use crate::protocol::{Definition, properties as property};
use crate::snapshot::unheard;
use crate::transaction::partitions::Among;
use crate::transaction::{Committed, Settings, Transaction};

fn compacts(table: &Definition, settings: &Settings) -> Result<bool> {
    let properties = table.properties();
    let switch =
        [property::AUTO_COMPACT, property::AUTO_OPTIMIZE].into_iter().find(|own| properties.get(own).is_some());
    settings.flag("autoCompact.enabled", switch.is_some_and(|switch| properties.flag(&switch)))
}

/// Commits, and compacts the partitions that got new rows. A failure of that is a warning: the write has
/// succeeded, and the next one tries again.
pub(crate) fn commit_and_compact(client: &Client, transaction: Transaction) -> Result<Committed> {
    let table = transaction.definition()?.clone();
    let commit = client.commit(transaction)?;
    let compact = || {
        if !compacts(&table, &client.settings)? {
            return Ok(());
        }
        let actions = client.table.log.read_commit(commit.version)?;
        let written = actions.iter().filter_map(|action| match action {
            Action::Add(add) if add.data_change => Some(&add.partition_values),
            _ => None,
        });
        match written.clone().next() {
            Some(_) => compact_automatically(client, &Among::filter(&table, written)),
            None => Ok(()),
        }
    };
    let consequence = || format!("Auto-compaction of {} did not finish.", client.table.root);
    client.table.log.environment.tolerate(unheard(compact), consequence);
    Ok(commit)
}
