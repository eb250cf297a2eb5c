//! How much a root call and all its callees may have going on at once.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Requests and nested calls that one instance has started and not closed.
pub const MAX_TASKS: usize = 128;

/// Instances that one root call's overlapping callees may hold together.
pub const MAX_OVERLAPPING_INSTANCES: u32 = 32;

/// Requests in flight. It is no less than [`MAX_TASKS`], so that a guest never waits for itself.
const MAX_REQUESTS: usize = MAX_TASKS;
/// What the host holds of requests that are not yet answered, beyond the start of each.
const MAX_REQUEST_BYTES: usize = 32 << 20;
const UNCOUNTED_REQUEST_BYTES: usize = 128 << 10;

/// Room that is given back when it is dropped.
pub(crate) type Held = Option<OwnedSemaphorePermit>;

#[derive(Clone, Debug)]
pub(crate) struct InFlight {
    requests: Arc<Semaphore>,
    request_bytes: Arc<Semaphore>,
    instances: Arc<Semaphore>,
}

impl InFlight {
    pub(crate) fn new() -> Self {
        Self {
            requests: Arc::new(Semaphore::new(MAX_REQUESTS)),
            request_bytes: Arc::new(Semaphore::new(MAX_REQUEST_BYTES)),
            instances: Arc::new(Semaphore::new(MAX_OVERLAPPING_INSTANCES as usize)),
        }
    }

    /// Waits until there is room for one more request.
    pub(crate) async fn hold_request(&self) -> Held {
        self.requests.clone().acquire_owned().await.ok()
    }

    /// Waits until there is room for the text and body of a request.
    pub(crate) async fn hold_request_bytes(&self, size: usize) -> Held {
        let counted = size.saturating_sub(UNCOUNTED_REQUEST_BYTES).min(MAX_REQUEST_BYTES);
        self.request_bytes.clone().acquire_many_owned(counted as u32).await.ok()
    }

    /// Takes `count` of the engine's `spare` instances, if both it and this call have that many
    /// left. It never waits, so nested calls cannot deadlock.
    pub(crate) fn try_hold_instances(
        &self,
        spare: &Arc<Semaphore>,
        count: u32,
    ) -> Option<[OwnedSemaphorePermit; 2]> {
        let take = |from: &Arc<Semaphore>| from.clone().try_acquire_many_owned(count).ok();
        Some([take(&self.instances)?, take(spare)?])
    }
}
