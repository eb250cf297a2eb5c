//! The database's time, carried forward by this machine's monotonic clock.

use std::time::Instant;

use jiff::Timestamp;
use parking_lot::RwLock;

/// A time that the database told, and when.
pub(crate) struct DatabaseTime(RwLock<(Timestamp, Instant)>);

impl DatabaseTime {
    /// It tells this machine's time until it is first corrected.
    pub(crate) fn new() -> Self {
        Self(RwLock::new((Timestamp::now(), Instant::now())))
    }

    pub(crate) fn now(&self) -> Timestamp {
        let (told, at) = *self.0.read();
        told + at.elapsed()
    }

    /// Takes in the time that the database gave to a question sent at `asked`. The estimate stays
    /// while it fits that answer, so the network's jitter does not move it back and forth.
    pub(crate) fn correct(&self, told: Timestamp, asked: Instant) {
        let (estimate, answered) = (self.now(), Instant::now());
        let fitted = estimate.clamp(told, told + (answered - asked));
        if fitted != estimate {
            *self.0.write() = (fitted, answered);
        }
    }
}
