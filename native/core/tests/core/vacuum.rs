//! VACUUM's retention, and the directories that it leaves.

use std::path::{Path, PathBuf};

use ochre_core::Client;
use ochre_core::ErrorClass;
use ochre_core::operations::maintenance;
use ochre_core::operations::maintenance::VacuumRequest;
use ochre_core::protocol::arrow::array_of;
use ochre_core::protocol::schema::DataType;
use ochre_core::protocol::value::Value;
use ochre_core::skipping::Filter;
use ochre_core::snapshot::Table;
use ochre_core::storage::Storage;

use crate::log_edits::*;
use crate::memory::{DAY, Memory};
use crate::support::*;

#[test]
fn a_short_retention_is_refused_or_honoured() {
    let (memory, table) = counting_to(2, &[]);
    for id in [1, 2] {
        commit_delete(&table, id, id);
        memory.pass(DAY);
    }
    let checked = Client::new(table.clone());
    assert_eq!(
        class_of(maintenance::vacuum(&checked, &retaining(36.0))),
        Some(ErrorClass::DELTA_VACUUM_RETENTION_PERIOD_TOO_SHORT)
    );
    assert_eq!(maintenance::vacuum(&checked, &retaining(168.0)).unwrap().paths, []);
    assert_eq!(vacuum_unchecked(&table, retaining(36.0)).unwrap().paths.len(), 1);
}

/// Files, and directories with a slash at their end, outside the log.
fn entries(root: &Path, directory: &Path) -> Vec<String> {
    let paths = std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let mut paths: Vec<PathBuf> = paths.filter(|path| !path.ends_with("_delta_log")).collect();
    paths.sort();
    let below = |path: PathBuf| {
        let name = path.strip_prefix(root).unwrap().to_str().unwrap();
        if path.is_dir() { [vec![format!("{name}/")], entries(root, &path)].concat() } else { vec![name.into()] }
    };
    paths.into_iter().flat_map(below).collect()
}

/// Runs `check` with what is left after each kind of VACUUM, of a table with a file in each of three partitions.
fn vacuumed_every_way(columns: [&str; 2], change: impl Fn(&Table, &Path), check: impl Fn(Vec<String>)) {
    for way in ["full", "lite", "inventory"] {
        let directory = temp_dir::TempDir::new().unwrap();
        let (root, table) = (directory.path(), Table::open(directory.path().to_str().unwrap()).unwrap());
        create_with(&table, schema(["id", columns[0], columns[1]].map(|name| (name, DataType::Long))), &columns, &[])
            .unwrap();
        let column = |values: [i64; 3]| array_of(&DataType::Long, values.map(Value::Int).iter().map(Some));
        let mut transaction = begin(&table);
        write_columns(&mut transaction, [[1, 2, 3], [1, 2, 2], [1, 1, 2]].map(column).into()).unwrap();
        transaction.commit().unwrap();
        change(&table, root);
        std::thread::sleep(std::time::Duration::from_millis(20));

        let before = entries(root, root);
        let inventory = (way == "inventory").then(|| before.clone());
        let request = VacuumRequest { lite: way == "lite", inventory, ..retaining(0.0) };
        let planned = vacuum_unchecked(&table, VacuumRequest { dry_run: true, ..request.clone() }).unwrap().paths;
        assert_eq!(entries(root, root), before);
        assert_eq!(vacuum_unchecked(&table, request).unwrap().paths, planned);
        check(entries(root, root));
    }
}

#[test]
fn emptied_directories_go_in_the_same_run() {
    let change = |table: &Table, _: &Path| assert_eq!(commit_delete(table, 1, 2), 2);
    vacuumed_every_way(["a", "b"], change, |left| {
        assert_eq!((&left[..2], left.len()), (&["a=2/".to_string(), "a=2/b=2/".into()][..], 3));
    });
}

#[test]
fn files_go_from_hidden_directories_that_are_no_partitions_any_more() {
    let change = |table: &Table, root: &Path| {
        let mut transaction = begin(table);
        transaction.remove_files(&Filter::all(), true).unwrap();
        let mut draft = transaction.draft().unwrap();
        draft.metadata.partition_columns.clear();
        transaction.define(draft).unwrap();
        transaction.commit().unwrap();
        for stranger in ["_a=2/notes", "_x=1/part.parquet"].map(|name| root.join(name)) {
            std::fs::create_dir_all(stranger.parent().unwrap()).unwrap();
            std::fs::write(stranger, "").unwrap();
        }
    };
    vacuumed_every_way(["_a", "_b"], change, |left| {
        assert_eq!(left, ["_a=2/", "_a=2/notes", "_x=1/", "_x=1/part.parquet"])
    });
}

/// As Azure stores it.
#[test]
fn a_file_in_use_stays_though_the_store_dropped_a_dot_from_its_directory() {
    for (is_removed, has_inventory) in [(false, false), (false, true), (true, false)] {
        let memory = Memory::default();
        let table = memory.open();
        create_with(&table, schema([("id", DataType::Long), ("p", DataType::String)]), &["p"], &[]).unwrap();
        let mut transaction = begin(&table);
        let text = array_of(&DataType::String, [Some(&Value::Bytes("Inc.".into()))].into_iter());
        write_columns(&mut transaction, vec![id_columns(&[1]).remove(0), text]).unwrap();
        transaction.commit().unwrap();
        let add = adds(&table).remove(0);
        let (named, stored) = (table.root.resolve(&add.path), add.path.replace("./", "/"));
        memory.put(&table.root.resolve(&stored), memory.read(&named).unwrap());
        assert!(memory.delete(&named).unwrap());
        memory.pass(30 * DAY);
        if is_removed {
            let mut transaction = begin(&table);
            transaction.remove(&add, true);
            transaction.commit().unwrap();
        }
        let request = VacuumRequest { inventory: has_inventory.then(|| vec![stored]), ..VacuumRequest::default() };
        assert_eq!(vacuum_unchecked(&table, request).unwrap().paths, []);
    }
}
