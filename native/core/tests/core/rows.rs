//! A snapshot's rows are exactly those that SQL selects from a plain list.

use std::cell::Cell;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::DataType as Arrow;
use ochre_core::operations::dml;
use ochre_core::protocol::arrow::value_at;
use ochre_core::protocol::value::Value;
use ochre_core::snapshot::Rows;
use ochre_core::storage::Storage;
use ochre_core::{ErrorClass, ErrorKind, Predicate};
use parquet::file::reader::{FileReader, SerializedFileReader};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select, subsequence};

use crate::log_edits::counting_to;
use crate::memory::root;
use crate::property::for_all;
use crate::samples::{Row, sample};
use crate::support::*;

const COLUMNS: [&str; 5] = ["id", "partition", "a", "nested", "b"];

/// As text, which tells the zeros apart and makes NaN equal to itself.
fn modelled(row: &Row, column: &str) -> String {
    match column {
        "id" => format!("{:?}", Some(Value::Int(row.id))),
        "partition" => format!("{:?}", row.cells[0]),
        "a" => format!("{:?}", row.cells[1]),
        "nested" if row.has_struct => format!("{{{:?}}}", row.cells[2]),
        "nested" => "None".into(),
        _ => format!("{:?}", row.cells[3]),
    }
}

fn shown(array: &ArrayRef, row: usize) -> String {
    match array.data_type() {
        _ if array.is_null(row) => "None".into(),
        Arrow::Struct(_) => format!("{{{}}}", shown(array.as_struct().column_by_name("c").unwrap(), row)),
        Arrow::Utf8 => format!("{:?}", Some(Value::Bytes(array.as_string::<i32>().value(row).into()))),
        _ => format!("{:?}", value_at(array, row)),
    }
}

fn sorted(rows: Rows, columns: &[&str]) -> Vec<Vec<String>> {
    let (schema, mut found) = (rows.schema(), Vec::<Vec<String>>::new());
    assert!(schema.fields().iter().map(|field| field.name()).eq(columns), "{schema}");
    for batch in rows {
        let batch: RecordBatch = batch.unwrap();
        assert_eq!(batch.schema(), schema);
        found.extend((0..batch.num_rows()).map(|row| batch.columns().iter().map(|array| shown(array, row)).collect()));
    }
    found.sort();
    found
}

#[test]
fn the_rows_are_those_of_which_the_condition_is_true() {
    let properties = [
        (Just("enableDeletionVectors"), select(&["false", "true", "true"])),
        (Just("columnMapping.mode"), select(&["none", "name", "id"])),
    ];
    // The first three decode no stored column.
    let projection = prop_oneof![
        1 => select(vec![vec![], vec!["partition"], vec!["b", "partition"]]),
        2 => subsequence(&COLUMNS, 1..=5).prop_shuffle(),
    ];
    let deletions = vec(vec(any::<Index>(), 1..6), 0..3);
    let (with_vectors, with_groups, matches) = (Cell::new(0), Cell::new(0), Cell::new(0));
    let inputs = (sample(7, 6), properties, any::<Index>(), deletions, projection);
    for_all(120, inputs, |(mut sample, properties, early, deletions, projection)| {
        let memory = sample.write(&properties, early.index(sample.files.len() + 1));
        let (table, mut model) = (memory.open(), sample.files.concat());
        for picks in deletions {
            let going: Vec<i64> = picks.iter().map(|pick| pick.get(&sample.files.concat()).id).collect();
            let list: Vec<String> = going.iter().map(i64::to_string).collect();
            let deleted = dml::delete(&client(&table, &[]), &format!("id IN ({})", list.join(", "))).unwrap();
            assert_eq!(deleted, model.extract_if(.., |row| going.contains(&row.id)).count() as u64);
        }
        for add in adds(&table) {
            let file = SerializedFileReader::new(memory.read(&root().resolve(&add.path)).unwrap()).unwrap();
            with_groups.update(|count| count + usize::from(file.num_row_groups() > 1));
            with_vectors.update(|count| count + usize::from(add.deletion_vector.is_some()));
        }
        let snapshot = table.latest().unwrap();
        for condition in sample.conditions.iter().map(Some).chain([None]) {
            let predicate = condition.map_or(Predicate::ALL, |condition| sample.predicate(condition));
            let is_true = |row: &&Row| condition.is_none_or(|condition| sample.truth(condition, row) == Some(true));
            let expected = |columns: &[&str]| {
                let cells = |row| columns.iter().map(|column| modelled(row, column)).collect();
                let mut rows: Vec<Vec<String>> = model.iter().filter(is_true).map(cells).collect();
                rows.sort();
                rows
            };
            assert_eq!(sorted(snapshot.rows(&predicate).unwrap(), &COLUMNS), expected(&COLUMNS), "{predicate:?}");
            let projected = sorted(snapshot.rows_of(&projection, &predicate).unwrap(), &projection);
            assert_eq!(projected, expected(&projection), "{predicate:?}");
            matches.update(|count| count + condition.map_or(0, |_| projected.len()));
        }
    });
    let counts = [with_vectors, with_groups, matches].map(Cell::into_inner);
    assert!(counts.iter().all(|count| *count > 50), "{counts:?}");
}

#[test]
fn a_condition_with_no_exact_meaning_or_an_unknown_column_is_refused() {
    let snapshot = counting_to(1, &[]).1.latest().unwrap();
    let equals = |column: &str, value: &str| Predicate::In { column: vec![column.into()], values: vec![value.into()] };
    for predicate in [Predicate::Unknown, equals("id", "one")] {
        assert_eq!(class_of(snapshot.rows(&predicate)), Some(ErrorClass::OCHRE_INVALID_PREDICATE));
    }
    for outcome in [snapshot.rows(&equals("absent", "1")), snapshot.rows_of(&["absent"], &Predicate::ALL)] {
        let error = outcome.err().unwrap();
        assert!(error.kind == ErrorKind::Invalid && error.message.contains("absent"), "{error}");
    }
}

#[test]
fn the_rows_end_after_an_error() {
    let (memory, table) = counting_to(2, &[]);
    adds(&table).iter().for_each(|add| assert!(memory.delete(&root().resolve(&add.path)).unwrap()));
    let outcomes: Vec<_> = table.latest().unwrap().rows(&Predicate::ALL).unwrap().map(class_of).collect();
    assert_eq!(outcomes, [Some(ErrorClass::DELTA_FILE_NOT_FOUND)]);
}
