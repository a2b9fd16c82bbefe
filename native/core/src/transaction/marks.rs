//! The positions of the rows that a statement changes. They take about two bytes a row at most, and a task
//! that has found many leaves them in the store.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use roaring::RoaringTreemap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::data::deletion_vector::{self, VectorWriter};
use crate::data::{PatchRun, Patches};
use crate::protocol::Location;
use crate::protocol::actions::DeletionVector;
use crate::snapshot::Table;
use crate::{Error, ErrorClass, Result};

/// What becomes of a row that a statement has found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// A source row matched it, and no clause applies.
    Kept,
    /// It goes for good.
    Deleted,
    /// It goes, and the engine writes its new version.
    Updated,
    /// It is updated, and the engine gives its new values to a [`PatchWriter`](crate::data::PatchWriter).
    Patched,
}

/// What all the tasks of a statement may send its driver together.
const MAX_SENT_BYTES: usize = 16 << 20;
/// More is sooner written to the store than sent as text, there and back.
const MAX_INLINE_PATCH_BYTES: usize = 512 << 10;
/// Less than this is no larger than a reference to it.
const MIN_STORED_BYTES: usize = 256;
/// In the store, one bitmap holds all that is known of a file: each position, with its fate above it.
const FATE_SHIFT: u32 = 60;

/// What one task, or all, found out about a statement's rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Marks {
    refuses_repeats: bool,
    sets_all_aside: bool,
    /// By the number that pruning gave the file.
    files: BTreeMap<usize, FileMarks>,
    /// `None` if they are not recorded.
    pub(crate) matched_sources: Option<Positions>,
    /// Of the rows that no source row matched.
    pub(crate) unmatched_deleted: u64,
    pub(crate) unmatched_updated: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct FileMarks {
    /// In the order of [`Fate`].
    by_fate: [Positions; 4],
    /// What tasks have left in the store, each with how many rows it has of each fate.
    stored: Vec<(DeletionVector, [u64; 4])>,
    pub patch: Vec<PatchRun>,
}

/// The rows of one file that a statement has found, by their fate.
pub(crate) struct Fates {
    pub kept: RoaringTreemap,
    pub deleted: RoaringTreemap,
    pub updated: RoaringTreemap,
    pub patched: RoaringTreemap,
}

impl Fates {
    /// Those that change in any way.
    pub fn changed(&self) -> RoaringTreemap {
        &self.deleted | &self.updated | &self.patched
    }
}

impl Marks {
    /// With `refuses_repeats`, a row that is marked twice is an error.
    pub(crate) fn new(refuses_repeats: bool, records_sources: bool, sets_all_aside: bool) -> Self {
        let (files, matched_sources) = (BTreeMap::new(), records_sources.then(Positions::default));
        Self { refuses_repeats, sets_all_aside, files, matched_sources, unmatched_deleted: 0, unmatched_updated: 0 }
    }

    /// Notes the fate of the row at `position` in a file, and the number of the source row that matched it.
    pub fn mark(&mut self, file: usize, position: u64, fate: Fate, source: Option<u64>) -> Result<()> {
        match (source, fate) {
            (Some(number), _) => self.matched_sources.iter_mut().for_each(|matched| _ = matched.0.insert(number)),
            (None, Fate::Deleted) => self.unmatched_deleted += 1,
            (None, Fate::Updated | Fate::Patched) => self.unmatched_updated += 1,
            (None, Fate::Kept) => {}
        }
        if position >> FATE_SHIFT > 0 {
            return Err(Error::misuse("No file has a row at so high a position."));
        }
        let by_fate = &mut self.files.entry(file).or_default().by_fate;
        if self.refuses_repeats && by_fate.iter().any(|positions| positions.0.contains(position)) {
            return Err(repeated());
        }
        by_fate[fate as usize].0.insert(position);
        Ok(())
    }

    /// Takes the new values of rows that it, or any other copy, marks as [`Fate::Patched`].
    pub fn add_patches(&mut self, patches: Patches) {
        patches.0.into_iter().for_each(|(file, run)| self.files.entry(file).or_default().patch.push(run));
    }

    /// How many bytes of patches one of so many `tasks` may send the driver.
    pub(crate) fn max_inline_bytes(&self, tasks: usize) -> usize {
        if self.sets_all_aside { 0 } else { (MAX_SENT_BYTES / tasks.max(1)).min(MAX_INLINE_PATCH_BYTES) }
    }

    /// Ends the work of one of so many `tasks`. If it has found more than its share of what the driver
    /// can take, that goes to the store.
    pub fn set_aside(&mut self, table: &Table, tasks: usize) -> Result<()> {
        let size = |file: &FileMarks| file.by_fate.iter().map(|positions| positions.0.serialized_size()).sum::<usize>();
        self.files.values_mut().flat_map(|file| &mut file.by_fate).for_each(|positions| _ = positions.0.optimize());
        if !self.sets_all_aside && self.files.values().map(size).sum::<usize>() <= MAX_SENT_BYTES / tasks.max(1) {
            return Ok(());
        }
        let mut writer = VectorWriter::new(table.storage(), &table.root);
        for file in self.files.values_mut().filter(|file| self.sets_all_aside || size(file) >= MIN_STORED_BYTES) {
            let by_fate = std::mem::take(&mut file.by_fate);
            let shifted = by_fate.iter().zip(0..).flat_map(|(positions, fate): (_, u32)| {
                positions.0.bitmaps().map(move |(high, low)| (high | fate << (FATE_SHIFT - 32), low.clone()))
            });
            let vector =
                writer.write(&RoaringTreemap::from_bitmaps(shifted), || table.log.environment.host.new_id())?;
            file.stored.push((vector, by_fate.map(|positions| positions.0.len())));
        }
        writer.finish()
    }

