//! Patches: the new values of the columns that a statement assigns, for rows that stay where they are.
//!
//! The tasks that find the rows sort them into runs, each of one file and in its order. A run is an Arrow
//! stream of those columns and then the rows' positions. Small ones travel with the marks, and others
//! wait in the store until the task that changes the file merges them.

mod reader;
mod writer;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub(crate) use reader::{Patch, PatchReader};
pub use writer::PatchWriter;

use crate::protocol::Location;

/// What an engine gives of each row that it updates in place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Patching {
    /// The positions of the table's columns that may change, in order.
    pub columns: Vec<usize>,
    /// The statement may move rows to other partitions. So the engine works out whole rows, and writes
    /// those itself whose partition columns differ from before.
    pub takes_whole_rows: bool,
}

/// What a [`PatchWriter`] made, each run with the number of its file.
pub struct Patches(pub(crate) Vec<(usize, PatchRun)>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PatchRun {
    first_position: u64,
    pub rows: u64,
    content: Content,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Content {
    /// In Base64.
    Inline(String),
    /// In a file of the table's directory.
    Stored(String, Range<u64>),
}

impl PatchRun {
    /// The file that holds it, unless it is inline.
    pub fn stored(&self, root: &Location) -> Option<Location> {
        if let Content::Stored(name, _) = &self.content { Some(root.join(name)) } else { None }
    }

    pub fn bytes(&self) -> u64 {
        match &self.content {
            Content::Inline(text) => text.len() as u64,
            Content::Stored(_, range) => range.end - range.start,
        }
    }
}
