//! Wiping a finished instance's slot on another thread, so that its caller need not wait for it.
//!
//! Wasmtime hands a slot out again only once it is wiped, whichever thread does that.

use std::sync::Arc;

use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use wasmtime::Store;

use crate::state::State;

/// Instances that may be waiting to be wiped. Each still holds its slot and its memory.
pub(super) const BACKLOG: u32 = 2;

pub(crate) struct Teardown(Arc<Semaphore>);

impl Teardown {
    pub(super) fn new() -> Self {
        Self(Arc::new(Semaphore::new(BACKLOG as usize)))
    }

    /// Gives up the store's state now. Its instance goes soon, or now if the backlog is full.
    pub(crate) fn defer(&self, mut store: Store<State>) -> State {
        // A call's future may be dropped outside any runtime.
        let (Ok(runtime), Ok(place)) = (Handle::try_current(), self.0.clone().try_acquire_owned())
        else {
            return store.into_data();
        };
        let blank = State::without_ctx(store.data().allowance.clone());
        let state = std::mem::replace(store.data_mut(), blank);
        runtime.spawn_blocking(move || drop((store, place)));
        state
    }
}
