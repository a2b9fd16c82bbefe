//! Writing Arrow batches with no engine: what comes back, and what is refused.

use std::sync::Arc;

use arrow_array::builder::{Int64Builder, MapBuilder, StringBuilder};
use arrow_array::*;
use arrow_buffer::OffsetBuffer;
use arrow_schema::{ArrowError, DataType as Arrow, Field as ArrowField, TimeUnit};
use arrow_select::concat::concat_batches;
use ochre_core::operations::write::{self, SaveMode, WriteRequest};
use ochre_core::protocol::schema::{DataType, StructType};
use ochre_core::transaction::Committed;
use ochre_core::{Client, ErrorClass, Predicate, Result, Table};
use serde_json::json;

use crate::memory::Memory;
use crate::support::*;

pub fn batch<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable(columns.map(|(name, array)| (name, array, true))).unwrap()
}

pub fn longs<const N: usize>(values: [Option<i64>; N]) -> ArrayRef {
    Arc::new(Int64Array::from(values.to_vec()))
}

pub fn structs<const N: usize>(fields: [(&str, ArrayRef); N], present: &[bool]) -> ArrayRef {
    let (fields, columns, _) = StructArray::from(batch(fields)).into_parts();
    Arc::new(StructArray::new(fields, columns, Some(present.into())))
}

fn with_options(options: &[(&str, &str)]) -> WriteRequest {
    WriteRequest { options: options.iter().copied().collect(), ..Default::default() }
}

pub fn write(table: &Table, request: &WriteRequest, rows: &RecordBatch) -> Result<Option<Committed>> {
    let rows = RecordBatchIterator::new([Ok(rows.clone())], rows.schema());
    write::write_batches(&Client::new(table.clone()), request, rows)
}

pub fn read(table: &Table) -> RecordBatch {
    let rows = table.latest().unwrap().rows(&Predicate::ALL).unwrap();
    concat_batches(&rows.schema(), &rows.collect::<Result<Vec<_>>>().unwrap()).unwrap()
}

pub fn table_of(columns: StructType, properties: &[(&str, &str)]) -> Table {
    let table = Memory::default().open();
    create_with(&table, columns, &[], properties).unwrap();
    table
}

/// Three rows each, of which the second is null.
fn primitives() -> Vec<ArrayRef> {
    let decimals = |precision: u8, scale| {
        let largest = 10i128.pow(precision.into()) - 1;
        let values = Decimal128Array::from(vec![Some(-largest), None, Some(largest)]);
        Arc::new(values.with_precision_and_scale(precision, scale).unwrap())
    };
    let times = TimestampMicrosecondArray::from(vec![Some(-1), None, Some(1_900_000_000_000_001)]);
    vec![
        Arc::new(BooleanArray::from(vec![Some(false), None, Some(true)])),
        Arc::new(Int8Array::from(vec![Some(i8::MIN), None, Some(i8::MAX)])),
        Arc::new(Int16Array::from(vec![Some(i16::MIN), None, Some(i16::MAX)])),
        Arc::new(Int32Array::from(vec![Some(i32::MIN), None, Some(i32::MAX)])),
        longs([Some(i64::MIN), None, Some(i64::MAX)]),
        Arc::new(Float32Array::from(vec![Some(-0.0), None, Some(f32::NAN)])),
        Arc::new(Float64Array::from(vec![Some(5e-324), None, Some(f64::INFINITY)])),
        decimals(5, 2),
        decimals(18, 0),
        decimals(38, 10),
        Arc::new(StringArray::from(vec![Some("a/b=%"), None, Some("é🚀")])),
        Arc::new(BinaryArray::from(vec![Some(&b"\x01"[..]), None, Some(b"bytes")])),
        Arc::new(Date32Array::from(vec![Some(-719_162), None, Some(2_932_896)])),
        Arc::new(times.clone().with_timezone("+00:00")),
        Arc::new(times),
    ]
}

