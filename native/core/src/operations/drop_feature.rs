//! ALTER TABLE … DROP FEATURE: takes every trace of a feature out of the table, then out of its protocol.
//!
//! Earlier versions still use the feature. Where readers must know it, a client that does not is
//! kept from them by a protected checkpoint, or else the history is truncated.

use std::collections::BTreeSet;

use serde_json::json;

use super::alter::{Alteration, alter};
use super::upkeep::Upkeep;
use crate::data::deletion_vector;
use crate::protocol::actions::{Action, Add, Properties};
use crate::protocol::features::{self, Feature, marker};
use crate::protocol::properties::{self as property, Property};
use crate::protocol::{Definition, encode_path};
use crate::skipping::Filter;
use crate::snapshot::Snapshot;
use crate::transaction::{ROW_TRACKING_DOMAIN, Statements, Transaction};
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
    for version in history.versions() {
        for action in latest.table.log.read_commit(version)? {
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

impl Upkeep {
    /// Each step is a commit of its own, and a run that was cut short goes on where it stopped.
    pub fn drop_feature(&self, name: &str, truncates_history: bool) -> Result<()> {
        self.settings.check_followed_by(Statements::DropFeature)?;
        let before = self.begin()?.snapshot()?.clone();
        let feature = removable_feature(before.definition(), name, truncates_history)?;
        let was_in_use = is_in_use(feature, &before)?;
        self.remove_traces(feature)?;
        let protects = feature.binds_readers() && !truncates_history;
        if truncates_history {
            self.truncate_history(feature, was_in_use)?;
        } else if protects {
            (0..BARRIER_CHECKPOINTS).try_for_each(|_| self.checkpoint_empty_commit())?;
        }

        let mut transaction = self.begin()?;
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
        let version = self.commit_next(transaction, false)?.version;
        if protects { self.table.latest()?.at_version(version)?.write_checkpoint() } else { Ok(()) }
    }

    fn remove_traces(&self, feature: Feature) -> Result<()> {
        match feature {
            ColumnMapping => self.remove_column_mapping(&Properties::new()),
            DeletionVectors => {
                self.unset_properties(properties_of(feature))?;
                self.reorganize(&Filter::all(), &[], true, None)?;
                self.shield_vectors_from_vacuum()
            }
            DomainMetadata => self.commit_if_changed(|transaction| {
                let snapshot = transaction.snapshot()?.clone();
                snapshot.domains().for_each(|domain| transaction.remove_domain(&domain.domain));
                transaction.describe(
                    "DOMAIN METADATA CLEANUP",
                    json!({"domainMetadataRemovedCount": snapshot.domains().count()}),
                );
                Ok(())
            }),
            InCommitTimestamp | MaterializePartitionColumns => self.unset_properties(properties_of(feature)),
            RowTracking => {
                self.set_properties(&[
                    (property::ENABLE_ROW_TRACKING, "false"),
                    (property::ROW_TRACKING_SUSPENDED, "true"),
                ])?;
                self.add_again_in_batches("ROW TRACKING UNBACKFILL", has_row_ids)
            }
            TypeWidening => self.remove_type_changes(),
            V2Checkpoint => self.set_properties(&[(property::CHECKPOINT_POLICY, "classic")]),
            _ => Ok(()),
        }
    }

    /// With the property off no column widens any more, so no narrow file appears after the rewrite.
    fn remove_type_changes(&self) -> Result<()> {
        self.unset_properties(properties_of(TypeWidening))?;
        if !records_type_changes(self.table.latest()?.definition()) {
            return Ok(());
        }
        self.reorganize(&Filter::all(), &[], false, Some(|drift| drift.has_narrower_types))?;
        self.commit_if_changed(|transaction| {
            let mut draft = transaction.draft()?;
            draft.schema.visit_mut(&mut |field| drop(field.metadata.shift_remove(marker::TYPE_CHANGES)));
            transaction.describe("DROP FEATURE", json!({"featureName": TypeWidening.name()}));
            transaction.define(draft)
        })
    }

    fn set_properties(&self, values: &[(Property, &str)]) -> Result<()> {
        self.commit_if_changed(|transaction| {
            let table = transaction.definition()?.clone();
            let changed = values.iter().filter(|(property, value)| table.properties().text(property) != *value);
            let properties = changed.map(|(property, value)| (property.key.into(), (*value).into())).collect();
            alter(transaction, Alteration::SetProperties { properties })
        })
    }

    fn unset_properties(&self, properties: &[Property]) -> Result<()> {
        let keys = properties.iter().map(|property| property.key.into()).collect();
        self.commit_if_changed(|transaction| alter(transaction, Alteration::UnsetProperties { keys }))
    }

    fn commit_if_changed(&self, stage: impl FnOnce(&mut Transaction) -> Result<()>) -> Result<()> {
        let mut transaction = self.begin()?;
        stage(&mut transaction)?;
        if transaction.is_empty() { Ok(()) } else { self.commit(transaction).map(drop) }
    }

    /// A client that knows no deletion vectors would take their files for litter, although recent
    /// versions need them. It does respect a tombstone.
    fn shield_vectors_from_vacuum(&self) -> Result<()> {
        self.commit_if_changed(|transaction| {
            let (root, mut files) = (&self.table.root, BTreeSet::new());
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

    fn checkpoint_empty_commit(&self) -> Result<()> {
        let mut transaction = self.begin()?;
        transaction.describe("Empty Commit", json!({}));
        // Written here and not by the engine, since a checkpoint that fails must stop the drop.
        let version = transaction.commit()?.version;
        self.table.latest()?.at_version(version)?.write_checkpoint()
    }

    /// Fails unless the versions that use the feature are old enough to be deleted.
    fn truncate_history(&self, feature: Feature, was_in_use: bool) -> Result<()> {
        let snapshot = self.table.latest()?;
        let properties = snapshot.definition().properties();
        let wait = |class| {
            let period = properties.text(&property::DROP_FEATURE_RETENTION);
            let reason = format!(
                "earlier versions still need it. Run the statement again after {period}, which deletes the history up to now."
            );
            Err(refusal(class, feature.name(), reason).about(&[
                &feature.name(),
                &property::LOG_RETENTION.key,
                &properties.text(&property::LOG_RETENTION),
                &period,
            ]))
        };
        if was_in_use {
            self.checkpoint_empty_commit()?;
            return wait(ErrorClass::DELTA_FEATURE_DROP_WAIT_FOR_RETENTION_PERIOD);
        }
        snapshot
            .clean_log_before(self.table.now().saturating_sub(properties.millis(&property::DROP_FEATURE_RETENTION)?))?;
        let latest = self.table.latest()?;
        if feature == CheckpointProtection {
            if latest.history()?.earliest_snapshot >= properties.number(&property::CHECKPOINT_PROTECTED_BEFORE) {
                return Ok(());
            }
            self.checkpoint_empty_commit()?;
            return wait(ErrorClass::DELTA_FEATURE_DROP_CHECKPOINT_PROTECTION_WAIT_FOR_RETENTION_PERIOD);
        }
        if is_in_history(feature, &latest)? {
            // Without a checkpoint after the last use, no later run could delete anything.
            latest.write_checkpoint()?;
            return wait(ErrorClass::DELTA_FEATURE_DROP_HISTORICAL_VERSIONS_EXIST);
        }
        Ok(())
    }
}
