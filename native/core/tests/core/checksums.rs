//! A checksum file exposes a cut commit, and a wrong one never locks a table.

use ochre_core::ErrorClass;
use ochre_core::log::names;
use ochre_core::skipping::Filter;
use serde_json::{Value as Json, json};

use crate::log_edits::*;
use crate::memory::Memory;
use crate::support::*;

const VECTORS: [(&str, &str); 1] = [("enableDeletionVectors", "true")];

fn assert_is_cut(memory: &Memory, version: i64) {
    memory.pass(1);
    memory.take_requests();
    let table = memory.open();
    let failures = [
        table.latest().unwrap().files(&Filter::all()).err(),
        table.latest().unwrap().checkpoint().err(),
        vacuum_unchecked(&table, retaining(0.0)).err(),
    ];
    for failure in failures {
        let message = failure.expect("the cut went unnoticed").message;
        assert!(message.contains(&names::commit(version)) && message.contains("cut short"), "{message}");
    }
    let requests = memory.take_requests();
    assert!(requests.iter().all(|request| ["list", "read", "info"].contains(&&request[..4])), "{requests:?}");
}

fn add_to(checksum: &mut Json, total: &str, more: i64) {
    checksum[total] = json!(checksum[total].as_i64().unwrap() + more);
}

#[test]
fn our_checksums_state_all_four_totals() {
    let (memory, table) = counting_to(0, &VECTORS);
    append(&table, &[1, 2, 3, 4, 101, 102, 201]);
    for (low, high, expected) in [(1, 1, [3, 1, 1]), (3, 101, [3, 2, 4]), (0, 99, [2, 1, 1])] {
        // A new process goes by the last checksum file.
        let checksum = memory.checksum(commit_delete(&memory.open(), low, high)).unwrap();
        assert_eq!(
            ["numFiles", "numDeletionVectorsOpt", "numDeletedRecordsOpt"].map(|it| checksum[it].clone()),
            expected
        );
        assert_eq!(checksum["tableSizeBytes"], table.latest().unwrap().file_totals().unwrap().1);
    }
}

#[test]
fn any_cut_of_any_writers_commit_is_noticed() {
    for (properties, is_ours) in [(&[][..], true), (&[][..], false), (&VECTORS[..], true), (&VECTORS[..], false)] {
        let (memory, table) = counting_to(0, properties);
        append(&table, &[1, 2, 3, 101, 102]);
        let version = commit_delete(&table, 2, 101);
        if !is_ours {
            memory.disown(version);
        }
        let whole = memory.commit_lines(version);
        for count in 1..whole.len() {
            memory.put_lines(&names::commit(version), &whole[..count]);
            assert_is_cut(&memory, version);
        }
    }
}

#[test]
fn each_total_and_the_definition_count() {
    let edits: [fn(&mut Json); 7] = [
        |checksum| add_to(checksum, "numFiles", 1),
        |checksum| add_to(checksum, "tableSizeBytes", -1),
        |checksum| add_to(checksum, "numDeletionVectorsOpt", 1),
        |checksum| add_to(checksum, "numDeletedRecordsOpt", 1),
        |checksum| checksum["metadata"]["configuration"]["delta.appendOnly"] = json!("true"),
        |checksum| checksum["protocol"]["minWriterVersion"] = json!(4),
        |checksum| checksum["allFiles"] = json!([{"path": "other.parquet", "size": 1}]),
    ];
    for edit in edits {
        let (memory, _) = counting_to(2, &[]);
        memory.disown(2);
        memory.put_checksum(2, 2, edit);
        assert_is_cut(&memory, 2);
    }
}

#[test]
fn a_cut_stays_noticed_after_later_commits() {
    for is_ours in [true, false] {
        let (memory, _) = counting_to(3, &[]);
        if !is_ours {
            memory.disown(2);
        }
        memory.keep_lines(2, 1);
        assert_is_cut(&memory, 2);
        append(&memory.open(), &[4]);
        assert_is_cut(&memory, 2);
        memory.put_commit(5, &[]);
        assert_is_cut(&memory, 2);
        append(&memory.open(), &[6]);
        assert_eq!(memory.checksum(6), None);
        assert_is_cut(&memory, 2);
        (2..=4).for_each(|version| memory.delete_from_log(&names::checksum(version)));
        assert_eq!(ids(&memory.open()), [1, 3, 4, 6]);
    }
}

