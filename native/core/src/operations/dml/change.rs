//! The order of a DELETE, UPDATE, MERGE or TRUNCATE.

use std::cell::Cell;

use roaring::RoaringTreemap;

use super::statement::{Action, Counts, Measures, Statement};
use super::steps::{self, Removal, Search};
use crate::Result;
use crate::client::{Client, Queries};
use crate::data::Written;
use crate::protocol::Options;
use crate::protocol::dependencies::check_types_stay;
use crate::protocol::evolution::{self, Casting, MergeRules};
use crate::protocol::row_rules::without_table_metadata;
use crate::protocol::schema::StructType;
use crate::snapshot::Snapshot;
use crate::transaction::{Draft, Reconcile, Transaction};

/// Runs a statement that an engine has analyzed, and again after a conflict where the settings allow.
/// `None` if the table already has the session's application version, so that nothing was done.
pub fn change_rows(client: &Client, statement: &Statement, queries: &mut dyn Queries) -> Result<Option<Counts>> {
    let with_one_source = || {
        let source = Source { rows: Cell::new(None), has_read_table: Cell::new(false) };
        // Another attempt has the same source, which is wrong if that was read from the table that has changed.
        let may_rerun = || !source.has_read_table.get();
        client.rerunning_while(may_rerun, |transaction| attempt(client, transaction, statement, queries, &source))
    };
    client.spending_app_version(&Options::default(), || client.outliving_lost_sources(with_one_source))
}

/// What a MERGE's attempts share.
struct Source {
    /// `None` until it is held.
    rows: Cell<Option<u64>>,
    has_read_table: Cell<bool>,
}

fn attempt(
    client: &Client,
    mut transaction: Transaction,
    statement: &Statement,
    queries: &mut dyn Queries,
    source: &Source,
) -> Result<Option<Counts>> {
    if !statement.begin(&mut transaction)? {
        return queries.skip().map(|()| None);
    }
    let (started, mut measures) = (client.table.now(), Measures::default());
    queries.begin(transaction.read_set())?;
    transaction.choose_layout(&Options::default())?;
    let merge = if let Statement::Merge(merge) = statement { Some(merge) } else { None };
    if let Some(merge) = merge {
        merge.evolves_with.iter().try_for_each(|assigned| evolve_schema(client, &mut transaction, assigned))?;
        transaction.gathers_partitions |= !transaction.definition()?.partition_columns.is_empty()
            && transaction.settings.flag("merge.repartitionBeforeWrite.enabled", true)?;
        measures.source_rows = source.rows.get().map_or_else(|| queries.hold_source(), Ok)?;
        source.rows.set(Some(measures.source_rows));
        source.has_read_table.set(source.has_read_table.get() || !transaction.read_set().is_empty());
    }
    let held = client.table.now();
    // Rows that no key matches matter only to NOT MATCHED BY SOURCE.
    if merge.is_some_and(|merge| merge.not_matched_by_source.is_empty()) {
        steps::narrow(&transaction, queries)?;
    }
    let has_inserts = merge.is_some_and(|merge| !merge.not_matched.is_empty());
    let records_sources = has_inserts && steps::can_record_sources(&transaction, measures.source_rows);
    let (inserted, (removal, reconciler), found) = if statement.only_inserts() && !records_sources {
        let inserted = steps::insert(&mut transaction, queries, None, false)?;
        (inserted, (Removal { deleted: Some(0), ..Removal::default() }, None), held)
    } else {
        let may_patch = statement.updates_rows() && !transaction.settings.updates_whole_rows;
        let assigned = if may_patch { queries.name_assigned_columns()? } else { None };
        let mut findings =
            steps::find(client, &transaction, queries, Search { assigned, ..search(statement, records_sources) })?;
        let (found, matched, takes_rows_out) =
            (client.table.now(), findings.matched_sources.take(), findings.takes_rows_out());
        (measures.unmatched_updated, measures.unmatched_deleted) =
            (findings.unmatched_updated, findings.unmatched_deleted);
        let inserted = match has_inserts && matched.as_ref().map_or(0, RoaringTreemap::len) < measures.source_rows {
            true => findings.fetching_during(client, &mut transaction, |it| {
                steps::insert(it, queries, matched, takes_rows_out)
            })??,
            false => Written::default(),
        };
        (inserted, steps::apply(client, &mut transaction, findings, true)?, found)
    };
    let counts = Counts { inserted: inserted.rows(), updated: removal.updated, deleted: removal.deleted };
    transaction.add_written(inserted, true);
    measures.copied_rows = removal.copied;
    measures.millis = [held - started, found - held, client.table.now() - found].map(|millis| millis.max(0));
    statement.record_metrics(&mut transaction, counts, measures);
    // Only the search has told which rows it read.
    let goes_by_rows = !(transaction.settings.conflicts_by_file || transaction.read_set().has_other_reads());
    let mut reconcile = reconciler.filter(|_| goes_by_rows).map(|mut reconciler| {
        move |transaction: &mut Transaction, latest: &Snapshot| {
            let caught_up = reconciler.catch_up(client, queries, transaction, latest);
            caught_up.inspect(|_| statement.record_metrics(transaction, counts, measures))
        }
    });
    steps::commit(client, transaction, reconcile.as_mut().map(|it| it as &mut Reconcile)).map(|_| Some(counts))
}

fn search(statement: &Statement, records_sources: bool) -> Search {
    let Statement::Merge(merge) = statement else {
        return Search { only_deletes: !matches!(statement, Statement::Update { .. }), ..Search::default() };
    };
    // Deleting a row twice is as clear as deleting it once. Any other clause could go two ways.
    let is_unambiguous = match &merge.matched[..] {
        [] => true,
        [only] => only.action == Action::Delete && only.predicate.is_none(),
        _ => false,
    };
    Search { refuses_repeats: !is_unambiguous, records_sources, ..Search::default() }
}

/// Stages the table with the columns of `assigned` that it lacks.
fn evolve_schema(client: &Client, transaction: &mut Transaction, assigned: &StructType) -> Result<()> {
    let (table, rules) =
        (transaction.definition()?, MergeRules { cast: Casting::WithinShape, widen: transaction.widening()? });
    let schema = evolution::merge(&table.schema, &without_table_metadata(assigned.clone()), rules)?;
    check_types_stay(&table.schema, &schema, &client.dependencies(table)?)?;
    transaction.define(Draft { schema, ..transaction.draft()? })
}
