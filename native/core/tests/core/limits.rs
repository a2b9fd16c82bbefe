//! The stated limits, on the 1 MB stack that a JVM gives its threads.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, ListArray, MapArray, StructArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::DataType as Arrow;
use ochre_core::ErrorClass;
use ochre_core::log::names;
use ochre_core::protocol::arrow::to_arrow;
use ochre_core::protocol::schema::{DataType, MAX_SCHEMA_DEPTH, StructType};
use ochre_core::skipping::{Comparison, MAX_PREDICATE_DEPTH, Predicate};

use crate::memory::{Memory, log_file};
use crate::support::*;

const TOO_MUCH: ErrorClass = ErrorClass::OCHRE_LIMIT_EXCEEDED;

fn on_small_stack(test: impl FnOnce() + Send + 'static) {
    // The promise is that of optimized code, whose frames are a fraction of the size.
    let bytes = if cfg!(debug_assertions) { 16 << 20 } else { 1 << 20 };
    std::thread::Builder::new().stack_size(bytes).spawn(test).unwrap().join().unwrap();
}

fn sevens() -> ArrayRef {
    Arc::new(Int64Array::from(vec![7, 7]))
}

fn filled(data_type: &Arrow) -> ArrayRef {
    let offsets = || OffsetBuffer::from_lengths([1, 1]);
    let record = |data_type: &Arrow| {
        let Arrow::Struct(fields) = data_type else { panic!("no struct") };
        StructArray::new(fields.clone(), fields.iter().map(|field| filled(field.data_type())).collect(), None)
    };
    match data_type {
        Arrow::Struct(_) => Arc::new(record(data_type)),
        Arrow::List(element) => Arc::new(ListArray::new(element.clone(), offsets(), filled(element.data_type()), None)),
        Arrow::Map(entry, _) => {
            Arc::new(MapArray::new(entry.clone(), offsets(), record(entry.data_type()), None, false))
        }
        _ => sevens(),
    }
}

fn assert_depth_limit(wrap: fn(DataType) -> DataType) {
    on_small_stack(move || {
        let nested = |depth| (0..depth).fold(DataType::Long, |inner, _| wrap(inner));
        let table_of = |depth| schema([("id", DataType::Long), ("x", nested(depth))]);
        let memory = Memory::default();
        assert_eq!(class_of(create_with(&memory.open(), table_of(MAX_SCHEMA_DEPTH + 1), &[], &[])), Some(TOO_MUCH));
        create_with(&memory.open(), table_of(MAX_SCHEMA_DEPTH), &[], &[("checkpoint.writeStatsAsJson", "false")])
            .unwrap();
        let mut transaction = begin(&memory.open());
        let columns = vec![Arc::new(Int64Array::from(vec![1, 2])), filled(&to_arrow(&nested(MAX_SCHEMA_DEPTH)))];
        write_columns(&mut transaction, columns).unwrap();
        transaction.commit().unwrap();
        memory.open().latest().unwrap().checkpoint().unwrap();
        memory.put(&log_file(&names::commit(0)), "only the checkpoint can serve");
        commit_delete(&memory.open(), 1, 1);
        memory.open().latest().unwrap().checkpoint().unwrap();
        assert_eq!(ids(&memory.open()), [2]);
        let snapshot = memory.open().latest().unwrap();
        let column = vec!["x".to_string(); MAX_SCHEMA_DEPTH + 1];
        if snapshot.definition().column(&column).is_some() {
            let above_all = Predicate::Compare { column, op: Comparison::Greater, value: "7".into() };
            assert!(snapshot.files(&above_all.into()).unwrap().is_empty());
        }
    });
}

#[test]
fn structs_nest_to_the_limit() {
    assert_depth_limit(|inner| DataType::Struct(schema([("x", inner)])));
}

#[test]
fn arrays_nest_to_the_limit() {
    assert_depth_limit(|inner| DataType::Array { element: Box::new(inner), contains_null: true });
}

#[test]
fn maps_nest_to_the_limit() {
    assert_depth_limit(|inner| DataType::Map {
        key: Box::new(DataType::Long),
        value: Box::new(inner),
        value_contains_null: true,
    });
}

#[test]
fn endless_nesting_in_the_log_overflows_nothing() {
    on_small_stack(|| {
        let deep = "[".repeat(200_000) + &"]".repeat(200_000);
        assert_eq!(class_of(StructType::parse(&deep)), Some(TOO_MUCH));
        let memory = Memory::default();
        create(&memory.open(), &[]);
        let add =
            format!(r#"{{"add":{{"path":"f","size":1,"new":{deep},"stats":"{{\"minValues\":{{\"id\":{deep}}}}}"}}}}"#);
        memory.put(&log_file(&names::commit(1)), format!("{{\"commitInfo\":{{\"note\":{deep}}}}}\n{add}"));
        let snapshot = memory.open().latest().unwrap();
        assert_eq!(snapshot.files(&between(1, 2)).unwrap().len(), 1);
        snapshot.table.log.read_commit(1).unwrap();
        snapshot.checkpoint().unwrap();
    });
}

#[test]
fn predicates_nest_to_the_limit_and_lists_are_long() {
    on_small_stack(|| {
        let table = Memory::default().open();
        create(&table, &[]);
        append(&table, &[1, 102]);
        let kept = |predicate: Predicate| ids_where(&table.latest().unwrap(), &predicate.into());
        let nested = |depth| (0..depth).fold(between(1, 1).predicate, |inner, _| Predicate::Or(vec![inner]));
        assert_eq!(kept(nested(MAX_PREDICATE_DEPTH)).unwrap(), [1]);
        assert_eq!(class_of(kept(nested(MAX_PREDICATE_DEPTH + 1))), Some(TOO_MUCH));
        let values = (0..100_000).map(|half| (2 * half).to_string()).collect();
        assert_eq!(kept(Predicate::In { column: vec!["id".into()], values }).unwrap(), [102]);
    });
}

#[test]
fn five_thousand_columns_with_statistics() {
    on_small_stack(|| {
        let (memory, names) = (Memory::default(), (0..5000).map(|at| format!("c{at}")).collect::<Vec<_>>());
        let wide = schema(names.iter().map(|name| (name.as_str(), DataType::Long)));
        create_with(&memory.open(), wide, &[], &[("dataSkippingNumIndexedCols", "-1")]).unwrap();
        let mut transaction = begin(&memory.open());
        write_columns(&mut transaction, vec![sevens(); names.len()]).unwrap();
        transaction.commit().unwrap();
        memory.open().latest().unwrap().checkpoint().unwrap();
        let snapshot = memory.open().latest().unwrap();
        let last_is = |value: &str| Predicate::In { column: vec!["c4999".into()], values: vec![value.into()] }.into();
        assert_eq!(ids_where(&snapshot, &last_is("7")).unwrap(), [7, 7]);
        assert!(snapshot.files(&last_is("8")).unwrap().is_empty());
    });
}
