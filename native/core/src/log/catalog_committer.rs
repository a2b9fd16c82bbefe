//! Commits through a catalog: a staged file, the catalog's word, and then a copy under the version's plain name.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use super::catalog::{Catalog, Ledger, StagedCommit, Upkeep, Verdict};
use super::committer::{Committer, Proposal};
use super::{Log, names};
use crate::environment::Environment;
use crate::protocol::Location;
use crate::protocol::actions::CommitInfo;
use crate::storage::{FileInfo, Visibility};
use crate::{Error, ErrorClass, Result};

/// Other writers may fill the backlog again as soon as it is cleared.
const MAX_BACKLOGS: usize = 8;
const KNOWN_BYTES: usize = 2048;

/// What this process knows of a table. An old ledger stays true of its own versions, since staged files stay.
#[derive(Default)]
struct Known {
    ledger: Option<Arc<Ledger>>,
    /// All commits through this one have been seen to be durable under their plain names.
    published: Option<i64>,
}

pub(crate) struct CatalogCommitter {
    pub catalog: Arc<dyn Catalog>,
    known: Arc<Mutex<Known>>,
}

impl CatalogCommitter {
    pub fn new(environment: &Environment, catalog: Arc<dyn Catalog>) -> Self {
        Self { known: Self::known(environment, catalog.table_id()), catalog }
    }

    fn known(environment: &Environment, table_id: &str) -> Arc<Mutex<Known>> {
        let key = (0, format!("ledger of {table_id}"));
        environment.cache.get(&key).unwrap_or_else(|| {
            let known = Arc::<Mutex<Known>>::default();
            environment.cache.insert(key, known.clone(), KNOWN_BYTES);
            known
        })
    }

    /// Keeps an answer that was got in looking up a table's name.
    pub fn remember(environment: &Environment, table_id: &str, ledger: Ledger) {
        Self::known(environment, table_id).lock().take_in(ledger);
    }

    fn ask(&self) -> Result<Arc<Ledger>> {
        let ledger = self.catalog.load()?;
        Ok(self.known.lock().take_in(ledger))
    }

    /// The last answer, or a new one if that lacks the version `enough`.
    fn reaching(&self, enough: Option<i64>) -> Result<Arc<Ledger>> {
        let known = self.known.lock().ledger.clone();
        known.filter(|ledger| ledger.latest >= enough).map_or_else(|| self.ask(), Ok)
    }

    pub fn ledger(&self) -> Result<Arc<Ledger>> {
        self.reaching(None)
    }

    /// Puts every commit through `version` under its plain name, in order. `own` is the content of that last one.
    pub fn publish(&self, log: &Log, version: i64, own: Option<&Bytes>) -> Result<()> {
        let ledger = self.reaching(Some(version))?;
        for commit in ledger.staged.iter().take_while(|commit| commit.version <= version) {
            if self.known.lock().published >= Some(commit.version) {
                continue;
            }
            let content = match own.filter(|_| commit.version == version) {
                Some(content) => content.clone(),
                None => log.storage.read(&staged_file(log, &commit.file_name))?,
            };
            let copy = log.file(&names::commit(commit.version));
            if log.storage.create_if_absent(&copy, content.clone())?.is_none() {
                // Its writer may not have synced it yet, or may have gone past the catalog.
                match log.storage.read(&copy)? == content {
                    true => log.storage.persist(&copy).map(drop)?,
                    false => log.storage.replace(&copy, &content)?,
                }
            }
            let published = &mut self.known.lock().published;
            *published = Some(commit.version).max(*published);
        }
        Ok(())
    }

    /// What is published and still in the catalog's list.
    fn unreported(&self) -> Option<i64> {
        let known = self.known.lock();
        let oldest = known.ledger.as_ref()?.staged.first()?.version;
        known.published.filter(|published| *published >= oldest)
    }

    fn clear_backlog(&self, log: &Log) -> Result<()> {
        self.ask()?.latest.map(|latest| self.publish(log, latest, None)).transpose()?;
        self.unreported().map_or(Ok(()), |version| self.catalog.report_published(version))
    }
}

impl Known {
    /// Answers may arrive out of order.
    fn take_in(&mut self, ledger: Ledger) -> Arc<Ledger> {
        let newer = self.ledger.take().filter(|known| known.latest > ledger.latest);
        self.ledger.insert(newer.unwrap_or_else(|| Arc::new(ledger))).clone()
    }
}

fn staged_file(log: &Log, name: &str) -> Location {
    log.file(names::STAGED_DIRECTORY).join(name)
}

fn staged_name(proposal: &Proposal) -> String {
    format!("{}.{}.json", names::prefix(proposal.version), proposal.txn_id)
}

impl Committer for CatalogCommitter {
    fn catch_up(&self, _: &Log, enough: Option<i64>) -> Result<()> {
        if enough.is_some() { self.reaching(enough) } else { self.ask() }.map(drop)
    }

