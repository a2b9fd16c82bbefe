//! What a table's schema and properties must satisfy before they are committed.

use std::collections::HashSet;

use super::Settings;
use crate::data::CHANGE_TYPE_COLUMN;
use crate::protocol::Definition;
use crate::protocol::column_mapping::Mode;
use crate::protocol::features::marker;
use crate::protocol::properties::{self as property, TableProperties, parse_column_list};
use crate::protocol::schema::{DataType, Field, StructType, quote_path, same_name};
use crate::{Error, ErrorClass, Result};

const CLASHES_WITH_FEED: ErrorClass = ErrorClass::DELTA_TABLE_ALREADY_CONTAINS_CDC_COLUMNS;

/// Faults that `previous` already had are let through, so that such a table stays writable.
pub(super) fn check(table: &Definition, previous: Option<&Definition>, settings: &Settings) -> Result<()> {
    let checks: [fn(&Definition, &Settings) -> Result<()>; 10] = [
        names,
        hidden_names,
        variant_defaults,
        types,
        partitioning,
        nested_not_null,
        change_feed_columns,
        statistics_columns,
        identity_columns,
        properties,
    ];
    for check in checks {
        if previous.is_none_or(|previous| check(previous, settings).is_ok()) {
            check(table, settings).map_err(|error| as_delta_spark_names_it(error, previous, settings))?;
        }
    }
    Ok(())
}

/// The same clash has one class when the feed comes to the column, and another the other way round.
fn as_delta_spark_names_it(error: Error, previous: Option<&Definition>, settings: &Settings) -> Error {
    let is_default = || {
        property::validate(&settings.default_properties(), true)
            .is_ok_and(|defaults| TableProperties(&defaults).change_data_feed())
    };
    match error.class == CLASHES_WITH_FEED
        && previous.map_or_else(is_default, |table| table.properties().change_data_feed())
    {
        true => error.with_class(ErrorClass::RESERVED_CDC_COLUMNS_ON_WRITE),
        false => error,
    }
}

/// Fails if siblings have names that differ only in case.
pub(crate) fn unique_names(schema: &StructType, class: ErrorClass) -> Result<()> {
    let (mut seen, mut repeated) = (HashSet::new(), None);
    schema.visit(&mut |path, _| {
        if !seen.insert(path.iter().map(|name| name.to_lowercase()).collect::<Vec<_>>()) {
            repeated.get_or_insert_with(|| quote_path(path));
        }
    });
    repeated.map_or(Ok(()), |column| {
        Err(Error::invalid(class, format!("Found duplicate column(s): {column}.")).about(&[&column.to_lowercase()]))
    })
}

fn refuse(column: Option<String>, class: ErrorClass, fault: &str) -> Result<()> {
    column.map_or(Ok(()), |column| Err(Error::invalid(class, format!("The column {column} {fault}")).about(&[&column])))
}

/// For a class whose parameters are not the column alone.
fn refuse_field(
    schema: &StructType,
    is_faulty: impl Fn(&Field) -> bool,
    class: ErrorClass,
    fault: &str,
    parameters: fn(String, &DataType) -> Vec<String>,
) -> Result<()> {
    let mut found = None;
    schema.visit(&mut |path, field| {
        if found.is_none() && is_faulty(field) {
            let error = Error::invalid(class, format!("The column {} {fault}", quote_path(path)));
            found = Some(Error { parameters: parameters(quote_path(path), &field.data_type), ..error });
        }
    });
    found.map_or(Ok(()), Err)
}

fn names(table: &Definition, _: &Settings) -> Result<()> {
    unique_names(&table.schema, ErrorClass::DELTA_DUPLICATE_COLUMNS_FOUND__METADATA_UPDATE)?;
    refuse(
        table.schema.find(|field| {
            table.mapping == Mode::None && field.name.contains([' ', ',', ';', '{', '}', '(', ')', '\n', '\t', '='])
        }),
        ErrorClass::DELTA_INVALID_CHARACTERS_IN_COLUMN_NAMES,
        "has one of the characters ' ,;{}()\\n\\t=' in its name. Rename it, or set delta.columnMapping.mode to name.",
    )
    .map_err(|mut error| {
        error.parameters.iter_mut().for_each(|name| name.retain(|c| c != '`'));
        error
    })
}

