//! The positions of the rows that a statement changes. They take about two bytes a row at most, and a task
//! that has found many leaves them in the store.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use roaring::RoaringTreemap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::data::deletion_vector::{self, VectorWriter};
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
}

/// What all the tasks of a statement may send its driver together.
const MAX_SENT_BYTES: usize = 16 << 20;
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
    /// In the order of [`Fate`]. Kept rows are only there to notice repeats.
    by_fate: [Positions; 3],
    /// What tasks have left in the store, each with how many rows it has of each fate.
    stored: Vec<(DeletionVector, [u64; 3])>,
}

/// The rows that go from one file.
pub(crate) struct Going {
    pub deleted: RoaringTreemap,
    pub updated: RoaringTreemap,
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
            (None, Fate::Updated) => self.unmatched_updated += 1,
            (None, Fate::Kept) => {}
        }
        if fate == Fate::Kept && !self.refuses_repeats {
            return Ok(());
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

    /// The files that [`Marks::set_aside`] wrote.
    pub(crate) fn stored_files(&self, root: &Location) -> Result<BTreeSet<Location>> {
        let vectors = self.files.values().flat_map(|file| &file.stored);
        vectors.filter_map(|(vector, _)| deletion_vector::location(vector, root).transpose()).collect()
    }

    /// Each file that loses rows, or of which it is not yet known whether a row was marked twice.
    pub(crate) fn into_files(self) -> impl Iterator<Item = (usize, FileMarks)> {
        self.files.into_iter().filter_map(|(number, mut file)| {
            if file.stored.is_empty() {
                file.by_fate[Fate::Kept as usize].0.clear();
            }
            let parts = file.stored.len() + usize::from(!file.by_fate[Fate::Kept as usize].0.is_empty());
            (file.loses_rows() || parts > 1).then_some((number, file))
        })
    }
}

impl FileMarks {
    fn count(&self, fate: Fate) -> u64 {
        self.by_fate[fate as usize].0.len() + self.stored.iter().map(|(_, counts)| counts[fate as usize]).sum::<u64>()
    }

    pub fn loses_rows(&self) -> bool {
        self.count(Fate::Deleted) + self.count(Fate::Updated) > 0
    }

    pub fn is_in_store(&self) -> bool {
        !self.stored.is_empty()
    }

    fn absorb(&mut self, theirs: [RoaringTreemap; 3], refuses_repeats: bool) -> Result<()> {
        if refuses_repeats && self.by_fate.iter().any(|ours| theirs.iter().any(|theirs| !ours.0.is_disjoint(theirs))) {
            return Err(repeated());
        }
        self.by_fate.iter_mut().zip(theirs).for_each(|(ours, theirs)| ours.0 |= theirs);
        Ok(())
    }

    /// Joins what is here with what is in the store.
    pub fn load(mut self, table: &Table, refuses_repeats: bool) -> Result<Going> {
        for (vector, _) in std::mem::take(&mut self.stored) {
            let all = deletion_vector::read(Some(&vector), table.storage(), &table.root)?;
            let of_fate = |fate: u32| {
                let own = all.bitmaps().filter(|(high, _)| high >> (FATE_SHIFT - 32) == fate);
                RoaringTreemap::from_bitmaps(own.map(|(high, low)| (high ^ fate << (FATE_SHIFT - 32), low.clone())))
            };
            self.absorb([0, 1, 2].map(of_fate), refuses_repeats)?;
        }
        let [_, Positions(deleted), Positions(updated)] = self.by_fate;
        Ok(Going { deleted, updated })
    }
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