    /// Takes on what another task found.
    pub(crate) fn merge(&mut self, other: Self) -> Result<()> {
        for (file, theirs) in other.files {
            let ours = self.files.entry(file).or_default();
            ours.stored.extend(theirs.stored);
            ours.patch.extend(theirs.patch);
            ours.absorb(theirs.by_fate.map(|positions| positions.0), self.refuses_repeats)?;
        }
        self.matched_sources.iter_mut().zip(other.matched_sources).for_each(|(ours, theirs)| ours.0 |= theirs.0);
        self.unmatched_deleted += other.unmatched_deleted;
        self.unmatched_updated += other.unmatched_updated;
        Ok(())
    }

    /// A row that two tasks have left in the store counts twice.
    pub(crate) fn count(&self, fate: Fate) -> u64 {
        self.files.values().map(|file| file.count(fate)).sum()
    }

    pub(crate) fn refuses_repeats(&self) -> bool {
        self.refuses_repeats
    }

    /// How many rows its patches have values for.
    pub(crate) fn patch_rows(&self) -> u64 {
        self.files.values().flat_map(|file| &file.patch).map(|run| run.rows).sum()
    }

    /// The files that hold its positions and its patches.
    pub(crate) fn stored_files(&self, root: &Location) -> Result<BTreeSet<Location>> {
        let vectors = self.files.values().flat_map(|file| &file.stored);
        let patches = self.files.values().flat_map(|file| &file.patch).filter_map(|run| run.stored(root));
        vectors
            .filter_map(|(vector, _)| deletion_vector::location(vector, root).transpose())
            .chain(patches.map(Ok))
            .collect()
    }

    /// What was found in each file. `None` if some of that is in the store.
    pub(crate) fn at_hand(&self) -> Option<Vec<(usize, Fates)>> {
        let found = |(number, file): (&usize, &FileMarks)| {
            file.stored.is_empty().then(|| (*number, fates(file.by_fate.clone())))
        };
        self.files.iter().map(found).collect()
    }

    /// Each file in which rows change, or of which it is not yet known whether a row was marked twice.
    pub(crate) fn into_files(self) -> impl Iterator<Item = (usize, FileMarks)> {
        self.files.into_iter().filter_map(move |(number, mut file)| {
            if file.stored.is_empty() {
                file.by_fate[Fate::Kept as usize].0.clear();
            }
            let parts = file.stored.len() + usize::from(!file.by_fate[Fate::Kept as usize].0.is_empty());
            (file.changes_rows() || (self.refuses_repeats && parts > 1)).then_some((number, file))
        })
    }
}

impl FileMarks {
    pub fn count(&self, fate: Fate) -> u64 {
        self.by_fate[fate as usize].0.len() + self.stored.iter().map(|(_, counts)| counts[fate as usize]).sum::<u64>()
    }

    pub fn changed_rows(&self) -> u64 {
        [Fate::Deleted, Fate::Updated, Fate::Patched].map(|fate| self.count(fate)).iter().sum()
    }

    pub fn changes_rows(&self) -> bool {
        self.changed_rows() > 0
    }

    pub fn is_in_store(&self) -> bool {
        !self.stored.is_empty()
    }

    fn absorb(&mut self, theirs: [RoaringTreemap; 4], refuses_repeats: bool) -> Result<()> {
        if refuses_repeats && self.by_fate.iter().any(|ours| theirs.iter().any(|theirs| !ours.0.is_disjoint(theirs))) {
            return Err(repeated());
        }
        self.by_fate.iter_mut().zip(theirs).for_each(|(ours, theirs)| ours.0 |= theirs);
        Ok(())
    }

    /// Joins what is here with what is in the store.
    pub fn load(mut self, table: &Table, refuses_repeats: bool) -> Result<Fates> {
        for (vector, _) in std::mem::take(&mut self.stored) {
            let all = deletion_vector::read(Some(&vector), table.storage(), &table.root)?;
            let of_fate = |fate: u32| {
                let own = all.bitmaps().filter(|(high, _)| high >> (FATE_SHIFT - 32) == fate);
                RoaringTreemap::from_bitmaps(own.map(|(high, low)| (high ^ fate << (FATE_SHIFT - 32), low.clone())))
            };
            self.absorb([0, 1, 2, 3].map(of_fate), refuses_repeats)?;
        }
        Ok(fates(self.by_fate))
    }
}

fn fates(by_fate: [Positions; 4]) -> Fates {
    let [kept, deleted, updated, patched] = by_fate.map(|positions| positions.0);
    Fates { kept, deleted, updated, patched }
}

fn repeated() -> Error {
    Error::unsupported(
        ErrorClass::DELTA_MULTIPLE_SOURCE_ROW_MATCHING_TARGET_ROW_IN_MERGE,
        "Cannot perform Merge as multiple source rows matched the same target row, so it is unclear \
         which should change it. Leave one source row for each key.",
    )
}

/// They travel as a portable 64-bit Roaring bitmap in Base64.
#[derive(Clone, Debug, Default)]
pub(crate) struct Positions(pub RoaringTreemap);

impl Serialize for Positions {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(deletion_vector::to_portable(&self.0)))
    }
}

impl<'de> Deserialize<'de> for Positions {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)?;
        RoaringTreemap::deserialize_from(&bytes[..]).map(Self).map_err(serde::de::Error::custom)
    }
}
