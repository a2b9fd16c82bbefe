//! FSCK REPAIR TABLE: drops from the log the data files that are gone from storage.

use std::collections::{BTreeSet, HashSet};

use serde_json::json;

use super::optimize_plan::without_statistics;
use crate::Result;
use crate::client::Client;
use crate::data::deletion_vector;
use crate::jobs::files::Probe;
use crate::protocol::Location;
use crate::protocol::actions::Add;
use crate::skipping::Filter;

/// A live file of which something is missing.
#[derive(Debug, PartialEq)]
pub struct Loss {
    /// As the log spells it.
    pub data_file_path: String,
    /// Whether the data file itself is gone.
    pub data_file_missing: bool,
    /// The file of its deletion vector, if it has one.
    pub deletion_vector_path: Option<String>,
    /// Whether that file is gone.
    pub deletion_vector_file_missing: bool,
}

/// A file that only lacks its deletion vector is reported and stays: without the vector its
/// deleted rows would come back.
pub fn repair(client: &Client, dry_run: bool) -> Result<Vec<Loss>> {
    client.rerunning(|mut transaction| {
        let files: Vec<Add> = transaction.snapshot()?.files(&Filter::all())?.iter().map(without_statistics).collect();
        let losses = losses(client, &files)?;
        let gone: Vec<&Add> = losses.iter().filter(|(_, loss)| loss.data_file_missing).map(|(add, _)| *add).collect();
        if !dry_run && !gone.is_empty() {
            gone.iter().for_each(|add| transaction.remove(add, true));
            transaction.describe("FSCK", json!({}));
            transaction.add_metrics([("numRemovedFiles", gone.len() as i64)]);
            client.commit(transaction)?;
        }
        Ok(losses.into_iter().map(|(_, loss)| loss).collect())
    })
}

/// Those of `files` that the store says are absent, or whose deletion vector is.
pub(super) fn losses<'a>(client: &Client, files: &'a [Add]) -> Result<Vec<(&'a Add, Loss)>> {
    let root = &client.table.root;
    let locate = |add: &Add| {
        let vector = add.deletion_vector.as_ref().map(|vector| deletion_vector::location(vector, root));
        Ok((root.resolve(&add.path), vector.transpose()?.flatten()))
    };
    let places: Vec<(Location, Option<Location>)> = files.iter().map(locate).collect::<Result<_>>()?;
    let distinct: BTreeSet<&Location> = places.iter().flat_map(|(data, vector)| vector.iter().chain([data])).collect();
    let steps = distinct.iter().map(|file| Probe((*file).clone())).collect();
    let found =
        distinct.into_iter().zip(client.jobs().run("Looking for missing files", &client.jobs().context(), steps)?);
    let missing: HashSet<&Location> = found.filter_map(|(file, info)| info.is_none().then_some(file)).collect();
    let losses = files.iter().zip(&places).map(|(add, (data, vector))| {
        let loss = Loss {
            data_file_path: add.path.clone(),
            data_file_missing: missing.contains(data),
            deletion_vector_path: vector
                .as_ref()
                .map(|file| file.relative_to(root).map_or(file.to_string(), String::from)),
            deletion_vector_file_missing: vector.as_ref().is_some_and(|file| missing.contains(file)),
        };
        (add, loss)
    });
    Ok(losses.filter(|(_, loss)| loss.data_file_missing || loss.deletion_vector_file_missing).collect())
}
