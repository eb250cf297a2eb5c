//! Idempotency keys, each its sender's own.

use neuron_core::{Context, Error, Result};
use neuron_store::{Claim, KeyClaim};
use serde::Serialize;

use crate::Governance;

const MAX_KEY_BYTES: usize = 255;

impl Governance {
    /// Takes `key` for a request, or gives the result that the same request had under it.
    ///
    /// `request` is all that makes two requests the same. Only a keyed hash of it is stored.
    pub async fn claim_key(&self, sender: &str, key: &str, request: &[u8]) -> Result<Claim> {
        if key.is_empty() || key.len() > MAX_KEY_BYTES {
            let message =
                format!("an idempotency key has 1 to {MAX_KEY_BYTES} bytes, not {}", key.len());
            return Err(Error::usage(message).hint("use a UUID"));
        }
        let request = self.setup.key.mac("idempotent request", request);
        self.store().claim(sender, key, request, self.now()).await
    }

    /// Keeps the result for a day.
    pub async fn complete_key(
        &self,
        claim: KeyClaim,
        result: &(impl Serialize + Sync),
    ) -> Result<()> {
        let result = serde_json::to_string(result).host_context(|| "cannot store the result")?;
        self.store().complete(claim, result).await
    }

    /// Frees the key of a request that did not run.
    pub async fn release_key(&self, claim: KeyClaim) -> Result<()> {
        self.store().release(claim).await
    }
}
