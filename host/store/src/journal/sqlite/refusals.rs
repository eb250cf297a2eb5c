//! Counts of the calls that were refused before they ran.
//!
//! Nothing limits how often a sender is refused, so a refusal adds to a count and gets no row. It
//! then neither fills the disk nor pushes the rows of real calls out.

use jiff::Timestamp;
use neuron_core::{ErrorClass, Result};
use rusqlite::{Connection, params};

use super::{JournalFile, file};
use crate::journal::{REFUSALS_KEPT_FOR, hour_of};

/// Made on first need and not by a migration, so that the previous release can still open the
/// journal.
const TABLE: &str = "CREATE TABLE IF NOT EXISTS refusals (
    hour INTEGER NOT NULL, sender TEXT NOT NULL, error_class TEXT NOT NULL, calls INTEGER NOT NULL,
    PRIMARY KEY (hour, sender, error_class)
) WITHOUT ROWID";

impl JournalFile {
    /// Counts a call that was refused before it ran.
    pub(super) fn count_refusal(
        &self,
        sender: &str,
        class: ErrorClass,
        at: Timestamp,
    ) -> Result<()> {
        if !self.path().exists() {
            file::connect(self.path()).map_err(|fault| fault.into_error(self.path()))?;
        }
        self.with_connection(|connection| {
            // The writer's checkpoints follow its own rows, and there may be none.
            connection.execute_batch(&format!("PRAGMA wal_autocheckpoint = 200; {TABLE}"))?;
            let calls: i64 = connection.query_row(
                "INSERT INTO refusals VALUES (?, ?, ?, 1)
                 ON CONFLICT DO UPDATE SET calls = calls + 1 RETURNING calls",
                params![hour_of(at), sender, class.as_str()],
                |row| row.get(0),
            )?;
            if calls == 1 { prune(connection, at - REFUSALS_KEPT_FOR) } else { Ok(()) }
        })
    }

    /// How many calls were refused with each class, from the hour of `since` on.
    pub(super) fn refusals(&self, since: Option<Timestamp>) -> Result<Vec<(ErrorClass, u64)>> {
        self.with_connection(|connection| by_class(connection, None, since))
    }
}

pub(super) fn by_class(
    connection: &Connection,
    sender: Option<&str>,
    since: Option<Timestamp>,
) -> rusqlite::Result<Vec<(ErrorClass, u64)>> {
    if !has_table(connection)? {
        return Ok(Vec::new());
    }
    let mut select = connection.prepare(
        "SELECT error_class, sum(calls) FROM refusals
         WHERE sender = coalesce(?, sender) AND hour >= coalesce(?, hour) GROUP BY error_class",
    )?;
    let counts = select.query_map(params![sender, since.map(hour_of)], |row| {
        let class = row.get::<_, String>(0)?.parse().unwrap_or(ErrorClass::Host);
        Ok((class, row.get(1).map(i64::unsigned_abs)?))
    });
    counts?.collect()
}

/// Deletes the counts of the hours that began before `time`.
pub(super) fn prune(connection: &Connection, time: Timestamp) -> rusqlite::Result<()> {
    if has_table(connection)? {
        connection.execute("DELETE FROM refusals WHERE hour < ?", [time.as_second()])?;
    }
    Ok(())
}

fn has_table(connection: &Connection) -> rusqlite::Result<bool> {
    connection.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'refusals'")?.exists([])
}
