//! Puts a proposal to the person behind the client, by elicitation.
//!
//! Up to 2025-11-25 the server sends a request and waits. From 2026-07-28 it answers with the
//! question, and the client repeats the call with the answer and the `requestState`.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use neuron_host::{
    CallResult, Caller, Error, ErrorClass, Json, PendingProposal, Proposal, ProposalStatus, Result,
};
use rmcp::RoleServer;
use rmcp::model::{
    CancelledNotificationParam, ClientResult, ElicitRequest, ElicitResult, ElicitationAction,
    ErrorCode, ErrorData, InputRequest, InputRequiredResult, InputResponses, RequestId,
};
use rmcp::service::{Peer, PeerRequestOptions, RequestContext};
use serde::Deserialize;
use serde_json::json;
use subtle::ConstantTimeEq;
use tokio::runtime::Handle;

use crate::agent::Agent;
use crate::form::{Reply, Shown, form};
use crate::reply::protocol_error;
use crate::timeouts;

const QUESTION_KEY: &str = "approval";
const DECLINED: &str = "the question was declined, by the person or by the client on its own; \
                        nothing was approved, so ask the user before you try anything like it";
/// How soon an open question is withdrawn once another channel has answered it.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// One tool call that may have to ask.
pub(crate) struct Elicitation<'a> {
    /// The agent's caller, stopped when this call is cancelled.
    pub caller: &'a Caller,
    pub agent: &'a Arc<Agent>,
    pub context: &'a RequestContext<RoleServer>,
    pub tool: &'a str,
    pub arguments: &'a Bytes,
}

pub(crate) enum Step {
    /// With a proposal, if that stays pending.
    Ended(Box<CallResult>),
    AwaitsRetry(InputRequiredResult),
}

impl Elicitation<'_> {
    /// Asks about each proposal that the call leads to, until it ends or an answer is missing.
    pub async fn settle(&self, result: CallResult) -> Step {
        self.settle_from(result, 0).await
    }

    /// `page` is the part of the first proposal that is shown first: see [`form`].
    async fn settle_from(&self, mut result: CallResult, mut page: usize) -> Step {
        while let Some(pending) = &result.proposal {
            let proposal = &pending.proposal;
            let Some((question, shown)) = self.question(proposal, page).await else { break };
            if self.context.protocol_version().is_some_and(|version| !version.has_initialize()) {
                let Ok(state) = self.state_for(&format!("{}.{shown}", proposal.id)).await else {
                    break;
                };
                let requests = [(QUESTION_KEY.to_owned(), InputRequest::Elicitation(question))];
                let question = InputRequiredResult::new(Some(requests.into()), Some(state));
                // The client may give up before it repeats the call.
                self.agent.unreported.add(&proposal.id, self.tool);
                return Step::AwaitsRetry(question);
            }
            let response = self.wait_for(question, &shown, proposal).await;
            match self.act_on(&proposal.id, response.as_ref().and_then(|it| shown.reply(it))).await
            {
                Some(next) => (result, page) = next,
                None => return self.undecided(&proposal.id, response.as_ref()).await,
            }
        }
        Step::Ended(Box::new(result))
    }

    /// Goes on with a call that the client repeats.
    pub async fn resume(
        &self,
        state: &str,
        responses: Option<InputResponses>,
    ) -> Result<Step, ErrorData> {
        let subject = state.rsplit_once('.').unwrap_or_default().0;
        let (id, shown) = subject.split_once('.').unwrap_or_default();
        let expected = self.state_for(subject).await;
        if !expected.is_ok_and(|expected| expected.as_bytes().ct_eq(state.as_bytes()).into()) {
            let error = Error::new(ErrorClass::Approval, "`requestState` is not that of this call")
                .hint("repeat the call unchanged, with the state that it was given");
            return Err(protocol_error(ErrorCode::INVALID_PARAMS, error));
        }
        self.agent.note_reported(id).await;
        let response = responses.and_then(|mut responses| responses.remove(QUESTION_KEY));
        let Some(response) = response.and_then(|given| ElicitResult::deserialize(given).ok())
        else {
            return Ok(self.settle(current_result(self.caller, id).await).await);
        };
        Ok(match self.act_on(id, Shown::parse(shown).and_then(|it| it.reply(&response))).await {
            Some((result, page)) => self.settle_from(result, page).await,
            None => self.undecided(id, Some(&response)).await,
        })
    }

    /// None if the person cannot be asked here.
    async fn question(&self, proposal: &Proposal, page: usize) -> Option<(ElicitRequest, Shown)> {
        let modes = self.context.client_capabilities()?.elicitation?;
        // Give up if the client offers only URL mode. A client that names no mode supports forms.
        if modes.form.is_none() && modes.url.is_some() {
            return None;
        }
        let review = (self.caller.elicitation_review(&proposal.id, page > 0).await)
            .inspect_err(|error| tracing::warn!(%error, "cannot put a proposal to the person"))
            .ok()??;
        self.caller.offload(move || Ok(form(&review, page))).await.ok()
    }

    /// If the person takes so long that the client might give up, the call ends as pending. The
    /// question then stays open, and a later answer still counts.
    async fn wait_for(
        &self,
        question: ElicitRequest,
        shown: &Shown,
        proposal: &Proposal,
    ) -> Option<ElicitResult> {
        let (agent, peer) = (self.agent.clone(), self.context.peer.clone());
        let mut response = Box::pin(ask(agent.clone(), peer, question, proposal.clone()));
        tokio::select! {
            response = &mut response => return response,
            () = self.caller.stop().requested() => return None,
            () = tokio::time::sleep(timeouts::question()) => {}
        }
        let (id, shown) = (proposal.id.clone(), shown.clone());
        tokio::spawn(async move {
            let reply = response.await.and_then(|response| shown.reply(&response));
            let Some(Reply::Decide(answer, seen)) = reply else { return };
            let _running = agent.requests.begin();
            if let Err(error) = agent.caller.having_seen(seen).answer_elicited(&id, answer).await {
                tracing::warn!(%error, "cannot apply a late answer");
            }
        });
        None
    }

    /// Gives the call's result after a reply, with the page to show if that is a proposal. None if
    /// there is nothing more to ask.
    async fn act_on(&self, id: &str, reply: Option<Reply>) -> Option<(CallResult, usize)> {
        let (answer, seen) = match reply? {
            Reply::Show(page) => return Some((current_result(self.caller, id).await, page)),
            Reply::Decide(answer, seen) => (answer, seen),
        };
        let result = match self.caller.having_seen(seen).answer_elicited(id, answer).await {
            Ok(Some(result)) => result,
            Ok(None) => self.after_closing(id).await,
            // It has changed since it was shown, so it is shown again.
            Err(Error { class: ErrorClass::Conflict, .. }) => current_result(self.caller, id).await,
            Err(Error { class: ErrorClass::Approval, .. }) => {
                match current_result(self.caller, id).await.proposal {
                    // A yes to something unseen leaves the proposal pending.
                    Some(_) => return None,
                    None => self.after_closing(id).await,
                }
            }
            Err(error) => error.into(),
        };
        Some((result, 0))
    }

    /// Code that asked at the moment of use goes on whatever the answer, so its result is awaited.
    async fn after_closing(&self, id: &str) -> CallResult {
        match self.caller.follow(id).await {
            Ok(Some(result)) => result,
            Ok(None) => current_result(self.caller, id).await,
            Err(error) => error.into(),
        }
    }

    /// Ends a call whose question got no answer, and so may still get one on another channel.
    async fn undecided(&self, id: &str, response: Option<&ElicitResult>) -> Step {
        // This call's own caller may have been stopped, and could then read nothing.
        let mut result = current_result(&self.agent.caller, id).await;
        let is_declined =
            response.is_some_and(|it| matches!(it.action, ElicitationAction::Decline));
        if result.proposal.is_none() {
            result = self.after_closing(id).await;
        } else if is_declined {
            result.warnings.push(DECLINED.to_owned());
        }
        Step::Ended(Box::new(result))
    }

    /// Binds a proposal and the form of it to the credential and the call that were shown it.
    async fn state_for(&self, subject: &str) -> Result<String> {
        let (caller, mut call) =
            (self.caller.clone(), json!([subject, self.tool]).to_string().into_bytes());
        let seal = neuron_http::body::parse(self.caller, self.arguments, move |arguments| {
            Json::from_bytes(arguments)?.write_canonical(&mut call);
            Ok(caller.seal(&call))
        });
        Ok(format!("{subject}.{}", hex::encode(seal.await?)))
    }
}

