//! A table's handle, and the snapshots of it that are cached.

use std::sync::Arc;

use super::Snapshot;
use super::replay::State;
use super::witness::SeenCommit;
use crate::data::{DEFAULT_TASK_BYTES, FileOptions, Target};
use crate::environment::Environment;
use crate::log::catalog::Catalog;
use crate::log::{CatalogCommitter, Listing, Log, names};
use crate::protocol::actions::PartitionValues;
use crate::protocol::features::Feature;
use crate::protocol::{Definition, Location, partition};
use crate::storage::{LocalStorage, Storage};
use crate::{Error, ErrorClass, ErrorKind, Result};

/// How many versions stay at hand for queries that were planned a few commits ago, or travel in time.
const RECENT_VERSIONS: usize = 4;
const MAX_LISTINGS: usize = 4;

/// A place where a table is or may be. Making one reads nothing.
#[derive(Clone)]
pub struct Table {
    /// The directory that holds the data files and the log.
    pub root: Location,
    /// Its commits and checkpoints, its store and its environment.
    pub log: Log,
}

/// The latest known version first, then others by how recently they were loaded.
struct Recent(Vec<Arc<State>>);

impl Table {
    /// A table in any store. Nothing is read yet. Tables with one environment share its cache.
    pub fn new(environment: Arc<Environment>, storage: Arc<dyn Storage>, root: Location) -> Self {
        Self { log: Log::new(environment, storage, &root), root }
    }

    /// The table on local disk that a path or a `file:` URL names, with a cache of its own. The path may be relative.
    pub fn open(name: &str) -> Result<Self> {
        Self::open_in(Environment::system(), name)
    }

    /// The same, with the cache and the host of `environment`.
    pub fn open_in(environment: Arc<Environment>, name: &str) -> Result<Self> {
        let root = if name.starts_with("file:/") || name.contains("://") {
            Location::new(name)
        } else {
            let path =
                std::path::absolute(name).map_err(|cause| Error::misuse(format!("'{name}' is no path: {cause}.")))?;
            Location::new(&format!("file://{}", path.display()))
        };
        Ok(Self::new(environment, Arc::new(LocalStorage::default()), root))
    }

    /// The same place as the table of a catalog, which then decides what its versions are.
    pub fn managed_by(mut self, catalog: Arc<dyn Catalog>) -> Self {
        self.log.committer = Arc::new(CatalogCommitter::new(&self.log.environment, catalog));
        self
    }

    pub(crate) fn without_catalog(&self) -> Self {
        let plain = Log::new(self.log.environment.clone(), self.log.storage.clone(), &self.root);
        Self { log: Log { log_store: self.log.log_store.clone(), ..plain }, root: self.root.clone() }
    }

    pub(crate) fn now(&self) -> i64 {
        self.log.environment.host.now_millis()
    }

    /// For reading and writing this table's files in this process, with no engine to help.
    pub fn target(&self, definition: Arc<Definition>, options: FileOptions) -> Target {
        let (environment, storage) = (self.log.environment.clone(), self.log.storage.clone());
        Target {
            environment,
            storage,
            root: self.root.clone(),
            definition,
            options,
            engine_files: None,
            task: 0,
            memory: DEFAULT_TASK_BYTES,
            threads: 1,
        }
    }

    /// The store that holds the log and the data.
    pub fn storage(&self) -> &dyn Storage {
        &*self.log.storage
    }

    /// The latest version, or `None` if there is no table here. With the table cached, this is one
    /// listing and a read of each new commit. It fails once after a commit that this process made or
    /// read was replaced.
    pub fn try_latest(&self) -> Result<Option<Snapshot>> {
        let latest = self.catch_up()?;
        self.report_replaced_commit().map(|()| latest)
    }

    /// The newest version that a catalog has told this process of, if that is at least `version`. Otherwise, and
    /// without a catalog, it is the latest.
    pub fn at_least(&self, version: i64) -> Result<Snapshot> {
        let latest = self.catch_up_with(Some(version))?;
        self.report_replaced_commit().and_then(|()| latest.ok_or_else(|| self.not_found()))
    }

