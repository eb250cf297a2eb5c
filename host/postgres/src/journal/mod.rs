//! All journals in one set of tables.

mod columns;
mod import;
mod lookups;
mod record;
mod retention;
mod select;

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use neuron_core::{ErrorClass, Result};
use neuron_store::journal::lists::parse_list;
use neuron_store::journal::{
    Amendment, Entry, Filter, InvocationId, JournalStore, MAX_BYTES_PER_SENDER, NetChange,
    REFUSALS_KEPT_FOR, Record, Sample, Totals, hour_of,
};
use tokio_postgres::Row;

pub(crate) use self::import::import;
use self::record::Write;
use self::select::Selection;
use crate::values::{Values, borrowed, fetch, storable, values};
use crate::{Database, Fault};

/// The journals of all neurons, as one node writes and reads them.
#[derive(Clone)]
pub struct PostgresJournals {
    database: Database,
    node: Arc<str>,
    bytes_per_sender: u64,
}

impl PostgresJournals {
    /// Rows that are written through it name `node`.
    pub fn new(database: Database, node: &str) -> Self {
        Self { database, node: node.into(), bytes_per_sender: MAX_BYTES_PER_SENDER }
    }

    /// The same with another limit than [`MAX_BYTES_PER_SENDER`].
    #[must_use]
    pub fn with_bytes_per_sender(self, bytes_per_sender: u64) -> Self {
        Self { bytes_per_sender, ..self }
    }
}

/// One neuron's journal. In its statements, `$1` is the storage name and `$2` the kv id.
#[derive(Clone)]
struct PostgresJournal {
    all: PostgresJournals,
    storage: String,
    kv_id: String,
}

/// `$3` and `$4` are the call's start and id.
macro_rules! one_call {
    ($statement:literal) => {
        concat!($statement, " WHERE (storage, kv_id, started_at, invocation_id) = ($1, $2, $3, $4)")
    };
}
use one_call;

/// A flood of refusals updates one row, so its lock must not be held for a flush.
const COUNT_REFUSAL: &str = "
    WITH counted AS (
        INSERT INTO refusals VALUES ($1, $2, $3, $4, $5, 1)
        ON CONFLICT (storage, kv_id, hour, sender, error_class)
        DO UPDATE SET calls = refusals.calls + 1 RETURNING calls
    ), expired AS (
        DELETE FROM refusals
        WHERE storage = $1 AND kv_id = $2 AND hour < $6 AND (SELECT calls FROM counted) = 1
    )
    SELECT set_config('synchronous_commit', 'off', true)";

impl PostgresJournal {
    /// Runs one statement, whose `values` start at `$3`.
    fn fetch(&self, statement: &'static str, values: Values) -> Result<Vec<Row>> {
        let mut all = values![self.storage.clone(), self.kv_id.clone()];
        all.extend(values);
        fetch(&self.all.database, statement, all)
    }

    /// Runs a statement made by [`one_call`], whose `values` start at `$5`.
    fn fetch_call(
        &self,
        statement: &'static str,
        id: InvocationId,
        values: Values,
    ) -> Result<Option<Row>> {
        let mut all = values![id.started_at(), id.to_string()];
        all.extend(values);
        Ok(self.fetch(statement, all)?.pop())
    }
}

#[async_trait]
impl JournalStore for PostgresJournal {
    async fn record(&self, record: &Record) -> Result<()> {
        let write = Write::new(self, record);
        self.all.database.run(move |client| async move { write.record(&client).await }).await
    }

    fn record_blocking(&self, record: &Record) -> Result<()> {
        let write = Write::new(self, record);
        self.all.database.wait(move |client| async move { write.record(&client).await })
    }

    fn conclude(&self, record: &Record) -> Result<()> {
        let write = Write::new(self, record);
        self.all.database.wait(move |client| async move { write.conclude(&client).await })
    }

