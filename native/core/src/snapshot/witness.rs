//! The last commits that this process made or read, by which it notices that one was replaced.
//! A writer without conditional puts does that, and the rows of the first commit are then lost.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::replay::State;
use super::{Snapshot, Table};
use crate::error::optional;
use crate::log::{Fingerprint, Listing, Totals, names};
use crate::storage::FileInfo;
use crate::{Error, ErrorClass, ErrorKind, Result};

/// Writers race for the newest versions, so only those are watched. Each makes a listing longer.
pub(super) const WATCHED_VERSIONS: i64 = 16;
const JUST_NOW_MILLIS: i64 = 1000;
/// Until then, the writer of a version may still be at work on its checkpoint.
const CHECKPOINT_GRACE_MILLIS: i64 = 5000;
const BYTES_PER_COMMIT: usize = 512;
const OVERWRITTEN: ErrorClass = ErrorClass::OCHRE_COMMIT_OVERWRITTEN;

pub(super) struct SeenCommit {
    pub fingerprint: Fingerprint,
    /// As it was listed before it was read. `None` for a commit of ours that no listing has shown.
    pub file: Option<FileInfo>,
}

pub(super) type SeenCommits = BTreeMap<i64, Arc<SeenCommit>>;

#[derive(Default)]
struct Witness {
    table_id: String,
    commits: SeenCommits,
    /// The newest commit of ours whose totals are known.
    own_totals: Option<(i64, Fingerprint, Totals)>,
    /// A replaced version of which no caller has been told.
    untold: Option<i64>,
    /// The version that the store was last found to have, and when it was asked.
    confirmed: Option<(i64, i64)>,
    /// The newest version that is known to have a checkpoint, or for which this process called for one.
    checkpointed: i64,
    /// The oldest version that had a file when the whole log was last listed.
    log_start: Option<i64>,
    /// Whether the last listing showed statements that wait for their turn.
    has_queue: bool,
}

impl Witness {
    fn turn_to(&mut self, table_id: &str) {
        if self.table_id != table_id {
            *self = Self { table_id: table_id.into(), ..Self::default() };
        }
    }

    fn note_replaced(&mut self, version: i64) {
        self.own_totals = None;
        self.untold = Some(self.untold.map_or(version, |earlier| earlier.min(version)));
    }
}

thread_local! {
    static IS_UNHEARD: Cell<bool> = const { Cell::new(false) };
}

/// Runs work whose failure is only a warning. It leaves a replaced commit for a statement to report,
/// also where it goes through an engine that calls back in on this thread.
pub(crate) fn unheard<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_UNHEARD.set(self.0);
        }
    }
    let _restore = Restore(IS_UNHEARD.replace(true));
    work()
}

impl Table {
    /// It has a key of its own, so that it outlives [`Table::forget`].
    fn witness_key(&self) -> (u64, String) {
        self.log.cache_key("witness")
    }

    fn witness(&self) -> Option<Arc<Mutex<Witness>>> {
        self.log.environment.cache.get(&self.witness_key())
    }

    fn witness_or_new(&self) -> Arc<Mutex<Witness>> {
        static CREATION: Mutex<()> = Mutex::new(());
        let _one_at_a_time = CREATION.lock();
        self.witness().unwrap_or_else(|| {
            let witness = Arc::<Mutex<Witness>>::default();
            self.log.environment.cache.insert(self.witness_key(), witness.clone(), BYTES_PER_COMMIT);
            witness
        })
    }

    /// Also tells the cache what the rest takes.
    fn drop_old_commits(&self, witness: &mut Witness) {
        let newest = witness.commits.keys().next_back().copied().unwrap_or(0);
        witness.commits.retain(|version, _| *version > newest - WATCHED_VERSIONS);
        self.log.environment.cache.resize(&self.witness_key(), witness.commits.len().max(1) * BYTES_PER_COMMIT);
    }

    pub(super) fn seen_commits(&self) -> SeenCommits {
        self.witness().map(|witness| witness.lock().commits.clone()).unwrap_or_default()
    }

    /// The newest version that this process has made or read.
    pub(crate) fn newest_seen_version(&self) -> Option<i64> {
        self.witness()?.lock().commits.keys().next_back().copied()
    }

