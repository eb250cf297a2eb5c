//! Reading what a proposal keeps, and correcting its question before it is kept.

use neuron_core::{Bundle, Context, Result, Role};
use neuron_files::limits::PreviewLimits;
use neuron_files::{Preview, Summary, Waiting};
use neuron_governance::{Continuation, Proposal, Review as Stored};
use neuron_policy::{Call, Decision, Language, Stage};
use serde::Deserialize;

use super::changes::risk;
use super::words::Words;
use crate::Host;
use crate::recording::bundle_from;
use crate::request::Request;

/// Stores the policy's question, with what the policy cannot know: whether an agent asks, and what
/// a change would lose.
pub(crate) async fn propose(
    request: &Request,
    question: &Call<'_>,
    decision: &Decision,
    mut shown: Continuation,
) -> Result<Proposal> {
    if shown.payload.get("input").is_none() {
        shown.payload["input"] = question.input.text().into();
    }
    let language = request.host.0.governance.in_force().await?.policy.language();
    let mut decision = decision.clone();
    if let Some(draft) = &mut decision.approval_draft {
        // Only an agent's install is ever asked about, though a library may make it on its behalf.
        if (request.actor.role == Role::Agent || matches!(question.stage, Stage::Install { .. }))
            && let Some(rest) = draft.summary.strip_prefix(question.sender)
        {
            draft.summary = agent_of(question.sender, language) + rest;
        }
        if let Ok(summary) = Summary::deserialize(&shown.preview["summary"]) {
            draft.risk = risk(&summary);
        }
    }
    request.host.note_owner(question, &mut shown).await;
    request.host.0.governance.propose(question, &decision, shown).await
}

pub(super) fn agent_of(sender: &str, language: Language) -> String {
    Words(language).fill("agent", &[("sender", sender)])
}

pub(super) fn is_by_agent(stored: &Stored) -> bool {
    stored.payload["requester"]["role"] == Role::Agent.as_str()
}

/// The change to files that a yes would apply.
pub(crate) fn waiting_change(stored: &Stored) -> Option<Waiting<'_>> {
    let (next, sender) = (&stored.payload["next"], &*stored.proposal.sender);
    let parked = next["commit"]["parked"]["ticket"].as_str().map(Waiting::Parked);
    parked.or_else(|| {
        Some(Waiting::Undo { invocation: next["undo"]["invocation"].as_str()?, sender })
    })
}

/// Whether the preview must be rebuilt from the staged files: for a whole review, or for a proposal
/// that the first release stored.
pub(crate) fn reads_staged_files(stored: &Stored, whole: bool) -> bool {
    waiting_change(stored).is_some() && (whole || !stored.preview["summary"].is_object())
}

/// The preview of that change.
pub(crate) fn changes_of(host: &Host, stored: &Stored, whole: bool) -> Result<Option<Preview>> {
    let Some(waiting) = waiting_change(stored) else { return Ok(None) };
    if !reads_staged_files(stored, whole) {
        return Preview::deserialize(&stored.preview).map(Some).host_context(unreadable);
    }
    let limits = if whole { PreviewLimits::WHOLE } else { PreviewLimits::FIRST };
    host.0.ledger.preview(waiting, limits).map(Some)
}

/// The neuron that a yes would install.
pub(super) fn bundle(stored: &Stored) -> Result<Option<Bundle>> {
    let Some(files) = stored.payload.pointer("/next/install/files") else { return Ok(None) };
    bundle_from(&Deserialize::deserialize(files).host_context(unreadable)?).map(Some)
}

fn unreadable() -> &'static str {
    "cannot read the proposal"
}