/// Files keep the ids of rows beside the table's own columns.
fn hidden_names(table: &Definition, _: &Settings) -> Result<()> {
    let hidden = [property::ROW_ID_COLUMN, property::ROW_COMMIT_VERSION_COLUMN].map(|key| table.properties().get(&key));
    let is_hidden =
        |field: &&Field| hidden.iter().flatten().any(|name| same_name(name, table.mapping.physical_name(field)));
    let taken = table.schema.fields.iter().find(is_hidden).map(|field| field.name.clone());
    refuse(
        taken,
        ErrorClass::DELTA_ADDING_COLUMN_WITH_INTERNAL_NAME_FAILED,
        "has a name that row tracking needs for itself.",
    )
}

fn variant_defaults(table: &Definition, _: &Settings) -> Result<()> {
    let has_value = |field: &Field| {
        let default = field.metadata_text(marker::DEFAULT).filter(|_| field.data_type == DataType::Variant);
        default.is_some_and(|sql| !sql.trim().eq_ignore_ascii_case("null"))
    };
    refuse(
        table.schema.find(has_value),
        ErrorClass::OCHRE_INVALID_DEFAULT,
        "is a variant, whose default can only be NULL.",
    )
}

fn types(table: &Definition, _: &Settings) -> Result<()> {
    let is_unknown = |field: &Field| field.data_type.contains(&|inner| matches!(inner, DataType::Unknown(_)));
    refuse_field(
        &table.schema,
        |field| field.is_collated() || is_unknown(field),
        ErrorClass::DELTA_UNSUPPORTED_DATA_TYPES,
        "has a type or collation that Ochre cannot store in a Delta table.",
        |column, data_type| vec![format!("[{column}: {data_type}]")],
    )?;
    let holds_void = |field: &Field| {
        !field.data_type.elements().is_empty() && field.data_type.contains(&|inner| *inner == DataType::Void)
    };
    refuse_field(
        &table.schema,
        holds_void,
        ErrorClass::DELTA_COMPLEX_TYPE_COLUMN_CONTAINS_NULL_TYPE,
        "has the void type inside an array or map.",
        |column, data_type| vec![column, data_type.sql()],
    )
}

fn partitioning(table: &Definition, _: &Settings) -> Result<()> {
    let columns = &table.partition_columns;
    let schema = StructType { fields: columns.iter().map(|column| column.field.clone()).collect() };
    refuse_field(
        &schema,
        |field| !field.data_type.is_primitive(),
        ErrorClass::DELTA_INVALID_PARTITION_COLUMN_TYPE,
        "has a type that cannot partition a table.",
        |column, data_type| vec![column, data_type.sql()],
    )?;
    unique_names(&schema, ErrorClass::DELTA_DUPLICATE_COLUMNS_FOUND__PARTITION_COLUMNS)?;
    if !columns.is_empty() && columns.len() == table.schema.fields.len() {
        return Err(Error::invalid(
            ErrorClass::DELTA_CANNOT_USE_ALL_COLUMNS_FOR_PARTITION,
            "Cannot use all columns for partition columns",
        ));
    }
    Ok(())
}

fn has_nested_not_null(field: &Field) -> bool {
    let has_not_null =
        |inner: &DataType| matches!(inner, DataType::Struct(inner) if inner.fields.iter().any(|field| !field.nullable));
    !field.data_type.elements().is_empty() && field.data_type.contains(&has_not_null)
}

/// Takes NOT NULL off the fields inside arrays and maps, for a session that accepts its going unenforced.
pub(super) fn drop_nested_not_null(schema: &mut StructType) {
    schema.visit_mut(&mut |field| {
        if has_nested_not_null(field) {
            field.data_type.elements_mut().into_iter().for_each(|(_, element)| element.make_nullable());
        }
    });
}

fn nested_not_null(table: &Definition, _: &Settings) -> Result<()> {
    refuse_field(
        &table.schema,
        has_nested_not_null,
        ErrorClass::DELTA_NESTED_NOT_NULL_CONSTRAINT,
        "has NOT NULL inside an array or map, which other Delta writers do not enforce.",
        |column, data_type| {
            vec![
                if matches!(data_type, DataType::Array { .. }) { "element" } else { "value" }.into(),
                column,
                data_type.sql(),
            ]
        },
    )
}

