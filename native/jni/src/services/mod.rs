//! One file for each service that the schema has the core provide.

mod catalogs;
mod operations;
mod process;
mod reads;
mod scans;
mod streams;
mod tasks;

pub use tasks::write;
