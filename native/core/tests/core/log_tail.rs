//! On local disk a commit finds the end of the log by name, and still notices what a listing would show.

use ochre_core::log::names;
use ochre_core::storage::Storage;
use ochre_core::{Client, ErrorClass, Table};

use crate::memory::{DAY, Memory, log_file};
use crate::support::*;

fn table_of(commits: i64) -> (Memory, Table) {
    let memory = Memory::default();
    memory.find_by_name();
    let table = memory.open();
    create(&table, &[]);
    (1..=commits).for_each(|id| commit(&table, id));
    (memory, table)
}

fn commit(table: &Table, id: i64) {
    let client = Client::new(table.clone());
    let mut transaction = client.begin().unwrap();
    insert(&mut transaction, &[id]).unwrap();
    client.commit(transaction).unwrap();
}

#[test]
fn commits_and_their_checkpoints_list_nothing_and_ask_no_more_as_the_log_grows() {
    let requests = |commits| {
        let (memory, table) = table_of(commits);
        memory.take_requests();
        (1..=10).for_each(|id| commit(&table, commits + id));
        let requests = memory.take_requests();
        assert!(!requests.iter().any(|request| request.starts_with("list")), "{requests:?}");
        requests.len()
    };
    assert_eq!(requests(30), requests(90));
}

#[test]
fn the_log_is_cleaned_once_it_is_old() {
    let (memory, table) = table_of(25);
    memory.pass(40 * DAY);
    (26..=30).for_each(|id| commit(&table, id));
    assert_eq!(table.log.list_from(0).unwrap().commits.keys().next(), Some(&25));
}

#[test]
fn a_gap_after_the_known_version_is_not_taken_for_the_end() {
    for (missing, last) in [(4..=4, 5), (4..=8, 9), (4..=28, 29)] {
        let (memory, table) = table_of(3);
        assert_eq!(table.latest().unwrap().version(), 3);
        let other = memory.open();
        (4..=last).for_each(|id| commit(&other, id));
        for name in missing.flat_map(|version| [names::commit(version), names::checksum(version)]) {
            memory.delete(&log_file(&name)).unwrap();
        }
        assert_eq!(class_of(table.latest()), Some(ErrorClass::DELTA_VERSIONS_NOT_CONTIGUOUS));
    }
}
