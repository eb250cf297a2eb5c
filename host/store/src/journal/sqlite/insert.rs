//! Turning a record into rows.

use std::sync::LazyLock;

use jiff::Timestamp;
use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior, params};

use super::changes;
use crate::journal::lists::{json_list, listed};
use crate::journal::{InvocationId, Record, id};

/// The columns in the schema's order. They are named, since another client may add its own.
pub(super) const COLUMNS: &str = "invocation_id, trace_id, started_at, duration_ms, outcome, \
    error_class, input_hash, goal_hash, gap_pre, gap_post, cost_cents, sender, version, digest, \
    duration_us, cpu_us, fuel, peak_memory_bytes, output_bytes, written_bytes, verdict, via, rule, \
    depth, parent_id, parent_neuron, effect_classes, touched, touched_omitted, position";

static INSERT: LazyLock<String> = LazyLock::new(|| {
    format!("INSERT OR FAIL INTO invocations ({COLUMNS}) VALUES ({})", ["?"; 30].join(","))
});

/// Writes the record in one transaction, and returns about how many pages that logged.
pub(super) fn insert(connection: &Connection, record: &Record) -> rusqlite::Result<usize> {
    let started_at = text_of(record.id.started_at());
    if record.caller.is_none() && record.callees.is_empty() && record.changed.is_none() {
        return insert_invocation(connection, record, &started_at);
    }
    let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
    let pages = insert_invocation(&transaction, record, &started_at)?;
    if let Some(changed) = &record.changed {
        changes::insert(&transaction, changed)?;
    }
    let mut insert = transaction.prepare_cached(
        "INSERT INTO co_activations (trace_id, peer_name, direction, observed_at) VALUES (?,?,?,?)",
    )?;
    for (peer, direction) in record.co_activations() {
        insert.execute(params![record.trace_id, peer, direction, started_at])?;
    }
    drop(insert);
    transaction.commit()?;
    Ok(pages + 2 + record.callees.len() / 10)
}

/// Stores the record's outcome and duration in its row, and tells whether there was one.
pub(super) fn conclude(connection: &Connection, record: &Record) -> rusqlite::Result<bool> {
    let positions = record.id.positions();
    let mut update = connection.prepare_cached(
        "UPDATE invocations SET outcome = ?, error_class = ?, duration_ms = ?, duration_us = ? \
         WHERE position >= ? AND position < ? AND invocation_id = ?",
    )?;
    let updated = update.execute(params![
        record.outcome.as_str(),
        record.error_class.map(|class| class.as_str()),
        integer(record.duration.as_millis()),
        integer(record.duration.as_micros()),
        positions.start,
        positions.end,
        record.id.to_string(),
    ])?;
    Ok(updated > 0)
}

fn insert_invocation(
    connection: &Connection,
    record: &Record,
    started_at: &str,
) -> rusqlite::Result<usize> {
    let (mut id, mut input_hash, mut goal_hash, mut digest) = ([0; 36], [0; 64], [0; 64], [0; 64]);
    let id = record.id.encode(&mut id);
    let input_hash = record.input_hash.map(|hash| hex_in(&mut input_hash, &hash));
    let goal_hash = record.annotation.goal_hash.map(|hash| hex_in(&mut goal_hash, &hash));
    let digest = hex_in(&mut digest, &record.digest.0);
    let effect_classes = json_list(record.effect_classes.iter().map(ToString::to_string).collect());
    let listed = listed(&record.touched);
    let omitted = record.touched.len() - listed.len();
    let touched = json_list(listed);
    let (usage, decision, caller) =
        (&record.usage, record.decision.as_ref(), record.caller.as_ref());

    let mut statement = connection.prepare_cached(&INSERT)?;
    let mut position = record.id.position();
    loop {
        let inserted = statement.execute(params![
            id,
            record.trace_id,
            started_at,
            integer(record.duration.as_millis()),
            record.outcome.as_str(),
            record.error_class.map(|class| class.as_str()),
            input_hash,
            goal_hash,
            record.annotation.gap_pre,
            record.annotation.gap_post,
            record.annotation.cost_cents().unwrap_or(0.0),
            record.sender,
            record.version,
            digest,
            integer(record.duration.as_micros()),
            integer(usage.cpu_us),
            integer(usage.fuel),
            integer(usage.peak_memory_bytes),
            integer(usage.output_bytes),
            integer(usage.written_bytes),
            decision.map(|decision| decision.verdict),
            decision.map(|decision| decision.via),
            decision.and_then(|decision| decision.rule.as_deref()),
            record.depth,
            caller.map(|caller| caller.invocation.to_string()),
            caller.map(|caller| &caller.neuron),
            effect_classes,
            touched,
            integer(omitted),
            position,
        ]);
        match inserted {
            Ok(_) => return Ok(1 + touched.map_or(0, |text| text.len() / super::file::PAGE_BYTES)),
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::ConstraintViolation) => {
                let next = next_position(connection, record.id)?;
                if next <= position {
                    return Err(error);
                }
                position = next;
            }
            Err(error) => return Err(error),
        }
    }
}

/// The position after the last call that started in the same microsecond or, when a stopped clock
/// has filled that, in the same millisecond.
fn next_position(connection: &Connection, id: InvocationId) -> rusqlite::Result<i64> {
    let mut last_before =
        connection.prepare_cached("SELECT max(position) FROM invocations WHERE position < ?")?;
    let positions = id.positions();
    let next_microsecond = positions.start + id::POSITIONS_PER_MICROSECOND;
    for end in [next_microsecond, positions.end] {
        let last: Option<i64> = last_before.query_row([end], |row| row.get(0))?;
        let next = last.map_or(positions.start, |last| last + 1).max(positions.start);
        if next < end {
            return Ok(next);
        }
    }
    Ok(positions.start)
}

/// RFC 3339 in UTC, at a fixed width so that text order is time order.
pub(super) fn text_of(time: Timestamp) -> String {
    const PRINTER: jiff::fmt::temporal::DateTimePrinter =
        jiff::fmt::temporal::DateTimePrinter::new().precision(Some(6));
    PRINTER.timestamp_to_string(&time)
}

fn hex_in<'a>(buffer: &'a mut [u8; 64], bytes: &[u8; 32]) -> &'a str {
    hex::encode_to_slice(bytes, buffer).expect("32 bytes are 64 digits");
    std::str::from_utf8(buffer).expect("hex is ASCII")
}

fn integer(value: impl TryInto<i64>) -> i64 {
    value.try_into().unwrap_or(i64::MAX)
}
