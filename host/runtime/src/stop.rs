//! Stopping the host's work without losing the result of a change that has begun.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};

thread_local! {
    /// Whether the work that this thread is polling waits for a change.
    static IS_CHANGING: Cell<bool> = const { Cell::new(false) };
}

/// Marks the wait for a change that goes on whether or not anyone waits, such as a commit.
pub async fn uninterrupted<T>(change: impl Future<Output = T>) -> T {
    let mut change = pin!(change);
    poll_fn(|context| {
        let polled = change.as_mut().poll(context);
        if polled.is_pending() {
            IS_CHANGING.set(true);
        }
        polled
    })
    .await
}

/// Runs `work` until `stop` ends, and then gives what `stop` gave.
///
/// A commit, an install or an undo that has begun by then is awaited, and its result is given.
pub async fn run_until<T, S>(
    stop: impl Future<Output = S>,
    work: impl Future<Output = T>,
) -> Result<T, S> {
    let (mut stop, work) = (pin!(stop), pin!(work));
    let mut work = Stoppable::new(work);
    poll_fn(|context| {
        // First, so that work which is to stop gets no further turn.
        if work.can_stop()
            && let Poll::Ready(reason) = stop.as_mut().poll(context)
        {
            return Poll::Ready(Err(reason));
        }
        let was_changing = !work.can_stop();
        let polled = Pin::new(&mut work).poll(context);
        if was_changing && polled.is_pending() && work.can_stop() {
            return stop.as_mut().poll(context).map(Err);
        }
        polled.map(Ok)
    })
    .await
}

/// Work that knows whether dropping it would lose the result of a change.
pub struct Stoppable<F> {
    work: F,
    is_changing: bool,
}

impl<F> Stoppable<F> {
    /// Work that has not been polled yet.
    pub fn new(work: F) -> Self {
        Self { work, is_changing: false }
    }

    /// False while it waits for something [`uninterrupted`].
    pub fn can_stop(&self) -> bool {
        !self.is_changing
    }
}

impl<F: Future + Unpin> Future for Stoppable<F> {
    type Output = F::Output;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let outer = IS_CHANGING.replace(false);
        let polled = Pin::new(&mut self.work).poll(context);
        self.is_changing = IS_CHANGING.get();
        IS_CHANGING.set(outer || self.is_changing);
        polled
    }
}
