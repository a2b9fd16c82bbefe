//! RESTORE: a new version with the files and definition of an earlier one.

use std::collections::{HashMap, HashSet};

use serde_json::json;

use super::amount::Amount;
use super::repair::losses;
use crate::client::Client;
use crate::protocol::actions::{Add, CLUSTERING_DOMAIN, Metadata};
use crate::protocol::features::Feature;
use crate::protocol::identity::keep_marks;
use crate::protocol::{Definition, properties as property};
use crate::skipping::Filter;
use crate::snapshot::AsOf;
use crate::transaction::clustering;
use crate::transaction::{Statements, Transaction};
use crate::{Error, ErrorClass, ErrorKind, Result};

/// What a RESTORE did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Restored {
    /// The live files afterwards.
    pub table: Amount,
    /// The files that it took out of the table.
    pub removed: Amount,
    /// The files that it brought back.
    pub restored: Amount,
}

/// A RESTORE.
#[derive(Clone, Debug)]
pub struct RestoreRequest {
    /// The version whose rows and definition the table is to have again.
    pub point: AsOf,
    /// A time as the user gave it, for the history.
    pub timestamp: Option<String>,
    /// Leave out the files that are gone, and their rows. Otherwise they are an error.
    pub ignore_missing_files: bool,
}

/// `None` if that version is the latest, so that there is nothing to do.
pub fn restore(client: &Client, request: &RestoreRequest) -> Result<Option<Restored>> {
    client.settings.check_followed_by(Statements::Restore)?;
    let mut transaction = client.begin()?;
    let latest = transaction.snapshot()?.clone();
    let is_guarded = client.settings.flag("vacuum.enforceTimeTravelWithinDeletedFileRetentionDuration", true)?;
    let old = latest.as_of(request.point, is_guarded).map_err(as_restore_error)?;
    if old.version() == latest.version() {
        return Ok(None);
    }
    old.definition().check_writable()?;
    transaction.stage(restored_definition(old.definition(), latest.definition())?);
    let table = transaction.definition()?.clone();
    match old.domain(CLUSTERING_DOMAIN) {
        Some(domain) => transaction.set_domain(&domain.domain, domain.configuration.clone()),
        None if table.supports(Feature::Clustering) && table.partition_columns.is_empty() => {
            clustering::stage_new(&mut transaction, &[])?;
        }
        None => transaction.remove_domain(CLUSTERING_DOMAIN),
    }

    let wanted = old.whole_files()?;
    let whole = Amount::of(&wanted);
    let mut restored = replace_files(&mut transaction, wanted)?;
    if !request.ignore_missing_files {
        check_present(client, &restored, old.version())?;
    }
    if table.assigns_row_ids() {
        client.jobs().count_rows(&client.jobs().context().with_definition(&table), &mut restored)?;
    }
    restored.into_iter().for_each(|add| transaction.add(Add { data_change: true, ..add }));

    let tally = transaction.tally();
    let removed = Amount { files: tally.removed_files, bytes: tally.removed_bytes };
    let restored = Amount { files: tally.added_files, bytes: tally.added_bytes };
    transaction.add_metrics([
        ("tableSizeAfterRestore", whole.bytes),
        ("numOfFilesAfterRestore", whole.files),
        ("numRemovedFiles", tally.removed_files),
        ("numRestoredFiles", tally.added_files),
        ("removedFilesSize", tally.removed_bytes),
        ("restoredFilesSize", tally.added_bytes),
    ]);
    let version = matches!(request.point, AsOf::Version(_)).then(|| old.version());
    transaction.describe("RESTORE", json!({"version": version, "timestamp": request.timestamp}));
    client.commit_whole_table(transaction)?;
    Ok(Some(Restored { table: whole, removed, restored }))
}

