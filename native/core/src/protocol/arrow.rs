//! Delta types and values as Arrow has them.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, BinaryArray, BooleanArray, Decimal128Array, PrimitiveArray, new_null_array};
use arrow_schema::{DataType as Arrow, Field as ArrowField, Fields, Schema, SchemaRef, TimeUnit};

use super::schema::{DataType, Field, MAX_SCHEMA_DEPTH, StructType};
use super::value::Value;
use crate::{Error, ErrorClass, Result};

/// Strings are binary, because engines hold strings that are not valid UTF-8 and expect them back.
/// All is nullable but map keys: NOT NULL is a rule of the table, not of its files.
pub fn to_arrow(data_type: &DataType) -> Arrow {
    with_strings_as(&Arrow::Binary, data_type)
}

fn with_strings_as(strings: &Arrow, data_type: &DataType) -> Arrow {
    let to_arrow = |inner| with_strings_as(strings, inner);
    match data_type {
        DataType::Void | DataType::Unknown(_) => Arrow::Null,
        DataType::Boolean => Arrow::Boolean,
        DataType::Byte => Arrow::Int8,
        DataType::Short => Arrow::Int16,
        DataType::Integer => Arrow::Int32,
        DataType::Long => Arrow::Int64,
        DataType::Float => Arrow::Float32,
        DataType::Double => Arrow::Float64,
        DataType::Decimal { precision, scale } => Arrow::Decimal128(*precision, *scale as i8),
        DataType::String => strings.clone(),
        DataType::Binary => Arrow::Binary,
        DataType::Date => Arrow::Date32,
        DataType::Timestamp => Arrow::Timestamp(TimeUnit::Microsecond, Some("+00:00".into())),
        DataType::TimestampNtz => Arrow::Timestamp(TimeUnit::Microsecond, None),
        DataType::Variant => Arrow::Struct(variant_fields()),
        DataType::Struct(inner) => Arrow::Struct(fields_with_strings_as(strings, inner)),
        DataType::Array { element, .. } => Arrow::List(Arc::new(ArrowField::new("element", to_arrow(element), true))),
        DataType::Map { key, value, .. } => {
            let entry = [ArrowField::new("key", to_arrow(key), false), ArrowField::new("value", to_arrow(value), true)];
            Arrow::Map(Arc::new(ArrowField::new_struct("key_value", entry.to_vec(), false)), false)
        }
        DataType::UserDefined { stored, .. } => to_arrow(stored),
    }
}

/// The two binary fields of the struct that stands for a variant.
pub fn variant_fields() -> Fields {
    ["value", "metadata"].map(|name| ArrowField::new(name, Arrow::Binary, false)).into_iter().collect()
}

fn fields_with_strings_as(strings: &Arrow, schema: &StructType) -> Fields {
    schema
        .fields
        .iter()
        .map(|field| ArrowField::new(&field.name, with_strings_as(strings, &field.data_type), true))
        .collect()
}

pub(crate) fn to_arrow_fields(schema: &StructType) -> Fields {
    fields_with_strings_as(&Arrow::Binary, schema)
}

/// As a program that calls the library gets its rows: strings are UTF-8.
pub(crate) fn to_caller_schema(schema: &StructType) -> SchemaRef {
    Arc::new(Schema::new(fields_with_strings_as(&Arrow::Utf8, schema)))
}

/// The columns of a caller's rows. A type that Delta has no exact match for is an error.
pub(crate) fn from_caller_fields(fields: &Fields, depth: usize) -> Result<StructType> {
    fn convert(field: &ArrowField, depth: usize) -> Result<DataType> {
        if depth > MAX_SCHEMA_DEPTH {
            return Err(Error::limit(format!("The schema is nested more than {MAX_SCHEMA_DEPTH} levels deep.")));
        }
        let inner = |field: &ArrowField| convert(field, depth + 1).map(Box::new);
        let refusal = || {
            let message = format!(
                "The column {} is {}, which a Delta table cannot hold. Cast it first.",
                field.name(),
                field.data_type()
            );
            Error::unsupported(ErrorClass::OCHRE_UNSUPPORTED, message)
        };
        Ok(match field.data_type() {
            Arrow::Utf8 | Arrow::LargeUtf8 | Arrow::Utf8View => DataType::String,
            Arrow::Binary | Arrow::LargeBinary | Arrow::BinaryView => DataType::Binary,
            Arrow::Null => DataType::Void,
            Arrow::Struct(parts) if *parts == variant_fields() => DataType::Variant,
            Arrow::Struct(fields) => DataType::Struct(from_caller_fields(fields, depth + 1)?),
            Arrow::List(element) => DataType::Array { element: inner(element)?, contains_null: true },
            Arrow::Map(entries, _) => match entries.data_type() {
                Arrow::Struct(parts) if parts.len() == 2 => {
                    DataType::Map { key: inner(&parts[0])?, value: inner(&parts[1])?, value_contains_null: true }
                }
                _ => return Err(refusal()),
            },
            Arrow::Timestamp(TimeUnit::Nanosecond, _) => return Err(refusal()),
            other => primitive_from_arrow(other).ok_or_else(refusal)?,
        })
    }
    let fields = fields.iter().map(|field| Ok(Field::new(field.name(), convert(field, depth)?)));
    Ok(StructType { fields: fields.collect::<Result<_>>()? })
}

