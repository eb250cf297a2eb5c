//! Idempotency keys: a request that is sent again gets its first result, and does not run again.

use async_trait::async_trait;
use jiff::Timestamp;
use neuron_core::{Json, Result};

/// Keeps each sender's idempotency keys for a day.
#[async_trait]
pub trait KeyStore: Send + Sync {
    /// Takes `key` for the request with this hash. Of racing claims, one is fresh.
    async fn claim(
        &self,
        sender: &str,
        key: &str,
        request: [u8; 32],
        now: Timestamp,
    ) -> Result<Claim>;

    /// Stores the JSON result that later claims get.
    async fn complete(&self, claim: KeyClaim, result: String) -> Result<()>;

    /// Frees the key of a request that did not run.
    async fn release(&self, claim: KeyClaim) -> Result<()>;
}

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
pub struct KeyClaim(pub i64);
