//! The storage traits on both stores, and what only PostgreSQL has to get right.

mod calls;
mod catalogue;
mod database;
mod nodes;
mod shared;
mod state;

use std::time::{Duration, Instant};

use neuron_postgres::Database;

fn eventually(mut is_so: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_so() {
        assert!(started.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A connection to the database at `url`, as one more node would have it.
fn connect(url: &str) -> Database {
    Database::connect(&url.parse().unwrap()).unwrap()
}
