//! Changing rows after the call: annotations, late outcomes and pruning.

use std::time::Duration;

use jiff::Timestamp;
use neuron_core::Result;
use rusqlite::{Connection, ToSql, params};

use super::insert::text_of;
use super::query::{position_of, time_in};
use super::{JournalFile, file, refusals, retention};
use crate::journal::{Amendment, InvocationId};

/// Rows deleted in one transaction: few enough that a call never waits long for the lock.
pub(super) const DELETE_BATCH: usize = 2000;

impl JournalFile {
    /// Changes a call's row, and tells whether there is one.
    pub(super) fn amend(&self, id: InvocationId, amendment: Amendment) -> Result<bool> {
        match amendment {
            Amendment::Notes(notes) => self.update(
                id,
                "goal_hash = coalesce(?, goal_hash), gap_pre = coalesce(?, gap_pre), \
                 gap_post = coalesce(?, gap_post), cost_cents = coalesce(?, cost_cents)",
                params![
                    notes.goal_hash.map(hex::encode),
                    notes.gap_pre,
                    notes.gap_post,
                    notes.cost_cents()
                ],
            ),
            Amendment::Ending { outcome, class, via } => self.update(
                id,
                "outcome = ?, error_class = ?, via = coalesce(?, via)",
                params![outcome.as_str(), class.map(|class| class.as_str()), via],
            ),
        }
    }

    /// Deletes the calls that started before `time`, and returns how many there were.
    pub(super) fn prune(&self, time: Timestamp) -> Result<u64> {
        self.with_connection(|connection| {
            connection.execute_batch("PRAGMA wal_autocheckpoint = 2000")?;
            file::checkpoint_on_close(connection, true);
            let pruned = delete(connection, "invocations", "started_at", time)?;
            delete(connection, "co_activations", "observed_at", time)?;
            refusals::prune(connection, time)?;
            retention::reset(connection)?;
            if is_worth_shrinking(connection)? {
                connection.execute_batch("VACUUM")?;
            }
            Ok(pruned)
        })
    }

    fn update(&self, id: InvocationId, assignments: &str, values: &[&dyn ToSql]) -> Result<bool> {
        let updated = self.with_connection(|connection| {
            let Some(position) = position_of(connection, id)? else {
                return Ok(0);
            };
            connection.execute(
                &format!("UPDATE invocations SET {assignments} WHERE position = {position}"),
                values,
            )
        })?;
        Ok(updated > 0)
    }
}

fn delete(
    connection: &Connection,
    table: &str,
    column: &str,
    before: Timestamp,
) -> rusqlite::Result<u64> {
    let time = time_in(column);
    let mut statement = connection.prepare(&format!(
        "DELETE FROM {table} WHERE rowid IN (SELECT rowid FROM {table} WHERE {time} < ? LIMIT {DELETE_BATCH})"
    ))?;
    let mut total = 0;
    loop {
        let deleted = statement.execute([text_of(before)])?;
        total += deleted as u64;
        if deleted < DELETE_BATCH {
            return Ok(total);
        }
        // SQLite's lock is not fair: without a pause, waiting calls would never get it.
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Shrinking copies what remains while calls wait, so it is done only when little does. Otherwise
/// later rows reuse the space.
fn is_worth_shrinking(connection: &Connection) -> rusqlite::Result<bool> {
    const MAX_COPIED_BYTES: i64 = 64 << 20;
    let pages = |pragma| connection.pragma_query_value(None, pragma, |row| row.get::<_, i64>(0));
    let free = pages("freelist_count")?;
    let used = pages("page_count")? - free;
    Ok(free > used && used * pages("page_size")? < MAX_COPIED_BYTES)
}
