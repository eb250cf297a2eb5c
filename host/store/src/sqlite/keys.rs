//! Idempotency keys, in `idempotency.sqlite`.

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use neuron_core::{Error, ErrorClass, Json, Result};
use rusqlite::{Connection, OptionalExtension, params};

use super::SqliteStore;
use crate::lazy::{AsJson, At};
use crate::{Claim, KeyClaim, KeyStore};

/// How long a key is remembered.
const KEPT: SignedDuration = SignedDuration::from_hours(24);
/// Other keys are erased only once this many claims agree that their day has passed.
const AGREEING_CLAIMS: i64 = 16;
/// What a key is charged besides its result.
const KEY_OVERHEAD_BYTES: i64 = 512;
/// A sender past this gets no new keys: forgetting old ones early could run a request twice.
const MAX_BYTES_PER_SENDER: i64 = 256 << 20;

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
    let conflict = |what: &str, hint: &str| {
        let message = format!("the idempotency key `{key}` {what}");
        Err(Error::new(ErrorClass::Conflict, message).hint(hint))
    };
    Ok(match earlier {
        Some((other, _)) if other != request => {
            conflict("was used for another request", "use a new key for a new request")
        }
        Some((_, None)) => conflict(
            "belongs to a request that is still running, or was cut off",
            "retry shortly; if this stays, look in the journal before using a new key",
        ),
        Some((_, Some(AsJson(result)))) => Ok(Claim::Done(result)),
        None if bytes_used(connection, sender)? >= MAX_BYTES_PER_SENDER => Err(full(sender)),
        None => {
            let id = connection
                .prepare_cached("INSERT INTO keys VALUES (NULL, ?, ?, ?, ?, ?, NULL)")?
                .insert(params![sender, key, request, At(now), KEY_OVERHEAD_BYTES])?;
            Ok(Claim::Fresh(KeyClaim(id)))
        }
    })
}

/// One claim under a clock that ran ahead must not erase every key, since a retry would run again.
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

fn full(sender: &str) -> Error {
    let message = format!(
        "the results kept for the idempotency keys of `{sender}` fill {} MiB",
        MAX_BYTES_PER_SENDER >> 20
    );
    Error::new(ErrorClass::Overloaded, message)
        .hint("send the request without a key, or wait for old keys to expire")
}
