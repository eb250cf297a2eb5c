//! What every page shows, and links for other people and devices.

use axum::extract::State;
use axum::{Extension, Json};
use neuron_host::{Caller, Result, Role, TokenSpec};
use neuron_http::Reply;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Arguments, Nothing, PAGE_ROWS};
use crate::Console;

/// The page asks for this every second, which is how it sees what other processes propose.
pub(super) async fn pulse(caller: Caller, _: Nothing) -> Result<Value> {
    let pending = caller.pending(None).await?;
    let oldest = pending.iter().take(PAGE_ROWS).map(|proposal| {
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
        pulse["budget"] = json!(caller.budget().await?);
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
    let guest = match invitation.sender {
        Some(sender) => operator.delegate(TokenSpec {
            sender,
            role: Role::Approver,
            autonomy: None,
            elicitation: false,
        })?,
        None => operator.clone(),
    };
    operator.audit_act("console.link.created", json!({ "for": person(&guest) })).await?;
    Ok(Json(json!({ "path": console.invite(guest)? })))
}

fn person(caller: &Caller) -> Value {
    json!({ "sender": caller.sender(), "operator": caller.actor().role == Role::Operator })
}
