//! The Delta protocol as plain data and rules. No I/O.

pub mod actions;
pub mod arrow;
pub mod bloom_filter;
pub mod column_mapping;
mod definition;
pub(crate) mod dependencies;
pub(crate) mod evolution;
pub mod features;
pub(crate) mod identity;
mod json;
mod location;
mod options;
pub(crate) mod partition;
pub mod properties;
mod quoted_columns;
pub mod row_rules;
pub mod row_tracking;
pub mod schema;
pub mod value;

pub(crate) use definition::path_starts_with;
pub use definition::{Column, Definition};
pub use json::{from_json, to_json};
pub(crate) use location::encode_path;
pub use location::{Location, decode_path};
pub use options::Options;
