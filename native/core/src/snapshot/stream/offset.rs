//! A stream's position, and its line in a query's offset log.

use serde::{Deserialize, Serialize};

use crate::protocol::to_json;
use crate::{Error, ErrorClass, Result};

pub(super) const BEFORE_FIRST: i64 = -1;
/// A query that tracks its schema stops at each of these two, in a commit that changes it.
pub(super) const AT_SCHEMA_CHANGE: i64 = -20;
pub(super) const AFTER_SCHEMA_CHANGE: i64 = -19;
/// Some versions of delta-spark spell [`BEFORE_FIRST`] so.
const BEFORE_FIRST_ALIAS: i64 = -100;

/// Everything up to and including file `index` of `version` has been consumed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Offset {
    /// An offset is refused by any other table.
    pub table_id: String,
    /// The version that the stream has reached.
    pub version: i64,
    /// Counted from 0. Negative values mark places before the first file.
    pub index: i64,
    /// The index counts all the files live at that version, not those that it added.
    pub in_first_snapshot: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    source_version: i64,
    reservoir_id: String,
    reservoir_version: i64,
    index: i64,
    is_starting_version: bool,
}

impl Offset {
    /// Reads an offset from a query's checkpoint, whether Ochre or delta-spark wrote it.
    pub fn parse(json: &str) -> Result<Self> {
        let invalid =
            |class, why: String| Error::invalid(class, format!("The stream's offset {json} cannot be used: {why}"));
        let line: Line = serde_json::from_str(json).map_err(|cause| {
            invalid(ErrorClass::DELTA_INVALID_SOURCE_OFFSET_FORMAT, cause.to_string()).caused_by(cause)
        })?;
        if !matches!(line.source_version, 1 | 3) {
            return Err(invalid(ErrorClass::DELTA_INVALID_SOURCE_VERSION, "its sourceVersion is unknown.".into())
                .about(&[&line.source_version]));
        }
        let index = if line.index == BEFORE_FIRST_ALIAS { BEFORE_FIRST } else { line.index };
        if !(0..i64::MAX).contains(&line.reservoir_version) || index == i64::MAX {
            return Err(invalid(ErrorClass::DELTA_INVALID_SOURCE_OFFSET_FORMAT, "it is out of range.".into()));
        }
        Ok(Self {
            table_id: line.reservoir_id,
            version: line.reservoir_version,
            index,
            in_first_snapshot: line.is_starting_version,
        })
    }

    /// The JSON that [`Offset::parse`] reads.
    pub fn to_json(&self) -> String {
        to_json(&Line {
            source_version: if self.index < BEFORE_FIRST { 3 } else { 1 },
            reservoir_id: self.table_id.clone(),
            reservoir_version: self.version,
            index: self.index,
            is_starting_version: self.in_first_snapshot,
        })
    }
}
