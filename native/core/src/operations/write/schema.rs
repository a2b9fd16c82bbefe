//! Makes a table fit the rows of a write: creates it, or replaces or widens its schema.

use super::request::WriteRequest;
use crate::client::Client;
use crate::protocol::dependencies::check_types_stay;
use crate::protocol::evolution::{self, Casting, MergeRules, Widening};
use crate::protocol::features::Feature;
use crate::protocol::row_rules::{RowRules, without_table_metadata};
use crate::protocol::schema::{StructType, same_names};
use crate::protocol::{Definition, column_mapping};
use crate::transaction::clustering;
use crate::transaction::{Draft, Transaction, unique_names};
use crate::{Error, ErrorClass, Result};

/// Stages whatever definition the rows need, or refuses them.
pub(super) fn fit_table(
    client: &Client,
    transaction: &mut Transaction,
    request: &WriteRequest,
    columns: StructType,
    overwrites_schema: bool,
    merges_schema: bool,
) -> Result<()> {
    unique_names(&columns, ErrorClass::DELTA_DUPLICATE_COLUMNS_FOUND__DATA)?;
    let mut incoming = without_table_metadata(columns);
    incoming.make_nullable();
    if incoming.fields.is_empty() {
        return Err(Error::invalid(ErrorClass::DELTA_EMPTY_DATA, "The data has no columns."));
    }
    let Some(table) = transaction.try_definition().cloned() else {
        let properties =
            request.options.below("delta.").map(|(name, value)| (format!("delta.{name}"), value.into())).collect();
        let mut draft = transaction.new_draft(incoming, request.partition_by.clone(), &properties)?;
        draft.features.extend((!request.cluster_by.is_empty()).then_some(Feature::Clustering));
        transaction.define(draft)?;
        return clustering::stage_new(transaction, &request.cluster_by);
    };
    if overwrites_schema {
        let clustered_by = clustering::columns(transaction)?.unwrap_or_default();
        let mut draft = transaction.draft()?;
        column_mapping::inherit(&mut incoming, &table.schema);
        (draft.schema, draft.metadata.partition_columns, draft.replaces_files) =
            (incoming, request.partition_by.clone(), true);
        draft.features.extend((!request.cluster_by.is_empty()).then_some(Feature::Clustering));
        transaction.define(draft)?;
        return clustering::stage_new(
            transaction,
            if request.cluster_by.is_empty() { &clustered_by } else { &request.cluster_by },
        );
    }
    let mismatch = |what: String| {
        Error::invalid(
            ErrorClass::DELTA_METADATA_MISMATCH,
            format!("A metadata mismatch was detected when writing to the Delta table. {what}"),
        )
    };
    let (given, own) = (&request.partition_by, &table.metadata.partition_columns);
    if !given.is_empty() && !same_names(given, own) {
        let advice = "To change them, overwrite the table with the option overwriteSchema.";
        return Err(mismatch(format!(
            "Partition columns do not match: the table has {own:?} and the write has {given:?}. {advice}"
        )));
    }
    let clustered_by = clustering::columns(transaction)?.unwrap_or_default();
    if !request.cluster_by.is_empty() && clustered_by != request.cluster_by {
        return Err(Error::invalid(
            ErrorClass::DELTA_CLUSTERING_COLUMNS_MISMATCH,
            "The clustering columns given are not the table's.",
        )
        .about(&[&clustering::names(&request.cluster_by).join(", "), &clustering::names(&clustered_by).join(", ")]));
    }
    let rules = MergeRules {
        cast: if request.casts { Casting::Any } else { Casting::None },
        widen: if merges_schema { transaction.widening()? } else { Widening::None },
    };
    let merged = evolution::merge(&table.schema, &incoming, rules)?;
    if merged != table.schema && !merges_schema {
        let advice = "To add the new columns, set the option mergeSchema to true.";
        return Err(mismatch(format!(
            "A schema mismatch: the table has ({}) and the data has ({incoming}). {advice}",
            table.schema
        )));
    }
    check_required_columns(&table, &incoming)?;
    if merged == table.schema {
        return Ok(());
    }
    check_types_stay(&table.schema, &merged, &client.dependencies(&table)?)?;
    transaction.define(Draft { schema: merged, ..transaction.draft()? })
}

fn check_required_columns(table: &Definition, incoming: &StructType) -> Result<()> {
    let fills = RowRules::of(table)?.fills;
    let is_given = |name: &str| incoming.position(name).is_some() || fills.iter().any(|fill| fill.column == name);
    match table.schema.fields.iter().find(|field| !field.nullable && !is_given(&field.name)) {
        None => Ok(()),
        Some(field) => Err(Error::invalid(
            ErrorClass::DELTA_MISSING_NOT_NULL_COLUMN_VALUE,
            format!(
                "Column {}, which has a NOT NULL constraint, is missing from the data being written into the table.",
                field.name
            ),
        )
        .about(&[&field.name])),
    }
}