fn nested() -> Vec<ArrayRef> {
    let list = |values: ArrayRef| -> ArrayRef {
        let element = Arc::new(ArrowField::new("element", values.data_type().clone(), true));
        let present = Some(vec![true, false, true].into());
        Arc::new(ListArray::new(element, OffsetBuffer::from_lengths([3, 0, 0]), values, present))
    };
    let names = builder::MapFieldNames { entry: "key_value".into(), key: "key".into(), value: "value".into() };
    let mut map = MapBuilder::new(Some(names), StringBuilder::new(), Int64Builder::new());
    map.keys().extend([Some("a"), Some("b")]);
    map.values().extend([Some(1), None]);
    [true, false, true].into_iter().for_each(|is_present| map.append(is_present).unwrap());
    let map: ArrayRef = Arc::new(map.finish());
    let texts: ArrayRef = Arc::new(StringArray::from(vec![Some(""), None, None]));
    let inner = structs([("text", texts), ("map", map.clone())], &[true, false, true]);
    let parts = ["value", "metadata"].map(|name| ArrowField::new(name, Arrow::Binary, false));
    let bytes = |value: &[u8]| Arc::new(BinaryArray::from(vec![value; 3])) as ArrayRef;
    let variant = StructArray::new(
        parts.to_vec().into(),
        vec![bytes(&[0]), bytes(&[1, 0, 0])],
        Some(vec![true, false, true].into()),
    );
    let outer = structs([("inner", inner.clone()), ("list", list(inner.clone()))], &[true, false, true]);
    vec![list(list(longs([Some(1), None, Some(3)]))), map, inner, outer, Arc::new(variant)]
}

#[test]
fn each_type_comes_back_as_it_was_written() {
    for mode in ["none", "name", "id"] {
        for values in [primitives(), nested()].concat() {
            let whole = batch([("id", longs([Some(1), Some(2), Some(3)])), ("x", values)]);
            for rows in [whole.clone(), whole.slice(1, 2), whole.slice(0, 1)] {
                let table = Memory::default().open();
                let commit = write(&table, &with_options(&[("delta.columnMapping.mode", mode)]), &rows).unwrap();
                assert_eq!((commit.unwrap().version, read(&table)), (0, rows), "{mode}");
                let is_renamed = table.latest().unwrap().definition().physical_schema().field("x").is_none();
                assert_eq!(is_renamed, mode != "none");
            }
        }
    }
}

#[test]
fn each_primitive_type_comes_back_from_a_partition() {
    for values in primitives() {
        for row in 0..3 {
            let (table, rows) =
                (Memory::default().open(), batch([("x", values.slice(row, 1)), ("id", longs([Some(1)]))]));
            write(&table, &WriteRequest { partition_by: vec!["x".into()], ..Default::default() }, &rows).unwrap();
            assert_eq!(read(&table), rows);
        }
    }
}

#[test]
fn other_layouts_of_a_type_come_back_in_the_plain_one() {
    let texts: ArrayRef = Arc::new(StringArray::from(vec![Some("longer than a view holds inline"), None, Some("")]));
    let bytes: ArrayRef = Arc::new(BinaryArray::from(vec![Some(&[0xFF; 20][..]), None, Some(&[])]));
    let times = TimestampMicrosecondArray::from(vec![Some(-1_000_000), None, Some(7_000_000)]).with_timezone("+00:00");
    let times: ArrayRef = Arc::new(times);
    let layouts = [
        (&texts, Arrow::Utf8View),
        (&texts, Arrow::LargeUtf8),
        (&bytes, Arrow::BinaryView),
        (&bytes, Arrow::LargeBinary),
        (&times, Arrow::Timestamp(TimeUnit::Millisecond, Some("+09:00".into()))),
        (&times, Arrow::Timestamp(TimeUnit::Second, Some("UTC".into()))),
    ];
    for (plain, layout) in layouts {
        let rows =
            |values: &ArrayRef| batch([("x", values.clone()), ("s", structs([("x", values.clone())], &[true; 3]))]);
        let table = Memory::default().open();
        write::append(&Client::new(table.clone()), [rows(&arrow_cast::cast(plain, &layout).unwrap())]).unwrap();
        assert_eq!(read(&table), rows(plain), "{layout}");
    }
}

