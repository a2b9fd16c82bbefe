//! ALTER TABLE … DROP FEATURE: takes every trace of a feature out of the table, then out of its protocol.
//!
//! Earlier versions still use the feature. Where readers must know it, a client that does not is
//! kept from them by a protected checkpoint, or else the history is truncated.

use std::collections::BTreeSet;

use serde_json::json;

use super::alter::{Alteration, alter};
use super::before_alter::{add_again_in_batches, remove_column_mapping};
use crate::client::Client;
use crate::data::deletion_vector;
use crate::operations::maintenance::optimize::reorganize;
use crate::protocol::actions::{Action, Add, Properties};
use crate::protocol::features::{self, Feature, marker};
use crate::protocol::properties::{self as property, Property};
use crate::protocol::row_tracking::ROW_TRACKING_DOMAIN;
use crate::protocol::{Definition, encode_path};
use crate::skipping::Filter;
use crate::snapshot::Snapshot;
use crate::transaction::Transaction;
use crate::{Error, ErrorClass, Result};

use Feature::*;

const REMOVABLE: [Feature; 11] = [
    CheckConstraints,
    CheckpointProtection,
    ColumnMapping,
    DeletionVectors,
    DomainMetadata,
    InCommitTimestamp,
    MaterializePartitionColumns,
    RowTracking,
    TypeWidening,
    V2Checkpoint,
    VacuumProtocolCheck,
];

/// A reader whose `_last_checkpoint` is a little stale still starts after the feature's last use.
const BARRIER_CHECKPOINTS: usize = 3;

/// The properties that go with a feature.
fn properties_of(feature: Feature) -> &'static [Property] {
    match feature {
        CheckpointProtection => &[property::CHECKPOINT_PROTECTED_BEFORE],
        ColumnMapping => &[property::COLUMN_MAPPING_MODE, property::COLUMN_MAPPING_MAX_ID],
        DeletionVectors => &[property::ENABLE_DELETION_VECTORS],
        InCommitTimestamp => &[
            property::ENABLE_IN_COMMIT_TIMESTAMPS,
            property::IN_COMMIT_TIMESTAMPS_SINCE_VERSION,
            property::IN_COMMIT_TIMESTAMPS_SINCE_TIME,
        ],
        MaterializePartitionColumns => &[property::MATERIALIZE_PARTITION_COLUMNS],
        RowTracking => &[
            property::ENABLE_ROW_TRACKING,
            property::ROW_TRACKING_SUSPENDED,
            property::ROW_ID_COLUMN,
            property::ROW_COMMIT_VERSION_COLUMN,
        ],
        TypeWidening => &[property::ENABLE_TYPE_WIDENING],
        _ => &[],
    }
}

fn is_used_by_definition(feature: Feature, table: &Definition) -> bool {
    features::needed_by(&table.schema, table.properties()).contains(&feature)
        || (feature == TypeWidening && records_type_changes(table))
}

fn records_type_changes(table: &Definition) -> bool {
    table.schema.find(|field| field.metadata.contains_key(marker::TYPE_CHANGES)).is_some()
}

fn is_used_by_file(feature: Feature, add: &Add) -> bool {
    match feature {
        DeletionVectors => add.deletion_vector.is_some(),
        RowTracking => has_row_ids(add),
        _ => false,
    }
}

fn has_row_ids(add: &Add) -> bool {
    add.base_row_id.is_some() || add.default_row_commit_version.is_some()
}

fn is_in_use(feature: Feature, snapshot: &Snapshot) -> Result<bool> {
    if is_used_by_definition(feature, snapshot.definition())
        || (feature == DomainMetadata && snapshot.domains().next().is_some())
    {
        return Ok(true);
    }
    let marks_files = matches!(feature, DeletionVectors | RowTracking);
    Ok(marks_files && snapshot.files(&Filter::all())?.iter().any(|file| is_used_by_file(feature, &file.add)))
}

