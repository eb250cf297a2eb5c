//! Keeps each sender's rows in a journal within a limit, by deleting that sender's oldest.
//!
//! Weighing the rows (adding up their sizes) reads them all, so it is done only when the journal
//! has grown by an eighth of the limit. A journal far below the limit is never weighed.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, params};

use super::amend::DELETE_BATCH;
use super::file::{self, Fault};

/// `allowances` holds the senders who were over the limit before it was first applied. They keep
/// that much, so that no rows are lost merely because a newer release opened the journal.
const TABLES: &str = "
    CREATE TABLE IF NOT EXISTS retention_allowances (sender TEXT PRIMARY KEY, bytes INTEGER NOT NULL);
    CREATE TABLE IF NOT EXISTS retention (id INTEGER PRIMARY KEY, used_bytes INTEGER NOT NULL);";

/// Each call's sender, position and size with its co-activations, the newest first.
const WEIGH: &str = "
    WITH linked AS MATERIALIZED (
        SELECT observed_at, trace_id, sum(100 + octet_length(trace_id) + 2 * octet_length(peer_name)) AS bytes
        FROM co_activations GROUP BY 1, 2
    )
    SELECT CAST(sender AS TEXT), position,
        330 + octet_length(call.trace_id) + octet_length(sender) + coalesce(octet_length(touched), 0)
            + coalesce(octet_length(effect_classes), 0) + coalesce(linked.bytes, 0)
            + coalesce((SELECT octet_length(paths) FROM changes WHERE changes.position = call.position), 0)
    FROM invocations AS call
    LEFT JOIN linked ON linked.observed_at = call.started_at AND linked.trace_id = call.trace_id
    ORDER BY position DESC";

/// Whether the journal has grown enough to be weighed.
pub(super) fn is_due(connection: &Connection, path: &Path, limit: u64) -> rusqlite::Result<bool> {
    let on_disk = path.metadata().map_or(0, |file| file.len()) + crate::db::log_bytes(path);
    if on_disk <= limit / 2 {
        return Ok(false);
    }
    let threshold = last_used_bytes(connection)?.map_or(limit / 2, |last| last + limit / 8);
    Ok(used_bytes(connection)? > threshold)
}

/// Deletes what is over the limit, if that is due.
pub(super) fn enforce(path: &Path, limit: u64) -> Result<(), Fault> {
    let connection = file::connect(path)?;
    if !is_due(&connection, path, limit)? {
        return Ok(());
    }
    connection.execute_batch("PRAGMA wal_autocheckpoint = 2000")?;
    let is_first = last_used_bytes(&connection)?.is_none();
    connection.execute_batch(TABLES)?;
    connection.execute_batch(super::changes::TABLE)?;
    let Weighed { bytes_by_sender, excess } = weigh(&connection, limit)?;
    if is_first {
        for (sender, bytes) in bytes_by_sender.iter().filter(|(_, bytes)| **bytes > limit) {
            let allow = "INSERT OR IGNORE INTO retention_allowances VALUES (?, ?)";
            connection.execute(allow, params![sender, *bytes as i64])?;
        }
    } else {
        delete_calls(&connection, &excess)?;
    }
    let used = used_bytes(&connection)? as i64;
    connection.execute("INSERT OR REPLACE INTO retention VALUES (1, ?)", [used])?;
    Ok(())
}

/// Forgets what was measured, once a prune has made it untrue.
pub(super) fn reset(connection: &Connection) -> rusqlite::Result<()> {
    connection
        .execute_batch("DROP TABLE IF EXISTS retention; DROP TABLE IF EXISTS retention_allowances")
}

#[derive(Default)]
struct Weighed {
    bytes_by_sender: HashMap<String, u64>,
    /// The positions of the calls that are past their sender's limit.
    excess: Vec<i64>,
}

fn weigh(connection: &Connection, limit: u64) -> rusqlite::Result<Weighed> {
    let mut select = connection.prepare("SELECT sender, bytes FROM retention_allowances")?;
    let allowances = select.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?;
    let allowances: HashMap<String, i64> = allowances.collect::<Result<_, _>>()?;

    let mut weighed = Weighed::default();
    let mut select = connection.prepare(WEIGH)?;
    let mut rows = select.query([])?;
    while let Some(row) = rows.next()? {
        let sender: String = row.get(0)?;
        let allowed = allowances.get(&sender).map_or(limit, |bytes| bytes.unsigned_abs());
        let bytes = weighed.bytes_by_sender.entry(sender).or_default();
        *bytes += row.get(2).map(i64::unsigned_abs)?;
        if *bytes > allowed {
            weighed.excess.push(row.get(1)?);
        }
    }
    Ok(weighed)
}

fn delete_calls(connection: &Connection, positions: &[i64]) -> rusqlite::Result<()> {
    if positions.is_empty() {
        return Ok(());
    }
    let json = |rows: &[i64]| serde_json::Value::from(rows).to_string();
    let mut select = connection.prepare(
        "SELECT rowid FROM co_activations WHERE (observed_at, trace_id) IN (
            SELECT started_at, trace_id FROM invocations
            WHERE position IN (SELECT value FROM json_each(?)))",
    )?;
    let linked = select.query_map([json(positions)], |row| row.get(0))?;
    let linked: Vec<i64> = linked.collect::<Result<_, _>>()?;
    for (table, rows) in [("co_activations", &linked[..]), ("invocations", positions)] {
        let delete = format!("DELETE FROM {table} WHERE rowid IN (SELECT value FROM json_each(?))");
        for batch in rows.chunks(DELETE_BATCH) {
            connection.execute(&delete, [json(batch)])?;
            // SQLite's lock is not fair: without a pause, waiting calls would never get it.
            std::thread::sleep(Duration::from_millis(1));
        }
    }
    Ok(())
}

fn last_used_bytes(connection: &Connection) -> rusqlite::Result<Option<u64>> {
    let mut has_table =
        connection.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'retention'")?;
    if !has_table.exists([])? {
        return Ok(None);
    }
    let used = |row: &rusqlite::Row<'_>| row.get(0).map(i64::unsigned_abs);
    connection.query_row("SELECT used_bytes FROM retention", [], used).optional()
}

fn used_bytes(connection: &Connection) -> rusqlite::Result<u64> {
    let value = |pragma| connection.pragma_query_value(None, pragma, |row| row.get::<_, i64>(0));
    Ok(((value("page_count")? - value("freelist_count")?) * value("page_size")?).unsigned_abs())
}
