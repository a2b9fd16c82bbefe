//! A writer with plain puts replaces a commit that this process made or read.

use ochre_core::Client;
use ochre_core::log::names;
use ochre_core::operations::maintenance;
use ochre_core::protocol::actions::Action;
use ochre_core::storage::Storage;
use ochre_core::{ErrorClass, Result};

use crate::log_edits::*;
use crate::memory::{DAY, log_file, root};
use crate::support::*;

fn assert_names<T>(outcome: Result<T>, version: i64) {
    let error = outcome.err().expect("the replacement went unnoticed");
    assert_eq!(error.class, ErrorClass::OCHRE_COMMIT_OVERWRITTEN);
    assert!(error.message.contains(&format!("Version {version} ")), "{error}");
}

#[test]
fn the_next_statement_fails_once() {
    for (version, forgets) in [(20, false), (20, true), (19, false), (5, false), (5, true)] {
        let (memory, writer) = counting_to(20, &[]);
        let reader = memory.open();
        reader.latest().unwrap();
        memory.put_commit(version, &[]);
        memory.put_commit(21, &[]);
        for table in [writer, reader] {
            if forgets {
                table.forget();
            }
            assert_names(table.latest(), version);
            assert_eq!(ids(&table), (1..=20).filter(|id| *id != version).collect::<Vec<_>>());
        }
    }
}

#[test]
fn the_checksums_that_counted_on_the_lost_commit_lock_nothing() {
    for (alters, rival_has_checksum) in [(false, false), (false, true), (true, false), (true, true)] {
        let (memory, table) = counting_to(1, &[]);
        let mut lost = begin(&table);
        insert(&mut lost, &[2]).unwrap();
        if alters {
            set_properties(&mut lost, &[("checkpointInterval", "7")]);
        }
        lost.commit().unwrap();
        (3..=4).for_each(|id| assert_eq!(append(&table, &[id]), id));
        memory.put_commit(2, &[]);
        memory.delete_from_log(&names::checksum(2));
        if rival_has_checksum {
            memory.put_checksum(2, 1, |checksum| checksum["txnId"] = "other-2".into());
        }
        assert_eq!(ids(&memory.open()), [1, 3, 4]);
        assert_names(table.latest(), 2);
        append(&table, &[5]);
        assert_eq!(memory.checksum(5).unwrap()["numFiles"], 4);
    }
}

#[test]
fn also_behind_a_checkpoint() {
    let (memory, table) = counting_to(2, &[]);
    memory.open().latest().unwrap().write_checkpoint().unwrap();
    memory.put_commit(2, &[]);
    table.forget();
    assert_names(table.latest(), 2);
    append(&table, &[3]);
}

#[test]
fn also_where_commits_have_no_id() {
    let (memory, table) = counting_to(0, &[]);
    memory.put_lines(&names::commit(1), &[serde_json::json!({"commitInfo": {"timestamp": 1}})]);
    table.latest().unwrap();
    memory.put_lines(&names::commit(1), &[serde_json::json!({"commitInfo": {"timestamp": 2}})]);
    assert_names(table.latest(), 1);
}

#[test]
fn background_work_leaves_the_error_for_a_statement() {
    let (memory, table) = counting_to(2, &[]);
    let id = memory.open().latest().unwrap().definition().metadata.id.clone();
    memory.put_commit(2, &[]);
    table.pinned(2, &id).unwrap().checkpoint().unwrap();
    assert_names(table.latest(), 2);
    assert_eq!(ids(&table), [1]);
}

#[test]
fn nothing_is_built_on_a_replaced_commit() {
    for (version, is_seen_meanwhile) in [(2, false), (2, true), (1, true)] {
        let (memory, table) = counting_to(2, &[]);
        let mut transaction = begin(&table);
        let base = transaction.snapshot().unwrap().clone();
        insert(&mut transaction, &[3]).unwrap();
        memory.put_commit(version, &[]);
        if is_seen_meanwhile {
            assert_names(table.latest(), version);
        }
        assert_names(base.write_checkpoint(), version);
        assert_names(transaction.commit(), version);
        assert_eq!(ids(&table), [3 - version]);
    }
}

#[test]
fn the_same_commit_in_a_new_file_is_no_error() {
    let (memory, table) = counting_to(3, &[]);
    let mut transaction = begin(&table);
    insert(&mut transaction, &[4]).unwrap();
    for version in 0..=3 {
        let file = log_file(&names::commit(version));
        memory.put(&file, memory.read(&file).unwrap());
    }
    transaction.commit().unwrap();
    assert_eq!(ids(&table), [1, 2, 3, 4]);
    memory.take_requests();
    table.latest().unwrap();
    assert_eq!(memory.take_requests(), ["list _delta_log"]);
}

#[test]
fn a_cleaned_log_and_a_new_table_are_no_error() {
    let (memory, table) = counting_to(3, &[]);
    memory.pass(40 * DAY);
    memory.open().latest().unwrap().checkpoint().unwrap();
    assert_eq!(ids(&table), [1, 2, 3]);
    for creator in [memory.open(), table.clone()] {
        memory.clear();
        create(&creator, &[]);
        (5..9).for_each(|id| assert_eq!(append(&creator, &[id]), id - 4));
        assert_eq!(ids(&table), [5, 6, 7, 8]);
    }
}

#[test]
fn the_files_of_the_lost_commit_are_found() {
    let (memory, table) = counting_to(2, &[("deletedFileRetentionDuration", "1 day")]);
    commit_delete(&table, 1, 1);
    memory.pass(2 * DAY);
    table.latest().unwrap().write_checkpoint().unwrap();
    let unnamed = || maintenance::unnamed_files(&Client::new(memory.open())).unwrap();
    append(&table, &[4]);
    assert_eq!(unnamed(), []);
    let Some(Action::Add(lost)) = table.log.read_commit(4).unwrap().pop() else { panic!("no add") };
    memory.put_commit(4, &[]);
    assert_eq!(unnamed(), [root().resolve(&lost.path)]);
}
