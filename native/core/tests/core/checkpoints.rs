//! A checkpoint of any kind stands for the commits before it.

use ochre_core::log::names;
use ochre_core::protocol::actions::Add;
use ochre_core::snapshot::Table;
use ochre_core::storage::Storage;

use crate::memory::{Memory, log_file};
use crate::support::*;

/// Leaves the ids 1, 3, 101 and 201, tombstones, an application's version and a domain, at version 4.
fn fill(table: &Table, properties: &[(&str, &str)]) {
    create(table, properties);
    for ids in [&[1, 2, 3, 101][..], &[201, 301]] {
        let mut transaction = begin(table);
        insert(&mut transaction, ids).unwrap();
        transaction.set_domain("mine", "{}".into());
        transaction.commit().unwrap();
    }
    for id in [2, 301] {
        let job = client(table, &[("write.txnAppId", "job"), ("write.txnVersion", &id.to_string())]);
        assert_eq!(delete(&job, id, id).unwrap(), 1);
    }
}

fn tombstones(table: &Table) -> Vec<String> {
    let snapshot = table.latest().unwrap();
    let mut keys: Vec<String> = snapshot.tombstones().flat_map(Result::unwrap).map(|file| file.key().into()).collect();
    keys.sort();
    keys
}

fn assert_round_trip(properties: &[(&str, &str)]) {
    let memory = Memory::default();
    let writer = memory.open();
    fill(&writer, properties);
    let parsed = |table: &Table| -> Vec<_> {
        let split = |add: Add| {
            let stats: serde_json::Value = serde_json::from_str(add.stats.as_ref().unwrap()).unwrap();
            (stats, Add { stats: None, ..add })
        };
        adds(table).into_iter().map(split).collect()
    };
    let before = (parsed(&writer), tombstones(&writer));
    assert_eq!(before.1.len(), 2);
    // The second checkpoint is made from the first.
    for version in [4, 5] {
        memory.open().latest().unwrap().write_checkpoint().unwrap();
        for name in memory.log_names().iter().filter(|name| names::parse(name).is_some_and(|(at, _)| at < version)) {
            memory.delete(&log_file(name)).unwrap();
        }
        let reader = memory.open();
        let snapshot = reader.latest().unwrap();
        assert_eq!((snapshot.version(), ids(&reader)), (version, vec![1, 3, 101, 201]));
        assert_eq!((parsed(&reader), tombstones(&reader)), before);
        assert_eq!(snapshot.files(&between(150, 250)).unwrap().len(), 1);
        assert_eq!(snapshot.app_transactions().unwrap().map(|txn| txn.version).collect::<Vec<_>>(), [301]);
        assert!(snapshot.domain("mine").is_some());
        begin(&reader).commit().unwrap();
    }
    commit_delete(&memory.open(), 3, 101);
    assert_eq!(ids(&memory.open()), [1, 201]);
}

#[test]
fn classic() {
    assert_round_trip(&[]);
}

#[test]
fn v2_with_sidecars() {
    assert_round_trip(&[("checkpointPolicy", "v2")]);
}

#[test]
fn statistics_in_one_form_only() {
    assert_round_trip(&[("checkpoint.writeStatsAsJson", "false"), ("enableDeletionVectors", "true")]);
    assert_round_trip(&[("checkpoint.writeStatsAsStruct", "false")]);
}

#[test]
fn with_every_feature_that_touches_file_actions() {
    let features = ["enableDeletionVectors", "enableRowTracking", "enableInCommitTimestamps"].map(|key| (key, "true"));
    assert_round_trip(&[&features[..], &[("columnMapping.mode", "id")]].concat());
}

#[test]
fn on_local_disk() {
    let directory = temp_dir::TempDir::new().unwrap();
    let open = || Table::open(&format!("{}/a 100%/t", directory.path().display())).unwrap();
    fill(&open(), &[]);
    open().latest().unwrap().checkpoint().unwrap();
    append(&open(), &[7]);
    assert_eq!(ids(&open()), [1, 3, 7, 101, 201]);
}

