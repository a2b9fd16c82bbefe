//! Steps 3 to 7 of a change to rows, which selective overwrites share. The module's page lists them all.

use std::collections::BTreeSet;

use roaring::RoaringTreemap;

use crate::client::{Client, Found, Insert, NewRows, Queries};
use crate::data::{RowOrigin, Written};
use crate::jobs::{ChangeRows, ChangedRows, check_row_count};
use crate::operations::maintenance::commit_and_compact;
use crate::protocol::Location;
use crate::protocol::actions::Add;
use crate::skipping::Filter;
use crate::snapshot::ScanFile;
use crate::transaction::{Committed, Fate, FileMarks, Marks, Transaction, record_identity_values};
use crate::{Error, Result};

/// The matches of a source of up to this many rows take the driver a few megabytes.
const MAX_RECORDED_SOURCE_ROWS: u64 = 4 << 20;

/// How a statement looks for its rows.
#[derive(Default)]
pub(crate) struct Search {
    pub refuses_repeats: bool,
    /// It updates nothing, so it may drop files whole.
    pub only_deletes: bool,
    /// The numbers of the source's rows that match are wanted.
    pub records_sources: bool,
}

/// The rows that are to go. Only [`apply`] takes them out.
#[must_use]
pub(crate) struct Findings<'a> {
    whole_files: Option<Filter>,
    work: ChangeRows,
    updated: Written,
    pub matched_sources: Option<RoaringTreemap>,
    /// How many of them no source row matched.
    pub unmatched_deleted: u64,
    pub unmatched_updated: u64,
    _set_aside: SetAside<'a>,
}

/// The files in which tasks left positions. They go however the attempt ends.
struct SetAside<'a>(&'a Client, BTreeSet<Location>);

impl Drop for SetAside<'_> {
    fn drop(&mut self) {
        self.0.jobs().discard_at(std::mem::take(&mut self.1));
    }
}

/// What [`apply`] staged.
#[derive(Clone, Copy, Default)]
pub(crate) struct Removal {
    /// `None` if whole files went and the log does not count their rows.
    pub deleted: Option<u64>,
    pub updated: u64,
    pub copied: u64,
}

impl Findings<'_> {
    /// Whether rows go from files one by one.
    pub fn takes_rows_out(&self) -> bool {
        self.work.files.iter().any(|(_, marks)| marks.loses_rows())
    }

    /// Runs `busy`, and meanwhile asks a distant store for what a small change will need next.
    pub fn fetching_during<T>(
        &mut self,
        client: &Client,
        transaction: &mut Transaction,
        busy: impl FnOnce(&mut Transaction) -> T,
    ) -> Result<T> {
        if !(client.table.storage().is_distant() && self.work.is_light(transaction.definition()?)) {
            return Ok(busy(transaction));
        }
        let (context, base, environment) =
            (client.jobs().changing(transaction)?, transaction.snapshot()?.clone(), &client.table.log.environment);
        let fetch = || environment.beside(|| base.confirm(), || self.work.fetch(&context)).1;
        let (fetched, outcome) = environment.beside(fetch, || busy(transaction));
        self.work.fetched = fetched?;
        Ok(outcome)
    }
}

/// Whether the driver can take the numbers of the matching rows of a source of this size.
pub(crate) fn can_record_sources(transaction: &Transaction, source_rows: u64) -> bool {
    source_rows <= MAX_RECORDED_SOURCE_ROWS && !transaction.settings.sets_positions_aside
}

/// Step 3, for a statement that can only concern the rows that its source matches. The engine asks the read set for
/// the candidates once it has planned its query, since its optimizer is what finds the other filters.
pub(crate) fn narrow(transaction: &Transaction, queries: &mut dyn Queries) -> Result<()> {
    queries.summarize_keys().map(|keys| keys.into_iter().for_each(|keys| transaction.read_set().narrow_to(keys)))
}

/// Step 4.
pub(crate) fn find<'a>(
    client: &'a Client,
    transaction: &Transaction,
    queries: &mut dyn Queries,
    search: Search,
) -> Result<Findings<'a>> {
    let mut marks =
        Marks::new(search.refuses_repeats, search.records_sources, transaction.settings.sets_positions_aside);
    let (whole_files, parts, updated) = match queries
        .find(&marks, &NewRows::of(transaction, RowOrigin::Updated, true)?)?
    {
        Found::WholeFiles(filter) if search.only_deletes => (Some(filter), Vec::new(), Written::default()),
        Found::WholeFiles(_) => return Err(Error::misuse("Only a statement that just deletes can drop files whole.")),
        Found::Rows { marks: parts, written } => (None, parts, written),
    };
    let mut set_aside = SetAside(client, BTreeSet::new());
    parts.iter().try_for_each(|part| part.stored_files(&client.table.root).map(|files| set_aside.1.extend(files)))?;
    parts.into_iter().try_for_each(|part| marks.merge(part))?;
    check_row_count(marks.count(Fate::Updated), updated.rows())?;
    Ok(Findings {
        whole_files,
        updated,
        matched_sources: marks.matched_sources.take().map(|matched| matched.0),
        unmatched_deleted: marks.unmatched_deleted,
        unmatched_updated: marks.unmatched_updated,
        work: plan(transaction, marks)?,
        _set_aside: set_aside,
    })
}

/// The rest of step 4: has the engine write the new rows, and returns their files for the caller to stage.
pub(crate) fn insert(
    transaction: &mut Transaction,
    queries: &mut dyn Queries,
    matched_sources: Option<RoaringTreemap>,
    takes_rows_out: bool,
) -> Result<Written> {
    let rows = NewRows::of(transaction, RowOrigin::Inserted, takes_rows_out)?;
    let inserted = queries.insert(&Insert { rows, matched_sources })?;
    check_row_count(inserted.rows, inserted.written.rows())?;
    record_identity_values(transaction, &inserted.generated, &inserted.written)?;
    Ok(inserted.written)
}

/// Steps 5 and 6: takes the rows out of their files and stages that, provided that every row that went in is accounted for.
pub(crate) fn apply(
    client: &Client,
    transaction: &mut Transaction,
    findings: Findings<'_>,
    data_change: bool,
) -> Result<Removal> {
    if let Some(filter) = findings.whole_files {
        let deleted = transaction.remove_files(&filter, data_change)?.map(|rows| rows as u64);
        return Ok(Removal { deleted, ..Removal::default() });
    }
    let outcomes = client.jobs().change_rows(transaction, findings.work)?;
    let total = |count: fn(&ChangedRows) -> u64| outcomes.iter().map(count).sum::<u64>();
    let (deleted, updated) = (total(|outcome| outcome.deleted), total(|outcome| outcome.updated));
    let (marked, copied) = (deleted + updated, total(|outcome| outcome.written.rows()));
    check_row_count(updated, findings.updated.rows())?;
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
    let refuses_repeats = marks.refuses_repeats();
    let (numbers, marks): (Vec<usize>, Vec<FileMarks>) = marks.into_files().unzip();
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
    Ok(ChangeRows {
        files: adds.into_iter().zip(marks).collect(),
        uses_vectors,
        refuses_repeats,
        fetched: Default::default(),
    })
}

/// Step 7, and the auto-compaction that may follow new rows. `None` if nothing was staged.
pub(crate) fn commit(client: &Client, transaction: Transaction) -> Result<Option<Committed>> {
    client.is_worth_committing(&transaction)?.then(|| commit_and_compact(client, transaction)).transpose()
}
