//! Reads the rows of which a condition is true as Arrow batches: `cargo run --example scan -- [TABLE CONDITION]`.

use ochre_core::arrow_array::{RecordBatch, RecordBatchIterator, record_batch};
use ochre_core::operations::dml;
use ochre_core::operations::write::{self, WriteRequest};
use ochre_core::{Client, Predicate, Table};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

fn main() -> Outcome {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [] => on_a_sample(),
        [path, condition] => scan(&Table::open(path)?, condition).map(drop),
        _ => Err("Give a table and a condition, or nothing.".into()),
    }
}

fn scan(table: &Table, condition: &str) -> Outcome<Vec<RecordBatch>> {
    let snapshot = table.latest()?;
    let predicate = Predicate::parse(condition, snapshot.definition())?;
    let batches = snapshot.rows(&predicate)?.collect::<Result<Vec<_>, _>>()?;
    batches.iter().for_each(|batch| println!("{:?}", batch.columns()));
    Ok(batches)
}

/// The files of this table name `id` otherwise, lack `city`, and still hold a deleted row. The scan shows none of that.
fn on_a_sample() -> Outcome {
    let directory = temp_dir::TempDir::new()?;
    let client = Client::new(Table::open(&directory.path().to_string_lossy())?);
    let options = [("delta.enableDeletionVectors", "true"), ("delta.columnMapping.mode", "name")].into_iter().collect();
    let request = WriteRequest { partition_by: vec!["city".into()], options, ..Default::default() };
    let rows = record_batch!(("id", Int64, [1, 2, 3, 4]), ("city", Utf8, ["Oslo", "Oslo", "Oslo", "Lima"]))?;
    write::write_batches(&client, &request, RecordBatchIterator::new([Ok(rows.clone())], rows.schema()))?;
    dml::delete(&client, "id = 2")?;

    let found = scan(&client.table, "city = 'Oslo' AND id > 1")?;
    assert_eq!(found, [record_batch!(("id", Int64, [3]), ("city", Utf8, ["Oslo"]))?]);
    Ok(())
}
