//! Whether the rows that other writers changed are ones that a statement's search depends on.

use ochre_core::client::Found;
use ochre_core::operations::dml::{self, Action};
use ochre_core::operations::maintenance::{self, OptimizeRequest, RestoreRequest};
use ochre_core::skipping::Filter;
use ochre_core::snapshot::AsOf;
use ochre_core::transaction::Fate;
use ochre_core::{Client, ErrorClass, Table};

use crate::memory::Memory;
use crate::scripted::{Scripted, merge};
use crate::support::*;

/// On the ids 2 to 9, a MERGE that matches the even ones below 20 and deletes those below 5, while `rival` commits.
/// Gives how often it ran, and the ids at the end.
fn contested(rival: impl Fn(&Table), prepare: impl Fn(&mut Client)) -> (usize, Vec<i64>) {
    let table = Memory::default().open();
    create(&table, &[("enableDeletionVectors", "true")]);
    append(&table, &(1..=9).collect::<Vec<_>>());
    commit_delete(&table, 1, 1);
    let mut rival = Some(rival);
    let mut queries = Scripted::new(&table, |search| {
        let mut marks = search.marks.clone();
        for hit in search.rows(0..=19)?.into_iter().filter(|hit| hit.id % 2 == 0) {
            marks.mark(hit.file, hit.position, if hit.id < 5 { Fate::Deleted } else { Fate::Kept }, Some(0))?;
        }
        rival.take().into_iter().for_each(|rival| rival(&table));
        marks.set_aside(&table, 1).map(|()| Found::Rows { marks: vec![marks], written: Default::default() })
    });
    queries.finds = Some(|id| id % 2 == 0 && id < 20);
    let mut client = Client::new(table.clone());
    prepare(&mut client);
    dml::change_rows(&client, &merge(&[(Some("is_low"), Action::Delete)]), &mut queries).unwrap();
    (queries.attempts.len(), ids(&table))
}

fn deleting(id: i64) -> impl Fn(&Table) {
    move |table| _ = commit_delete(table, id, id)
}

fn appending(ids: &[i64]) -> impl Fn(&Table) {
    move |table| _ = append(table, ids)
}

#[test]
fn a_row_that_was_not_found_may_go() {
    assert_eq!(contested(deleting(7), |_| ()), (1, vec![3, 5, 6, 8, 9]));
}

#[test]
fn a_row_that_was_found_may_not_go_even_if_it_was_to_stay() {
    assert_eq!(contested(deleting(8), |_| ()), (2, vec![3, 5, 6, 7, 9]));
}

#[test]
fn a_new_row_counts_only_if_the_engine_would_find_it() {
    assert_eq!(contested(appending(&[-1, 30]), |_| ()), (1, vec![-1, 3, 5, 6, 7, 8, 9, 30]));
    assert_eq!(contested(appending(&[11, 13]), |_| ()), (1, vec![3, 5, 6, 7, 8, 9, 11, 13]));
    assert_eq!(contested(appending(&[0, 11]), |_| ()), (2, vec![3, 5, 6, 7, 8, 9, 11]));
}

#[test]
fn rows_that_come_back_or_move_out_of_order_are_not_followed() {
    let restore = |table: &Table| {
        let request = RestoreRequest { point: AsOf::Version(1), timestamp: None, ignore_missing_files: false };
        maintenance::restore(&Client::new(table.clone()), &request).unwrap();
    };
    assert_eq!(contested(restore, |_| ()), (2, vec![1, 3, 5, 6, 7, 8, 9]));
    let zorder = |table: &Table| {
        let request = OptimizeRequest { zorder_by: vec![vec!["id".into()]], ..Default::default() };
        maintenance::optimize(&Client::new(table.clone()), &Filter::all(), &request).unwrap();
    };
    assert_eq!(contested(zorder, |_| ()), (2, vec![3, 5, 6, 7, 8, 9]));
}

#[test]
fn a_statement_that_read_more_than_its_search_goes_by_files() {
    let table = Memory::default().open();
    create(&table, &[("enableDeletionVectors", "true")]);
    append(&table, &[1, 2]);
    let mut queries = Scripted::new(&table, |search| {
        let (hit, mut marks) = (search.rows(2..=2)?[0], search.marks.clone());
        commit_delete(&table, 1, 1);
        marks.mark(hit.file, hit.position, Fate::Deleted, Some(0))?;
        Ok(Found::Rows { marks: vec![marks], written: Default::default() })
    });
    queries.source_reads_table = true;
    let outcome = dml::change_rows(&Client::new(table.clone()), &merge(&[(None, Action::Delete)]), &mut queries);
    assert_eq!((class_of(outcome), ids(&table)), (Some(ErrorClass::DELTA_CONCURRENT_APPEND__WITHOUT_HINT), vec![2]));
}

#[test]
fn it_goes_by_files_where_the_session_says_so_or_the_positions_are_not_at_hand() {
    let expected = (2, vec![3, 5, 6, 8, 9]);
    assert_eq!(contested(deleting(7), |client| client.settings.conflicts_by_file = true), expected);
    assert_eq!(contested(deleting(7), |client| client.settings.sets_positions_aside = true), expected);
}
