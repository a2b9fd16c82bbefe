//! What a listing of the log holds, and which of its files make up a version.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::Log;
use super::names::{self, Kind};
use crate::storage::FileInfo;
use crate::{Error, ErrorClass, ErrorKind, Result};

/// All the files of one complete checkpoint, sidecars aside.
#[derive(Clone, Debug, PartialEq)]
pub struct CheckpointFiles {
    /// The version whose state it holds.
    pub version: i64,
    /// One file, or each of its parts.
    pub files: Vec<FileInfo>,
}

/// What the log's directory holds from some version on.
#[derive(Default)]
pub struct Listing {
    /// By version.
    pub commits: BTreeMap<i64, FileInfo>,
    /// Newest first.
    pub checkpoints: Vec<CheckpointFiles>,
    /// The versions that have a checksum file.
    pub checksums: BTreeSet<i64>,
    /// The version that `_last_checkpoint` names, if that was asked in place of looking for checkpoints.
    pub(crate) hinted_checkpoint: Option<i64>,
    /// Whether some statement waits for its turn.
    pub(crate) has_queue: bool,
    /// By first and last version.
    compacted: BTreeMap<(i64, i64), FileInfo>,
}

impl Log {
    /// The log from `version` on.
    pub fn list_from(&self, version: i64) -> Result<Listing> {
        let list = || self.list(&names::prefix(version)).map(Listing::new);
        let first = list()?;
        let (Some(oldest), Some(&newest)) = (first.commits.keys().next(), first.commits.keys().next_back()) else {
            return Ok(first);
        };
        if (newest - oldest) as usize == first.commits.len() - 1 && *oldest <= version.max(first.oldest_checkpoint()) {
            return Ok(first);
        }
        // A directory read while commits land can show one and miss the one before. By now both are there.
        let mut second = list()?;
        second.commits.retain(|version, _| *version <= newest);
        second.checkpoints.retain(|checkpoint| checkpoint.version <= newest.max(first.latest_version().unwrap_or(0)));
        Ok(second)
    }

    /// The version that `_last_checkpoint` names. It is only a hint, so one that is garbled or cannot be read is none.
    pub fn checkpoint_hint(&self) -> Result<Option<i64>> {
        #[derive(Deserialize)]
        struct Hint {
            version: i64,
        }
        let bytes = match self.storage.read(&self.file(names::LAST_CHECKPOINT)) {
            Err(error) if error.is_damage() => None,
            Err(error) if error.kind == ErrorKind::Interrupted => return Err(error),
            other => self.environment.tolerate(other, || "Listing the whole log to find its checkpoint.".into()),
        };
        Ok(bytes.and_then(|bytes| serde_json::from_slice::<Hint>(&bytes).ok()).map(|hint| hint.version.max(0)))
    }
}

impl Listing {
    pub(crate) fn new(files: Vec<FileInfo>) -> Self {
        let mut listing =
            Self { has_queue: files.iter().any(|file| file.name == names::QUEUE_DIRECTORY), ..Self::default() };
        let mut parts: BTreeMap<(i64, u32), BTreeMap<u32, FileInfo>> = BTreeMap::new();
        for file in files.into_iter().filter(|file| !file.is_directory) {
            let Some((version, kind)) = names::parse(&file.name) else { continue };
            match kind {
                Kind::Commit => drop(listing.commits.insert(version, file)),
                Kind::Checksum => drop(listing.checksums.insert(version)),
                _ if file.size == 0 => {}
                Kind::Compacted { through } => drop(listing.compacted.insert((version, through), file)),
                Kind::CheckpointPart { part, parts: total } if (1..=total).contains(&part) => {
                    parts.entry((version, total)).or_default().insert(part, file);
                }
                Kind::CheckpointPart { .. } => {}
                Kind::ClassicCheckpoint | Kind::UuidCheckpoint => {
                    listing.checkpoints.push(CheckpointFiles { version, files: vec![file] });
                }
            }
        }
        let complete = parts.into_iter().filter(|((_, total), found)| found.len() == *total as usize);
        listing.checkpoints.extend(
            complete.map(|((version, _), found)| CheckpointFiles { version, files: found.into_values().collect() }),
        );
        listing
            .checkpoints
            .sort_by(|a, b| b.version.cmp(&a.version).then_with(|| a.files[0].name.cmp(&b.files[0].name)));
        listing
    }

    /// `None` if no version was found.
    pub fn latest_version(&self) -> Option<i64> {
        let compacted = self.compacted.keys().map(|(_, through)| *through).max();
        self.commits
            .keys()
            .next_back()
            .copied()
            .max(self.checkpoints.first().map(|checkpoint| checkpoint.version))
            .max(compacted)
    }

    fn oldest_checkpoint(&self) -> i64 {
        self.checkpoints.last().map_or(0, |checkpoint| checkpoint.version)
    }

    /// The first version that a listing of the whole log can rebuild.
    pub fn earliest_version(&self) -> Option<i64> {
        if self.commits.contains_key(&0) {
            return Some(0);
        }
        let latest = self.latest_version();
        let versions = self.checkpoints.iter().rev().map(|checkpoint| checkpoint.version);
        versions
            .clone()
            .find(|version| self.commits.contains_key(version) || self.commits.contains_key(&(version + 1)))
            .or(versions.into_iter().find(|version| Some(*version) == latest))
    }

    /// The files to replay for versions `from..=to`. Some writers drop tombstones from a compacted
    /// file, so one only stands in where a commit is gone. The error is the first version that nothing covers.
    pub fn commits_between(&self, from: i64, to: i64) -> Result<Vec<&FileInfo>, i64> {
        let (mut files, mut next) = (Vec::new(), from);
        while next <= to {
            if let Some(commit) = self.commits.get(&next) {
                files.push((next, commit));
                next += 1;
                continue;
            }
            let covering = self.compacted.range((from, next)..=(next, to));
            let covering = covering.filter(|((_, last), _)| (next..=to).contains(last));
            let (&(first, last), file) = covering.min_by_key(|((first, last), _)| last - first).ok_or(next)?;
            files.retain(|(start, _)| *start < first);
            files.push((first, file));
            // The commits that end its range are replayed over it, and so have the last word.
            let surviving = (next..=last).rev().take_while(|version| self.commits.contains_key(version));
            next = surviving.last().unwrap_or(last + 1);
        }
        Ok(files.into_iter().map(|(_, file)| file).collect())
    }
}

impl Log {
    /// The error for a commit that replay needs and the log lacks.
    pub(crate) fn gap(&self, version: i64) -> Error {
        let file = self.file(&names::commit(version));
        match version {
            0 => Error::new(
                ErrorKind::Missing,
                ErrorClass::DELTA_TRUNCATED_TRANSACTION_LOG,
                format!("The log starts after {file}, and no usable checkpoint stands in for what is gone."),
            )
            .about(&[&file, &version]),
            _ => Error::new(
                ErrorKind::Corrupt,
                ErrorClass::DELTA_VERSIONS_NOT_CONTIGUOUS,
                format!("The log has a gap: {file} is missing."),
            )
            .about(&[&file, &version]),
        }
    }
}
