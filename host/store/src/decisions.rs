//! The latest decisions about other tools, and whatever `dry_run` held back.

use std::path::PathBuf;

use jiff::Timestamp;
use neuron_core::Result;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use crate::db::Durability;
use crate::lazy::{AsJson, At, LazyDb};

/// How many records are kept.
const KEPT: i64 = 100_000;

/// Longer texts are cut short.
const MAX_TEXT_BYTES: usize = 512;

const MIGRATIONS: &[&str] = &["
    CREATE TABLE decisions (
        id INTEGER PRIMARY KEY,
        at INTEGER NOT NULL,
        sender TEXT NOT NULL,
        would_block INTEGER NOT NULL,
        strike_against TEXT,
        record TEXT NOT NULL
    ) STRICT;
    CREATE INDEX held_back ON decisions (id) WHERE would_block;
    CREATE INDEX strikes ON decisions (strike_against, at) WHERE strike_against IS NOT NULL;
"];

/// One decision. It holds a keyed hash of the arguments, never their text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DecisionRecord {
    /// Grows with each record; the log assigns it.
    pub id: i64,
    /// When it was made.
    pub at: Timestamp,
    /// Who asked.
    pub sender: String,
    /// The tool or neuron.
    pub tool: String,
    /// The trace or session.
    pub trace: Option<String>,
    /// The keyed hash of the arguments.
    pub input_hash: String,
    /// `allow`, `ask` or `deny`; what it would have been, if `would_block`.
    pub effect: String,
    /// The deciding rule.
    pub rule: Option<String>,
    /// Why.
    pub reason: String,
    /// Whether `dry_run` let through what a rule would have stopped.
    pub would_block: bool,
    /// The sender's scope, if `would_block`.
    pub scope: Option<String>,
}

/// Which records to read. The default is the latest hundred.
#[derive(Clone, Debug)]
pub struct DecisionFilter {
    /// Only this sender's.
    pub sender: Option<String>,
    /// Only what `dry_run` would have blocked.
    pub would_block: bool,
    /// For the next page, the last id of this one.
    pub before: Option<i64>,
    /// At most this many.
    pub limit: u32,
}

impl Default for DecisionFilter {
    fn default() -> Self {
        Self { sender: None, would_block: false, before: None, limit: 100 }
    }
}

/// A workspace's record of decisions.
pub struct Decisions(LazyDb);

impl Decisions {
    /// Names the database, which is created at the first record.
    pub fn new(path: PathBuf) -> Self {
        Self(LazyDb::new(path, MIGRATIONS, Durability::Crash))
    }

    /// Appends a record. A strike counts towards the escalation of its scope.
    pub fn record(&self, mut record: DecisionRecord, is_strike: bool) -> Result<()> {
        let texts = [&mut record.sender, &mut record.tool, &mut record.reason];
        for text in texts.into_iter().chain(&mut record.trace) {
            text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
        }
        self.0.write(|transaction| {
            let id = transaction
                .prepare_cached("INSERT INTO decisions VALUES (NULL, ?, ?, ?, ?, ?)")?
                .insert(params![
                    At(record.at),
                    record.sender,
                    record.would_block,
                    record.scope.as_ref().filter(|_| is_strike),
                    AsJson(&record)
                ])?;
            transaction
                .prepare_cached("DELETE FROM decisions WHERE id <= ?")?
                .execute([id - KEPT])
                .map(drop)
        })
    }

    /// The records that match, newest first.
    pub fn list(&self, filter: &DecisionFilter) -> Result<Vec<DecisionRecord>> {
        let held_back = if filter.would_block { "AND would_block" } else { "" };
        self.0.read(|transaction| {
            let mut select = transaction.prepare_cached(&format!(
                "SELECT id, record FROM decisions
                 WHERE id < ?1 AND (?2 IS NULL OR sender = ?2) {held_back}
                 ORDER BY id DESC LIMIT ?3"
            ))?;
            let values = params![filter.before.unwrap_or(i64::MAX), filter.sender, filter.limit];
            let records = select.query_map(values, |row| {
                let AsJson(record) = row.get(1)?;
                Ok(DecisionRecord { id: row.get(0)?, ..record })
            });
            records?.collect()
        })
    }

    /// How many strikes `scope` has had after `since`.
    pub fn strikes(&self, scope: &str, since: Timestamp) -> Result<u64> {
        self.0.read(|transaction| {
            transaction.query_row(
                "SELECT count(*) FROM decisions WHERE strike_against = ? AND at > ?",
                params![scope, At(since)],
                |row| row.get(0).map(i64::unsigned_abs),
            )
        })
    }

    /// Starts the count of `scope` afresh.
    pub fn forgive(&self, scope: &str) -> Result<()> {
        let forgive = "UPDATE decisions SET strike_against = NULL WHERE strike_against = ?";
        self.0.write(|transaction| transaction.execute(forgive, [scope]).map(drop))
    }
}
