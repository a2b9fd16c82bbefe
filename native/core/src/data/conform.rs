//! Brings arrays as some file has them into the shape and types that the table has now.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use arrow_array::{
    Array, ArrayRef, ListArray, MapArray, RecordBatch, RecordBatchOptions, StructArray, make_array, new_null_array,
};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType as Arrow, Fields, SchemaRef, TimeUnit};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;

use crate::protocol::arrow::{to_arrow, variant_fields};
use crate::protocol::column_mapping::PARQUET_FIELD_ID;
use crate::protocol::schema::{DataType, StructType};
use crate::{Error, ErrorClass, Result};

const EXACT: CastOptions = CastOptions { safe: false, format_options: arrow_cast::display::FormatOptions::new() };

pub(crate) struct Conformer {
    /// Fields that have an id are matched by it, not by name.
    pub by_id: bool,
}

impl Conformer {
    pub fn by_name() -> Self {
        Self { by_id: false }
    }

    pub fn batch(&self, batch: &RecordBatch, wanted: &StructType, schema: &SchemaRef) -> Result<RecordBatch> {
        let columns = self.columns(batch.schema_ref().fields(), batch.columns(), wanted, batch.num_rows())?;
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
    }

    /// For each wanted field, its position among those present.
    pub fn positions(&self, present: &Fields, wanted: &StructType) -> Vec<Option<usize>> {
        let names: HashMap<_, _> =
            present.iter().enumerate().map(|(at, field)| (field.name().to_lowercase(), at)).collect();
        let id = |(at, field): (usize, &arrow_schema::FieldRef)| {
            Some((field.metadata().get(PARQUET_FIELD_ID_META_KEY)?.parse().ok()?, at))
        };
        let ids: HashMap<i64, usize> = present.iter().enumerate().filter(|_| self.by_id).filter_map(id).collect();
        let position = |field: &crate::protocol::schema::Field| match field
            .metadata
            .get(PARQUET_FIELD_ID)
            .filter(|_| self.by_id)
        {
            Some(id) => ids.get(&id.as_i64()?).copied(),
            None => names.get(&field.name.to_lowercase()).copied(),
        };
        wanted.fields.iter().map(position).collect()
    }

    fn columns(
        &self,
        present: &Fields,
        arrays: &[ArrayRef],
        wanted: &StructType,
        rows: usize,
    ) -> Result<Vec<ArrayRef>> {
        let columns =
            wanted.fields.iter().zip(self.positions(present, wanted)).map(|(field, position)| match position {
                Some(at) => self.array(&arrays[at], &field.data_type, &field.name),
                None => Ok(new_null_array(&to_arrow(&field.data_type), rows)),
            });
        columns.collect()
    }

    fn array(&self, array: &ArrayRef, wanted: &DataType, name: &str) -> Result<ArrayRef> {
        let nulls = array.nulls().cloned();
        Ok(match (array.data_type(), wanted.stored(), to_arrow(wanted)) {
            (Arrow::Null, _, arrow) | (_, DataType::Void, arrow) => new_null_array(&arrow, array.len()),
            (Arrow::Struct(present), DataType::Struct(inner), Arrow::Struct(fields)) => {
                let columns = self.columns(present, array.as_struct().columns(), inner, array.len())?;
                Arc::new(StructArray::try_new_with_length(fields, columns, nulls, array.len())?)
            }
            (Arrow::Struct(_), DataType::Variant, _) => variant(array.as_struct(), name)?,
            (Arrow::List(_), DataType::Array { element, .. }, Arrow::List(field)) => {
                let list = array.as_list::<i32>();
                Arc::new(ListArray::try_new(
                    field,
                    list.offsets().clone(),
                    self.array(list.values(), element, name)?,
                    nulls,
                )?)
            }
            (Arrow::Map(..), DataType::Map { key, value, .. }, Arrow::Map(field, _)) => {
                let map = array.as_map();
                let Arrow::Struct(parts) = field.data_type().clone() else { return Err(mismatch(array, wanted, name)) };
                let entries = vec![self.array(map.keys(), key, name)?, self.array(map.values(), value, name)?];
                Arc::new(MapArray::try_new(
                    field,
                    map.offsets().clone(),
                    StructArray::try_new(parts, entries, None)?,
                    nulls,
                    false,
                )?)
            }
            (Arrow::Timestamp(_, zone), _, Arrow::Timestamp(_, wanted_zone)) => {
                let micros = cast_with_options(array, &Arrow::Timestamp(TimeUnit::Microsecond, zone.clone()), &EXACT)?;
                Arc::new(micros.as_primitive::<TimestampMicrosecondType>().clone().with_timezone_opt(wanted_zone))
            }
            (present, _, arrow) if *present == arrow => array.clone(),
            (present, _, arrow) if is_castable(present, &arrow) => cast_with_options(array, &arrow, &EXACT)?,
            _ => return Err(mismatch(array, wanted, name)),
        })
    }
}

/// The same columns, at any depth, under the names in `schema`.
pub(crate) fn with_names(batch: RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    if batch.schema_ref() == schema {
        return Ok(batch);
    }
    let columns = batch.columns().iter().zip(schema.fields()).map(|(array, field)| retyped(array, field.data_type()));
    Ok(RecordBatch::try_new(schema.clone(), columns.collect::<Result<_>>()?)?)
}

/// An array under the names in `wanted`, and with its strings as UTF-8 where `wanted` has them so.
pub(crate) fn retyped(array: &ArrayRef, wanted: &Arrow) -> Result<ArrayRef> {
    let inner: Vec<_> = match wanted {
        Arrow::Struct(fields) => fields.iter().collect(),
        Arrow::List(field) | Arrow::Map(field, _) => vec![field],
        Arrow::Utf8 => return Ok(cast_with_options(array, wanted, &EXACT)?),
        _ => return Ok(array.clone()),
    };
    let data = array.to_data();
    let children = data.child_data().iter().zip(inner);
    let children = children.map(|(child, field)| Ok(retyped(&make_array(child.clone()), field.data_type())?.to_data()));
    let children = children.collect::<Result<_>>()?;
    Ok(make_array(data.into_builder().data_type(wanted.clone()).child_data(children).build()?))
}

/// Only within a kind: Arrow would as readily turn text into numbers.
fn is_castable(present: &Arrow, wanted: &Arrow) -> bool {
    (present.is_numeric() && wanted.is_numeric())
        || matches!(
            (present, wanted),
            (Arrow::Date32, Arrow::Timestamp(_, None))
                | (
                    Arrow::Utf8 | Arrow::LargeUtf8 | Arrow::Utf8View | Arrow::LargeBinary | Arrow::BinaryView,
                    Arrow::Binary
                )
        )
}

fn mismatch(array: &ArrayRef, wanted: &DataType, name: &str) -> Error {
    Error::invalid(
        ErrorClass::OCHRE_INVALID_DATA,
        format!("The column {name} holds {}, but the table has {wanted}.", array.data_type()),
    )
}

/// With its two parts in our order.
fn variant(variant: &StructArray, name: &str) -> Result<ArrayRef> {
    let part = |field: &arrow_schema::FieldRef| {
        let missing = || {
            Error::invalid(
                ErrorClass::OCHRE_INVALID_DATA,
                format!("The variant column {name} has no {}.", field.name()),
            )
        };
        Ok(cast_with_options(variant.column_by_name(field.name()).ok_or_else(missing)?, &Arrow::Binary, &EXACT)?)
    };
    let parts = variant_fields().iter().map(part).collect::<Result<_>>()?;
    Ok(Arc::new(StructArray::try_new(variant_fields(), parts, variant.nulls().cloned())?))
}
