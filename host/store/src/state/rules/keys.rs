//! How long idempotency keys are kept, and what a repeated request gets.

use jiff::SignedDuration;
use neuron_core::{Error, ErrorClass, Json, Result};

use crate::Claim;

/// How long a key is remembered.
pub const KEPT: SignedDuration = SignedDuration::from_hours(24);
/// Other keys are erased only once this many claims agree that they have expired, in case one
/// claim's clock is wrong.
pub const AGREEING_CLAIMS: i64 = 16;
/// What a key is charged besides its result.
pub const KEY_OVERHEAD_BYTES: i64 = 512;
/// A sender past this gets no new keys: forgetting old ones early could run a request twice.
pub const MAX_BYTES_PER_SENDER: i64 = 256 << 20;

/// What a claim of a key that is taken gets. `result` is that of the key's first request.
pub fn repeated(key: &str, is_same_request: bool, result: Option<Json>) -> Result<Claim> {
    let (what, hint) = match result {
        _ if !is_same_request => {
            ("was used for another request", "use a new key for a new request")
        }
        None => (
            "belongs to a request that is still running, or was cut off",
            "retry shortly; if this stays, look in the journal before using a new key",
        ),
        Some(result) => return Ok(Claim::Done(result)),
    };
    Err(Error::new(ErrorClass::Conflict, format!("the idempotency key `{key}` {what}")).hint(hint))
}

/// The error for a sender past [`MAX_BYTES_PER_SENDER`].
pub fn full(sender: &str) -> Error {
    let message = format!(
        "the results kept for the idempotency keys of `{sender}` fill {} MiB",
        MAX_BYTES_PER_SENDER >> 20
    );
    Error::new(ErrorClass::Overloaded, message)
        .hint("send the request without a key, or wait for old keys to expire")
}
