//! Updates that leave rows where they are, and copies that take what did not change as bytes.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, BinaryArray, Int64Array};
use ochre_core::client::Found;
use ochre_core::data::{FileKind, FileReader, Layout};
use ochre_core::operations::dml::{self, Statement};
use ochre_core::operations::maintenance;
use ochre_core::protocol::actions::Add;
use ochre_core::protocol::schema::DataType;
use ochre_core::skipping::Filter;
use ochre_core::transaction::{Fate, Settings, Transaction};
use ochre_core::{Client, ErrorClass, Result, Table};

use crate::memory::{Memory, root};
use crate::rng::Rng;
use crate::scripted::{Hit, Scripted};
use crate::support::*;

const UPDATE: Statement = Statement::Update { predicate: None };
const GROUP_ROWS: i64 = 100;

type Row = (i64, Option<i64>, Vec<u8>);

fn columns(rows: &[Row]) -> Vec<ArrayRef> {
    vec![
        Arc::new(rows.iter().map(|row| row.0).collect::<Int64Array>()),
        Arc::new(rows.iter().map(|row| row.1).collect::<Int64Array>()),
        Arc::new(BinaryArray::from_iter_values(rows.iter().map(|row| &row.2))),
    ]
}

fn empty_table(memory: &Memory, properties: &[(&str, &str)]) -> Table {
    let table = memory.open();
    create_with(
        &table,
        schema([("id", DataType::Long), ("n", DataType::Long), ("text", DataType::String)]),
        &[],
        properties,
    )
    .unwrap();
    table
}

fn add_file(table: &Table, rows: &[Row], group_rows: i64) {
    let parquet = [("parquet.block.row.count.limit", group_rows.to_string().as_str())].into_iter().collect();
    let mut transaction = Transaction::begin(table.clone(), Settings { parquet, ..Settings::default() }).unwrap();
    write_columns(&mut transaction, columns(rows)).unwrap();
    transaction.commit().unwrap();
}

fn numbered(count: i64) -> Vec<Row> {
    (0..count).map(|id| (id, (id % 7 != 0).then_some(id * 3), format!("row {id}").into())).collect()
}

/// In the order of the files, and of the rows in each.
fn rows(table: &Table) -> Vec<Row> {
    let snapshot = table.latest().unwrap();
    let layout =
        Layout::new(table.target(snapshot.definition().clone(), Default::default()), FileKind::NewRows).unwrap();
    let mut rows = Vec::new();
    for file in snapshot.files(&Filter::all()).unwrap() {
        for batch in FileReader::open(&layout, &file.add).unwrap().read_live().unwrap() {
            let (batch, _) = batch.unwrap();
            let [ids, numbers] = [0, 1].map(|at| batch.column(at).as_primitive::<Int64Type>());
            let texts = batch.column(2).as_binary::<i32>().iter();
            rows.extend(
                ids.values().iter().zip(numbers).zip(texts).map(|((id, n), text)| (*id, n, text.unwrap().to_vec())),
            );
        }
    }
    rows
}

/// Each of the `tasks` gives some rows new values of `n` and `text`. The ids in `deleted` go.
fn update(client: &Client, tasks: &[Vec<Row>], deleted: &[i64]) -> Result<()> {
    let mut queries = Scripted::new(&client.table, |search| {
        let (hits, mut marks) = (search.rows(0..=i64::MAX)?, search.marks.clone());
        let hit = |id: i64| hits[hits.binary_search_by_key(&id, |hit| hit.id).unwrap()];
        deleted.iter().try_for_each(|id| marks.mark(hit(*id).file, hit(*id).position, Fate::Deleted, None))?;
        for task in tasks {
            task.iter().try_for_each(|row| marks.mark(hit(row.0).file, hit(row.0).position, Fate::Patched, None))?;
            let place = |part: fn(Hit) -> i64| task.iter().map(|row| part(hit(row.0))).collect::<Int64Array>();
            let place = (&place(|hit| hit.file as i64), &place(|hit| hit.position as i64));
            search.patch_with(&mut marks, place, columns(task).split_off(1))?;
        }
        Ok(Found::Rows { marks: vec![marks], written: Default::default() })
    });
    queries.assigns = Some(vec!["n".into(), "TEXT".into()]);
    dml::change_rows(client, &UPDATE, &mut queries).map(drop)
}

fn statistics(table: &Table) -> Vec<Option<String>> {
    let mut all: Vec<_> = adds(table).into_iter().map(|add| add.stats).collect();
    all.sort();
    all
}

#[test]
fn any_patch_gives_the_rows_and_statistics_of_a_plain_rewrite() {
    let mut copies = 0;
    for seed in 0..60 {
        let rng = &mut Rng(seed);
        let properties = ["enableDeletionVectors", "enableRowTracking", "enableChangeDataFeed"]
            .map(|name| (name, rng.pick(&["true", "false"])));
        let (memory, mut expected) = (if rng.one_in(2) { Memory::distant() } else { Memory::default() }, numbered(450));
        add_file(&empty_table(&memory, &properties), &expected, GROUP_ROWS);
        let (share, changes_text, mut tasks) =
            (rng.pick(&[1, 3, 150]), rng.one_in(2), vec![Vec::new(); 1 + rng.below(3)]);
        let deleted: Vec<i64> = (0..rng.below(3)).map(|at| 150 * at as i64 + rng.below(150) as i64).collect();
        expected.retain(|row| !deleted.contains(&row.0));
        for row in &mut expected {
            if rng.one_in(share) {
                row.1 = (!rng.one_in(9)).then(|| rng.next() as i64);
                row.2.extend(changes_text.then_some(b'!'));
                let task = rng.below(tasks.len());
                tasks[task].push(row.clone());
            }
        }
        if rng.one_in(2) {
            tasks.iter_mut().for_each(|task| task.sort_by_cached_key(|_| rng.next()));
        }
        let is_aside = rng.one_in(2);
        let [copied, encoded] = [false, true].map(|encodes_all| {
            let mut client = Client::new(memory.copy().open());
            (client.settings.writing.encodes_all, client.settings.sets_positions_aside) = (encodes_all, is_aside);
            update(&client, &tasks, &deleted).unwrap();
            client.table
        });
        let mut found = rows(&copied);
        // Without a vector, every row keeps its place.
        if properties[0].1 == "true" {
            found.sort();
        }
        assert_eq!((found, statistics(&copied)), (expected, statistics(&encoded)), "seed {seed}");
        assert!(copied.storage().list(&root(), "").unwrap().iter().all(|file| !file.name.starts_with("patch")));
        assert_eq!(encoded.log.environment.copies.taken(), 0);
        copies += copied.log.environment.copies.taken();
    }
    assert!(copies > 50);
}

