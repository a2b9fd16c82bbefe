//! NOT NULL holds of the values that rows show, whatever else their arrays hold.

use std::sync::Arc;

use arrow_array::ListArray;
use arrow_array::types::Int64Type;
use arrow_buffer::OffsetBuffer;
use arrow_schema::Field as ArrowField;
use ochre_core::ErrorClass;
use ochre_core::operations::write::WriteRequest;
use ochre_core::protocol::schema::{DataType, StructType};

use crate::batches::{assert_refused, batch, longs, read, structs, table_of, write};
use crate::memory::Memory;
use crate::support::*;

const NULL: ErrorClass = ErrorClass::DELTA_NOT_NULL_CONSTRAINT_VIOLATED;

fn required(name: &str) -> StructType {
    let mut columns = schema([(name, DataType::Long), ("other", DataType::Long)]);
    columns.fields[0].nullable = false;
    columns
}

#[test]
fn a_column_that_is_not_null_needs_a_value() {
    let (table, plain) = (table_of(required("id"), &[]), WriteRequest::default());
    assert_refused(&table, &plain, &batch([("id", longs([Some(1), None]))]), NULL, "id");
    let absent = ErrorClass::DELTA_MISSING_NOT_NULL_COLUMN_VALUE;
    assert_refused(&table, &plain, &batch([("other", longs([Some(1)]))]), absent, "id");
}

#[test]
fn a_value_that_a_null_struct_hides_is_null() {
    let table = table_of(schema([("s", DataType::Struct(required("id")))]), &[]);
    let rows = batch([("s", structs([("id", longs([Some(1), Some(2)]))], &[true, false]))]);
    assert_refused(&table, &Default::default(), &rows, NULL, "s.id");
}

#[test]
fn a_null_struct_in_an_array_excuses_no_other_null() {
    // Ochre would not create this table, but another writer may have.
    let list = DataType::Array { element: Box::new(DataType::Struct(required("id"))), contains_null: true };
    let (memory, columns) = (Memory::default(), schema([("list", list)]));
    let table = memory.open();
    create_with(&table, required("id"), &[], &[]).unwrap();
    let mut metadata = memory.commit_lines(0).into_iter().find(|line| line["metaData"].is_object()).unwrap();
    metadata["metaData"]["schemaString"] = columns.to_json().into();
    memory.put_commit(1, &[metadata]);
    let rows = |ids| {
        let values = structs([("id", longs(ids))], &[true, false]);
        let element = Arc::new(ArrowField::new("item", values.data_type().clone(), true));
        batch([("list", Arc::new(ListArray::new(element, OffsetBuffer::from_lengths([2]), values, None)))])
    };
    assert_refused(&table, &Default::default(), &rows([None, Some(2)]), NULL, "list.element.id");
    for ids in [[Some(1), None], [Some(1), Some(2)]] {
        assert!(write(&table, &Default::default(), &rows(ids)).unwrap().is_some());
    }
}

#[test]
fn a_null_element_counts_only_if_a_row_holds_it() {
    let array = DataType::Array { element: Box::new(DataType::Long), contains_null: false };
    let (table, plain) = (table_of(schema([("list", array)]), &[]), WriteRequest::default());
    let lists = ListArray::from_iter_primitive::<Int64Type, _, _>([Some([Some(1)]), Some([None])]);
    let rows = batch([("list", Arc::new(lists.clone()))]);
    assert_refused(&table, &plain, &rows, NULL, "list.element");
    write(&table, &plain, &rows.slice(0, 1)).unwrap();
    let (element, offsets, values, _) = lists.into_parts();
    let hidden = ListArray::new(element, offsets, values, Some(vec![true, false].into()));
    write(&table, &plain, &batch([("list", Arc::new(hidden))])).unwrap();
    assert_eq!((read(&table).num_rows(), read(&table)["list"].null_count()), (3, 1));
}
