//! Symlink manifests: a list of each partition's files, for engines that cannot read the log.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::jobs::Runner;
use crate::jobs::files::{DeleteDirectory, WriteFile};
use crate::protocol::actions::{Action, PartitionValues};
use crate::protocol::column_mapping::Mode;
use crate::protocol::{Definition, partition, properties as property};
use crate::skipping::Filter;
use crate::snapshot::Snapshot;
use crate::transaction::partitions::Among;
use crate::{Error, ErrorClass, Result};

const DIRECTORY: &str = "_symlink_format_manifest";
const FILE: &str = "manifest";

fn directory(snapshot: &Snapshot, values: &PartitionValues) -> String {
    let names = snapshot.definition().partition_columns.iter().map(|column| column.physical_name());
    partition::directory(names.map(|name| (name, partition::text(values, name))), &snapshot.table.root, false)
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
            manifests.entry(directory(snapshot, &file.add.partition_values)).or_default().push_str(&line);
        }
    }
    Ok(manifests)
}

/// Brings the manifests up to date after a commit, if the table asks for that.
pub(super) fn update(runner: Runner<'_>, table: &Definition, version: i64) -> Result<()> {
    if !table.properties().flag(&property::SYMLINK_MANIFEST) {
        return Ok(());
    }
    // `None` stands for a change that may concern any partition.
    let touched = runner.table.log.read_commit(version)?.into_iter().filter_map(|action| match action {
        Action::Add(add) => Some(Some(add.partition_values.clone())),
        Action::Remove(remove) => Some(remove.partition_values.clone()),
        Action::Metadata(_) => Some(None),
        _ => None,
    });
    match touched.collect::<Option<Vec<_>>>() {
        Some(touched) if touched.is_empty() => Ok(()),
        touched => write(runner, &runner.table.latest()?, touched.as_deref()),
    }
}

/// Writes the manifests of some partitions or of all, and deletes those of emptied ones.
pub(crate) fn write(
    runner: Runner<'_>,
    snapshot: &Snapshot,
    partitions: Option<&[Arc<PartitionValues>]>,
) -> Result<()> {
    let top = runner.table.root.join(DIRECTORY);
    let table = snapshot.definition();
    let (filter, mut stale): (Filter, Vec<String>) = match partitions {
        Some(some) => (Among::filter(table, some), some.iter().map(|values| directory(snapshot, values)).collect()),
        None => {
            let listings = runner.walk("Listing manifests", &runner.context(), &top, |_, _| true, |_| true)?;
            (Filter::all(), listings.into_iter().map(|(directory, _)| directory).collect())
        }
    };
    let manifests = manifests(snapshot, &filter)?;
    stale.retain(|directory| !manifests.contains_key(directory));
    stale.sort_unstable();
    stale.dedup();
    let steps = manifests.into_iter().map(|(directory, text)| WriteFile(top.join(&directory).join(FILE), text));
    runner.run("Writing manifests", &runner.context(), steps.collect())?;
    runner.delete("Deleting manifests", stale.iter().map(|directory| top.join(directory).join(FILE)))?;
    // A directory's name tells a partition's value, so it goes too if it is a partition's own.
    let depth = table.partition_columns.len();
    let emptied = stale.iter().filter(|directory| depth > 0 && directory.matches('/').count() == depth);
    let steps = emptied.map(|directory| DeleteDirectory(top.join(directory)));
    runner.table.log.environment.tolerate(runner.run("Deleting manifests", &runner.context(), steps.collect()), || {
        "A directory of manifests stays.".into()
    });
    Ok(())
}
