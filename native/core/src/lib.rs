//! [Delta Lake](https://delta.io) tables for Rust, with no JVM and no query engine. The tables are
//! the ones that Spark, and every other Delta client, reads and writes.
//!
//! # A tour
//!
//! A [`Table`] is a place where a table is or may be, and a [`Client`] changes it. The first write
//! creates the table.
//!
//! ```
//! use ochre_core::arrow_array::record_batch;
//! use ochre_core::operations::{dml, maintenance, write};
//! use ochre_core::{Client, Predicate, Table};
//!
//! let directory = temp_dir::TempDir::new()?;
//! let table = Table::open(&directory.path().to_string_lossy())?;
//! let client = Client::new(table.clone());
//! write::append(&client, [record_batch!(("id", Int64, [1, 2]), ("city", Utf8, ["Oslo", "Lima"]))?])?;
//! write::append(&client, [record_batch!(("id", Int64, [3]), ("city", Utf8, ["Oslo"]))?])?;
//!
//! // A snapshot is one version. Its rows come as Arrow batches, filtered exactly.
//! let snapshot = table.latest()?;
//! let in_oslo = Predicate::parse("city = 'Oslo'", snapshot.definition())?;
//! let batches = snapshot.rows(&in_oslo)?.collect::<Result<Vec<_>, _>>()?;
//! assert_eq!(batches.iter().map(|batch| batch.num_rows()).sum::<usize>(), 2);
//!
//! // Each change is one commit. It runs again by itself if it loses a race.
//! assert_eq!(dml::delete(&client, "id < 2")?, 1);
//! let optimized = maintenance::optimize(&client, &Default::default(), &Default::default())?;
//! assert_eq!((optimized.removed.total.files, optimized.added.total.files), (2, 1));
//!
//! // Earlier versions stay readable until VACUUM deletes their files.
//! let first = table.latest()?.at_version(0)?;
//! assert_eq!(first.rows(&Predicate::ALL)?.next().transpose()?.map(|batch| batch.num_rows()), Some(2));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The folder `examples` has short programs that open, scan, append and delete. A table in a cloud store is
//! [`Table::new`] with a [`CloudStorage`](storage::cloud::CloudStorage).
//!
//! # Errors
//!
//! An [`Error`] has a [kind](ErrorKind) that says what to do about it, a [class](ErrorClass) that
//! names the fault, and its cause as its source.
//!
//! ```
//! use ochre_core::{ErrorClass, ErrorKind, Table};
//!
//! let error = Table::open("/no/such/table")?.latest().err().unwrap();
//! assert_eq!((error.kind, error.class), (ErrorKind::Invalid, ErrorClass::PATH_NOT_FOUND));
//! assert_eq!(error.class.entry().sql_state, "42K03");
//! # Ok::<(), ochre_core::Error>(())
//! ```
//!
//! A failure that a call can go on from, such as that of a checkpoint after a commit, is a
//! [`Warning`](environment::Warning) instead.
//!
//! # With a query engine
//!
//! Whatever is SQL needs an engine: UPDATE, MERGE, constraints and generated columns. A connector
//! implements [`Engine`](client::Engine) for its session and [`Queries`](client::Queries) for each
//! statement. The core keeps [the order of the steps](operations::dml), and every rule of Delta.
//!
//! # The modules
//!
//! Each uses only those above it.
//!
//! | Module | Its job |
//! |---|---|
//! | [`error`] | the error, and the catalogue of its classes |
//! | [`protocol`] | actions, schemas, features, properties and paths, with no I/O |
//! | [`environment`] | the clock, ids, warnings and the cache that tables share |
//! | [`storage`] | local disk and cloud stores behind one trait |
//! | [`skipping`] | predicates: which files may match, and which rows do |
//! | [`data`] | reading and writing Parquet files and deletion vectors |
//! | [`log`] | commits, checkpoints and checksum files, and who decides on a commit |
//! | [`unity`] | the client of Unity Catalog |
//! | [`snapshot`] | a table at a version: its files, rows, changes and history |
//! | [`transaction`] | what a change read and stages, the rules of conflict, and the commit |
//! | [`jobs`] | work that an engine can spread over tasks |
//! | [`client`] | one way to begin, to run again, and to commit with all that follows |
//! | [`operations`] | what users do to a table |

#![forbid(unsafe_code)]
#![warn(missing_docs, unnameable_types)]

mod cache;
mod parallel;

pub mod client;
pub mod data;
pub mod environment;
pub mod error;
mod iceberg;
pub mod jobs;
pub mod log;
pub mod operations;
pub mod protocol;
pub mod skipping;
pub mod snapshot;
pub mod storage;
pub mod transaction;
pub mod unity;

pub use client::Client;
pub use error::{Error, ErrorClass, ErrorKind, Result};
pub use skipping::Predicate;
pub use snapshot::{Snapshot, Table};
pub use {arrow_array, arrow_schema};

/// The version of Ochre, as commits and Parquet footers record it.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
