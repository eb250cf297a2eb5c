//! What all of a server's requests and background tasks have in common.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use neuron_host::governance::{Progress, TokenInfo};
use neuron_host::{
    Answer, CallOptions, CallResult, Error, ErrorClass, Host, Result, run_until, uninterrupted,
};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::metrics::Metrics;
use crate::ServeOptions;

/// Work that waits on the disk, or that goes on after its client has left.
const MAX_JOBS: usize = 4096;

pub(crate) struct Shared {
    pub host: Host,
    pub address: SocketAddr,
    pub options: ServeOptions,
    pub metrics: Arc<Metrics>,
    /// Cancelled when a shutdown begins. Streams and loops end on it; calls run on.
    pub stopping: CancellationToken,
    /// Cancelled when the grace is over.
    halted: CancellationToken,
    /// Each task holds a receiver.
    tasks: watch::Sender<()>,
    jobs: Arc<Semaphore>,
}

impl Shared {
    pub(super) fn new(host: Host, address: SocketAddr, options: ServeOptions) -> Self {
        let halted = CancellationToken::new();
        Self {
            metrics: Metrics::of(&host),
            host,
            address,
            options,
            stopping: halted.child_token(),
            halted,
            tasks: watch::Sender::new(()),
            jobs: Arc::new(Semaphore::new(MAX_JOBS)),
        }
    }

    /// How to reach the server from this machine.
    pub fn url(&self) -> String {
        let mut address = self.address;
        match address {
            _ if !address.ip().is_unspecified() => {}
            SocketAddr::V4(_) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            SocketAddr::V6(_) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        }
        format!("http://{address}")
    }

    /// A call as this token makes it.
    pub fn call_options(&self, token: &TokenInfo) -> CallOptions {
        CallOptions {
            autonomy: token.autonomy,
            cwd: Some(self.host.workspace().files().to_owned()),
            ..CallOptions::sent_by(&token.sender)
        }
    }

    /// Starts a task that a shutdown waits for, and ends once the grace is over, unless it is committing.
    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<Option<T>> {
        let (running, halted) = (self.tasks.subscribe(), self.halted.child_token());
        tokio::spawn(async move {
            let output = run_until(halted.cancelled(), work).await.ok();
            drop(running);
            output
        })
    }

    /// Sees `work` through, even if the client that asked for it leaves.
    pub async fn finish<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let job = self.job()?;
        let task = self.spawn(async move {
            let _job = job;
            work.await
        });
        // The task stops by itself, and its client is to hear how.
        match uninterrupted(task).await {
            Ok(Some(result)) => result,
            Ok(None) => Err(Error::new(ErrorClass::Cancelled, "the server shut down")),
            Err(_) => Err(Error::host("a background task failed")),
        }
    }

    /// As [`Host::blocking`], with a bound on the queue.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Host) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let job = self.job()?;
        let work = move |host: &Host| {
            let _job = job;
            work(host)
        };
        self.host.blocking(work).await
    }

    /// As [`Host::answer`], but a yes holds although its channel closes: the requester is waiting.
    pub async fn answer(
        &self,
        id: &str,
        sender: &str,
        answer: Answer,
        channel: &'static str,
    ) -> Result<Option<CallResult>> {
        let (host, id, sender) = (self.host.clone(), id.to_owned(), sender.to_owned());
        self.finish(async move { host.answer(&id, &sender, answer, channel).await }).await
    }

    /// What became of one of this sender's proposals.
    pub async fn progress(&self, id: &str, sender: &str) -> Result<Progress> {
        let (id, sender) = (id.to_owned(), sender.to_owned());
        self.blocking(move |host| host.governance().progress(&id, &sender)).await
    }

    fn job(&self) -> Result<OwnedSemaphorePermit> {
        self.jobs.clone().try_acquire_owned().map_err(|_| overloaded("too much work is waiting"))
    }

    pub(super) fn halt_on_drop(&self) -> DropGuard {
        self.halted.clone().drop_guard()
    }

    pub(super) async fn stop(&self) {
        self.stopping.cancel();
        if tokio::time::timeout(self.options.shutdown_grace, self.tasks.closed()).await.is_err() {
            tracing::warn!("cancelling the calls that are still running");
            self.halted.cancel();
            self.tasks.closed().await;
        }
    }
}

pub(crate) fn overloaded(why: &str) -> Error {
    Error::new(ErrorClass::Overloaded, why).hint("try again in a moment")
}
