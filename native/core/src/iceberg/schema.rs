//! A table's columns and partitioning in Iceberg's terms. Its field ids are those of the column mapping.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use crate::protocol::Definition;
use crate::protocol::column_mapping::{field_id, nested_id};
use crate::protocol::schema::{DataType, Field, StructType};
use crate::{Error, ErrorClass, Result};

pub(super) const FIRST_PARTITION_ID: i64 = 1000;

fn lacking(field: &Field, what: &str) -> Error {
    Error::unsupported(
        ErrorClass::DELTA_UNIVERSAL_FORMAT_VIOLATION,
        format!("The column {} has no {what}.", field.name),
    )
    .about(&[&"iceberg"])
}

pub(super) fn id_of(field: &Field) -> Result<i64> {
    field_id(field).ok_or_else(|| lacking(field, "id"))
}

/// All are optional, as they are in the data files.
pub(super) fn fields(table: &Definition, schema: &StructType) -> Result<Json> {
    let describe = |field: &Field| {
        let kind = type_of(table, field, table.mapping.physical_name(field), &field.data_type)?;
        let mut described = json!({"id": id_of(field)?, "name": field.name, "required": false, "type": kind});
        field.metadata_text("comment").into_iter().for_each(|comment| described["doc"] = json!(comment));
        Ok(described)
    };
    schema.fields.iter().map(describe).collect()
}

/// `path` leads from the physical name of `field` through its arrays and maps.
fn type_of(table: &Definition, field: &Field, path: &str, data_type: &DataType) -> Result<Json> {
    use DataType::*;
    Ok(match data_type {
        Byte | Short | Integer => json!("int"),
        Timestamp => json!("timestamptz"),
        TimestampNtz => json!("timestamp"),
        Boolean | Long | Float | Double | Decimal { .. } | String | Binary | Date | Variant => {
            json!(data_type.to_string())
        }
        Struct(inner) => json!({"type": "struct", "fields": fields(table, inner)?}),
        Array { .. } | Map { .. } => {
            let (kind, optional) =
                if let Array { .. } = data_type { ("list", "element-required") } else { ("map", "value-required") };
            let mut described = json!({"type": kind, optional: false});
            for (part, inner) in data_type.elements() {
                let path = format!("{path}.{part}");
                described[format!("{part}-id")] =
                    json!(nested_id(field, &path).ok_or_else(|| lacking(field, "nested ids"))?);
                described[part] = type_of(table, field, &path, inner)?;
            }
            described
        }
        Void | UserDefined { .. } | Unknown(_) => return Err(lacking(field, "type that Iceberg has")),
    })
}

/// For the files that were written before the table had ids.
pub(super) fn name_mapping(table: &Definition, schema: &StructType) -> Json {
    fn inside(table: &Definition, field: &Field, path: &str, data_type: &DataType) -> Json {
        if let DataType::Struct(inner) = data_type {
            return name_mapping(table, inner);
        }
        let part = |(name, inner)| {
            let path = format!("{path}.{name}");
            mapped(nested_id(field, &path), name, inside(table, field, &path, inner))
        };
        data_type.elements().into_iter().map(part).collect()
    }
    fn mapped(id: Option<i64>, name: &str, inner: Json) -> Json {
        if inner == json!([]) {
            json!({"field-id": id, "names": [name]})
        } else {
            json!({"field-id": id, "names": [name], "fields": inner})
        }
    }
    let map = |field| {
        let name = table.mapping.physical_name(field);
        mapped(field_id(field), name, inside(table, field, name, &field.data_type))
    };
    schema.fields.iter().map(map).collect()
}

pub(super) fn partition_fields(table: &Definition) -> Result<Json> {
    let columns = table.partition_columns.iter().map(|column| &column.field).zip(FIRST_PARTITION_ID..);
    let describe = |(field, id): (&Field, i64)| {
        Ok(json!({"name": field.name, "transform": "identity", "source-id": id_of(field)?, "field-id": id}))
    };
    columns.map(describe).collect()
}

/// The type of each column that can have bounds, by id.
pub(super) fn plain_types(fields: &Json) -> BTreeMap<i64, &str> {
    let mut types = BTreeMap::new();
    for field in fields.as_array().into_iter().flatten() {
        types.extend(field["id"].as_i64().zip(field["type"].as_str()));
        types.extend(plain_types(&field["type"]["fields"]));
    }
    types
}
