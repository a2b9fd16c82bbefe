//! Changes of properties that the table's files must be made ready for: enabling row tracking and
//! removing column mapping.

use std::sync::Arc;

use serde_json::json;

use super::alter::{Alteration, alter};
use crate::Result;
use crate::client::Client;
use crate::jobs::Rewrite;
use crate::protocol::actions::{Add, PartitionValues, Properties};
use crate::protocol::column_mapping::Mode;
use crate::protocol::features::Feature;
use crate::protocol::properties::{self as property, TableProperties, canonical_key};
use crate::protocol::{Definition, partition, to_json};
use crate::skipping::Filter;
use crate::transaction::clustering;
use crate::transaction::{Draft, Transaction};

/// Small enough that a batch seldom meets a concurrent writer's files.
const FILES_PER_BACKFILL: usize = 22_000;

/// Stages the table without column mapping. Every file must be replaced in the same commit.
fn stage_unmapped(transaction: &mut Transaction) -> Result<()> {
    let clustered_by = clustering::columns(transaction)?.unwrap_or_default();
    let mut draft = Draft { replaces_files: true, ..transaction.draft()? };
    for property in [property::COLUMN_MAPPING_MODE, property::COLUMN_MAPPING_MAX_ID] {
        draft.metadata.configuration.shift_remove(property.key);
    }
    transaction.define(draft)?;
    clustering::stage_new(transaction, &clustered_by)
}

/// Commits whatever must precede the setting and unsetting of these properties. True if that
/// leaves nothing to do.
pub(super) fn before_alter(client: &Client, set: &Properties, unset: &[String]) -> Result<bool> {
    let names = |property: property::Property| set.keys().chain(unset).any(|key| canonical_key(key) == property.key);
    if !names(property::COLUMN_MAPPING_MODE) && !names(property::ENABLE_ROW_TRACKING) {
        return Ok(false);
    }
    let is_alone = set.len() + unset.len() == 1;
    let mut trial = client.begin()?;
    let (table, set) = (trial.definition()?.clone(), trial.validated(set)?);
    let stays_mapped = match TableProperties(&set).get(&property::COLUMN_MAPPING_MODE) {
        Some(mode) => Mode::parse(mode)? != Mode::None,
        None => !names(property::COLUMN_MAPPING_MODE),
    };
    let unmaps = table.mapping != Mode::None && !stays_mapped;
    let tracks = TableProperties(&set).flag(&property::ENABLE_ROW_TRACKING) && table.row_tracking_columns().is_none();

    // A statement that is going to be refused must change nothing.
    if unmaps {
        stage_unmapped(&mut trial)?;
    }
    alter(client, &mut trial, Alteration::SetProperties { properties: set.clone() })?;

    if unmaps {
        remove_column_mapping(client, &if is_alone { set } else { Properties::new() })?;
    }
    if tracks {
        backfill_row_ids(client)?;
    }
    Ok(unmaps && is_alone)
}

/// Once the protocol has the feature every writer numbers its new files, so only the old ones are left.
fn backfill_row_ids(client: &Client) -> Result<()> {
    let mut upgrade = client.begin()?;
    let mut draft = upgrade.draft()?;
    draft.features.insert(Feature::RowTracking);
    draft.metadata.configuration.shift_remove(property::ROW_TRACKING_SUSPENDED.key);
    upgrade.define(draft)?;
    if upgrade.changes_definition() {
        upgrade.describe("UPGRADE PROTOCOL", json!({"newProtocol": to_json(&upgrade.definition()?.protocol)}));
        client.commit(upgrade)?;
    }
    add_again_in_batches(client, "ROW TRACKING BACKFILL", |add| add.base_row_id.is_none())
}

/// Adds the files that are `due` again without row ids, until none is. The commit gives them
/// new ids unless row tracking is suspended.
pub(super) fn add_again_in_batches(client: &Client, operation: &str, is_due: fn(&Add) -> bool) -> Result<()> {
    let commit_batch = |mut transaction: Transaction, batch: usize| {
        let snapshot = transaction.snapshot()?.clone();
        let mut files = snapshot.files(&Filter::all())?;
        files.retain(|file| is_due(&file.add));
        files.truncate(FILES_PER_BACKFILL);
        let mut adds = snapshot.with_statistics(&files)?;
        adds.iter_mut().for_each(|add| (add.base_row_id, add.default_row_commit_version) = (None, None));
        if snapshot.definition().assigns_row_ids() {
            client.jobs().count_rows(&client.jobs().context().with_definition(snapshot.definition()), &mut adds)?;
        }
        adds.into_iter().for_each(|add| transaction.add_again(Add { data_change: false, ..add }));
        transaction.describe(operation, json!({"batchId": batch.to_string()}));
        if files.is_empty() { Ok(0) } else { client.commit(transaction).map(|_| files.len()) }
    };
    let mut batch = 0;
    while client.rerunning(|transaction| commit_batch(transaction, batch))? == FILES_PER_BACKFILL {
        batch += 1;
    }
    Ok(())
}

/// Rewrites every file under the columns' logical names, and sets `properties` in the same commit.
pub(super) fn remove_column_mapping(client: &Client, properties: &Properties) -> Result<()> {
    client.rerunning(|mut transaction| {
        let mapped = transaction.definition()?.clone();
        if mapped.mapping == Mode::None {
            return Ok(());
        }
        transaction.describe("REMOVE COLUMN MAPPING", json!({}));
        stage_unmapped(&mut transaction)?;
        alter(client, &mut transaction, Alteration::SetProperties { properties: properties.clone() })?;
        let files = transaction.read_files(&Filter::all())?;
        let steps = files.iter().map(|file| Rewrite {
            partition: Arc::new(logical_values(&mapped, &file.add)),
            ..Rewrite::of(std::slice::from_ref(&file.add))
        });
        let written = client.jobs().rewrite(
            "Removing column mapping",
            &client.jobs().rewriting(&transaction)?,
            steps.collect(),
        )?;
        let added: Vec<Add> =
            written.into_iter().flat_map(|step| step.outputs).flatten().map(|file| file.add).collect();
        files.iter().for_each(|file| transaction.remove(&file.add, false));
        added.iter().for_each(|add| transaction.add(Add { data_change: false, ..add.clone() }));
        transaction.add_metrics([("numOutputBytes", transaction.tally().added_bytes)]);
        client.commit_rewrite(transaction, &added, false)
    })
}

fn logical_values(table: &Definition, add: &Add) -> PartitionValues {
    let value = |name| partition::text(&add.partition_values, name).map(String::from);
    table.partition_columns.iter().map(|column| (column.field.name.clone(), value(column.physical_name()))).collect()
}
