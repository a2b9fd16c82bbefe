//! Upkeep against a model, and with an engine that lets another writer in or fails.

use std::collections::BTreeSet;

use ochre_core::operations::ddl::{CloneRequest, CloneSource};
use ochre_core::operations::maintenance::{OptimizeRequest, RestoreRequest, VacuumRequest};
use ochre_core::operations::{ddl, maintenance};
use ochre_core::protocol::arrow::array_of;
use ochre_core::protocol::schema::DataType;
use ochre_core::protocol::value::Value;
use ochre_core::skipping::{Filter, Predicate};
use ochre_core::snapshot::{AsOf, Table};
use ochre_core::{Error, ErrorClass};

use crate::cluster::on_cluster;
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

#[test]
fn any_sequence_of_upkeep_keeps_the_rows() {
    for seed in 0..12 {
        let (directory, mut rng) = (temp_dir::TempDir::new().unwrap(), Rng(seed));
        let table = table_in(&directory, "raw 10%");
        let switches =
            ["enableDeletionVectors", "enableRowTracking", "enableChangeDataFeed", "enableInCommitTimestamps"];
        create(&table, &switches.map(|name| (name, rng.pick(&["true", "false"]))));
        let client = client(&table, &[("optimize.maxFileSize", "1500"), ("retentionDurationCheck.enabled", "false")]);
        let (mut model, mut restorable) = (BTreeSet::new(), Vec::new());
        for step in 0..25 {
            match rng.below(8) {
                0 | 1 => {
                    let new: Vec<i64> = (0..6).map(|at| 100 * (at % 2) + 4 * step + at / 2).collect();
                    append(&table, &new);
                    model.extend(new);
                }
                2 => {
                    let low = rng.below(200) as i64;
                    commit_delete(&table, low, low + 12);
                    model.retain(|id| !(low..=low + 12).contains(id));
                }
                3 => drop(
                    maintenance::optimize(&client, &Filter::all(), &zorder_by(rng.pick(&[&[][..], &["id"]]))).unwrap(),
                ),
                4 => drop(maintenance::purge(&client, &Filter::all(), &[]).unwrap()),
                5 if !restorable.is_empty() => {
                    let version;
                    (version, model) = rng.pick(&restorable);
                    let point = AsOf::Version(version);
                    maintenance::restore(
                        &client,
                        &RestoreRequest { point, timestamp: None, ignore_missing_files: false },
                    )
                    .unwrap();
                }
                6 => {
                    let request = VacuumRequest { retain_hours: Some(0.0), lite: rng.one_in(2), ..Default::default() };
                    maintenance::vacuum(&client, &request).unwrap();
                    restorable.clear();
                }
                _ => {
                    let clone = table_in(&directory, &format!("clone {step}"));
                    let request = CloneRequest { is_deep: rng.one_in(2), ..Default::default() };
                    ddl::clone_table(
                        &crate::support::client(&clone, &[]),
                        &CloneSource::Delta(table.latest().unwrap()),
                        &request,
                    )
                    .unwrap();
                    assert!(ids(&clone).iter().eq(&model), "seed {seed}, step {step}");
                }
            }
            assert!(ids(&table).iter().eq(&model), "seed {seed}, step {step}");
            restorable.push((table.latest().unwrap().version(), model.clone()));
        }
    }
}

#[test]
fn z_order_into_more_files_than_one_round_writes_prunes_on_each_column() {
    let directory = temp_dir::TempDir::new().unwrap();
    let (table, mut rng) = (table_in(&directory, "t"), Rng(1));
    create_with(&table, schema([("x", DataType::Long), ("y", DataType::Long)]), &[], &[]).unwrap();
    let mut column = || {
        let values: Vec<Value> = (0..40_000).map(|_| Value::Int(rng.below(1 << 20) as i64)).collect();
        array_of(&DataType::Long, values.iter().map(Some))
    };
    let mut transaction = begin(&table);
    write_columns(&mut transaction, vec![column(), column()]).unwrap();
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
