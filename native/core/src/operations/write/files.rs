//! Commits Parquet files that the caller wrote itself, in place of any that it names.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_schema::{DataType as Arrow, Fields};
use serde_json::{Value as Json, json};

use crate::client::Client;
use crate::data::{FileKind, FileReader, Layout, not_null};
use crate::operations::dml::steps;
use crate::protocol::actions::{Add, PartitionValues};
use crate::protocol::arrow::primitive_from_arrow;
use crate::protocol::row_rules::RowRules;
use crate::protocol::schema::{DataType, StructType};
use crate::protocol::value::Value;
use crate::protocol::{Definition, Location, encode_path, to_json};
use crate::skipping::statistics::ROW_COUNT;
use crate::skipping::{Filter, PartitionTuple};
use crate::snapshot::Snapshot;
use crate::storage::ParquetFile;
use crate::transaction::{Committed, Transaction};
use crate::{Error, ErrorClass, Result};

/// A finished Parquet file below the table's root.
pub struct NewFile {
    /// Relative to the table's root, with nothing escaped.
    pub path: String,
    /// The values that all its rows have in the partition columns.
    pub partition: PartitionTuple,
    /// As the log holds them. Only the row count is checked.
    pub statistics: Option<String>,
}

/// Files to add to a table and to remove from it.
#[derive(Default)]
pub struct FileChange {
    /// Each is checked against the table before the commit.
    pub added: Vec<NewFile>,
    /// Live files of the snapshot.
    pub removed: Vec<Location>,
    /// The rows that the change depends on. `None` means none for an append, and all if it removes files.
    pub read: Option<Filter>,
    /// An application and its version. The change is skipped if the table has that version or a later one.
    pub application: Option<(String, i64)>,
}

/// Commits a change on top of `snapshot`, after any commits since that do not conflict with it.
/// `None` if it was empty or skipped.
pub fn commit_files(client: &Client, snapshot: Snapshot, change: FileChange) -> Result<Option<Committed>> {
    let mut transaction = client.begin_at(Some(snapshot))?;
    if let Some((app_id, version)) = &change.application
        && !transaction.claim(app_id, *version)?
    {
        return Ok(None);
    }
    if let Some(filter) = change.read.or((!change.removed.is_empty()).then(Filter::all)) {
        transaction.record_read(filter);
    }
    stage(&mut transaction, &change.added, &change.removed)?;
    steps::commit(client, transaction, None)
}

fn stage(transaction: &mut Transaction, added: &[NewFile], removed: &[Location]) -> Result<()> {
    let snapshot = transaction.snapshot()?.clone();
    let (root, table) = (&snapshot.table.root, snapshot.definition());
    let (mut adds, mut new_names) = (Vec::new(), HashSet::new());
    if !added.is_empty() {
        RowRules::of(table)?.check_need_no_engine("Finished files")?;
        let layout = Layout::new(transaction.target()?, FileKind::MovedRows)?;
        for file in added {
            if !new_names.insert(root.join(&file.path)) {
                return Err(refusal(&file.path, "it is given twice"));
            }
            adds.push(inspect(&layout, file)?);
        }
    }
    let mut unseen: HashSet<&Location> = removed.iter().collect();
    for files in snapshot.scan(&Filter::all())? {
        for file in files? {
            let name = root.resolve(&file.add.path);
            if new_names.contains(&name) {
                return Err(refusal(&file.add.path, "the table has it already"));
            }
            if unseen.remove(&name) {
                transaction.remove(&file.add, true);
            }
        }
    }
    if let Some(file) = unseen.into_iter().min() {
        let message = format!("Cannot remove {file}: version {} does not have it.", snapshot.version());
        return Err(Error::invalid(ErrorClass::OCHRE_INVALID_FILE, message));
    }
    // The names are the caller's, so a commit since the snapshot may have added the same ones.
    adds.into_iter().for_each(|add| transaction.add_again(add));
    let mode = if removed.is_empty() { "Append" } else { "Overwrite" };
    transaction.describe("WRITE", json!({"mode": mode, "partitionBy": to_json(&table.metadata.partition_columns)}));
    let removed_files = transaction.tally().removed_files;
    transaction.add_metrics([("numFiles", added.len() as i64), ("numRemovedFiles", removed_files)]);
    Ok(())
}

fn refusal(path: &str, cause: impl std::fmt::Display) -> Error {
    Error::invalid(ErrorClass::OCHRE_INVALID_FILE, format!("Cannot add {path}: {cause}."))
}

