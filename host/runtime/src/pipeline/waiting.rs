//! A call whose code waits for a person.
//!
//! The requester gets the proposal at once, and the call moves to a task of its own. The call's
//! next event, its end or another question, becomes the outcome of that proposal.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tracing::Instrument;

use super::{Invocation, Job, Records, execute};
use crate::call::Root;
use crate::request::Request;
use crate::{CallResult, Stop};

/// The calls of this process that have gone on without their requesters.
#[derive(Default)]
pub(crate) struct WaitingCalls {
    by_proposal: Mutex<HashMap<String, WaitingCall>>,
    /// Wakes this process's waiting calls after an answer, so that they need not wait to poll the
    /// store.
    pub answered: Notify,
}

#[derive(Clone)]
pub(crate) struct WaitingCall {
    stop: Stop,
    outcome: watch::Receiver<Option<CallResult>>,
}

impl WaitingCalls {
    /// The call that asked this question, until the question has an outcome.
    pub fn get(&self, proposal: &str) -> Option<WaitingCall> {
        self.by_proposal.lock().get(proposal).cloned()
    }

    /// One of them, if there is any.
    pub fn any(&self) -> Option<WaitingCall> {
        let calls = self.by_proposal.lock();
        let is_open = |call: &&WaitingCall| {
            call.outcome.has_changed().is_ok() && call.outcome.borrow().is_none()
        };
        calls.values().find(is_open).cloned()
    }

    fn add(&self, asked: &CallResult, stop: &Stop) -> (String, watch::Sender<Option<CallResult>>) {
        let id = asked.proposal.as_ref().map(|it| it.proposal.id.clone()).unwrap_or_default();
        let (sender, outcome) = watch::channel(None);
        self.by_proposal.lock().insert(id.clone(), WaitingCall { stop: stop.clone(), outcome });
        (id, sender)
    }
}

impl WaitingCall {
    /// Waits for the call's end or its next question. `stop` can end the call. None if the call's
    /// Tokio runtime has shut down.
    pub async fn outcome(mut self, stop: &Stop) -> Option<CallResult> {
        let outcome = async { self.outcome.wait_for(Option::is_some).await.ok()?.clone() };
        stop.forward_to(&self.stop, outcome).await
    }

    /// Stops the call, and waits for its records.
    pub async fn stop(self) {
        self.stop.request();
        self.outcome(&Stop::default()).await;
    }
}

/// Takes a call through the pipeline, until it ends or its code first waits for a person.
pub(crate) async fn execute_call(job: Invocation, stop: &Stop, records: Records) -> CallResult {
    let (request, root, span) = (job.request().clone(), job.root().clone(), job.span());
    let approved = records.owed.proposal.clone();
    // The call gets its own stop, because it may outlive the request and the requester's stop.
    let own_stop = Stop::default();
    let guard = own_stop.clone();
    let future = async move { execute(job, &guard, records).await }.instrument(span).boxed();
    let mut call = RunningCall { request, root, stop: own_stop.clone(), future };
    let asked = match stop.forward_to(&own_stop, call.advance()).await {
        Halt::Ended(result) => return result,
        Halt::Asked(result) => result,
    };
    let host = call.request.host.clone();
    let question = host.0.waiting_calls.add(&asked, &own_stop);
    tokio::spawn(call.go_on_alone(question));
    if let Some(approved) = approved {
        let recorded =
            host.0.governance.record_outcome(&approved.id, &asked.clone().for_agent()).await;
        recorded.unwrap_or_else(|error| tracing::warn!(%error, "cannot record an outcome yet"));
    }
    asked
}

struct RunningCall {
    request: Arc<Request>,
    root: Root,
    stop: Stop,
    future: BoxFuture<'static, CallResult>,
}

enum Halt {
    Ended(CallResult),
    Asked(CallResult),
}

impl RunningCall {
    /// Runs the call until it ends or asks.
    async fn advance(&mut self) -> Halt {
        let questions = &self.request.questions;
        let is_script = matches!(&self.root, Root::Transient(it) if it.manifest().is_script());
        tokio::select! {
            biased;
            result = &mut self.future => {
                settle(questions.take_ended_by(&result), &result).await;
                Halt::Ended(CallResult { is_script, ..result })
            }
            asked = questions.next() => {
                Halt::Asked(CallResult { is_script, has_run: true, ..asked.into() })
            }
        }
    }

    async fn go_on_alone(mut self, mut question: (String, watch::Sender<Option<CallResult>>)) {
        let request = self.request.clone();
        let calls = &request.host.0.waiting_calls;
        loop {
            let (result, next) = match self.advance().await {
                Halt::Ended(result) => {
                    (request.host.observed(request.sender(), self.root.name(), result), None)
                }
                Halt::Asked(result) => {
                    let next = calls.add(&result, &self.stop);
                    (result, Some(next))
                }
            };
            let (ended, host) = (request.questions.take_ended_by(&result), request.host.clone());
            let (id, followers) = question;
            // Settle in another task: the call must go on being polled, since it may hold the
            // store's lock.
            tokio::spawn(async move {
                settle(ended, &result).await;
                followers.send_replace(Some(result));
                host.0.waiting_calls.by_proposal.lock().remove(&id);
            });
            let Some(next) = next else { return };
            question = next;
        }
    }
}

async fn settle(questions: Vec<Records>, outcome: &CallResult) {
    for records in questions {
        if let Err(error) = records.settle(outcome).await {
            tracing::warn!(%error, "the outcome of a proposal is not recorded yet");
        }
    }
}
