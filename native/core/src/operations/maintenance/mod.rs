//! Keeping a table in shape: OPTIMIZE, REORG, ANALYZE, VACUUM, RESTORE, FSCK and GENERATE, and the search for what an erasure has left.

mod amount;
mod analyze;
mod auto_compact;
mod cubes;
mod generate;
pub(super) mod optimize;
mod optimize_metrics;
mod optimize_plan;
mod repair;
pub(super) mod restore;
mod trace;
mod vacuum;
mod zorder;

pub use amount::Amount;
pub use analyze::compute_statistics;
pub(super) use auto_compact::commit_and_compact;
pub use auto_compact::compact_after;
pub use generate::generate;
pub(super) use optimize::MOVED_ROWS_TAG;
pub(crate) use optimize::rewrite_files;
pub use optimize::{OptimizeRequest, optimize, purge};
pub use optimize_metrics::{ClusteredInput, FileSizes, Optimized, RemovedVectors};
pub use repair::{Loss, repair};
pub use restore::{RestoreRequest, Restored, restore};
pub use trace::{Holder, Remedy, Trace, trace};
pub use vacuum::{VacuumRequest, Vacuumed, unnamed_files, vacuum};