    /// The latest version, but a replaced commit is left for the next caller to report.
    pub(super) fn catch_up(&self) -> Result<Option<Snapshot>> {
        self.catch_up_with(None)
    }

    fn catch_up_with(&self, enough: Option<i64>) -> Result<Option<Snapshot>> {
        // Log cleanup may delete a file between the listing and its read. The next listing lacks it.
        let is_missing = |outcome: &Result<_>| matches!(outcome, Err(Error { kind: ErrorKind::Missing, .. }));
        (1..MAX_LISTINGS).fold(self.list_and_replay(enough), |outcome, _| match is_missing(&outcome) {
            true => self.list_and_replay(None),
            false => outcome,
        })
    }

    fn list_and_replay(&self, enough: Option<i64>) -> Result<Option<Snapshot>> {
        let (mut recent, seen, began) = (self.recent(), self.seen_commits(), self.now());
        self.log.committer.catch_up(&self.log, enough.max(enough.and(recent.first().map(|cached| cached.version))))?;
        let oldest = recent.first().map(|cached| cached.oldest_watched()).into_iter().chain(seen.keys().copied()).min();
        let list = |oldest| match recent.first().filter(|cached| cached.anchor.name == names::commit(cached.version)) {
            Some(cached) => self.log.list_tail(oldest, cached.version),
            None => self.log.list_from(oldest),
        };
        let listing = oldest.map(list).transpose()?.unwrap_or_default();
        let mut latest = recent.first().map(|cached| self.refresh(cached, &listing)).transpose()?.flatten();
        if latest.is_none() {
            self.forget();
            recent.clear();
            latest = self.load(None, i64::MAX)?.map(Arc::new);
        }
        if self.log.catalog().is_none()
            && latest.as_ref().is_some_and(|it| it.definition.supports(Feature::CatalogManaged))
        {
            let message = format!(
                "A catalog manages the table at {}, so it cannot be used by its path. Use its name.",
                self.root
            );
            let class = ErrorClass::DELTA_PATH_BASED_ACCESS_TO_CATALOG_MANAGED_TABLE_BLOCKED;
            return Err(Error::unsupported(class, message).about(&[&self.log.directory]));
        }
        self.review_commits(&seen, &listing, latest.as_deref(), began)?;
        Ok(latest.map(|state| self.remember(state, recent)))
    }

    /// The newest version, by a fresh listing of the log. It is an error if there is no table.
    pub fn latest(&self) -> Result<Snapshot> {
        self.try_latest()?.ok_or_else(|| self.not_found())
    }

    pub(crate) fn not_found(&self) -> Error {
        match crate::error::optional(self.storage().info(&self.root)) {
            Ok(None) => Error::invalid(ErrorClass::PATH_NOT_FOUND, format!("Path does not exist: {}.", self.root))
                .about(&[&self.root]),
            _ => {
                Error::invalid(ErrorClass::DELTA_TABLE_NOT_FOUND, format!("Delta table `{}` doesn't exist.", self.root))
                    .about(&[&format!("`{}`", self.root)])
            }
        }
    }

    /// A version that a caller has seen before. The table's `id` at that version guards against a
    /// table that was since created anew, so a cached version needs no request at all.
    pub fn pinned(&self, version: i64, id: &str) -> Result<Snapshot> {
        let is_wanted = |state: &State| state.version == version && state.definition.metadata.id == id;
        if let Some(state) = self.recent().into_iter().find(|state| is_wanted(state)) {
            return Ok(Snapshot { table: self.clone(), state });
        }
        let latest = self.catch_up_with(Some(version))?.ok_or_else(|| self.not_found())?;
        Some(latest.at_version(version)?).filter(|snapshot| is_wanted(&snapshot.state)).ok_or_else(|| {
            Error::invalid(
                ErrorClass::DELTA_TABLE_NOT_FOUND,
                format!("The table at {} was deleted and created anew while in use.", self.root),
            )
            .about(&[&format!("`{}`", self.root)])
        })
    }

