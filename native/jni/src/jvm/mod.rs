//! The core's traits, as the jar serves them.

mod engine;
mod files;
pub mod host;
mod queries;
mod storage;

pub use engine::Spark;
pub use queries::SparkQueries;
pub use storage::HostStorage;
