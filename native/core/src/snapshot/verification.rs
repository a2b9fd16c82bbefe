//! Holds a version against the checksum files. A commit cut at the end of a line still parses, and
//! would otherwise pass for a smaller one.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Snapshot;
use super::witness::WATCHED_VERSIONS;
use crate::error::optional;
use crate::log::{Claim, Totals, names};
use crate::protocol::actions::Add;
use crate::skipping::Filter;
use crate::{Error, ErrorClass, Result};

/// Up to this many files, totals that are not known are counted for the next checksum file.
const MAX_FILES_TO_RECOUNT: i64 = 10_000;

/// The newest checksum file at or before a version.
#[derive(Clone)]
pub(super) struct NewestChecksum {
    pub version: i64,
    /// What the later commits do to the totals, going by their actions.
    pub change_since: Totals,
    /// Shared by all the versions that look back to this file.
    is_verified: Arc<AtomicBool>,
}

impl NewestChecksum {
    pub fn new(version: i64) -> Self {
        Self { version, change_since: Totals::default(), is_verified: Arc::default() }
    }
}

/// Where an error entered a run of checksum files, each computed from the one before.
enum Origin {
    /// The commit of this version lacks actions.
    CutCommit(i64),
    /// The checksum file of this version speaks for no commit, is gone with its commit, or counts
    /// on a commit that was replaced.
    StrayChecksum(i64),
}

impl Snapshot {
    /// Our own commits say how many lines they have, so any scan can tell that one was cut.
    pub(super) fn check_commits_have_their_lines(&self) -> Result<()> {
        let check = |(version, commit): &(i64, _)| self.table.log.check_has_its_lines(*version, commit);
        self.state.short_commits.iter().try_for_each(check).inspect_err(|_| self.table.forget())
    }

    /// Takes the totals of a scan that met every live file.
    pub(super) fn check_totals(&self, found: Totals) -> Result<()> {
        let unverified = self.state.checksum.as_ref().filter(|newest| !newest.is_verified.load(Ordering::Relaxed));
        if let Some(newest) = unverified {
            if !self.agrees_at_a_glance(newest, found)? {
                self.check_checksums_from(self.state.files.checkpoint.unwrap_or(0).min(newest.version), found)?;
            }
            newest.is_verified.store(true, Ordering::Relaxed);
        }
        self.state.totals.get_or_init(|| found);
        Ok(())
    }

    /// Looks behind the checkpoint too, which a writer without checksums may have made of a cut commit.
    pub(crate) fn check_no_commit_is_cut(&self) -> Result<()> {
        self.check_checksums_from(0, self.count_and_check()?)
    }

    fn count_and_check(&self) -> Result<Totals> {
        self.state.totals.get().map_or_else(|| self.scan(&Filter::all())?.totals(), |totals| Ok(*totals))
    }

    /// Totals that the next checksum file may be computed from, if they can be had cheaply. Another
    /// writer's are never taken at their word, nor those of an Ochre that did take them.
    pub(crate) fn trusted_totals(&self) -> Result<Option<Totals>> {
        if let Some(totals) = self.state.totals.get().copied().or_else(|| self.own_totals()) {
            return Ok(Some(totals));
        }
        let (log, version) = (&self.table.log, self.version());
        let commit = match self.state.commits.get(&version) {
            Some(commit) => Some(commit.fingerprint.clone()),
            None => optional(log.read_commit_as_it_is(version))?.map(|(_, fingerprint)| fingerprint),
        };
        if let Some(commit) = commit.filter(|commit| commit.is_by_ochre && !self.has_replaced_commit())
            && let Some(claim) = log.read_claim(version)?
            && claim.belongs_to(commit.txn_id.as_deref())
            && claim.agrees_on_definition(self.definition())
            && let Some(totals) = claim.totals()
        {
            return Ok(Some(totals));
        }
        self.is_small().then(|| self.count_and_check()).transpose()
    }

    /// Counts the totals of a later version, if the table is small.
    pub(crate) fn recounted_totals_at(&self, version: i64) -> Result<Option<Totals>> {
        let latest = if self.is_small() { self.table.catch_up()? } else { None };
        latest.map(|latest| latest.at_version(version)?.count_and_check()).transpose()
    }

    fn has_replaced_commit(&self) -> bool {
        let commits = || self.state.commits.values().map(|commit| &commit.fingerprint);
        commits().zip(commits().skip(1)).any(|(previous, next)| next.follows_another_than(previous))
    }

    /// Whether the commit of `version` was made on top of one that has since been replaced.
    fn follows_replaced_commit(&self, version: i64) -> Result<bool> {
        let read = |version| Ok::<_, Error>(optional(self.table.log.read_commit_as_it_is(version))?.map(|(_, it)| it));
        let pair = if version > 0 { read(version - 1)?.zip(read(version)?) } else { None };
        Ok(pair.is_some_and(|(previous, next)| next.follows_another_than(&previous)))
    }

