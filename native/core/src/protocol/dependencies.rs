//! The columns that constraints and generated columns read, which must stay what they are.

use std::fmt;

use crate::protocol::properties::CONSTRAINT_PREFIX;
use crate::protocol::schema::{DataType, StructType, quote_path};
use crate::{Error, ErrorClass, Result};

/// A SQL expression of the table, and the columns that the engine found in it.
#[derive(Clone, Debug)]
pub(crate) struct Dependency {
    pub name: String,
    pub sql: String,
    pub is_generated_column: bool,
    pub columns: Vec<Vec<String>>,
}

impl fmt::Display for Dependency {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = if self.is_generated_column { "" } else { CONSTRAINT_PREFIX };
        write!(out, "{prefix}{} -> {}", self.name, self.sql)
    }
}

/// Fails if evolution changes a type that an expression reads or yields. The expression may then
/// give other values for the rows that were checked against it.
pub(crate) fn check_types_stay(before: &StructType, after: &StructType, dependencies: &[Dependency]) -> Result<()> {
    let (before, after) = (DataType::Struct(before.clone()), DataType::Struct(after.clone()));
    for dependency in dependencies {
        let own = dependency.is_generated_column.then(|| vec![dependency.name.clone()]);
        for path in dependency.columns.iter().chain(&own) {
            let Some((old, new)) = changed_type(&before, &after, path) else { continue };
            let (class, what) = match dependency.is_generated_column {
                true => (ErrorClass::DELTA_GENERATED_COLUMNS_DATA_TYPE_MISMATCH, "generated column"),
                false => (ErrorClass::DELTA_CONSTRAINT_DATA_TYPE_MISMATCH, "constraint"),
            };
            let column = quote_path(path);
            let message =
                format!("The column {column} cannot go from {old} to {new}: the {what} {dependency} depends on it.");
            return Err(Error::invalid(class, message).about(&[&column, &old.sql(), &new.sql(), dependency]));
        }
    }
    Ok(())
}

/// The first type at or below `path` that differs. A new field is no change of type.
fn changed_type<'a>(old: &'a DataType, new: &'a DataType, path: &[String]) -> Option<(&'a DataType, &'a DataType)> {
    match (old, new) {
        (DataType::Struct(old), DataType::Struct(new)) => {
            let (fields, rest) = match path.split_first() {
                Some((name, rest)) => (std::slice::from_ref(old.field(name)?), rest),
                None => (&old.fields[..], path),
            };
            fields.iter().find_map(|field| changed_type(&field.data_type, &new.field(&field.name)?.data_type, rest))
        }
        _ if old.elements().is_empty() => (old != new).then_some((old, new)),
        _ => {
            old.elements().into_iter().zip(new.elements()).find_map(|((_, old), (_, new))| changed_type(old, new, &[]))
        }
    }
}
