//! Reading the audit log.

use jiff::Timestamp;
use neuron_core::Result;
use rusqlite::{Row, params};
use serde::Serialize;
use serde_json::Value;

use super::Audit;
use crate::lazy::At;

/// An entry of the audit log.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AuditEntry {
    /// Grows with each entry.
    pub id: i64,
    /// When it happened.
    pub at: Timestamp,
    /// Its dotted name.
    pub event: String,
    /// The neuron or tool that it concerns.
    pub neuron: Option<String>,
    /// Who caused it.
    pub sender: Option<String>,
    /// The trace that it belongs to.
    pub trace: Option<String>,
    /// What is particular to the event.
    pub detail: Value,
}

impl AuditEntry {
    /// Reads a stored detail. A log that was tampered with must still be readable.
    pub fn read_detail(text: String) -> Value {
        serde_json::from_str(&text).unwrap_or(Value::String(text))
    }
}

/// Which entries to read. The default is the latest hundred.
#[derive(Clone, Debug)]
pub struct AuditFilter {
    /// A name, or its first parts: `policy` matches `policy.denied`.
    pub event: Option<String>,
    /// Only about this neuron or tool.
    pub neuron: Option<String>,
    /// Only by this sender.
    pub sender: Option<String>,
    /// Only of this trace.
    pub trace: Option<String>,
    /// Only with this text in its trace or its detail.
    pub id_part: Option<String>,
    /// From this moment on.
    pub since: Option<Timestamp>,
    /// Before this moment.
    pub until: Option<Timestamp>,
    /// For the next page, the last id of this one.
    pub before: Option<i64>,
    /// At most this many.
    pub limit: u32,
}

impl Default for AuditFilter {
    fn default() -> Self {
        Self {
            event: None,
            neuron: None,
            sender: None,
            trace: None,
            id_part: None,
            since: None,
            until: None,
            before: None,
            limit: 100,
        }
    }
}

impl Audit {
    /// The entries that match, newest first.
    pub fn entries(&self, filter: &AuditFilter) -> Result<Vec<AuditEntry>> {
        self.db.read(|transaction| {
            let mut select = transaction.prepare_cached(
                "SELECT id, at, event, neuron, sender, trace, detail FROM audit
                 WHERE id < ?1
                   AND (?2 IS NULL OR instr(event || '.', ?2 || '.') = 1)
                   AND (?3 IS NULL OR neuron = ?3)
                   AND (?4 IS NULL OR sender = ?4)
                   AND (?5 IS NULL OR trace = ?5)
                   AND (?6 IS NULL OR at >= ?6)
                   AND (?7 IS NULL OR at < ?7)
                   AND (?9 IS NULL OR instr(trace, ?9) OR instr(detail, ?9))
                 ORDER BY id DESC LIMIT ?8",
            )?;
            let values = params![
                filter.before.unwrap_or(i64::MAX),
                filter.event,
                filter.neuron,
                filter.sender,
                filter.trace,
                filter.since.map(At),
                filter.until.map(At),
                filter.limit,
                filter.id_part
            ];
            select.query_map(values, entry)?.collect()
        })
    }
}

fn entry(row: &Row<'_>) -> rusqlite::Result<AuditEntry> {
    Ok(AuditEntry {
        id: row.get(0)?,
        at: row.get::<_, At>(1)?.0,
        event: row.get(2)?,
        neuron: row.get(3)?,
        sender: row.get(4)?,
        trace: row.get(5)?,
        detail: AuditEntry::read_detail(row.get(6)?),
    })
}
