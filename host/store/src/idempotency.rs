//! Idempotency keys: a request that is sent again gets its first result, and does not run again.

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use neuron_core::{Error, ErrorClass, Json, Result};
use rusqlite::{OptionalExtension, Transaction, params};
use serde::Serialize;

use crate::db::Durability;
use crate::lazy::{AsJson, At, LazyDb};

/// How long a key is remembered.
const KEPT: SignedDuration = SignedDuration::from_hours(24);
const MAX_KEY_BYTES: usize = 255;
/// What a key is charged besides its result.
const KEY_OVERHEAD_BYTES: i64 = 512;
/// A sender past this gets no new keys: forgetting old ones early could run a request twice.
const MAX_BYTES_PER_SENDER: i64 = 256 << 20;

const MIGRATIONS: &[&str] = &["
    CREATE TABLE keys (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        sender TEXT NOT NULL,
        key TEXT NOT NULL,
        request BLOB NOT NULL,
        at INTEGER NOT NULL,
        bytes INTEGER NOT NULL,
        result TEXT,
        UNIQUE (sender, key)
    ) STRICT;
    CREATE INDEX keys_by_time ON keys (at);
    CREATE TABLE usage (sender TEXT PRIMARY KEY, bytes INTEGER NOT NULL) STRICT, WITHOUT ROWID;
    CREATE TRIGGER claimed AFTER INSERT ON keys BEGIN
        INSERT INTO usage VALUES (new.sender, new.bytes)
        ON CONFLICT DO UPDATE SET bytes = bytes + new.bytes;
    END;
    CREATE TRIGGER completed AFTER UPDATE ON keys BEGIN
        UPDATE usage SET bytes = bytes + new.bytes - old.bytes WHERE sender = new.sender;
    END;
    CREATE TRIGGER forgotten AFTER DELETE ON keys BEGIN
        UPDATE usage SET bytes = bytes - old.bytes WHERE sender = old.sender;
    END;
"];

/// What a key stands for when it is claimed.
#[derive(Debug)]
pub enum Claim {
    /// It is new: run the request, then complete or release the claim.
    Fresh(KeyClaim),
    /// The same request ran before, with this result.
    Done(Json),
}

/// The right to run a request. If it is just dropped, the key stays taken, as after a crash.
#[derive(Debug)]
#[must_use]
pub struct KeyClaim(i64);

/// Each sender's idempotency keys.
pub struct IdempotencyKeys(LazyDb);

impl IdempotencyKeys {
    /// Names the database, which is created at the first claim.
    pub fn new(path: PathBuf) -> Self {
        Self(LazyDb::new(path, MIGRATIONS, Durability::Crash))
    }

    /// Takes `key` for the request with this hash. Of racing claims, one is fresh.
    pub fn claim(
        &self,
        sender: &str,
        key: &str,
        request: [u8; 32],
        now: Timestamp,
    ) -> Result<Claim> {
        if key.is_empty() || key.len() > MAX_KEY_BYTES {
            let message =
                format!("an idempotency key has 1 to {MAX_KEY_BYTES} bytes, not {}", key.len());
            return Err(Error::usage(message).hint("use a UUID"));
        }
        self.0.write(|transaction| {
            transaction
                .prepare_cached("DELETE FROM keys WHERE at <= ?")?
                .execute([At(now - KEPT)])?;
            let earlier: Option<([u8; 32], Option<AsJson<Json>>)> = transaction
                .prepare_cached("SELECT request, result FROM keys WHERE sender = ? AND key = ?")?
                .query_row([sender, key], |row| Ok((row.get(0)?, row.get(1)?)))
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
                None if bytes_used(transaction, sender)? >= MAX_BYTES_PER_SENDER => {
                    Err(full(sender))
                }
                None => {
                    let id = transaction
                        .prepare_cached("INSERT INTO keys VALUES (NULL, ?, ?, ?, ?, ?, NULL)")?
                        .insert(params![sender, key, request, At(now), KEY_OVERHEAD_BYTES])?;
                    Ok(Claim::Fresh(KeyClaim(id)))
                }
            })
        })?
    }

    /// Stores the result that later claims get.
    pub fn complete(&self, claim: KeyClaim, result: &impl Serialize) -> Result<()> {
        self.0.write(|transaction| {
            transaction
                .prepare_cached(
                    "UPDATE keys SET result = ?2, bytes = bytes + octet_length(?2) WHERE id = ?1",
                )?
                .execute(params![claim.0, AsJson(result)])
                .map(drop)
        })
    }

    /// Frees the key of a request that did not run.
    pub fn release(&self, claim: KeyClaim) -> Result<()> {
        self.0.write(|transaction| {
            transaction.execute("DELETE FROM keys WHERE id = ?", [claim.0]).map(drop)
        })
    }
}

fn bytes_used(transaction: &Transaction<'_>, sender: &str) -> rusqlite::Result<i64> {
    transaction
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
