//! The calendar time, which tests can move.

use std::sync::{Arc, Mutex, PoisonError};

use jiff::{SignedDuration, Timestamp};

/// Tells the time for journals, expiry and decay. Quotas use the machine's own clocks.
#[derive(Clone, Debug, Default)]
pub struct Clock(Option<Arc<Mutex<Timestamp>>>);

impl Clock {
    /// The machine's clock.
    pub fn system() -> Self {
        Self(None)
    }

    /// A clock that stands still between calls of [`Clock::advance`]. Its clones move with it.
    pub fn manual(start: Timestamp) -> Self {
        Self(Some(Arc::new(Mutex::new(start))))
    }

    /// The current time.
    pub fn now(&self) -> Timestamp {
        match &self.0 {
            Some(time) => *time.lock().unwrap_or_else(PoisonError::into_inner),
            None => Timestamp::now(),
        }
    }

    /// Moves a manual clock.
    ///
    /// # Panics
    /// On the system clock.
    pub fn advance(&self, by: SignedDuration) {
        let time = self.0.as_ref().expect("only a manual clock can be moved");
        *time.lock().unwrap_or_else(PoisonError::into_inner) += by;
    }
}
