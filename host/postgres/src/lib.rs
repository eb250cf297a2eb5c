//! The storage traits on PostgreSQL, for several machines that act as one host.

mod address;
mod audit;
mod columns;
mod database;
mod fault;
mod listener;
mod moving;
mod revisions;
mod schema;
mod time;

pub use address::Address;
pub use audit::Auditor;
pub use database::{Client, Database};
pub use fault::Fault;
pub use moving::{Moved, Source};
pub use revisions::{Reading, Topic};
