//! How a row's id and the version that last changed it follow from its file.

use serde::Deserialize;

use super::Definition;
use super::actions::DomainMetadata;
use crate::{Error, Result};

pub(crate) const ROW_TRACKING_DOMAIN: &str = "delta.rowTracking";

/// By that domain, if the table has it. It is -1 before any row has an id.
pub(crate) fn highest_row_id(domain: Option<&DomainMetadata>) -> Result<i64> {
    #[derive(Deserialize)]
    struct Mark {
        #[serde(rename = "rowIdHighWaterMark")]
        id: i64,
    }
    let mark = domain.map(|domain| serde_json::from_str::<Mark>(&domain.configuration)).transpose();
    Ok(mark.map_err(|cause| Error::corrupt(ROW_TRACKING_DOMAIN, cause))?.map_or(-1, |mark| mark.id))
}

/// A 64-bit number for each row of a data file. Every reader works it out from the same formula.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Formula {
    /// The file's column of this name, which is null where the file lacks it.
    Stored(String),
    /// The `baseRowId` of the file's `add`.
    BaseRowId,
    /// The `defaultRowCommitVersion` of the file's `add`.
    DefaultCommitVersion,
    /// The row's position in the file, from 0.
    Position,
    /// Null if any part is.
    Sum(Vec<Formula>),
    /// The first part that is not null.
    FirstPresent(Vec<Formula>),
}

/// The two numbers of each row of a table that tracks rows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RowTracking {
    /// It stays the same when the row is updated or moved.
    pub row_id: Formula,
    /// The version that last changed the row.
    pub commit_version: Formula,
}

impl RowTracking {
    /// `None` unless the table tracks rows. A file stores the numbers of rows that were moved into it.
    pub fn of(table: &Definition) -> Option<Self> {
        use Formula::*;
        let [ids, versions] = table.row_tracking_columns()?;
        Some(Self {
            row_id: FirstPresent(vec![Stored(ids.into()), Sum(vec![BaseRowId, Position])]),
            commit_version: FirstPresent(vec![Stored(versions.into()), DefaultCommitVersion]),
        })
    }
}
