//! How many proposals are kept, and for how long.

use jiff::SignedDuration;
use neuron_core::{Error, ErrorClass, Result};

use crate::{MAX_PENDING_BYTES, MAX_PENDING_PROPOSALS};

/// How long a closed proposal and its outcome are kept.
pub const CLOSED_KEPT: SignedDuration = SignedDuration::from_hours(24);
/// How many a sender keeps of those that nobody answered, which an agent can make at will.
pub const UNANSWERED_KEPT: i64 = 1000;
/// How many bytes of them.
pub const UNANSWERED_BYTES_KEPT: i64 = 8 << 20;
/// An approved change that has no outcome after this long was cut off by a crash.
pub const COMMIT_GRACE: SignedDuration = SignedDuration::from_hours(1);
/// Money that a yes holds is released after this long, since the code that waited for it is gone.
pub const HOLD_LIFETIME: SignedDuration = SignedDuration::from_mins(10);

/// Refuses one more proposal of a sender who has `count` pending, of `bytes` in all.
pub fn ensure_room(sender: &str, count: i64, bytes: f64) -> Result<()> {
    if count < MAX_PENDING_PROPOSALS.into() && bytes < MAX_PENDING_BYTES as f64 {
        return Ok(());
    }
    let message = format!(
        "`{sender}` has {count} proposals waiting, of {} MiB, and there is no room for more",
        bytes as u64 >> 20
    );
    Err(Error::new(ErrorClass::Overloaded, message).hint("answer them, or wait for them to expire"))
}
