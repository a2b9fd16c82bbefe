//! Enforces NOT NULL, at any depth, on rows about to be written.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{BooleanBufferBuilder, NullBuffer, OffsetBuffer};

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

/// `columns` follow `schema`. Arrow lets an array hold values that no row shows, below a null or
/// outside a slice, and those count for nothing.
pub(crate) fn check(schema: &StructType, columns: &[ArrayRef]) -> Result<()> {
    check_fields(schema, columns, Above::default(), &mut Vec::new())
}

/// What surrounds an array's values.
#[derive(Clone, Copy, Default)]
struct Above<'a> {
    /// Null where no row shows the value.
    shown: Option<&'a NullBuffer>,
    /// A null struct breaks the rule for its fields, except inside an array or map.
    is_in_collection: bool,
}

fn check_fields<'a>(schema: &'a StructType, columns: &[ArrayRef], above: Above, path: &mut Vec<&'a str>) -> Result<()> {
    for (field, array) in schema.fields.iter().zip(columns) {
        check_values(&field.name, &field.data_type, field.nullable, array, above, path)?;
    }
    Ok(())
}

fn check_values<'a>(
    name: &'a str,
    data_type: &'a DataType,
    nullable: bool,
    array: &ArrayRef,
    above: Above,
    path: &mut Vec<&'a str>,
) -> Result<()> {
    path.push(name);
    let present = NullBuffer::union(above.shown, array.logical_nulls().as_ref());
    let excused = above.shown.filter(|_| above.is_in_collection).map_or(0, NullBuffer::null_count);
    if !nullable && present.as_ref().map_or(0, NullBuffer::null_count) > excused {
        return Err(violation(path));
    }
    match data_type {
        DataType::Struct(inner) => {
            check_fields(inner, array.as_struct().columns(), Above { shown: present.as_ref(), ..above }, path)?
        }
        DataType::Array { element, contains_null } => {
            let list = array.as_list::<i32>();
            let shown = shown_elements(list.offsets(), present.as_ref(), list.values().len());
            let above = Above { shown: shown.as_ref(), is_in_collection: true };
            check_values("element", element, *contains_null, list.values(), above, path)?;
        }
        DataType::Map { key, value, value_contains_null } => {
            let map = array.as_map();
            let shown = shown_elements(map.offsets(), present.as_ref(), map.keys().len());
            let above = Above { shown: shown.as_ref(), is_in_collection: true };
            check_values("key", key, false, map.keys(), above, path)?;
            check_values("value", value, *value_contains_null, map.values(), above, path)?;
        }
        _ => {}
    }
    path.pop();
    Ok(())
}

/// Which of `count` elements belong to a collection that is `present`. `None` if all do.
fn shown_elements(offsets: &OffsetBuffer<i32>, present: Option<&NullBuffer>, count: usize) -> Option<NullBuffer> {
    let mut shown = BooleanBufferBuilder::new(count);
    let mut show = |(first, end): (usize, usize)| {
        shown.append_n(offsets[first] as usize - shown.len(), false);
        shown.append_n(offsets[end] as usize - shown.len(), true);
    };
    match present {
        Some(present) => present.valid_slices().for_each(show),
        None => show((0, offsets.len() - 1)),
    }
    shown.append_n(count - shown.len(), false);
    Some(NullBuffer::new(shown.finish())).filter(|shown| shown.null_count() > 0)
}
