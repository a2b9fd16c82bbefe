//! The order of a DELETE, UPDATE, MERGE or TRUNCATE.

use super::statement::{Action, Counts, Measures, Statement};
use super::steps::{self, Search};
use crate::Result;
use crate::client::{Client, Queries};
use crate::protocol::Options;
use crate::protocol::dependencies::check_types_stay;
use crate::protocol::evolution::{self, Casting, MergeRules};
use crate::protocol::row_rules::without_table_metadata;
use crate::protocol::schema::StructType;
use crate::transaction::{Draft, Transaction};

/// Runs a statement that an engine has analyzed, and again after a conflict where the settings allow.
/// `None` if the table already has the session's application version, so that nothing was done.
pub fn change_rows(client: &Client, statement: &Statement, queries: &mut dyn Queries) -> Result<Option<Counts>> {
    let (mut source_rows, may_rerun) = (None, std::cell::Cell::new(true));
    let attempt = |mut transaction: Transaction| {
        if !statement.begin(&mut transaction)? {
            return queries.skip().map(|()| None);
        }
        let (started, mut measures) = (client.table.now(), Measures::default());
        queries.begin(transaction.read_set())?;
        if let Statement::Merge(merge) = statement {
            merge.evolves_with.iter().try_for_each(|assigned| evolve_schema(client, &mut transaction, assigned))?;
            measures.source_rows = *match &mut source_rows {
                Some(rows) => rows,
                unheld => unheld.insert(queries.hold_source()?),
            };
            // Another attempt has the same source, which is wrong if that was read from the table that has changed.
            may_rerun.set(may_rerun.get() && transaction.read_set().is_empty());
        }
        let held = client.table.now();
        let findings = steps::find(&transaction, queries, search(statement))?;
        let (found, marks) = (client.table.now(), &findings.marks);
        (measures.unmatched_updated, measures.unmatched_deleted) = (marks.unmatched_updated, marks.unmatched_deleted);
        let has_inserts = matches!(statement, Statement::Merge(merge) if !merge.not_matched.is_empty());
        let inserted = match has_inserts && marks.matched_sources.0.len() < measures.source_rows {
            true => steps::insert(
                &mut transaction,
                queries,
                marks.matched_sources.0.clone(),
                findings.takes_rows_out(),
                false,
            )?,
            false => Default::default(),
        };
        let removal = steps::apply(client, &mut transaction, findings, true)?;
        let counts = Counts { inserted: inserted.rows(), updated: removal.updated, deleted: removal.deleted };
        transaction.add_written(inserted, true);
        measures.copied_rows = removal.copied;
        measures.millis = [held - started, found - held, client.table.now() - found].map(|millis| millis.max(0));
        statement.record_metrics(&mut transaction, counts, measures);
        steps::commit(client, transaction).map(|_| Some(counts))
    };
    client.spending_app_version(&Options::default(), || client.rerunning_while(|| may_rerun.get(), attempt))
}

fn search(statement: &Statement) -> Search {
    let Statement::Merge(merge) = statement else {
        return Search {
            by_keys: false,
            refuses_repeats: false,
            only_deletes: !matches!(statement, Statement::Update { .. }),
        };
    };
    // Deleting a row twice is as clear as deleting it once. Any other clause could go two ways.
    let is_unambiguous = match &merge.matched[..] {
        [] => true,
        [only] => only.action == Action::Delete && only.predicate.is_none(),
        _ => false,
    };
    // Rows that no key matches matter only to NOT MATCHED BY SOURCE.
    Search { by_keys: merge.not_matched_by_source.is_empty(), refuses_repeats: !is_unambiguous, only_deletes: false }
}

/// Stages the table with the columns of `assigned` that it lacks.
fn evolve_schema(client: &Client, transaction: &mut Transaction, assigned: &StructType) -> Result<()> {
    let (table, rules) =
        (transaction.definition()?, MergeRules { cast: Casting::WithinShape, widen: transaction.widening()? });
    let schema = evolution::merge(&table.schema, &without_table_metadata(assigned.clone()), rules)?;
    check_types_stay(&table.schema, &schema, &client.dependencies(table)?)?;
    transaction.define(Draft { schema, ..transaction.draft()? })
}