#[test]
fn a_damaged_checkpoint_or_hint_gives_way_to_the_commits() {
    let memory = Memory::default();
    fill(&memory.open(), &[]);
    memory.open().latest().unwrap().write_checkpoint().unwrap();
    for hint in ["", "{\"version\":", "{\"version\":2}", "{\"version\":99}", "{\"version\":-1}", "{\"version\":4}"] {
        memory.put(&log_file(names::LAST_CHECKPOINT), hint);
        assert_eq!(ids(&memory.open()), [1, 3, 101, 201], "{hint}");
    }
    let file = log_file(&names::classic_checkpoint(4));
    let whole = memory.read(&file).unwrap();
    // A sound footer over ruined pages is found only when the files are listed.
    let ruined = [&[0xFF; 400], &whole[400..]].concat();
    for content in [Vec::new(), whole[..whole.len() / 2].to_vec(), ruined] {
        memory.put(&file, content);
        assert_eq!(ids(&memory.open()), [1, 3, 101, 201]);
    }
}

#[test]
fn an_incomplete_set_of_parts_is_no_checkpoint() {
    let memory = Memory::default();
    fill(&memory.open(), &[]);
    memory.open().latest().unwrap().at_version(1).unwrap().write_checkpoint().unwrap();
    let other_rows = memory.read(&log_file(&names::classic_checkpoint(1))).unwrap();
    for (part, parts) in [(1, 2), (2, 3), (3, 3)] {
        let name = format!("{}.checkpoint.{part:010}.{parts:010}.parquet", names::prefix(4));
        memory.put(&log_file(&name), other_rows.clone());
    }
    memory.put(&log_file(names::LAST_CHECKPOINT), r#"{"version":4,"parts":2}"#);
    assert_eq!(ids(&memory.open()), [1, 3, 101, 201]);
}

#[test]
fn a_missing_sidecar_is_an_error_once_the_commits_are_gone() {
    let memory = Memory::default();
    fill(&memory.open(), &[("checkpointPolicy", "v2")]);
    memory.open().latest().unwrap().write_checkpoint().unwrap();
    let sidecars = log_file(names::SIDECAR_DIRECTORY);
    let sidecar = memory.list(&sidecars, "").unwrap().remove(0).name;
    memory.delete(&sidecars.join(&sidecar)).unwrap();
    assert_eq!(ids(&memory.open()), [1, 3, 101, 201]);
    memory.delete(&log_file(&names::commit(0))).unwrap();
    assert!(memory.open().latest().err().unwrap().message.contains(&sidecar));
}

#[test]
fn a_checkpoint_takes_over_the_row_groups_of_the_last_whether_or_not_they_changed() {
    const FILES: i64 = 150_000;
    let file = |number: i64| Add {
        path: format!("{number:06}"),
        partition_values: std::sync::Arc::new([("hundred".into(), Some("0".into()))].into()),
        size: 1,
        stats: Some(format!(r#"{{"numRecords":1,"minValues":{{"id":{number}}},"maxValues":{{"id":{number}}}}}"#)),
        ..Add::default()
    };
    for policy in ["classic", "v2"] {
        let memory = Memory::default();
        let table = memory.open();
        create(&table, &[("checkpointPolicy", policy)]);
        let change = |added: std::ops::Range<i64>, removed: &[i64]| {
            let mut transaction = begin(&memory.open());
            added.for_each(|number| transaction.add(file(number)));
            removed.iter().for_each(|number| transaction.remove(&file(*number), true));
            transaction.commit().unwrap();
            memory.open().latest().unwrap().write_checkpoint().unwrap();
        };
        change(0..FILES, &[]);
        change(FILES..FILES + 2, &[FILES - 1]);
        let reader = memory.open();
        assert!(adds(&reader).into_iter().eq((0..FILES + 2).filter(|number| *number != FILES - 1).map(file)));
        assert_eq!(reader.latest().unwrap().files(&between(7, 8)).unwrap().len(), 2);
        assert_eq!(tombstones(&reader).len(), 1);
    }
}
