//! Deletes the rows of which a condition is true: `cargo run --example delete -- [TABLE CONDITION]`.

use ochre_core::arrow_array::record_batch;
use ochre_core::operations::{dml, write};
use ochre_core::{Client, Predicate, Table};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

fn main() -> Outcome {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [] => on_a_sample(),
        [path, condition] => delete(Table::open(path)?, condition).map(drop),
        _ => Err("Give a table and a condition, or nothing.".into()),
    }
}

fn delete(table: Table, condition: &str) -> Outcome<u64> {
    let deleted = dml::delete(&Client::new(table), condition)?;
    println!("Deleted {deleted} rows where {condition}.");
    Ok(deleted)
}

fn on_a_sample() -> Outcome {
    let directory = temp_dir::TempDir::new()?;
    let table = Table::open(&directory.path().to_string_lossy())?;
    let rows = record_batch!(("id", Int64, [1, 2, 3]), ("city", Utf8, ["Oslo", "Lima", "Oslo"]))?;
    write::append(&Client::new(table.clone()), [rows.clone()])?;

    assert_eq!(delete(table.clone(), "city = 'Oslo'")?, 2);
    assert_eq!(table.latest()?.rows(&Predicate::ALL)?.collect::<Result<Vec<_>, _>>()?, [rows.slice(1, 1)]);
    Ok(())
}
