//! The queue of root calls. Nested calls never wait, so they cannot deadlock.

use std::sync::Arc;

use neuron_core::{Error, ErrorClass, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// The right to run one root call and all that it calls. Dropping it lets the next one in.
#[derive(Debug)]
#[must_use = "the call's place is given up when this is dropped"]
pub struct Permit {
    _running: OwnedSemaphorePermit,
}

pub(super) struct Admission {
    running: Arc<Semaphore>,
    waiting: Semaphore,
}

impl Admission {
    pub(super) fn new(running: u32, waiting: u32) -> Self {
        Self {
            running: Arc::new(Semaphore::new(running as usize)),
            waiting: Semaphore::new(waiting as usize),
        }
    }

    pub(super) async fn admit(&self) -> Result<Permit> {
        if let Ok(running) = self.running.clone().try_acquire_owned() {
            return Ok(Permit { _running: running });
        }
        let _place = self.waiting.try_acquire().map_err(|_| overloaded())?;
        let running = self.running.clone().acquire_owned().await;
        Ok(Permit { _running: running.map_err(|_| overloaded())? })
    }
}

pub(crate) fn overloaded() -> Error {
    Error::new(ErrorClass::Overloaded, "the host has no room for another call")
        .hint("try again shortly, with fewer calls at once")
}