fn check_present(client: &Client, files: &[Add], version: i64) -> Result<()> {
    let losses = losses(client, files)?;
    let names = losses.into_iter().take(100).map(|(_, loss)| match loss.data_file_missing {
        true => loss.data_file_path,
        false => loss.deletion_vector_path.unwrap_or_default(),
    });
    let names = names.collect::<Vec<_>>().join(", ");
    let message = format!(
        "Not all files from version {version} are available in file system. Missed files (top 100 files): {names}. \
             Restore a later version, or set spark.sql.files.ignoreMissingFiles to true."
    );
    if names.is_empty() {
        Ok(())
    } else {
        Err(Error::new(ErrorKind::Invalid, ErrorClass::OCHRE_RESTORE_MISSING_FILES, message))
    }
}

/// Removes the live files that are not `wanted`, and returns the wanted ones that are not live.
pub(crate) fn replace_files(transaction: &mut Transaction, wanted: Vec<Add>) -> Result<Vec<Add>> {
    let live = transaction.read_files(&Filter::all())?;
    let keys: HashSet<_> = wanted.iter().map(|add| add.key().into_owned()).collect();
    let (kept, dropped): (Vec<_>, Vec<_>) = live.iter().partition(|file| keys.contains(&*file.add.key()));
    dropped.into_iter().for_each(|file| transaction.remove(&file.add, true));
    let kept: HashMap<_, _> = kept.into_iter().map(|file| (file.add.key(), &file.add)).collect();
    let tracks_rows = transaction.definition()?.row_tracking_columns().is_some();
    let mut new = Vec::new();
    for add in wanted {
        match kept.get(&*add.key()) {
            None => new.push(add),
            // Row tracking was dropped in between, and the file lost its ids or got others.
            Some(live)
                if tracks_rows
                    && (live.base_row_id.is_none()
                        || add.base_row_id.is_some_and(|id| live.base_row_id != Some(id))) =>
            {
                transaction.add_again(Add { data_change: false, ..add });
            }
            Some(_) => {}
        }
    }
    Ok(new)
}

/// The old definition, but for what must never go back: the protocol, the protection of
/// checkpoints, in-commit timestamps, and the counters that keep column ids and identity values unique.
fn restored_definition(old: &Definition, latest: &Definition) -> Result<Definition> {
    let mut metadata = Metadata { id: latest.metadata.id.clone(), ..old.metadata.clone() };
    keep_counters(&mut metadata, latest);
    keep_marks(&mut metadata, old, latest);
    // Switching these times off would reorder the history.
    if latest.in_commit_timestamps_since().is_some() {
        metadata.configuration.insert(property::ENABLE_IN_COMMIT_TIMESTAMPS.key.into(), "true".into());
    }
    Definition::new(latest.protocol.supporting(old.protocol.features()), metadata)
}

/// Keeps the highest column id and the protection of checkpoints from falling below those of `latest`.
pub(crate) fn keep_counters(metadata: &mut Metadata, latest: &Definition) {
    for counter in [property::COLUMN_MAPPING_MAX_ID, property::CHECKPOINT_PROTECTED_BEFORE] {
        if latest.properties().number(&counter) > property::TableProperties(&metadata.configuration).number(&counter) {
            metadata.configuration.insert(counter.key.into(), latest.properties().text(&counter).into());
        }
    }
}

fn as_restore_error(error: Error) -> Error {
    let class = match error.class {
        ErrorClass::DELTA_VERSION_NOT_FOUND => ErrorClass::DELTA_CANNOT_RESTORE_TABLE_VERSION,
        ErrorClass::DELTA_TIMESTAMP_EARLIER_THAN_COMMIT_RETENTION => ErrorClass::DELTA_CANNOT_RESTORE_TIMESTAMP_EARLIER,
        ErrorClass::DELTA_TIMESTAMP_GREATER_THAN_COMMIT => ErrorClass::DELTA_CANNOT_RESTORE_TIMESTAMP_GREATER,
        other => other,
    };
    error.with_class(class)
}
