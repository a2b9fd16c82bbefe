//! Steps 3 to 7 of a change to rows, which selective overwrites share. The module's page lists them all.

use std::collections::{BTreeSet, HashMap};

use roaring::RoaringTreemap;

use super::patching;
use super::reconciling::{FoundIn, Reconciler};
use crate::client::{Client, Found, Insert, NewRows, Queries};
use crate::data::{RowOrigin, Written};
use crate::jobs::{ChangeRows, ChangedRows, Method, check_row_count};
use crate::operations::maintenance::commit_and_compact;
use crate::protocol::Location;
use crate::protocol::actions::Add;
use crate::skipping::Filter;
use crate::snapshot::ScanFile;
use crate::transaction::{Committed, Fate, Fates, FileMarks, Marks, Reconcile, Transaction, record_identity_values};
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
    /// The top-level columns that its updates assign, if the engine can give patches.
    pub assigned: Option<Vec<String>>,
}

/// The rows that are to go. Only [`apply`] takes them out.
#[must_use]
pub(crate) struct Findings<'a> {
    whole_files: Option<Filter>,
    work: ChangeRows,
    updated: Written,
    /// The rows of each candidate file, if the driver has them all.
    found: Option<Vec<(usize, Fates)>>,
    pub matched_sources: Option<RoaringTreemap>,
    /// How many of them no source row matched.
    pub unmatched_deleted: u64,
    pub unmatched_updated: u64,
    _set_aside: SetAside<'a>,
}

