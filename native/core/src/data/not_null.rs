//! Enforces NOT NULL, at any depth, on rows about to be written.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};

use crate::protocol::schema::{DataType, StructType};
use crate::{Error, ErrorClass, Result};

pub(super) fn violation(path: &[impl AsRef<str>]) -> Error {
    let column = path.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(".");
    Error::invalid(
        ErrorClass::DELTA_NOT_NULL_CONSTRAINT_VIOLATED,
        format!("NOT NULL constraint violated for column: {column}."),
    )
    .about(&[&column])
}

/// `columns` follow `schema`, and are null wherever a struct above them is.
pub(crate) fn check(schema: &StructType, columns: &[ArrayRef]) -> Result<()> {
    check_fields(schema, columns, None, &mut Vec::new())
}

/// A null struct breaks the rule for its fields, except inside an array or map: `excused` is then
/// the number of those nulls.
fn check_fields<'a>(
    schema: &'a StructType,
    columns: &[ArrayRef],
    excused: Option<usize>,
    path: &mut Vec<&'a str>,
) -> Result<()> {
    for (field, array) in schema.fields.iter().zip(columns) {
        check_values(&field.name, &field.data_type, field.nullable, array, excused, path)?;
    }
    Ok(())
}

fn check_values<'a>(
    name: &'a str,
    data_type: &'a DataType,
    nullable: bool,
    array: &ArrayRef,
    excused: Option<usize>,
    path: &mut Vec<&'a str>,
) -> Result<()> {
    path.push(name);
    if !nullable && array.logical_null_count() > excused.unwrap_or(0) {
        return Err(violation(path));
    }
    match data_type {
        DataType::Struct(inner) => {
            check_fields(inner, array.as_struct().columns(), excused.map(|_| array.null_count()), path)?
        }
        DataType::Array { element, contains_null } => {
            check_values("element", element, *contains_null, array.as_list::<i32>().values(), Some(0), path)?;
        }
        DataType::Map { key, value, value_contains_null } => {
            check_values("key", key, false, array.as_map().keys(), Some(0), path)?;
            check_values("value", value, *value_contains_null, array.as_map().values(), Some(0), path)?;
        }
        _ => {}
    }
    path.pop();
    Ok(())
}