    /// As of the last look at the log. It makes no request.
    pub(crate) fn has_queue(&self) -> bool {
        self.witness().is_some_and(|witness| witness.lock().has_queue)
    }

    pub(super) fn known_log_start(&self) -> Option<i64> {
        self.witness()?.lock().log_start
    }

    pub(super) fn note_log_start(&self, version: Option<i64>) {
        self.witness().into_iter().for_each(|witness| witness.lock().log_start = version);
    }

    pub(crate) fn note_own_commit(&self, table_id: &str, version: i64, commit: &Fingerprint, totals: Option<Totals>) {
        let witness = self.witness_or_new();
        let mut witness = witness.lock();
        witness.turn_to(table_id);
        let own = Arc::new(SeenCommit { fingerprint: commit.clone(), file: None });
        if let Some(totals) = totals {
            witness.own_totals = Some((version, commit.clone(), totals));
        }
        // Another thread may have read the version first.
        if commit.is_replaced_by(&witness.commits.entry(version).or_insert(own).fingerprint) {
            witness.note_replaced(version);
        }
        self.drop_old_commits(&mut witness);
    }

    /// Compares what was `seen` before `listing` was taken with what is there now, and watches the
    /// commits of `latest` from here on.
    pub(super) fn review_commits(
        &self,
        seen: &SeenCommits,
        listing: &Listing,
        latest: Option<&State>,
        listed_at: i64,
    ) -> Result<()> {
        let Some(latest) = latest else {
            self.log.environment.cache.remove(&self.witness_key());
            return Ok(());
        };
        let mut reviewed = Vec::new();
        for (version, before) in seen {
            reviewed.push((*version, before, self.commit_now(*version, before, listing, latest)?));
        }
        let witness = self.witness_or_new();
        let mut witness = witness.lock();
        let table_id = &latest.definition.metadata.id;
        // Under another id it is a new table, unless some commit of the old one is still there.
        if reviewed.iter().any(|(_, before, now)| now.as_ref().is_some_and(|now| now.fingerprint == before.fingerprint))
        {
            witness.table_id.clone_from(table_id);
        }
        witness.turn_to(table_id);
        for (version, before, now) in reviewed {
            // Of two threads that find the same change, one reports it.
            if witness.commits.get(&version).is_none_or(|current| current.fingerprint != before.fingerprint) {
                continue;
            }
            if now.as_ref().is_some_and(|now| before.fingerprint.is_replaced_by(&now.fingerprint)) {
                witness.note_replaced(version);
            }
            match now {
                Some(now) => witness.commits.insert(version, now),
                None => witness.commits.remove(&version),
            };
        }
        for (version, commit) in &latest.commits {
            witness.commits.entry(*version).or_insert_with(|| commit.clone());
        }
        witness.confirmed = Some((latest.version, listed_at));
        let checkpoints = listing
            .checkpoints
            .iter()
            .map(|checkpoint| checkpoint.version)
            .chain(latest.files.checkpoint)
            .chain(listing.hinted_checkpoint);
        witness.has_queue = listing.has_queue;
        witness.checkpointed = checkpoints.fold(witness.checkpointed, i64::max);
        self.drop_old_commits(&mut witness);
        Ok(())
    }

