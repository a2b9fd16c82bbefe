//! Changing rows: DELETE, UPDATE, MERGE and TRUNCATE.
//!
//! [`delete`] needs no engine. An engine calls [`change_rows`], which takes these steps in order and
//! calls back through [`Queries`](crate::client::Queries) for the engine's.
//!
//! | Step | Who | What comes of it |
//! |---|---|---|
//! | 1. Analyze | the engine, before the call | a [`Statement`], with one clock and one seed |
//! | 2. Hold the source | the engine | rows that read the same, in the same order, on every attempt |
//! | 3. Prune | the core | candidate files, recorded as read |
//! | 4. Find | the engine's tasks | each row's position and fate, the new values of its assigned columns, and files of the new rows |
//! | 5. Apply | the core, in tasks | for each file a deletion vector or a copy, and change files |
//! | 6. Check | the core | rows in = rows kept + updated + deleted, or nothing commits |
//! | 7. Commit | the core | a version, perhaps with vectors merged with a rival's, or another attempt from step 3 |

mod change;
mod delete;
mod patching;
mod reconciling;
mod statement;
pub(super) mod steps;

pub use change::change_rows;
pub use delete::delete;
pub use statement::{Action, Clause, Counts, Merge, Statement};
