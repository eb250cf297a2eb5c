//! Reading and verifying the audit log.

use std::pin::pin;

use futures_util::TryStreamExt;
use jiff::Timestamp;
use neuron_core::{Context, Result};
use neuron_store::{AuditEntry, AuditFilter, AuditLink, AuditReport};
use tokio_postgres::types::ToSql;
use tokio_postgres::{IsolationLevel, Row};

use super::{Auditor, stored_end};
use crate::Fault;
use crate::columns::{Text, optional_text, text};

const SELECT: &str = "
    SELECT id, at, event, neuron, sender, trace, detail FROM audit
    WHERE id < $1
      AND ($2::text IS NULL OR starts_with(event || '.', $2 || '.'))
      AND ($3::text IS NULL OR neuron = $3)
      AND ($4::text IS NULL OR sender = $4)
      AND ($5::text IS NULL OR trace = $5)
      AND ($6::bigint IS NULL OR at >= $6)
      AND ($7::bigint IS NULL OR at < $7)
      AND ($8::text IS NULL OR strpos(trace, $8) > 0 OR strpos(detail, $8) > 0)
    ORDER BY id DESC LIMIT $9";

impl Auditor {
    /// The entries that match, newest first.
    pub async fn entries(&self, filter: AuditFilter) -> Result<Vec<AuditEntry>> {
        let read = self.database.run(move |client| async move {
            let values: [&(dyn ToSql + Sync); 9] = [
                &filter.before.unwrap_or(i64::MAX),
                &filter.event.as_deref().map(text),
                &filter.neuron.as_deref().map(text),
                &filter.sender.as_deref().map(text),
                &filter.trace.as_deref().map(text),
                &filter.since.map(Timestamp::as_microsecond),
                &filter.until.map(Timestamp::as_microsecond),
                &filter.id_part.as_deref().map(text),
                &i64::from(filter.limit),
            ];
            client.query(SELECT, &values).await?.iter().map(entry).collect()
        });
        read.await
    }

    /// Looks for entries that were edited, added, deleted, reordered or cut off the end.
    pub async fn verify(&self) -> Result<AuditReport> {
        let chain = self.chain.clone();
        let verify = self.database.run_long(|mut client| async move {
            let snapshot =
                client.build_transaction().isolation_level(IsolationLevel::RepeatableRead);
            let snapshot = snapshot.read_only(true).start().await?;
            let head = snapshot.query_opt("SELECT sealed FROM audit_head", &[]).await?;
            let head: Vec<u8> = head.map(|row| row.try_get(0)).transpose()?.unwrap_or_default();
            let mut verifier = chain.verifier(stored_end(&snapshot).await?);
            let mut rows =
                pin!(snapshot.query_raw("SELECT * FROM audit ORDER BY id", [0_i64; 0]).await?);
            while let Some(row) = rows.try_next().await? {
                verifier.check(row.try_get(0)?, link(&row).ok());
                // Calls share this thread.
                tokio::task::coop::consume_budget().await;
            }
            Ok(verifier.finish(&head))
        });
        verify.await
    }
}

fn entry(row: &Row) -> Result<AuditEntry, Fault> {
    // An entry that was tampered with must still be readable.
    let readable = |column: usize| optional_text(row, column).or_else(|_| row.try_get(column));
    Ok(AuditEntry {
        id: row.try_get(0)?,
        at: Timestamp::from_microsecond(row.try_get(1)?)
            .host_context(|| "cannot read the time of an audit entry")?,
        event: readable(2)?.unwrap_or_default(),
        neuron: readable(3)?,
        sender: readable(4)?,
        trace: readable(5)?,
        detail: AuditEntry::read_detail(readable(6)?.unwrap_or_default()),
    })
}

fn link(row: &Row) -> Result<AuditLink, Fault> {
    Ok(AuditLink {
        id: row.try_get(0)?,
        chain: row.try_get(1)?,
        position: row.try_get(2)?,
        at: row.try_get(3)?,
        event: row.try_get::<_, Text>(4)?.0,
        neuron: optional_text(row, 5)?,
        sender: optional_text(row, 6)?,
        trace: optional_text(row, 7)?,
        detail: row.try_get::<_, Text>(8)?.0,
        previous: row.try_get(9)?,
        hash: row.try_get(10)?,
    })
}
