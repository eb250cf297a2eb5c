//! Showing a proposal, answering it, and taking a change back.

use axum::extract::State;
use axum::{Extension, Json};
use neuron_core::{Context, text};
use neuron_host::{Answer, CallResult, Caller, Change, Result};
use neuron_http::Reply;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Arguments;
use crate::Console;

/// A proposal names this many effects, the weightiest, and counts the rest.
const MAX_EFFECTS: usize = 1000;
/// The most of a call's value that is shown.
const MAX_VALUE_CHARS: usize = 100_000;

#[derive(Deserialize)]
pub(super) struct ProposalQuery {
    id: String,
}

pub(super) async fn review(caller: Caller, ProposalQuery { id }: ProposalQuery) -> Result<Value> {
    let mut review = caller.review(&id, None).await?;
    let effects_total = review.proposal.effects.len();
    review.proposal.effects.truncate(MAX_EFFECTS);
    for change in
        review.preview.get_mut("changes").and_then(Value::as_array_mut).into_iter().flatten()
    {
        let known =
            Change::deserialize(&*change).host_context(|| "cannot read the proposed change")?;
        change["details"] = known.details().into();
    }
    Ok(json!({
        "reach": caller.reach(&review.proposal).await?,
        "offers_grant": review.proposal.kind.offers_grant(),
        "proposal": review.proposal,
        "effects_total": effects_total,
        "input": leaves(String::new(), &review.input),
        "preview": review.preview,
    }))
}

/// Each value of an input under its path, as text: a browser would round a large number.
fn leaves(path: String, value: &Value) -> Vec<(String, String)> {
    let dot = if path.is_empty() { "" } else { "." };
    match value {
        Value::Object(fields) if path.is_empty() || !fields.is_empty() => {
            fields.iter().flat_map(|(key, it)| leaves(format!("{path}{dot}{key}"), it)).collect()
        }
        Value::Array(items) if !items.is_empty() => (items.iter().enumerate())
            .flat_map(|(index, item)| leaves(format!("{path}[{index}]"), item))
            .collect(),
        Value::String(text) if !text.is_empty() => vec![(path, text.clone())],
        other => vec![(path, other.to_string())],
    }
}

#[derive(Deserialize)]
pub(super) struct AnswerBody {
    id: String,
    /// In whose name. It must be the requester's, so nobody answers for another by accident.
    sender: String,
    answer: Answer,
}

pub(super) async fn answer(
    State(console): State<Console>,
    Extension(caller): Extension<Caller>,
    Arguments(AnswerBody { id, sender, answer }): Arguments<AnswerBody>,
) -> Reply<Json<Value>> {
    let approver = caller.acting_for(&sender)?;
    Ok(Json(match console.app.answer(&approver, &id, answer).await? {
        Some(result) => outcome(&approver, result).await,
        None => Value::Null,
    }))
}

async fn outcome(approver: &Caller, result: CallResult) -> Value {
    let is_undoable = approver.can_undo(&result.invocation_id).await.unwrap_or_default();
    json!({
        "outcome": result.outcome,
        "value": result.value.as_ref().map(|value| text::excerpt(value.text(), MAX_VALUE_CHARS)),
        "error": result.error,
        "next_proposal": result.proposal.map(|pending| pending.proposal.id),
        "undoable": is_undoable,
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
