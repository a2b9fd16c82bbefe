//! What a transaction has read, and the files whose rows it may change.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;
use parking_lot::Mutex;

use crate::protocol::actions::Add;
use crate::skipping::{Filter, Predicate};
use crate::snapshot::{Scan, ScanFile, Snapshot};
use crate::{Error, Result};

/// A transaction shares it with the engine that runs its queries, on whatever thread that plans them.
pub struct ReadSet {
    base: Option<Snapshot>,
    /// The paths of the only files that can be candidates.
    only: Option<HashSet<String>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    filters: Vec<Filter>,
    /// Whether anything but the search for rows to change has read the table.
    has_other_reads: bool,
    /// True of every row that the statement's source can match.
    keys: Option<Predicate>,
    candidates: IndexMap<String, ScanFile>,
}

/// Batches of the files that [`ReadSet::prune`] keeps, each with the number by which [`Marks`](super::Marks) name it.
/// The files of a partition get numbers in a row.
pub struct Candidates {
    read_set: Arc<ReadSet>,
    scan: Scan,
    is_partitioned: bool,
}

impl ReadSet {
    pub(super) fn new(base: Option<Snapshot>) -> Arc<Self> {
        Arc::new(Self { base, only: None, state: Mutex::default() })
    }

    /// For the same search among some files of a later version.
    pub(crate) fn among(&self, later: &Snapshot, files: &[Arc<Add>]) -> Arc<Self> {
        let state = State { keys: self.state.lock().keys.clone(), ..State::default() };
        let only = Some(files.iter().map(|add| add.path.clone()).collect());
        Arc::new(Self { base: Some(later.clone()), only, state: state.into() })
    }

    /// The version that the transaction's queries must read. `None` if there is no table yet.
    pub fn base(&self) -> Option<&Snapshot> {
        self.base.as_ref()
    }

    /// Records that the outcome depends on the rows that pass `filter`, present and future.
    pub fn record(&self, filter: Filter) {
        self.state.lock().has_other_reads = true;
        self.push(filter);
    }

    fn push(&self, filter: Filter) {
        let filters = &mut self.state.lock().filters;
        if self.base.is_some() && !filters.iter().any(Filter::is_all) {
            filters.push(filter);
        }
    }

    /// The files that may hold a row to change, by `filter` and by the keys of the statement's source.
    /// They are recorded as read, and no others can lose rows.
    pub fn prune(self: &Arc<Self>, mut filter: Filter) -> Result<Candidates> {
        let base = self.base.as_ref().ok_or_else(|| Error::misuse("There is no table to find rows in."))?;
        if let Some(keys) = self.state.lock().keys.clone() {
            filter.predicate = Predicate::And(vec![filter.predicate, keys]);
        }
        let scan = base.scan(&filter)?;
        self.push(filter);
        Ok(Candidates { read_set: self.clone(), scan, is_partitioned: !base.definition().partition_columns.is_empty() })
    }

    pub(crate) fn narrow_to(&self, keys: Predicate) {
        self.state.lock().keys = Some(keys);
    }

    pub(crate) fn candidate(&self, number: usize) -> Result<ScanFile> {
        let file = self.state.lock().candidates.get_index(number).map(|(_, file)| file.clone());
        file.ok_or_else(|| Error::misuse("The engine marked rows of a file that pruning never gave it."))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.state.lock().filters.is_empty()
    }

    pub(crate) fn has_other_reads(&self) -> bool {
        self.state.lock().has_other_reads
    }

    pub(crate) fn filters(&self) -> Vec<Filter> {
        self.state.lock().filters.clone()
    }
}

impl Candidates {
    /// The version that the files are of.
    pub fn snapshot(&self) -> &Snapshot {
        self.scan.snapshot()
    }
}

impl Iterator for Candidates {
    type Item = Result<Vec<(usize, ScanFile)>>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut files = self.scan.next()?;
        if self.is_partitioned {
            files = [files].into_iter().chain(&mut self.scan).collect::<Result<Vec<_>>>().map(|all| all.concat());
            let table = self.scan.snapshot().definition();
            files
                .iter_mut()
                .for_each(|files| files.sort_by_cached_key(|file| table.partition_tuple(&file.add.partition_values)));
        }
        let candidates = &mut self.read_set.state.lock().candidates;
        let numbered = |file: ScanFile| (candidates.insert_full(file.add.key().into_owned(), file.clone()).0, file);
        let counts = |file: &ScanFile| self.read_set.only.as_ref().is_none_or(|paths| paths.contains(&file.add.path));
        Some(files.map(|files| files.into_iter().filter(counts).map(numbered).collect()))
    }
}
