//! Cutting slow work into steps, so that a call can yield its thread and keep its deadline.

use std::io;
use std::time::{Duration, Instant};

use rustix::io::Errno;

const STEP: Duration = Duration::from_millis(1);

/// When the operation in progress has to pause. The default never does.
#[derive(Clone, Copy, Default)]
pub(crate) struct Pace(Option<Instant>);

impl Pace {
    pub fn start(in_steps: bool) -> Self {
        Self(in_steps.then(|| Instant::now() + STEP))
    }

    /// Fails with `EAGAIN` once the step is over. Call it only after making progress that the
    /// next attempt will find, or the operation would never end.
    pub fn check(self) -> io::Result<()> {
        match self.0 {
            Some(end) if Instant::now() >= end => Err(Errno::AGAIN.into()),
            _ => Ok(()),
        }
    }
}
