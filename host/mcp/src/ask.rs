//! Puts a proposal to the person behind the client, by elicitation.
//!
//! Up to 2025-11-25 the server sends a request and waits. From 2026-07-28 it answers with the
//! question, and the client repeats the call with the answer and the `requestState`.

use std::time::Duration;

use axum::body::Bytes;
use neuron_host::policy::{Language, PROMPTS};
use neuron_host::{
    Answer, CallResult, Caller, Error, ErrorClass, Json, PendingProposal, Proposal, ProposalKind,
    ProposalStatus, Result,
};
use rmcp::RoleServer;
use rmcp::model::{
    CancelledNotificationParam, ClientResult, ElicitRequest, ElicitRequestParams, ElicitResult,
    ElicitationAction, ErrorCode, ErrorData, InputRequest, InputRequiredResult, InputResponses,
    RequestId,
};
use rmcp::service::{Peer, PeerRequestOptions, RequestContext};
use serde::Deserialize;
use serde_json::json;
use subtle::ConstantTimeEq;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::fixed::OUTCOME;
use crate::reply::protocol_error;

const QUESTION_KEY: &str = "approval";
const ANSWER_FIELD: &str = "answer";
/// A longer question stays pending: cutting it would have a person approve what they never saw.
const MAX_QUESTION_BYTES: usize = 256 << 10;
/// How soon an open question is withdrawn once another channel has answered it.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// One tool call that may have to ask.
pub(crate) struct Elicitation<'a> {
    pub caller: &'a Caller,
    /// Withdraws an open question.
    pub closing: &'a CancellationToken,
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
    pub async fn settle(&self, mut result: CallResult) -> Step {
        while let Some(pending) = &result.proposal {
            let proposal = &pending.proposal;
            let Some(question) = self.question(proposal).await else { break };
            if self.context.protocol_version().is_some_and(|version| !version.has_initialize()) {
                let Ok(state) = self.state_for(&proposal.id).await else { break };
                let requests = [(QUESTION_KEY.to_owned(), InputRequest::Elicitation(question))];
                let question = InputRequiredResult::new(Some(requests.into()), Some(state));
                return Step::AwaitsRetry(question);
            }
            match self.wait_for(question, proposal).await.as_ref().and_then(answer_in) {
                Some(answer) => result = self.decide(&proposal.id, answer).await,
                None => return Step::Ended(Box::new(self.current_result(&proposal.id).await)),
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
        let id = state.split('.').next().unwrap_or_default();
        let expected = self.state_for(id).await;
        if !expected.is_ok_and(|expected| expected.as_bytes().ct_eq(state.as_bytes()).into()) {
            let error = Error::new(ErrorClass::Approval, "`requestState` is not that of this call")
                .hint("repeat the call unchanged, with the state that it was given");
            return Err(protocol_error(ErrorCode::INVALID_PARAMS, error));
        }
        let response = responses.and_then(|mut responses| responses.remove(QUESTION_KEY));
        let result = match response.and_then(|given| ElicitResult::deserialize(given).ok()) {
            None => self.current_result(id).await,
            Some(response) => match answer_in(&response) {
                Some(answer) => self.decide(id, answer).await,
                None => return Ok(Step::Ended(Box::new(self.current_result(id).await))),
            },
        };
        Ok(self.settle(result).await)
    }

    /// None if the person cannot be asked here.
    async fn question(&self, proposal: &Proposal) -> Option<ElicitRequest> {
        let modes = self.context.client_capabilities()?.elicitation?;
        // A client that names no mode has forms.
        if modes.form.is_none() && modes.url.is_some() {
            return None;
        }
        let message = (self.caller.elicitation_prompt(&proposal.id).await)
            .inspect_err(|error| tracing::warn!(%error, "cannot put a proposal to the person"))
            .ok()??;
        let language = self.caller.language().await.ok()?;
        (message.len() <= MAX_QUESTION_BYTES).then(|| form(message, proposal.kind, language))
    }

    async fn wait_for(&self, question: ElicitRequest, proposal: &Proposal) -> Option<ElicitResult> {
        let left = proposal.expires_at.duration_since(self.caller.now());
        let options = PeerRequestOptions::with_timeout(Duration::try_from(left).ok()?);
        let response = async {
            let sent = self.context.peer.send_request_with_option(question.into(), options).await;
            let sent = sent.ok()?;
            let mut open = OpenQuestion(Some((sent.peer.clone(), sent.id.clone())));
            let response = sent.await_response().await;
            open.0 = None;
            response.ok()
        };
        let response = tokio::select! {
            response = response => response?,
            () = self.closed_elsewhere(&proposal.id) => return None,
            () = self.closing.cancelled() => return None,
            () = self.caller.stop().requested() => return None,
        };
        match response {
            ClientResult::ElicitResult(response) => Some(response),
            _ => None,
        }
    }

    async fn closed_elsewhere(&self, id: &str) {
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            if self
                .current_result(id)
                .await
                .error
                .is_some_and(|error| error.class != ErrorClass::Host)
            {
                return;
            }
        }
    }

    async fn decide(&self, id: &str, answer: Answer) -> CallResult {
        match self.caller.answer_elicited(id, answer).await {
            Ok(Some(result)) => result,
            // Rejected now, or closed on another channel while the question was open.
            Ok(None) | Err(Error { class: ErrorClass::Approval, .. }) => {
                self.current_result(id).await
            }
            Err(error) => error.into(),
        }
    }

    /// Where a proposal stands, as the result of its call.
    async fn current_result(&self, id: &str) -> CallResult {
        let proposal = match self.caller.progress(id).await {
            Ok(progress) => progress.proposal,
            Err(error) => return error.into(),
        };
        let fetch = format!("do not repeat the call: `{OUTCOME}` gives its result");
        let (what, hint) = match proposal.status {
            ProposalStatus::Pending => {
                return PendingProposal {
                    proposal,
                    hint: format!("a person must decide; {fetch}"),
                }
                .into();
            }
            ProposalStatus::Approved => ("was approved already", &*fetch),
            ProposalStatus::Rejected => ("was rejected", "ask the user what they would allow"),
            ProposalStatus::Superseded => ("was superseded by a newer one", "follow the newer one"),
            ProposalStatus::Expired => ("has expired", "make the call again"),
        };
        let message = format!("the proposal `{}` {what}", proposal.id);
        Error::new(ErrorClass::Approval, message).hint(hint).into()
    }

    /// Binds a proposal to the credential and the call that were shown its question.
    async fn state_for(&self, id: &str) -> Result<String> {
        let (caller, mut call) =
            (self.caller.clone(), json!([id, self.tool]).to_string().into_bytes());
        let seal = neuron_http::body::parse(self.caller, self.arguments, move |arguments| {
            Json::from_bytes(arguments)?.write_canonical(&mut call);
            Ok(caller.seal(&call))
        });
        Ok(format!("{id}.{}", hex::encode(seal.await?)))
    }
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

/// Accepting the form as it is approves this call alone.
fn form(message: String, kind: ProposalKind, language: Language) -> ElicitRequest {
    let choices = [
        (Answer::Once, "choice.approve"),
        (Answer::Batch, "choice.batch"),
        (Answer::Always, "choice.always"),
        (Answer::Reject, "choice.reject"),
        (Answer::Never, "choice.never"),
    ];
    // A version is installed only once, so a grant for that would cover nothing.
    let offers_grant = kind.offers_grant() && kind != ProposalKind::Install;
    let fits = |answer| offers_grant || !matches!(answer, Answer::Batch | Answer::Always);
    let (answers, names): (Vec<_>, Vec<_>) = (choices.into_iter())
        .filter(|(answer, _)| fits(*answer))
        .map(|(answer, key)| (answer, PROMPTS.text(language, key, &[])))
        .unzip();
    // `enumNames` is the one way to label choices that every revision has.
    let schema = json!({
        "type": "object",
        "properties": { ANSWER_FIELD: {
            "type": "string",
            "title": PROMPTS.text(language, "prompt.title", &[]),
            "enum": answers,
            "enumNames": names,
            "default": Answer::Once,
        } },
    });
    let requested_schema = serde_json::from_value(schema).expect("a valid form");
    let meta = None;
    ElicitRequest::new(ElicitRequestParams::FormElicitationParams {
        meta,
        message,
        requested_schema,
    })
}

/// None if the person did not decide, or if the answer is none of the form's.
fn answer_in(response: &ElicitResult) -> Option<Answer> {
    match response.action {
        ElicitationAction::Accept => {
            let chosen = response.content.as_ref().and_then(|content| content.get(ANSWER_FIELD));
            let chosen = chosen.filter(|chosen| !chosen.is_null());
            chosen.map_or(Some(Answer::Once), |chosen| Answer::deserialize(chosen).ok())
        }
        ElicitationAction::Decline => Some(Answer::Reject),
        _ => None,
    }
}
