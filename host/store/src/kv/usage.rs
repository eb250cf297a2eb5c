//! How much each sender keeps in each neuron's store, so that many neurons give no more room
//! than a few.

use std::path::Path;

use neuron_core::Result;
use rusqlite::params;

use crate::db::Durability;
use crate::lazy::LazyDb;

const MIGRATIONS: &[&str] = &["
    CREATE TABLE usage (
        sender TEXT NOT NULL,
        neuron TEXT NOT NULL,
        bytes INTEGER NOT NULL,
        PRIMARY KEY (sender, neuron)
    ) WITHOUT ROWID;
"];

/// A copy of the stores' own totals. A store is counted from its next write on.
pub(super) struct SenderUsage(LazyDb);

impl SenderUsage {
    pub(super) fn new(neurons_dir: &Path) -> Self {
        Self(LazyDb::new(neurons_dir.join(".kv/usage.sqlite"), MIGRATIONS, Durability::Crash))
    }

    pub(super) fn total(&self, sender: &str) -> Result<i64> {
        let sum = "SELECT coalesce(sum(bytes), 0) FROM usage WHERE sender = ?";
        self.0.read(|db| db.prepare_cached(sum)?.query_row([sender], |row| row.get(0)))
    }

    /// The neurons in which the sender keeps anything.
    pub(super) fn neurons(&self, sender: &str) -> Result<Vec<String>> {
        self.0.read(|db| {
            let mut select =
                db.prepare("SELECT neuron FROM usage WHERE sender = ? AND bytes > 0")?;
            select.query_map([sender], |row| row.get(0))?.collect()
        })
    }

    pub(super) fn set(&self, sender: &str, neuron: &str, bytes: i64) -> Result<()> {
        let replace = "INSERT OR REPLACE INTO usage VALUES (?, ?, ?)";
        self.0.write(|db| {
            db.prepare_cached(replace)?.execute(params![sender, neuron, bytes]).map(drop)
        })
    }
}