    /// Whether a snapshot's version is still in the log, with the same identity.
    pub(super) fn is_same_table(&self, snapshot: &Snapshot) -> Result<bool> {
        let listing = self.log.list_from(snapshot.version())?;
        let now = match listing.commits.contains_key(&snapshot.version())
            || listing.commits.contains_key(&(snapshot.version() + 1))
        {
            true => self.load(Some(snapshot.version()), i64::MAX)?,
            false => None,
        };
        Ok(now.is_some_and(|now| now.definition.metadata.id == snapshot.definition().metadata.id))
    }

    /// `None` if the cached version's file is gone, or one of its last commits changed, so that
    /// nothing cached can be trusted.
    fn refresh(&self, cached: &Arc<State>, listing: &Listing) -> Result<Option<Arc<State>>> {
        let has_changed = |(version, seen): (&i64, &Arc<SeenCommit>)| {
            listing
                .commits
                .get(version)
                .is_some_and(|file| !seen.file.iter().any(|seen| self.log.is_same_file(seen, file)))
        };
        if cached.commits.iter().any(has_changed) {
            return Ok(None);
        }
        let mut present =
            listing.commits.get(&cached.version).into_iter().chain(listing.checkpoints.iter().flat_map(|c| &c.files));
        let Some(latest) =
            listing.latest_version().filter(|_| present.any(|file| self.log.is_same_file(file, &cached.anchor)))
        else {
            return Ok(None);
        };
        if latest == cached.version {
            return Ok(Some(cached.clone()));
        }
        // A newer checkpoint may bridge a gap.
        if listing.commits_between(cached.version + 1, latest).is_err() {
            return Ok(None);
        }
        let mut state = cached.advance(&self.log, listing, latest)?;
        if state.files.layered_actions() >= state.rebase_at {
            if self.log.checkpoint_hint()? > state.files.checkpoint {
                return Ok(None);
            }
            state.rebase_at = State::next_rebase(&state.files);
        }
        Ok(Some(Arc::new(state)))
    }

    /// Builds a version, or the latest, from scratch, using only checkpoints before `limit`.
    pub(super) fn load(&self, version: Option<i64>, limit: i64) -> Result<Option<State>> {
        let build = |listing: Listing| match listing.latest_version() {
            Some(latest) if version.is_none_or(|wanted| wanted <= latest) => {
                State::load(&self.log, &listing, version.unwrap_or(latest), |checkpoint| checkpoint.version < limit)
                    .map(Some)
            }
            _ => Ok(None),
        };
        let hint = self
            .log
            .checkpoint_hint()?
            .filter(|hint| (1..limit).contains(hint) && version.is_none_or(|wanted| *hint <= wanted));
        match hint.map(|hint| build(self.log.list_from(hint)?)) {
            Some(Ok(Some(state))) => Ok(Some(state)),
            Some(Err(error)) if !error.is_damage() => Err(error),
            _ => build(self.log.list_from(0)?),
        }
    }

    fn cache_key(&self) -> (u64, String) {
        self.log.cache_key("versions")
    }

    fn recent(&self) -> Vec<Arc<State>> {
        self.log.environment.cache.get::<Recent>(&self.cache_key()).map_or_else(Vec::new, |recent| recent.0.clone())
    }

    /// Drops what is cached of this table.
    pub fn forget(&self) {
        self.log.environment.cache.remove(&self.cache_key());
    }

    fn remember(&self, state: Arc<State>, mut recent: Vec<Arc<State>>) -> Snapshot {
        if recent.first().is_none_or(|latest| !Arc::ptr_eq(latest, &state)) {
            recent.retain(|other| other.version != state.version);
            recent.insert(
                usize::from(recent.first().is_some_and(|latest| latest.version > state.version)),
                state.clone(),
            );
            recent.truncate(RECENT_VERSIONS);
            // Versions on one checkpoint share nearly all their memory.
            let shares =
                |at: usize| recent[..at].iter().any(|other| other.files.checkpoint == recent[at].files.checkpoint);
            let bytes = (0..recent.len()).filter(|at| !shares(*at)).map(|at| recent[at].memory_size()).sum();
            self.log.environment.cache.insert(self.cache_key(), Arc::new(Recent(recent)), bytes);
        }
        Snapshot { table: self.clone(), state }
    }

