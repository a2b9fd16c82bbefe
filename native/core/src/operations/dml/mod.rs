//! Changing rows: DELETE, UPDATE, MERGE and TRUNCATE.

mod statement;

pub use statement::{Clause, Counts, Statement, evolve_schema};
