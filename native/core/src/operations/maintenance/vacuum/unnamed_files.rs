//! Data files that no commit names: those of a failed or running write, or of an overwritten commit.

use super::files_in_use::InUse;
use super::search::listed;
use crate::Result;
use crate::client::Client;
use crate::error::optional;
use crate::protocol::Location;
use crate::protocol::actions::Action;

/// The Parquet files below the table's root of which the log knows nothing, by path.
pub fn unnamed_files(client: &Client) -> Result<Vec<Location>> {
    let found = listed(client, client.table.latest()?.definition())?;
    // The listing comes first, so that whatever was committed during it is seen to be named.
    let snapshot = client.table.latest()?;
    let listed = found.candidates.iter().filter(|file| !file.is_directory).map(|file| file.path.as_str());
    let mut named = InUse::of(&snapshot, i64::MIN, Some(listed.clone()))?;
    let is_data = |path: &&str| path.ends_with(".parquet") && !path.starts_with("_change_data/");
    let mut unnamed: Vec<&str> = listed.filter(is_data).filter(|path| !named.holds(path)).collect();
    if !unnamed.is_empty() {
        // Checkpoints forget old tombstones.
        for actions in client.table.log.read_commits(snapshot.history()?.versions()) {
            for action in optional(actions)?.unwrap_or_default() {
                match action {
                    Action::Add(add) => named.keep(&add.path, None)?,
                    Action::Remove(remove) => named.keep(&remove.path, None)?,
                    Action::Cdc(file) => named.keep(&file.path, None)?,
                    _ => {}
                }
            }
        }
        unnamed.retain(|path| !named.holds(path));
    }
    unnamed.sort_unstable();
    Ok(unnamed.into_iter().map(|path| client.table.root.join(path)).collect())
}
