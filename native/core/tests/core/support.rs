//! Seeded randomness, and a small engine that writes, deletes and reads rows through the core.

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, RecordBatch};
use ochre_core::data::{FileKind, FileReader, FileWriter, Layout, RowOrigin, RowWriter, Target};
use ochre_core::jobs::change_rows::{Marks, Positions, RowChanges};
use ochre_core::protocol::actions::Add;
use ochre_core::protocol::arrow::array_of;
use ochre_core::protocol::schema::{DataType, Field, StructType};
use ochre_core::protocol::value::Value;
use ochre_core::skipping::{Filter, Predicate};
use ochre_core::snapshot::{Snapshot, Table};
use ochre_core::transaction::{Settings, Transaction};
use ochre_core::{ErrorClass, Result};

pub struct Rng(pub u64);

impl Rng {
    /// SplitMix64.
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        mixed ^ (mixed >> 31)
    }

    pub fn below(&mut self, limit: usize) -> usize {
        (self.next() % limit as u64) as usize
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }
}

pub fn schema<'a>(fields: impl IntoIterator<Item = (&'a str, DataType)>) -> StructType {
    StructType { fields: fields.into_iter().map(|(name, data_type)| Field::new(name, data_type)).collect() }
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

pub fn write_columns(transaction: &mut Transaction, columns: Vec<ArrayRef>) -> Result<()> {
    let mut writer = RowWriter::new(transaction.target()?, RowOrigin::Inserted, false)?;
    writer.write(&RecordBatch::try_new(writer.layout().rows_arrow.clone(), columns)?)?;
    transaction.add_written(writer.finish()?, true);
    Ok(())
}

pub fn insert(transaction: &mut Transaction, ids: &[i64]) -> Result<()> {
    let column = |divisor: i64| {
        let values: Vec<Value> = ids.iter().map(|id| Value::Int(id / divisor)).collect();
        array_of(&DataType::Long, values.iter().map(Some))
    };
    write_columns(transaction, vec![column(1), column(100)])
}

pub fn append(table: &Table, ids: &[i64]) -> i64 {
    let mut transaction = begin(table);
    insert(&mut transaction, ids).unwrap();
    transaction.commit().unwrap().version
}

pub fn between(low: i64, high: i64) -> Filter {
    Predicate::InRanges { column: vec!["id".into()], ranges: vec![(low.to_string(), high.to_string())] }.into()
}

fn read_file(target: &Target, add: &Add, mut consume: impl FnMut(RecordBatch, &[u64]) -> Result<()>) -> Result<()> {
    let mut rows = FileReader::open(&Layout::new(target.clone(), FileKind::MovedRows)?, add)?.read_live()?;
    rows.try_for_each(|rows| rows.and_then(|(batch, positions)| consume(batch, &positions)))
}

/// The first column of each live row of a file, with its position.
fn ids_in(target: &Target, add: &Add) -> Result<Vec<(i64, u64)>> {
    let mut found = Vec::new();
    read_file(target, add, |batch, positions| {
        found.extend(batch.column(0).as_primitive::<Int64Type>().values().iter().copied().zip(positions.to_vec()));
        Ok(())
    })?;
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

/// Stages the deletion of the ids from `low` through `high`, and returns those that it found.
pub fn delete(transaction: &mut Transaction, low: i64, high: i64) -> Result<Vec<i64>> {
    let (target, mut changes) = (transaction.target()?, RowChanges::default());
    let (mut marks, mut found) = (Vec::new(), Vec::new());
    for file in transaction.read_files(&between(low, high))? {
        let mut rows = ids_in(&target, &file.add)?;
        rows.retain(|(id, _)| (low..=high).contains(id));
        if !rows.is_empty() {
            let deleted = Positions(rows.iter().map(|(_, position)| *position).collect());
            marks.push(Marks { file: changes.number(&file), deleted, ..Marks::default() });
            found.extend(rows.iter().map(|(id, _)| *id));
        }
    }
    let results = changes.plan(transaction, marks, 1)?.into_iter().map(|task| task.run(&target));
    changes.stage(transaction, results.collect::<Result<_>>()?, true)?;
    found.sort_unstable();
    Ok(found)
}

/// Stages one file in place of those of a partition, changing no row.
pub fn compact(transaction: &mut Transaction, hundred: i64) -> Result<()> {
    let target = transaction.target()?;
    let files = transaction.read_files(&between(100 * hundred, 100 * hundred + 99))?;
    let Some(first) = files.first() else { return Ok(()) };
    let layout = Layout::new(target.clone(), FileKind::MovedRows)?;
    let mut writer = FileWriter::new(layout, first.add.partition_values.clone());
    for file in &files {
        read_file(&target, &file.add, |batch, _| writer.write(&batch))?;
        transaction.remove(&file.add, false);
    }
    writer.finish()?.into_iter().for_each(|file| transaction.add(Add { data_change: false, ..file.add }));
    Ok(())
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
