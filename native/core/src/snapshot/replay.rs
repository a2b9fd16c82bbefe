//! Rebuilds a version from a checkpoint and the commits after it, or from an earlier version.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use super::index::FileIndex;
use super::verification::NewestChecksum;
use super::witness::{SeenCommit, SeenCommits, WATCHED_VERSIONS};
use crate::log::{CheckpointFiles, Fingerprint, Listing, Log, Totals, names};
use crate::protocol::Definition;
use crate::protocol::actions::{Action, AppTransaction, DomainMetadata, Metadata, Protocol};
use crate::storage::FileInfo;
use crate::{Error, ErrorClass, ErrorKind, Result};

/// A checkpoint is replaced by a newer one no sooner than this, since its decoded columns go with it.
const MIN_LAYERED_ACTIONS: usize = 1000;

/// All that is known of one version. It holds no storage, so callers with other credentials share it.
pub(super) struct State {
    pub version: i64,
    pub definition: Arc<Definition>,
    pub app_transactions: Arc<BTreeMap<String, AppTransaction>>,
    pub domains: Arc<BTreeMap<String, DomainMetadata>>,
    pub files: FileIndex,
    /// This version's commit, or its checkpoint if that is all there is. While the file stays the
    /// same, so does the table.
    pub anchor: FileInfo,
    /// The last of the commits that it was built from.
    pub commits: SeenCommits,
    /// Those of all its commits that have fewer lines than they say.
    pub short_commits: Vec<(i64, Fingerprint)>,
    pub checksum: Option<NewestChecksum>,
    /// Set once they are counted, and no checksum file disputes them.
    pub totals: OnceLock<Totals>,
    /// With this many actions in layers, it is time to look for a newer checkpoint.
    pub rebase_at: usize,
}

#[derive(Default)]
struct Replay {
    previous: Option<Arc<Definition>>,
    protocol: Option<Protocol>,
    metadata: Option<Metadata>,
    app_transactions: Arc<BTreeMap<String, AppTransaction>>,
    domains: Arc<BTreeMap<String, DomainMetadata>>,
    files: FileIndex,
    commits: SeenCommits,
    short_commits: Vec<(i64, Fingerprint)>,
    checksum: Option<NewestChecksum>,
}

impl State {
    /// Builds `version` from the newest usable checkpoint that `is_allowed`, or else from commit 0.
    pub fn load(
        log: &Log,
        listing: &Listing,
        version: i64,
        is_allowed: impl Fn(&CheckpointFiles) -> bool,
    ) -> Result<Self> {
        let mut damage = None;
        for checkpoint in
            listing.checkpoints.iter().filter(|checkpoint| checkpoint.version <= version && is_allowed(checkpoint))
        {
            // An older checkpoint would meet the same gap.
            let commits = listing
                .commits_between(checkpoint.version + 1, version)
                .map_err(|gap| damage.clone().unwrap_or(log.gap(gap)))?;
            match log.open_checkpoint(checkpoint) {
                Ok(opened) => {
                    let files = FileIndex::from_checkpoint(log, checkpoint.version, opened.row_groups);
                    let mut replay = Replay { files, ..Replay::default() };
                    replay.apply(log, opened.actions);
                    return replay.finish(log, listing, version, &commits, Some(&checkpoint.files[0]));
                }
                Err(error) if error.is_damage() => {
                    log.environment.tolerate::<()>(Err(error.clone()), || "Passing over a checkpoint.".into());
                    damage.get_or_insert(error);
                }
                Err(error) => return Err(error),
            }
        }
        let commits = listing.commits_between(0, version).map_err(|gap| damage.unwrap_or(log.gap(gap)))?;
        Replay::default().finish(log, listing, version, &commits, None)
    }

    /// This state with the later commits through `version` applied.
    pub fn advance(&self, log: &Log, listing: &Listing, version: i64) -> Result<Self> {
        let commits = listing.commits_between(self.version + 1, version).map_err(|gap| log.gap(gap))?;
        let replay = Replay {
            previous: Some(self.definition.clone()),
            app_transactions: self.app_transactions.clone(),
            domains: self.domains.clone(),
            files: self.files.clone(),
            commits: self.commits.clone(),
            short_commits: self.short_commits.clone(),
            checksum: self.checksum.clone(),
            ..Replay::default()
        };
        Ok(Self { rebase_at: self.rebase_at, ..replay.finish(log, listing, version, &commits, Some(&self.anchor))? })
    }

    /// The version from which a listing shows whether this state still holds.
    pub fn oldest_watched(&self) -> i64 {
        self.commits.keys().next().copied().unwrap_or(self.version)
    }

    pub fn next_rebase(files: &FileIndex) -> usize {
        let layered = files.layered_actions();
        (layered + layered / 2).max(layered + MIN_LAYERED_ACTIONS).max(files.estimated_count() as usize / 10)
    }

    pub fn memory_size(&self) -> usize {
        self.files.memory_size()
            + 8 * self.definition.metadata.schema_string.len()
            + 256 * (self.app_transactions.len() + self.commits.len() + 4)
    }
}

