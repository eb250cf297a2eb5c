//! Reading many rows without keeping them, for statistics.

use neuron_core::Result;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::query::{DURATION_US, select, time, time_in, usage};
use super::{JournalFile, refusals};
use crate::journal::{DRY_RUN, Filter, Sample, Synapse, Totals};

/// A summary names the calls and traces of a journal with at most this many rows.
const MAX_SUMMARISED_ROWS: usize = 256;

/// What can be told of a journal without opening it again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JournalSummary {
    /// Its figures.
    pub totals: Totals,
    /// A hash of each invocation id and trace id; none if there are too many.
    id_hashes: Option<Vec<u32>>,
}

impl Default for JournalSummary {
    fn default() -> Self {
        Self { totals: Totals::default(), id_hashes: Some(Vec::new()) }
    }
}

impl JournalSummary {
    /// False only if no row has this invocation id or trace id.
    pub fn may_hold(&self, id: &str) -> bool {
        self.id_hashes.as_ref().is_none_or(|hashes| hashes.contains(&id_hash(id.as_bytes())))
    }
}

impl JournalFile {
    /// Visits each row that matches, newest first.
    pub(super) fn scan(&self, filter: &Filter, mut visit: impl FnMut(Sample<'_>)) -> Result<()> {
        let columns = format!(
            "{}, outcome, error_class, gap_pre - gap_post, cost_cents, {DURATION_US}, \
             cpu_us, fuel, peak_memory_bytes, output_bytes, written_bytes, effect_classes, touched, \
             verdict",
            time_in("started_at")
        );
        self.with_connection(|connection| {
            select(connection, &columns, filter, |row| {
                let text = |index| row.get_ref(index).map(|value| value.as_str().ok());
                visit(Sample {
                    started_at: time(row, 0)?.unwrap_or_default(),
                    outcome: text(1)?.unwrap_or_default(),
                    error_class: text(2)?,
                    utility: row.get(3)?,
                    cost_cents: row.get::<_, Option<f64>>(4)?.unwrap_or(0.0),
                    duration_us: row.get(5).map(i64::unsigned_abs)?,
                    usage: usage(row, 6)?,
                    effect_classes: text(11)?,
                    touched: text(12)?,
                    dry_run: text(13)? == Some(DRY_RUN),
                });
                Ok(())
            })
        })
    }

    /// Counts the calls of one sender or of all, and finds the latest.
    pub(super) fn totals_by(&self, sender: Option<&str>) -> Result<Totals> {
        self.with_connection(|connection| totals(connection, sender))
    }

    /// Reads the journal through.
    pub fn summary(&self) -> Result<JournalSummary> {
        self.with_connection(|connection| {
            let mut select = connection.prepare(
                "SELECT CAST(invocation_id AS BLOB), CAST(trace_id AS BLOB) FROM invocations",
            )?;
            let rows = select.query_map([], |row| Ok([row.get(0)?, row.get(1)?]))?;
            let ids: Vec<[Vec<u8>; 2]> =
                rows.take(MAX_SUMMARISED_ROWS + 1).collect::<Result<_, _>>()?;
            let hashes = || ids.iter().flatten().map(|id| id_hash(id)).collect();
            let id_hashes = (ids.len() <= MAX_SUMMARISED_ROWS).then(hashes);
            Ok(JournalSummary { totals: totals(connection, None)?, id_hashes })
        })
    }

    /// The nested calls that this journal's neuron, `from`, has made, in order of callee.
    pub fn synapses(&self, from: &str) -> Result<Vec<Synapse>> {
        self.with_connection(|connection| {
            let mut synapses: Vec<Synapse> = Vec::new();
            let mut statement = connection.prepare(&format!(
                "SELECT peer_name, {} FROM co_activations WHERE direction = 'calls' \
                 ORDER BY peer_name, observed_at",
                time_in("observed_at")
            ))?;
            let mut rows = statement.query([])?;
            while let Some(row) = rows.next()? {
                if let (Ok(peer), Some(observed_at)) = (row.get_ref(0)?.as_str(), time(row, 1)?) {
                    match synapses.last_mut().filter(|last| last.to == peer) {
                        Some(last) => last.uses.push(observed_at),
                        None => {
                            let (from, to) = (from.to_owned(), peer.to_owned());
                            synapses.push(Synapse { from, to, uses: vec![observed_at] });
                        }
                    }
                }
            }
            Ok(synapses)
        })
    }
}

fn totals(connection: &Connection, sender: Option<&str>) -> rusqlite::Result<Totals> {
    let count = format!(
        "SELECT calls, successes, {} FROM (SELECT max(started_at) AS latest, \
         count(*) FILTER (WHERE verdict IS NOT ?1) AS calls, \
         count(*) FILTER (WHERE verdict IS NOT ?1 AND outcome = 'success') AS successes \
         FROM invocations WHERE ?2 IS NULL OR sender = ?2)",
        time_in("latest")
    );
    let refused = refusals::by_class(connection, sender, None)?;
    let refused: u64 = refused.iter().map(|(_, calls)| calls).sum();
    connection.query_row(&count, (DRY_RUN, sender), |row| {
        Ok(Totals {
            calls: row.get(0).map(i64::unsigned_abs)? + refused,
            successes: row.get(1).map(i64::unsigned_abs)?,
            last_invocation: time(row, 2)?,
        })
    })
}

fn id_hash(id: &[u8]) -> u32 {
    Sha256::digest(id)[..4].iter().fold(0, |hash, byte| hash << 8 | u32::from(*byte))
}
