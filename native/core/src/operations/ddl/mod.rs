//! Defining a table: CREATE, ALTER, CLONE, CONVERT and DROP FEATURE.

mod alter;
mod alter_columns;
mod alter_table;
mod before_alter;
mod bloom_filters;
mod clone;
mod convert;
mod create;
mod drop_feature;
mod uniform;

pub use alter::Alteration;
pub use alter_columns::{ColumnChange, ColumnEdit, Position};
pub use alter_table::alter_table;
pub use clone::{CloneRequest, CloneSource, Cloned, clone_table};
pub use convert::{Contents, ConvertRequest, ParquetTable, PlainFile, convert};
pub use create::{CreateMode, CreateRequest, create_table};
pub use drop_feature::drop_feature;
pub use uniform::upgrade_uniform;
