//! Wall time, CPU time, and taking turns with other tasks.
//!
//! A guest pauses every [`FUEL_BETWEEN_CHECKS`] and in every host function (a "checkpoint"). Mostly
//! the meter reads the clock and resumes it at once. When its slice is over, the task yields to the
//! executor. The meter is the guest's waker: left to wake the task itself, a spinning guest would
//! be rescheduled ahead of the executor's timers and sockets, dozens of slices in a row.

use std::future::poll_fn;
use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use neuron_core::{Error, Result};
use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};

use super::{Allowance, exceeded};
use crate::CallClock;
use crate::alarm::later;
use crate::engine::signals;

/// About 20 µs of compiled code.
pub(crate) const FUEL_BETWEEN_CHECKS: u64 = 250_000;
/// For a guest that starts with much untouched memory, where a few units can buy a page fault.
pub(crate) const FUEL_BETWEEN_FREQUENT_CHECKS: u64 = 10_000;

/// Longer than the rest, so that a short call ends in one turn however busy the host is.
const FIRST_SLICE: Duration = Duration::from_micros(500);
const SLICE: Duration = Duration::from_micros(80);
/// Many busy guests get shorter slices, so that each other task waits about this long for a turn.
const ROUND: Duration = Duration::from_micros(600);
const SHORTEST_SLICE: Duration = Duration::from_micros(10);
/// A yield this short shows that nothing else wants the thread, so the next slice is long again.
const IDLE_YIELD: Duration = Duration::from_micros(20);

/// A turn this short is charged its wall time, which is close enough and needs no system call.
const BRIEF_TURN: Duration = Duration::from_micros(25);

/// An idle processor takes about this long to wake, so a waiting call is roused that much ahead
/// of its deadline and polls for the rest.
const WAKE_AHEAD: Duration = Duration::from_micros(400);

tokio::task_local! {
    /// Set while a call that is out of time polls its guest once more, so that its callees end
    /// with the same error instead of being dropped as if cancelled.
    static CALLER_ENDED: Error;
}

/// The clocks of one call.
pub(crate) struct Meter {
    /// What `started` and `deadline` go by.
    pub(crate) clock: CallClock,
    started: Instant,
    deadline: Instant,
    cpu_limit: Duration,
    turn: Mutex<Turn>,
}

/// One stretch of running on a thread, between two yields.
struct Turn {
    began: Instant,
    ends: Instant,
    /// The thread's CPU clock when the turn began; none between turns.
    thread_cpu: Option<Duration>,
    /// CPU time of earlier turns.
    spent: Duration,
    /// The task, while the guest waits for something.
    parked: Option<Waker>,
    woken: bool,
    /// Whether the guest has ever started a callee.
    has_called: bool,
}

/// Why a turn ended, other than to wait.
enum Pause<T> {
    Over(Result<T>),
    Yield,
}

impl Meter {
    pub(crate) fn start(allowance: &Allowance) -> Arc<Self> {
        let started = allowance.clock.now();
        let own = later(started, allowance.wall_time);
        Arc::new(Self {
            clock: allowance.clock.clone(),
            started,
            deadline: allowance.not_after.map_or(own, |callers| own.min(callers)),
            cpu_limit: allowance.cpu_time,
            turn: Mutex::new(Turn {
                began: started,
                ends: started,
                thread_cpu: None,
                spent: Duration::ZERO,
                parked: None,
                woken: false,
                has_called: false,
            }),
        })
    }

    pub(crate) fn deadline(&self) -> Instant {
        self.deadline
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.clock.now() - self.started
    }

    pub(crate) fn cpu_used(&self) -> Duration {
        self.turn.lock().cpu_used()
    }

    pub(crate) fn cpu_remaining(&self) -> Duration {
        self.cpu_limit.saturating_sub(self.cpu_used())
    }

    /// Counts CPU time that another thread spent on this call.
    pub(crate) fn charge_cpu(&self, spent: Duration) {
        self.turn.lock().spent += spent;
    }

    /// Notes that the call may have callees to end when its time is up.
    pub(crate) fn note_callee(&self) {
        self.turn.lock().has_called = true;
    }

    /// Fails if time is up, and lets other tasks run if the slice is over.
    pub(crate) async fn checkpoint(&self) -> Result<()> {
        let mut yielded = false;
        poll_fn(|cx| {
            if !self.slice_is_over()? || mem::replace(&mut yielded, true) {
                return Poll::Ready(Ok(()));
            }
            cx.waker().wake_by_ref();
            Poll::Pending
        })
        .await
    }

