//! Files of JSON actions: commits, compacted ranges and V2 checkpoints.

use std::sync::Arc;

use bytes::Bytes;

use super::{Fingerprint, Log, names, surrogates};
use crate::protocol::actions::{Action, ActionLine, CommitInfo};
use crate::protocol::{Location, to_json};
use crate::storage::{FileInfo, REQUESTS_AT_ONCE};
use crate::{Error, Result};

const MAX_KEPT_BYTES: usize = 1 << 20;

/// The last commit that this process made, kept so that the next statement need not fetch it.
struct OwnCommit {
    name: String,
    tag: String,
    content: Bytes,
}

fn lines(content: &[u8]) -> impl Iterator<Item = Result<ActionLine, serde_json::Error>> {
    let content = content.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(content);
    serde_json::Deserializer::from_slice(content).into_iter()
}

/// The actions, and how many lines held them.
fn parse_lines(file: &Location, content: &[u8], with_info: bool) -> Result<(Vec<Action>, usize)> {
    let (mut actions, mut count) = (Vec::new(), 0);
    for line in lines(&surrogates::mend(content)) {
        line.map_err(|cause| Error::corrupt(file, cause))?.append_to(&mut actions, with_info);
        count += 1;
    }
    if count == 0 { Err(Error::corrupt(file, "it is empty")) } else { Ok((actions, count)) }
}

fn parse_commit(file: &Location, content: &[u8]) -> Result<(Vec<Action>, Fingerprint)> {
    let (actions, lines) = parse_lines(file, content, true)?;
    let fingerprint = Fingerprint::new(content, lines, &actions);
    Ok((actions, fingerprint))
}

/// The actions of a file, in order; `commitInfo` only `with_info`.
pub(crate) fn parse_actions(file: &Location, content: &[u8], with_info: bool) -> Result<Vec<Action>> {
    Ok(parse_lines(file, content, with_info)?.0)
}

pub(crate) fn encode_actions<'a>(actions: impl IntoIterator<Item = &'a Action>) -> Bytes {
    actions.into_iter().map(|action| to_json(action) + "\n").collect::<String>().into()
}

impl Log {
    pub(crate) fn read_actions(&self, name: &str, with_info: bool) -> Result<Vec<Action>> {
        self.environment.check_interrupt()?;
        let file = self.file(name);
        parse_actions(&file, &self.storage.read(&file)?, with_info)
    }

    /// Fails if the commit is seen to be cut.
    pub fn read_commit(&self, version: i64) -> Result<Vec<Action>> {
        let (actions, fingerprint) = self.read_commit_as_it_is(version)?;
        self.check_has_its_lines(version, &fingerprint).map(|()| actions)
    }

    /// [`Log::read_commit`] for each version in turn, a few requests at a time.
    pub(crate) fn read_commits(
        &self,
        versions: impl IntoIterator<Item = i64>,
    ) -> impl Iterator<Item = Result<Vec<Action>>> {
        let mut versions = versions.into_iter();
        let wave = move || {
            let wave: Vec<i64> = versions.by_ref().take(REQUESTS_AT_ONCE).collect();
            let threads = self.storage.threads_for_requests(wave.len());
            let read = self.environment.map(threads, wave, |version| Ok(self.read_commit(version)));
            Some(read.unwrap_or_else(|error| vec![Err(error)])).filter(|commits| !commits.is_empty())
        };
        std::iter::from_fn(wave).flatten()
    }

    pub(crate) fn read_commit_as_it_is(&self, version: i64) -> Result<(Vec<Action>, Fingerprint)> {
        self.environment.check_interrupt()?;
        let file = self.committer.commit_file(self, version)?;
        parse_commit(&file, &self.storage.read(&file)?)
    }

    /// The same for a commit that a listing has shown. That takes no request if it is the one that we sent.
    pub(crate) fn read_listed_commit(&self, version: i64, listed: &FileInfo) -> Result<(Vec<Action>, Fingerprint)> {
        match self.environment.cache.get::<OwnCommit>(&self.cache_key("own commit")) {
            Some(own)
                if (&own.name, &own.tag, own.content.len() as u64) == (&listed.name, &listed.tag, listed.size) =>
            {
                parse_commit(&self.file(&own.name), &own.content)
            }
            _ => self.read_commit_as_it_is(version),
        }
    }

    /// If a listing shows this `tag` for the version, its file has this content.
    pub(super) fn keep_own_commit(&self, version: i64, tag: String, content: &Bytes) {
        if !tag.is_empty() && content.len() <= MAX_KEPT_BYTES {
            let own = OwnCommit { name: names::commit(version), tag, content: content.clone() };
            self.environment.cache.insert(self.cache_key("own commit"), Arc::new(own), content.len());
        }
    }

    /// Deleting a short commit's checksum file is how a user accepts it.
    pub(crate) fn check_has_its_lines(&self, version: i64, commit: &Fingerprint) -> Result<()> {
        if !commit.is_short {
            return Ok(());
        }
        if self.read_claim(version)?.is_some_and(|claim| claim.belongs_to(commit.txn_id.as_deref())) {
            return Err(self.cut_commit(version, "it has fewer lines than were written"));
        }
        self.environment.warn(format!("{} has fewer lines than were written.", self.file(&names::commit(version))));
        Ok(())
    }

    /// A commit's `commitInfo`, parsing no further than its line. Empty if it has none.
    pub fn read_commit_info(&self, version: i64) -> Result<CommitInfo> {
        let file = self.committer.commit_file(self, version)?;
        for line in lines(&surrogates::mend(&self.storage.read(&file)?)) {
            let mut actions = Vec::new();
            line.map_err(|cause| Error::corrupt(&file, cause))?.append_to(&mut actions, true);
            if let Some(Action::CommitInfo(info)) = actions.into_iter().next() {
                return Ok(*info);
            }
        }
        Ok(CommitInfo::default())
    }
}