/// Sends the question, and waits until it is answered, expires or is no longer needed.
async fn ask(
    agent: Arc<Agent>,
    peer: Peer<RoleServer>,
    question: ElicitRequest,
    proposal: Proposal,
) -> Option<ElicitResult> {
    let left = proposal.expires_at.duration_since(agent.caller.now());
    let options = PeerRequestOptions::with_timeout(Duration::try_from(left).ok()?);
    let response = async {
        let sent = peer.send_request_with_option(question.into(), options).await.ok()?;
        let mut open = OpenQuestion(Some((sent.peer.clone(), sent.id.clone())));
        let response = sent.await_response().await;
        open.0 = None;
        response.ok()
    };
    let response = tokio::select! {
        response = response => response?,
        () = closed_elsewhere(&agent.caller, &proposal.id) => return None,
        () = agent.closing.cancelled() => return None,
    };
    match response {
        ClientResult::ElicitResult(response) => Some(response),
        _ => None,
    }
}

async fn closed_elsewhere(caller: &Caller, id: &str) {
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        let error = current_result(caller, id).await.error;
        if error
            .is_some_and(|error| !matches!(error.class, ErrorClass::Host | ErrorClass::Unavailable))
        {
            return;
        }
    }
}

/// Where a proposal stands, as the result of its call.
async fn current_result(caller: &Caller, id: &str) -> CallResult {
    let proposal = match caller.progress(id).await {
        Ok(progress) => progress.proposal,
        Err(error) => return error.into(),
    };
    let fetch = "do not repeat the call: `proposal_outcome` gives its result";
    let (what, hint) = match proposal.status {
        ProposalStatus::Pending => {
            return PendingProposal { proposal, hint: fetch.to_owned() }.into();
        }
        ProposalStatus::Approved => ("was approved already", fetch),
        ProposalStatus::Rejected => ("was rejected", "ask the user what they would allow"),
        ProposalStatus::Superseded => ("was superseded by a newer one", "follow the newer one"),
        ProposalStatus::Expired => ("has expired", "make the call again"),
    };
    let message = format!("the proposal `{}` {what}", proposal.id);
    Error::new(ErrorClass::Approval, message).hint(hint).into()
}

/// Has the client close its form if the call is dropped before the answer.
struct OpenQuestion(Option<(Peer<RoleServer>, RequestId)>);

impl Drop for OpenQuestion {
    fn drop(&mut self) {
        if let (Some((peer, id)), Ok(runtime)) = (self.0.take(), Handle::try_current()) {
            let withdrawal = CancelledNotificationParam::new(Some(id), None);
            runtime.spawn(async move { peer.notify_cancelled(withdrawal).await });
        }
    }
}
