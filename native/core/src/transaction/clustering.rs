//! Staging the columns that a table is clustered by.

use serde_json::json;

use crate::protocol::actions::CLUSTERING_DOMAIN;
use crate::protocol::features::Feature;
use crate::protocol::schema::quote_path;
use crate::protocol::{Column, Definition};
use crate::skipping::statistics::has_bounds;
use crate::snapshot::Snapshot;
use crate::transaction::Transaction;
use crate::{Error, ErrorClass, Result};

const MAX_COLUMNS: usize = 4;

/// The logical paths of the clustering columns before the transaction.
pub(crate) fn columns(transaction: &Transaction) -> Result<Option<Vec<Vec<String>>>> {
    let columns = transaction.base().map(Snapshot::clustering_columns).transpose()?.flatten();
    Ok(columns.map(|columns| columns.into_iter().map(|column| column.logical).collect()))
}

/// Stages the clustering of a table whose schema is new.
pub(crate) fn stage_new(transaction: &mut Transaction, paths: &[Vec<String>]) -> Result<()> {
    if transaction.definition()?.supports(Feature::Clustering) { stage(transaction, paths) } else { Ok(()) }
}

fn stage(transaction: &mut Transaction, paths: &[Vec<String>]) -> Result<()> {
    let table = transaction.definition()?;
    if !table.partition_columns.is_empty() {
        let class = if paths.is_empty() {
            ErrorClass::DELTA_CLUSTERING_REPLACE_TABLE_WITH_PARTITIONED_TABLE
        } else {
            ErrorClass::DELTA_ALTER_TABLE_CLUSTER_BY_ON_PARTITIONED_TABLE_NOT_ALLOWED
        };
        return Err(Error::invalid(class, "A table cannot be both clustered and partitioned."));
    }
    if paths.len() > MAX_COLUMNS {
        return Err(Error::invalid(
            ErrorClass::DELTA_CLUSTER_BY_INVALID_NUM_COLUMNS,
            format!("CLUSTER BY takes at most {MAX_COLUMNS} columns."),
        )
        .about(&[&MAX_COLUMNS, &paths.len()]));
    }
    let with_statistics = table.stats_columns();
    let physical = |path: &Vec<String>| match table.require_column(path)? {
        column if !has_bounds(column.data_type()) => Err(Error::invalid(
            ErrorClass::DELTA_CLUSTERING_COLUMNS_DATATYPE_NOT_SUPPORTED,
            format!("The type of {} cannot be clustered by.", quote_path(path)),
        )
        .about(&[&format!("{} : {}", quote_path(path), column.data_type().sql())])),
        column if !with_statistics.contains(&column) => Err(lacks_statistics(path, table)),
        column => Ok(column.physical),
    };
    let columns: Vec<_> = paths.iter().map(physical).collect::<Result<_>>()?;
    transaction.set_domain(CLUSTERING_DOMAIN, json!({"clusteringColumns": columns}).to_string());
    Ok(())
}

fn lacks_statistics(path: &[String], table: &Definition) -> Error {
    let column = quote_path(path);
    let message =
        format!("The clustering column {column} has no statistics. Add it to delta.dataSkippingStatsColumns.");
    Error::invalid(ErrorClass::DELTA_CLUSTERING_COLUMN_MISSING_STATS, message).about(&[&column, &table.schema])
}

/// Writers must record statistics for the clustering columns, so no change may take those away.
pub(crate) fn check_statistics_stay(transaction: &Transaction) -> Result<()> {
    let Some(base) = transaction.base() else { return Ok(()) };
    let table = transaction.definition()?;
    let has_statistics =
        |table: &Definition, column: &Column| table.stats_columns().iter().any(|own| own.physical == column.physical);
    let leaves = table.data_leaves();
    let stays = |column: &Column| leaves.iter().any(|leaf| leaf.physical == column.physical);
    let loses_them =
        |column: &Column| stays(column) && has_statistics(base.definition(), column) && !has_statistics(table, column);
    let loser = base.clustering_columns()?.into_iter().flatten().find(loses_them);
    loser.map_or(Ok(()), |column| Err(lacks_statistics(&column.logical, table)))
}

pub(crate) fn names(paths: &[Vec<String>]) -> Vec<String> {
    paths.iter().map(|path| path.join(".")).collect()
}

/// ALTER TABLE … CLUSTER BY.
pub(crate) fn alter(transaction: &mut Transaction, paths: &[Vec<String>]) -> Result<()> {
    let before = columns(transaction)?;
    let parameters = json!({"oldClusteringColumns": names(before.as_deref().unwrap_or_default()).join(","), "newClusteringColumns": names(paths).join(",")});
    transaction.describe("CLUSTER BY", parameters);
    if before.is_none() && paths.is_empty() {
        return Ok(());
    }
    let mut draft = transaction.draft()?;
    draft.features.insert(Feature::Clustering);
    transaction.define(draft)?;
    stage(transaction, paths)
}