    fn is_small(&self) -> bool {
        self.estimated_file_count() <= MAX_FILES_TO_RECOUNT
    }

    fn is_claim_of(&self, version: i64, claim: &Claim) -> Result<bool> {
        match self.state.commits.get(&version) {
            Some(commit) => Ok(claim.belongs_to(commit.fingerprint.txn_id.as_deref())),
            None => self.table.log.is_claim_of(version, claim),
        }
    }

    /// The usual case, which takes one read and rebuilds no earlier version.
    fn agrees_at_a_glance(&self, newest: &NewestChecksum, found: Totals) -> Result<bool> {
        let Some(claim) = self.table.log.read_claim(newest.version)? else { return Ok(false) };
        Ok(claim.disputed_total(found - newest.change_since).is_none()
            && claim.agrees_on_definition(self.definition())
            && self.is_claim_of(newest.version, &claim)?
            && self.has_the_files_of(&claim)?)
    }

    /// A commit that swaps a file for one of the same size leaves the totals as they were.
    fn has_the_files_of(&self, claim: &Claim) -> Result<bool> {
        let Some(stated) = &claim.all_files else { return Ok(true) };
        let mut unseen: HashSet<_> = stated.iter().map(Add::key).collect();
        for batch in self.unchecked_scan()? {
            for file in batch? {
                unseen.remove(&*file.add.key());
            }
        }
        Ok(unseen.is_empty())
    }

    /// Holds the log against the newest checksum file since `oldest` that counts.
    fn check_checksums_from(&self, oldest: i64, found_here: Totals) -> Result<()> {
        let (log, mut next) = (&self.table.log, self.version());
        let checksums = log.list_from(oldest)?.checksums;
        while let Some(&version) = checksums.range(..=next).next_back() {
            next = version - 1;
            let Some(claim) = log.read_claim(version)? else { continue };
            if !self.is_claim_of(version, &claim)? {
                continue;
            }
            let counted = self.at_version(version).and_then(|then| match version == self.version() {
                true => Ok((found_here, then)),
                false => Ok((then.unchecked_scan()?.totals()?, then)),
            });
            let (found, then) = match counted {
                // That version can no longer be rebuilt, so there is nothing to compare.
                Err(error) if error.is_damage() || error.class == ErrorClass::DELTA_VERSION_NOT_FOUND => break,
                other => other?,
            };
            let (origin, subject) = match claim.disputed_total(found) {
                _ if !claim.agrees_on_definition(then.definition()) => {
                    (self.origin_of_other_definition(version)?, "the table's metadata or protocol".into())
                }
                Some(total) => (self.origin_of_wrong_total(version, claim, found)?, format!("the number of {total}")),
                None if then.has_the_files_of(&claim)? => break,
                None => (Origin::CutCommit(version), "which files are live".into()),
            };
            match origin {
                Origin::CutCommit(cut) => return Err(self.cut_commit(cut, version, &subject)),
                Origin::StrayChecksum(stray) => next = stray - 1,
            }
        }
        Ok(())
    }

    fn origin_of_other_definition(&self, version: i64) -> Result<Origin> {
        for recent in (1..=version).rev().take(WATCHED_VERSIONS as usize) {
            if self.follows_replaced_commit(recent)? {
                return Ok(Origin::StrayChecksum(recent));
            }
        }
        Ok(Origin::CutCommit(version))
    }

    fn origin_of_wrong_total(&self, mut version: i64, mut claim: Claim, mut found: Totals) -> Result<Origin> {
        let log = &self.table.log;
        while version > 0 {
            let before = version - 1;
            let Some((_, commit)) = optional(log.read_commit_as_it_is(version))? else {
                return Ok(Origin::StrayChecksum(version));
            };
            let found_before = found - commit.change;
            match log.read_claim(before)? {
                Some(earlier) if !claim.repeats_error(found, &earlier, found_before) => break,
                Some(earlier) if !self.is_claim_of(before, &earlier)? => return Ok(Origin::StrayChecksum(before)),
                Some(earlier) => (version, claim, found) = (before, earlier, found_before),
                None if optional(log.storage.info(&log.file(&names::commit(before))))?.is_some() => break,
                None => return Ok(Origin::StrayChecksum(before)),
            }
        }
        Ok(if self.follows_replaced_commit(version)? {
            Origin::StrayChecksum(version)
        } else {
            Origin::CutCommit(version)
        })
    }

    /// The cache is dropped, so that the table works again as soon as the commit is restored.
    fn cut_commit(&self, version: i64, checksum: i64, subject: &str) -> Error {
        self.table.forget();
        self.table.log.cut_commit(version, &format!("the log and {} disagree on {subject}", names::checksum(checksum)))
    }
}
