//! Symlink manifests: a list of each partition's files, for engines that cannot read the log.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::after_commit::hook_failure;
use super::file_work::Delete;
use super::jobs::{Context, Work};
use super::partitions::Among;
use super::upkeep::Upkeep;
use crate::protocol::actions::{Action, PartitionValues};
use crate::protocol::column_mapping::Mode;
use crate::protocol::{Definition, Location, partition, properties as property};
use crate::skipping::Filter;
use crate::snapshot::Snapshot;
use crate::{Error, ErrorClass, Result};

const DIRECTORY: &str = "_symlink_format_manifest";
const FILE: &str = "manifest";
const MODE: &str = "symlink_format_manifest";

#[derive(Serialize, Deserialize)]
pub(super) struct WriteManifest(Location, String);

impl Work for WriteManifest {
    type Output = ();

    fn run(self, context: &Context) -> Result<()> {
        context.table.storage().replace(&self.0, self.1.as_bytes())
    }
}

fn directory(table: &Definition, values: &PartitionValues) -> String {
    let names = table.partition_columns.iter().map(|column| column.physical_name());
    partition::directory(names.map(|name| (name, partition::text(values, name))), false)
}

/// The text of the manifest of each partition that passes `filter`, by directory.
pub(super) fn manifests(snapshot: &Snapshot, filter: &Filter) -> Result<BTreeMap<String, String>> {
    let table = snapshot.definition();
    if table.mapping != Mode::None {
        let message = "A table with column mapping can have no manifests: their readers would not find its columns.";
        return Err(Error::unsupported(ErrorClass::DELTA_UNSUPPORTED_MANIFEST_GENERATION_WITH_COLUMN_MAPPING, message));
    }
    let mut manifests: BTreeMap<String, String> = BTreeMap::new();
    if table.partition_columns.is_empty() {
        manifests.insert(String::new(), String::new());
    }
    for files in snapshot.scan(filter)? {
        for file in files? {
            if file.add.deletion_vector.is_some() {
                let message = "Readers of manifests would see the rows that deletion vectors hide. \
                               Run REORG TABLE ... APPLY (PURGE) first.";
                return Err(Error::unsupported(ErrorClass::DELTA_UNSUPPORTED_GENERATE_WITH_DELETION_VECTORS, message));
            }
            let line = format!("{}\n", snapshot.table.root.resolve(&file.add.path));
            manifests.entry(directory(table, &file.add.partition_values)).or_default().push_str(&line);
        }
    }
    Ok(manifests)
}

impl Upkeep {
    /// GENERATE.
    pub fn generate(&self, mode: &str) -> Result<()> {
        if !mode.eq_ignore_ascii_case(MODE) {
            let message = format!("Specified mode '{mode}' is not supported. Supported modes are: {MODE}");
            return Err(Error::invalid(ErrorClass::DELTA_MODE_NOT_SUPPORTED, message).about(&[&mode, &MODE]));
        }
        self.write_manifests(None)
    }

    /// Brings the manifests up to date after a commit, if the table asks for that.
    pub(super) fn update_manifests(&self, table: &Definition, version: i64) -> Result<()> {
        if !table.properties().flag(&property::SYMLINK_MANIFEST) {
            return Ok(());
        }
        let update = || {
            // `None` stands for a change that may concern any partition.
            let touched = self.table.log.read_commit(version)?.into_iter().filter_map(|action| match action {
                Action::Add(add) => Some(Some(add.partition_values.clone())),
                Action::Remove(remove) => Some(remove.partition_values.clone()),
                Action::Metadata(_) => Some(None),
                _ => None,
            });
            match touched.collect::<Option<Vec<_>>>() {
                Some(touched) if touched.is_empty() => Ok(()),
                touched => self.write_manifests(touched.as_deref()),
            }
        };
        update().map_err(|cause| hook_failure(version, &cause))
    }

    /// Writes the manifests of some partitions or of all, and deletes those of emptied ones.
    fn write_manifests(&self, partitions: Option<&[Arc<PartitionValues>]>) -> Result<()> {
        let (snapshot, top) = (self.begin()?.snapshot()?.clone(), self.table.root.join(DIRECTORY));
        let table = snapshot.definition();
        let (filter, mut stale): (Filter, Vec<String>) = match partitions {
            Some(some) => (Among::filter(table, some), some.iter().map(|values| directory(table, values)).collect()),
            None => {
                let listings = self.walk("Listing manifests", &self.context(), &top, |_, _| true, |_| true)?;
                (Filter::all(), listings.into_iter().map(|(directory, _)| directory).collect())
            }
        };
        let manifests = manifests(&snapshot, &filter)?;
        stale.retain(|directory| !manifests.contains_key(directory));
        stale.sort_unstable();
        stale.dedup();
        let steps = manifests.into_iter().map(|(directory, text)| WriteManifest(top.join(&directory).join(FILE), text));
        self.run("Writing manifests", &self.context(), steps.collect())?;
        let steps = stale.iter().map(|directory| Delete(top.join(directory).join(FILE)));
        self.run("Deleting manifests", &self.context(), steps.collect())?;
        // A directory's name tells a partition's value, so it goes too if it is a partition's own.
        let depth = table.partition_columns.len();
        let emptied = stale.iter().filter(|directory| depth > 0 && directory.matches('/').count() == depth);
        let steps = emptied.map(|directory| Delete(top.join(directory)));
        self.table.log.environment.tolerate(self.run("Deleting manifests", &self.context(), steps.collect()), || {
            "A directory of manifests stays.".into()
        });
        Ok(())
    }
}
