//! Requests and nested calls that go on while their guest does something else.
//!
//! A task has two halves. The guest's half lives in [`Tasks`], and the work in [`Jobs`], which the
//! call polls between the guest's turns. Nothing is spawned, so the work is charged to the call's
//! clocks and ends with the call. A replay has only the guest's half, filled from the tape.

mod call;
mod jobs;
mod request;

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use neuron_core::{Error, ErrorClass, Result};
use tokio::sync::Semaphore;

use self::call::CallTask;
pub(crate) use self::call::{CallEnding, Timing};
pub(crate) use self::jobs::Jobs;
use self::request::RequestTask;
pub(crate) use self::request::{PIECE_BYTES, Streamed};
use crate::quota::{InFlight, MAX_HANDLES, MAX_TASKS, Meter, exceeded};
use crate::state::State;
use crate::tape::{Answer, Request};
use crate::{CtxError, ErrorKind, Reply};

/// The guest's name for a task.
pub(crate) type TaskId = u32;

/// The tasks of one instance.
pub(crate) struct Tasks {
    open: BTreeMap<TaskId, Task>,
    pub(crate) last_id: TaskId,
    pub(crate) jobs: Jobs,
    pub(crate) in_flight: InFlight,
    /// The engine's slots for callees that overlap.
    pub(crate) spare_instances: Option<Arc<Semaphore>>,
    /// How much of streamed request bodies has been kept for the tape.
    taped_upload_bytes: usize,
}

enum Task {
    Request(Box<RequestTask>),
    Call(Box<CallTask>),
}

impl Tasks {
    pub(crate) fn new(meter: Arc<Meter>, in_flight: InFlight) -> Self {
        Self {
            open: BTreeMap::new(),
            last_id: 0,
            jobs: Jobs::new(meter),
            in_flight,
            spare_instances: None,
            taped_upload_bytes: 0,
        }
    }

    fn next_id(&mut self) -> Result<TaskId> {
        let id = self.last_id.checked_add(1).filter(|_| self.open.len() < MAX_TASKS);
        self.last_id = id.ok_or_else(exceeded::tasks)?;
        Ok(self.last_id)
    }

    /// Those of `ids` whose next step would not block.
    fn ready(&mut self, ids: &[TaskId], cx: &mut Context<'_>) -> Vec<TaskId> {
        let is_ready = |id: &TaskId| match self.open.get_mut(id) {
            Some(Task::Request(request)) => request.is_ready(cx),
            Some(Task::Call(call)) => call.is_ready(cx),
            None => true,
        };
        ids.iter().copied().filter(is_ready).collect()
    }
}

impl State {
    /// Waits until one of `ids` is ready or the timeout has passed, and gives those that are ready.
    pub(crate) async fn wait_for_tasks(
        &mut self,
        ids: Vec<TaskId>,
        timeout: Option<Duration>,
    ) -> Result<Vec<TaskId>> {
        if ids.len() > MAX_HANDLES {
            return Err(exceeded::handles());
        }
        if ids.is_empty() && timeout.is_none() {
            return Err(Error::new(ErrorClass::Neuron, "`wait` was given nothing to wait for"));
        }
        if self.deck.is_playing() {
            return self.replay_wait(ids, timeout).await;
        }
        let mut alarm = timeout.map(|delay| self.meter.clock.timer_after(delay));
        let ready = poll_fn(|cx| match self.tasks.ready(&ids, cx) {
            ready if !ready.is_empty() => Poll::Ready(ready),
            none => alarm.as_mut().map_or(Poll::Pending, |at| Pin::new(at).poll(cx).map(|()| none)),
        });
        let ready = ready.await;
        self.deck.keep_exchange(|| (Request::Wait { tasks: ids }, Answer::Ready(ready.clone())));
        Ok(ready)
    }

    /// The recorded call sees its tasks end in the recorded order. So does another version, as
    /// far as it waits for the same ones; beyond that, whatever has an answer is ready at once.
    async fn replay_wait(
        &mut self,
        ids: Vec<TaskId>,
        timeout: Option<Duration>,
    ) -> Result<Vec<TaskId>> {
        // Tokio's cooperative budget must not make a task that has its answer look unready.
        let answered = poll_fn(|cx| Poll::Ready(self.tasks.ready(&ids, cx)));
        let answered = tokio::task::coop::unconstrained(answered).await;
        if let Some(Answer::Ready(mut recorded)) = self.deck.recorded(Request::Wait { tasks: ids })
        {
            if self.deck.is_same_call() {
                return Ok(recorded);
            }
            recorded.retain(|id| answered.contains(id));
            if !recorded.is_empty() {
                return Ok(recorded);
            }
        }
        if answered.is_empty() {
            let timeout = timeout.ok_or_else(never_ended)?;
            let now = Duration::from_nanos(self.deck.elapsed(|| self.meter.elapsed()));
            self.deck.skip_to(now.saturating_add(timeout))?;
        }
        Ok(answered)
    }

    /// Ends a task and forgets it. A callee's ending comes back, for its caller to be charged.
    pub(crate) fn close_task(&mut self, id: TaskId) -> Option<CallEnding> {
        self.tasks.jobs.cancel(id);
        match self.tasks.open.remove(&id)? {
            Task::Request(_) => None,
            Task::Call(call) => Some(call.end(&mut self.deck)),
        }
    }

    /// Cancels what is still in flight as the call ends, and counts what its callees had spent.
    pub(crate) fn close_all_tasks(&mut self) {
        while let Some(&id) = self.tasks.open.keys().next() {
            let Some(CallEnding { usage, .. }) = self.close_task(id) else { continue };
            // The tape of a call that was cut short already holds this fuel.
            if self.deck.cut_short().is_none() {
                self.unsettled.fuel = self.unsettled.fuel.saturating_add(usage.fuel);
            }
            self.written.add(usage.written_bytes.min(self.written.remaining_alone()));
        }
    }
}

/// A guest's mistake in the use of a task.
fn misused<T>(message: impl Into<String>) -> Reply<T> {
    Err(CtxError::new(ErrorKind::Invalid, Error::new(ErrorClass::Neuron, message)))
}

fn never_ended() -> Error {
    Error::not_found("the neuron waits for more of a request or a call than the recorded one got")
        .hint("a replay touches nothing real; record a call of this version with `neuron invoke --record`")
}
