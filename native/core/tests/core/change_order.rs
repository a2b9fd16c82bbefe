//! The order of a change to rows holds an engine to its part.

use ochre_core::client::{Found, Queries};
use ochre_core::operations::dml::{self, Action, Clause, Counts, Merge, Statement};
use ochre_core::skipping::Filter;
use ochre_core::transaction::Fate;
use ochre_core::{Client, Error, ErrorClass, ErrorKind, Result, Table};

use crate::log_edits::counting_to;
use crate::memory::root;
use crate::scripted::{Scripted, Search, merge};
use crate::support::*;

const MISUSE: ErrorClass = ErrorClass::OCHRE_INVALID_REQUEST;
const MISCOUNT: ErrorClass = ErrorClass::OCHRE_ROW_COUNT_MISMATCH;
const REPEAT: ErrorClass = ErrorClass::DELTA_MULTIPLE_SOURCE_ROW_MATCHING_TARGET_ROW_IN_MERGE;
const UPDATE: Statement = Statement::Update { predicate: None };

/// The ids 1 to 3 in one file at version 1, without deletion vectors and with them.
fn tables() -> [Table; 2] {
    ["false", "true"].map(|vectors| {
        let (_, table) = counting_to(0, &[("enableDeletionVectors", vectors)]);
        append(&table, &[1, 2, 3]);
        table
    })
}

fn run(table: &Table, statement: &Statement, queries: &mut dyn Queries) -> Result<Counts> {
    dml::change_rows(&Client::new(table.clone()), statement, queries).map(Option::unwrap)
}

#[track_caller]
fn assert_refused(table: &Table, statement: &Statement, queries: &mut dyn Queries, class: ErrorClass) {
    assert_eq!(class_of(run(table, statement, queries)), Some(class));
    assert_eq!((table.latest().unwrap().version(), ids(table)), (1, vec![1, 2, 3]));
}

/// Each task gives the row with id 2 these fates, each for a source row of its own. Then `new` is written.
fn marking(tasks: &[&[Fate]], new: &[i64]) -> impl FnMut(Search) -> Result<Found> {
    move |search| {
        let (hit, mut sources) = (search.rows(2..=2)?[0], 0..);
        let task = |fates: &&[Fate]| {
            let mut marks = search.marks.clone();
            fates.iter().try_for_each(|fate| marks.mark(hit.file, hit.position, *fate, sources.next()))?;
            marks.set_aside(search.table, tasks.len()).map(|()| marks)
        };
        Ok(Found::Rows { marks: tasks.iter().map(task).collect::<Result<_>>()?, written: search.write(new)? })
    }
}

#[test]
fn marks_must_name_a_row_of_a_file_that_pruning_gave() {
    let statement = Statement::Delete { predicate: "true".into() };
    for table in tables() {
        for (other_file, position, class) in [(1, 0, MISUSE), (0, 3, MISCOUNT)] {
            let mut queries = Scripted::new(&table, |search| {
                let mut marks = search.marks.clone();
                marks.mark(search.rows(2..=2)?[0].file + other_file, position, Fate::Deleted, None)?;
                Ok(Found::Rows { marks: vec![marks], written: Default::default() })
            });
            assert_refused(&table, &statement, &mut queries, class);
        }
    }
}

#[test]
fn each_updated_row_needs_one_new_version() {
    for table in tables() {
        for new in [&[][..], &[7, 8]] {
            assert_refused(&table, &UPDATE, &mut Scripted::new(&table, marking(&[&[Fate::Updated]], new)), MISCOUNT);
        }
        let counts = run(&table, &UPDATE, &mut Scripted::new(&table, marking(&[&[Fate::Updated]], &[7]))).unwrap();
        assert_eq!((counts, ids(&table)), (Counts { inserted: 0, updated: 1, deleted: Some(0) }, vec![1, 3, 7]));
    }
}