    /// The table of which this is a partition's directory, with the values that the path spells.
    pub fn enclosing(&self) -> Result<Option<(Self, PartitionValues)>> {
        let (mut root, mut values) = (self.root.clone(), PartitionValues::new());
        while let Some((column, value)) = partition::parse_directory(root.name()) {
            values.insert(column, value);
            root = root.parent();
            let table = Self::new(self.log.environment.clone(), self.log.storage.clone(), root.clone());
            if table.try_latest()?.is_some() {
                return Ok(Some((table, values)));
            }
        }
        Ok(None)
    }
}

impl Snapshot {
    /// Another version of the same table, no later than this one.
    pub fn at_version(&self, version: i64) -> Result<Self> {
        let (table, recent) = (&self.table, self.table.recent());
        if version == self.version() {
            return Ok(self.clone());
        }
        if !(0..self.version()).contains(&version) {
            return Err(self.version_not_found(version));
        }
        // A version whose commit was cleaned away is gone, whatever the cache remembers.
        let still_there = |state: &Arc<State>| {
            let now = table.storage().info(&table.log.file(&state.anchor.name));
            now.is_ok_and(|now| now.tag == state.anchor.tag || table.log.catalog().is_some())
        };
        if let Some(state) = recent.iter().find(|state| state.version == version && still_there(state)) {
            return Ok(Self { table: table.clone(), state: state.clone() });
        }
        match table.load(Some(version), i64::MAX) {
            Ok(Some(state)) if recent.is_empty() => Ok(Self { table: table.clone(), state: Arc::new(state) }),
            Ok(Some(state)) => Ok(table.remember(Arc::new(state), recent)),
            Err(error) if !error.is_damage() || table.log.list_from(0)?.earliest_version() <= Some(version) => {
                Err(error)
            }
            _ => Err(self.version_not_found(version)),
        }
    }

    /// `None` if the log no longer has what it takes to build that version.
    pub(super) fn at_version_if_kept(&self, version: i64) -> Result<Option<Self>> {
        match self.at_version(version) {
            Err(error) if error.is_damage() || error.class == ErrorClass::DELTA_VERSION_NOT_FOUND => Ok(None),
            other => other.map(Some),
        }
    }

    fn version_not_found(&self, version: i64) -> Error {
        let earliest = self.table.log.list_from(0).ok().and_then(|listing| listing.earliest_version()).unwrap_or(0);
        let message = format!(
            "Cannot time travel Delta table to version {version}. Available versions: [{earliest}, {}].",
            self.version()
        );
        Error::invalid(ErrorClass::DELTA_VERSION_NOT_FOUND, message).about(&[&version, &earliest, &self.version()])
    }

    /// The same version on another checkpoint, after `damage` was met in reading this one's: the
    /// newest if this one was cleaned away or written again, or else an older one.
    pub(super) fn rebuilt(&self, damage: Error, was_rebuilt: bool) -> Result<Self> {
        let Some(checkpoint) = self.state.files.checkpoint.filter(|_| damage.is_damage()) else { return Err(damage) };
        let rebuilding = || format!("Rebuilding version {} of {}.", self.version(), self.table.root);
        self.table.log.environment.tolerate::<()>(Err(damage.clone()), rebuilding);
        self.table.forget();
        match self.table.load(Some(self.version()), if was_rebuilt { checkpoint } else { i64::MAX }) {
            Ok(Some(state)) if state.definition.metadata.id == self.definition().metadata.id => {
                Ok(self.table.remember(Arc::new(state), Vec::new()))
            }
            _ => Err(damage),
        }
    }
}
