//! UniForm: Iceberg metadata that describes a Delta table's own data files.
//!
//! By path it follows each commit, as `metadata/vN.metadata.json` and a hint. A catalog takes it with the commit.

mod avro;
mod changes;
mod conversion;
mod data_files;
mod manifests;
mod metadata;
mod puffin;
mod schema;
mod shelf;
mod versions;

use std::collections::HashSet;

use self::conversion::{Source, convert};
use self::metadata::Metadata;
use crate::error::optional;
use crate::log::Proposal;
use crate::log::catalog::IcebergPointer;
use crate::protocol::{Location, to_json};
use crate::snapshot::{Snapshot, Table};
use crate::{Error, ErrorClass, ErrorKind, Result};

/// Each loss means that another writer has brought the metadata further.
const MAX_ATTEMPTS: usize = 20;

fn directory(table: &Table) -> Location {
    table.root.join("metadata")
}

/// The metadata that a catalog is to get with a commit that follows `base`.
pub(crate) fn before_commit(
    table: &Table,
    base: Option<&Snapshot>,
    commit: &Proposal,
    zone: &str,
) -> Result<Option<IcebergPointer>> {
    if table.log.catalog().is_none() || !commit.after.properties().keeps_iceberg_metadata() {
        return Ok(None);
    }
    let write = || {
        let previous =
            of_catalog(table)?.map(|(_, metadata)| metadata).filter(|it| it.delta_version() < Some(commit.version));
        let metadata = convert(&Source::of_commit(table, base, commit, zone), previous.as_ref())?;
        let location = directory(table).join(&format!(
            "{:05}-{}.metadata.json",
            commit.version,
            table.log.environment.host.new_id()
        ));
        table.storage().replace(&location, to_json(&metadata).as_bytes())?;
        Ok(Some(IcebergPointer { location, version: commit.version, base_version: metadata.base_delta_version() }))
    };
    write().map_err(|cause: Error| match cause.kind {
        ErrorKind::Interrupted => cause,
        _ => {
            let message =
                format!("Nothing was committed, because the Iceberg metadata could not be made. {}", cause.message);
            let error = Error::new(ErrorKind::Storage, ErrorClass::DELTA_UNIVERSAL_FORMAT_CONVERSION_FAILED, message);
            error.about(&[&commit.version, &"iceberg", &cause.message]).caused_by(cause)
        }
    })
}

fn of_catalog(table: &Table) -> Result<Option<(Location, Metadata)>> {
    let pointer =
        table.log.catalog().map(|committer| committer.ledger()).transpose()?.and_then(|ledger| ledger.iceberg.clone());
    let Some(IcebergPointer { location, .. }) = pointer else { return Ok(None) };
    Ok(optional(table.storage().read(&location))?.map(|content| (location, Metadata::parse(&content))))
}

/// Brings the metadata of a table without a catalog up to a commit that has landed on `base`.
pub(crate) fn after_commit(table: &Table, base: Option<&Snapshot>, commit: &Proposal, zone: &str) -> Result<()> {
    if table.log.catalog().is_some() || !commit.after.properties().keeps_iceberg_metadata() {
        return Ok(());
    }
    advance(&Source::of_commit(table, base, commit, zone), i64::MIN).map(drop)
}

/// Publishes metadata that reaches the source's version and has no snapshot that ended before `horizon`.
fn advance(source: &Source, horizon: i64) -> Result<(Location, Metadata)> {
    for _ in 0..MAX_ATTEMPTS {
        let (number, previous) = versions::newest(source.table)?;
        let mut metadata = match &previous {
            Some(known) if known.delta_version() >= Some(source.version) && source.is_history_of(known)? => {
                known.clone()
            }
            _ => convert(source, previous.as_ref())?,
        };
        metadata.expire(horizon);
        let number = number + i64::from(previous.as_ref() != Some(&metadata));
        if previous.as_ref() == Some(&metadata) || versions::create(source.table, number, &metadata)? {
            return versions::point_to(source.table, number).map(|()| (versions::file(source.table, number), metadata));
        }
    }
    Err(Error::storage("write", directory(source.table), "other writers kept getting there first"))
}

/// For VACUUM: drops the snapshots that ended before `horizon`, and gives the files that the others need.
pub(crate) fn expire(latest: &Snapshot, horizon: i64, zone: &str, is_dry_run: bool) -> Result<HashSet<Location>> {
    let table = &latest.table;
    let current = match (latest.definition().properties().keeps_iceberg_metadata(), table.log.catalog(), is_dry_run) {
        (false, ..) => None,
        (_, Some(_), _) => of_catalog(table)?,
        (_, None, false) => Some(advance(&Source::of_snapshot(latest, zone)?, horizon)?),
        (_, None, true) => {
            let (number, mut metadata) = versions::newest(table)?;
            metadata.iter_mut().for_each(|metadata| metadata.expire(horizon));
            metadata.map(|metadata| (versions::file(table, number), metadata))
        }
    };
    let Some((file, metadata)) = current else { return Ok(HashSet::new()) };
    let mut needed = HashSet::from([file, versions::hint(table)]);
    if !metadata.is_ours() {
        // What another writer's metadata needs is not known, so all of it stays.
        needed
            .extend(table.storage().list(&directory(table), "")?.iter().map(|file| directory(table).join(&file.name)));
    }
    for list in metadata.manifest_lists() {
        let mut listed = optional(manifests::read_list(table, &list))?.unwrap_or_default();
        listed.retain(|manifest| needed.insert(manifest.location.clone()));
        let files_in =
            |manifest: manifests::Listed| Ok(optional(manifests::files_in(table, &manifest))?.unwrap_or_default());
        let threads = table.storage().threads_for_requests(listed.len());
        needed.extend(table.log.environment.map(threads, listed, files_in)?.into_iter().flatten().chain([list]));
    }
    Ok(needed)
}
