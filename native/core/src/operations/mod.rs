//! What users do to a table. Each operation runs from start to finish on a [`Client`](crate::Client).
//!
//! Each of these uses only those before it: [`describe`], [`maintenance`], [`dml`], [`write`](mod@write), [`ddl`].

pub mod ddl;
pub mod describe;
pub mod dml;
pub mod maintenance;
pub mod write;