/// The action that adds a file, once the file is seen to fit the table.
fn inspect(layout: &Arc<Layout>, file: &NewFile) -> Result<Add> {
    let (target, table) = (&layout.target, &layout.target.definition);
    let location = target.root.join(&file.path);
    let relative = location
        .relative_to(&target.root)
        .filter(|relative| *relative == file.path && !location.name().starts_with(['_', '.']))
        .filter(|relative| !relative.starts_with("_delta_log/") && !relative.starts_with("_change_data/"))
        .ok_or_else(|| refusal(&file.path, "give a plain path below the table's root, to a file that is not hidden"))?;
    let info = target.storage.info(&location)?;
    let parquet = ParquetFile::open(&*target.storage, &location, info.size)?;
    if let Some(column) = misfit(parquet.schema().fields(), &table.physical_schema()) {
        let cause = format!("its column {column} does not fit the table's ({})", table.physical_schema());
        return Err(refusal(&file.path, cause));
    }
    let rows: usize = parquet.row_groups().map(|group| parquet.rows_in(group)).sum();
    let stats = file.statistics.as_deref().map_or_else(|| json!({ROW_COUNT: rows}).to_string(), String::from);
    if serde_json::from_str::<Json>(&stats).ok().is_none_or(|stats| stats[ROW_COUNT] != rows) {
        return Err(refusal(&file.path, format!("its statistics must be a JSON object with {ROW_COUNT} = {rows}")));
    }
    let add = Add {
        path: encode_path(relative),
        partition_values: Arc::new(partition_values(table, file)?),
        size: info.size as i64,
        modification_time: info.modified,
        data_change: true,
        stats: Some(stats),
        ..Add::default()
    };
    let reader = FileReader::open(layout, &add)?;
    if table.schema.find(|field| !field.nullable || field.data_type.contains(&forbids_null_elements)).is_some() {
        let every_row = reader.positions_without(&Default::default());
        reader.read(every_row)?.try_for_each(|rows| not_null::check(&table.schema, rows?.0.columns()))?;
    }
    Ok(add)
}

fn forbids_null_elements(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Array { contains_null: false, .. } | DataType::Map { value_contains_null: false, .. })
}

fn partition_values(table: &Definition, file: &NewFile) -> Result<PartitionValues> {
    let columns = &table.partition_columns;
    if file.partition.len() != columns.len() {
        let cause = format!("it needs a value for each of the table's {} partition columns", columns.len());
        return Err(refusal(&file.path, cause));
    }
    let entries = columns.iter().zip(&file.partition).map(|(column, text)| {
        let data_type = column.data_type();
        let respell = |text: &str| {
            Value::parse(data_type, text).and_then(|value| value.format(data_type)).ok_or_else(|| {
                refusal(&file.path, format!("'{text}' is not a value of {} ({data_type})", column.field.name))
            })
        };
        let value = text.as_deref().filter(|text| !text.is_empty()).map(respell).transpose()?;
        Ok((column.physical_name().to_string(), value))
    });
    entries.collect()
}

/// A column of a file that the table lacks, or has with another type. Absent ones read as null.
fn misfit<'a>(present: &'a Fields, wanted: &StructType) -> Option<&'a String> {
    let misfit = present
        .iter()
        .find(|field| wanted.field(field.name()).is_none_or(|wanted| !fits(field.data_type(), &wanted.data_type)));
    misfit.map(|field| field.name())
}

fn fits(present: &Arrow, wanted: &DataType) -> bool {
    match (present, wanted.stored()) {
        (Arrow::Struct(fields), DataType::Struct(inner)) => misfit(fields, inner).is_none(),
        (Arrow::Struct(parts), DataType::Variant) => {
            parts.len() == 2 && ["metadata", "value"].iter().all(|part| parts.find(part).is_some())
        }
        (Arrow::List(item), DataType::Array { element, .. }) => fits(item.data_type(), element),
        (Arrow::Map(entries, _), DataType::Map { key, value, .. }) => match entries.data_type() {
            Arrow::Struct(parts) => parts.iter().zip([key, value]).all(|(part, wanted)| fits(part.data_type(), wanted)),
            _ => false,
        },
        (Arrow::Binary | Arrow::Utf8, DataType::String | DataType::Binary) => true,
        // Spark cannot read nanoseconds.
        (Arrow::Timestamp(arrow_schema::TimeUnit::Nanosecond, _), _) => false,
        (_, wanted) => primitive_from_arrow(present).as_ref() == Some(wanted),
    }
}
