//! The core's traits, as the jar serves them.

mod credentials;
mod engine;
mod files;
pub mod host;
mod queries;
mod storage;

pub use credentials::HostCredentials;
pub use engine::Spark;
pub use queries::SparkQueries;
pub use storage::HostStorage;
