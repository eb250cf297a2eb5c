//! Idempotency keys: a request that is sent again gets its first result, and does not run again.

use neuron_core::{ErrorClass, Json, Result, Role};
use neuron_governance::Claim;
use serde_json::json;

use super::Caller;
use crate::CallResult;

/// The answer to a request that has an idempotency key.
pub enum Idempotent {
    /// The request ran now.
    Fresh(Box<CallResult>),
    /// The result that the same request had before.
    Replayed(Json),
}

impl Caller {
    /// Anyone: awaits `work`, unless this sender has made the same request under `key` today.
    ///
    /// Two requests are the same if they have the same `target`, such as a URL, and `body`.
    pub async fn idempotent(
        &self,
        key: &str,
        target: &str,
        body: &[u8],
        work: impl Future<Output = CallResult>,
    ) -> Result<Idempotent> {
        self.authorize(Role::Agent).await?;
        let governance = &self.host.0.governance;
        // Include the role and the level, so that no token gets a result made for a stronger one.
        let context = json!([self.actor().role, self.identity.autonomy, target]).to_string();
        let request = [context.as_bytes(), body].concat();
        let claim = match governance.claim_key(self.sender(), key, &request).await? {
            Claim::Done(result) => return Ok(Idempotent::Replayed(result)),
            Claim::Fresh(claim) => claim,
        };
        drop(request);
        let result = work.await;
        // Free the key only after a refusal. After a fault of the host's own, nobody knows how far
        // the request got.
        let was_refused =
            result.error.as_ref().is_some_and(|error| error.class != ErrorClass::Host);
        let kept = match was_refused && !result.has_run {
            true => governance.release_key(claim).await,
            false => governance.complete_key(claim, &result).await,
        };
        if let Err(error) = kept {
            tracing::warn!(%error, "an idempotency key stays taken, without its result");
        }
        Ok(Idempotent::Fresh(Box::new(result)))
    }
}
