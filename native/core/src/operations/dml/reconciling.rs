//! Lets a change to rows commit after others have changed the same files, if they left its rows alone.
//!
//! The statement is ordered after them. It would have had the same outcome there if every row that its search
//! found is still in the table, and no row that came since would have been found. A row that it did not find
//! had no part in the outcome, so that one may have gone.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use roaring::RoaringTreemap;

use crate::Result;
use crate::client::{Client, Queries};
use crate::data::deletion_vector::{self, VectorWriter};
use crate::data::{FileKind, FileReader, Layout};
use crate::jobs::{rows_of, total_size, with_vector};
use crate::operations::maintenance::MOVED_ROWS_TAG;
use crate::protocol::actions::{Add, Remove, file_key};
use crate::skipping::statistics::row_count;
use crate::skipping::{Filter, RowFilter};
use crate::snapshot::{Snapshot, matching_files};
use crate::transaction::{Transaction, Winner};

/// Up to this many bytes of new files are read sooner than an engine starts a job.
const MAX_SCANNED_BYTES: i64 = 16 << 20;
/// Those that only ever add to a deletion vector. RESTORE, for one, does not.
const DELETING_OPERATIONS: [&str; 4] = ["DELETE", "UPDATE", "MERGE", "WRITE"];

/// A file in which the search found rows.
pub(super) struct FoundIn {
    /// As the last commit that was looked at left it.
    pub add: Add,
    pub found: RoaringTreemap,
    /// Those of them that the statement hides. `None` if it made a copy of the file, which holds all the other rows too.
    pub hides: Option<RoaringTreemap>,
}

pub(crate) struct Reconciler {
    /// The last version that was looked at.
    version: i64,
    /// By the key of their paths, as are the next.
    files: BTreeMap<String, FoundIn>,
    /// Files that may have rows which the search has not seen.
    unseen: BTreeMap<String, Arc<Add>>,
    /// The paths of the files whose vectors or removals are staged.
    staged: HashSet<String>,
    is_staged_outdated: bool,
}

fn key(path: &str) -> String {
    file_key(path, None).into_owned()
}

fn hidden_in(add: &Add, transaction: &Transaction) -> Result<RoaringTreemap> {
    deletion_vector::read(add.deletion_vector.as_deref(), transaction.table.storage(), &transaction.table.root)
}

impl FoundIn {
    fn hides_rows(&self) -> bool {
        self.hides.as_ref().is_some_and(|rows| !rows.is_empty())
    }
}

impl Reconciler {
    pub(super) fn new(version: i64, files: Vec<FoundIn>) -> Self {
        let staged = files.iter().filter(|file| file.hides_rows()).map(|file| file.add.path.clone()).collect();
        let files = files.into_iter().map(|file| (key(&file.add.path), file)).collect();
        Self { version, files, unseen: BTreeMap::new(), staged, is_staged_outdated: false }
    }

    /// See [`Reconcile`](crate::transaction::Reconcile).
    pub fn catch_up(
        &mut self,
        client: &Client,
        queries: &mut dyn Queries,
        transaction: &mut Transaction,
        latest: &Snapshot,
    ) -> Result<bool> {
        let missed = self.version + 1..=latest.version();
        for (version, actions) in missed.clone().zip(client.table.log.read_commits(missed)) {
            if !self.follow(client, transaction, &Winner::new(String::new(), version, actions?))? {
                return Ok(false);
            }
        }
        self.version = self.version.max(latest.version());
        if std::mem::take(&mut self.is_staged_outdated) && !self.stage_again(client, transaction)? {
            return Ok(false);
        }
        let suspects = suspects(client, transaction, std::mem::take(&mut self.unseen).into_values().collect())?;
        Ok(suspects.is_empty() || !queries.may_find_among(&transaction.read_set().among(latest, &suspects))?)
    }

    /// Notes what a commit did to files. False if it took rows that were found where they cannot be followed.
    fn follow(&mut self, client: &Client, transaction: &Transaction, winner: &Winner) -> Result<bool> {
        let mut removed: BTreeMap<String, &Remove> = winner.removes.iter().map(|it| (key(&it.path), &**it)).collect();
        let only_deletes = winner.info.text("operation").is_some_and(|name| DELETING_OPERATIONS.contains(&name));
        let mut fresh = Vec::new();
        for add in &winner.adds {
            let path = key(&add.path);
            let is_known = self.files.contains_key(&path) || self.unseen.contains_key(&path);
            let is_same_file = match removed.remove(&path) {
                Some(before)
                    if only_deletes
                        && add.deleted_rows() >= before.deletion_vector.as_ref().map_or(0, |it| it.cardinality) =>
                {
                    true
                }
                Some(_) => false,
                None if is_known => !add.data_change,
                None => {
                    fresh.push((path, add));
                    continue;
                }
            };
            match self.files.get_mut(&path) {
                Some(file) if is_same_file && (file.hides.is_some() || file.add.key() == add.key()) => {
                    (file.add, self.is_staged_outdated) = (Add::clone(add), true);
                }
                Some(_) => return Ok(false),
                None if is_same_file && !is_known => {}
                None => _ = self.unseen.insert(path, add.clone()),
            }
        }
        let moved =
            removed.iter().filter_map(|(path, remove)| self.unseen.remove(path).filter(|_| !remove.data_change));
        let moves_unseen_rows = !suspects(client, transaction, moved.collect())?.is_empty();
        let is_news = |add: &Add| moves_unseen_rows || (add.data_change && !winner.may_come_after(transaction));
        self.unseen.extend(fresh.into_iter().filter(|(_, add)| is_news(add)).map(|(path, add)| (path, add.clone())));
        let takes_found_rows = removed.keys().any(|path| self.files.contains_key(path));
        Ok(!winner.changes_definition() && (!takes_found_rows || self.follow_compaction(transaction, winner)?))
    }

