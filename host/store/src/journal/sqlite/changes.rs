//! The net change of a root call to the files.
//!
//! A row's `touched` also names what a failed callee wrote, and files that were made and removed
//! again. This table holds only what a commit of the call changes.

use neuron_core::{Effect, Result};
use rusqlite::{Connection, OptionalExtension, params};

use super::JournalFile;
use super::query::position_of;
use crate::journal::lists::{json_list, listed, parse_list};
use crate::journal::{InvocationId, NetChange};

/// Made on first need and not by a migration, so that the previous release can still open the
/// journal.
pub(super) const TABLE: &str = "
    CREATE TABLE IF NOT EXISTS changes (position INTEGER PRIMARY KEY, total INTEGER NOT NULL, paths TEXT);
    CREATE TRIGGER IF NOT EXISTS changes_follow_their_call AFTER DELETE ON invocations BEGIN
        DELETE FROM changes WHERE position = old.position;
    END;";

impl JournalFile {
    /// None for a call that wrote nothing, failed while it ran, or was made by an earlier release.
    pub(super) fn net_change(&self, id: InvocationId) -> Result<Option<NetChange>> {
        self.with_connection(|connection| {
            let has_table = "SELECT 1 FROM sqlite_schema WHERE name = 'changes'";
            if !connection.prepare(has_table)?.exists([])? {
                return Ok(None);
            }
            let select = "SELECT total, paths FROM changes WHERE position = ?";
            let found = connection.query_row(select, [position_of(connection, id)?], |row| {
                let total = row.get::<_, u32>(0)? as usize;
                Ok(NetChange { total, listed: parse_list(row.get_ref(1)?.as_str().ok()) })
            });
            found.optional()
        })
    }
}

/// Adds the change of the call whose row was inserted last.
pub(super) fn insert(connection: &Connection, changed: &[Effect]) -> rusqlite::Result<()> {
    let position = connection.last_insert_rowid();
    connection.execute_batch(TABLE)?;
    let mut insert =
        connection.prepare_cached("INSERT OR REPLACE INTO changes VALUES (?, ?, ?)")?;
    insert.execute(params![position, changed.len() as i64, json_list(listed(changed))]).map(drop)
}