fn is_in_history(feature: Feature, latest: &Snapshot) -> Result<bool> {
    let history = latest.history()?;
    if is_in_use(feature, &latest.at_version(history.earliest_snapshot)?)? {
        return Ok(true);
    }
    for actions in latest.table.log.read_commits(history.versions()) {
        for action in actions? {
            let is_used = match action {
                Action::Add(add) => is_used_by_file(feature, &add),
                Action::Metadata(metadata) => {
                    is_used_by_definition(feature, &Definition::new(latest.definition().protocol.clone(), *metadata)?)
                }
                _ => false,
            };
            if is_used {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

fn refusal(class: ErrorClass, name: &str, reason: impl std::fmt::Display) -> Error {
    Error::invalid(class, format!("Cannot drop the feature {name}: {reason}")).about(&[&name])
}

fn removable_feature(table: &Definition, name: &str, truncates_history: bool) -> Result<Feature> {
    let refuse = |class, reason: &str| Err(refusal(class, name, reason));
    let Some(feature) = Feature::from_name(name) else {
        return refuse(ErrorClass::DELTA_FEATURE_DROP_UNSUPPORTED_CLIENT_FEATURE, "Ochre does not know it.");
    };
    let dependent = table.protocol.features().into_iter().find(|other| other.dependency() == Some(feature));
    let constraints: Vec<_> = table.properties().constraints().map(|(name, _)| format!("`{name}`")).collect();
    if !REMOVABLE.contains(&feature) {
        refuse(ErrorClass::DELTA_FEATURE_DROP_NONREMOVABLE_FEATURE, "it is not one that can be dropped.")
    } else if !table.supports(feature) {
        refuse(ErrorClass::DELTA_FEATURE_DROP_FEATURE_NOT_PRESENT, "the table's protocol does not have it.")
    } else if let Some(other) = dependent {
        Err(refusal(ErrorClass::DELTA_FEATURE_DROP_DEPENDENT_FEATURE, name, format!("{} depends on it.", other.name()))
            .about(&[&name, &other.name()]))
    } else if feature == CheckpointProtection && !truncates_history {
        refuse(
            ErrorClass::DELTA_FEATURE_CAN_ONLY_DROP_CHECKPOINT_PROTECTION_WITH_HISTORY_TRUNCATION,
            "that needs TRUNCATE HISTORY.",
        )
    } else if truncates_history && !feature.binds_readers() && feature != CheckpointProtection {
        refuse(ErrorClass::DELTA_FEATURE_DROP_HISTORY_TRUNCATION_NOT_ALLOWED, "it needs no TRUNCATE HISTORY.")
    } else if feature == CheckConstraints && !constraints.is_empty() {
        let constraints = constraints.join(", ");
        Err(refusal(ErrorClass::DELTA_CANNOT_DROP_CHECK_CONSTRAINT_FEATURE, name, format!("drop {constraints} first."))
            .about(&[&constraints]))
    } else {
        Ok(feature)
    }
}

/// Each step is a commit of its own, and a run that was cut short goes on where it stopped.
pub fn drop_feature(client: &Client, name: &str, truncates_history: bool) -> Result<()> {
    let is_fast = client.settings.flag("tableFeatures.fastDropFeature.enabled", true)?;
    let before = client.begin()?.snapshot()?.clone();
    let feature = removable_feature(before.definition(), name, truncates_history)?;
    let was_in_use = is_in_use(feature, &before)?;
    remove_traces(client, feature)?;
    let protects = feature.binds_readers() && !truncates_history && is_fast;
    if protects {
        (0..BARRIER_CHECKPOINTS).try_for_each(|_| checkpoint_empty_commit(client))?;
    } else if truncates_history || feature.binds_readers() {
        clear_history(client, feature, was_in_use, truncates_history)?;
    }

    let mut transaction = client.begin()?;
    let snapshot = transaction.snapshot()?.clone();
    if is_in_use(feature, &snapshot)? {
        let reason = "another writer has used it meanwhile. Run the statement again.";
        return Err(refusal(ErrorClass::DELTA_FEATURE_DROP_CONFLICT_REVALIDATION_FAIL, name, reason));
    }
    let table = snapshot.definition();
    let (mut features, mut metadata) = (table.protocol.features(), table.metadata.clone());
    features.remove(&feature);
    metadata.configuration.retain(|key, _| properties_of(feature).iter().all(|property| property.key != key));
    if protects {
        features.insert(CheckpointProtection);
        let version = (snapshot.version() + 1).to_string();
        metadata.configuration.insert(property::CHECKPOINT_PROTECTED_BEFORE.key.into(), version);
    }
    if feature == RowTracking {
        transaction.remove_domain(ROW_TRACKING_DOMAIN);
    }
    transaction.stage(Definition::new(table.protocol.with_exactly(&features), metadata)?);
    transaction.describe("DROP FEATURE", json!({"featureName": name, "truncateHistory": truncates_history}));
    let version = client.commit_next(transaction, false)?.version;
    if protects { client.table.latest()?.at_version(version)?.write_checkpoint() } else { Ok(()) }
}

fn remove_traces(client: &Client, feature: Feature) -> Result<()> {
    match feature {
        ColumnMapping => remove_column_mapping(client, &Properties::new()),
        DeletionVectors => {
            unset_properties(client, properties_of(feature))?;
            reorganize(client, &Filter::all(), &[], true, None)?;
            shield_vectors_from_vacuum(client)
        }
        DomainMetadata => commit_if_changed(client, |transaction| {
            let snapshot = transaction.snapshot()?.clone();
            snapshot.domains().for_each(|domain| transaction.remove_domain(&domain.domain));
            transaction
                .describe("DOMAIN METADATA CLEANUP", json!({"domainMetadataRemovedCount": snapshot.domains().count()}));
            Ok(())
        }),
        InCommitTimestamp | MaterializePartitionColumns => unset_properties(client, properties_of(feature)),
        RowTracking => {
            set_properties(
                client,
                &[(property::ENABLE_ROW_TRACKING, "false"), (property::ROW_TRACKING_SUSPENDED, "true")],
            )?;
            add_again_in_batches(client, "ROW TRACKING UNBACKFILL", has_row_ids)
        }
        TypeWidening => remove_type_changes(client),
        V2Checkpoint => set_properties(client, &[(property::CHECKPOINT_POLICY, "classic")]),
        _ => Ok(()),
    }
}

/// With the property off no column widens any more, so no narrow file appears after the rewrite.
fn remove_type_changes(client: &Client) -> Result<()> {
    unset_properties(client, properties_of(TypeWidening))?;
    if !records_type_changes(client.table.latest()?.definition()) {
        return Ok(());
    }
    reorganize(client, &Filter::all(), &[], false, Some(|drift| drift.has_narrower_types))?;
    commit_if_changed(client, |transaction| {
        let mut draft = transaction.draft()?;
        draft.schema.visit_mut(&mut |field| drop(field.metadata.shift_remove(marker::TYPE_CHANGES)));
        transaction.describe("DROP FEATURE", json!({"featureName": TypeWidening.name()}));
        transaction.define(draft)
    })
}

fn set_properties(client: &Client, values: &[(Property, &str)]) -> Result<()> {
    commit_if_changed(client, |transaction| {
        let table = transaction.definition()?.clone();
        let changed = values.iter().filter(|(property, value)| table.properties().text(property) != *value);
        let properties = changed.map(|(property, value)| (property.key.into(), (*value).into())).collect();
        alter(client, transaction, Alteration::SetProperties { properties })
    })
}

fn unset_properties(client: &Client, properties: &[Property]) -> Result<()> {
    let keys = properties.iter().map(|property| property.key.into()).collect();
    commit_if_changed(client, |transaction| alter(client, transaction, Alteration::UnsetProperties { keys }))
}

fn commit_if_changed(client: &Client, stage: impl FnOnce(&mut Transaction) -> Result<()>) -> Result<()> {
    let mut transaction = client.begin()?;
    stage(&mut transaction)?;
    if transaction.is_empty() { Ok(()) } else { client.commit(transaction).map(drop) }
}

/// A client that knows no deletion vectors would take their files for litter, although recent
/// versions need them. It does respect a tombstone.
fn shield_vectors_from_vacuum(client: &Client) -> Result<()> {
    commit_if_changed(client, |transaction| {
        let (root, mut files) = (&client.table.root, BTreeSet::new());
        let mut shielded = BTreeSet::new();
        for removes in transaction.snapshot()?.tombstones() {
            for remove in removes? {
                match &remove.deletion_vector {
                    Some(vector) => files.extend(deletion_vector::location(vector, root)?),
                    None => drop(shielded.insert(root.resolve(&remove.path))),
                }
            }
        }
        let paths = files.difference(&shielded).filter_map(|file| file.relative_to(root));
        paths.for_each(|path| transaction.protect_from_vacuum(encode_path(path)));
        transaction.describe("Deletion Vector Tombstones", json!({}));
        Ok(())
    })
}

fn checkpoint_empty_commit(client: &Client) -> Result<()> {
    let mut transaction = client.begin()?;
    transaction.describe("Empty Commit", json!({}));
    // Written here and not by the engine, since a checkpoint that fails must stop the drop.
    let version = transaction.commit()?.version;
    client.table.latest()?.at_version(version)?.write_checkpoint()
}

/// Fails unless the versions that use the feature are gone, or old enough for `truncates` to delete them.
fn clear_history(client: &Client, feature: Feature, was_in_use: bool, truncates: bool) -> Result<()> {
    let snapshot = client.table.latest()?;
    let properties = snapshot.definition().properties();
    let wait = |class| {
        let period = properties.text(&property::DROP_FEATURE_RETENTION);
        let reason = format!(
            "earlier versions still need it. Run the statement with TRUNCATE HISTORY after {period}, which deletes the history up to now."
        );
        Err(refusal(class, feature.name(), reason).about(&[
            &feature.name(),
            &property::LOG_RETENTION.key,
            &properties.text(&property::LOG_RETENTION),
            &period,
        ]))
    };
    if was_in_use {
        checkpoint_empty_commit(client)?;
        return wait(ErrorClass::DELTA_FEATURE_DROP_WAIT_FOR_RETENTION_PERIOD);
    }
    if truncates {
        let retention = properties.millis(&property::DROP_FEATURE_RETENTION)?;
        snapshot.clean_log_before(client.table.now().saturating_sub(retention))?;
    }
    let latest = client.table.latest()?;
    if feature == CheckpointProtection {
        if latest.history()?.earliest_snapshot >= properties.number(&property::CHECKPOINT_PROTECTED_BEFORE) {
            return Ok(());
        }
        checkpoint_empty_commit(client)?;
        return wait(ErrorClass::DELTA_FEATURE_DROP_CHECKPOINT_PROTECTION_WAIT_FOR_RETENTION_PERIOD);
    }
    if is_in_history(feature, &latest)? {
        // Without a checkpoint after the last use, no later run could delete anything.
        latest.write_checkpoint()?;
        return wait(ErrorClass::DELTA_FEATURE_DROP_HISTORICAL_VERSIONS_EXIST);
    }
    Ok(())
}
