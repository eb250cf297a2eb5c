//! Idempotency keys, in `idempotency.sqlite`.

use async_trait::async_trait;
use jiff::Timestamp;
use neuron_core::{Json, Result};
use rusqlite::{Connection, OptionalExtension, params};

use super::SqliteStore;
use crate::lazy::{AsJson, At};
use crate::rules::keys::{
    AGREEING_CLAIMS, KEPT, KEY_OVERHEAD_BYTES, MAX_BYTES_PER_SENDER, full, repeated,
};
use crate::{Claim, KeyClaim, KeyStore};

#[async_trait]
impl KeyStore for SqliteStore {
    async fn claim(
        &self,
        sender: &str,
        key: &str,
        request: [u8; 32],
        now: Timestamp,
    ) -> Result<Claim> {
        let (sender, key) = (sender.to_owned(), key.to_owned());
        self.keys.write(move |connection| claim(connection, &sender, &key, request, now)).await?
    }

    async fn complete(&self, claim: KeyClaim, result: String) -> Result<()> {
        let update = "UPDATE keys SET result = ?2, bytes = bytes + octet_length(?2) WHERE id = ?1";
        let write = self.keys.write(move |connection| {
            connection.prepare_cached(update)?.execute(params![claim.0, result])
        });
        write.await.map(drop)
    }

    async fn release(&self, claim: KeyClaim) -> Result<()> {
        let delete = "DELETE FROM keys WHERE id = ?";
        self.keys.write(move |connection| connection.execute(delete, [claim.0])).await.map(drop)
    }
}

fn claim(
    connection: &Connection,
    sender: &str,
    key: &str,
    request: [u8; 32],
    now: Timestamp,
) -> rusqlite::Result<Result<Claim>> {
    forget_expired(connection, sender, key, now)?;
    let earlier: Option<([u8; 32], Option<AsJson<Json>>)> = connection
        .prepare_cached("SELECT request, result FROM keys WHERE sender = ? AND key = ?")?
        .query_row([sender, key], |row| row.try_into())
        .optional()?;
    Ok(match earlier {
        Some((first, result)) => repeated(key, first == request, result.map(|it| it.0)),
        None if bytes_used(connection, sender)? >= MAX_BYTES_PER_SENDER => Err(full(sender)),
        None => {
            let id = connection
                .prepare_cached("INSERT INTO keys VALUES (NULL, ?, ?, ?, ?, ?, NULL)")?
                .insert(params![sender, key, request, At(now), KEY_OVERHEAD_BYTES])?;
            Ok(Claim::Fresh(KeyClaim(id)))
        }
    })
}

/// Erases expired keys, cautiously. One claim under a clock that ran ahead must not erase every
/// key, since a retry would then run again.
fn forget_expired(
    connection: &Connection,
    sender: &str,
    key: &str,
    now: Timestamp,
) -> rusqlite::Result<()> {
    let (expired, kept) = (At(now - KEPT), KEPT.as_micros() as i64);
    connection
        .prepare_cached(
            "DELETE FROM keys WHERE at <= min(?,
                 (SELECT min(at) FROM (SELECT at FROM keys ORDER BY id DESC LIMIT ?)) - ?)",
        )?
        .execute(params![expired, AGREEING_CLAIMS, kept])?;
    connection
        .prepare_cached("DELETE FROM keys WHERE sender = ? AND key = ? AND at <= ?")?
        .execute(params![sender, key, expired])?;
    if bytes_used(connection, sender)? >= MAX_BYTES_PER_SENDER {
        connection
            .execute("DELETE FROM keys WHERE sender = ? AND at <= ?", params![sender, expired])?;
    }
    Ok(())
}

fn bytes_used(connection: &Connection, sender: &str) -> rusqlite::Result<i64> {
    connection
        .prepare_cached("SELECT coalesce(sum(bytes), 0) FROM usage WHERE sender = ?")?
        .query_row([sender], |row| row.get(0))
}
