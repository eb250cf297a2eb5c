//! One piece of the host's work, which Python waits for, hands to the runtime or cancels.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::mem;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use neuron_host::{CallResult, Error, ErrorClass, Stop};
use parking_lot::Mutex;
use pyo3::prelude::*;
use tokio::runtime::Handle;

use crate::result::RawResult;
use crate::runtime;
use crate::tool::{ToolEvents, ToolUse};
use crate::waker::LoopWaker;

/// The jobs that did not end in their first turn, by id.
static UNFINISHED: Mutex<BTreeMap<u64, Weak<Work>>> = Mutex::new(BTreeMap::new());
static NEXT_ID: AtomicU64 = AtomicU64::new(0);

/// Nothing runs until it is polled. Any thread may poll or cancel it.
#[pyclass(frozen, module = "neuron_host._native")]
pub struct Job(Arc<Work>);

struct Work {
    id: u64,
    stop: Stop,
    state: Mutex<State>,
    tool_events: Arc<ToolEvents>,
}

enum State {
    /// The waker is that of the latest poll.
    Running(BoxFuture<'static, RawResult>, Option<Waker>),
    /// Kept, since a signal can make Python lose the result that it was just given.
    Finished(RawResult),
}

impl Job {
    /// A job whose result is that of `future`, which `stop` must be able to end.
    pub fn new(stop: Stop, future: impl Future<Output = CallResult> + Send + 'static) -> Self {
        let guarded = AssertUnwindSafe(future).catch_unwind().map(|result| {
            result.map_or_else(|_| Error::host("the host panicked").into(), RawResult::from)
        });
        Self(Arc::new(Work {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            state: Mutex::new(State::Running(guarded.boxed(), None)),
            stop,
            tool_events: Arc::default(),
        }))
    }

    /// Does `step` without the GIL, and gives the result if there is one by then.
    fn advance(&self, py: Python<'_>, step: impl FnOnce(&Handle) + Send) -> Option<RawResult> {
        let runtime = match runtime::handle() {
            Ok(runtime) => runtime,
            Err(error) => return Some(error.into()),
        };
        py.detach(|| {
            step(runtime);
            self.0.collect()
        })
    }
}

#[pymethods]
impl Job {
    /// How a `LoopWaker` names it.
    #[getter]
    fn id(&self) -> u64 {
        self.0.id
    }

    /// Gives it one turn on this thread, which is all that a short call needs.
    fn poll(&self, py: Python<'_>) -> Option<RawResult> {
        self.advance(py, |runtime| {
            let _inside = runtime.enter();
            let _ = self.0.poll(&mut Context::from_waker(Waker::noop()));
        })
    }

    /// Runs it on this thread until it ends, has a tool event, or has had `milliseconds`.
    fn wait(&self, py: Python<'_>, milliseconds: Option<u64>) -> Option<RawResult> {
        let news = poll_fn(|cx| match self.0.poll(cx) {
            Poll::Pending if self.0.tool_events.is_empty() => Poll::Pending,
            _ => Poll::Ready(()),
        });
        self.advance(py, |runtime| match milliseconds.map(Duration::from_millis) {
            Some(most) => {
                runtime.block_on(async { tokio::time::timeout(most, news).await.unwrap_or(()) })
            }
            None => runtime.block_on(news),
        })
    }

    /// Leaves it to the runtime's threads, which wake the event loop at each tool event and at the end.
    fn spawn(&self, waker: &LoopWaker) {
        let Ok(runtime) = runtime::handle() else { return };
        let (work, handle) = (self.0.clone(), waker.handle());
        runtime.spawn(poll_fn(move |cx| {
            let polled = work.poll(cx);
            if polled.is_ready() || !work.tool_events.is_empty() {
                handle.wake(work.id);
            }
            polled
        }));
    }

    /// The result of a job that was spawned, if it has ended.
    fn collect(&self, py: Python<'_>) -> Option<RawResult> {
        self.advance(py, |_| ())
    }

    /// What has happened since the last look: a tool is wanted, or, for `None`, no longer is.
    fn tool_events(&self) -> Vec<Option<ToolUse>> {
        self.0.tool_events.take()
    }

    /// Stops it, unless it has ended. A guest's journal row, and a change that has begun, are
    /// written before this returns.
    fn cancel(&self, py: Python<'_>) {
        if !runtime::is_inherited() {
            py.detach(|| self.0.cancel());
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if runtime::is_inherited() {
            mem::forget(self.0.clone());
        } else {
            self.0.cancel();
        }
    }
}

impl Work {
    fn poll(self: &Arc<Self>, cx: &mut Context<'_>) -> Poll<()> {
        let state = &mut *self.state.lock();
        let State::Running(future, waker) = state else { return Poll::Ready(()) };
        let polled = self.tool_events.hearing(|| future.poll_unpin(cx));
        let Poll::Ready(result) = polled else {
            if waker.replace(cx.waker().clone()).is_none() {
                UNFINISHED.lock().insert(self.id, Arc::downgrade(self));
            }
            return Poll::Pending;
        };
        if waker.is_some() {
            UNFINISHED.lock().remove(&self.id);
        }
        *state = State::Finished(result);
        Poll::Ready(())
    }

    fn collect(&self) -> Option<RawResult> {
        match &*self.state.lock() {
            State::Running(..) => None,
            State::Finished(result) => Some(result.clone()),
        }
    }

    fn cancel(self: &Arc<Self>) {
        let _inside = runtime::handle().map(Handle::enter);
        loop {
            let mut state = self.state.lock();
            let waker = match &*state {
                State::Finished(_) => return,
                State::Running(_, Some(waker)) => waker.clone(),
                State::Running(_, None) => {
                    let never_started = Error::new(ErrorClass::Cancelled, "the call was cancelled");
                    *state = State::Finished(never_started.into());
                    return;
                }
            };
            drop(state);
            self.stop.request();
            // Whoever polled last may be polling still, so its waker stays.
            if self.poll(&mut Context::from_waker(&waker)).is_ready() {
                return waker.wake();
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

/// Stops every job in flight, so that each has its journal row before the interpreter exits.
#[pyfunction]
pub fn cancel_all(py: Python<'_>) {
    if !runtime::is_inherited() {
        py.detach(|| {
            let unfinished = mem::take(&mut *UNFINISHED.lock());
            unfinished.values().filter_map(Weak::upgrade).for_each(|work| work.cancel());
        });
    }
}
