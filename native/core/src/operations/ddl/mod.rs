//! Defining a table: CREATE, ALTER, CLONE, CONVERT and DROP FEATURE.

mod alter;
mod alter_columns;
mod before_alter;
mod clone;
mod convert;
mod create;
mod drop_feature;

pub use alter::{Alteration, alter};
pub use alter_columns::{ColumnChange, ColumnEdit, Position};
pub use before_alter::before_alter;
pub use clone::{CloneRequest, CloneSource, clone_table};
pub use convert::{Contents, ConvertRequest, ParquetTable, PlainFile, convert};
pub use create::{CreateMode, CreateRequest, create, like};
pub use drop_feature::drop_feature;
