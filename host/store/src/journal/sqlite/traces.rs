//! A journal's rows, added up by trace.

use std::collections::HashSet;

use jiff::Timestamp;
use neuron_core::Result;

use super::JournalFile;
use super::query::{time, time_in};
use crate::journal::TracePart;

impl JournalFile {
    /// The ids of the `limit` traces that were active last, each with the start of its last call.
    pub fn latest_traces(&self, limit: usize) -> Result<Vec<(Timestamp, String)>> {
        self.with_connection(|connection| {
            let mut select = connection.prepare(&format!(
                "SELECT {}, CAST(trace_id AS TEXT) FROM invocations ORDER BY position DESC",
                time_in("started_at")
            ))?;
            let (mut rows, mut seen, mut latest) = (select.query([])?, HashSet::new(), Vec::new());
            while latest.len() < limit
                && let Some(row) = rows.next()?
            {
                let trace_id: String = row.get(1)?;
                if seen.insert(trace_id.clone()) {
                    latest.push((time(row, 0)?.unwrap_or_default(), trace_id));
                }
            }
            Ok(latest)
        })
    }

    /// What this journal holds of these traces.
    pub fn trace_parts(&self, trace_ids: &[String]) -> Result<Vec<TracePart>> {
        self.with_connection(|connection| {
            let mut select = connection.prepare(&format!(
                "SELECT trace_id, sender, max({}), min(depth) = 0, count(*), \
                 sum(outcome = 'success'), sum(outcome = 'approval_required') FROM invocations \
                 WHERE trace_id IN (SELECT value FROM json_each(?)) GROUP BY trace_id, sender",
                time_in("started_at")
            ))?;
            let parts = select.query_map([serde_json::json!(trace_ids).to_string()], |row| {
                Ok(TracePart {
                    trace_id: row.get(0)?,
                    sender: row.get(1)?,
                    last_call: time(row, 2)?.unwrap_or_default(),
                    has_root: row.get(3)?,
                    calls: row.get(4)?,
                    successes: row.get(5)?,
                    waiting: row.get(6)?,
                })
            });
            parts?.collect()
        })
    }
}
