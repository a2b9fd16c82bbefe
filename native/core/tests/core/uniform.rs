//! What Iceberg metadata costs, and how it recovers.

use ochre_core::operations::maintenance;
use ochre_core::snapshot::Table;
use ochre_core::storage::Storage;

use crate::iceberg_reader::{self, hinted};
use crate::memory::{DAY, Memory, root};
use crate::support::*;

pub const UNIFORM: [(&str, &str); 2] =
    [("enableIcebergCompatV3", "true"), ("universalFormat.enabledFormats", "iceberg")];

fn new_table() -> (Memory, Table) {
    let memory = Memory::default();
    let table = memory.open();
    create(&table, &UNIFORM);
    (memory, table)
}

fn assert_is_current(memory: &Memory, table: &Table) {
    let latest = table.latest().unwrap();
    let expected = (latest.version(), iceberg_reader::of_delta(&latest).unwrap());
    assert_eq!(iceberg_reader::read(memory, &hinted(memory).unwrap()).unwrap(), expected);
}

fn metadata_files(memory: &Memory) -> Vec<String> {
    memory.list(&root().join("metadata"), "").unwrap().into_iter().map(|file| file.name).collect()
}

#[test]
fn a_commit_touches_few_manifests_however_many_files_there_are() {
    let (memory, table) = new_table();
    // Each hundred is a partition, and so a file.
    append(&table, &(0..5000).map(|file| file * 100).collect::<Vec<_>>());
    let mut total = 0;
    for round in 0..40 {
        memory.pass(1000);
        memory.take_requests();
        append(&table, &[round + 1]);
        delete(&client(&table, &[]), round * 10_000 + 100, round * 10_000 + 100).unwrap();
        let reads = memory.take_requests().into_iter().filter(|it| it.starts_with("read") && it.ends_with(".avro"));
        total += reads.count();
    }
    // Two lists and one manifest in each round, and a few merges of sixteen.
    assert!((120..200).contains(&total), "{total}");
    assert_is_current(&memory, &table);
}

#[test]
fn lost_or_damaged_metadata_is_made_afresh() {
    for lost in [".text", ".json", ".avro", ""] {
        let (memory, table) = new_table();
        append(&table, &[1, 101]);
        for name in metadata_files(&memory).into_iter().filter(|name| name.ends_with(lost)) {
            let file = root().join("metadata").join(&name);
            if lost.is_empty() { drop(memory.delete(&file)) } else { memory.put(&file, "damaged") }
        }
        delete(&client(&table, &[]), 1, 1).unwrap();
        assert_is_current(&memory, &table);
    }
}

#[test]
fn vacuum_expires_old_metadata() {
    let (memory, table) = new_table();
    for id in 0..5 {
        append(&table, &[id]);
    }
    maintenance::optimize(&client(&table, &[]), &Default::default(), &Default::default()).unwrap();
    let before = metadata_files(&memory);
    maintenance::vacuum(&client(&table, &[]), &Default::default()).unwrap();
    assert!(before.iter().all(|name| metadata_files(&memory).contains(name)));
    memory.pass(8 * DAY);
    maintenance::vacuum(&client(&table, &[("vacuum.logging.enabled", "false")]), &Default::default()).unwrap();
    assert_is_current(&memory, &table);
    // The hint, the metadata, its list and one manifest.
    assert_eq!(metadata_files(&memory).len(), 4, "{:?}", metadata_files(&memory));
}
