//! The positions of the rows that a statement changes. They take about two bytes a row at most.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use roaring::RoaringTreemap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::data::deletion_vector;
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

/// What one task, or all, found out about a statement's rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Marks {
    refuses_repeats: bool,
    /// By the number that pruning gave the file.
    files: BTreeMap<usize, FileMarks>,
    pub(crate) matched_sources: Positions,
    /// Of the rows that no source row matched.
    pub(crate) unmatched_deleted: u64,
    pub(crate) unmatched_updated: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct FileMarks {
    /// Only kept to notice repeats.
    kept: Positions,
    going: Going,
}

/// The rows that go from one file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Going {
    pub deleted: Positions,
    pub updated: Positions,
}

impl Marks {
    /// With `refuses_repeats`, a row that is marked twice is an error.
    pub(crate) fn new(refuses_repeats: bool) -> Self {
        let (files, matched_sources) = Default::default();
        Self { refuses_repeats, files, matched_sources, unmatched_deleted: 0, unmatched_updated: 0 }
    }

    /// Notes the fate of the row at `position` in a file, and the number of the source row that matched it.
    pub fn mark(&mut self, file: usize, position: u64, fate: Fate, source: Option<u64>) -> Result<()> {
        match (source, fate) {
            (Some(number), _) => _ = self.matched_sources.0.insert(number),
            (None, Fate::Deleted) => self.unmatched_deleted += 1,
            (None, Fate::Updated) => self.unmatched_updated += 1,
            (None, Fate::Kept) => {}
        }
        if fate == Fate::Kept && !self.refuses_repeats {
            return Ok(());
        }
        let by_fate = self.files.entry(file).or_default().by_fate();
        if self.refuses_repeats && by_fate.iter().any(|positions| positions.contains(position)) {
            return Err(repeated());
        }
        by_fate[fate as usize].insert(position);
        Ok(())
    }

    /// Takes on what another task found.
    pub(crate) fn merge(&mut self, other: Self) -> Result<()> {
        for (file, mut theirs) in other.files {
            let (ours, theirs) = (self.files.entry(file).or_default().by_fate(), theirs.by_fate());
            if self.refuses_repeats && ours.iter().any(|ours| theirs.iter().any(|theirs| !ours.is_disjoint(theirs))) {
                return Err(repeated());
            }
            ours.into_iter().zip(theirs).for_each(|(ours, theirs)| *ours |= std::mem::take(theirs));
        }
        self.matched_sources.0 |= other.matched_sources.0;
        self.unmatched_deleted += other.unmatched_deleted;
        self.unmatched_updated += other.unmatched_updated;
        Ok(())
    }

    pub(crate) fn deleted(&self) -> u64 {
        self.files.values().map(|file| file.going.deleted.0.len()).sum()
    }

    pub(crate) fn updated(&self) -> u64 {
        self.files.values().map(|file| file.going.updated.0.len()).sum()
    }

    /// Each file that loses rows.
    pub(crate) fn into_going(self) -> impl Iterator<Item = (usize, Going)> {
        let files = self.files.into_iter().map(|(number, file)| (number, file.going));
        files.filter(|(_, going)| !(going.deleted.0.is_empty() && going.updated.0.is_empty()))
    }
}

impl FileMarks {
    /// In the order of [`Fate`].
    fn by_fate(&mut self) -> [&mut RoaringTreemap; 3] {
        [&mut self.kept.0, &mut self.going.deleted.0, &mut self.going.updated.0]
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
