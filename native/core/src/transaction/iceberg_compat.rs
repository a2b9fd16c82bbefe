//! The rules of `icebergCompatV1`, `V2` and `V3`, under which Iceberg metadata can describe a table.

use super::Draft;
use crate::protocol::Definition;
use crate::protocol::actions::{Add, ICEBERG_COMPAT_TAG};
use crate::protocol::column_mapping::Mode;
use crate::protocol::evolution::type_changes;
use crate::protocol::features::{Feature, marker};
use crate::protocol::properties::{self as property, ICEBERG_COMPAT, Property, TableProperties};
use crate::protocol::schema::{DataType, Field, quote_path, same_names};
use crate::skipping::{Filter, is_literal, statistics};
use crate::snapshot::Snapshot;
use crate::{Error, ErrorClass, Result};

fn violation(class: ErrorClass, version: u8, fault: impl std::fmt::Display) -> Error {
    Error::unsupported(class, format!("The table breaks a rule of icebergCompatV{version}: {fault}")).about(&[&version])
}

fn upgrade_advice(version: u8) -> String {
    format!("Run REORG TABLE … APPLY (UPGRADE UNIFORM (ICEBERG_COMPAT_VERSION = {version})).")
}

/// A table with no files yet gets the properties that its version needs, unless it states others.
pub(super) fn add_what_it_needs(draft: &mut Draft) {
    let configuration = &mut draft.metadata.configuration;
    let Some(version) = TableProperties(configuration).iceberg_compat() else { return };
    configuration.entry(property::CONVERTS_WITH_COMMIT.key.into()).or_insert("true".into());
    if !draft.replaces_files {
        return;
    }
    configuration.entry(property::COLUMN_MAPPING_MODE.key.into()).or_insert("name".into());
    if version >= 3 {
        configuration.entry(property::ENABLE_ROW_TRACKING.key.into()).or_insert("true".into());
    }
}

pub(super) fn check_definition(table: &Definition, base: Option<&Snapshot>, replaces_files: bool) -> Result<()> {
    let (properties, before) = (table.properties(), base.map(|base| &**base.definition()));
    let (version, version_before) =
        (properties.iceberg_compat(), before.and_then(|it| it.properties().iceberg_compat()));
    if version_before == Some(3) && version != Some(3) && !replaces_files {
        let (class, key) =
            (ErrorClass::DELTA_ICEBERG_COMPAT_VIOLATION__WRONG_REQUIRED_TABLE_PROPERTY, ICEBERG_COMPAT[2].key);
        return Err(violation(class, 3, "it cannot be turned off.").about(&[&3, &key, &true, &false]));
    }
    let Some(version) = version else {
        let message = "Iceberg metadata needs delta.enableIcebergCompatV2 or delta.enableIcebergCompatV3 to be true.";
        let refusal = Error::unsupported(ErrorClass::DELTA_UNIVERSAL_FORMAT_VIOLATION, message).about(&[&"iceberg"]);
        return if properties.keeps_iceberg_metadata() { Err(refusal) } else { Ok(()) };
    };
    check_properties(table, version)?;
    check_columns(table, version)?;
    let partitions = |table: &Definition| table.metadata.partition_columns.clone();
    if let Some(before) =
        before.filter(|it| replaces_files && version_before.is_some() && !it.partition_columns.is_empty())
        && !same_names(&partitions(before), &partitions(table))
    {
        let (old, new) = (partitions(before).join(", "), partitions(table).join(", "));
        let fault = format!("its partition columns cannot change from ({old}) to ({new}).");
        let class = ErrorClass::DELTA_ICEBERG_COMPAT_VIOLATION__REPLACE_TABLE_CHANGE_PARTITION_NAMES;
        return Err(violation(class, version, fault).about(&[&version, &old, &new]));
    }
    match base.filter(|base| !replaces_files && asks_more(table, Some(base.definition()))) {
        Some(base) => base
            .scan(&Filter::all())?
            .try_for_each(|files| files?.iter().try_for_each(|it| check_file(table, &it.add, true))),
        None => Ok(()),
    }
}

/// Whether files that suited the table before may not suit it now.
fn asks_more(table: &Definition, before: Option<&Definition>) -> bool {
    let demands =
        |table: &Definition| (table.properties().iceberg_compat(), table.properties().keeps_iceberg_metadata());
    before.is_none_or(|before| demands(before) != demands(table))
}

