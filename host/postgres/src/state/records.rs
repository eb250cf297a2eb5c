//! The audit log and the record of decisions.

use async_trait::async_trait;
use deadpool_postgres::Transaction;
use jiff::SignedDuration;
use neuron_core::Result;
use neuron_store::rules::decisions::{KEPT, shortened};
use neuron_store::{
    AuditEntry, AuditEvent, AuditFilter, AuditReport, DecisionFilter, DecisionRecord, RecordStore,
};

use super::{PostgresStore, execute, json_text, query_one, take_turn};
use crate::columns::{json, name};
use crate::{Client, Fault};

const INSERT: &str = "
    WITH added AS (
        INSERT INTO decisions (at, sender, number, would_block, strike_against, record)
        SELECT $1, $2, coalesce((SELECT max(number) FROM decisions WHERE sender = $2), 0) + 1, $3, $4, $5
        RETURNING number)
    DELETE FROM decisions WHERE sender = $2 AND number <= (SELECT number FROM added) - $6";
const COUNT_STRIKES: &str =
    "SELECT count(*) FROM decisions WHERE strike_against = $1 AND at > $2 AND at < $3";
const SELECT: &str = "
    SELECT place, record FROM decisions
    WHERE place < $1 AND ($2::text IS NULL OR sender = $2) AND (NOT $3 OR would_block)
    ORDER BY place DESC LIMIT $4";

#[async_trait]
impl RecordStore for PostgresStore {
    async fn record(&self, event: AuditEvent) -> Result<()> {
        self.auditor.record(event).await
    }

    async fn record_once(&self, event: AuditEvent) -> Result<()> {
        self.auditor.record_once(event).await
    }

    async fn audit_entries(&self, filter: AuditFilter) -> Result<Vec<AuditEntry>> {
        self.auditor.entries(filter).await
    }

    async fn verify_audit(&self) -> Result<AuditReport> {
        self.auditor.verify().await
    }

    async fn record_decision(
        &self,
        record: DecisionRecord,
        strike_window: Option<SignedDuration>,
    ) -> Result<u64> {
        self.database.run(move |client| add(client, shortened(record), strike_window)).await
    }

    async fn decisions(&self, filter: DecisionFilter) -> Result<Vec<DecisionRecord>> {
        let read = self.database.run(move |client| async move {
            let (before, limit) = (filter.before.unwrap_or(i64::MAX), i64::from(filter.limit));
            let sender = filter.sender.as_deref().map(name);
            let rows =
                client.query(SELECT, &[&before, &sender, &filter.would_block, &limit]).await?;
            rows.iter()
                .map(|row| Ok(DecisionRecord { id: row.try_get(0)?, ..json(row, 1)? }))
                .collect()
        });
        read.await
    }
}

async fn add(
    mut client: Client,
    record: DecisionRecord,
    strike_window: Option<SignedDuration>,
) -> Result<u64, Fault> {
    let (sender, scope) =
        (name(&record.sender), strike_window.and(record.scope.as_deref()).map(name));
    let transaction = client.transaction().await?;
    take_turn(&transaction, "decisions", &sender).await?;
    if let Some(scope) = &scope {
        take_turn(&transaction, "strikes", scope).await?;
    }
    let (at, stored) = (record.at.as_microsecond(), json_text(&record)?);
    execute(&transaction, INSERT, &[&at, &sender, &record.would_block, &scope, &stored, &KEPT])
        .await?;
    let mut strikes = 0_i64;
    if let Some(window) = strike_window {
        let [from, to] = [record.at - window, record.at + window].map(|at| at.as_microsecond());
        strikes =
            query_one(&transaction, COUNT_STRIKES, &[&scope, &from, &to]).await?.try_get(0)?;
    }
    transaction.commit().await?;
    Ok(strikes.unsigned_abs())
}

/// Starts the count of strikes against `scope` afresh.
pub(super) async fn forgive(transaction: &Transaction<'_>, scope: &str) -> Result<(), Fault> {
    let (update, scope) =
        ("UPDATE decisions SET strike_against = NULL WHERE strike_against = $1", name(scope));
    take_turn(transaction, "strikes", &scope).await?;
    execute(transaction, update, &[&scope]).await.map(drop)
}
