//! Delta Lake tables, with no JVM and no query engine.
//!
//! Start at [`snapshot::Table`]. Each module uses only those listed before it: `protocol`,
//! `storage`, `skipping`, `data`, `log`, `snapshot`, `transaction`, `operations`.
#![forbid(unsafe_code)]

mod cache;
pub mod environment;
pub mod error;
mod parallel;

pub mod client;
pub mod data;
pub mod jobs;
pub mod log;
pub mod operations;
pub mod protocol;
pub mod skipping;
pub mod snapshot;
pub mod storage;
pub mod transaction;

pub use client::Client;
pub use error::{Error, ErrorClass, ErrorKind, Result};

/// The version of Ochre, as commits and Parquet footers record it.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
