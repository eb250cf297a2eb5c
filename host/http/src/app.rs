//! What all of a server's requests have in common.

use std::sync::Arc;
use std::time::Duration;

use neuron_core::Context;
use neuron_host::{Answer, CallResult, Caller, Error, ErrorClass, FairPool, Host, Result, Stop};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::metrics::Metrics;
use crate::{Tasks, overloaded};

/// Requests that go on after their client has left.
const MAX_BACKGROUND_JOBS: u64 = 4096;
/// Requests that wait for a proposal to end. Each reads the store several times a second.
const MAX_LONG_POLLS: u64 = 256;
/// Kubernetes gives a probe one second by default.
const READINESS_TIMEOUT: Duration = Duration::from_millis(900);

/// The state of one server. Each of its limits is shared out by sender.
pub struct App {
    host: Host,
    /// How long it waits for a request's headers, or for the next piece of its body.
    pub read_timeout: Duration,
    /// Cancelled when it stops reporting that it is ready. It goes on serving until `stopping`.
    pub draining: CancellationToken,
    /// Cancelled when a shutdown begins. Streams and loops end on it; calls run on.
    pub stopping: CancellationToken,
    /// Cancelled when calls must stop too. A commit that has begun still gives its result.
    pub halted: CancellationToken,
    /// The requests and background jobs in progress.
    pub tasks: Tasks,
    pub(crate) metrics: Metrics,
    pub(crate) connections: Arc<FairPool>,
    pub(crate) long_polls: Arc<FairPool>,
    background_jobs: Arc<FairPool>,
}

impl App {
    /// The senders share `max_connections` between them.
    pub fn new(host: Host, max_connections: u32, read_timeout: Duration) -> Arc<Self> {
        let halted = CancellationToken::new();
        let stopping = halted.child_token();
        Arc::new(Self {
            metrics: Metrics::of(&host),
            host,
            read_timeout,
            draining: stopping.child_token(),
            stopping,
            halted,
            tasks: Tasks::default(),
            connections: FairPool::new(max_connections.into()),
            long_polls: FairPool::new(MAX_LONG_POLLS),
            background_jobs: FairPool::new(MAX_BACKGROUND_JOBS),
        })
    }

    /// What ends the work of this server's callers.
    pub fn stop(&self) -> Stop {
        self.halted.clone().into()
    }

    /// Fails while a load balancer should send its requests to another node.
    pub(crate) async fn check_ready(&self) -> Result<()> {
        let not_ready = |why| Error::new(ErrorClass::Unavailable, why);
        if self.draining.is_cancelled() {
            return Err(not_ready("this server is shutting down"));
        }
        // Anyone may ask, so the cause is not passed on.
        match tokio::time::timeout(READINESS_TIMEOUT, self.host.check_ready()).await {
            Ok(Ok(())) => Ok(()),
            Ok(Err(error)) if error.class != ErrorClass::Unavailable => {
                Err(not_ready("this node is not set up right").hint("run `neuron doctor` on it"))
            }
            _ => Err(not_ready("the database is unavailable")),
        }
    }

    pub(crate) async fn authenticate(&self, bearer: &str, channel: &str) -> Result<Option<Caller>> {
        let caller = self.host.authenticate(bearer, channel).await?;
        Ok(caller.map(|caller| caller.stopped_by(self.stop())))
    }

    /// As [`Caller::answer`], but the approved call runs on if the approver's client leaves: the
    /// requester is waiting for it.
    pub async fn answer(
        &self,
        approver: &Caller,
        id: &str,
        answer: Answer,
    ) -> Result<Option<CallResult>> {
        let (caller, id) = (approver.clone(), id.to_owned());
        self.in_background(approver, async move { caller.answer(&id, answer).await }).await
    }

    /// Awaits `work`, which goes on even if this future is dropped.
    pub(crate) async fn in_background<T: Send + 'static>(
        &self,
        caller: &Caller,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let share = (self.background_jobs.try_take(caller.sender(), 1))
            .ok_or_else(|| overloaded("too many of this sender's requests are in progress"))?;
        let work = Box::pin(work.in_current_span());
        let job = self.tasks.spawn(async move {
            let _share = share;
            work.await
        });
        job.await.host_context(|| "a background task failed")?
    }
}
