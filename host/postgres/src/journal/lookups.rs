//! Questions about all journals, each of which is one query.

use std::collections::HashMap;

use jiff::Timestamp;
use neuron_core::Result;
use neuron_store::journal::{
    Filter, InvocationId, Journal, JournalDatabase, JournalRow, JournalSet, Synapse, Totals,
    TracePart,
};
use tokio_postgres::Row;

use super::columns::{self, amount, integer};
use super::select::Selection;
use super::{PostgresJournal, PostgresJournals};
use crate::Fault;
use crate::values::{Values, fetch, storable, values};

/// A condition on a table that is called `own`.
macro_rules! not_removed {
    () => {
        "NOT EXISTS (SELECT FROM retired_stores
             WHERE storage = own.storage AND kv_id = own.kv_id AND state <> 'extinct')"
    };
}
pub(super) use not_removed;

/// A query for the totals of each journal that meets a condition. A sender whose rows were all
/// deleted has no last call.
macro_rules! totals_where {
    ($($condition:tt)*) => {
        concat!(
            "SELECT storage, sum(calls)::bigint AS calls, sum(successes)::bigint AS successes,
                 max(last_started_at) AS last_started_at
             FROM (
                 SELECT storage, kv_id, sender, sum(calls) AS calls, sum(successes) AS successes,
                     CASE WHEN sum(bytes) > 0 THEN max(last_started_at) END AS last_started_at
                 FROM journal_totals GROUP BY storage, kv_id, sender
                 UNION ALL SELECT storage, kv_id, sender, calls, 0, NULL FROM refusals
             ) AS own WHERE ",
            $($condition)*,
            " GROUP BY storage"
        )
    };
}

pub(super) const TOTALS_OF_ONE: &str =
    totals_where!("storage = $1 AND kv_id = $2 AND sender = coalesce($3, sender)");
const TOTALS_OF_SOME: &str = totals_where!("storage = ANY ($1) AND ", not_removed!());

// `depth >= 0` lets a query use the index `invocations_by_time`.
const FIND: &str = concat!(
    "SELECT * FROM invocations AS own WHERE started_at = $1 AND invocation_id = $2 AND depth >= 0 AND ",
    not_removed!()
);

/// The `$2` latest traces among the `$1` latest calls, and how many such calls there are.
const LATEST_TRACES: &str = concat!(
    "SELECT max(started_at), trace_id, (sum(count(*)) OVER ())::bigint
     FROM (SELECT started_at, trace_id FROM invocations AS own WHERE depth >= 0 AND ",
    not_removed!(),
    " ORDER BY started_at DESC LIMIT $1) AS latest GROUP BY trace_id ORDER BY 1 DESC LIMIT $2"
);

const TRACE_PARTS: &str = concat!(
    "SELECT storage, trace_id, sender, max(started_at) AS last_call, min(depth) = 0 AS has_root,
         count(*) AS calls, count(*) FILTER (WHERE outcome = 'success') AS successes,
         count(*) FILTER (WHERE outcome = 'approval_required') AS waiting
     FROM invocations AS own WHERE trace_id = ANY ($1) AND ",
    not_removed!(),
    " GROUP BY storage, trace_id, sender"
);

const SYNAPSES: &str = concat!(
    "SELECT storage, peer_name, array_agg(observed_at ORDER BY observed_at)
     FROM co_activations AS own WHERE direction = 'calls' AND storage NOT LIKE '.%' AND ",
    not_removed!(),
    " GROUP BY 1, 2 ORDER BY 1, 2"
);

impl PostgresJournals {
    fn read<T>(
        &self,
        query: &'static str,
        values: Values,
        parse: impl Fn(&Row) -> Result<T, Fault>,
    ) -> Result<Vec<T>> {
        Ok(fetch(&self.database, query, values)?.iter().map(parse).collect::<Result<_, _>>()?)
    }
}

impl JournalSet for PostgresJournals {
    fn calls(&self, filter: &Filter) -> Result<Vec<JournalRow>> {
        let mut calls = Vec::new();
        Selection::new("*", None, filter).visit(&self.database, |row| {
            calls.push(columns::named_entry(row)?);
            Ok(())
        })?;
        Ok(calls)
    }

    fn find(&self, id: InvocationId) -> Result<Option<(JournalRow, Journal)>> {
        let found = self.read(FIND, values![id.started_at(), id.to_string()], |row| {
            let journal = self.journal(row.try_get("storage")?, row.try_get("kv_id")?);
            Ok((columns::named_entry(row)?, journal))
        });
        Ok(found?.pop())
    }

    fn latest_traces(&self, limit: usize) -> Result<Vec<(Timestamp, String)>> {
        // Most traces are short, so more calls are read only if these hold too few.
        let mut calls = integer(limit).saturating_mul(16);
        loop {
            let found = self.read(LATEST_TRACES, values![calls, integer(limit)], |row| {
                Ok(((row.try_get(0)?, row.try_get(1)?), row.try_get::<_, i64>(2)?))
            })?;
            if found.len() == limit || found.first().is_none_or(|(_, read)| *read < calls) {
                return Ok(found.into_iter().map(|(trace, _)| trace).collect());
            }
            calls = calls.saturating_mul(16);
        }
    }

    fn trace_parts(&self, trace_ids: &[String]) -> Result<Vec<(String, TracePart)>> {
        self.read(TRACE_PARTS, values![all_storable(trace_ids)], |row| {
            let part = TracePart {
                trace_id: row.try_get("trace_id")?,
                sender: row.try_get("sender")?,
                last_call: row.try_get("last_call")?,
                has_root: row.try_get("has_root")?,
                calls: amount(row, "calls")? as u32,
                successes: amount(row, "successes")? as u32,
                waiting: amount(row, "waiting")? as u32,
            };
            Ok((columns::neuron(row)?, part))
        })
    }

    fn synapses(&self) -> Result<Vec<Synapse>> {
        self.read(SYNAPSES, values![], |row| {
            Ok(Synapse { from: row.try_get(0)?, to: row.try_get(1)?, uses: row.try_get(2)? })
        })
    }
}

impl JournalDatabase for PostgresJournals {
    fn journal(&self, storage: &str, kv_id: &str) -> Journal {
        let (storage, kv_id) = (storable(storage), storable(kv_id));
        Journal::over(PostgresJournal { all: self.clone(), storage, kv_id })
    }

    fn totals(&self, storages: &[String]) -> Result<HashMap<String, Totals>> {
        let named = |row: &Row| Ok((row.try_get("storage")?, columns::totals(row)?));
        Ok(self.read(TOTALS_OF_SOME, values![all_storable(storages)], named)?.into_iter().collect())
    }
}

fn all_storable(texts: &[String]) -> Vec<String> {
    texts.iter().map(|text| storable(text)).collect()
}
