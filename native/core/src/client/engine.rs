//! What the core asks of a query engine, whatever the operation.

use crate::Result;
use crate::jobs::Cluster;
use crate::protocol::Location;
use crate::protocol::schema::{DataType, StructType};
use crate::transaction::{Committed, Summary};

/// A query engine, such as Spark. It is only ever called on the thread that called into the core.
pub trait Engine: Cluster {
    /// The schemas that the engine reads these Parquet files with, each once, in the order of the files.
    fn schemas(&self, files: &[&Location]) -> Result<Vec<StructType>>;

    /// What the engine's cast makes of each text, in the spelling of partition values. `None` if nothing.
    fn cast(&self, texts: &[&str], data_type: &DataType) -> Result<Vec<Option<String>>>;

    /// The paths of the columns that a SQL expression names.
    fn columns_in(&self, sql: &str) -> Result<Vec<Vec<String>>>;

    /// Unsets `spark.databricks.delta.write.txnVersion` in the session.
    fn forget_app_version(&self) -> Result<()>;

    /// Tells of a commit, so that the engine can show it and refresh what it has cached. A failure is a warning.
    fn committed(&self, commit: Committed, summary: Summary) -> Result<()>;

    /// Offers it a checkpoint of about `files` files. If the answer is true, the engine calls
    /// [`write_checkpoint`](super::write_checkpoint) later. Otherwise the core writes it now.
    fn defers_checkpoint(&self, version: i64, table_id: &str, files: i64) -> Result<bool>;

    /// Offers it the auto-compaction that follows a version. If the answer is true, the engine calls
    /// `maintenance::compact_after` later. Otherwise the core does it now.
    fn defers_compaction(&self, _version: i64) -> Result<bool> {
        Ok(false)
    }
}
