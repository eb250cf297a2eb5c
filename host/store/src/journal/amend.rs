//! Changing rows after the call: annotations, late outcomes and pruning.

use std::time::Duration;

use jiff::Timestamp;
use neuron_core::{Error, ErrorClass, Outcome, Result};
use rusqlite::{Connection, ToSql, params};

use super::insert::text_of;
use super::query::{position_of, time_in};
use super::{Annotation, InvocationId, Journal, file, refusals, retention};

/// Rows deleted in one transaction: few enough that a call never waits long for the lock.
pub(super) const DELETE_BATCH: usize = 2000;

impl Journal {
    /// Attaches a goal, gaps or a cost to a recorded call.
    pub fn annotate(&self, id: InvocationId, annotation: &Annotation) -> Result<()> {
        annotation.check()?;
        self.update(
            id,
            "goal_hash = coalesce(?, goal_hash), gap_pre = coalesce(?, gap_pre), \
             gap_post = coalesce(?, gap_post), cost_cents = coalesce(?, cost_cents)",
            params![
                annotation.goal_hash.map(hex::encode),
                annotation.gap_pre,
                annotation.gap_post,
                annotation.cost_cents()
            ],
        )
    }

    /// Gives a call its final outcome, once a person has decided on its staged change.
    pub fn settle(
        &self,
        id: InvocationId,
        outcome: Outcome,
        class: Option<ErrorClass>,
    ) -> Result<()> {
        self.update(
            id,
            "outcome = ?, error_class = ?, via = 'approval'",
            params![outcome.as_str(), class.map(|class| class.as_str())],
        )
    }

    /// Gives a call its final outcome, when recovery has found out how its commit ended.
    pub fn set_outcome(
        &self,
        id: InvocationId,
        outcome: Outcome,
        class: Option<ErrorClass>,
    ) -> Result<()> {
        let values = params![outcome.as_str(), class.map(|class| class.as_str())];
        self.update(id, "outcome = ?, error_class = ?", values)
    }

    /// Deletes the calls that started before `time`, and returns how many there were.
    pub fn prune(&self, time: Timestamp) -> Result<u64> {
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

    fn update(&self, id: InvocationId, assignments: &str, values: &[&dyn ToSql]) -> Result<()> {
        let updated = self.with_connection(|connection| {
            let Some(position) = position_of(connection, id)? else {
                return Ok(0);
            };
            connection.execute(
                &format!("UPDATE invocations SET {assignments} WHERE position = {position}"),
                values,
            )
        })?;
        if updated == 0 {
            return Err(Error::not_found(format!("the journal has no invocation `{id}`")));
        }
        Ok(())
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
