//! Data files: writing them with statistics, reading them back for a rewrite, and deletion vectors.

mod agreement;
mod cardinality;
mod codec;
mod conform;
pub mod deletion_vector;
mod engine_files;
mod file_reader;
mod file_writer;
mod footer;
mod layout;
pub(crate) mod not_null;
mod options;
mod page_checksums;
mod parquet_schema;
mod parquet_sink;
mod parquet_writer;
mod partitioned_writer;
mod row_writer;

pub use codec::Codec;
pub(crate) use conform::{retyped, with_names};
pub use engine_files::{EngineFiles, EngineNeeds, EngineRows, EngineWriter, FileColumns, FileFormat};
pub use file_reader::{FileReader, FileRows};
pub(crate) use file_writer::FileWriter;
pub use file_writer::WrittenFile;
pub(crate) use footer::{Drift, Footer};
pub use layout::{CHANGE_TYPE_COLUMN, ChangeType, FileKind, Layout, Target};
pub use options::{FileOptions, Reading, Writing};
pub use parquet_writer::Tuning;
pub(crate) use parquet_writer::{ParquetWriter, WriterSettings};
pub(crate) use partitioned_writer::PartitionedWriter;
pub use row_writer::{RowOrigin, RowWriter, Written};
