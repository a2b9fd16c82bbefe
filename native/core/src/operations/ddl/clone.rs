//! SHALLOW CLONE, which refers to another table's files, and DEEP CLONE, which copies them.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::json;
use uuid::Uuid;

use super::alter::{Alteration, alter};
use super::convert::{ParquetTable, adopt};
use crate::client::Client;
use crate::data::deletion_vector;
use crate::jobs::Context;
use crate::jobs::files::{CopyFile, Probe};
use crate::log::names::LOG_DIRECTORY;
use crate::operations::maintenance::Amount;
use crate::operations::maintenance::restore::{keep_counters, replace_files};
use crate::protocol::actions::{Add, CLUSTERING_DOMAIN, DeletionVector, Metadata, Properties};
use crate::protocol::identity::keep_marks;
use crate::protocol::{Definition, Location, encode_path, properties as property};
use crate::skipping::Filter;
use crate::snapshot::{Snapshot, Table};
use crate::transaction::clustering;
use crate::transaction::{Statements, Transaction};
use crate::{Error, ErrorClass, Result};

/// What a clone is made of.
pub enum CloneSource {
    /// A version of a Delta table.
    Delta(Snapshot),
    /// Plain Parquet files below a root.
    Parquet(Table, ParquetTable),
}

/// A CLONE, apart from its source and its target.
#[derive(Clone, Debug, Default)]
pub struct CloneRequest {
    /// For the history.
    pub source_name: String,
    /// Copy the data files. Otherwise the clone refers to the source's.
    pub is_deep: bool,
    /// A table that is already at the target is replaced, not an error.
    pub may_replace: bool,
    /// They win over the source's.
    pub properties: Properties,
}

/// What a CLONE did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cloned {
    /// The source's live files.
    pub source: Amount,
    /// The files that it took out of a table that it replaced.
    pub removed: Amount,
    /// The data files that it copied.
    pub copied: Amount,
}

/// The copies to make, by their place in the clone.
type Copies = BTreeMap<Location, CopyFile>;

fn not_empty(root: &Location) -> Error {
    let message = format!("Cannot clone to {root}: it is not empty. To replace a table, use CREATE OR REPLACE TABLE.");
    Error::invalid(ErrorClass::DELTA_CREATE_TABLE_WITH_NON_EMPTY_LOCATION, message).about(&[root, root])
}

/// Makes this table a clone of `source`, with an identity and a history of its own.
pub fn clone_table(client: &Client, source: &CloneSource, request: &CloneRequest) -> Result<Cloned> {
    client.settings.check_followed_by(Statements::Clone)?;
    let mut transaction = client.begin_or_create()?;
    let (origin, version) = match source {
        CloneSource::Delta(snapshot) => (&snapshot.table, Some(snapshot.version())),
        CloneSource::Parquet(table, _) => (table, None),
    };
    match transaction.base() {
        Some(_) if !request.may_replace => return Err(not_empty(&client.table.root)),
        Some(base) if !request.is_deep && base.file_totals()?.0 > 0 => {
            let message = "A shallow clone can only replace an empty table. TRUNCATE the table first.";
            return Err(Error::invalid(ErrorClass::DELTA_UNSUPPORTED_NON_EMPTY_CLONE, message));
        }
        _ => {}
    }
    if origin.root == client.table.root {
        let message = "A table cannot be replaced by a clone of itself. Use RESTORE, or CONVERT TO DELTA.";
        return Err(
            Error::invalid(ErrorClass::DELTA_UNSUPPORTED_CLONE_REPLACE_SAME_TABLE, message).about(&[&origin.root])
        );
    }
    let mut parameters = json!({"source": request.source_name});
    version.into_iter().for_each(|version| parameters["sourceVersion"] = json!(version));
    transaction.describe("CLONE", parameters);

    let context = Context { origin: origin.clone(), ..client.jobs().context() };
    let mut files = stage_like(client, &mut transaction, source, &context)?;
    files.iter_mut().for_each(|add| (add.base_row_id, add.default_row_commit_version) = (None, None));
    alter(client, &mut transaction, Alteration::SetProperties { properties: request.properties.clone() })?;
    let table = transaction.definition()?.clone();
    let context = context.with_definition(&table);
    if version.is_none() && client.settings.flag("stats.collect", true)? {
        client.jobs().measure(&context, &mut files)?;
    } else if table.assigns_row_ids() {
        client.jobs().count_rows(&context, &mut files)?;
    }
    let copies = match request.is_deep {
        true => plan_copies(client, &transaction, &origin.root, &mut files)?,
        false => files.iter_mut().try_for_each(|add| refer(add, &origin.root)).map(|()| Copies::new())?,
    };
    if transaction.base().is_none() {
        check_holds_only(client, &copies)?;
    }
    let whole = Amount::of(&files);
    let new = replace_files(&mut transaction, files)?;
    if transaction.tally().removed_files > 0 {
        transaction.check_may_remove_rows()?;
    }
    let copied = Amount::of(new.iter().filter(|add| copies.contains_key(&client.table.root.resolve(&add.path))));
    let removed = Amount { files: transaction.tally().removed_files, bytes: transaction.tally().removed_bytes };
    transaction.add_metrics([
        ("sourceTableSize", whole.bytes),
        ("sourceNumOfFiles", whole.files),
        ("numRemovedFiles", removed.files),
        ("numCopiedFiles", copied.files),
        ("removedFilesSize", removed.bytes),
        ("copiedFilesSize", copied.bytes),
    ]);
    client.jobs().run("CLONE: copying files", &context, copies.into_values().collect())?;
    new.into_iter().for_each(|add| transaction.add(Add { data_change: true, ..add }));
    client.commit_whole_table(transaction)?;
    Ok(Cloned { source: whole, removed, copied })
}

