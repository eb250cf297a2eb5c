//! The time of one root call and its callees, which stands still while they wait for a person.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::alarm::{Alarm, later};

/// Deadlines, sleeps and the guest's monotonic clock all go by it. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct CallClock(Arc<Mutex<Pauses>>);

#[derive(Debug, Default)]
struct Pauses {
    /// The length of those that have ended.
    total: Duration,
    current_since: Option<Instant>,
    /// The timers that wait for the current pause to end.
    timers: Vec<Waker>,
}

impl Pauses {
    fn now(&self) -> Instant {
        self.current_since.unwrap_or_else(Instant::now) - self.total
    }
}

impl CallClock {
    /// Stops the clock.
    pub fn pause(&self) {
        self.0.lock().current_since.get_or_insert_with(Instant::now);
    }

    /// Lets the clock go on from where it stopped.
    pub fn resume(&self) {
        let mut pauses = self.0.lock();
        let Some(since) = pauses.current_since.take() else { return };
        pauses.total += since.elapsed();
        let timers = std::mem::take(&mut pauses.timers);
        drop(pauses);
        timers.into_iter().for_each(Waker::wake);
    }

    /// How far the clock has fallen behind real time.
    pub fn paused_for(&self) -> Duration {
        let pauses = self.0.lock();
        pauses.total + pauses.current_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.0.lock().current_since.is_some()
    }

    pub(crate) fn now(&self) -> Instant {
        self.0.lock().now()
    }

    pub(crate) fn timer_at(&self, at: Instant) -> Timer {
        Timer { clock: self.clone(), at, alarm: None }
    }

    pub(crate) fn timer_after(&self, delay: Duration) -> Timer {
        self.timer_at(later(self.now(), delay))
    }
}

/// A future that is ready at an instant of a [`CallClock`].
pub(crate) struct Timer {
    clock: CallClock,
    at: Instant,
    /// With the real instant that it is set for.
    alarm: Option<(Instant, Alarm)>,
}

impl Future for Timer {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Self { clock, at, alarm } = self.get_mut();
        let mut pauses = clock.0.lock();
        if pauses.current_since.is_some() {
            if !pauses.timers.iter().any(|known| known.will_wake(cx.waker())) {
                pauses.timers.push(cx.waker().clone());
            }
            return if pauses.now() >= *at { Poll::Ready(()) } else { Poll::Pending };
        }
        let real = later(*at, pauses.total);
        drop(pauses);
        alarm.take_if(|(set_for, _)| *set_for != real);
        Pin::new(&mut alarm.get_or_insert_with(|| (real, Alarm::at(real))).1).poll(cx)
    }
}
