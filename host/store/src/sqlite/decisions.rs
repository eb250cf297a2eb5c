//! The latest decisions about other tools, and whatever `dry_run` held back.

use jiff::SignedDuration;
use rusqlite::{Connection, params};

use crate::lazy::{AsJson, At};
use crate::rules::decisions::KEPT;
use crate::{DecisionFilter, DecisionRecord};

/// Adds a record. If it is a strike (a would-be denial), returns the number of strikes in the
/// window.
pub(super) fn add(
    connection: &Connection,
    record: &DecisionRecord,
    strike_window: Option<SignedDuration>,
) -> rusqlite::Result<u64> {
    let DecisionRecord { at, sender, would_block, .. } = record;
    let scope = strike_window.and(record.scope.as_ref());
    let number: i64 = connection
        .prepare_cached("SELECT coalesce(max(number), 0) + 1 FROM decisions WHERE sender = ?")?
        .query_row([sender], |row| row.get(0))?;
    connection
        .prepare_cached("INSERT INTO decisions VALUES (NULL, ?, ?, ?, ?, ?, ?)")?
        .execute(params![At(*at), sender, would_block, scope, AsJson(record), number])?;
    connection
        .prepare_cached("DELETE FROM decisions WHERE sender = ? AND number <= ?")?
        .execute(params![sender, number - KEPT])?;

    let Some(window) = strike_window else { return Ok(0) };
    connection.query_row(
        "SELECT count(*) FROM decisions WHERE strike_against = ? AND at > ? AND at < ?",
        params![scope, At(*at - window), At(*at + window)],
        |row| row.get(0).map(i64::unsigned_abs),
    )
}

pub(super) fn list(
    connection: &Connection,
    filter: &DecisionFilter,
) -> rusqlite::Result<Vec<DecisionRecord>> {
    let held_back = if filter.would_block { "AND would_block" } else { "" };
    let mut select = connection.prepare_cached(&format!(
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
}

/// Starts the count of strikes against `scope` afresh.
pub(super) fn forgive(connection: &Connection, scope: &str) -> rusqlite::Result<usize> {
    connection
        .execute("UPDATE decisions SET strike_against = NULL WHERE strike_against = ?", [scope])
}
