//! What a caller asks of a write.

use serde::Deserialize;

use crate::protocol::Options;
use crate::protocol::dependencies::Dependency;
use crate::protocol::schema::StructType;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum SaveMode {
    #[default]
    Append,
    Overwrite,
    ErrorIfExists,
    Ignore,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct WriteRequest {
    pub mode: SaveMode,
    /// The columns of the rows.
    pub schema: StructType,
    pub partition_by: Vec<String>,
    pub cluster_by: Vec<Vec<String>>,
    pub options: Options,
    /// The engine casts values to the table's types.
    pub casts: bool,
    /// A streaming query's id and batch number.
    pub batch: Option<(String, i64)>,
    pub dependencies: Vec<Dependency>,
    /// The top-level columns that the engine found in `replaceWhere`.
    pub condition_columns: Vec<String>,
}
