//! What every page shows, and the links and sessions of other people and devices.

use axum::extract::State;
use axum::{Extension, Json};
use neuron_host::{Caller, Error, Result, Role};
use neuron_http::Reply;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Arguments, PAGE_ROWS};
use crate::Console;
use crate::sessions::SessionId;

#[derive(Deserialize)]
pub(super) struct Queue {
    /// How many of the proposals that wait are listed.
    listed: Option<usize>,
}

/// The page asks for this every second, which is how it sees what other processes propose.
pub(super) async fn pulse(caller: Caller, Queue { listed }: Queue) -> Result<Value> {
    let pending = caller.pending(None).await?;
    let oldest = pending.iter().take(listed.unwrap_or(PAGE_ROWS)).map(|proposal| {
        json!({
            "id": proposal.id,
            "kind": proposal.kind,
            "sender": proposal.sender,
            "neuron": proposal.neuron,
            "expires_at": proposal.expires_at,
        })
    });
    let oldest: Value = oldest.collect();
    let mut pulse = json!({
        "person": person(&caller),
        "now": caller.now(),
        "language": caller.language().await?,
        "pending": oldest,
        "pending_total": pending.len(),
    });
    if caller.actor().role == Role::Operator {
        let in_force = caller.policy().await?;
        let budget = caller.budget().await?;
        pulse["budget"] = json!(budget);
        pulse["budget"]["revision"] = budget.revision().into();
        pulse["has_nodes"] = caller.has_shared_store().into();
        pulse["policy_broken"] = json!(in_force.policy.broken());
        pulse["policy_rejected"] = json!(in_force.rejected);
    }
    Ok(pulse)
}

#[derive(Deserialize)]
pub(super) struct Invitation {
    /// Without one, the link is the operator's own, for another browser.
    sender: Option<String>,
}

pub(super) async fn invite(
    State(console): State<Console>,
    Extension(operator): Extension<Caller>,
    Arguments(invitation): Arguments<Invitation>,
) -> Reply<Json<Value>> {
    operator.require(Role::Operator)?;
    if let Some(sender) = &invitation.sender {
        operator.check_known_sender(sender).await?;
    }
    let guest = console.sessions.person(invitation.sender)?;
    operator.audit_act("console.link.created", json!({ "for": person(&guest) })).await?;
    Ok(Json(json!({ "path": console.invite(&guest).await? })))
}

pub(super) async fn list(
    State(console): State<Console>,
    Extension(viewer): Extension<Caller>,
    Extension(current): Extension<SessionId>,
) -> Reply<Json<Value>> {
    Ok(Json(json!({ "rows": console.sessions.list(&viewer).await?, "current": current })))
}

#[derive(Deserialize)]
pub(super) struct Ending {
    id: SessionId,
}

pub(super) async fn end(
    State(console): State<Console>,
    Extension(viewer): Extension<Caller>,
    Arguments(Ending { id }): Arguments<Ending>,
) -> Reply<Json<()>> {
    let ended = console.sessions.end(id, &viewer).await?;
    let ended = ended.ok_or_else(|| Error::not_found("that session or link has ended already"))?;
    viewer.audit_act("console.session.ended", json!({ "of": person(&ended) })).await?;
    Ok(Json(()))
}

fn person(caller: &Caller) -> Value {
    json!({ "sender": caller.sender(), "operator": caller.actor().role == Role::Operator })
}
