//! Finds every file and directory of a table that still holds a value, and says what will remove it.

mod finding;
mod in_data;
mod in_log;
mod needle;

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering};

pub use self::finding::{Holder, Remedy, Trace};
use self::in_data::{DataFiles, Holders};
use self::in_log::LogFiles;
use self::needle::Needle;
use crate::client::Client;
use crate::error::optional;
use crate::log::names::LOG_DIRECTORY;
use crate::protocol::{Location, decode_path};
use crate::storage::FileInfo;
use crate::{ErrorKind, Result};

const SEARCHING: &str = "Searching files";

/// Reads all of a table's files, in this process. A string holds `value` if it contains it, and a number, date or time
/// if it equals it.
pub fn trace(client: &Client, value: &str) -> Result<Vec<Trace>> {
    let (needle, table) = (Needle::new(value)?, &client.table);
    table.latest()?;
    // A directory with a log of its own is another table.
    let is_ours =
        |path: &str, entries: &[FileInfo]| path.is_empty() || entries.iter().all(|it| it.name != LOG_DIRECTORY);
    let listings = client.jobs().walk("Listing files", &client.jobs().context(), &table.root, is_ours, |_| true)?;
    // The listing comes first, so that whatever was committed during it is seen to be live.
    let snapshot = table.latest()?;
    let (data, log) = (DataFiles::new(&snapshot)?, LogFiles::new(&snapshot)?);
    let mut files = Vec::new();
    for (directory, entries) in &listings {
        let listed = entries.iter().filter(|entry| !entry.is_directory);
        files.extend(listed.map(|entry| (table.root.join(&format!("{directory}{}", entry.name)), entry.clone())));
    }
    let listed: HashSet<Location> = files.iter().map(|(file, _)| file.clone()).collect();
    let elsewhere = data.removed.keys().filter(|file| file.relative_to(&table.root).is_none());
    for file in data.live.keys().chain(elsewhere).filter(|file| !listed.contains(file)).collect::<HashSet<_>>() {
        files.extend(optional(table.storage().info(file))?.map(|info| (file.clone(), info)));
    }

    let environment = &table.log.environment;
    let (done, total) = (AtomicU64::new(0), files.iter().map(|(_, info)| info.size).sum());
    environment.host.note_progress(SEARCHING, 0, total);
    let found = environment.map(table.storage().threads(), &files, |(file, info)| {
        let is_in_log = file.relative_to(&table.log.directory).is_some();
        let holders = match is_in_log {
            true => log
                .search(&needle, file, info.size)
                .map(|all| all.into_iter().map(|it| (it, Default::default())).collect()),
            false => data.search(&needle, file, info.size),
        };
        let holders: Holders = match optional(holders) {
            Err(error) if matches!(error.kind, ErrorKind::Corrupt | ErrorKind::Unsupported) => {
                Holders::from([(Holder::Unreadable, Default::default())])
            }
            other => other?.unwrap_or_default(),
        };
        environment.host.note_progress(SEARCHING, done.fetch_add(info.size, Ordering::Relaxed) + info.size, total);
        match is_in_log {
            true => holders.into_keys().map(|holder| log.trace(file, holder)).collect(),
            false => Ok(data.traces(file, info, holders)),
        }
    })?;

    let mut traces = found.concat();
    traces.extend(in_directory_names(&needle, &table.root, &listings, &data));
    traces.sort_by(|a, b| (a.holder, &a.location).cmp(&(b.holder, &b.location)));
    Ok(traces)
}

/// A directory goes with the last file below it.
fn in_directory_names(
    needle: &Needle,
    root: &Location,
    listings: &[(String, Vec<FileInfo>)],
    data: &DataFiles,
) -> Vec<Trace> {
    let mut holding = BTreeMap::<&str, (Remedy, Option<i64>)>::new();
    for (directory, entries) in listings {
        let outer = directory.match_indices('/').map(|(end, _)| &directory[..end]);
        for outer in outer.filter(|path| path.rsplit('/').next().is_some_and(|name| holds(needle, name))) {
            // Hadoop's checksums go with their files.
            let files = entries.iter().filter(|entry| !entry.is_directory && !entry.name.ends_with(".crc"));
            let remedies = files.map(|entry| {
                data.remedy(&root.join(&format!("{directory}{}", entry.name)), entry, Holder::DirectoryName)
            });
            let last = holding.entry(outer).or_insert((Remedy::Vacuum, None));
            *last = remedies.fold(*last, Ord::max);
        }
    }
    let trace = |(path, (remedy, due))| Trace {
        location: root.join(path),
        holder: Holder::DirectoryName,
        columns: Vec::new(),
        remedy,
        due,
    };
    holding.into_iter().map(trace).collect()
}

fn holds(needle: &Needle, directory: &str) -> bool {
    needle.is_in_logged(&decode_path(directory.split_once('=').map_or(directory, |(_, value)| value)))
}
