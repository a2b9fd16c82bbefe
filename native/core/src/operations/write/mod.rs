//! Adding rows, perhaps in place of others.

mod plan;
mod register;
mod request;
mod schema;

pub use plan::{Replaces, Write};
pub use register::{NewFile, register};
pub use request::{SaveMode, WriteRequest};