    fn amend(&self, id: InvocationId, amendment: Amendment) -> Result<bool> {
        let (update, more) = match amendment {
            Amendment::Notes(notes) => (
                one_call!(
                    "UPDATE invocations SET goal_hash = coalesce($5, goal_hash),
                     gap_pre = coalesce($6, gap_pre), gap_post = coalesce($7, gap_post),
                     cost_cents = coalesce($8, cost_cents)"
                ),
                values![
                    notes.goal_hash.map(hex::encode),
                    notes.gap_pre,
                    notes.gap_post,
                    notes.cost_cents()
                ],
            ),
            Amendment::Ending { outcome, class, via } => (
                one_call!(
                    "UPDATE invocations SET outcome = $5, error_class = $6, via = coalesce($7, via)"
                ),
                values![outcome.as_str(), class.map(|class| class.as_str()), via],
            ),
        };
        let mut all =
            values![self.storage.clone(), self.kv_id.clone(), id.started_at(), id.to_string()];
        all.extend(more);
        self.all.database.wait(move |client| async move {
            Ok(client.execute(&client.prepare_cached(update).await?, &borrowed(&all)).await? > 0)
        })
    }

    fn count_refusal(&self, sender: &str, class: ErrorClass, at: Timestamp) -> Result<()> {
        let oldest = (at - REFUSALS_KEPT_FOR).as_second();
        self.fetch(COUNT_REFUSAL, values![hour_of(at), storable(sender), class.as_str(), oldest])
            .map(drop)
    }

    fn prune(&self, time: Timestamp) -> Result<u64> {
        retention::prune(self, time)
    }

    fn find(&self, id: InvocationId) -> Result<Option<Entry>> {
        let row = self.fetch_call(one_call!("SELECT * FROM invocations"), id, values![])?;
        Ok(row.as_ref().map(columns::entry).transpose()?)
    }

    fn query(&self, filter: &Filter) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        Selection::new("*", Some(self), filter).visit(&self.all.database, |row| {
            entries.push(columns::entry(row)?);
            Ok(())
        })?;
        Ok(entries)
    }

    fn scan(&self, filter: &Filter, visit: &mut dyn FnMut(Sample<'_>)) -> Result<()> {
        Selection::new(columns::SAMPLED, Some(self), filter)
            .visit(&self.all.database, |row| columns::sample(row).map(&mut *visit))
    }

    fn totals_by(&self, sender: Option<&str>) -> Result<Totals> {
        let rows = self.fetch(lookups::TOTALS_OF_ONE, values![sender.map(storable)])?;
        Ok(rows.first().map(columns::totals).transpose()?.unwrap_or_default())
    }

    fn refusals(&self, since: Option<Timestamp>) -> Result<Vec<(ErrorClass, u64)>> {
        let select = "SELECT error_class, sum(calls)::bigint FROM refusals
            WHERE storage = $1 AND kv_id = $2 AND hour >= $3 GROUP BY 1 ORDER BY 1";
        let count = |row: &Row| -> Result<_, Fault> {
            let class = row.try_get::<_, &str>(0)?.parse().unwrap_or(ErrorClass::Host);
            Ok((class, row.try_get::<_, i64>(1)?.unsigned_abs()))
        };
        let rows = self.fetch(select, values![since.map_or(i64::MIN, hour_of)])?;
        Ok(rows.iter().map(count).collect::<Result<_, _>>()?)
    }

    fn net_change(&self, id: InvocationId) -> Result<Option<NetChange>> {
        let select = one_call!("SELECT changed_total, changed_paths FROM invocations");
        let change = |row: Row| -> Result<_, Fault> {
            let (total, listed): (Option<i64>, _) = (row.try_get(0)?, parse_list(row.try_get(1)?));
            Ok(total.map(|total| NetChange { total: total as usize, listed }))
        };
        Ok(self.fetch_call(select, id, values![])?.map(change).transpose()?.flatten())
    }
}
