//! Writing a call's row: one statement, outside any transaction, and so one round trip.

use std::sync::LazyLock;
use std::time::Instant;

use neuron_core::{Error, ErrorClass};
use neuron_store::journal::{Entry, Record};

use super::columns::{self, WRITTEN, integer};
use super::{PostgresJournal, one_call, retention};
use crate::values::{Values, borrowed, storable, values};
use crate::{Client, Fault, Reading};

/// It returns how much the sender had in the journal before, and no row if it inserted none. The
/// revisions come with it, so that the end of a call need not ask whether any mark is new.
static INSERT: LazyLock<String> = LazyLock::new(|| {
    let values =
        Vec::from_iter((1..=WRITTEN.split(',').count()).map(|number| format!("${number}")));
    format!(
        "INSERT INTO invocations ({WRITTEN}) SELECT {}
         WHERE NOT EXISTS (SELECT FROM retired_stores WHERE (storage, kv_id, state) = ($1, $2, 'purged'))
         ON CONFLICT DO NOTHING
         RETURNING (SELECT coalesce(sum(bytes - allowance), 0)::bigint FROM journal_totals
             WHERE (storage, kv_id, sender) = ($1, $2, $6)) AS held, (SELECT revisions FROM all_revisions)",
        values.join(", ")
    )
});

/// The same with two more values: the peers of a call that has any, and their directions.
static INSERT_LINKED: LazyLock<String> = LazyLock::new(|| {
    let last = WRITTEN.split(',').count();
    format!(
        "WITH inserted AS ({}), linked AS (
             INSERT INTO co_activations SELECT $1, $2, $5, peer, direction, $3
             FROM inserted, unnest(${}::text[], ${}::text[]) AS links (peer, direction)
         )
         SELECT * FROM inserted",
        *INSERT,
        last + 1,
        last + 2
    )
});

const CONCLUDE: &str = one_call!(
    "UPDATE invocations SET outcome = $5, error_class = $6, duration_ms = $7, duration_us = $8"
);

/// A record on its way to the database's thread.
pub(super) struct Write {
    journal: PostgresJournal,
    sender: String,
    insert: &'static str,
    row: Values,
    /// The values of [`CONCLUDE`] from `$5`.
    ending: Values,
}

impl Write {
    pub(super) fn new(journal: &PostgresJournal, record: &Record) -> Self {
        let (peers, directions): (Vec<_>, Vec<_>) =
            record.co_activations().map(|(peer, direction)| (storable(peer), direction)).unzip();
        let entry = Entry { node: Some(journal.all.node.to_string()), ..record.entry() };
        let mut row = columns::written(
            (&journal.storage, &journal.kv_id),
            entry,
            record.net_change(),
            &peers,
        );
        let mut insert = &**INSERT;
        if !peers.is_empty() {
            row.extend(values![peers, directions]);
            insert = &INSERT_LINKED;
        }
        let ending = values![
            record.outcome.as_str(),
            record.error_class.map(|class| class.as_str()),
            integer(record.duration.as_millis()),
            integer(record.duration.as_micros()),
        ];
        Self { journal: journal.clone(), sender: storable(&record.sender), insert, row, ending }
    }

    /// The row is there already if an earlier attempt lost its connection after the commit.
    pub(super) async fn record(&self, client: &Client) -> Result<(), Fault> {
        if self.insert(client).await? || self.update(client).await? {
            return Ok(());
        }
        let message = format!("`{}` was removed meanwhile", self.journal.storage);
        Err(Error::new(ErrorClass::Conflict, message).into())
    }

    pub(super) async fn conclude(&self, client: &Client) -> Result<(), Fault> {
        if self.update(client).await? { Ok(()) } else { self.record(client).await }
    }

    async fn insert(&self, client: &Client) -> Result<bool, Fault> {
        let (insert, asked) = (client.prepare_cached(self.insert).await?, Instant::now());
        let Some(inserted) = client.query_opt(&insert, &borrowed(&self.row)).await? else {
            return Ok(false);
        };
        let reading = Reading::from_sql(&inserted.try_get::<_, Vec<i64>>(1)?);
        self.journal.all.database.observe(reading, asked);
        // The row is committed, so a failure here must not fail the call.
        if let Err(fault) =
            retention::enforce(client, &self.journal, &self.sender, inserted.try_get(0)?).await
        {
            tracing::warn!(error = %Error::from(fault), "old rows were not deleted");
        }
        Ok(true)
    }

    async fn update(&self, client: &Client) -> Result<bool, Fault> {
        let values = [&borrowed(&self.row)[..4], &borrowed(&self.ending)].concat();
        Ok(client.execute(&client.prepare_cached(CONCLUDE).await?, &values).await? > 0)
    }
}