/// The files in which tasks left positions and patches. They go however the attempt ends.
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
    /// Whether rows of files change one by one.
    pub fn takes_rows_out(&self) -> bool {
        self.work.files.iter().any(|(_, marks)| marks.changes_rows())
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
    let (mut rows, allows_vectors) =
        (NewRows::of(transaction, RowOrigin::Updated, true)?, allows_vectors(transaction)?);
    if let Some(assigned) = search.assigned {
        rows.patching = patching::choose(transaction, &rows, &assigned, allows_vectors)?;
        client.table.log.environment.patches.count(rows.patching.is_some());
    }
    let (whole_files, parts, updated) = match queries.find(&marks, &rows)? {
        Found::WholeFiles(filter) if search.only_deletes => (Some(filter), Vec::new(), Written::default()),
        Found::WholeFiles(_) => return Err(Error::misuse("Only a statement that just deletes can drop files whole.")),
        Found::Rows { marks: parts, written } => (None, parts, written),
    };
    let mut set_aside = SetAside(client, BTreeSet::new());
    parts.iter().try_for_each(|part| part.stored_files(&client.table.root).map(|files| set_aside.1.extend(files)))?;
    parts.into_iter().try_for_each(|part| marks.merge(part))?;
    check_row_count(marks.count(Fate::Updated), updated.rows())?;
    check_row_count(marks.count(Fate::Patched), marks.patch_rows())?;
    let patched_columns = rows.patching.map_or(Vec::new(), |patching| patching.columns);
    Ok(Findings {
        found: marks.at_hand().filter(|_| whole_files.is_none()),
        whole_files,
        updated,
        matched_sources: marks.matched_sources.take().map(|matched| matched.0),
        unmatched_deleted: marks.unmatched_deleted,
        unmatched_updated: marks.unmatched_updated,
        work: plan(transaction, marks, allows_vectors, patched_columns)?,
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

/// Steps 5 and 6: changes the rows in their files and stages that, provided that every row that went in is accounted for.
/// With it comes what can settle a conflict by rows.
pub(crate) fn apply(
    client: &Client,
    transaction: &mut Transaction,
    findings: Findings<'_>,
    data_change: bool,
) -> Result<(Removal, Option<Reconciler>)> {
    if let Some(filter) = findings.whole_files {
        let deleted = transaction.remove_files(&filter, data_change)?.map(|rows| rows as u64);
        return Ok((Removal { deleted, ..Removal::default() }, None));
    }
    let outcomes = client.jobs().change_rows(transaction, findings.work)?;
    let total = |count: fn(&ChangedRows) -> u64| outcomes.iter().map(count).sum::<u64>();
    let (deleted, moved, patched) = (total(|it| it.deleted), total(|it| it.updated), total(|it| it.patched));
    let written = total(|outcome| outcome.written.rows());
    check_row_count(moved, findings.updated.rows())?;
    check_row_count(total(|it| it.rows_in), written + total(|it| it.rows_left_by_vectors) + deleted + moved)?;
    if transaction.definition()?.properties().change_data_feed() {
        check_row_count(
            deleted + moved + 2 * patched,
            total(|it| it.written.changes.iter().map(|file| file.rows).sum()),
        )?;
    }
    let reconciler = findings.found.map(|found| reconciler(transaction, found, &outcomes)).transpose()?;
    for outcome in outcomes {
        outcome.emptied.iter().chain(&outcome.copied).for_each(|add| transaction.remove(add, data_change));
        outcome.marked.into_iter().for_each(|(before, after)| transaction.replace_vector(&before, after));
        transaction.add_written(outcome.written, data_change);
    }
    transaction.add_written(findings.updated, data_change);
    Ok((
        Removal { deleted: Some(deleted), updated: moved + patched, copied: written.saturating_sub(patched) },
        reconciler,
    ))
}

fn reconciler(transaction: &Transaction, found: Vec<(usize, Fates)>, outcomes: &[ChangedRows]) -> Result<Reconciler> {
    // These have their statistics.
    let hiding = outcomes.iter().flat_map(|it| it.marked.iter().map(|(before, _)| before).chain(&it.emptied));
    let hiding: HashMap<&str, &Add> = hiding.map(|add| (add.path.as_str(), add)).collect();
    let file = |(number, fates): (usize, Fates)| {
        let (candidate, changed) = (transaction.read_set().candidate(number)?.add, fates.changed());
        let hidden = hiding.get(candidate.path.as_str()).copied();
        let (add, found) = (hidden.unwrap_or(&candidate).clone(), &changed | fates.kept);
        Ok(FoundIn { add, found, hides: (hidden.is_some() || changed.is_empty()).then_some(changed) })
    };
    Ok(Reconciler::new(transaction.snapshot()?.version(), found.into_iter().map(file).collect::<Result<_>>()?))
}

fn allows_vectors(transaction: &Transaction) -> Result<bool> {
    let switch = match transaction.operation_name() {
        "UPDATE" => "update.deletionVectors.persistent",
        "MERGE" => "merge.deletionVectors.persistent",
        _ => "delete.deletionVectors.persistent",
    };
    Ok(transaction.definition()?.writes_deletion_vectors() && transaction.settings.flag(switch, true)?)
}

fn plan(
    transaction: &Transaction,
    marks: Marks,
    allows_vectors: bool,
    patched_columns: Vec<usize>,
) -> Result<ChangeRows> {
    let (snapshot, table, refuses_repeats) =
        (transaction.snapshot()?, transaction.definition()?, marks.refuses_repeats());
    let (numbers, marks): (Vec<usize>, Vec<FileMarks>) = marks.into_files().unzip();
    let files: Vec<ScanFile> =
        numbers.into_iter().map(|number| transaction.read_set().candidate(number)).collect::<Result<_>>()?;
    let adds = match allows_vectors {
        true => snapshot.with_statistics(&files)?,
        false => files.iter().map(|file| Add { stats: None, ..Add::clone(&file.add) }).collect(),
    };
    let clustering = snapshot.clustering_columns()?.into_iter().flatten();
    let clustering_columns = clustering.filter_map(|column| table.position(&column.logical[0])).collect();
    Ok(ChangeRows {
        files: adds.into_iter().zip(marks).collect(),
        method: Method { allows_vectors, refuses_repeats, patched_columns, clustering_columns },
        fetched: Default::default(),
    })
}

/// Step 7, and the auto-compaction that may follow new rows. `None` if nothing was staged.
pub(crate) fn commit(
    client: &Client,
    transaction: Transaction,
    reconcile: Option<&mut Reconcile>,
) -> Result<Option<Committed>> {
    client.is_worth_committing(&transaction)?.then(|| commit_and_compact(client, transaction, reconcile)).transpose()
}
