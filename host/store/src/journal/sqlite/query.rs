//! Reading whole rows back.

use jiff::Timestamp;
use neuron_core::Result;
use rusqlite::{Connection, OptionalExtension, Row, params};

use super::JournalFile;
use super::insert::{COLUMNS, text_of};
use crate::journal::lists::parse_list;
use crate::journal::{DRY_RUN, Entry, Filter, InvocationId, Usage};

/// SQL for a call's wall time. A row that another client added may have `duration_ms` alone.
pub(super) const DURATION_US: &str =
    "iif(duration_us = 0, CAST(duration_ms * 1000 AS INTEGER), duration_us)";

/// SQL for a column's time as this host writes it. Other clients add and edit rows too, in any
/// spelling that SQLite knows, so a row's `position` does not tell its time.
pub(super) fn time_in(column: &str) -> String {
    format!(
        "iif(length({column}) = 27 AND {column} LIKE '%T%Z', {column}, \
         strftime('%Y-%m-%dT%H:%M:%f000Z', {column}, 'auto'))"
    )
}

impl JournalFile {
    /// The rows that match, newest first.
    pub(super) fn query(&self, filter: &Filter) -> Result<Vec<Entry>> {
        self.with_connection(|connection| {
            let mut entries = Vec::new();
            select(connection, &entry_columns(), filter, |row| {
                entries.push(entry(row)?);
                Ok(())
            })?;
            Ok(entries)
        })
    }

    /// The row of one call.
    pub(super) fn find(&self, id: InvocationId) -> Result<Option<Entry>> {
        self.with_connection(|connection| {
            let select = format!("SELECT {} FROM invocations WHERE position = ?", entry_columns());
            connection.query_row(&select, [position_of(connection, id)?], entry).optional()
        })
    }
}

/// Visits the given columns of each row that matches, newest first.
pub(super) fn select(
    connection: &Connection,
    columns: &str,
    filter: &Filter,
    mut visit: impl FnMut(&Row<'_>) -> rusqlite::Result<()>,
) -> rusqlite::Result<()> {
    let end = match filter.before {
        Some(id) => position_of(connection, id)?.unwrap_or(id.position()),
        None => i64::MAX,
    };
    let digest = filter.digest.map(|digest| digest.to_string());
    let (since, until) = (filter.since.map(text_of), filter.until.map(text_of));
    let started_at = time_in("started_at");
    let id_part = filter.id_part.as_ref().map(|part| format!("%{part}%"));
    let conditions = [
        ("trace_id", "=", filter.trace.as_deref()),
        ("outcome", "=", filter.outcome.map(|outcome| outcome.as_str())),
        ("sender", "=", filter.sender.as_deref()),
        ("digest", "=", digest.as_deref()),
        ("verdict", "IS NOT", filter.without_dry_runs.then_some(DRY_RUN)),
        ("depth", "=", filter.only_roots.then_some("0")),
        ("touched", "LIKE", filter.only_writers.then_some("%\"fs-write:%")),
        ("invocation_id || ' ' || trace_id", "LIKE", id_part.as_deref()),
        (&started_at, ">=", since.as_deref()),
        (&started_at, "<", until.as_deref()),
    ];
    let mut sql = format!("SELECT {columns} FROM invocations WHERE position < {end}");
    let mut values = Vec::new();
    for (column, relation, value) in conditions {
        if let Some(value) = value {
            sql.push_str(&format!(" AND {column} {relation} ?"));
            values.push(value);
        }
    }
    sql.push_str(" ORDER BY position DESC");
    let mut statement = connection.prepare(&sql)?;
    let mut rows = statement.query(rusqlite::params_from_iter(values))?;
    for _ in 0..filter.limit.unwrap_or(usize::MAX) {
        let Some(row) = rows.next()? else { break };
        visit(row)?;
    }
    Ok(())
}

/// The key of a call's row.
pub(super) fn position_of(
    connection: &Connection,
    id: InvocationId,
) -> rusqlite::Result<Option<i64>> {
    let positions = id.positions();
    connection
        .query_row(
            "SELECT position FROM invocations WHERE position >= ? AND position < ? AND invocation_id = ?",
            params![positions.start, positions.end, id.to_string()],
            |row| row.get(0),
        )
        .optional()
}

/// The time in a column that was selected with [`time_in`], if it is one.
pub(super) fn time(row: &Row<'_>, index: usize) -> rusqlite::Result<Option<Timestamp>> {
    Ok(row.get_ref(index)?.as_str().ok().and_then(|text| text.parse().ok()))
}

/// The usage in five columns from `first`, in the table's order.
pub(super) fn usage(row: &Row<'_>, first: usize) -> rusqlite::Result<Usage> {
    let amount = |offset| row.get(first + offset).map(i64::unsigned_abs);
    Ok(Usage {
        cpu_us: amount(0)?,
        fuel: amount(1)?,
        peak_memory_bytes: amount(2)?,
        output_bytes: amount(3)?,
        written_bytes: amount(4)?,
    })
}

pub(super) fn entry_columns() -> String {
    format!("{COLUMNS}, {}, {DURATION_US}", time_in("started_at"))
}

pub(super) fn entry(row: &Row<'_>) -> rusqlite::Result<Entry> {
    let (gap_pre, gap_post): (Option<f64>, Option<f64>) = (row.get(8)?, row.get(9)?);
    Ok(Entry {
        invocation_id: row.get(0)?,
        trace_id: row.get(1)?,
        started_at: time(row, 30)?.unwrap_or_default(),
        outcome: row.get(4)?,
        error_class: row.get(5)?,
        input_hash: row.get(6)?,
        goal_hash: row.get(7)?,
        gap_pre,
        gap_post,
        utility: gap_pre.zip(gap_post).map(|(pre, post)| pre - post),
        cost_cents: row.get::<_, Option<f64>>(10)?.unwrap_or(0.0),
        sender: row.get(11)?,
        version: row.get(12)?,
        digest: row.get(13)?,
        duration_ms: row.get::<_, f64>(31)? / 1000.0,
        usage: usage(row, 15)?,
        verdict: row.get(20)?,
        via: row.get(21)?,
        rule: row.get(22)?,
        depth: row.get(23)?,
        parent_id: row.get(24)?,
        parent_neuron: row.get(25)?,
        effect_classes: parse_list(row.get_ref(26)?.as_str().ok()),
        touched: parse_list(row.get_ref(27)?.as_str().ok()),
        touched_omitted: row.get(28)?,
        node: None,
    })
}