#[test]
fn a_cut_of_ours_fails_a_filtered_scan_and_the_readers_of_single_commits() {
    let (memory, _) = counting_to(3, &[]);
    memory.keep_lines(2, 1);
    let table = memory.open();
    assert_eq!(class_of(table.latest().unwrap().files(&between(2, 2))), Some(ErrorClass::OCHRE_CORRUPT_FILE));
    assert_eq!(class_of(table.log.read_commit(2)), Some(ErrorClass::OCHRE_CORRUPT_FILE));
    assert_eq!(ids_where(&table.latest().unwrap().at_version(1).unwrap(), &Filter::all()).unwrap(), [1]);
}

#[test]
fn a_restored_commit_works_at_once() {
    let (memory, _) = counting_to(3, &[]);
    let (whole, table) = (memory.commit_lines(2), memory.open());
    memory.keep_lines(2, 1);
    assert_eq!(class_of(try_ids(&table)), Some(ErrorClass::OCHRE_CORRUPT_FILE));
    memory.put_lines(&names::commit(2), &whole);
    assert_eq!(ids(&table), [1, 2, 3]);
}

#[test]
fn vacuum_looks_behind_a_checkpoint_that_was_made_of_a_cut_commit() {
    let (memory, _) = counting_to(2, &[]);
    let checksum = memory.checksum(2).unwrap();
    memory.keep_lines(2, 1);
    memory.delete_from_log(&names::checksum(2));
    memory.put_commit(3, &[]);
    memory.open().latest().unwrap().write_checkpoint().unwrap();
    memory.put_lines(&names::checksum(2), &[checksum]);
    memory.pass(1);
    assert_eq!(class_of(vacuum_unchecked(&memory.open(), retaining(0.0))), Some(ErrorClass::OCHRE_CORRUPT_FILE));
}

#[test]
fn a_checksum_of_no_commit_is_neither_believed_nor_carried() {
    let edits: [fn(&mut Json); 3] = [
        |checksum| checksum["txnId"] = json!("a lost commit"),
        |checksum| checksum["txnId"] = Json::Null,
        |checksum| (checksum["txnId"], checksum["inCommitTimestampOpt"]) = (json!("other-2"), json!(1)),
    ];
    for edit in edits {
        let (memory, _) = counting_to(1, &[]);
        memory.put_commit(2, &[]);
        memory.put_checksum(2, 1, |checksum| add_to(checksum, "numFiles", 5));
        memory.put_checksum(2, 2, edit);
        assert_eq!(ids(&memory.open()), [1]);
        append(&memory.open(), &[3]);
        assert_eq!(memory.checksum(3).unwrap()["numFiles"], 2);
        assert_eq!(ids(&memory.open()), [1, 3]);
    }
}

/// Versions 3 and 4 carry the wrong count of version 2, as an earlier Ochre's did.
fn with_carried_error() -> Memory {
    let (memory, _) = counting_to(4, &[]);
    for version in 2..=4 {
        memory.disown(version);
        memory.put_checksum(version, version, |checksum| {
            add_to(checksum, "numFiles", 5);
            checksum.as_object_mut().unwrap().retain(|key, _| !key.ends_with("Opt"));
        });
    }
    memory.put_checksum(2, 2, |checksum| checksum["txnId"] = json!("a lost commit"));
    memory
}

#[test]
fn an_error_that_was_carried_from_a_stray_checksum_locks_nothing() {
    let memory = with_carried_error();
    assert_eq!(ids(&memory.open()), [1, 2, 3, 4]);
    append(&memory.open(), &[5]);
    assert_eq!(memory.checksum(5).unwrap()["numFiles"], 5);

    let memory = with_carried_error();
    memory.open().latest().unwrap().at_version(3).unwrap().write_checkpoint().unwrap();
    for version in 0..3 {
        [names::commit(version), names::checksum(version)].iter().for_each(|name| memory.delete_from_log(name));
    }
    assert_eq!(ids(&memory.open()), [1, 2, 3, 4]);
}

#[test]
fn a_carried_error_hides_no_cut() {
    for version in [1, 3, 4] {
        let memory = with_carried_error();
        memory.disown(version);
        memory.keep_lines(version, 1);
        assert_is_cut(&memory, version);
    }
}

#[test]
fn a_verdict_and_our_own_totals_are_remembered() {
    let (memory, table) = counting_to(2, &[]);
    memory.take_requests();
    append(&table, &[3]);
    assert!(!memory.take_requests().contains(&"read 0002.crc".into()));
    let checksum_reads = || {
        table.latest().unwrap().file_totals().unwrap();
        memory.take_requests().iter().filter(|request| request.ends_with(".crc")).count()
    };
    assert_eq!([checksum_reads(), checksum_reads()], [1, 0]);
    memory.put_commit(4, &[]);
    assert_eq!(checksum_reads(), 0);
}
