//! Column mapping: the names and ids under which columns are stored.

use std::collections::HashSet;

use serde_json::{Map, Value as Json, json};
use uuid::Uuid;

use super::schema::{DataType, Field, StructType, quote_path};
use crate::{Error, ErrorClass, Result};

const PHYSICAL_NAME: &str = "delta.columnMapping.physicalName";
const ID: &str = "delta.columnMapping.id";
/// The ids of the elements, keys and values inside a field, by paths that begin with its physical name.
const NESTED_IDS: &str = "delta.columnMapping.nested.ids";
/// The field metadata by which Spark's Parquet reader, and our writer, know a field's id.
pub(crate) const PARQUET_FIELD_ID: &str = "parquet.field.id";

/// How the columns of files are matched to the table's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// By the names that users see.
    None,
    /// By physical names, which stay when a column is renamed.
    Name,
    /// By Parquet's field ids.
    Id,
}

impl Mode {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        match text.to_ascii_lowercase().as_str() {
            "none" => Ok(Self::None),
            "name" => Ok(Self::Name),
            "id" => Ok(Self::Id),
            _ => Err(Error::unsupported(
                ErrorClass::DELTA_MODE_NOT_SUPPORTED,
                format!("Unknown column mapping mode '{text}'."),
            )
            .about(&[&text, &"none, name, id"])),
        }
    }

    pub(crate) fn physical_name(self, field: &Field) -> &str {
        field.metadata_text(PHYSICAL_NAME).filter(|_| self != Self::None).unwrap_or(&field.name)
    }
}

pub(crate) fn field_id(field: &Field) -> Option<i64> {
    field.metadata.get(ID)?.as_i64()
}

/// `path` is such as `col-7.value.element`.
pub(crate) fn nested_id(field: &Field, path: &str) -> Option<i64> {
    field.metadata.get(NESTED_IDS)?.get(path)?.as_i64()
}

/// The schema as data files have it: the same shape under physical names, with no metadata but ids.
pub(crate) fn physical_schema(schema: &StructType, mode: Mode) -> StructType {
    let mut physical = schema.clone();
    physical.visit_mut(&mut |field| {
        field.name = mode.physical_name(field).into();
        let id = field_id(field).filter(|_| mode != Mode::None);
        field.metadata.retain(|key, _| key == NESTED_IDS && id.is_some());
        field.metadata.extend(id.map(|id| (PARQUET_FIELD_ID.to_string(), json!(id))));
    });
    physical.make_nullable();
    physical
}

/// Removes mapping metadata, which columns bring along when they are selected from another table.
pub(crate) fn strip(schema: &mut StructType) {
    schema.visit_mut(&mut |field| field.metadata.retain(|key, _| !key.starts_with("delta.columnMapping.")));
}

/// Gives an id and a physical name to each field that lacks them, and returns the highest id.
/// With `keep_names` the physical name is the present one, under which existing files hold it.
pub(crate) fn assign(schema: &mut StructType, mut highest: i64, keep_names: bool, new_id: impl Fn() -> Uuid) -> i64 {
    schema.visit(&mut |_, field| {
        let nested = field.metadata.get(NESTED_IDS).and_then(Json::as_object).into_iter().flat_map(|ids| ids.values());
        highest = nested.filter_map(Json::as_i64).chain(field_id(field)).fold(highest, i64::max);
    });
    schema.visit_mut(&mut |field| {
        if field_id(field).is_none() {
            highest += 1;
            field.metadata.insert(ID.into(), json!(highest));
        }
        if !field.metadata.contains_key(PHYSICAL_NAME) {
            let name = if keep_names { field.name.clone() } else { format!("col-{}", new_id()) };
            field.metadata.insert(PHYSICAL_NAME.into(), json!(name));
        }
    });
    highest
}

/// Gives an id to each element, key and value that lacks one, and returns the highest id.
pub(crate) fn assign_nested(schema: &mut StructType, mut highest: i64) -> i64 {
    fn paths_in(data_type: &DataType, path: &str) -> Vec<String> {
        let inner = data_type.elements().into_iter().map(|(name, element)| (format!("{path}.{name}"), element));
        inner.flat_map(|(path, element)| [vec![path.clone()], paths_in(element, &path)].concat()).collect()
    }
    schema.visit_mut(&mut |field| {
        let with_id = |path: String| {
            let id = nested_id(field, &path).unwrap_or_else(|| {
                highest += 1;
                highest
            });
            (path, json!(id))
        };
        let ids: Map<String, Json> =
            paths_in(&field.data_type, Mode::Name.physical_name(field)).into_iter().map(with_id).collect();
        field.metadata.extend((!ids.is_empty()).then(|| (NESTED_IDS.into(), ids.into())));
    });
    highest
}

/// Lets the fields of a replacement schema keep the identity of their namesakes in the old one.
pub(crate) fn inherit(schema: &mut StructType, old: &StructType) {
    fn inherit_type(new: &mut DataType, old: &DataType) {
        if let (DataType::Struct(new), DataType::Struct(old)) = (&mut *new, old) {
            inherit(new, old);
        }
        new.elements_mut().into_iter().zip(old.elements()).for_each(|((_, new), (_, old))| inherit_type(new, old));
    }
    for field in &mut schema.fields {
        let same_shape = |old: &&Field| old.data_type.to_string() == field.data_type.to_string();
        let Some(namesake) = old.field(&field.name).filter(same_shape) else { continue };
        for key in [ID, PHYSICAL_NAME, NESTED_IDS] {
            field.metadata.extend(namesake.metadata.get(key).map(|value| (key.into(), value.clone())));
        }
        inherit_type(&mut field.data_type, &namesake.data_type);
    }
}

/// Without its own name and id a mapped field would read as null, or as another field.
pub(crate) fn check(schema: &StructType) -> Result<()> {
    let (mut ids, mut fault) = (HashSet::new(), None);
    schema.visit(&mut |path, field| {
        if field.metadata_text(PHYSICAL_NAME).is_none() || !field_id(field).is_some_and(|id| ids.insert(id)) {
            fault.get_or_insert_with(|| quote_path(path));
        }
    });
    fault.map_or(Ok(()), |column| {
        let cause = format!("column mapping is on, but {column} has no physical name or no id of its own");
        Err(Error::corrupt("the schema", cause))
    })
}