#[test]
fn the_files_must_hold_as_many_rows_as_the_engine_inserted() {
    for table in tables() {
        let mut queries = Scripted::new(&table, marking(&[&[Fate::Deleted]], &[]));
        (queries.inserts, queries.overcount) = (vec![7], 1);
        assert_refused(&table, &merge(&[(None, Action::Delete)]), &mut queries, MISCOUNT);
    }
}

#[test]
fn only_a_statement_that_just_deletes_may_drop_files_whole() {
    for table in tables() {
        let mut queries = Scripted::new(&table, |_| Ok(Found::WholeFiles(Filter::all())));
        assert_refused(&table, &UPDATE, &mut queries, MISUSE);
        assert_refused(&table, &merge(&[(None, Action::Delete)]), &mut queries, MISUSE);
        assert_eq!(run(&table, &Statement::Truncate, &mut queries).unwrap().deleted, Some(3));
        assert!(ids(&table).is_empty());
    }
}

#[test]
fn a_merge_needs_a_clause_and_only_the_last_of_a_kind_may_lack_a_condition() {
    use ErrorClass as Class;
    let ([table, _], none) = (tables(), Merge::default);
    let twice = |action| vec![Clause { predicate: None, action }; 2];
    let cases = [
        (none(), Class::DELTA_MERGE_MISSING_WHEN),
        (Merge { matched: twice(Action::Update), ..none() }, Class::DELTA_NON_LAST_MATCHED_CLAUSE_OMIT_CONDITION),
        (
            Merge { not_matched: twice(Action::Insert), ..none() },
            Class::DELTA_NON_LAST_NOT_MATCHED_CLAUSE_OMIT_CONDITION,
        ),
        (
            Merge { not_matched_by_source: twice(Action::Delete), ..none() },
            Class::DELTA_NON_LAST_NOT_MATCHED_BY_SOURCE_CLAUSE_OMIT_CONDITION,
        ),
    ];
    for (merge, class) in cases {
        assert_refused(&table, &Statement::Merge(merge), &mut Scripted::new(&table, marking(&[], &[])), class);
    }
}

#[test]
fn two_source_rows_may_not_match_one_row_in_one_task_or_in_two() {
    use Fate::*;
    let (update, delete, delete_if) = ((None, Action::Update), (None, Action::Delete), (Some("old"), Action::Delete));
    let cases = [
        (&[update][..], [Updated, Updated]),
        (&[delete_if], [Deleted, Deleted]),
        (&[delete_if], [Kept, Deleted]),
        (&[delete_if], [Kept, Kept]),
        (&[delete_if, update], [Deleted, Updated]),
        (&[delete_if, delete], [Deleted, Deleted]),
    ];
    let [table, _] = tables();
    for (clauses, fates) in cases {
        for tasks in [&[&fates[..]][..], &[&fates[..1], &fates[1..]]] {
            assert_refused(&table, &merge(clauses), &mut Scripted::new(&table, marking(tasks, &[])), REPEAT);
        }
    }
}

#[test]
fn a_lone_unconditional_delete_may_match_a_row_twice_and_counts_it_once() {
    let fates = [Fate::Deleted; 2];
    for tasks in [&[&fates[..]][..], &[&fates[..1], &fates[1..]]] {
        for table in tables() {
            let counts =
                run(&table, &merge(&[(None, Action::Delete)]), &mut Scripted::new(&table, marking(tasks, &[])));
            assert_eq!((counts.unwrap().deleted, ids(&table)), (Some(1), vec![1, 3]));
        }
    }
}

/// A MERGE that deletes 2 and inserts 7, while a rival deletes 1 and then 3. Gives the class of its error,
/// the version that each attempt read, how often it held its source, and the ids at the end.
fn contested_merge(table: &Table, source_reads_table: bool) -> (Option<ErrorClass>, Vec<i64>, usize, Vec<i64>) {
    let (mut rival, mut search_for_two) = ([1, 3].into_iter(), marking(&[&[Fate::Deleted]], &[]));
    let mut queries = Scripted::new(table, |search| {
        rival.next().map(|id| commit_delete(table, id, id));
        search_for_two(search)
    });
    (queries.inserts, queries.source_reads_table) = (vec![7], source_reads_table);
    let mut client = Client::new(table.clone());
    client.settings.conflicts_by_file = true;
    let class = class_of(dml::change_rows(&client, &merge(&[(None, Action::Delete)]), &mut queries));
    (class, queries.attempts, queries.holds, ids(table))
}

