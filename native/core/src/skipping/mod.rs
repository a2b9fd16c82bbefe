//! Predicates, and what statistics and partition values can rule out. When in doubt, a file stays.

mod bounds;
mod generated;
mod key_summary;
mod predicate;
mod pruner;
mod ranges;
mod row_filter;
mod sql;
pub mod statistics;

pub(crate) use bounds::{Bounds, EXACT_BOUNDS_TAG, needs_exact_tag};
pub use key_summary::KeySummary;
pub use predicate::{Comparison, Filter, MAX_PREDICATE_DEPTH, PartitionTest, PartitionTuple, Predicate};
pub(crate) use pruner::Pruner;
pub(crate) use row_filter::RowFilter;
