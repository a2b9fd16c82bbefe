//! Work that an engine spreads over tasks. Each step needs nothing but its context, and may run twice.

pub(crate) mod cells;
mod change_rows;
mod copier;
pub(crate) mod files;
mod rewrite;
mod runner;
mod task;
mod work;

pub(crate) use change_rows::{ChangeRows, ChangedRows, rows_of, with_vector};
pub(crate) use copier::Method;
pub(crate) use rewrite::Rewrite;
pub use runner::Cluster;
pub(crate) use runner::Runner;
pub use task::{Job, Shared, Task, TaskPlace};
pub use work::Traffic;
pub(crate) use work::{Context, check_row_count, pack, total_size};
