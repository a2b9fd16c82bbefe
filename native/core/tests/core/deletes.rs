//! DELETE with no engine.

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use ochre_core::operations::dml;
use ochre_core::storage::Storage;
use ochre_core::{Client, ErrorClass};
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use serde_json::Value as Json;

use crate::log_edits::counting_to;
use crate::memory::{Memory, root};
use crate::support::*;

fn actions(memory: &Memory, version: i64, kind: &str) -> Vec<Json> {
    memory.commit_lines(version).iter().filter_map(|line| line.get(kind).cloned()).collect()
}

/// The ids in a commit's change files, which must all be recorded as deleted.
fn ids_in_feed(memory: &Memory, version: i64) -> Vec<i64> {
    let mut ids = Vec::new();
    for file in actions(memory, version, "cdc") {
        let content = memory.read(&root().resolve(file["path"].as_str().unwrap())).unwrap();
        for batch in ParquetRecordBatchReader::try_new(content, 100).unwrap().map(Result::unwrap) {
            assert!(batch["_change_type"].as_string::<i32>().iter().all(|change| change == Some("delete")));
            ids.extend(batch.column(0).as_primitive::<Int64Type>().values());
        }
    }
    ids.sort_unstable();
    ids
}

#[test]
fn rows_go_by_a_vector_or_a_copy_and_the_feed_has_each_once() {
    for (vectors, feed) in [(false, false), (false, true), (true, false), (true, true)] {
        let (memory, table) = counting_to(
            0,
            &[("enableDeletionVectors", &vectors.to_string()), ("enableChangeDataFeed", &feed.to_string())],
        );
        append(&table, &[1, 2, 3, 4, 101, 201]);
        let (client, mut model) = (Client::new(table.clone()), ids(&table));
        // Part of a file, the same file again and all of another, by the partition alone, and what is left of a file.
        let steps = [
            ("id = 2", &[2][..], 1),
            ("id IN (2, 3, 101)", &[3, 101], 1),
            ("hundred = 2", &[201], 0),
            ("id < 9", &[1, 4], 0),
        ];
        for (version, (condition, going, files_left)) in (2..).zip(steps) {
            assert_eq!(dml::delete(&client, condition).unwrap(), going.len() as u64);
            model.retain(|id| !going.contains(id));
            assert_eq!(ids(&memory.open()), model);
            assert_eq!(ids_in_feed(&memory, version), if feed { going } else { &[] });
            let marked: Vec<_> =
                actions(&memory, version, "add").iter().map(|add| add["deletionVector"].is_object()).collect();
            assert_eq!(marked, vec![vectors; files_left], "{condition}");
            let info = actions(&memory, version, "commitInfo").remove(0);
            assert_eq!(info["operation"], "DELETE");
            assert_eq!(info["operationMetrics"]["numDeletedRows"], going.len().to_string());
        }
        assert!(adds(&table).is_empty());
    }
}

#[test]
fn a_delete_that_finds_no_row_or_is_refused_commits_nothing() {
    let (_, table) = counting_to(1, &[]);
    assert_eq!(dml::delete(&client(&table, &[]), "id = 2").unwrap(), 0);
    for condition in ["", "id + 1 = 2", "id = 'one'"] {
        assert_eq!(class_of(dml::delete(&client(&table, &[]), condition)), Some(ErrorClass::OCHRE_INVALID_PREDICATE));
    }
    let (_, append_only) = counting_to(1, &[("appendOnly", "true")]);
    assert_eq!(class_of(delete(&client(&append_only, &[]), 1, 1)), Some(ErrorClass::DELTA_CANNOT_MODIFY_APPEND_ONLY));
    assert_eq!([table, append_only].map(|table| table.latest().unwrap().version()), [1, 1]);
}

#[test]
fn a_delete_that_loses_a_race_runs_again_on_the_winners_rows() {
    let (memory, table) = counting_to(2, &[]);
    let racing = memory.open_racing(move || assert_eq!(append(&table, &[3, 9]), 3));
    assert_eq!(delete(&client(&racing, &[]), 2, 5).unwrap(), 2);
    assert_eq!(ids(&memory.open()), [1, 9]);
}
