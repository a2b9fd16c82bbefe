//! What other writers leave in a log: compacted files, half surrogate pairs and odd partitions.

use std::sync::Arc;

use ochre_core::log::names;
use ochre_core::protocol::schema::DataType;
use ochre_core::skipping::{Filter, PartitionTest, PartitionTuple, Predicate};
use ochre_core::storage::{ParquetFile, Storage};
use ochre_core::{Error, ErrorClass, Result};
use serde_json::{Value as Json, json};

use crate::log_edits::*;
use crate::memory::{Memory, log_file};
use crate::support::*;

fn compacted(first: i64, last: i64) -> String {
    format!("{}.{}.compacted.json", names::prefix(first), names::prefix(last))
}

#[test]
fn a_compacted_file_only_stands_in_for_commits_that_are_gone() {
    let (memory, table) = counting_to(3, &[]);
    commit_delete(&table, 1, 1);
    append(&table, &[5]);
    let adds = [2, 3].map(|version| memory.commit_lines(version)[1].clone());
    // It lacks the tombstone of version 4.
    memory.put_lines(&compacted(2, 4), &adds);
    assert_eq!(ids(&memory.open()), [2, 3, 5]);
    assert!(!memory.take_requests().iter().any(|request| request.contains("compacted")));
    for gone in [3, 2] {
        memory.delete_from_log(&names::commit(gone));
        assert_eq!(ids(&memory.open()), [2, 3, 5]);
    }
    memory.delete_from_log(&names::commit(1));
    assert_eq!(class_of(memory.open().latest()), Some(ErrorClass::DELTA_VERSIONS_NOT_CONTIGUOUS));
}

#[test]
fn half_a_surrogate_pair_costs_one_bound() {
    let memory = Memory::default();
    create_with(&memory.open(), schema([("s", DataType::String)]), &[], &[]).unwrap();
    let stats = r#"{\"numRecords\":1,\"minValues\":{\"s\":\"b\"},\"maxValues\":{\"s\":\"c\ud83d\"}}"#;
    let add = format!(r#"{{"add":{{"path":"f","size":1,"stats":"{stats}","tags":{{"note":"\udc00"}}}}}}"#);
    memory.put(&log_file(&names::commit(1)), format!("{}\n{add}\n", r#"{"commitInfo":{"userMetadata":"\ud83d"}}"#));
    assert_eq!(memory.open().log.read_commit_info(1).unwrap().text("userMetadata"), Some("\u{FFFD}"));
    for _ in 0..2 {
        let snapshot = memory.open().latest().unwrap();
        let kept = ["a", "c\u{1F600}", "z"].map(|text| {
            let point = Predicate::InRanges { column: vec!["s".into()], ranges: vec![(text.into(), text.into())] };
            snapshot.files(&point.into()).unwrap().len()
        });
        assert_eq!(kept, [0, 1, 1]);
        snapshot.write_checkpoint().unwrap();
    }
}

struct FailsOn(&'static str);

impl PartitionTest for FailsOn {
    fn matches(&self, partitions: &[PartitionTuple]) -> Result<Vec<bool>> {
        let test = |values: &PartitionTuple| match values[0].as_deref() {
            Some(text) if text == self.0 => Err(Error::invalid(ErrorClass::OCHRE_ENGINE_FAILURE, text)),
            text => Ok(text != Some("0")),
        };
        partitions.iter().map(test).collect()
    }
}

#[test]
fn a_partition_test_fails_only_on_live_values() {
    for has_checkpoint in [true, false] {
        let (memory, table) = counting_to(0, &[]);
        append(&table, &[1, 101, 201, 301, 401]);
        if has_checkpoint {
            table.latest().unwrap().write_checkpoint().unwrap();
        }
        let reader = memory.open();
        reader.latest().unwrap();
        commit_delete(&table, 201, 201);
        let read = |value| {
            let filter = Filter { partitions: Some(Arc::new(FailsOn(value))), ..Filter::all() };
            ids_where(&reader.latest().unwrap(), &filter)
        };
        assert_eq!(read("2").unwrap(), [101, 301, 401]);
        assert_eq!(class_of(read("3")), Some(ErrorClass::OCHRE_ENGINE_FAILURE));
    }
}

#[test]
fn timestamp_partitions_are_typed_unless_a_live_one_has_no_zone() {
    let memory = Memory::default();
    create_with(&memory.open(), schema([("id", DataType::Long), ("at", DataType::Timestamp)]), &["at"], &[]).unwrap();
    let add = |path: &str, at: Json| json!({"add": {"path": path, "size": 1, "partitionValues": {"at": at}}});
    let commits = [
        (vec![add("zoned", json!("2031-05-04T10:00:00.000000Z")), add("null", Json::Null)], true),
        (vec![add("local", json!("2031-05-04 10:00:00"))], false),
        (vec![json!({"remove": {"path": "local"}})], true),
    ];
    for (version, (actions, is_typed)) in (1..).zip(commits) {
        memory.put_commit(version, &actions);
        memory.open().latest().unwrap().write_checkpoint().unwrap();
        let file = log_file(&names::classic_checkpoint(version));
        let parquet = ParquetFile::open(&memory, &file, memory.info(&file).unwrap().size).unwrap();
        assert_eq!(format!("{:?}", parquet.schema()).contains("partitionValues_parsed"), is_typed, "{version}");
    }
}
