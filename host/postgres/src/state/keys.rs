//! Idempotency keys.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use deadpool_postgres::Transaction;
use jiff::Timestamp;
use neuron_core::ErrorClass::Unavailable;
use neuron_core::Result;
use neuron_store::rules::keys::{
    AGREEING_CLAIMS, KEPT, KEY_OVERHEAD_BYTES, MAX_BYTES_PER_SENDER, full, repeated,
};
use neuron_store::{Claim, KeyClaim, KeyStore};

use super::{PostgresStore, execute, query, query_one, take_turn};
use crate::columns::{json, name};
use crate::{Client, Database, Fault};

const RETRY_EVERY: Duration = Duration::from_millis(250);
const RETRY_FOR: Duration = Duration::from_secs(3600);
const COMPLETE: &str = "
    UPDATE idempotency_keys SET result = $2, bytes = bytes + octet_length($2::text)
    WHERE place = $1 AND result IS NULL";
const RELEASE: &str = "DELETE FROM idempotency_keys WHERE place = $1";
const TURN: &str = "idempotency keys";
/// One claim under a clock that ran ahead must not erase every key, since a retry would run again.
/// It passes over a sender whose turn is taken, and so never waits for one.
const FORGET_EXPIRED: &str = "
    WITH expired AS MATERIALIZED (
        SELECT place, sender FROM idempotency_keys WHERE at <= least($1, (
            SELECT min(at) FROM (SELECT at FROM idempotency_keys ORDER BY place DESC LIMIT $2) AS latest
        ) - $3) ORDER BY at LIMIT 256)
    DELETE FROM idempotency_keys WHERE place = ANY (ARRAY(
        SELECT place FROM expired WHERE pg_try_advisory_xact_lock(hashtext($4), hashtext(sender))))";

#[async_trait]
impl KeyStore for PostgresStore {
    async fn claim(
        &self,
        sender: &str,
        key: &str,
        request: [u8; 32],
        now: Timestamp,
    ) -> Result<Claim> {
        let (sender, key) = (sender.to_owned(), key.to_owned());
        self.database.run(move |client| claim(client, sender, key, request, now)).await
    }

    async fn complete(&self, claim: KeyClaim, result: String) -> Result<()> {
        end_claim(self.database.clone(), claim.0, Some(result.into())).await
    }

    async fn release(&self, claim: KeyClaim) -> Result<()> {
        end_claim(self.database.clone(), claim.0, None).await
    }
}

/// Stores a claim's result, or frees its key. After an outage it is tried again in the background,
/// since that is just when clients repeat their requests.
async fn end_claim(database: Database, place: i64, result: Option<Arc<str>>) -> Result<()> {
    let attempt = move || {
        let result = result.clone();
        database.run(move |client| async move {
            match result.as_deref() {
                Some(result) => execute(&*client, COMPLETE, &[&place, &result]).await.map(drop),
                None => execute(&*client, RELEASE, &[&place]).await.map(drop),
            }
        })
    };
    let is_outage = |ended: &Result<()>| ended.as_ref().is_err_and(|it| it.class == Unavailable);
    let ended = attempt().await;
    if is_outage(&ended) {
        tokio::spawn(tokio::time::timeout(RETRY_FOR, async move {
            while is_outage(&attempt().await) {
                tokio::time::sleep(RETRY_EVERY).await;
            }
        }));
    }
    ended
}

async fn claim(
    mut client: Client,
    sender: String,
    key: String,
    request: [u8; 32],
    now: Timestamp,
) -> Result<Claim, Fault> {
    let (expired, kept) = ((now - KEPT).as_microsecond(), KEPT.as_micros() as i64);
    execute(&*client, FORGET_EXPIRED, &[&expired, &AGREEING_CLAIMS, &kept, &TURN]).await?;

    let (owner, stored_key, request) = (name(&sender), name(&key), request.as_slice());
    let transaction = client.transaction().await?;
    take_turn(&transaction, TURN, &owner).await?;
    let forget = "DELETE FROM idempotency_keys WHERE sender = $1 AND key = $2 AND at <= $3";
    execute(&transaction, forget, &[&owner, &stored_key, &expired]).await?;
    let select = "SELECT request = $3, result IS NOT NULL, result FROM idempotency_keys
                  WHERE sender = $1 AND key = $2";
    let claim = match query(&transaction, select, &[&owner, &stored_key, &request]).await?.first() {
        Some(first) => {
            let result = first.try_get::<_, bool>(1)?.then(|| json(first, 2)).transpose()?;
            repeated(&key, first.try_get(0)?, result)
        }
        None if !make_room(&transaction, &owner, expired).await? => Err(full(&sender)),
        None => {
            let insert = "INSERT INTO idempotency_keys (sender, key, request, at, bytes)
                          VALUES ($1, $2, $3, $4, $5) RETURNING place";
            let at = now.as_microsecond();
            let row = query_one(
                &transaction,
                insert,
                &[&owner, &stored_key, &request, &at, &KEY_OVERHEAD_BYTES],
            )
            .await?;
            Ok(Claim::Fresh(KeyClaim(row.try_get(0)?)))
        }
    };
    transaction.commit().await?;
    Ok(claim?)
}

/// Returns whether the sender has room, if need be after its expired keys are gone.
async fn make_room(
    transaction: &Transaction<'_>,
    sender: &str,
    expired: i64,
) -> Result<bool, Fault> {
    let is_full = "SELECT FROM idempotency_bytes WHERE sender = $1 AND bytes >= $2";
    if query(transaction, is_full, &[&sender, &MAX_BYTES_PER_SENDER]).await?.is_empty() {
        return Ok(true);
    }
    let forget = "DELETE FROM idempotency_keys WHERE place = ANY (ARRAY(
        SELECT place FROM idempotency_keys WHERE sender = $1 AND at <= $2 LIMIT 1024))";
    execute(transaction, forget, &[&sender, &expired]).await?;
    Ok(query(transaction, is_full, &[&sender, &MAX_BYTES_PER_SENDER]).await?.is_empty())
}
