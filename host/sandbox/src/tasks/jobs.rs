//! The work behind a call's tasks, which takes turns with its guest.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Context, Wake, Waker};

use parking_lot::Mutex;

use super::TaskId;
use crate::quota::Meter;

/// Clones share one queue. The guest adds to it and the call polls it, never at the same time.
#[derive(Clone)]
pub(crate) struct Jobs {
    queue: Arc<Mutex<VecDeque<Job>>>,
    meter: Arc<Meter>,
}

struct Job {
    task: TaskId,
    waker: Arc<JobWaker>,
    work: Pin<Box<dyn Future<Output = ()> + Send>>,
}

/// Marks one job as due, and wakes its call.
struct JobWaker {
    is_due: AtomicBool,
    meter: Arc<Meter>,
}

impl Wake for JobWaker {
    fn wake(self: Arc<Self>) {
        self.is_due.store(true, SeqCst);
        self.meter.wake_by_ref();
    }
}

impl Jobs {
    pub(super) fn new(meter: Arc<Meter>) -> Self {
        Self { queue: Arc::default(), meter }
    }

    pub(super) fn add(&self, task: TaskId, work: impl Future<Output = ()> + Send + 'static) {
        let waker = Arc::new(JobWaker { is_due: true.into(), meter: self.meter.clone() });
        self.queue.lock().push_back(Job { task, waker, work: Box::pin(work) });
        self.meter.wake_by_ref();
    }

    pub(super) fn cancel(&self, task: TaskId) {
        self.queue.lock().retain(|job| job.task != task);
    }

    /// Runs `guest`, and the jobs between its turns.
    pub(crate) async fn beside<F: Future>(self, guest: F) -> F::Output {
        let mut guest = pin!(guest);
        poll_fn(|cx| {
            self.advance_one();
            guest.as_mut().poll(cx)
        })
        .await
    }

    /// Polls only the job whose turn it is, so that the meter reads its clocks between any two.
    fn advance_one(&self) {
        let mut queue = self.queue.lock();
        let due = queue.iter().position(|job| job.waker.is_due.swap(false, SeqCst));
        let Some(mut job) = due.and_then(|position| queue.remove(position)) else { return };
        let waker = Waker::from(job.waker.clone());
        if job.work.as_mut().poll(&mut Context::from_waker(&waker)).is_pending() {
            queue.push_back(job);
        }
        if queue.iter().any(|job| job.waker.is_due.load(SeqCst)) {
            self.meter.wake_by_ref();
        }
    }
}
