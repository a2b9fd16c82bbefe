//! The seam between a transaction and whatever decides which writer gets a version.
//!
//! All else is shared: the rules of conflict, the retries, and how a commit in doubt is settled.

use bytes::Bytes;

use super::catalog::IcebergPointer;
use super::{CatalogCommitter, Log, names};
use crate::Result;
use crate::protocol::actions::{Action, CommitInfo};
use crate::protocol::{Definition, Location};
use crate::storage::FileInfo;

/// A commit as it would be at one version.
pub struct Proposal<'a> {
    /// The version that it asks for.
    pub version: i64,
    /// That of its `commitInfo`, by which its writer knows it again.
    pub txn_id: &'a str,
    /// In milliseconds since 1970. It is the in-commit timestamp where the table has those.
    pub timestamp: i64,
    /// In the order of its file.
    pub actions: &'a [Action],
    /// Its file.
    pub content: &'a Bytes,
    /// The table at the version before, unless this creates it.
    pub before: Option<&'a Definition>,
    /// The table at this version.
    pub after: &'a Definition,
    /// Iceberg metadata of this version, which a catalog takes with the commit.
    pub iceberg: Option<IcebergPointer>,
}

pub(crate) trait Committer: Send + Sync {
    /// Finds out how far the table is, unless it is known to have the version `enough`.
    fn catch_up(&self, _log: &Log, _enough: Option<i64>) -> Result<()> {
        Ok(())
    }

    /// The log's entries whose names are at least `from`. Each commit is under its version's plain name.
    fn list(&self, log: &Log, from: &str) -> Result<Vec<FileInfo>>;

    /// Where a version's commit is read.
    fn commit_file(&self, log: &Log, version: i64) -> Result<Location>;

    /// Comes once before a proposal is sent. If it fails, nothing is committed.
    fn stage(&self, _log: &Log, _proposal: &Proposal) -> Result<()> {
        Ok(())
    }

    /// True if this request won the version, and false if that was taken, perhaps by an earlier request for the same
    /// proposal. An error after which the commit may stand is [`crate::ErrorKind::UnknownOutcome`].
    fn send(&self, log: &Log, proposal: &Proposal) -> Result<bool>;

    /// The `commitInfo` of whoever has the version by now. It is missing if nobody has.
    fn winner(&self, log: &Log, version: i64) -> Result<CommitInfo>;

    /// Follows a proposal that has won. A failure is a warning.
    fn finish(&self, _log: &Log, _proposal: &Proposal) -> Result<()> {
        Ok(())
    }

    fn as_catalog(&self) -> Option<&CatalogCommitter> {
        None
    }
}

/// Whoever creates a version's file has the version. A log store may stand in for the store in that.
pub(super) struct FileSystemCommitter;

impl Committer for FileSystemCommitter {
    fn list(&self, log: &Log, from: &str) -> Result<Vec<FileInfo>> {
        match &log.log_store {
            Some(log_store) => log_store.list(&log.directory, from),
            None => log.storage.list(&log.directory, from),
        }
    }

    fn commit_file(&self, log: &Log, version: i64) -> Result<Location> {
        Ok(log.file(&names::commit(version)))
    }

    fn send(&self, log: &Log, Proposal { version, content, .. }: &Proposal) -> Result<bool> {
        let file = log.file(&names::commit(*version));
        if let Some(log_store) = &log.log_store {
            return log_store.commit(&file, Bytes::clone(content));
        }
        let created = log.storage.create_if_absent(&file, Bytes::clone(content))?;
        if let Some(tag) = created.as_ref().and_then(|created| created.tag.clone()) {
            log.keep_own_commit(*version, tag, content);
        }
        Ok(created.is_some())
    }

    fn winner(&self, log: &Log, version: i64) -> Result<CommitInfo> {
        if log.log_store.is_some() {
            // The winner may have died before its file was in place.
            self.list(log, &names::prefix(version))?;
        }
        log.read_commit_info(version)
    }
}
