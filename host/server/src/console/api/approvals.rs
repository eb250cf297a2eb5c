//! Showing a proposal, answering it, and taking a change back.

use axum::extract::State;
use axum::{Extension, Json};
use neuron_core::text;
use neuron_host::governance::{Proposal, ProposalKind};
use neuron_host::{Answer, CallResult, Host, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Arguments;
use crate::console::{Console, Person};
use crate::http::Reply;

/// A proposal names this many effects, the weightiest, and counts the rest.
const MAX_EFFECTS: usize = 1000;
/// The most callees that are followed from a proposal's neuron.
const MAX_REACHED: usize = 256;
/// The most of a call's value that is shown.
const MAX_VALUE_CHARS: usize = 100_000;

#[derive(Deserialize)]
pub(super) struct Which {
    id: String,
}

pub(super) fn review(host: &Host, person: &Person, Which { id }: Which) -> Result<Value> {
    let mut review = host.governance().review(&id, person.scope())?;
    let effects_total = review.proposal.effects.len();
    review.proposal.effects.truncate(MAX_EFFECTS);
    Ok(json!({
        "reach": reach(host, &review.proposal),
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

/// The neuron, then all that its `may_call` leads to. An install has its own manifest to show.
fn reach(host: &Host, proposal: &Proposal) -> Vec<Value> {
    if proposal.kind == ProposalKind::Install {
        return Vec::new();
    }
    let (mut names, mut reached) = (vec![proposal.neuron.clone()], Vec::new());
    while let Some(name) = names.get(reached.len()).filter(|_| reached.len() < MAX_REACHED) {
        let status = host.registry().status(name).ok();
        let Some((digest, manifest)) = status.and_then(|it| it.digest.zip(it.manifest)) else {
            reached.push(json!({ "name": name }));
            continue;
        };
        reached.push(json!({
            "name": name,
            "version": manifest.version,
            "purpose": manifest.purpose,
            "capabilities": manifest.capabilities,
            "as_proposed": proposal.digests.contains(&digest),
        }));
        for callee in &manifest.may_call {
            if !names.contains(callee) {
                names.push(callee.clone());
            }
        }
    }
    reached
}

#[derive(Deserialize)]
pub(super) struct Answering {
    id: String,
    /// In whose name. It must be the requester's, so nobody answers for another by accident.
    sender: String,
    answer: Answer,
}

pub(super) async fn answer(
    State(Console { shared, .. }): State<Console>,
    Extension(person): Extension<Person>,
    Arguments(Answering { id, sender, answer }): Arguments<Answering>,
) -> Reply<Json<Value>> {
    person.may_act_for(&sender)?;
    let channel = match person.sender == sender {
        true => "console".to_owned(),
        false => format!("console, by {}", person.sender),
    };
    let host = shared.host.clone();
    let continued = shared.finish(async move {
        let result = host.answer(&id, &sender, answer, &channel).await?;
        host.blocking(move |host| Ok(json!(result.map(|it| shown(host, &sender, it))))).await
    });
    Ok(Json(continued.await?))
}

fn shown(host: &Host, sender: &str, result: CallResult) -> Value {
    json!({
        "outcome": result.outcome,
        "value": result.value.as_ref().map(|value| text::excerpt(value.text(), MAX_VALUE_CHARS)),
        "error": result.error,
        "next_proposal": result.proposal.map(|pending| pending.proposal.id),
        "undoable": host.can_undo(&result.invocation_id, sender),
        "invocation_id": result.invocation_id,
        "trace_id": result.trace_id,
        "logs": result.logs,
        "warnings": result.warnings,
    })
}

#[derive(Deserialize)]
pub(super) struct Undoing {
    invocation_id: String,
    sender: String,
}

pub(super) async fn undo(
    State(Console { shared, .. }): State<Console>,
    Extension(person): Extension<Person>,
    Arguments(Undoing { invocation_id, sender }): Arguments<Undoing>,
) -> Reply<Json<Value>> {
    person.may_act_for(&sender)?;
    Ok(Json(json!({ "paths": shared.host.undo(&invocation_id, &sender).await?.len() })))
}
