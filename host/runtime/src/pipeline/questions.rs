//! The questions that running code puts to a person, one at a time.
//!
//! While one is open, the call's clock stands still and its slot is free. The call keeps its memory.

use std::future::poll_fn;
use std::pin::pin;
use std::time::Duration;

use neuron_core::{Error, ErrorClass, Result};
use neuron_governance::{Approval, Continuation, ProposalStatus};
use neuron_policy::{Call, Decision};
use neuron_sandbox::CallClock;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::unconstrained;

use super::Records;
use super::records::ProposalId;
use crate::capacity::{Share, Slot};
use crate::request::{Request, check_token};
use crate::{CallResult, PendingProposal};

/// How soon an answer or an outcome from another process is noticed.
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// The same with several nodes, whose waiting calls all ask one database. A yes is brought to the call.
const SHARED_POLL_INTERVAL: Duration = Duration::from_millis(500);

/// The questions of one root call and its callees.
#[derive(Default)]
pub(crate) struct Questions {
    /// Held while a question is open. The value becomes true once a question has gone unanswered.
    turn: tokio::sync::Mutex<bool>,
    /// Held while one use of a tool is being decided, until it is known whether that use asks.
    line: tokio::sync::Mutex<()>,
    state: Mutex<State>,
    was_asked: Notify,
}

#[derive(Default)]
struct State {
    clock: Option<CallClock>,
    slot: Option<Share>,
    /// Held from when the call gives up its slot until it has one again.
    waiting_place: Option<Share>,
    /// The question that the requester has not been told of yet.
    unannounced: Option<PendingProposal>,
    /// The records to write for each proposal that has no outcome yet, oldest first.
    owed: Vec<Records>,
}

/// Gives a call's slot back when it is dropped.
pub(super) struct BorrowedSlot<'a>(&'a Questions);

impl Drop for BorrowedSlot<'_> {
    fn drop(&mut self) {
        let state = &mut *self.0.state.lock();
        (state.slot, state.waiting_place) = (None, None);
    }
}

/// The right to ask the call's next question.
pub(crate) struct Turn<'a>(tokio::sync::MutexGuard<'a, bool>);

/// Keeps later uses from asking before this one. A shared database can return their decisions in
/// any order.
pub(crate) struct PlaceInLine<'a> {
    _line: tokio::sync::MutexGuard<'a, ()>,
}

impl Questions {
    /// Takes over the call's slot, so that a question can free it while the call waits.
    pub(super) fn borrow_slot(&self, slot: &mut Slot) -> BorrowedSlot<'_> {
        self.state.lock().slot = slot.call.take();
        BorrowedSlot(self)
    }

    pub(super) fn borrow_clock(&self, clock: &CallClock) {
        self.state.lock().clock = Some(clock.clone());
    }

    /// Waits until the uses before this one are decided, or wait for their turns to ask.
    pub async fn get_in_line(&self) -> PlaceInLine<'_> {
        PlaceInLine { _line: self.line.lock().await }
    }

    /// Waits until no other question of this call is open.
    pub async fn turn(&self, mut place: Option<PlaceInLine<'_>>) -> Turn<'_> {
        // The first poll joins the queue for the turn, so the next use need wait no longer.
        let mut lock = pin!(unconstrained(self.turn.lock()));
        let queued = poll_fn(|context| {
            let polled = lock.as_mut().poll(context);
            drop(place.take());
            polled
        });
        Turn(queued.await)
    }

    /// Waits for the next question.
    pub(super) async fn next(&self) -> PendingProposal {
        loop {
            self.was_asked.notified().await;
            if let Some(asked) = self.state.lock().unannounced.take() {
                return asked;
            }
        }
    }

    pub(super) fn latest(&self) -> Option<ProposalId> {
        self.state.lock().owed.last()?.owed.proposal.clone()
    }

    /// The records of the questions whose outcome is `result`: all but the one that it announces.
    pub(super) fn take_ended_by(&self, result: &CallResult) -> Vec<Records> {
        let announced = result.proposal.as_ref().map(|pending| &pending.proposal.id);
        let is_over = |it: &mut Records| it.owed.proposal.as_ref().map(|it| &it.id) != announced;
        self.state.lock().owed.extract_if(.., is_over).collect()
    }
}