    /// Reads the commit only if its file has changed and replay has not just read it.
    fn commit_now(
        &self,
        version: i64,
        before: &Arc<SeenCommit>,
        listing: &Listing,
        latest: &State,
    ) -> Result<Option<Arc<SeenCommit>>> {
        let Some(file) = listing.commits.get(&version) else { return Ok(None) };
        let mut known = [before].into_iter().chain(latest.commits.get(&version));
        if let Some(commit) = known.find(|commit| commit.file.iter().any(|seen| self.log.is_same_file(seen, file))) {
            return Ok(Some(commit.clone()));
        }
        match self.log.read_listed_commit(version, file) {
            Ok((_, fingerprint)) => Ok(Some(Arc::new(SeenCommit { fingerprint, file: Some(file.clone()) }))),
            // The latest version does not need it, or it would not have been built.
            Err(error) if error.is_damage() => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Fails once for each time that a commit was found replaced.
    pub(super) fn report_replaced_commit(&self) -> Result<()> {
        if IS_UNHEARD.get() {
            return Ok(());
        }
        let untold = self.witness().and_then(|witness| witness.lock().untold.take());
        untold.map_or(Ok(()), |version| Err(self.overwritten(version)))
    }

    fn overwritten(&self, version: i64) -> Error {
        let message = format!(
            "Version {version} of {} is no longer the commit that this process made or read: another writer has \
             replaced {}, and the first commit's changes are lost. Stop every writer that lacks conditional puts. \
             `ochre doctor` lists the data files that no commit names. Statements from here on use the log as it is.",
            self.root,
            names::commit(version)
        );
        Error::new(ErrorKind::Corrupt, OVERWRITTEN, message)
    }
}

impl Snapshot {
    /// That of this version's commit, if it was read. It is empty if the commit has none.
    pub(crate) fn txn_id(&self) -> Option<&str> {
        Some(self.state.commits.get(&self.version())?.fingerprint.txn_id.as_deref().unwrap_or_default())
    }

    /// The totals that this process worked out when it committed this version.
    pub(super) fn own_totals(&self) -> Option<Totals> {
        let (version, commit, totals) = self.table.witness()?.lock().own_totals.clone()?;
        (version == self.version() && self.state.commits.get(&version)?.fingerprint == commit).then_some(totals)
    }

    /// Fails if this version's commit, read again, is another.
    pub(super) fn check_commit_is_unchanged(&self) -> Result<()> {
        let Some(before) = self.state.commits.get(&self.version()) else { return Ok(()) };
        match optional(self.table.log.read_commit_as_it_is(self.version()))? {
            Some((_, now)) if before.fingerprint.is_replaced_by(&now) => Err(self.table.overwritten(self.version())),
            _ => Ok(()),
        }
    }

    /// Fails if this version stands on a commit that has since been found replaced. It makes no request.
    pub(crate) fn check_no_commit_was_found_replaced(&self) -> Result<()> {
        let now = self.table.seen_commits();
        let replaced = self.state.commits.iter().find(|(version, before)| {
            now.get(version).is_some_and(|now| before.fingerprint.is_replaced_by(&now.fingerprint))
        });
        replaced.map_or(Ok(()), |(version, _)| Err(self.table.overwritten(*version)))
    }

    /// Whether the store was found to have this version just now. It makes no request.
    pub(crate) fn was_just_confirmed(&self) -> bool {
        let is_recent = |(version, at): (i64, i64)| {
            version == self.version() && (0..JUST_NOW_MILLIS).contains(&(self.table.now() - at))
        };
        self.table.witness().is_some_and(|witness| {
            let witness = witness.lock();
            witness.table_id == self.definition().metadata.id && witness.confirmed.is_some_and(is_recent)
        })
    }

    /// Asks the store whether it still has this version, so that a commit which follows soon need not wait to.
    pub(crate) fn confirm(&self) {
        let asked_at = self.table.now();
        // The commit asks again, and reports what is wrong.
        if let (Ok(()), Some(witness)) = (self.check_still_exists(), self.table.witness()) {
            witness.lock().confirmed = Some((self.version(), asked_at));
        }
    }

    /// Whether the commit after this version is to get a checkpoint, given that every `interval`th does. It also
    /// gets one in place of the last, if the writer of that ended too soon.
    pub(crate) fn claim_next_checkpoint(&self, interval: i64) -> bool {
        let (next, witness) = (self.version() + 1, self.table.witness_or_new());
        let last_due = next - next % interval;
        let since = self.state.commits.range(last_due..).find_map(|(_, commit)| commit.file.as_ref());
        let is_overdue = since.is_some_and(|file| self.table.now() - file.modified > CHECKPOINT_GRACE_MILLIS);
        let checkpointed = &mut witness.lock().checkpointed;
        let is_due =
            next == last_due || (is_overdue && last_due > self.state.files.checkpoint.unwrap_or(0).max(*checkpointed));
        *checkpointed = if is_due { next } else { *checkpointed };
        is_due
    }

    /// Fails unless a commit may follow this version.
    pub(crate) fn check_can_be_built_on(&self) -> Result<()> {
        self.check_still_exists().inspect_err(|error| {
            if error.class == OVERWRITTEN {
                // This statement tells of it, so the next need not.
                let _ = self.table.try_latest();
            }
        })
    }
}
