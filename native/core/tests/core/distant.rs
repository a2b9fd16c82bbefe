//! What changes where a request is slow: fewer of them, more at a time, and no check given up.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use ochre_core::log::names;
use ochre_core::operations::describe;
use ochre_core::operations::maintenance::{self, OptimizeRequest};
use ochre_core::skipping::Filter;
use ochre_core::{Client, Error, ErrorClass, Result, Table};

use crate::memory::Memory;
use crate::support::*;

/// The id 1 at version 1.
fn distant_table() -> (Memory, Table) {
    let memory = Memory::distant();
    let table = memory.open();
    create(&table, &[]);
    append(&table, &[1]);
    (memory, table)
}

#[test]
fn a_process_does_not_fetch_its_own_commit_unless_that_was_replaced() {
    let (memory, table) = distant_table();
    memory.take_requests();
    assert_eq!(table.latest().unwrap().version(), 1);
    assert_eq!(memory.take_requests(), ["list _delta_log"]);
    append(&table, &[2]);
    memory.delete_from_log(&names::commit(2));
    append(&memory.open(), &[3]);
    assert_eq!(class_of(table.latest()), Some(ErrorClass::OCHRE_COMMIT_OVERWRITTEN));
    assert_eq!(ids(&table), [1, 3]);
}

#[test]
fn a_version_that_was_just_listed_serves_one_transaction() {
    let (memory, table) = distant_table();
    let client = Client { just_listed: Some(table.latest().unwrap()).into(), ..Client::new(table.clone()) };
    append(&memory.open(), &[2]);
    assert_eq!([(); 2].map(|()| client.begin().unwrap().snapshot().unwrap().version()), [1, 2]);
}

#[test]
fn no_commit_stays_in_a_table_that_was_deleted_meanwhile() {
    for (millis, new_versions) in [0, 5000].into_iter().flat_map(|millis| (0..4).map(move |count| (millis, count))) {
        let (memory, table) = distant_table();
        let mut transaction = begin(&table);
        insert(&mut transaction, &[7]).unwrap();
        memory.clear();
        (0..new_versions).for_each(|version| {
            if version == 0 { create(&memory.open(), &[]) } else { _ = append(&memory.open(), &[version]) }
        });
        memory.pass(millis);
        let before = memory.log_names();
        memory.take_requests();
        assert_eq!(class_of(transaction.commit()), Some(ErrorClass::DELTA_METADATA_CHANGED), "{millis} {new_versions}");
        // After a while, the check comes first.
        assert_eq!(memory.take_requests().iter().any(|request| request.starts_with("create")), millis == 0);
        assert_eq!(memory.log_names(), before);
    }
}

/// The most requests of one kind that `work` has under way at once.
fn most_at_once<T>(memory: &Memory, kind: &'static str, work: impl FnOnce(&Table) -> Result<T>) -> usize {
    let counts = Arc::new([0, 0].map(AtomicUsize::new));
    let seen = counts.clone();
    let table = memory.open_meddled(move |request, _| {
        let [now, most] = &*seen;
        if request == kind {
            most.fetch_max(now.fetch_add(1, SeqCst) + 1, SeqCst);
            std::thread::sleep(Duration::from_millis(20));
            now.fetch_sub(1, SeqCst);
        }
        Ok(())
    });
    table.latest().unwrap();
    counts[1].store(0, SeqCst);
    work(&table).unwrap();
    counts[1].load(SeqCst)
}

#[test]
fn requests_that_need_not_wait_go_together_up_to_a_bound() {
    let (memory, table) = distant_table();
    (2..100).for_each(|id| _ = append(&table, &[id]));
    let client = |table: &Table| Client::new(table.clone());
    let counts = [
        most_at_once(&memory, "read", |table| describe::history(&table.latest()?, None)),
        most_at_once(&memory, "info", |table| maintenance::repair(&client(table), true)),
        most_at_once(&memory, "read", |table| {
            maintenance::optimize(&client(table), &Filter::all(), &OptimizeRequest::default())
        }),
    ];
    assert!(counts.iter().all(|count| (4..=32).contains(count)), "{counts:?}");
    assert_eq!(ids(&table), Vec::from_iter(1..100));
}

#[test]
fn a_table_opens_and_gets_checkpoints_whatever_is_wrong_with_the_hint() {
    let (memory, table) = distant_table();
    table.latest().unwrap().checkpoint().unwrap();
    let denied = memory.open_meddled(|request, name| match (request, name) {
        ("read", names::LAST_CHECKPOINT) => Err(Error::storage("read", name, "access denied")),
        _ => Ok(()),
    });
    append(&denied, &[2]);
    denied.latest().unwrap().checkpoint().unwrap();
    assert_eq!((ids(&denied), table.log.checkpoint_hint().unwrap()), (vec![1, 2], Some(2)));
}

#[test]
fn a_checkpoint_that_its_writer_never_wrote_falls_to_the_next_one() {
    let memory = Memory::default();
    create(&memory.open(), &[("checkpointInterval", "4")]);
    let is_due = |table: &Table| {
        let mut transaction = begin(table);
        insert(&mut transaction, &[1]).unwrap();
        transaction.commit().unwrap().is_checkpoint_due
    };
    // The fifth is so close to the fourth that the checkpoint may be under way.
    assert_eq!([(); 5].map(|()| is_due(&memory.open())), [false, false, false, true, false]);
    memory.pass(60_000);
    let table = memory.open();
    assert!(is_due(&table));
    let later = memory.copy();
    assert!(!is_due(&table), "one process tries once");
    later.open().latest().unwrap().checkpoint().unwrap();
    later.pass(60_000);
    assert!(!is_due(&later.open()));
}
