//! Counts work in progress, so that a shutdown can wait for it.

use tokio::sync::watch;

/// Some work in progress. Clones count together.
#[derive(Clone, Default)]
pub struct Tasks(watch::Sender<()>);

/// Counts as work in progress until its last clone is dropped.
#[derive(Clone)]
pub struct Running {
    _receiver: watch::Receiver<()>,
}

impl Tasks {
    /// Counts one more piece of work.
    pub fn begin(&self) -> Running {
        Running { _receiver: self.0.subscribe() }
    }

    /// Runs `work` in a task of its own, and counts it until it ends.
    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> tokio::task::JoinHandle<T> {
        let running = self.begin();
        tokio::spawn(async move {
            let _running = running;
            work.await
        })
    }

    /// Waits until nothing is in progress.
    pub async fn idle(&self) {
        self.0.closed().await;
    }
}
