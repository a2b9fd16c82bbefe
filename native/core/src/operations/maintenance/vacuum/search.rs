//! Where VACUUM looks for files: in a listing of the table, in its log, or in an inventory.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use crate::client::Client;
use crate::data::deletion_vector;
use crate::error::optional;
use crate::jobs::files::Probe;
use crate::log::names::LOG_DIRECTORY;
use crate::protocol::actions::{Action, Remove};
use crate::protocol::{Definition, Location, partition, to_json};
use crate::snapshot::Snapshot;
use crate::storage::FileInfo;
use crate::{Error, ErrorClass, Result};

const PROGRESS_FILE: &str = "_last_vacuum_info";

/// A file or an empty directory that exists below the table's root.
pub(super) struct Candidate {
    pub path: String,
    pub size: u64,
    pub modified: i64,
    pub is_directory: bool,
}

pub(super) struct Found {
    /// By path.
    pub candidates: Vec<Candidate>,
    pub directories: usize,
    /// Whether these are all the table's visible files.
    pub is_complete: bool,
    /// The hidden directories that were passed by, though they are named like a partition's.
    doubtful: BTreeSet<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Progress {
    #[serde(rename = "latestCommitVersionOutsideOfRetentionWindow")]
    cleaned_through: Option<i64>,
}

/// Logs, streams' checkpoints and manifests hide behind a leading dot or underscore.
pub(in super::super) fn is_visible(name: &str, table: &Definition) -> bool {
    let is_partition =
        || partition::parse_directory(name).is_some_and(|(column, _)| table.is_partition_column(&column));
    !name.starts_with(['.', '_'])
        || name.starts_with("_change_data")
        || name.starts_with("_delta_index")
        || is_partition()
}

/// A directory such as `_day=1` of a column that does not partition the table. It once may have,
/// or the directory is a stranger's: only the log can tell.
fn is_doubtful(name: &str, table: &Definition) -> bool {
    name.starts_with(['.', '_']) && !is_visible(name, table) && partition::parse_directory(name).is_some()
}

/// The first doubtful directory on the way to a file.
fn doubtful_directory<'a>(path: &'a str, table: &Definition) -> Option<&'a str> {
    let mut directories = path.match_indices('/').map(|(end, _)| &path[..end]);
    directories.find(|directory| directory.rsplit('/').next().is_some_and(|name| is_doubtful(name, table)))
}

pub(super) fn find_candidates(
    client: &Client,
    snapshot: &Snapshot,
    inventory: Option<&[String]>,
    is_lite: bool,
    horizon: i64,
) -> Result<Found> {
    let table = snapshot.definition();
    let mut found = match inventory {
        Some(paths) => {
            let mut files: Vec<Location> = paths.iter().map(|path| client.table.root.resolve(path)).collect();
            if files.iter().any(|file| doubtful_directory_of(client, file, table).is_some()) {
                let released = released_in_doubtful_directories(client, snapshot)?;
                files.retain(|file| doubtful_directory_of(client, file, table).is_none() || released.contains(file));
            }
            those_present(client, table, files)?
        }
        None if is_lite => those_present(client, table, removed_before(client, snapshot, horizon)?)?,
        None => listed(client, table)?,
    };
    if !found.doubtful.is_empty() {
        let mut released = released_in_doubtful_directories(client, snapshot)?;
        released
            .retain(|file| doubtful_directory_of(client, file, table).is_some_and(|at| found.doubtful.contains(at)));
        found.candidates.extend(those_present(client, table, released.into_iter().collect())?.candidates);
    }
    found.candidates.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    Ok(found)
}

fn doubtful_directory_of<'a>(client: &Client, file: &'a Location, table: &Definition) -> Option<&'a str> {
    doubtful_directory(file.relative_to(&client.table.root)?, table)
}

/// The files in doubtful directories that the log has let go of, at any time that it remembers.
fn released_in_doubtful_directories(client: &Client, snapshot: &Snapshot) -> Result<BTreeSet<Location>> {
    let is_wanted = |file: &Location| doubtful_directory_of(client, file, snapshot.definition()).is_some();
    let mut files = BTreeSet::new();
    for removes in snapshot.tombstones() {
        for remove in removes? {
            files.extend(files_of(client, &remove)?.filter(is_wanted));
        }
    }
    for actions in client.table.log.read_commits(snapshot.history()?.versions()) {
        files.extend(released_by(client, optional(actions)?.unwrap_or_default())?.into_iter().filter(is_wanted));
    }
    Ok(files)
}

