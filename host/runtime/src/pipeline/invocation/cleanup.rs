//! Removes what a call has staged and does not commit. That can take long, so no async worker does.

use std::sync::Arc;

use neuron_files::Discarded;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

/// If it is dropped, as a cancelled call's is, the removal runs with nobody waiting for it.
#[derive(Default)]
pub(super) struct Cleanup(pub Arc<Discarded>);

impl Cleanup {
    /// Starts to remove what has been discarded so far, if there is anything.
    pub fn start(&self) -> Option<JoinHandle<()>> {
        let files = self.0.take()?;
        // A call's future may be dropped outside any runtime, and then the files go here.
        Some(Handle::try_current().ok()?.spawn_blocking(move || drop(files)))
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        self.start();
    }
}