#[test]
fn columns_are_matched_by_name_at_any_depth_and_absent_ones_are_null() {
    let (one, two, null) = (longs([Some(1)]), longs([Some(2)]), longs([None]));
    for mode in ["none", "name", "id"] {
        let inner = DataType::Struct(schema(["p", "q", "r"].map(|name| (name, DataType::Long))));
        let columns = schema([("a", DataType::Long), ("b", DataType::Long), ("s", inner)]);
        let table = table_of(columns, &[("columnMapping.mode", mode)]);
        let given = structs([("R", two.clone()), ("p", one.clone())], &[true]);
        write::append(&Client::new(table.clone()), [batch([("s", given), ("B", two.clone())])]).unwrap();
        let inner = structs([("p", one.clone()), ("q", null.clone()), ("r", two.clone())], &[true]);
        assert_eq!(read(&table), batch([("a", null.clone()), ("b", two.clone()), ("s", inner)]), "{mode}");
    }
}

#[test]
fn modes_and_options_decide_what_becomes_of_a_table_that_exists() {
    let table = Memory::default().open();
    let mode = |mode| WriteRequest { mode, ..Default::default() };
    assert!(write::append(&Client::new(table.clone()), []).unwrap().is_none());
    assert!(table.try_latest().unwrap().is_none());
    write::append(&Client::new(table.clone()), [id_batch(&[1]), id_batch(&[2])]).unwrap();
    assert!(write(&table, &mode(SaveMode::Ignore), &id_batch(&[3])).unwrap().is_none());
    assert_eq!((table.latest().unwrap().version(), ids(&table)), (0, vec![1, 2]));
    write(&table, &mode(SaveMode::Overwrite), &id_batch(&[4])).unwrap();
    let once = with_options(&[("txnAppId", "job"), ("txnVersion", "1")]);
    assert_eq!([5, 6].map(|id| write(&table, &once, &id_batch(&[id])).unwrap().is_some()), [true, false]);
    let wider = batch([("id", longs([Some(7)])), ("more", longs([Some(8)]))]);
    write(&table, &with_options(&[("mergeSchema", "true")]), &wider).unwrap();
    assert_eq!((ids(&table), read(&table)["more"].null_count()), (vec![4, 5, 7], 2));
}

#[track_caller]
pub fn assert_refused(table: &Table, request: &WriteRequest, rows: &RecordBatch, class: ErrorClass, naming: &str) {
    let version = || table.try_latest().unwrap().map(|snapshot| snapshot.version());
    let (before, error) = (version(), write(table, request, rows).unwrap_err());
    assert!(error.class == class && error.message.contains(naming), "{error}");
    assert_eq!(version(), before);
}

#[test]
fn a_type_that_delta_lacks_is_refused() {
    let item = Arc::new(ArrowField::new("item", Arrow::Int64, true));
    let types = [
        Arrow::UInt32,
        Arrow::Float16,
        Arrow::Date64,
        Arrow::Timestamp(TimeUnit::Nanosecond, None),
        Arrow::Decimal128(5, -1),
        Arrow::Decimal256(40, 0),
        Arrow::LargeList(item),
        Arrow::Dictionary(Arrow::Int32.into(), Arrow::Utf8.into()),
    ];
    for data_type in types {
        let (table, rows) = (Memory::default().open(), batch([("odd", new_null_array(&data_type, 1))]));
        assert_refused(&table, &Default::default(), &rows, ErrorClass::OCHRE_UNSUPPORTED, "odd");
    }
}

