//! Short ways to create a table of ids, to change it and to read it.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array, RecordBatch, new_null_array};
use ochre_core::data::{FileKind, FileReader, Layout, RowOrigin, RowWriter, Target};
use ochre_core::operations::dml;
use ochre_core::protocol::actions::Add;
use ochre_core::protocol::schema::{DataType, Field, StructType};
use ochre_core::skipping::{Filter, Predicate};
use ochre_core::snapshot::{Snapshot, Table};
use ochre_core::transaction::{Settings, Transaction};
use ochre_core::{Client, ErrorClass, Result};

pub fn schema<'a>(fields: impl IntoIterator<Item = (&'a str, DataType)>) -> StructType {
    StructType { fields: fields.into_iter().map(|(name, data_type)| Field::new(name, data_type)).collect() }
}

/// With settings that are named without their `spark.databricks.delta.`.
pub fn client(table: &Table, settings: &[(&str, &str)]) -> Client {
    let settings = Settings { delta: settings.iter().copied().collect(), ..Settings::default() };
    Client { settings, ..Client::new(table.clone()) }
}

pub fn begin(table: &Table) -> Transaction {
    Transaction::begin(table.clone(), Settings::default()).unwrap()
}

/// Stages properties, named without their `delta.`, past the checks that a user's would meet.
pub fn set_properties(transaction: &mut Transaction, properties: &[(&str, &str)]) {
    let mut draft = transaction.draft().unwrap();
    draft
        .metadata
        .configuration
        .extend(properties.iter().map(|(key, value)| (format!("delta.{key}"), (*value).into())));
    transaction.define(draft).unwrap();
}

pub fn create_with(
    table: &Table,
    schema: StructType,
    partition_by: &[&str],
    properties: &[(&str, &str)],
) -> Result<()> {
    let mut transaction = begin(table);
    let partition_by = partition_by.iter().map(|name| name.to_string()).collect();
    let mut draft = transaction.new_draft(schema, partition_by, &Default::default())?;
    draft
        .metadata
        .configuration
        .extend(properties.iter().map(|(key, value)| (format!("delta.{key}"), (*value).into())));
    transaction.define(draft)?;
    transaction.commit().map(drop)
}

/// A table of `id`, partitioned by `hundred`, which is `id / 100`.
pub fn create(table: &Table, properties: &[(&str, &str)]) {
    create_with(table, schema([("id", DataType::Long), ("hundred", DataType::Long)]), &["hundred"], properties)
        .unwrap();
}

/// The first columns of a writer's rows, and nulls for the rest.
pub fn padded(writer: &RowWriter, mut columns: Vec<ArrayRef>) -> Result<RecordBatch> {
    let (schema, rows) = (writer.input().1, columns[0].len());
    columns.extend(schema.fields()[columns.len()..].iter().map(|field| new_null_array(field.data_type(), rows)));
    Ok(RecordBatch::try_new(schema.clone(), columns)?)
}

pub fn write_columns(transaction: &mut Transaction, columns: Vec<ArrayRef>) -> Result<()> {
    let mut writer = RowWriter::new(transaction.target()?, RowOrigin::Inserted, false)?;
    writer.write(&padded(&writer, columns)?)?;
    transaction.add_written(writer.finish()?, true);
    Ok(())
}

pub fn id_columns(ids: &[i64]) -> Vec<ArrayRef> {
    [1, 100].map(|divisor| Arc::new(ids.iter().map(|id| id / divisor).collect::<Int64Array>()) as _).into()
}

pub fn id_batch(ids: &[i64]) -> RecordBatch {
    RecordBatch::try_from_iter(["id", "hundred"].into_iter().zip(id_columns(ids))).unwrap()
}

pub fn insert(transaction: &mut Transaction, ids: &[i64]) -> Result<()> {
    write_columns(transaction, id_columns(ids))
}

pub fn append(table: &Table, ids: &[i64]) -> i64 {
    let mut transaction = begin(table);
    insert(&mut transaction, ids).unwrap();
    transaction.commit().unwrap().version
}

pub fn between(low: i64, high: i64) -> Filter {
    Predicate::InRanges { column: vec!["id".into()], ranges: vec![(low.to_string(), high.to_string())] }.into()
}

pub fn in_hundred(hundred: i64) -> Filter {
    Predicate::In { column: vec!["hundred".into()], values: vec![hundred.to_string()] }.into()
}

/// The first column of each live row of a file, with its position.
pub fn ids_in(target: &Target, add: &Add) -> Result<Vec<(i64, u64)>> {
    let mut found = Vec::new();
    for rows in FileReader::open(&Layout::new(target.clone(), FileKind::MovedRows)?, add)?.read_live()? {
        let (batch, positions) = rows?;
        found.extend(batch.column(0).as_primitive::<Int64Type>().values().iter().copied().zip(positions));
    }
    Ok(found)
}

/// The sorted first column of the files that a filter keeps.
pub fn ids_where(snapshot: &Snapshot, filter: &Filter) -> Result<Vec<i64>> {
    let target = snapshot.table.target(snapshot.definition().clone(), Default::default());
    let mut ids = Vec::new();
    for file in snapshot.files(filter)? {
        ids.extend(ids_in(&target, &file.add)?.into_iter().map(|(id, _)| id));
    }
    ids.sort_unstable();
    Ok(ids)
}

pub fn ids(table: &Table) -> Vec<i64> {
    ids_where(&table.latest().unwrap(), &Filter::all()).unwrap()
}

/// Deletes the ids from `low` through `high`, and returns how many there were.
pub fn delete(client: &Client, low: i64, high: i64) -> Result<u64> {
    dml::delete(client, &format!("id BETWEEN {low} AND {high}"))
}

/// The same in a version of its own, even if there are none. Returns that version.
pub fn commit_delete(table: &Table, low: i64, high: i64) -> i64 {
    let before = table.latest().unwrap().version();
    delete(&client(table, &[("skipRecordingEmptyCommits", "false")]), low, high).unwrap();
    before + 1
}

/// Every live `add` with its statistics, by path.
pub fn adds(table: &Table) -> Vec<Add> {
    let snapshot = table.latest().unwrap();
    let mut adds = snapshot.with_statistics(&snapshot.files(&Filter::all()).unwrap()).unwrap();
    adds.iter_mut().for_each(|add| add.data_change = false);
    adds.sort_by(|a, b| a.path.cmp(&b.path));
    adds
}

pub fn class_of<T>(result: Result<T>) -> Option<ErrorClass> {
    result.err().map(|error| error.class)
}