pub(super) fn listed(client: &Client, table: &Definition) -> Result<Found> {
    // A directory with a log of its own is another table.
    let is_ours =
        |path: &str, entries: &[FileInfo]| path.is_empty() || entries.iter().all(|entry| entry.name != LOG_DIRECTORY);
    let listings =
        client.jobs().walk("VACUUM: listing files", &client.jobs().context(), &client.table.root, is_ours, |name| {
            is_visible(name, table)
        })?;
    let (directories, mut candidates, mut doubtful) = (listings.len(), Vec::new(), BTreeSet::new());
    for (directory, entries) in listings {
        if let Some(path) = directory.strip_suffix('/').filter(|_| entries.is_empty()) {
            candidates.push(Candidate { path: path.into(), size: 0, modified: 0, is_directory: true });
        }
        let passed_by = entries.iter().filter(|entry| entry.is_directory && is_doubtful(&entry.name, table));
        doubtful.extend(passed_by.map(|entry| format!("{directory}{}", entry.name)));
        let files = entries.into_iter().filter(|entry| !entry.is_directory && is_visible(&entry.name, table));
        candidates.extend(files.map(|file| Candidate::file(format!("{directory}{}", file.name), &file)));
    }
    Ok(Found { candidates, directories, is_complete: true, doubtful })
}

/// The store has the last word on what exists and how old it is: an inventory may be stale.
/// Of the files in doubtful directories, it must be given only those that the log names.
fn those_present(client: &Client, table: &Definition, files: Vec<Location>) -> Result<Found> {
    let root = &client.table.root;
    let mut paths: BTreeSet<&str> = files.iter().filter_map(|file| file.relative_to(root)).collect();
    let log = format!("/{LOG_DIRECTORY}");
    let other_tables: HashSet<&str> = paths.iter().filter_map(|path| Some(path.split_once(&log)?.0)).collect();
    paths.retain(|path| {
        let mut names = path.rsplit('/');
        names.next().is_some_and(|name| is_visible(name, table))
            && names.all(|name| is_visible(name, table) || is_doubtful(name, table))
            && path.match_indices('/').all(|(end, _)| !other_tables.contains(&path[..end]))
    });
    let parents = paths.iter().filter_map(|path| Some(path.rsplit_once('/')?.0));
    let directories = 1 + parents.collect::<HashSet<_>>().len();
    let steps = paths.iter().map(|path| Probe(root.join(path))).collect();
    let present = paths.iter().zip(client.jobs().run("VACUUM: looking for files", &client.jobs().context(), steps)?);
    let candidates = present
        .filter_map(|(path, file)| Some(Candidate::file(path.to_string(), &file.filter(|file| !file.is_directory)?)));
    Ok(Found { candidates: candidates.collect(), directories, is_complete: false, doubtful: BTreeSet::new() })
}

/// The files that commits since the last VACUUM and before `horizon` let go of.
fn removed_before(client: &Client, snapshot: &Snapshot, horizon: i64) -> Result<Vec<Location>> {
    let history = snapshot.history()?;
    let first = progress(client)?.cleaned_through.map_or(0, |version| version.saturating_add(1));
    if history.versions().next() > Some(first) {
        let message = "VACUUM LITE cannot find all unused files, because part of the log is gone. Run VACUUM FULL.";
        return Err(Error::unsupported(ErrorClass::DELTA_CANNOT_VACUUM_LITE, message));
    }
    let mut files = Vec::new();
    for actions in
        client.table.log.read_commits(first..=history.last_not_after(horizon.saturating_sub(1))?.unwrap_or(-1))
    {
        files.extend(released_by(client, actions?)?);
    }
    Ok(files)
}

/// The files that a commit removed, and its change files, which no version holds.
fn released_by(client: &Client, actions: Vec<Action>) -> Result<Vec<Location>> {
    let mut files = Vec::new();
    for action in actions {
        match action {
            Action::Cdc(file) => files.push(client.table.root.resolve(&file.path)),
            Action::Remove(remove) => files.extend(files_of(client, &remove)?),
            _ => {}
        }
    }
    Ok(files)
}

fn files_of(client: &Client, remove: &Remove) -> Result<impl Iterator<Item = Location> + use<>> {
    let root = &client.table.root;
    let vector = remove.deletion_vector.as_deref().map(|vector| deletion_vector::location(vector, root));
    Ok(vector.transpose()?.flatten().into_iter().chain([root.resolve(&remove.path)]))
}

fn progress(client: &Client) -> Result<Progress> {
    let bytes = optional(client.table.storage().read(&client.table.log.file(PROGRESS_FILE)))?;
    Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default())
}

/// Notes which commits the next VACUUM LITE need not read.
pub(super) fn record_progress(client: &Client, snapshot: &Snapshot, horizon: i64) -> Result<()> {
    // If the log is being cleaned just now, the note stays as it is.
    let cleaned_through = optional(snapshot.history()?.last_not_after(horizon.saturating_sub(1)))?.flatten();
    if cleaned_through <= progress(client)?.cleaned_through {
        return Ok(());
    }
    let content = to_json(&Progress { cleaned_through }) + "\n";
    client.table.storage().replace(&client.table.log.file(PROGRESS_FILE), content.as_bytes())
}

impl Candidate {
    fn file(path: String, file: &FileInfo) -> Self {
        Self { path, size: file.size, modified: file.modified, is_directory: false }
    }
}
