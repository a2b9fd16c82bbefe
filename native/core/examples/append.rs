//! Appends two rows, and creates the table if there is none: `cargo run --example append -- [TABLE]`.

use ochre_core::arrow_array::record_batch;
use ochre_core::operations::write;
use ochre_core::{Client, Predicate, Table};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (given, directory) = (std::env::args().nth(1), temp_dir::TempDir::new()?);
    let table = Table::open(given.as_deref().unwrap_or(&directory.path().to_string_lossy()))?;

    let rows = record_batch!(("id", Int64, [1, 2]), ("city", Utf8, ["Oslo", "Lima"]))?;
    let commit = write::append(&Client::new(table.clone()), [rows.clone()])?.ok_or("Nothing was committed.")?;
    println!("Version {} added {} rows.", commit.version, rows.num_rows());

    if given.is_none() {
        assert_eq!(table.latest()?.rows(&Predicate::ALL)?.collect::<Result<Vec<_>, _>>()?, [rows]);
    }
    Ok(())
}
