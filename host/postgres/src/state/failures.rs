//! The latest failures.

use async_trait::async_trait;
use jiff::Timestamp;
use neuron_core::Result;
use neuron_store::{
    FAILURE_LIFETIME, Failure, FailureFilter, FailureStore, MAX_FAILURES_PER_NEURON,
    MAX_FAILURES_PER_SENDER,
};

use super::{PostgresStore, Values, execute, json_text, take_turn};
use crate::columns::{json, name};
use crate::{Client, Fault};

const INSERT: &str = "
    INSERT INTO failures (at, sender, neuron, has_run, invocation, trace, outcome, failure)
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8)";
const TRIM_NEURON: &str = "
    DELETE FROM failures WHERE place = ANY (ARRAY(
        SELECT place FROM failures WHERE sender = $1 AND neuron = $2 AND has_run = $3
        ORDER BY place DESC OFFSET $4))";
const TRIM_SENDER: &str = "
    DELETE FROM failures WHERE place = ANY (ARRAY(
        SELECT place FROM failures WHERE sender = $1 ORDER BY place DESC OFFSET $2))";
/// It skips what another writer is deleting, so that two never wait for each other.
const EXPIRE: &str = "
    DELETE FROM failures WHERE place = ANY (ARRAY(
        SELECT place FROM failures WHERE at <= $1 FOR UPDATE SKIP LOCKED))";
const SELECT: &str = "
    SELECT failure FROM failures
    WHERE at > $1 AND ($2::bigint IS NULL OR at >= $2) AND ($3::bigint IS NULL OR at < $3)
      AND ($4::text IS NULL OR sender = $4) AND ($5::text IS NULL OR neuron = $5)
      AND ($6::text IS NULL OR invocation = $6) AND ($7::text IS NULL OR trace = $7)
      AND ($8::text IS NULL OR outcome = $8)
    ORDER BY place DESC LIMIT $9";

#[async_trait]
impl FailureStore for PostgresStore {
    async fn keep_failure(&self, failure: Failure) -> Result<()> {
        self.database.run(move |client| add(client, failure)).await
    }

    async fn failures(&self, filter: FailureFilter, now: Timestamp) -> Result<Vec<Failure>> {
        let read = self.database.run(move |client| async move {
            let values: Values<'_> = &[
                &expired_at(now),
                &filter.since.map(Timestamp::as_microsecond),
                &filter.until.map(Timestamp::as_microsecond),
                &filter.sender.as_deref().map(name),
                &filter.neuron.as_deref().map(name),
                &filter.invocation.as_deref().map(name),
                &filter.trace.as_deref().map(name),
                &filter.outcome.map(|outcome| outcome.as_str()),
                &filter.limit.map(i64::from),
            ];
            // It is planned for each filter, since a kept plan could use no index.
            client.query(SELECT, values).await?.iter().map(|row| json(row, 0)).collect()
        });
        read.await
    }

    async fn expire_failures(&self, now: Timestamp) -> Result<()> {
        let expire = self.database.run(move |client| async move {
            execute(&*client, EXPIRE, &[&expired_at(now)]).await.map(drop)
        });
        expire.await
    }
}

async fn add(mut client: Client, failure: Failure) -> Result<(), Fault> {
    let (sender, neuron, has_run) = (name(&failure.sender), name(&failure.neuron), failure.has_run);
    let values: Values<'_> = &[
        &failure.started_at.as_microsecond(),
        &sender,
        &neuron,
        &has_run,
        &name(&failure.invocation_id),
        &name(&failure.trace_id),
        &failure.outcome.as_str(),
        &json_text(&failure)?,
    ];
    execute(&*client, EXPIRE, &[&expired_at(failure.started_at)]).await?;
    let transaction = client.transaction().await?;
    take_turn(&transaction, "failures", &sender).await?;
    execute(&transaction, INSERT, values).await?;
    let (of_neuron, in_all) =
        (i64::from(MAX_FAILURES_PER_NEURON), i64::from(MAX_FAILURES_PER_SENDER));
    execute(&transaction, TRIM_NEURON, &[&sender, &neuron, &has_run, &of_neuron]).await?;
    execute(&transaction, TRIM_SENDER, &[&sender, &in_all]).await?;
    Ok(transaction.commit().await?)
}

fn expired_at(now: Timestamp) -> i64 {
    (now - FAILURE_LIFETIME).as_microsecond()
}
