//! Steps 3 to 7 of a change to rows, which selective overwrites share. The module's page lists them all.

use roaring::RoaringTreemap;

use crate::client::{Client, Found, Insert, NewRows, Queries};
use crate::data::{RowOrigin, Written};
use crate::jobs::{ChangeRows, ChangedRows, check_row_count};
use crate::operations::maintenance::commit_and_compact;
use crate::protocol::actions::Add;
use crate::skipping::Filter;
use crate::snapshot::ScanFile;
use crate::transaction::{Committed, Going, Marks, Transaction, record_identity_values};
use crate::{Error, Result};

/// How a statement looks for its rows.
pub(crate) struct Search {
    /// Only rows that the source matches can change.
    pub by_keys: bool,
    pub refuses_repeats: bool,
    /// It updates nothing, so it may drop files whole.
    pub only_deletes: bool,
}

/// The rows that are to go. Only [`apply`] takes them out.
#[must_use]
pub(crate) struct Findings {
    whole_files: Option<Filter>,
    pub marks: Marks,
    updated: Written,
}

/// What [`apply`] staged.
#[derive(Clone, Copy, Default)]
pub(crate) struct Removal {
    /// `None` if whole files went and the log does not count their rows.
    pub deleted: Option<u64>,
    pub updated: u64,
    pub copied: u64,
}

impl Findings {
    /// Whether rows go from files one by one.
    pub fn takes_rows_out(&self) -> bool {
        self.marks.deleted() + self.marks.updated() > 0
    }
}

/// Steps 3 and 4. The engine asks the read set for the candidates once it has planned its query, since
/// its optimizer is what finds the filters.
pub(crate) fn find(transaction: &Transaction, queries: &mut dyn Queries, search: Search) -> Result<Findings> {
    if search.by_keys
        && let Some(keys) = queries.summarize_keys()?
    {
        transaction.read_set().narrow_to(keys);
    }
    let mut marks = Marks::new(search.refuses_repeats);
    match queries.find(&marks, &NewRows::of(transaction, RowOrigin::Updated, true)?)? {
        Found::WholeFiles(filter) if search.only_deletes => {
            Ok(Findings { whole_files: Some(filter), marks, updated: Written::default() })
        }
        Found::WholeFiles(_) => Err(Error::misuse("Only a statement that just deletes can drop files whole.")),
        Found::Rows { marks: parts, written } => {
            parts.into_iter().try_for_each(|part| marks.merge(part))?;
            check_row_count(marks.updated(), written.rows())?;
            Ok(Findings { whole_files: None, marks, updated: written })
        }
    }
}

/// The rest of step 4: has the engine write the new rows, and returns their files for the caller to stage.
pub(crate) fn insert(
    transaction: &mut Transaction,
    queries: &mut dyn Queries,
    matched_sources: RoaringTreemap,
    takes_rows_out: bool,
    optimizes_layout: bool,
) -> Result<Written> {
    let rows = NewRows::of(transaction, RowOrigin::Inserted, takes_rows_out)?;
    let inserted = queries.insert(&Insert { rows, matched_sources, optimizes_layout })?;
    check_row_count(inserted.rows, inserted.written.rows())?;
    record_identity_values(transaction, &inserted.generated, &inserted.written)?;
    Ok(inserted.written)
}

/// Steps 5 and 6: takes the rows out of their files and stages that, provided that every row that went in is accounted for.
pub(crate) fn apply(
    client: &Client,
    transaction: &mut Transaction,
    findings: Findings,
    data_change: bool,
) -> Result<Removal> {
    if let Some(filter) = findings.whole_files {
        let deleted = transaction.remove_files(&filter, data_change)?.map(|rows| rows as u64);
        return Ok(Removal { deleted, ..Removal::default() });
    }
    let (deleted, updated) = (findings.marks.deleted(), findings.marks.updated());
    let outcomes = client.jobs().change_rows(transaction, plan(transaction, findings.marks)?)?;
    let total = |count: fn(&ChangedRows) -> u64| outcomes.iter().map(count).sum::<u64>();
    let (marked, copied) = (deleted + updated, total(|outcome| outcome.written.rows()));
    check_row_count(total(|outcome| outcome.rows_in), copied + total(|outcome| outcome.rows_left_by_vectors) + marked)?;
    if transaction.definition()?.properties().change_data_feed() {
        check_row_count(marked, total(|outcome| outcome.written.changes.iter().map(|file| file.rows).sum()))?;
    }
    for outcome in outcomes {
        outcome.removed.iter().for_each(|add| transaction.remove(add, data_change));
        outcome.marked.into_iter().for_each(|(before, after)| transaction.replace_vector(&before, after));
        transaction.add_written(outcome.written, data_change);
    }
    transaction.add_written(findings.updated, data_change);
    Ok(Removal { deleted: Some(deleted), updated, copied })
}

/// Chooses between deletion vectors and copies.
fn plan(transaction: &Transaction, marks: Marks) -> Result<ChangeRows> {
    let (numbers, going): (Vec<usize>, Vec<Going>) = marks.into_going().unzip();
    let files: Vec<ScanFile> =
        numbers.into_iter().map(|number| transaction.read_set().candidate(number)).collect::<Result<_>>()?;
    let switch = match transaction.operation_name() {
        "UPDATE" => "update.deletionVectors.persistent",
        "MERGE" => "merge.deletionVectors.persistent",
        _ => "delete.deletionVectors.persistent",
    };
    let uses_vectors =
        transaction.definition()?.writes_deletion_vectors() && transaction.settings.flag(switch, true)?;
    let adds = match uses_vectors {
        true => transaction.snapshot()?.with_statistics(&files)?,
        false => files.iter().map(|file| Add { stats: None, ..Add::clone(&file.add) }).collect(),
    };
    Ok(ChangeRows { files: adds.into_iter().zip(going).collect(), uses_vectors })
}

/// Step 7, and the auto-compaction that may follow new rows. `None` if nothing was staged.
pub(crate) fn commit(client: &Client, transaction: Transaction) -> Result<Option<Committed>> {
    client.is_worth_committing(&transaction)?.then(|| commit_and_compact(client, transaction)).transpose()
}