impl Replay {
    /// Applies actions, oldest first.
    fn apply(&mut self, log: &Log, actions: impl IntoIterator<Item = Action>) {
        let mut file_actions = Vec::new();
        for action in actions {
            match action {
                Action::Add(_) | Action::Remove(_) => file_actions.push(action),
                Action::Protocol(protocol) => self.protocol = Some(protocol),
                Action::Metadata(metadata) => self.metadata = Some(*metadata),
                Action::Txn(txn) => drop(Arc::make_mut(&mut self.app_transactions).insert(txn.app_id.clone(), txn)),
                Action::DomainMetadata(domain) if domain.removed => {
                    drop(Arc::make_mut(&mut self.domains).remove(&domain.domain))
                }
                Action::DomainMetadata(domain) => {
                    drop(Arc::make_mut(&mut self.domains).insert(domain.domain.clone(), domain))
                }
                Action::CommitInfo(_) | Action::Cdc(_) | Action::CheckpointMetadata(_) | Action::Sidecar(_) => {}
            }
        }
        self.files.push(log, file_actions);
    }

    /// Call it before the new commits are noted. A checksum file behind the checkpoint is not looked back to.
    fn find_checksum(&mut self, listing: &Listing, version: i64) {
        let known = self.checksum.as_ref().map(|checksum| checksum.version);
        let newest = listing.checksums.range(..=version).next_back().copied();
        if let Some(newest) = newest.filter(|_| newest > known && newest >= self.files.checkpoint) {
            let mut checksum = NewestChecksum::new(newest);
            let later = self.commits.range(newest + 1..).map(|(_, commit)| commit.fingerprint.change);
            checksum.change_since = later.fold(Totals::default(), |sum, change| sum + change);
            self.checksum = Some(checksum);
        }
    }

    /// Keeps what later checks need of a commit. Commits come oldest first.
    fn note_commit(&mut self, version: i64, fingerprint: Fingerprint, file: &FileInfo) {
        if let Some(checksum) = self.checksum.as_mut().filter(|checksum| checksum.version < version) {
            checksum.change_since = checksum.change_since + fingerprint.change;
        }
        self.short_commits.extend(fingerprint.is_short.then(|| (version, fingerprint.clone())));
        self.commits.insert(version, Arc::new(SeenCommit { fingerprint, file: Some(file.clone()) }));
    }

    fn finish(
        mut self,
        log: &Log,
        listing: &Listing,
        version: i64,
        commits: &[&FileInfo],
        base: Option<&FileInfo>,
    ) -> Result<State> {
        let threads = log.storage.threads_for_requests(commits.len());
        let (actions, fingerprints): (Vec<_>, Vec<_>) =
            log.environment.map(threads, commits, |file| read(log, file))?.into_iter().unzip();
        self.apply(log, actions.into_iter().flatten());
        self.find_checksum(listing, version);
        for (file, commit) in commits.iter().zip(fingerprints) {
            commit.into_iter().for_each(|(version, fingerprint)| self.note_commit(version, fingerprint, file));
        }
        self.commits.retain(|seen, _| *seen > version - WATCHED_VERSIONS);
        let lacks = |action: &str| {
            let first = log.file(commits.first().map_or(&names::commit(0), |file| &file.name));
            let message = format!("The log has no {action} action, from {first} through version {version}.");
            Error::new(ErrorKind::Corrupt, ErrorClass::DELTA_STATE_RECOVER_ERROR, message).about(&[&action, &version])
        };
        let definition = match (self.previous, self.protocol, self.metadata) {
            (Some(previous), None, None) => previous,
            (previous, protocol, metadata) => {
                let protocol =
                    protocol.or_else(|| Some(previous.as_ref()?.protocol.clone())).ok_or_else(|| lacks("protocol"))?;
                let metadata =
                    metadata.or_else(|| Some(previous?.metadata.clone())).ok_or_else(|| lacks("metaData"))?;
                Arc::new(Definition::new(protocol, metadata).map_err(|cause| in_table(log, cause))?)
            }
        };
        let anchor =
            listing.commits.get(&version).or(commits.last().copied()).or(base).ok_or_else(|| log.gap(version))?;
        Ok(State {
            version,
            definition,
            app_transactions: self.app_transactions,
            domains: self.domains,
            rebase_at: State::next_rebase(&self.files),
            files: self.files,
            anchor: anchor.clone(),
            commits: self.commits,
            short_commits: self.short_commits,
            checksum: self.checksum,
            totals: OnceLock::new(),
        })
    }
}

/// The version and fingerprint of a file that is a commit.
type Commit = Option<(i64, Fingerprint)>;

/// Reads a commit or a compacted file.
fn read(log: &Log, file: &FileInfo) -> Result<(Vec<Action>, Commit)> {
    match names::parse(&file.name) {
        Some((version, names::Kind::Commit)) => {
            let (mut actions, fingerprint) = log.read_listed_commit(version, file)?;
            actions.retain(|action| !matches!(action, Action::CommitInfo(_)));
            Ok((actions, Some((version, fingerprint))))
        }
        _ => Ok((log.read_actions(&file.name, false)?, None)),
    }
}

fn in_table(log: &Log, cause: Error) -> Error {
    Error { message: format!("{} (in {})", cause.message, log.directory), ..cause }
}
