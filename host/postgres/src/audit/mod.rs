//! The audit log. An entry is appended inside the transaction of the act that it records.

mod import;
mod read;

use deadpool_postgres::Transaction;
use neuron_core::{Key, Result};
use neuron_store::{AuditChain, AuditEnd, AuditEvent, AuditLink};
use tokio_postgres::types::ToSql;

pub(crate) use self::import::import;
use crate::columns::text;
use crate::{Client, Database, Fault};

/// Creates the head if it is missing, so that there is always a row to lock.
const LOCK_HEAD: &str = "
    INSERT INTO audit_head (sealed) VALUES ('')
    ON CONFLICT (is_only) DO UPDATE SET sealed = audit_head.sealed RETURNING sealed";
const READ_END: &str = "
    SELECT (SELECT max(id) FROM audit), last.* FROM unnest($1::bigint[]) AS chains (number),
    LATERAL (SELECT chain, position, hash FROM audit WHERE chain = number
             ORDER BY position DESC LIMIT 1) AS last";
const INSERT: &str = "
    INSERT INTO audit SELECT * FROM unnest(
        $1::bigint[], $2::bigint[], $3::bigint[], $4::bigint[], $5::text[], $6::text[], $7::text[],
        $8::text[], $9::text[], $10::bytea[], $11::bytea[])";
const ADVANCE: &str = "
    WITH pruned AS (DELETE FROM audit WHERE chain = $2 AND position <= $3)
    UPDATE audit_head SET sealed = $1";

/// Writes and reads the audit log in the database.
#[derive(Clone)]
pub struct Auditor {
    database: Database,
    chain: AuditChain,
}

impl Auditor {
    /// The log of `database`, under the workspace's audit key.
    pub fn new(database: Database, key: Key) -> Self {
        Self { database, chain: AuditChain::new(key) }
    }

    /// Keeps this many routine entries, not 100,000. Every user of one log must agree on it.
    pub fn keeping(self, routine_entries: u32) -> Self {
        Self { chain: self.chain.keeping(routine_entries), ..self }
    }

    /// Appends an entry, which stands or falls with `transaction`.
    ///
    /// It locks the log until that ends. So make it the last step, which also avoids deadlocks.
    pub async fn append(
        &self,
        transaction: &Transaction<'_>,
        event: AuditEvent,
    ) -> Result<(), Fault> {
        self.write(transaction, event, false).await
    }

    /// Appends an entry durably, in a transaction of its own.
    pub async fn record(&self, event: AuditEvent) -> Result<()> {
        let auditor = self.clone();
        self.database.run(|client| auditor.commit(client, event, false)).await
    }

    /// As [`Self::record`], waiting on this thread.
    pub fn record_blocking(&self, event: AuditEvent) -> Result<()> {
        let auditor = self.clone();
        self.database.wait(|client| auditor.commit(client, event, false))
    }

    /// As [`Self::record`], unless the log has this very act, with the same time and detail.
    pub async fn record_once(&self, event: AuditEvent) -> Result<()> {
        let auditor = self.clone();
        self.database.run(|client| auditor.commit(client, event, true)).await
    }

    async fn commit(self, mut client: Client, event: AuditEvent, once: bool) -> Result<(), Fault> {
        let transaction = client.transaction().await?;
        self.write(&transaction, event, once).await?;
        Ok(transaction.commit().await?)
    }

    async fn write(
        &self,
        transaction: &Transaction<'_>,
        event: AuditEvent,
        once: bool,
    ) -> Result<(), Fault> {
        let advance = transaction.prepare_cached(ADVANCE).await?;
        let head = lock_head(transaction).await?;
        let mut append = self.chain.append(&head, stored_end(transaction).await?, event.at());
        if !(once && is_recorded(transaction, &event).await?) {
            append.push(&event);
        }
        insert(transaction, append.links()).await?;
        let (chain, position) = append.pruned().unzip();
        transaction.execute(&advance, &[&append.head(), &chain, &position]).await?;
        Ok(())
    }
}

async fn lock_head(transaction: &Transaction<'_>) -> Result<Vec<u8>, Fault> {
    let lock = transaction.prepare_cached(LOCK_HEAD).await?;
    Ok(transaction.query_one(&lock, &[]).await?.try_get(0)?)
}

async fn stored_end(transaction: &Transaction<'_>) -> Result<AuditEnd, Fault> {
    let read = transaction.prepare_cached(READ_END).await?;
    let rows = transaction.query(&read, &[&AuditEnd::CHAINS.as_slice()]).await?;
    let mut end = AuditEnd::new(rows.first().map_or(Ok(0), |row| row.try_get(0))?);
    for row in rows {
        end.set_last(row.try_get(1)?, row.try_get(2)?, row.try_get(3)?);
    }
    Ok(end)
}

async fn is_recorded(transaction: &Transaction<'_>, event: &AuditEvent) -> Result<bool, Fault> {
    let AuditLink { chain, at, event, detail, .. } = AuditLink::unlinked(event);
    let same =
        "SELECT FROM audit WHERE chain = $1 AND at = $2 AND event = $3 AND detail = $4 LIMIT 1";
    Ok(transaction.query_opt(same, &[&chain, &at, &text(&event), &text(&detail)]).await?.is_some())
}

async fn insert(transaction: &Transaction<'_>, links: &[AuditLink]) -> Result<(), Fault> {
    fn column<'a, T>(links: &'a [AuditLink], field: impl Fn(&'a AuditLink) -> T) -> Vec<T> {
        links.iter().map(field).collect()
    }

    let insert = transaction.prepare_cached(INSERT).await?;
    let values: [&(dyn ToSql + Sync); 11] = [
        &column(links, |link| link.id),
        &column(links, |link| link.chain),
        &column(links, |link| link.position),
        &column(links, |link| link.at),
        &column(links, |link| text(&link.event)),
        &column(links, |link| link.neuron.as_deref().map(text)),
        &column(links, |link| link.sender.as_deref().map(text)),
        &column(links, |link| link.trace.as_deref().map(text)),
        &column(links, |link| text(&link.detail)),
        &column(links, |link| &link.previous),
        &column(links, |link| &link.hash),
    ];
    transaction.execute(&insert, &values).await?;
    Ok(())
}