fn content(table: &Table, add: &Add) -> Vec<u8> {
    table.storage().read(&root().resolve(&add.path)).unwrap().into()
}

#[test]
fn a_damaged_page_is_not_copied() {
    let memory = Memory::default();
    let table = empty_table(&memory, &[]);
    add_file(&table, &numbered(450), GROUP_ROWS);
    let file = adds(&table).remove(0);
    let mut bytes = content(&table, &file);
    let text = bytes.windows(5).position(|part| part == b"row 0").unwrap();
    bytes[text] ^= 1;
    memory.put(&root().resolve(&file.path), bytes);
    assert_eq!(class_of(delete(&Client::new(table.clone()), 440, 440)), Some(ErrorClass::OCHRE_CORRUPT_FILE));
    assert_eq!(adds(&table), [file]);
}

#[test]
fn values_for_other_rows_than_were_marked_commit_nothing() {
    let table = empty_table(&Memory::default(), &[]);
    add_file(&table, &numbered(9), GROUP_ROWS);
    for (given, class) in [
        (&[3][..], ErrorClass::OCHRE_ROW_COUNT_MISMATCH),
        (&[3, 3], ErrorClass::OCHRE_INVALID_REQUEST),
        (&[3, 4], ErrorClass::OCHRE_INVALID_REQUEST),
    ] {
        let mut queries = Scripted::new(&table, |search| {
            let (hits, mut marks) = (search.rows(0..=9)?, search.marks.clone());
            [3, 5].into_iter().try_for_each(|id| marks.mark(hits[id].file, hits[id].position, Fate::Patched, None))?;
            search.patch(&mut marks, &given.iter().map(|id| (hits[*id], -1)).collect::<Vec<_>>())?;
            Ok(Found::Rows { marks: vec![marks], written: Default::default() })
        });
        queries.assigns = Some(vec!["n".into()]);
        assert_eq!(class_of(dml::change_rows(&Client::new(table.clone()), &UPDATE, &mut queries)), Some(class));
    }
    assert_eq!(rows(&table), numbered(9));
}

/// Rows of about 200 bytes that do not compress.
fn noisy(ids: std::ops::Range<i64>, rng: &mut Rng) -> Vec<Row> {
    ids.map(|id| (id, Some(id), (0..12).flat_map(|_| format!("{:016x}", rng.next()).into_bytes()).collect())).collect()
}

#[test]
fn a_table_with_vectors_gets_a_copy_only_where_that_is_cheaper() {
    let memory = Memory::default();
    let before = noisy(0..8000, &mut Rng(1));
    add_file(&empty_table(&memory, &[("enableDeletionVectors", "true")]), &before, 1 << 20);
    let vectors = |change: &dyn Fn(&Client)| {
        let client = Client::new(memory.copy().open());
        change(&client);
        adds(&client.table).iter().filter(|add| add.deletion_vector.is_some()).count()
    };
    let patch_ids = |count: i64| {
        move |client: &Client| {
            let mut queries = Scripted::new(&client.table, |search| {
                let (hits, mut marks) = (search.rows(0..=count - 1)?, search.marks.clone());
                hits.iter().try_for_each(|hit| marks.mark(hit.file, hit.position, Fate::Patched, None))?;
                search.patch(&mut marks, &hits.iter().map(|hit| (*hit, -1)).collect::<Vec<_>>())?;
                Ok(Found::Rows { marks: vec![marks], written: Default::default() })
            });
            queries.assigns = Some(vec!["n".into()]);
            dml::change_rows(client, &UPDATE, &mut queries).unwrap();
        }
    };
    assert_eq!([vectors(&patch_ids(2000)), vectors(&patch_ids(6000))], [1, 0]);
    let delete_ids = |count: i64| move |client: &Client| _ = delete(client, 0, count - 1).unwrap();
    assert_eq!([vectors(&delete_ids(6000)), vectors(&delete_ids(7500))], [1, 0]);
}

#[test]
fn compaction_joins_large_row_groups_and_merges_the_others() {
    let (table, rng) = (empty_table(&Memory::default(), &[]), &mut Rng(2));
    let files = [0..10, 10..20, 20..50_000, 50_000..50_010].map(|ids| noisy(ids, rng));
    files.iter().for_each(|rows| add_file(&table, rows, 1 << 20));
    maintenance::optimize(&Client::new(table.clone()), &Filter::all(), &Default::default()).unwrap();
    assert_eq!((adds(&table).len(), table.log.environment.copies.taken()), (1, 1));
    assert!(rows(&table) == files.concat());
}
