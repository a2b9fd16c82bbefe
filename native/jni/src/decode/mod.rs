//! The parts of requests as the core's values. Each is taken apart field by field, so that a new
//! field that nothing reads fails to compile.

mod call;
pub mod predicate;
mod routed;
pub mod statements;
pub mod values;

pub use call::{Call, catalog_table, unity};
