//! What an OPTIMIZE or a REORG is about to rewrite.

use crate::protocol::Column;
use crate::protocol::actions::Add;

pub(super) const CUBE_ID_TAG: &str = "ZCUBE_ID";

/// How the rows of a bin are laid out.
pub(super) enum Order {
    AsTheyAre,
    Curve(Vec<Column>),
    Clustered(Vec<Column>),
}

pub(super) struct Plan {
    /// Each is some files of one partition.
    pub bins: Vec<Vec<Add>>,
    pub order: Order,
    pub file_bytes: i64,
    pub considered: usize,
    /// Checkpoints are Parquet files too, and a new one takes the place of one that readers refuse.
    pub wants_checkpoint: bool,
}
