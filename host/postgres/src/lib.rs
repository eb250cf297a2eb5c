//! The storage traits on PostgreSQL, for several machines that act as one host.

mod address;
mod audit;
mod bot;
mod bulk;
mod catalogue;
mod columns;
mod database;
mod documents;
mod fault;
mod journal;
mod kv;
mod listener;
mod moving;
pub mod nodes;
mod recordings;
mod revisions;
mod schema;
mod sign_ins;
mod state;
mod store_directories;
mod time;
mod values;

pub use address::Address;
pub use audit::Auditor;
pub use bot::PostgresBot;
pub use catalogue::PostgresCatalogue;
pub use database::{Client, Database};
pub use documents::{PostgresPolicy, PostgresSecrets};
pub use fault::Fault;
pub use journal::PostgresJournals;
pub use kv::PostgresKv;
pub use moving::{Moved, Source};
pub use recordings::PostgresRecordings;
pub use revisions::{Reading, Topic};
pub use sign_ins::PostgresSignIns;
pub use state::PostgresStore;
