//! The Parquet schema for a Delta schema, laid out as Spark lays it out.

use std::sync::Arc;

use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::{Type, TypePtr};

use crate::protocol::column_mapping::{PARQUET_FIELD_ID, nested_id};
use crate::protocol::schema::{DataType, Field, StructType};

pub(super) fn parquet_schema(schema: &StructType) -> Result<TypePtr> {
    Ok(Arc::new(Type::group_type_builder("spark_schema").with_fields(fields(schema)?).build()?))
}

fn fields(schema: &StructType) -> Result<Vec<TypePtr>> {
    let nodes = schema.fields.iter().map(|field| {
        let id = field.metadata.get(PARQUET_FIELD_ID).and_then(|id| i32::try_from(id.as_i64()?).ok());
        node(field, &[&field.name], &field.data_type, Repetition::OPTIONAL, id)
    });
    nodes.collect()
}

/// `path` leads from the name of `field` through its arrays and maps.
fn node(
    field: &Field,
    path: &[&str],
    data_type: &DataType,
    repetition: Repetition,
    id: Option<i32>,
) -> Result<TypePtr> {
    let name = path.last().copied().unwrap_or_default();
    let inner = |part, data_type, repetition| {
        let path = [path, &[part]].concat();
        node(field, &path, data_type, repetition, nested_id(field, &path.join(".")).and_then(|id| id.try_into().ok()))
    };
    let group = |logical, children| {
        let builder = Type::group_type_builder(name).with_repetition(repetition).with_id(id);
        builder.with_logical_type(logical).with_fields(children).build()
    };
    let repeated = |name, children| {
        Type::group_type_builder(name).with_repetition(Repetition::REPEATED).with_fields(children).build().map(Arc::new)
    };
    let leaf = |physical, logical| {
        Type::primitive_type_builder(name, physical).with_repetition(repetition).with_id(id).with_logical_type(logical)
    };
    let integer = |bits| Some(LogicalType::integer(bits, true));
    let timestamp = |is_instant| Some(LogicalType::timestamp(is_instant, TimeUnit::MICROS));
    let built = match data_type {
        DataType::Boolean => leaf(Physical::BOOLEAN, None).build(),
        DataType::Byte => leaf(Physical::INT32, integer(8)).build(),
        DataType::Short => leaf(Physical::INT32, integer(16)).build(),
        DataType::Integer => leaf(Physical::INT32, None).build(),
        DataType::Long => leaf(Physical::INT64, None).build(),
        DataType::Float => leaf(Physical::FLOAT, None).build(),
        DataType::Double => leaf(Physical::DOUBLE, None).build(),
        DataType::String => leaf(Physical::BYTE_ARRAY, Some(LogicalType::String)).build(),
        DataType::Binary => leaf(Physical::BYTE_ARRAY, None).build(),
        DataType::Date => leaf(Physical::INT32, Some(LogicalType::Date)).build(),
        DataType::Timestamp => leaf(Physical::INT64, timestamp(true)).build(),
        DataType::TimestampNtz => leaf(Physical::INT64, timestamp(false)).build(),
        DataType::Decimal { precision, scale } => {
            let (precision, scale) = (i32::from(*precision), i32::from(*scale));
            let (physical, length) = match precision {
                ..=9 => (Physical::INT32, -1),
                10..=18 => (Physical::INT64, -1),
                _ => {
                    (Physical::FIXED_LEN_BYTE_ARRAY, ((f64::from(precision) * 10f64.log2() + 1.0) / 8.0).ceil() as i32)
                }
            };
            let decimal = leaf(physical, Some(LogicalType::decimal(scale, precision)));
            decimal.with_length(length).with_precision(precision).with_scale(scale).build()
        }
        DataType::Struct(parts) => group(None, fields(parts)?),
        DataType::Variant => {
            let parts =
                ["value", "metadata"].into_iter().map(|part| inner(part, &DataType::Binary, Repetition::REQUIRED));
            group(None, parts.collect::<Result<_>>()?)
        }
        DataType::Array { element, .. } => group(
            Some(LogicalType::List),
            vec![repeated("list", vec![inner("element", element, Repetition::OPTIONAL)?])?],
        ),
        DataType::Map { key, value, .. } => {
            let entry = vec![inner("key", key, Repetition::REQUIRED)?, inner("value", value, Repetition::OPTIONAL)?];
            group(Some(LogicalType::Map), vec![repeated("key_value", entry)?])
        }
        DataType::UserDefined { stored, .. } => return node(field, path, stored, repetition, id),
        DataType::Void | DataType::Unknown(_) => Err(ParquetError::General(format!("{name} has the type {data_type}"))),
    };
    built.map(Arc::new)
}