fn change_feed_columns(table: &Definition, _: &Settings) -> Result<()> {
    let reserved = [CHANGE_TYPE_COLUMN, "_commit_version", "_commit_timestamp"];
    let taken =
        reserved.into_iter().find(|name| table.properties().change_data_feed() && table.position(name).is_some());
    refuse(taken.map(String::from), CLASHES_WITH_FEED, "has a name that the change data feed needs for itself.")
        .map_err(|error| error.about(&[&format!("[{}]", taken.unwrap_or_default())]))
}

fn statistics_columns(table: &Definition, _: &Settings) -> Result<()> {
    let text = table.properties().text(&property::STATS_COLUMNS);
    let malformed = || {
        Error::invalid(
            ErrorClass::OCHRE_INVALID_TABLE_PROPERTY,
            format!("{} is not a list of columns: {text}", property::STATS_COLUMNS.key),
        )
    };
    let mut seen = HashSet::new();
    for path in parse_column_list(text).ok_or_else(malformed)? {
        let column = table.require_column(&path)?;
        let name = quote_path(&column.logical);
        refuse(
            column.logical.first().filter(|name| table.is_partition_column(name)).cloned(),
            ErrorClass::DELTA_COLUMN_DATA_SKIPPING_NOT_SUPPORTED_PARTITIONED_COLUMN,
            "is a partition column, and has no statistics.",
        )?;
        refuse(
            (!column.data_type().elements().is_empty()).then(|| name.clone()),
            ErrorClass::DELTA_COLUMN_DATA_SKIPPING_NOT_SUPPORTED_TYPE,
            "has a type without statistics.",
        )
        .map_err(|error| error.about(&[&name, &column.data_type().sql()]))?;
        refuse(
            (!seen.insert(name.clone())).then_some(name),
            ErrorClass::DELTA_DUPLICATE_DATA_SKIPPING_COLUMNS,
            "is listed twice for statistics.",
        )?;
    }
    Ok(())
}

fn identity_columns(table: &Definition, _: &Settings) -> Result<()> {
    let find = |test: &dyn Fn(&Field) -> bool| {
        table.schema.find(|field| field.metadata.contains_key(marker::IDENTITY_START) && test(field))
    };
    refuse_field(
        &table.schema,
        |field| field.metadata.contains_key(marker::IDENTITY_START) && field.data_type != DataType::Long,
        ErrorClass::DELTA_IDENTITY_COLUMNS_UNSUPPORTED_DATA_TYPE,
        "is an identity column, and must be a BIGINT.",
        |_, data_type| vec![data_type.to_string()],
    )?;
    refuse(
        find(&|field| field.metadata.get(marker::IDENTITY_STEP).is_none_or(|step| step == 0)),
        ErrorClass::DELTA_IDENTITY_COLUMNS_ILLEGAL_STEP,
        "has an identity step of 0.",
    )?;
    refuse(
        find(&|field| table.is_partition_column(&field.name)),
        ErrorClass::DELTA_IDENTITY_COLUMNS_PARTITION_NOT_SUPPORTED,
        "is an identity column, and cannot partition the table.",
    )
}

fn properties(table: &Definition, _: &Settings) -> Result<()> {
    let properties = table.properties();
    if properties.millis(&property::LOG_RETENTION)? < properties.millis(&property::DELETED_FILE_RETENTION)? {
        let message =
            "The table property delta.logRetentionDuration must be no shorter than delta.deletedFileRetentionDuration.";
        return Err(Error::invalid(ErrorClass::OCHRE_INVALID_TABLE_PROPERTY, message));
    }
    if properties.flag(&property::SYMLINK_MANIFEST) && properties.flag(&property::ENABLE_DELETION_VECTORS) {
        let message = "A table cannot have both deletion vectors and symlink manifests: their readers would see the deleted rows.";
        return Err(Error::unsupported(ErrorClass::DELTA_VIOLATE_TABLE_PROPERTY_VALIDATION_FAILED__PERSISTENT_DELETION_VECTORS_WITH_INCREMENTAL_MANIFEST_GENERATION, message).about(&[&table.metadata.id]));
    }
    if properties.flag(&property::ENABLE_ROW_TRACKING) && properties.flag(&property::ROW_TRACKING_SUSPENDED) {
        return Err(Error::invalid(
            ErrorClass::DELTA_ROW_TRACKING_ILLEGAL_PROPERTY_COMBINATION,
            "Row tracking cannot be both enabled and suspended.",
        )
        .about(&[&property::ENABLE_ROW_TRACKING.key, &property::ROW_TRACKING_SUSPENDED.key]));
    }
    Ok(())
}