#[test]
fn a_merge_holds_its_source_once_however_often_it_runs() {
    for table in tables() {
        assert_eq!(contested_merge(&table, false), (None, vec![1, 2, 3], 1, vec![7]));
    }
}

#[test]
fn a_merge_whose_source_read_the_table_does_not_run_again() {
    for table in tables() {
        let conflict = Some(ErrorClass::DELTA_CONCURRENT_APPEND__WITHOUT_HINT);
        assert_eq!(contested_merge(&table, true), (conflict, vec![1], 1, vec![2, 3]));
    }
}

#[test]
fn positions_that_wait_in_the_store_count_alike_and_leave_nothing_behind() {
    use Fate::*;
    let (update, delete) = (merge(&[(None, Action::Update)]), merge(&[(None, Action::Delete)]));
    let cases = [
        (&update, &[&[Updated][..]][..], &[7][..], Ok(vec![1, 3, 7])),
        (&delete, &[&[Deleted], &[Deleted]], &[], Ok(vec![1, 3])),
        (&update, &[&[Kept]], &[], Ok(vec![1, 2, 3])),
        (&update, &[&[Updated], &[Updated]], &[7, 8], Err(REPEAT)),
        (&update, &[&[Kept], &[Kept]], &[], Err(REPEAT)),
    ];
    for (statement, tasks, new, expected) in cases {
        for table in tables() {
            let mut client = Client::new(table.clone());
            client.settings.sets_positions_aside = true;
            let outcome = dml::change_rows(&client, statement, &mut Scripted::new(&table, marking(tasks, new)));
            assert_eq!(outcome.map(|_| ids(&table)).map_err(|error| error.class), expected);
            let vectors =
                table.storage().list(&root(), "").unwrap().iter().filter(|file| file.name.ends_with(".bin")).count();
            assert_eq!(vectors, adds(&table).iter().filter(|add| add.deletion_vector.is_some()).count());
        }
    }
}

#[test]
fn a_task_sends_no_more_than_its_share_of_positions() {
    let [table, _] = tables();
    let mut queries = Scripted::new(&table, |search| {
        let sent = |tasks| {
            let mut marks = search.marks.clone();
            (0..100_000).for_each(|row| marks.mark(0, row * 37, Fate::Deleted, None).unwrap());
            marks.set_aside(search.table, tasks).unwrap();
            serde_json::to_string(&marks).unwrap().len()
        };
        assert!(sent(2) > 200_000 && sent(1000) < 1000);
        Ok(Found::Rows { marks: Vec::new(), written: Default::default() })
    });
    assert_eq!(run(&table, &UPDATE, &mut queries).unwrap().updated, 0);
}

#[test]
fn a_merge_that_loses_its_source_holds_it_anew_a_few_times() {
    let lost = ErrorClass::OCHRE_SOURCE_LOST;
    for (losses, class, holds, left) in [(2, None, 3, vec![1, 3]), (9, Some(lost), 4, vec![1, 2, 3])] {
        let ([table, _], mut losses, mut search_for_two) = (tables(), 0..losses, marking(&[&[Fate::Deleted]], &[]));
        let mut queries = Scripted::new(&table, |search| match losses.next() {
            Some(_) => Err(Error::new(ErrorKind::Storage, lost, "An executor is gone.")),
            None => search_for_two(search),
        });
        assert_eq!(class_of(run(&table, &merge(&[(None, Action::Delete)]), &mut queries)), class);
        assert_eq!((queries.holds, ids(&table)), (holds, left));
    }
}
