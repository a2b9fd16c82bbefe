//! How long versions stay readable, and where log cleanup makes the log begin.

use ochre_core::ErrorClass;
use ochre_core::environment::Host;
use ochre_core::log::names;
use ochre_core::skipping::Filter;
use ochre_core::snapshot::{AsOf, ChangeRange};
use ochre_core::storage::Storage;

use crate::log_edits::*;
use crate::memory::{DAY, Memory, log_file};
use crate::support::*;

const TOO_OLD: ErrorClass = ErrorClass::DELTA_UNSUPPORTED_TIME_TRAVEL_BEYOND_DELETED_FILE_RETENTION_DURATION;

fn oldest_version(memory: &Memory) -> i64 {
    memory.log_names().iter().filter_map(|name| names::parse(name)).map(|(version, _)| version).min().unwrap()
}

fn touch_commits(memory: &Memory, last: i64) {
    for file in (0..=last).map(|version| log_file(&names::commit(version))) {
        memory.put(&file, memory.read(&file).unwrap());
    }
}

#[test]
fn the_log_begins_at_the_version_that_was_current_at_the_cutoff() {
    for (policy, has_own_times) in [("classic", "false"), ("v2", "false"), ("classic", "true")] {
        let (memory, table) =
            counting_to(0, &[("checkpointPolicy", policy), ("enableInCommitTimestamps", has_own_times)]);
        append(&table, &[987_654_321]);
        commit_delete(&table, 987_654_321, 987_654_321);
        append(&table, &[3]);
        memory.pass(40 * DAY);
        // Its sidecar is young, and goes all the same.
        table.latest().unwrap().at_version(1).unwrap().write_checkpoint().unwrap();
        append(&table, &[4]);
        if has_own_times == "true" {
            touch_commits(&memory, 4);
        }
        table.latest().unwrap().checkpoint().unwrap();

        assert_eq!((oldest_version(&memory), table.log.checkpoint_hint().unwrap()), (3, Some(4)));
        let then =
            memory.open().latest().unwrap().as_of(AsOf::Timestamp(memory.now_millis() - 29 * DAY), true).unwrap();
        assert_eq!(ids_where(&then, &Filter::all()).unwrap(), [3]);
        let files = [log_file(""), log_file(names::SIDECAR_DIRECTORY)].into_iter().flat_map(|directory| {
            let entries = memory.list(&directory, "").unwrap().into_iter().filter(|entry| !entry.is_directory);
            entries.map(move |entry| directory.join(&entry.name))
        });
        for file in files {
            assert!(!String::from_utf8_lossy(&memory.read(&file).unwrap()).contains("9876543"), "{file}");
        }
    }
}

#[test]
fn cleanup_takes_at_most_one_listing_when_nothing_has_expired() {
    let (memory, table) = counting_to(2, &[]);
    for (days, listings) in [(0, 0), (40, 1)] {
        memory.pass(days * DAY);
        append(&table, &[7]);
        table.latest().unwrap().checkpoint().unwrap();
        let snapshot = table.latest().unwrap();
        snapshot.file_totals().unwrap();
        memory.take_requests();
        snapshot.checkpoint().unwrap();
        assert_eq!(memory.take_requests().iter().filter(|request| request.starts_with("list")).count(), listings);
    }
}

#[test]
fn a_protected_log_goes_whole_or_not_at_all() {
    let (memory, table) = counting_to(2, &[]);
    memory.pass(20 * DAY);
    let mut metadata = memory.commit_lines(0).swap_remove(1);
    metadata["metaData"]["configuration"]["delta.requireCheckpointProtectionBeforeVersion"] = "3".into();
    let protocol =
        serde_json::json!({"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["checkpointProtection"]});
    memory.put_commit(3, &[metadata, serde_json::json!({"protocol": protocol})]);
    append(&table, &[4]);
    for oldest in [0, 4] {
        memory.pass(20 * DAY);
        table.latest().unwrap().checkpoint().unwrap();
        assert_eq!(oldest_version(&memory), oldest);
        assert!(!memory.log_names().contains(&names::classic_checkpoint(2)));
    }
}

#[test]
fn retention_counts_from_when_a_version_was_superseded() {
    for has_own_times in ["false", "true"] {
        let (memory, table) =
            counting_to(2, &[("enableInCommitTimestamps", has_own_times), ("enableChangeDataFeed", "true")]);
        memory.pass(10 * DAY);
        commit_delete(&table, 0, 9);
        let latest = table.latest().unwrap();
        let outcomes = |version| {
            let start = AsOf::Version(version);
            let range = ChangeRange { start, end: None, allow_out_of_range: false, within_retention: true };
            [class_of(latest.as_of(start, true)), class_of(latest.changes(&range, latest.definition()))]
        };
        memory.pass(7 * DAY - 1);
        assert_eq!([outcomes(1), outcomes(2)], [[Some(TOO_OLD); 2], [None; 2]]);
        memory.pass(2);
        assert_eq!([outcomes(2), outcomes(3)], [[Some(TOO_OLD); 2], [None; 2]]);
    }
}
