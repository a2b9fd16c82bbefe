//! Adding rows, perhaps in place of others.
//!
//! [`append`] and [`write_batches`] take Arrow batches, [`commit_files`] takes finished Parquet files,
//! and an engine calls [`write()`].

mod batches;
mod files;
pub(super) mod order;
mod plan;
mod request;
mod schema;

pub use batches::{append, write_batches};
pub use files::{FileChange, NewFile, commit_files};
pub use order::write;
pub use request::{SaveMode, WriteRequest};
