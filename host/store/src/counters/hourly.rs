//! The calls of the last hour, one row each, for the neurons that limit them.

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use neuron_core::Result;
use rusqlite::{Transaction, params};

use crate::db::Durability;
use crate::lazy::{At, LazyDb};

const WINDOW: SignedDuration = SignedDuration::from_hours(1);

// The triggers keep `totals` equal to the count of rows, so a call costs the same at any limit.
const MIGRATIONS: &[&str] = &["
    CREATE TABLE calls (neuron TEXT NOT NULL, at INTEGER NOT NULL) STRICT;
    CREATE INDEX calls_by_time ON calls (at);
    CREATE TABLE totals (neuron TEXT PRIMARY KEY, calls INTEGER NOT NULL) STRICT, WITHOUT ROWID;
    CREATE TRIGGER counted AFTER INSERT ON calls BEGIN
        INSERT INTO totals VALUES (new.neuron, 1) ON CONFLICT DO UPDATE SET calls = calls + 1;
    END;
    CREATE TRIGGER forgotten AFTER DELETE ON calls BEGIN
        UPDATE totals SET calls = calls - 1 WHERE neuron = old.neuron;
        DELETE FROM totals WHERE neuron = old.neuron AND calls = 0;
    END;
"];

/// An exact count of each neuron's calls in the last hour, across processes.
pub struct HourlyCalls(LazyDb);

impl HourlyCalls {
    /// Names the database, which is created at the first call.
    pub fn new(path: PathBuf) -> Self {
        Self(LazyDb::new(path, MIGRATIONS, Durability::Crash))
    }

    /// How many calls of `neuron` the hour up to `now` holds.
    pub fn count(&self, neuron: &str, now: Timestamp) -> Result<u64> {
        self.0.write(|transaction| count(transaction, neuron, now))
    }

    /// Counts one more call, unless there are `limit` already.
    pub fn take(&self, neuron: &str, now: Timestamp, limit: u32) -> Result<bool> {
        self.0.write(|transaction| {
            if count(transaction, neuron, now)? >= limit.into() {
                return Ok(false);
            }
            transaction
                .prepare_cached("INSERT INTO calls (neuron, at) VALUES (?, ?)")?
                .execute(params![neuron, At(now)])?;
            Ok(true)
        })
    }
}

fn count(transaction: &Transaction<'_>, neuron: &str, now: Timestamp) -> rusqlite::Result<u64> {
    transaction.prepare_cached("DELETE FROM calls WHERE at <= ?")?.execute([At(now - WINDOW)])?;
    transaction
        .prepare_cached("SELECT coalesce(sum(calls), 0) FROM totals WHERE neuron = ?")?
        .query_row([neuron], |row| row.get(0).map(i64::unsigned_abs))
}
