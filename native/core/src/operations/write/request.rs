//! What a caller asks of a write.

use crate::protocol::Options;

/// What a write does to a table that exists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SaveMode {
    /// It adds rows.
    #[default]
    Append,
    /// It replaces all rows, or those that its options select.
    Overwrite,
    /// It fails.
    ErrorIfExists,
    /// It does nothing.
    Ignore,
}

/// A write, apart from its rows. The default appends.
#[derive(Clone, Debug, Default)]
pub struct WriteRequest {
    /// What it does to a table that exists.
    pub mode: SaveMode,
    /// The partition columns of a new table. An existing one must have the same, if any are given.
    pub partition_by: Vec<String>,
    /// The same for the paths of the clustering columns.
    pub cluster_by: Vec<Vec<String>>,
    /// delta-spark's options, such as `mergeSchema`. Those that begin with `delta.` are a new table's properties.
    pub options: Options,
    /// The engine casts values to the table's types.
    pub casts: bool,
    /// A streaming query's id and batch number. A batch that the table already has is skipped.
    pub batch: Option<(String, i64)>,
    /// The paths of the columns that the engine found in `replaceWhere`.
    pub condition_columns: Vec<Vec<String>>,
}
