//! Predicates, and what statistics and partition values can rule out. When in doubt, a file stays.

mod bounds;
mod generated;
mod key_summary;
mod leaders;
mod predicate;
mod pruner;
mod ranges;
mod row_filter;
mod sql;
pub mod statistics;
mod value_set;

pub(crate) use bounds::{Bounds, EXACT_BOUNDS_TAG, Extent, needs_exact_tag};
pub use key_summary::KeySummary;
pub(crate) use leaders::Leaders;
pub use leaders::{Rank, TopRows};
pub use predicate::{Comparison, Filter, MAX_PREDICATE_DEPTH, PartitionTest, PartitionTuple, Predicate};
pub(crate) use pruner::Pruner;
pub(crate) use ranges::Key;
pub(crate) use row_filter::RowFilter;
pub(crate) use sql::is_literal;