fn check_properties(table: &Definition, version: u8) -> Result<()> {
    let properties = table.properties();
    let needs = |property: Property, wanted: &str| {
        let (key, found) = (property.key, properties.text(&property));
        let fault = format!("{key} must be '{wanted}', and is '{found}'. {}", upgrade_advice(version));
        let class = ErrorClass::DELTA_ICEBERG_COMPAT_VIOLATION__WRONG_REQUIRED_TABLE_PROPERTY;
        Err(violation(class, version, fault).about(&[&version, &key, &wanted, &found]))
    };
    if ICEBERG_COMPAT.iter().filter(|switch| properties.flag(switch)).count() > 1 {
        let class = ErrorClass::DELTA_ICEBERG_COMPAT_VIOLATION__VERSION_MUTUAL_EXCLUSIVE;
        Err(violation(class, version, "only one version can be on."))
    } else if table.mapping == Mode::None {
        needs(property::COLUMN_MAPPING_MODE, "name")
    } else if version >= 3 && table.row_tracking_columns().is_none() {
        needs(property::ENABLE_ROW_TRACKING, "true")
    } else if (version == 2 && table.writes_deletion_vectors())
        || (version == 1 && table.supports(Feature::DeletionVectors))
    {
        let class = ErrorClass::DELTA_ICEBERG_COMPAT_VIOLATION__DELETION_VECTORS_SHOULD_BE_DISABLED;
        Err(violation(class, version, format!("it cannot have deletion vectors. {}", upgrade_advice(version))))
    } else {
        Ok(())
    }
}

pub(crate) fn check_columns(table: &Definition, version: u8) -> Result<()> {
    let mut outcome = Ok(());
    table.schema.visit(&mut |path, field| {
        outcome = outcome.clone().and_then(|()| check_column(&quote_path(path), field, version))
    });
    outcome
}

fn check_column(name: &str, field: &Field, version: u8) -> Result<()> {
    use DataType::*;
    let is_foreign = |data_type: &DataType| match data_type {
        Void | UserDefined { .. } | Unknown(_) => true,
        Array { .. } | Map { .. } => version < 2,
        Variant => version < 3,
        _ => false,
    };
    let is_promotion = |change: &(DataType, DataType)| match change {
        (Byte | Short | Integer, Short | Integer | Long) | (Float, Double) => true,
        (Decimal { scale, .. }, Decimal { scale: new_scale, .. }) => scale == new_scale,
        (from, to) => from == to,
    };
    if field.data_type.contains(&is_foreign) {
        let (class, kind) = (ErrorClass::DELTA_ICEBERG_COMPAT_VIOLATION__UNSUPPORTED_DATA_TYPE, field.data_type.sql());
        Err(violation(class, version, format!("it cannot have {name}, whose type is {kind}."))
            .about(&[&version, &kind, &name]))
    } else if let Some((from, to)) = type_changes(field).into_iter().find(|change| !is_promotion(change)) {
        let (class, from, to) =
            (ErrorClass::DELTA_ICEBERG_COMPAT_VIOLATION__UNSUPPORTED_TYPE_WIDENING, from.sql(), to.sql());
        Err(violation(class, version, format!("{name} cannot widen from {from} to {to}."))
            .about(&[&version, &from, &to, &name]))
    } else if version >= 3 && field.metadata_text(marker::DEFAULT).is_some_and(|sql| !is_literal(sql)) {
        let class = ErrorClass::DELTA_ICEBERG_COMPAT_VIOLATION__UNSUPPORTED_DATA_TYPE;
        let fault = format!("the default of {name} must be a literal.");
        Err(violation(class, version, fault).about(&[&version, &field.data_type, &name]))
    } else {
        Ok(())
    }
}

/// Whether a file was written with the ids that Iceberg needs inside arrays and maps.
pub(crate) fn is_compatible(add: &Add, version: u8) -> bool {
    add.tag(ICEBERG_COMPAT_TAG).and_then(|tag| tag.parse().ok()) >= Some(version)
}

/// `may_be_foreign` if it may have been written under other rules.
fn check_file(table: &Definition, add: &Add, may_be_foreign: bool) -> Result<()> {
    let Some(version) = table.properties().iceberg_compat() else { return Ok(()) };
    let needs_nested_ids =
        || table.properties().keeps_iceberg_metadata() && table.schema.contains(&|it| !it.elements().is_empty());
    let refuse = |class, fault: &str| {
        Err(violation(class, version, format!("{} {fault}. {}", add.path, upgrade_advice(version))))
    };
    if version < 3 && add.deletion_vector.is_some() {
        refuse(ErrorClass::DELTA_ICEBERG_COMPAT_VIOLATION__DELETION_VECTORS_NOT_PURGED, "has a deletion vector")
    } else if may_be_foreign && !is_compatible(add, 2) && needs_nested_ids() {
        refuse(
            ErrorClass::DELTA_ICEBERG_COMPAT_VIOLATION__CHANGE_VERSION_NEED_REWRITE,
            "may lack the ids inside arrays and maps",
        )
    } else {
        Ok(())
    }
}

/// For the files that a commit adds.
pub(super) fn check_files(table: &Definition, before: Option<&Definition>, adds: &[Add]) -> Result<()> {
    let Some(version) = table.properties().iceberg_compat() else { return Ok(()) };
    let may_be_foreign = asks_more(table, before);
    for add in adds {
        check_file(table, add, may_be_foreign)?;
        if add.stats.as_ref().and_then(|stats| statistics::row_count(stats.as_bytes())).is_none() {
            let message = format!("icebergCompatV{version} needs a row count, and {} has none.", add.path);
            return Err(Error::unsupported(ErrorClass::DELTA_UNIVERSAL_FORMAT_VIOLATION, message).about(&[&"iceberg"]));
        }
    }
    Ok(())
}
