//! VACUUM: deletes the files that no version within the retention period needs.

mod files_in_use;
mod search;
mod unnamed_files;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use self::files_in_use::InUse;
pub(super) use self::search::is_visible;
use self::search::{Candidate, Found, find_candidates, record_progress};
pub use self::unnamed_files::unnamed_files;
use crate::client::Client;
use crate::jobs::files::{DeleteDirectory, List};
use crate::log::catalog::Upkeep;
use crate::protocol::actions::Action;
use crate::protocol::{Location, properties as property};
use crate::snapshot::Snapshot;
use crate::{Error, ErrorClass, Result, iceberg};

const HOUR_MILLIS: f64 = 3_600_000.0;

/// The default lists the table, and deletes what its own retention allows.
#[derive(Clone, Debug, Default)]
pub struct VacuumRequest {
    /// How long files stay after they were last in use, in place of the table's retention.
    pub retain_hours: Option<f64>,
    /// Report the files and delete none.
    pub dry_run: bool,
    /// Look for files in the log instead of listing the table.
    pub lite: bool,
    /// Look among these instead of listing the table. They are spelled as the log spells paths.
    pub inventory: Option<Vec<String>>,
}

/// What a VACUUM deleted.
#[derive(Debug)]
pub struct Vacuumed {
    /// The files and empty directories that were deleted, or that a dry run would have. Directories
    /// that this run emptied are left out.
    pub paths: Vec<Location>,
    /// The size of those files together.
    pub bytes: u64,
}

/// The directories above a path below the table's root.
fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}

/// VACUUM: deletes the files that no version within the retention needs. Earlier versions may become unreadable.
pub fn vacuum(client: &Client, request: &VacuumRequest) -> Result<Vacuumed> {
    if client.table.try_latest()?.is_none() && client.table.enclosing()?.is_some() {
        let message = "VACUUM takes a whole table, not one of its partitions. Give it the table's root.";
        return Err(Error::unsupported(ErrorClass::DELTA_UNSUPPORTED_VACUUM_SPECIFIC_PARTITION, message)
            .about(&[&client.table.root]));
    }
    let before = client.begin()?.snapshot()?.clone();
    client.table.log.check_allows(Upkeep::DeleteData, "VACUUM")?;
    let default = before.definition().properties().millis(&property::DELETED_FILE_RETENTION)?;
    let is_checked = client.settings.flag("retentionDurationCheck.enabled", true)?;
    let specified = specified_retention(client, request.retain_hours, default, is_checked)?;
    let horizon = client.table.now().saturating_sub(specified.unwrap_or(default));
    let looks_further = specified > Some(default);
    let found = find_candidates(client, &before, request.inventory.as_deref(), request.lite, horizon)?;

    // The search comes first, so that whatever was committed during it is seen to be in use.
    let mut start = client.begin()?;
    let zone = &start.file_options.reading.time_zone.clone();
    let unused = |snapshot: &Snapshot| -> Result<_> {
        let of_iceberg = iceberg::expire(snapshot, horizon, zone, request.dry_run)?;
        let mut unused = unused(client, snapshot, &found, horizon, looks_further)?;
        unused
            .iter_mut()
            .for_each(|files| files.retain(|file| !of_iceberg.contains(&client.table.root.join(&file.path))));
        Ok(unused)
    };
    let Some(mut doomed) = unused(start.snapshot()?)? else {
        client
            .table
            .log
            .environment
            .warn(format!("The log of {} does not reach back as far as RETAIN, so all files stay.", client.table.root));
        return Ok(summary(client, &[]));
    };
    if request.dry_run {
        return Ok(summary(client, &doomed));
    }
    let is_logged = client.settings.flag("vacuum.logging.enabled", !client.table.root.scheme().starts_with("s3"))?;
    if is_logged {
        let mut parameters = json!({"retentionCheckEnabled": is_checked, "defaultRetentionMillis": default});
        specified.into_iter().for_each(|millis| parameters["specifiedRetentionMillis"] = json!(millis));
        start.describe("VACUUM START", parameters);
        let bytes = summary(client, &doomed).bytes as i64;
        start.add_metrics([("numFilesToDelete", doomed.len() as i64), ("sizeOfDataToDelete", bytes)]);
        if client.commit(start)?.retries > 0 {
            doomed = unused(&client.table.latest()?)?.unwrap_or_default();
        }
    }
    let deleted = delete(client, doomed);
    let logged = if is_logged { log_end(client, deleted.as_ref().ok().map(Vec::len), &found) } else { Ok(()) };
    let deleted: Vec<&Candidate> = deleted?;
    logged?;
    delete_emptied_directories(client, &deleted, &found)?;
    if request.inventory.is_none() {
        record_progress(client, &before, horizon)?;
    }
    Ok(summary(client, &deleted))
}

