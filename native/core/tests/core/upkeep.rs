//! Upkeep against a model, and with an engine that lets another writer in or fails.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::Int64Array;
use ochre_core::operations::ddl::{CloneRequest, CloneSource};
use ochre_core::operations::maintenance::{OptimizeRequest, RestoreRequest, VacuumRequest};
use ochre_core::operations::{ddl, maintenance};
use ochre_core::protocol::schema::DataType;
use ochre_core::skipping::{Filter, Predicate};
use ochre_core::snapshot::{AsOf, Table};
use ochre_core::{Error, ErrorClass};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::cluster::on_cluster;
use crate::property::for_all;
use crate::support::*;

fn table_in(directory: &temp_dir::TempDir, name: &str) -> Table {
    Table::open(directory.path().join(name).to_str().unwrap()).unwrap()
}

fn zorder_by(columns: &[&str]) -> OptimizeRequest {
    OptimizeRequest { zorder_by: columns.iter().map(|name| vec![name.to_string()]).collect(), ..Default::default() }
}

/// Two files in each of so many partitions that rewriting or copying them takes tasks.
fn fragmented(table: &Table) -> Vec<i64> {
    create(table, &[]);
    for offset in 0..2 {
        append(table, &(0..80).map(|hundred| 100 * hundred + offset).collect::<Vec<_>>());
    }
    ids(table)
}

#[test]
fn a_rewrite_that_loses_rows_commits_nothing() {
    let directory = temp_dir::TempDir::new().unwrap();
    let table = table_in(&directory, "t");
    create(&table, &[]);
    append(&table, &[1, 2]);
    append(&table, &[3]);
    let mut losing = on_cluster(client(&table, &[]), None, |_| Ok(()));
    losing.settings.reading.by_engine = true;
    let error = maintenance::optimize(&losing, &Filter::all(), &zorder_by(&["id"])).err().unwrap();
    assert!(error.message.contains("does not hold the rows that its footer"), "{error}");
    assert_eq!((table.latest().unwrap().version(), ids(&table)), (2, vec![1, 2, 3]));
}

#[derive(Clone, Debug)]
enum Step {
    Append,
    DeleteFrom(i64),
    Optimize {
        is_ordered: bool,
    },
    Purge,
    /// To one of the versions since the last VACUUM.
    Restore(Index),
    Vacuum {
        lite: bool,
    },
    Clone {
        is_deep: bool,
    },
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        2 => Just(Step::Append),
        1 => (0..200i64).prop_map(Step::DeleteFrom),
        1 => any::<bool>().prop_map(|is_ordered| Step::Optimize { is_ordered }),
        1 => Just(Step::Purge),
        1 => any::<Index>().prop_map(Step::Restore),
        1 => any::<bool>().prop_map(|lite| Step::Vacuum { lite }),
        1 => any::<bool>().prop_map(|is_deep| Step::Clone { is_deep }),
    ]
}

#[test]
fn any_sequence_of_upkeep_keeps_the_rows() {
    let switches = ["enableDeletionVectors", "enableRowTracking", "enableChangeDataFeed", "enableInCommitTimestamps"];
    let properties = switches.map(|name| (Just(name), select(&["false", "true"])));
    for_all(24, (properties, vec(step(), 1..=25)), |(properties, steps)| {
        let directory = temp_dir::TempDir::new().unwrap();
        let table = table_in(&directory, "raw 10%");
        create(&table, &properties);
        let ours = client(&table, &[("optimize.maxFileSize", "1500"), ("retentionDurationCheck.enabled", "false")]);
        let (mut model, mut restorable) = (BTreeSet::new(), vec![(0, BTreeSet::new())]);
        for (number, step) in (0..).zip(steps) {
            match step {
                Step::Append => {
                    let new: Vec<i64> = (0..6).map(|at| 100 * (at % 2) + 4 * number + at / 2).collect();
                    append(&table, &new);
                    model.extend(new);
                }
                Step::DeleteFrom(low) => {
                    commit_delete(&table, low, low + 12);
                    model.retain(|id| !(low..=low + 12).contains(id));
                }
                Step::Optimize { is_ordered } => {
                    let request = zorder_by(if is_ordered { &["id"] } else { &[] });
                    maintenance::optimize(&ours, &Filter::all(), &request).unwrap();
                }
                Step::Purge => drop(maintenance::purge(&ours, &Filter::all(), &[]).unwrap()),
                Step::Restore(which) => {
                    let version;
                    (version, model) = which.get(&restorable).clone();
                    let point = AsOf::Version(version);
                    let request = RestoreRequest { point, timestamp: None, ignore_missing_files: false };
                    maintenance::restore(&ours, &request).unwrap();
                }
                Step::Vacuum { lite } => {
                    let request = VacuumRequest { retain_hours: Some(0.0), lite, ..Default::default() };
                    maintenance::vacuum(&ours, &request).unwrap();
                    restorable.clear();
                }
                Step::Clone { is_deep } => {
                    let clone = table_in(&directory, &format!("clone {number}"));
                    let (source, request) =
                        (CloneSource::Delta(table.latest().unwrap()), CloneRequest { is_deep, ..Default::default() });
                    ddl::clone_table(&client(&clone, &[]), &source, &request).unwrap();
                    assert!(ids(&clone).iter().eq(&model), "step {number}");
                }
            }
            assert!(ids(&table).iter().eq(&model), "step {number}");
            restorable.push((table.latest().unwrap().version(), model.clone()));
        }
    });
}

