//! The storage traits on both stores, and what only PostgreSQL has to get right.

mod calls;
mod catalogue;
mod database;
mod nodes;
mod shared;
mod state;

use neuron_postgres::Database;

/// A connection to the database at `url`, as one more node would have it.
fn connect(url: &str) -> Database {
    Database::connect(&url.parse().unwrap()).unwrap()
}
