//! Stopping the host's work without losing the result of a change that has begun.
//!
//! Only the work inside [`Stop::guard`] can be stopped. A change is applied outside it, by
//! [`to_the_end`], whose `'static` bound keeps it from borrowing anything that a stop would drop.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use neuron_core::{Context as _, Error, ErrorClass, Result};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

/// Asks a [`Caller`](crate::Caller)'s work to stop. Clones share the request.
///
/// Work that has changed nothing ends as `cancelled`. A commit, an install or an undo that has
/// begun gives its real result. So request the stop, and go on awaiting the work.
#[derive(Clone, Debug, Default)]
pub struct Stop {
    token: CancellationToken,
    took_effect: Arc<AtomicBool>,
}

impl Stop {
    /// Asks for the stop.
    pub fn request(&self) {
        self.token.cancel();
    }

    /// Whether the stop was asked for.
    pub fn is_requested(&self) -> bool {
        self.token.is_cancelled()
    }

    /// Ends once the stop has been asked for.
    pub async fn requested(&self) {
        self.token.cancelled().await;
    }

    /// Whether any work has ended early because of it.
    pub fn took_effect(&self) -> bool {
        self.took_effect.load(Ordering::Relaxed)
    }

    /// Runs `work`, and drops it if the stop is requested first.
    pub async fn guard<T, E: From<Error>>(
        &self,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        tokio::select! {
            biased;
            () = self.token.cancelled() => Err(self.cancelled().into()),
            ended = work => ended,
        }
    }

    /// Awaits `work`, which `inner` can stop, and passes a request for this stop on to `inner`.
    pub(crate) async fn forward_to<T>(&self, inner: &Self, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        tokio::select! {
            biased;
            () = self.token.cancelled() => inner.request(),
            ended = &mut work => return ended,
        }
        let ended = work.await;
        self.took_effect.fetch_or(inner.took_effect(), Ordering::Relaxed);
        ended
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.is_requested() { Err(self.cancelled()) } else { Ok(()) }
    }

    fn cancelled(&self) -> Error {
        self.took_effect.store(true, Ordering::Relaxed);
        Error::new(ErrorClass::Cancelled, "the call was cancelled")
    }
}

/// A stop that is requested when the token is cancelled.
impl From<CancellationToken> for Stop {
    fn from(token: CancellationToken) -> Self {
        Self { token, took_effect: Arc::default() }
    }
}

/// Runs a change in a task of its own, so that it ends even if nobody waits for it.
pub(crate) async fn to_the_end<T: Send + 'static>(
    change: impl Future<Output = T> + Send + 'static,
) -> Result<T> {
    tokio::spawn(change.in_current_span()).await.host_context(|| "a background task failed")
}

/// A future of one of [`Host`](crate::Host)'s methods, which [`run_until`] can stop safely.
#[must_use = "an operation does nothing until it is awaited"]
pub struct Operation<'a, T> {
    work: BoxFuture<'a, T>,
    stop: Stop,
}

impl<'a, T> Operation<'a, T> {
    pub(crate) fn new(stop: Stop, work: impl Future<Output = T> + Send + 'a) -> Self {
        Self { work: Box::pin(work), stop }
    }
}

impl<T> Future for Operation<'_, T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        self.work.as_mut().poll(context)
    }
}

/// Runs `operation` until `stop` ends, and then gives what `stop` gave.
///
/// A commit, an install or an undo that has begun by then is awaited, and its result is given.
pub async fn run_until<T, S>(
    stop: impl Future<Output = S>,
    mut operation: Operation<'_, T>,
) -> Result<T, S> {
    let reason = tokio::select! {
        biased;
        reason = stop => reason,
        ended = &mut operation => return Ok(ended),
    };
    operation.stop.request();
    let ended = (&mut operation).await;
    if operation.stop.took_effect() { Err(reason) } else { Ok(ended) }
}