/// Each column as [`to_arrow`] has it.
pub fn to_arrow_schema(schema: &StructType) -> SchemaRef {
    Arc::new(Schema::new(to_arrow_fields(schema)))
}

/// The Delta type that a primitive Arrow type stands for. Binary is taken for a string.
pub(crate) fn primitive_from_arrow(arrow: &Arrow) -> Option<DataType> {
    Some(match arrow {
        Arrow::Boolean => DataType::Boolean,
        Arrow::Int8 => DataType::Byte,
        Arrow::Int16 => DataType::Short,
        Arrow::Int32 => DataType::Integer,
        Arrow::Int64 => DataType::Long,
        Arrow::Float32 => DataType::Float,
        Arrow::Float64 => DataType::Double,
        Arrow::Decimal128(precision, scale) => {
            DataType::Decimal { precision: *precision, scale: (*scale).try_into().ok()? }
        }
        Arrow::Binary => DataType::String,
        Arrow::Date32 => DataType::Date,
        Arrow::Timestamp(_, Some(_)) => DataType::Timestamp,
        Arrow::Timestamp(_, None) => DataType::TimestampNtz,
        _ => return None,
    })
}

/// `None` for a null, and for a type that is not primitive.
pub fn value_at(array: &dyn Array, row: usize) -> Option<Value> {
    fn at<T: ArrowPrimitiveType>(array: &dyn Array, row: usize) -> T::Native {
        array.as_primitive::<T>().value(row)
    }
    if array.is_null(row) {
        return None;
    }
    Some(match array.data_type() {
        Arrow::Boolean => Value::Int(array.as_boolean().value(row).into()),
        Arrow::Int8 => Value::Int(at::<Int8Type>(array, row).into()),
        Arrow::Int16 => Value::Int(at::<Int16Type>(array, row).into()),
        Arrow::Int32 => Value::Int(at::<Int32Type>(array, row).into()),
        Arrow::Int64 => Value::Int(at::<Int64Type>(array, row)),
        Arrow::Date32 => Value::Int(at::<Date32Type>(array, row).into()),
        Arrow::Timestamp(TimeUnit::Millisecond, _) => {
            Value::Int(at::<TimestampMillisecondType>(array, row).checked_mul(1000)?)
        }
        Arrow::Timestamp(TimeUnit::Microsecond, _) => Value::Int(at::<TimestampMicrosecondType>(array, row)),
        Arrow::Timestamp(TimeUnit::Nanosecond, _) => {
            Value::Int(at::<TimestampNanosecondType>(array, row).div_euclid(1000))
        }
        Arrow::Float32 => Value::Float(at::<Float32Type>(array, row).into()),
        Arrow::Float64 => Value::Float(at::<Float64Type>(array, row)),
        Arrow::Decimal128(..) => Value::Decimal(at::<Decimal128Type>(array, row)),
        Arrow::Binary => Value::Bytes(array.as_binary::<i32>().value(row).into()),
        _ => return None,
    })
}

/// An array of `data_type`, null wherever a value is absent or does not fit.
pub fn array_of<'a>(data_type: &DataType, values: impl Iterator<Item = Option<&'a Value>>) -> ArrayRef {
    fn integers<'a, T>(arrow: Arrow, values: impl Iterator<Item = Option<&'a Value>>) -> ArrayRef
    where
        T: ArrowPrimitiveType<Native: TryFrom<i64>>,
    {
        let array: PrimitiveArray<T> = values.map(|value| T::Native::try_from(value?.as_int()?).ok()).collect();
        Arc::new(array.with_data_type(arrow))
    }
    let arrow = to_arrow(data_type);
    match data_type {
        DataType::Boolean => Arc::new(values.map(|value| Some(value?.as_int()? != 0)).collect::<BooleanArray>()),
        DataType::Byte => integers::<Int8Type>(arrow, values),
        DataType::Short => integers::<Int16Type>(arrow, values),
        DataType::Integer => integers::<Int32Type>(arrow, values),
        DataType::Long => integers::<Int64Type>(arrow, values),
        DataType::Date => integers::<Date32Type>(arrow, values),
        DataType::Timestamp | DataType::TimestampNtz => integers::<TimestampMicrosecondType>(arrow, values),
        DataType::Float => {
            Arc::new(values.map(|value| Some(value?.as_float()? as f32)).collect::<PrimitiveArray<Float32Type>>())
        }
        DataType::Double => Arc::new(values.map(|value| value?.as_float()).collect::<PrimitiveArray<Float64Type>>()),
        DataType::Decimal { .. } => {
            Arc::new(values.map(|value| value?.as_decimal()).collect::<Decimal128Array>().with_data_type(arrow))
        }
        DataType::String | DataType::Binary => Arc::new(values.map(|value| value?.as_bytes()).collect::<BinaryArray>()),
        _ => new_null_array(&arrow, values.count()),
    }
}

/// The array that a path of struct fields leads to.
pub(crate) fn descend<'a>(array: &'a ArrayRef, path: &[impl AsRef<str>]) -> Option<&'a ArrayRef> {
    path.iter().try_fold(array, |parent, name| parent.as_struct_opt()?.column_by_name(name.as_ref()))
}
