//! The calendar time, which can follow a database, and which tests can move.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use jiff::{SignedDuration, Timestamp};

/// Tells the time for journals, expiry and decay. Quotas use the machine's own clocks.
#[derive(Clone, Default)]
pub struct Clock(Source);

#[derive(Clone, Default)]
enum Source {
    #[default]
    System,
    Manual(Arc<Mutex<Timestamp>>),
    Following(Arc<dyn Fn() -> Timestamp + Send + Sync>),
}

impl Clock {
    /// The machine's clock.
    pub fn system() -> Self {
        Self(Source::System)
    }

    /// A clock that stands still between calls of [`Clock::advance`]. Its clones move with it.
    pub fn manual(start: Timestamp) -> Self {
        Self(Source::Manual(Arc::new(Mutex::new(start))))
    }

    /// A clock that tells what `now` says.
    pub fn following(now: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        Self(Source::Following(Arc::new(now)))
    }

    /// Whether it is the machine's clock.
    pub fn is_system(&self) -> bool {
        matches!(self.0, Source::System)
    }

    /// The current time.
    pub fn now(&self) -> Timestamp {
        match &self.0 {
            Source::System => Timestamp::now(),
            Source::Manual(time) => *time.lock().unwrap_or_else(PoisonError::into_inner),
            Source::Following(now) => now(),
        }
    }

    /// Moves a manual clock.
    ///
    /// # Panics
    /// On any other clock.
    pub fn advance(&self, by: SignedDuration) {
        let Source::Manual(time) = &self.0 else { panic!("only a manual clock can be moved") };
        *time.lock().unwrap_or_else(PoisonError::into_inner) += by;
    }
}

impl fmt::Debug for Clock {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Clock").field(&self.now()).finish()
    }
}