#[test]
fn rows_or_a_request_that_do_not_fit_the_table_are_refused() {
    use ErrorClass::*;
    let (table, plain, one) = (Memory::default().open(), WriteRequest::default(), longs([Some(1)]));
    create(&table, &[]);
    let rows = [
        (batch([("id", one.clone()), ("more", one.clone())]), DELTA_METADATA_MISMATCH, "mergeSchema"),
        (batch([("id", Arc::new(StringArray::from(vec!["1"])))]), DELTA_FAILED_TO_MERGE_FIELDS, "id"),
        (batch([("id", one.clone()), ("ID", one)]), DELTA_DUPLICATE_COLUMNS_FOUND__DATA, ""),
        (id_batch(&[1]).project(&[]).unwrap(), DELTA_EMPTY_DATA, "no columns"),
    ];
    rows.iter().for_each(|(rows, class, naming)| assert_refused(&table, &plain, rows, *class, naming));
    let selective = WriteRequest { mode: SaveMode::Overwrite, ..with_options(&[("replaceWhere", "id = 1")]) };
    let requests = [
        (WriteRequest { mode: SaveMode::ErrorIfExists, ..plain.clone() }, DELTA_PATH_EXISTS, "memory:/table"),
        (WriteRequest { partition_by: vec!["id".into()], ..plain.clone() }, DELTA_METADATA_MISMATCH, "Partition"),
        (WriteRequest { casts: true, ..plain }, OCHRE_UNSUPPORTED, "cast"),
        (with_options(&[("optimizeWrite", "true")]), OCHRE_UNSUPPORTED, "rebalance"),
        (selective, OCHRE_UNSUPPORTED, "replace some"),
    ];
    requests
        .iter()
        .for_each(|(request, class, naming)| assert_refused(&table, request, &id_batch(&[1]), *class, naming));
}

#[test]
fn a_table_with_rules_in_sql_is_refused() {
    let refused = |table: Table, naming| {
        let rows = batch([("id", longs([Some(1)]))]);
        assert_refused(&table, &Default::default(), &rows, ErrorClass::OCHRE_UNSUPPORTED, naming);
    };
    refused(table_of(schema([("id", DataType::Long)]), &[("constraints.positive", "id > 0")]), "positive");
    let identity =
        json!({"delta.identity.start": 1, "delta.identity.step": 1, "delta.identity.allowExplicitInsert": true});
    let rules = [
        (DataType::Long, json!({"delta.generationExpression": "id + 1"})),
        (DataType::Long, identity),
        (DataType::Long, json!({"CURRENT_DEFAULT": "1"})),
        (DataType::Long, json!({"delta.invariants": r#"{"expression":{"expression":"ruled > 0"}}"#})),
        (DataType::String, json!({"__CHAR_VARCHAR_TYPE_STRING": "varchar(3)"})),
    ];
    for (data_type, metadata) in rules {
        let mut columns = schema([("id", DataType::Long), ("ruled", data_type)]);
        columns.fields[1].metadata = metadata.as_object().unwrap().clone();
        refused(table_of(columns, &[("feature.allowColumnDefaults", "supported")]), "ruled");
    }
}

#[test]
fn a_write_whose_later_batch_is_bad_leaves_nothing() {
    let table = Memory::default().open();
    create(&table, &[]);
    let other_schema = Ok(batch([("id", longs([Some(2)]))]));
    for bad in [other_schema, Err(ArrowError::ComputeError("the source broke".into()))] {
        let rows = RecordBatchIterator::new([Ok(id_batch(&[1])), bad], id_batch(&[]).schema());
        let outcome = write::write_batches(&Client::new(table.clone()), &Default::default(), rows);
        assert_eq!(class_of(outcome), Some(ErrorClass::OCHRE_INVALID_DATA));
    }
    let left: Vec<_> = table.storage().list(&table.root, "").unwrap().into_iter().map(|file| file.name).collect();
    assert_eq!((table.latest().unwrap().version(), left), (0, vec!["_delta_log".to_string()]));
}

#[test]
fn a_value_that_a_null_struct_hides_is_in_no_statistic() {
    let (table, present) = (Memory::default().open(), [true, false]);
    let doubles: ArrayRef = Arc::new(Float64Array::from(vec![1.0, f64::NAN]));
    let rows = batch([("s", structs([("n", longs([Some(1), Some(9)])), ("x", doubles)], &present))]);
    write(&table, &Default::default(), &rows).unwrap();
    let stats: serde_json::Value = serde_json::from_str(adds(&table)[0].stats.as_ref().unwrap()).unwrap();
    assert_eq!(stats["maxValues"]["s"], json!({"n": 1, "x": 1.0}));
    assert_eq!(stats["nullCount"]["s"], json!({"n": 1, "x": 1}));
}
