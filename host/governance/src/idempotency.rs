//! Idempotency keys, each its sender's own.

use neuron_core::Result;
use neuron_store::{Claim, KeyClaim};
use serde::Serialize;

use crate::Governance;

impl Governance {
    /// Takes `key` for a request, or gives the result that the same request had under it.
    ///
    /// `request` is all that makes two requests the same. Only a keyed hash of it is stored.
    pub fn claim_key(&self, sender: &str, key: &str, request: &[u8]) -> Result<Claim> {
        let request = self.setup.key.mac("idempotent request", request);
        self.idempotency.claim(sender, key, request, self.now())
    }

    /// Keeps the result for a day.
    pub fn complete_key(&self, claim: KeyClaim, result: &impl Serialize) -> Result<()> {
        self.idempotency.complete(claim, result)
    }

    /// Frees the key of a request that did not run.
    pub fn release_key(&self, claim: KeyClaim) -> Result<()> {
        self.idempotency.release(claim)
    }
}