    fn list(&self, log: &Log, from: &str) -> Result<Vec<FileInfo>> {
        // In this order, whatever the catalog has forgotten is in the listing.
        let ledger = self.ledger()?;
        let mut files = log.storage.list(&log.directory, from)?;
        let first_staged = ledger.staged.first().map_or(i64::MAX, |commit| commit.version);
        files.retain(|file| match names::parse(&file.name) {
            Some((version, names::Kind::Commit)) if version >= first_staged => false,
            Some((_, names::Kind::Compacted { through: last }) | (last, _)) => Some(last) <= ledger.latest,
            None => true,
        });
        let staged = ledger.staged.iter().map(|commit| FileInfo {
            name: names::commit(commit.version),
            size: commit.size,
            modified: commit.modified,
            is_directory: false,
            tag: commit.file_name.clone(),
        });
        files.extend(staged.filter(|file| *file.name >= *from));
        Ok(files)
    }

    fn commit_file(&self, log: &Log, version: i64) -> Result<Location> {
        let (ledger, plain) = (self.reaching(Some(version))?, log.file(&names::commit(version)));
        match ledger.staged.iter().find(|commit| commit.version == version) {
            Some(commit) => Ok(staged_file(log, &commit.file_name)),
            None if Some(version) <= ledger.latest => Ok(plain),
            None => Err(Error::missing(plain)),
        }
    }

    fn stage(&self, log: &Log, proposal: &Proposal) -> Result<()> {
        if proposal.version == 0 {
            // delta-spark fails where this directory is absent, and a file is how every store makes one.
            let placeholder = staged_file(log, ".placeholder");
            log.storage.replace(&placeholder, &[]).and_then(|()| log.storage.delete(&placeholder))?;
            // The location is ours alone until the catalog has the table.
            return log.storage.replace(&log.file(&names::commit(0)), proposal.content);
        }
        let earlier = self.publish(log, proposal.version - 1, None);
        log.environment.tolerate(earlier, || format!("Some commits of {} are not published yet.", log.directory));
        let mut upload = log.storage.upload(&staged_file(log, &staged_name(proposal)), Visibility::Unlisted)?;
        upload.write(proposal.content)?;
        upload.finish().map(drop)
    }

    fn send(&self, log: &Log, proposal: &Proposal) -> Result<bool> {
        let (version, size) = (proposal.version, proposal.content.len() as u64);
        let commit = StagedCommit { version, file_name: staged_name(proposal), size, modified: proposal.timestamp };
        for _ in 0..MAX_BACKLOGS {
            match self.catalog.ratify(proposal, &commit, self.unreported())? {
                Verdict::Ratified(ledger) => {
                    self.known.lock().take_in(ledger);
                    log.keep_own_commit(version, commit.file_name, proposal.content);
                    return Ok(true);
                }
                Verdict::Taken => return Ok(false),
                // A copy that may or may not be there leaves no doubt about this commit.
                Verdict::Backlog => self.clear_backlog(log).map_err(|cause| match cause.kind {
                    crate::ErrorKind::UnknownOutcome => Error::storage("publish the commits of", &log.directory, cause),
                    _ => cause,
                })?,
            }
        }
        Err(Error::storage(
            "commit to",
            &log.directory,
            "the catalog keeps saying that too many commits are unpublished",
        ))
    }

    fn winner(&self, log: &Log, version: i64) -> Result<CommitInfo> {
        log.read_commit_info(version)
    }

    fn finish(&self, log: &Log, proposal: &Proposal) -> Result<()> {
        self.publish(log, proposal.version, Some(proposal.content))
    }

    fn as_catalog(&self) -> Option<&CatalogCommitter> {
        Some(self)
    }
}

impl Log {
    /// Whether the table's catalog, if it has one, lets its clients do this.
    pub(crate) fn allows(&self, upkeep: Upkeep) -> Result<bool> {
        self.catalog().map_or(Ok(true), |committer| Ok(committer.ledger()?.allowed.contains(&upkeep)))
    }

    pub(crate) fn check_allows(&self, upkeep: Upkeep, operation: &str) -> Result<()> {
        let message = || format!("The catalog manages this table, and does not allow {operation} on it.");
        let refusal = || Error::unsupported(ErrorClass::DELTA_UNSUPPORTED_CATALOG_MANAGED_TABLE_OPERATION, message());
        self.allows(upkeep)?.then_some(()).ok_or_else(|| refusal().about(&[&upkeep.name()]))
    }

    /// The staged files of the versions before this one.
    pub(super) fn staged_before(&self, version: i64) -> Result<Vec<(Location, u64)>> {
        let (directory, end) = (self.file(names::STAGED_DIRECTORY), names::prefix(version));
        let files = if self.catalog().is_some() { self.storage.list(&directory, "")? } else { Vec::new() };
        let old = files.into_iter().filter(|file| !file.is_directory && file.name.starts_with('0') && file.name < end);
        Ok(old.map(|file| (directory.join(&file.name), file.size)).collect())
    }
}
