//! Deletes the part of a log that has outlived its retention.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::names::{self, Kind};
use super::{CheckpointFiles, Listing, Log};
use crate::Result;
use crate::protocol::actions::Action;
use crate::protocol::features::Feature;
use crate::protocol::{Definition, Location, properties as property};
use crate::storage::{FILES_PER_DELETE, FileInfo};

pub(crate) const DAY_MILLIS: i64 = 86_400_000;

/// What a cleanup of the log deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CleanedLog {
    /// The log now begins at this version.
    pub first_version: i64,
    /// How many commits, checkpoints and other files went.
    pub files: usize,
    /// Their size together.
    pub bytes: u64,
}

impl Definition {
    /// The protected part of a log is deleted whole or not at all, and gets no new checkpoint.
    pub(crate) fn log_may_begin_at(&self) -> i64 {
        match self.supports(Feature::CheckpointProtection) {
            true => self.properties().number(&property::CHECKPOINT_PROTECTED_BEFORE),
            false => 0,
        }
    }
}

impl Log {
    /// Every file of the log, by name.
    pub(crate) fn all_files(&self) -> Result<Vec<FileInfo>> {
        let mut files = self.list("")?;
        files.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(files)
    }

    /// Deletes those of [`Log::all_files`] that lie before the newest checkpoint from which version
    /// `oldest_needed` can be rebuilt. `None` if nothing was deleted.
    pub(crate) fn clean_up(
        &self,
        table: &Arc<Definition>,
        files: &[FileInfo],
        oldest_needed: i64,
    ) -> Result<Option<CleanedLog>> {
        // A catalog goes on naming a commit until it hears that this is published.
        let ledger = self.catalog().map(|committer| committer.ledger()).transpose()?;
        let oldest_needed = ledger.iter().flat_map(|it| &it.staged).map(|it| it.version).fold(oldest_needed, i64::min);
        let listing = Listing::new(files.to_vec());
        let oldest = files.iter().find_map(|file| names::parse(&file.name)).map(|(version, _)| version);
        let frees_files =
            |checkpoint: &&CheckpointFiles| checkpoint.version <= oldest_needed && Some(checkpoint.version) > oldest;
        let candidates = listing.checkpoints.iter().filter(frees_files);
        let Some(kept) = self.first_readable(candidates)? else { return Ok(None) };
        if kept.version < table.log_may_begin_at() {
            return Ok(None);
        }
        let mut doomed: Vec<_> = files.iter().filter_map(|file| Some((names::parse(&file.name)?, file))).collect();
        doomed.retain(|((version, kind), _)| {
            *version < kept.version || (*version == kept.version && matches!(kind, Kind::Compacted { .. }))
        });
        if kept.files[0].name.ends_with(".json")
            && !files.iter().any(|file| file.name == names::classic_checkpoint(kept.version))
        {
            self.write_classic_name(kept.version, table.clone(), self.read_top_level(kept)?.0)?;
        }
        let (remaining, expired): (Vec<_>, Vec<_>) =
            listing.checkpoints.iter().partition(|checkpoint| checkpoint.version >= kept.version);
        let spent_sidecars = self.spent_sidecars(&expired)?;
        // Commits go first and oldest first, so that an interruption leaves no gap.
        doomed.sort_by_key(|((_, kind), _)| *kind != Kind::Commit);
        let mut sizes: Vec<u64> = doomed.iter().map(|(_, file)| file.size).collect();
        let mut doomed: Vec<Location> = doomed.into_iter().map(|(_, file)| self.file(&file.name)).collect();
        for (file, size) in self.staged_before(kept.version)? {
            doomed.push(file);
            sizes.push(size);
        }
        // The very first goes alone, after which the log no longer claims to begin there.
        let (first, others) = doomed.split_at(doomed.len().min(1));
        for files in [first].into_iter().chain(others.chunks(FILES_PER_DELETE)) {
            self.environment.check_interrupt()?;
            self.storage.delete_all(files)?;
        }
        sizes.extend(self.delete_unless_in_use(spent_sidecars, &remaining)?);
        Ok(Some(CleanedLog { first_version: kept.version, files: sizes.len(), bytes: sizes.iter().sum() }))
    }

    /// A damaged checkpoint must not become the only record of what is deleted.
    fn first_readable<'a>(
        &self,
        candidates: impl Iterator<Item = &'a CheckpointFiles>,
    ) -> Result<Option<&'a CheckpointFiles>> {
        let decode = |checkpoint| {
            self.open_checkpoint(checkpoint)?.row_groups.iter().try_for_each(|group| {
                self.environment.check_interrupt()?;
                group.check_decodes(&*self.storage)
            })
        };
        for checkpoint in candidates {
            match decode(checkpoint) {
                Err(error) if error.is_damage() => {}
                other => return other.map(|()| Some(checkpoint)),
            }
        }
        Ok(None)
    }

    /// The sidecars that are old or belong to an expired checkpoint. Any other may belong to a
    /// checkpoint that is still being written. Each comes with its size.
    fn spent_sidecars(&self, expired: &[&CheckpointFiles]) -> Result<BTreeMap<String, u64>> {
        let mut sidecars = self.storage.list(&self.file(names::SIDECAR_DIRECTORY), "")?;
        sidecars.retain(|file| !file.is_directory);
        let is_old = |file: &FileInfo| file.modified < self.environment.host.now_millis() - DAY_MILLIS;
        let mut named = BTreeSet::new();
        for checkpoint in expired.iter().filter(|_| !sidecars.iter().all(is_old)) {
            match self.sidecars_of(checkpoint) {
                Err(error) if error.is_damage() => {}
                names => named.extend(names?),
            }
        }
        Ok(sidecars
            .into_iter()
            .filter(|file| is_old(file) || named.contains(&file.name))
            .map(|file| (file.name, file.size))
            .collect())
    }

    /// Gives the sizes of those that went.
    fn delete_unless_in_use(
        &self,
        mut sidecars: BTreeMap<String, u64>,
        remaining: &[&CheckpointFiles],
    ) -> Result<Vec<u64>> {
        if sidecars.is_empty() {
            return Ok(Vec::new());
        }
        for checkpoint in remaining {
            for name in self.sidecars_of(checkpoint)? {
                sidecars.remove(&name);
            }
        }
        let directory = self.file(names::SIDECAR_DIRECTORY);
        self.storage.delete_all(&sidecars.keys().map(|name| directory.join(name)).collect::<Vec<_>>())?;
        Ok(sidecars.into_values().collect())
    }

    pub(crate) fn sidecars_of(&self, checkpoint: &CheckpointFiles) -> Result<Vec<String>> {
        let name = |action| match action {
            Action::Sidecar(sidecar) => Some(self.sidecar_file(&sidecar).name().to_string()),
            _ => None,
        };
        Ok(self.read_top_level(checkpoint)?.0.into_iter().filter_map(name).collect())
    }
}