    /// A compaction of Ochre's keeps rows in order, and says how many came from each file.
    fn follow_compaction(&mut self, transaction: &Transaction, winner: &Winner) -> Result<bool> {
        let moved = winner
            .info
            .entry("tags", MOVED_ROWS_TAG)
            .and_then(|tag| tag.split(',').map(|rows| rows.parse().ok()).collect());
        let rows_of = |add: &Arc<Add>| u64::try_from(row_count(add.stats.as_ref()?.as_bytes())?).ok();
        let (Some(moved), Some(written)): (Option<Vec<u64>>, Option<Vec<u64>>) =
            (moved, winner.adds.iter().map(rows_of).collect())
        else {
            return Ok(false);
        };
        // Where each file's rows begin among all that were moved, and then where they end.
        let starts = |counts: &[u64]| {
            let ends = counts.iter().scan(0u64, |sum, rows| {
                *sum = sum.saturating_add(*rows);
                Some(*sum)
            });
            [0].into_iter().chain(ends).collect::<Vec<u64>>()
        };
        let (old_starts, new_starts) = (starts(&moved), starts(&written));
        if moved.len() != winner.removes.len() || old_starts.last() != new_starts.last() {
            return Ok(false);
        }
        for (remove, range) in winner.removes.iter().zip(old_starts.windows(2)) {
            let Some(old) = self.files.remove(&key(&remove.path)) else { continue };
            let hidden = hidden_in(&old.add, transaction)?;
            let (Some(hides), true) = (&old.hides, remove.key() == old.add.key() && hidden.is_disjoint(&old.found))
            else {
                return Ok(false);
            };
            let (mut passed, mut hidden) = (0, hidden.iter().peekable());
            for position in &old.found {
                passed += std::iter::from_fn(|| hidden.next_if(|gone| *gone < position)).count() as u64;
                let among_all = range[0].saturating_add(position - passed);
                if among_all >= range[1] {
                    return Ok(false);
                }
                let at = new_starts.partition_point(|start| *start <= among_all) - 1;
                let (add, position_now) = (&winner.adds[at], among_all - new_starts[at]);
                let empty =
                    || FoundIn { add: Add::clone(add), found: Default::default(), hides: Some(Default::default()) };
                let new = self.files.entry(key(&add.path)).or_insert_with(empty);
                new.found.insert(position_now);
                new.hides
                    .iter_mut()
                    .filter(|_| hides.contains(position))
                    .for_each(|rows| _ = rows.insert(position_now));
            }
        }
        self.is_staged_outdated = true;
        Ok(true)
    }

    /// Stages vectors that hide both the statement's rows and the winners'. False if some row is both.
    fn stage_again(&mut self, client: &Client, transaction: &mut Transaction) -> Result<bool> {
        let (table, layout) =
            (&client.table, Layout::new(client.jobs().changing(transaction)?.writing()?, FileKind::MovedRows)?);
        let (storage, files) = (table.storage(), self.files.values().filter(|file| file.hides.is_some()));
        let read = |file: &FoundIn| deletion_vector::read(file.add.deletion_vector.as_deref(), storage, &table.root);
        let hidden = table.log.environment.map(storage.threads_for_requests(self.files.len()), files.clone(), read)?;
        if files.clone().zip(&hidden).any(|(file, hidden)| !hidden.is_disjoint(&file.found)) {
            return Ok(false);
        }
        transaction.unstage(&std::mem::take(&mut self.staged));
        let mut vectors = VectorWriter::new(storage, &table.root);
        for (file, mut gone) in files.zip(hidden).filter(|(file, _)| file.hides_rows()) {
            file.hides.iter().for_each(|rows| gone |= rows);
            match rows_of(&layout, &file.add, &gone)? {
                rows if rows == gone.len() => transaction.remove(&file.add, true),
                rows => transaction
                    .replace_vector(&file.add, with_vector(&layout.target, &mut vectors, &file.add, &gone, rows)?),
            }
            self.staged.insert(file.add.path.clone());
        }
        vectors.finish().map(|()| true)
    }
}

/// Those of the files that only the engine can clear, since neither their statistics nor their rows rule out what the core knows of the search.
fn suspects(client: &Client, transaction: &Transaction, files: Vec<Arc<Add>>) -> Result<Vec<Arc<Add>>> {
    if files.is_empty() {
        return Ok(files);
    }
    let mut suspects = BTreeMap::new();
    for filter in transaction.read_set().filters() {
        let matching = matching_files(&client.table.log, transaction.snapshot()?.definition(), &filter, files.clone())?;
        let is_small = total_size(matching.iter().map(|add| &**add)) <= MAX_SCANNED_BYTES;
        for add in matching {
            if !is_small || has_passing_row(client, transaction, &filter, &add)? {
                suspects.insert(add.path.clone(), add);
            }
        }
    }
    Ok(suspects.into_values().collect())
}

fn has_passing_row(client: &Client, transaction: &Transaction, filter: &Filter, add: &Add) -> Result<bool> {
    let layout = Layout::new(client.jobs().rewriting(transaction)?.reading()?, FileKind::NewRows)?;
    let test = RowFilter::generous(&filter.predicate, &layout.target.definition, |_| true)?;
    let tested = test.columns().iter().map(|column| &column.physical[0]);
    for rows in FileReader::open(&layout, add)?.decoding_only(tested).read_live()? {
        if test.passing(&rows?.0)?.count_set_bits() > 0 {
            return Ok(true);
        }
    }
    Ok(false)
}