/// Stages the source's definition and clustering, and returns its files.
fn stage_like(
    client: &Client,
    transaction: &mut Transaction,
    source: &CloneSource,
    context: &Context,
) -> Result<Vec<Add>> {
    let (model, files, domain) = match source {
        CloneSource::Delta(snapshot) => {
            snapshot.definition().check_writable()?;
            (snapshot.definition().clone(), snapshot.whole_files()?, snapshot.domain(CLUSTERING_DOMAIN))
        }
        CloneSource::Parquet(_, table) => {
            let mut scratch = Client { table: client.table.without_catalog(), ..client.clone() }.begin_at(None)?;
            let files = adopt(client, &mut scratch, context, table)?;
            (scratch.definition()?.clone(), files, None)
        }
    };
    let id = client.table.log.environment.host.new_id().to_string();
    let mut metadata = Metadata { id, name: None, created_time: Some(client.table.now()), ..model.metadata.clone() };
    // These speak of the source's history. Under new names, the row ids stored in its files are not read.
    let of_history = [
        property::ROW_ID_COLUMN,
        property::ROW_COMMIT_VERSION_COLUMN,
        property::CHECKPOINT_PROTECTED_BEFORE,
        property::IN_COMMIT_TIMESTAMPS_SINCE_VERSION,
        property::IN_COMMIT_TIMESTAMPS_SINCE_TIME,
    ];
    metadata.configuration.retain(|key, _| of_history.iter().all(|property| property.key != key));
    let mut protocol = model.protocol.clone();
    if let Some(base) = transaction.base().cloned() {
        let existing = base.definition();
        protocol = existing.protocol.supporting(protocol.features());
        keep_counters(&mut metadata, existing);
        for name in [property::ROW_ID_COLUMN, property::ROW_COMMIT_VERSION_COLUMN] {
            metadata.configuration.extend(existing.properties().get(&name).map(|own| (name.key.into(), own.into())));
        }
        // Switching these times off by accident would reorder the history.
        if existing.in_commit_timestamps_since().is_some() {
            metadata.configuration.insert(property::ENABLE_IN_COMMIT_TIMESTAMPS.key.into(), "true".into());
        }
        keep_marks(&mut metadata, &model, existing);
        transaction.remove_domain(CLUSTERING_DOMAIN);
    }
    transaction.fit_to_catalog(&mut protocol, &mut metadata);
    transaction.stage(Definition::new(protocol, metadata)?);
    match domain {
        Some(domain) => transaction.set_domain(CLUSTERING_DOMAIN, domain.configuration.clone()),
        None => clustering::stage_new(transaction, &[])?,
    }
    Ok(files)
}

