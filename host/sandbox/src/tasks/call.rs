//! A nested call as a task.
//!
//! A callee overlaps with its caller only if the two share nothing whose order matters, and there
//! is room. Any other callee runs to its end as it is started, which is always possible.

use std::future::poll_fn;
use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll};

use neuron_core::Result;
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use super::{Task, TaskId, misused, never_ended};
use crate::quota::Charge;
use crate::services::unavailable;
use crate::state::State;
use crate::tape::{Answer, Begun, Called, Deck, Request, Slot};
use crate::{Allowance, Callee, Fork, Log, Reply, Usage};

/// Whether a callee may overlap with its caller.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Timing {
    InOrder,
    Overlapping,
}

pub(super) struct CallTask {
    ending: CallEnding,
    /// Where the ending will come from, while the callee runs.
    running: Option<oneshot::Receiver<Report>>,
    slot: Slot,
    /// What the callee left behind counts against its caller's quotas until the task is closed.
    _charges: Option<Charges>,
}

/// How a callee ended, and what its caller has not yet been charged for.
#[derive(Default)]
pub(crate) struct CallEnding {
    pub(crate) name: String,
    /// None if the callee was cancelled.
    pub(crate) reply: Option<Reply<String>>,
    pub(crate) usage: Usage,
    pub(crate) logs: Vec<Log>,
}

struct Charges {
    memory: Charge,
    written: Charge,
}

type Report = (CallEnding, Charges);

/// Reports an overlapping callee however it ends, also when it is dropped.
struct Reporter {
    ending: CallEnding,
    to: Option<(oneshot::Sender<Report>, Charges)>,
}

impl Drop for Reporter {
    fn drop(&mut self) {
        let Some((task, mut charges)) = self.to.take() else { return };
        let ending = mem::take(&mut self.ending);
        let value = ending.reply.iter().flatten().map(String::len);
        let kept: usize = value.chain(ending.logs.iter().map(|log| log.message.len())).sum();
        charges.memory.release(u64::MAX);
        charges.memory.add(kept as u64);
        charges.written.add(ending.usage.written_bytes);
        drop(task.send((ending, charges)));
    }
}

impl CallTask {
    fn new(name: String) -> Self {
        let ending = CallEnding { name, ..CallEnding::default() };
        Self { ending, running: None, slot: Slot::default(), _charges: None }
    }

    pub(super) fn is_ready(&mut self, cx: &mut Context<'_>) -> bool {
        self.poll_end(cx).is_ready() && self.ending.reply.is_some()
    }

    fn poll_end(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let Some(running) = &mut self.running else { return Poll::Ready(()) };
        Pin::new(running).poll(cx).map(|report| self.receive(report.ok()))
    }

    fn receive(&mut self, report: Option<Report>) {
        self.running = None;
        if let Some((ending, charges)) = report {
            self.ending = CallEnding { name: mem::take(&mut self.ending.name), ..ending };
            self._charges = Some(charges);
        }
    }

    /// The job has ended or has been dropped, so its report is there if it ever began.
    pub(super) fn end(mut self, deck: &mut Deck) -> CallEnding {
        let report = self.running.as_mut().and_then(|running| running.try_recv().ok());
        self.receive(report);
        deck.fill(self.slot, || self.ending.to_answer(Timing::Overlapping));
        self.ending
    }
}

impl CallEnding {
    fn to_answer(&self, timing: Timing) -> Answer {
        let (usage, overlapped) = (self.usage, timing == Timing::Overlapping);
        match self.reply.clone() {
            Some(reply) => {
                Answer::Called(Called { reply, usage, logs: self.logs.clone(), overlapped })
            }
            None => Answer::Abandoned(usage),
        }
    }
}

