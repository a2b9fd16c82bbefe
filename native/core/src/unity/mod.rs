//! The client of Unity Catalog's Delta API: tables by name, their commits, and their credentials.

mod connection;
mod credentials;
mod managed;
mod messages;
mod names;

pub use connection::Unity;
pub use credentials::Credential;
pub use managed::ManagedTable;
pub use names::{Entry, TableName};