    /// Polls `guest` until it is done or its time is up.
    pub(crate) async fn drive<F: Future>(
        self: Arc<Self>,
        mut guest: Pin<&mut F>,
    ) -> Result<F::Output> {
        let waker = Waker::from(self.clone());
        let mut deadline =
            self.clock.timer_at(self.deadline.checked_sub(WAKE_AHEAD).unwrap_or(self.deadline));
        let (mut slice, mut share) = (FIRST_SLICE, SLICE);
        loop {
            let pause = poll_fn(|cx| {
                self.begin_turn(mem::replace(&mut slice, SLICE));
                let pause = self.take_turn(guest.as_mut(), &waker, cx.waker());
                self.end_turn();
                match pause {
                    Poll::Pending => match Pin::new(&mut deadline).poll(cx) {
                        Poll::Ready(()) if !self.clock.is_paused() => Poll::Ready(Pause::Yield),
                        _ => Poll::Pending,
                    },
                    ready => ready,
                }
            });
            match pause.await {
                Pause::Over(result) => return result,
                Pause::Yield => {
                    let yielded = Instant::now();
                    tokio::task::yield_now().await;
                    let waited = yielded.elapsed();
                    if waited < IDLE_YIELD {
                        slice = FIRST_SLICE;
                    } else {
                        share = share.mul_f64(ROUND.div_duration_f64(waited));
                        share = share.clamp(SHORTEST_SLICE, SLICE);
                        slice = share;
                    }
                }
            }
        }
    }

    fn take_turn<F: Future>(
        &self,
        mut guest: Pin<&mut F>,
        own: &Waker,
        task: &Waker,
    ) -> Poll<Pause<F::Output>> {
        let mut resume = || guest.as_mut().poll(&mut Context::from_waker(own));
        loop {
            let polled = resume();
            let checked =
                CALLER_ENDED.try_with(Error::clone).map_or_else(|_| self.slice_is_over(), Err);
            let slice_is_over = match (checked, polled) {
                (checked, Poll::Ready(output)) => {
                    return Poll::Ready(Pause::Over(checked.map(|_| output)));
                }
                (Err(error), Poll::Pending) => {
                    // Poll once more only if there may be callees to end, since polling also runs
                    // the guest up to its next check, which delays the stop.
                    let has_called = self.turn.lock().has_called;
                    if has_called {
                        drop(CALLER_ENDED.sync_scope(error.clone(), resume));
                    }
                    return Poll::Ready(Pause::Over(Err(error)));
                }
                (Ok(over), Poll::Pending) => over,
            };
            let mut turn = self.turn.lock();
            if !mem::take(&mut turn.woken) {
                turn.parked = Some(task.clone());
                return Poll::Pending;
            }
            if slice_is_over {
                return Poll::Ready(Pause::Yield);
            }
        }
    }

    fn slice_is_over(&self) -> Result<bool> {
        let now = Instant::now();
        // The call's clock is never ahead of real time.
        if now >= self.deadline && self.clock.now() >= self.deadline {
            return Err(exceeded::wall_time(self.deadline - self.started));
        }
        let turn = self.turn.lock();
        // The CPU clock is a system call, and cannot have run ahead of the wall clock.
        if turn.spent + (now - turn.began) >= self.cpu_limit && turn.cpu_used() >= self.cpu_limit {
            return Err(exceeded::cpu_time(self.cpu_limit));
        }
        Ok(now >= turn.ends)
    }

    fn begin_turn(&self, slice: Duration) {
        signals::reclaim();
        let mut turn = self.turn.lock();
        turn.began = Instant::now();
        turn.ends = turn.began + slice;
        turn.thread_cpu = Some(thread_cpu());
        turn.parked = None;
        turn.woken = false;
    }

    fn end_turn(&self) {
        let mut turn = self.turn.lock();
        turn.spent = turn.cpu_used();
        turn.thread_cpu = None;
    }
}

impl Wake for Meter {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let mut turn = self.turn.lock();
        turn.woken = true;
        let parked = turn.parked.take();
        drop(turn);
        if let Some(task) = parked {
            task.wake();
        }
    }
}

impl Turn {
    fn cpu_used(&self) -> Duration {
        let this_turn = self.thread_cpu.map(|then| match self.began.elapsed() {
            brief if brief < BRIEF_TURN => brief,
            _ => thread_cpu().saturating_sub(then),
        });
        self.spent + this_turn.unwrap_or_default()
    }
}

pub(crate) fn thread_cpu() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default()
}