#[test]
fn z_order_into_more_files_than_one_round_writes_prunes_on_each_column() {
    // Fewer rows would not fill the files, so only the values shrink.
    let column = || vec(0..1i64 << 20, 40_000);
    for_all(1, [column(), column()], assert_z_order_prunes);
}

fn assert_z_order_prunes(columns: [Vec<i64>; 2]) {
    let directory = temp_dir::TempDir::new().unwrap();
    let table = table_in(&directory, "t");
    create_with(&table, schema([("x", DataType::Long), ("y", DataType::Long)]), &[], &[]).unwrap();
    let mut transaction = begin(&table);
    write_columns(&mut transaction, columns.map(|values| Arc::new(Int64Array::from(values)) as _).into()).unwrap();
    transaction.commit().unwrap();
    let (before, size) = (ids(&table), adds(&table)[0].size);

    let settings = [("optimize.maxFileSize", &*(size / 144).to_string())];
    maintenance::optimize(
        &on_cluster(client(&table, &settings), None, |_| Ok(())),
        &Filter::all(),
        &zorder_by(&["x", "y"]),
    )
    .unwrap();

    assert_eq!((ids(&table), adds(&table).len()), (before, 144));
    for name in ["x", "y"] {
        let point = Predicate::InRanges { column: vec![name.into()], ranges: vec![("300000".into(), "300000".into())] };
        assert!(table.latest().unwrap().files(&point.into()).unwrap().len() <= 18, "{name}");
    }
    let on_disk = std::fs::read_dir(table.root.path()).unwrap().count();
    assert_eq!(on_disk, 144 + 2, "only the log and the old file stay beside the new ones");
}

#[test]
fn optimize_runs_again_after_losing_to_a_delete() {
    let directory = temp_dir::TempDir::new().unwrap();
    let table = table_in(&directory, "t");
    let (before, rival) = (fragmented(&table), table.clone());
    let client = on_cluster(client(&table, &[]), None, move |task| {
        if task == 0 { delete(&client(&rival, &[]), 0, 0).map(drop) } else { Ok(()) }
    });
    maintenance::optimize(&client, &Filter::all(), &OptimizeRequest::default()).unwrap();
    assert_eq!((ids(&table), adds(&table).len()), (before[1..].to_vec(), 80));
}

#[test]
fn a_command_that_is_cut_short_leaves_the_table_readable_and_can_run_again() {
    let directory = temp_dir::TempDir::new().unwrap();
    let (table, clone) = (table_in(&directory, "t"), table_in(&directory, "clone"));
    let before = fragmented(&table);
    let fail_once = |task| if task == 1 { Err(Error::storage("reach", "an executor", "it is gone")) } else { Ok(()) };

    let cloning = on_cluster(client(&clone, &[]), Some(&table), fail_once);
    let (source, deep) =
        (CloneSource::Delta(table.latest().unwrap()), CloneRequest { is_deep: true, ..Default::default() });
    assert_eq!(class_of(ddl::clone_table(&cloning, &source, &deep)), Some(ErrorClass::OCHRE_STORAGE_FAILURE));
    ddl::clone_table(&cloning, &source, &deep).unwrap();
    assert_eq!(ids(&clone), before);

    let optimizing = on_cluster(client(&table, &[]), None, fail_once);
    assert_eq!(
        class_of(maintenance::optimize(&optimizing, &Filter::all(), &OptimizeRequest::default())),
        Some(ErrorClass::OCHRE_STORAGE_FAILURE)
    );
    assert_eq!((ids(&table), adds(&table).len()), (before.clone(), 160));
    maintenance::optimize(&optimizing, &Filter::all(), &OptimizeRequest::default()).unwrap();
    assert_eq!((ids(&table), adds(&table).len()), (before, 80));
}
