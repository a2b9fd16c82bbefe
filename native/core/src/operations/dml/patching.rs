//! Whether a statement updates rows in place, for which the engine works out only the columns that may change.

use crate::Result;
use crate::client::NewRows;
use crate::data::Patching;
use crate::protocol::row_rules::RowRules;
use crate::protocol::schema::DataType;
use crate::transaction::Transaction;

/// `None` where whole new rows are as cheap, or where they are needed.
pub(super) fn choose(
    transaction: &Transaction,
    rows: &NewRows,
    assigned: &[String],
    allows_vectors: bool,
) -> Result<Option<Patching>> {
    let table = transaction.definition()?;
    let generated =
        RowRules::of(table)?.fills.into_iter().filter(|fill| fill.generated.is_some()).map(|fill| fill.column);
    // The engine has the error for a column that the table lacks.
    let columns: Option<Vec<usize>> =
        assigned.iter().cloned().chain(generated).map(|name| table.position(&name)).collect();
    let Some(mut columns) = columns else { return Ok(None) };
    columns.sort_unstable();
    columns.dedup();
    let assigns_all = columns.len() == table.schema.fields.len();
    let partitions: Vec<usize> =
        columns.extract_if(.., |at| table.is_partition_column(&table.schema.fields[*at].name)).collect();
    let takes_whole_rows = !partitions.is_empty();
    // Only where equal values are the same value does SQL tell that a row stays in its partition.
    let is_comparable = |at: &usize| {
        let field = &table.schema.fields[*at];
        !(field.is_collated()
            || matches!(field.data_type, DataType::Float | DataType::Double)
            || transaction.changes_definition())
    };
    // With a vector, whole rows go straight to their new file.
    let gains = !(columns.is_empty() || (allows_vectors && (assigns_all || takes_whole_rows)));
    // Patches are not encrypted, and the engine's writer copies nothing.
    let is_possible = !rows.needs().writes && partitions.iter().all(is_comparable);
    Ok((gains && is_possible).then_some(Patching { columns, takes_whole_rows }))
}