impl Turn<'_> {
    /// Stores a proposal, and waits for the yes.
    pub async fn ask(
        &mut self,
        request: &Request,
        question: &Call<'_>,
        decision: &Decision,
        shown: Continuation,
    ) -> Result<Approval> {
        let name = question.target.name;
        let unanswered = || {
            Error::new(
                ErrorClass::Approval,
                format!("nobody approved this use of `{name}` in time"),
            )
            .hint("make the call again when someone can answer")
        };
        // After one unanswered question, refuse the rest. Otherwise code that asks in a loop would
        // keep its memory for ever.
        if *self.0 {
            return Err(unanswered());
        }
        let mut open = OpenQuestion::begin(request)?;
        let answer = open.put(question, decision, shown).await;
        open.take_slot_again().await;
        answer?.map_err(|status| {
            if status != ProposalStatus::Rejected {
                *self.0 = true;
                return unanswered();
            }
            Error::new(ErrorClass::Approval, format!("this use of `{name}` was rejected"))
                .hint("ask the user what they would allow")
        })
    }
}

/// Dropping it restarts the clock, and withdraws the proposal if that is still pending.
struct OpenQuestion<'a> {
    request: &'a Request,
    pending: Option<String>,
}

impl<'a> OpenQuestion<'a> {
    fn begin(request: &'a Request) -> Result<Self> {
        let state = &mut *request.questions.state.lock();
        if state.waiting_place.is_none() {
            state.waiting_place = Some(request.host.0.capacity.waiting_place(request.sender())?);
        }
        state.clock.iter().for_each(CallClock::pause);
        state.slot = None;
        Ok(Self { request, pending: None })
    }

    async fn put(
        &mut self,
        question: &Call<'_>,
        decision: &Decision,
        shown: Continuation,
    ) -> Result<Result<Approval, ProposalStatus>> {
        let Request { host, actor, questions, .. } = self.request;
        let governance = &host.0.governance;
        let id = self.pending.insert(governance.new_proposal_id()?).clone();
        let records = Records::for_question(host, &id, self.request.sender())?;
        questions.state.lock().owed.push(records);
        let shown = Continuation { id: Some(id.clone()), ..shown };
        let proposal = crate::review::propose(self.request, question, decision, shown).await?;
        let hint = decision.hint.clone().unwrap_or_default();
        questions.state.lock().unannounced = Some(PendingProposal { proposal, hint });
        questions.was_asked.notify_one();
        let interval = if host.0.cluster.is_some() { SHARED_POLL_INTERVAL } else { POLL_INTERVAL };
        loop {
            let answered_here = pin!(host.0.waiting_calls.answered.notified());
            match governance.approval_of_use(&id, question).await? {
                Err(ProposalStatus::Pending) => check_token(host, actor).await?,
                closed => {
                    self.pending = None;
                    return Ok(closed);
                }
            }
            let _ = tokio::time::timeout(interval, answered_here).await;
        }
    }

    async fn take_slot_again(self) {
        let Request { host, options, questions, .. } = self.request;
        let slot = match options.from_tool {
            true => None,
            false => Some(host.0.capacity.slot_again(self.request.account()).await),
        };
        let state = &mut *questions.state.lock();
        (state.slot, state.waiting_place) = (slot, None);
    }
}

impl Drop for OpenQuestion<'_> {
    fn drop(&mut self) {
        // Code that abandons its question runs on without a slot. It still holds a place among the
        // waiting calls, whose number is also limited.
        let clock = self.request.questions.state.lock().clock.clone();
        clock.iter().for_each(CallClock::resume);
        if let (Some(id), Ok(runtime)) =
            (self.pending.take(), tokio::runtime::Handle::try_current())
        {
            let host = self.request.host.clone();
            // Should this fail, the end of the call withdraws it.
            runtime.spawn(async move { host.0.governance.withdraw(&id).await });
        }
    }
}
