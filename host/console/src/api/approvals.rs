//! Showing a proposal, answering it, and taking a change back.

use axum::extract::State;
use axum::{Extension, Json};
use neuron_core::text;
use neuron_host::{Answer, CallResult, Caller, Progress, Proposal, Result, Seen};
use neuron_http::Reply;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Arguments;
use crate::Console;

/// The most of a call's value that is shown.
const MAX_VALUE_CHARS: usize = 100_000;

#[derive(Deserialize)]
pub(super) struct ProposalQuery {
    id: String,
    #[serde(default)]
    whole: bool,
}

pub(super) async fn review(caller: Caller, query: ProposalQuery) -> Result<Value> {
    let mut review = caller.review_as(&query.id, None, query.whole).await?;
    // The display already has the effects in words, and there can be very many.
    review.proposal.effects.clear();
    let offers = review.offers.iter().map(|offer| {
        let mut shown = json!(offer);
        shown["needs_confirming"] = review.needs_confirming(offer.answer).into();
        shown
    });
    Ok(json!({
        "reach": caller.reach(&review.proposal).await?,
        "offers": offers.collect::<Vec<_>>(),
        "proposal": review.proposal,
        "version": review.version,
        "whole": review.whole,
        "has_more": review.has_more,
        "hidden": review.hidden,
        "display": review.display,
    }))
}

#[derive(Deserialize)]
pub(super) struct ImageQuery {
    id: String,
    path: String,
    side: Side,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Side {
    Before,
    After,
}

/// As JSON, so that no address of the console ever serves a file of a neuron's making.
pub(super) async fn image(
    caller: Caller,
    ImageQuery { id, path, side }: ImageQuery,
) -> Result<Value> {
    let image = caller.review_image(&id, path, side == Side::After).await?;
    Ok(json!({ "media_type": image.mime_type, "base64": image.base64() }))
}

#[derive(Deserialize)]
pub(super) struct AnswerBody {
    id: String,
    /// In whose name. It must be the requester's, so nobody answers for another by accident.
    sender: String,
    answer: Answer,
    /// The version of the review on screen.
    version: Option<String>,
    #[serde(default)]
    unseen: bool,
}

pub(super) async fn answer(
    State(console): State<Console>,
    Extension(caller): Extension<Caller>,
    Arguments(AnswerBody { id, sender, answer, version, unseen }): Arguments<AnswerBody>,
) -> Reply<Json<Value>> {
    let approver = caller.acting_for(&sender)?.having_seen(Seen { version, unseen });
    Ok(Json(match console.app.answer(&approver, &id, answer).await? {
        Some(result) => outcome(result),
        None => Value::Null,
    }))
}

/// What became of a proposal, for a page that was loaded after the answer.
pub(super) async fn progress(caller: Caller, query: ProposalQuery) -> Result<Value> {
    let Progress { proposal, outcome } = caller.find_progress(&query.id).await?;
    let mut result = outcome.as_ref().map_or(Value::Null, |stored| stored.value().clone());
    if let Some(stored) = outcome {
        let value = stored.field_text("value").map(|it| text::excerpt(it, MAX_VALUE_CHARS));
        result["value"] = json!(value);
        result["next_proposal"] = stored.field("proposal")["id"].clone();
    }
    let Proposal { id, kind, status, sender, neuron, .. } = proposal;
    Ok(json!({
        "id": id,
        "kind": kind,
        "status": status,
        "sender": sender,
        "neuron": neuron,
        "result": result,
    }))
}

fn outcome(result: CallResult) -> Value {
    json!({
        "outcome": result.outcome,
        "value": result.value.as_ref().map(|value| text::excerpt(value.text(), MAX_VALUE_CHARS)),
        "error": result.error,
        "next_proposal": result.proposal.map(|pending| pending.proposal.id),
        "invocation_id": result.invocation_id,
        "trace_id": result.trace_id,
        "logs": result.logs,
        "warnings": result.warnings,
    })
}

#[derive(Deserialize)]
pub(super) struct UndoBody {
    invocation_id: String,
    sender: String,
}

pub(super) async fn undo(
    caller: Caller,
    UndoBody { invocation_id, sender }: UndoBody,
) -> Result<Value> {
    let undone = caller.acting_for(&sender)?.undo(&invocation_id).await.into_value()?;
    Ok(json!({ "paths": undone["restored"].as_array().map(Vec::len) }))
}