impl State {
    /// Starts a callee. If it did not overlap, it has ended, and the caller is to be charged at
    /// once for the ending that comes back.
    pub(crate) async fn start_call(
        &mut self,
        name: String,
        input: String,
        allowance: Allowance,
        timing: Timing,
    ) -> Result<(TaskId, Option<CallEnding>)> {
        let id = self.tasks.next_id()?;
        let asked = self.deck.note(|| Request::Call { name: name.clone(), input: input.clone() });
        let mut task = CallTask::new(name.clone());
        let ended = match self.deck.begin(asked)? {
            Begun::Replayed(Answer::Called(Called { reply, usage, logs, overlapped })) => {
                task.ending = CallEnding { name, reply: Some(reply), usage, logs };
                !overlapped
            }
            Begun::Replayed(Answer::Abandoned(usage)) => {
                task.ending.usage = usage;
                false
            }
            Begun::Replayed(_) => return Err(never_ended()),
            Begun::Live(slot) => match self.room_to_overlap(&name, &input, timing) {
                Some(room) => {
                    task.running = Some(self.overlap(id, name, input, allowance, room));
                    task.slot = slot;
                    false
                }
                None => {
                    task.ending = self.call_in_order(name, &input, allowance).await;
                    self.deck.fill(slot, || task.ending.to_answer(Timing::InOrder));
                    true
                }
            },
        };
        let due = ended.then(|| self.take_costs(&mut task));
        self.tasks.open.insert(id, Task::Call(Box::new(task)));
        Ok((id, due))
    }

    /// Waits until a callee has ended. An error is the guest's: the task is no call.
    pub(crate) async fn wait_for_call(&mut self, id: TaskId) -> Result<Reply<()>> {
        let Some(Task::Call(task)) = self.tasks.open.get_mut(&id) else {
            return Ok(misused(format!("task {id} is not an open call")));
        };
        poll_fn(|cx| task.poll_end(cx)).await;
        task.ending.reply.as_ref().map(|_| Ok(())).ok_or_else(never_ended)
    }

    /// Leaves the task only its reply, which counts as the caller's memory until it is fetched.
    fn take_costs(&self, task: &mut CallTask) -> CallEnding {
        let CallEnding { name, reply, usage, logs } = &mut task.ending;
        let mut charges = self.charges();
        charges.memory.add(reply.iter().flatten().map(String::len).sum::<usize>() as u64);
        let failure = reply.as_ref().and_then(|reply| reply.as_ref().err()).cloned().map(Err);
        let (usage, logs) = (mem::take(usage), mem::take(logs));
        let costs = CallEnding { name: name.clone(), reply: failure, usage, logs };
        task._charges = Some(charges);
        costs
    }

    async fn call_in_order(
        &mut self,
        name: String,
        input: &str,
        allowance: Allowance,
    ) -> CallEnding {
        let (mut logs, usage) = (Vec::new(), &mut self.unsettled);
        let reply = match &mut self.files {
            Some(files) => {
                let callee =
                    Callee { name: &name, input, files, allowance, usage, logs: &mut logs };
                self.services.call(callee).await
            }
            None => unavailable("`ctx.call`"),
        };
        CallEnding { name, reply: Some(reply), usage: mem::take(usage), logs }
    }

    fn room_to_overlap(
        &self,
        name: &str,
        input: &str,
        timing: Timing,
    ) -> Option<(Fork, [OwnedSemaphorePermit; 2])> {
        if timing == Timing::InOrder || input.len() as u64 > self.memory.remaining() / 2 {
            return None;
        }
        let fork = self.services.fork(name, self.files.as_ref()?)?;
        // Only one instance can hold the shared fuel at a time, so neurons with a fuel quota run in
        // order.
        if fork.levels > 0 && self.allowance.fuel.is_some() {
            return None;
        }
        // A tool gets an instance too, since it may invoke a neuron.
        let spare = self.tasks.spare_instances.as_ref()?;
        let instances = self.tasks.in_flight.try_hold_instances(spare, fork.levels.max(1))?;
        Some((fork, instances))
    }

    fn overlap(
        &mut self,
        id: TaskId,
        name: String,
        input: String,
        allowance: Allowance,
        (mut fork, instances): (Fork, [OwnedSemaphorePermit; 2]),
    ) -> oneshot::Receiver<Report> {
        let (task, report) = oneshot::channel();
        let mut charges = self.charges();
        charges.memory.add(input.len() as u64);
        self.tasks.jobs.add(id, async move {
            let _instances = instances;
            let mut reporter =
                Reporter { ending: CallEnding::default(), to: Some((task, charges)) };
            let CallEnding { reply, usage, logs, .. } = &mut reporter.ending;
            let files = &mut fork.files;
            let callee = Callee { name: &name, input: &input, files, allowance, usage, logs };
            *reply = Some(fork.services.call(callee).await);
        });
        report
    }

    fn charges(&self) -> Charges {
        Charges { memory: self.memory.charge().beside(), written: self.written.beside() }
    }
}
