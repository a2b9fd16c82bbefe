//! Opens a table and says what it is: `cargo run --example open -- [TABLE]`.

use ochre_core::arrow_array::record_batch;
use ochre_core::operations::write;
use ochre_core::skipping::Filter;
use ochre_core::{Client, Table};

type Outcome = Result<(), Box<dyn std::error::Error>>;

fn main() -> Outcome {
    let (given, directory) = (std::env::args().nth(1), temp_dir::TempDir::new()?);
    let table = Table::open(given.as_deref().unwrap_or(&directory.path().to_string_lossy()))?;
    if given.is_none() {
        make_sample(&table)?;
    }

    let snapshot = table.latest()?;
    let files = snapshot.files(&Filter::all())?;
    println!(
        "Version {} has {} files and the columns {}.",
        snapshot.version(),
        files.len(),
        snapshot.definition().schema
    );

    if given.is_none() {
        assert_eq!((snapshot.version(), files.len()), (1, 2));
    }
    Ok(())
}

fn make_sample(table: &Table) -> Outcome {
    for id in [1, 2] {
        write::append(&Client::new(table.clone()), [record_batch!(("id", Int64, [id]))?])?;
    }
    Ok(())
}
