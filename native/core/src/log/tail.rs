//! Finds the newest commits by their names, in a time that does not grow with the log.

use super::{Listing, Log, names};
use crate::Result;
use crate::error::optional;

/// A gap is noticed if it is shorter than this, or if a checkpoint follows it. By default, one does after ten commits.
const LOOKAHEAD: i64 = 16;
/// More commits than this are found sooner by a listing.
const MAX_NAMES: i64 = 256;

impl Log {
    /// The commits from `oldest` on, for a caller that has the table at `known`. It may lack checkpoints and older checksum files.
    pub(crate) fn list_tail(&self, oldest: i64, known: i64) -> Result<Listing> {
        let is_plain = self.log_store.is_none() && self.catalog().is_none();
        let is_sooner = is_plain && self.storage.finds_sooner_by_name(&self.directory);
        let found = if is_sooner { self.find_by_name(oldest, known)? } else { None };
        found.map_or_else(|| self.list_from(oldest), Ok)
    }

    /// `None` unless the known version is there, and nothing suggests that a commit after it is missing.
    fn find_by_name(&self, oldest: i64, known: i64) -> Result<Option<Listing>> {
        let find = |name: &str| optional(self.storage.info(&self.file(name)));
        let (hint, mut files, mut next) = (self.checkpoint_hint()?, Vec::new(), oldest);
        loop {
            match find(&names::commit(next))? {
                None if next > known => break,
                None if next == known => return Ok(None),
                _ if next - oldest == MAX_NAMES || next >= i64::MAX - LOOKAHEAD - 1 => return Ok(None),
                found => files.extend(found),
            }
            next += 1;
        }
        for later in (next + 1..=next + LOOKAHEAD)
            .map(names::commit)
            .chain([names::checksum(next), names::classic_checkpoint(next)])
        {
            if hint >= Some(next) || find(&later)?.is_some() {
                return Ok(None);
            }
        }
        let mut checksums = (oldest..next).rev().filter_map(|version| find(&names::checksum(version)).transpose());
        files.extend(checksums.next().transpose()?);
        files.extend(find(names::QUEUE_DIRECTORY)?);
        let mut listing = Listing::new(files);
        listing.hinted_checkpoint = hint;
        Ok(Some(listing))
    }
}