/// Points each file at its place in the clone. One that an earlier clone copied is left as it is.
fn plan_copies(client: &Client, transaction: &Transaction, source: &Location, files: &mut [Add]) -> Result<Copies> {
    let (root, host) = (&client.table.root, &client.table.log.environment.host);
    let live = transaction.base().map(|base| base.files(&Filter::all())).transpose()?;
    let live: HashSet<_> = (live.iter().flatten())
        .map(|file| (root.resolve(&file.add.path), file.add.size, file.add.modification_time))
        .collect();
    let places: Vec<Location> =
        files.iter().map(|add| root.join(&name_in_clone(&source.resolve(&add.path), source))).collect();
    // Other versions of a table that is being replaced may need the files that it has.
    let mut taken = HashSet::new();
    if transaction.base().is_some() {
        let found = client.jobs().run(
            "CLONE: looking for files",
            &client.jobs().context(),
            places.iter().cloned().map(Probe).collect(),
        )?;
        taken.extend(places.iter().zip(found).filter_map(|(place, file)| file.map(|_| place.clone())));
    }
    let (mut copies, mut vector_ids) = (Copies::new(), HashMap::new());
    for (add, mut to) in files.iter_mut().zip(places) {
        let from = source.resolve(&add.path);
        if !(taken.contains(&to) && live.contains(&(to.clone(), add.size, add.modification_time))) {
            if !taken.insert(to.clone()) {
                to = to.parent().join(&format!("{}-{}", host.new_id(), to.name()));
            }
            copies.insert(to.clone(), CopyFile { from, to: to.clone(), size: Some(add.size.max(0) as u64) });
        }
        let outside = || Error::corrupt(&add.path, "its copy would lie outside the clone");
        add.path = encode_path(to.relative_to(root).ok_or_else(outside)?);
        let Some(vector) = add.deletion_vector.as_deref_mut() else { continue };
        let Some(from) = deletion_vector::location(vector, source)? else { continue };
        let id = *vector_ids.entry(from.clone()).or_insert_with(|| vector_id(&from).unwrap_or_else(|| host.new_id()));
        *vector = DeletionVector { storage_type: "u".into(), path_or_inline_dv: z85::encode(id.as_bytes()), ..*vector };
        copies
            .extend(deletion_vector::location(vector, root)?.map(|to| (to.clone(), CopyFile { from, to, size: None })));
    }
    Ok(copies)
}

/// VACUUM would take whatever else lies in a new table. What an interrupted clone copied may stay.
fn check_holds_only(client: &Client, copies: &Copies) -> Result<()> {
    let root = &client.table.root;
    let listings = client.jobs().walk(
        "CLONE: listing files",
        &client.jobs().context(),
        root,
        |_, _| true,
        |name| name != LOG_DIRECTORY,
    )?;
    for (directory, entries) in listings {
        for file in entries.iter().filter(|entry| !entry.is_directory && !entry.name.starts_with('.')) {
            let copy = copies.get(&root.join(&directory).join(&file.name));
            if copy.is_none_or(|copy| copy.size.is_some_and(|size| size != file.size)) {
                return Err(not_empty(root));
            }
        }
    }
    Ok(())
}

/// Makes a file of the table at `source` name its data and deletion vector by absolute paths.
fn refer(add: &mut Add, source: &Location) -> Result<()> {
    add.path = source.resolve(&add.path).to_log_path();
    let Some(vector) = add.deletion_vector.as_deref_mut() else { return Ok(()) };
    if let Some(file) = deletion_vector::location(vector, source)? {
        (vector.storage_type, vector.path_or_inline_dv) = ("p".into(), file.to_log_path());
    }
    Ok(())
}

/// The same in every run, so that a second one finds the copies of the first.
fn name_in_clone(file: &Location, source: &Location) -> String {
    let elsewhere = || format!("{:08x}/{}", crc32fast::hash(file.parent().to_log_path().as_bytes()), file.name());
    file.relative_to(source).map_or_else(elsewhere, String::from)
}

fn vector_id(file: &Location) -> Option<Uuid> {
    file.name().strip_prefix("deletion_vector_")?.strip_suffix(".bin")?.parse().ok()
}
