//! Precise sleeps. Tokio's timer rounds up twice to a millisecond, and a busy runtime serves it
//! late; one thread on a condition variable is some twenty times more precise.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

/// How long the thread outlives its last alarm.
const LINGER: Duration = Duration::from_secs(5);

static QUEUE: Mutex<Queue> =
    Mutex::new(Queue { due: BTreeMap::new(), issued: 0, ringer: None, next_wake: None });
static CHANGED: Condvar = Condvar::new();

struct Queue {
    due: BTreeMap<(Instant, u64), Waker>,
    issued: u64,
    /// The process in which the thread runs: a forked child has to start its own.
    ringer: Option<u32>,
    /// When the thread will look again without being told.
    next_wake: Option<Instant>,
}

/// A future that is ready at an instant. It costs nothing until it is polled.
pub(crate) struct Alarm {
    at: Instant,
    id: Option<u64>,
}

impl Alarm {
    pub(crate) fn at(at: Instant) -> Self {
        Self { at, id: None }
    }

    pub(crate) fn after(delay: Duration) -> Self {
        Self::at(later(Instant::now(), delay))
    }
}

/// `start + delay`, where a delay too long to represent is as good as never.
pub(crate) fn later(start: Instant, delay: Duration) -> Instant {
    const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);
    start + delay.min(CENTURY)
}

impl Future for Alarm {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        if Instant::now() >= self.at {
            return Poll::Ready(());
        }
        let mut queue = QUEUE.lock();
        queue.issued += 1;
        let id = *self.id.get_or_insert(queue.issued);
        queue.due.insert((self.at, id), cx.waker().clone());

        let process = Some(std::process::id());
        if queue.ringer != process {
            let thread = std::thread::Builder::new().name("neuron-alarm".into());
            match thread.spawn(ring) {
                Ok(_) => queue.ringer = process,
                // Polling again is wasteful, but keeps the deadline.
                Err(_) => cx.waker().wake_by_ref(),
            }
        } else if queue.next_wake.is_some_and(|wake| self.at < wake) {
            CHANGED.notify_one();
        }
        Poll::Pending
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        if let Some(id) = self.id {
            // Bound, so that the waker is dropped after the lock is released.
            let _waker = QUEUE.lock().due.remove(&(self.at, id));
        }
    }
}

fn ring() {
    let mut queue = QUEUE.lock();
    let mut lingered = false;
    loop {
        let now = Instant::now();
        let wake = match queue.due.first_entry() {
            Some(first) if first.key().0 <= now => {
                let waker = first.remove();
                MutexGuard::unlocked(&mut queue, || waker.wake());
                lingered = false;
                continue;
            }
            Some(first) => first.key().0,
            None if lingered => break,
            None => now + LINGER,
        };
        queue.next_wake = Some(wake);
        let idle = queue.due.is_empty();
        lingered = CHANGED.wait_until(&mut queue, wake).timed_out() && idle;
    }
    queue.ringer = None;
}