fn specified_retention(client: &Client, hours: Option<f64>, default: i64, is_checked: bool) -> Result<Option<i64>> {
    let Some(hours) = hours else { return Ok(None) };
    if hours.is_nan() || hours < 0.0 {
        let message = "The retention period of VACUUM cannot be less than 0 hours.";
        return Err(Error::invalid(ErrorClass::DELTA_VACUUM_RETENTION_PERIOD_NEGATIVE, message));
    }
    let millis = (hours * HOUR_MILLIS) as i64;
    if millis >= default {
        return Ok(Some(millis));
    }
    if hours >= 0.5 && client.settings.flag("vacuum.retentionWindowIgnore.enabled", false)? {
        client.table.log.environment.warn(format!(
            "RETAIN {hours} HOURS is ignored: delta.deletedFileRetentionDuration is longer, and applies."
        ));
        return Ok(None);
    }
    if is_checked {
        let message = format!(
            "A retention period below the table's {} hours may delete the files of running writes and corrupt \
                 the table. If none is running, set spark.databricks.delta.retentionDurationCheck.enabled to false.",
            default as f64 / HOUR_MILLIS
        );
        return Err(Error::invalid(ErrorClass::DELTA_VACUUM_RETENTION_PERIOD_TOO_SHORT, message)
            .about(&[&(default as f64 / HOUR_MILLIS).ceil()]));
    }
    Ok(Some(millis))
}

/// The candidates that can go. Checkpoints forget what was removed before the table's own
/// retention, so one that `looks_further` reads the commits; `None` if those are gone.
fn unused<'a>(
    client: &Client,
    snapshot: &Snapshot,
    found: &'a Found,
    horizon: i64,
    looks_further: bool,
) -> Result<Option<Vec<&'a Candidate>>> {
    let listed = found.is_complete.then(|| found.candidates.iter().map(|file| file.path.as_str()));
    let mut in_use = InUse::of(snapshot, horizon, listed)?;
    // The files that a cut commit added would pass for litter.
    snapshot.check_no_commit_is_cut()?;
    if looks_further {
        let history = snapshot.history()?;
        let expired = history.last_not_after(horizon.saturating_sub(1))?;
        if expired.is_none() && history.versions().next() != Some(0) {
            return Ok(None);
        }
        for actions in client.table.log.read_commits(history.versions().filter(|version| Some(*version) > expired)) {
            for action in actions? {
                if let Action::Remove(remove) = action {
                    in_use.keep_removed(&remove)?;
                }
            }
        }
    }
    let can_go = |file: &&Candidate| file.is_directory || (file.modified < horizon && !in_use.holds(&file.path));
    Ok(Some(found.candidates.iter().filter(can_go).collect()))
}

/// Leaves out of its answer a directory that has got a file meanwhile.
fn delete<'a>(client: &Client, mut doomed: Vec<&'a Candidate>) -> Result<Vec<&'a Candidate>> {
    let (jobs, root) = (client.jobs(), &client.table.root);
    let locations =
        |directories| doomed.iter().filter(move |it| it.is_directory == directories).map(|it| root.join(&it.path));
    jobs.delete("VACUUM: deleting files", locations(false))?;
    let steps = locations(true).map(DeleteDirectory).collect();
    let mut were_empty = jobs.run("VACUUM: deleting directories", &jobs.context(), steps)?.into_iter();
    doomed.retain(|candidate| !candidate.is_directory || were_empty.next() == Some(true));
    Ok(doomed)
}

/// A directory's name holds partition values, so it goes with its last file.
fn delete_emptied_directories(client: &Client, deleted: &[&Candidate], found: &Found) -> Result<()> {
    let gone: BTreeSet<&str> = deleted.iter().map(|file| file.path.as_str()).collect();
    let mut directories: BTreeSet<&str> = gone.iter().flat_map(|path| ancestors(path)).collect();
    let kept = found.candidates.iter().filter(|file| !gone.contains(file.path.as_str()));
    for directory in kept.flat_map(|file| ancestors(&file.path)) {
        directories.remove(directory);
    }
    let mut by_depth = BTreeMap::<usize, Vec<Location>>::new();
    for directory in directories {
        by_depth.entry(ancestors(directory).count()).or_default().push(client.table.root.join(directory));
    }
    let context = client.jobs().context();
    for level in by_depth.into_values().rev() {
        // Some stores fail to delete a directory that has entries, where others decline.
        let listings =
            client.jobs().run("VACUUM: checking directories", &context, level.iter().cloned().map(List).collect())?;
        let empty = level.into_iter().zip(listings).filter(|(_, entries)| entries.is_empty());
        client.jobs().run(
            "VACUUM: deleting directories",
            &context,
            empty.map(|(directory, _)| DeleteDirectory(directory)).collect(),
        )?;
    }
    Ok(())
}

fn log_end(client: &Client, deleted: Option<usize>, found: &Found) -> Result<()> {
    let mut end = client.begin()?;
    end.describe("VACUUM END", json!({"status": if deleted.is_some() { "COMPLETED" } else { "FAILED" }}));
    if let Some(deleted) = deleted {
        end.add_metrics([("numDeletedFiles", deleted as i64), ("numVacuumedDirectories", found.directories as i64)]);
    }
    client.commit(end).map(drop)
}

fn summary(client: &Client, files: &[&Candidate]) -> Vacuumed {
    let paths = files.iter().map(|file| client.table.root.join(&file.path)).collect();
    Vacuumed { paths, bytes: files.iter().map(|file| file.size).sum() }
}
