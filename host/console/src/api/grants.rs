//! Standing grants and the never-list.

use neuron_host::{Caller, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::page_of;

/// A row names this many of a grant's effects, and counts the rest.
const MAX_EFFECTS: usize = 100;

#[derive(Deserialize)]
pub(super) struct Paging {
    #[serde(default)]
    offset: usize,
}

pub(super) async fn grants(caller: Caller, Paging { offset }: Paging) -> Result<Value> {
    let mut grants = caller.grants(None).await?;
    grants.sort_by_key(|grant| std::cmp::Reverse(grant.created_at));
    let rows = grants.into_iter().map(|mut grant| {
        let total = grant.effects.len();
        grant.effects.truncate(MAX_EFFECTS);
        let mut row = json!(grant);
        row["effects_total"] = total.into();
        row
    });
    Ok(page_of(&rows.collect::<Vec<_>>(), offset))
}

#[derive(Deserialize)]
pub(super) struct Grant {
    id: String,
}

pub(super) async fn revoke_grant(caller: Caller, Grant { id }: Grant) -> Result<Value> {
    Ok(json!(caller.revoke_grant(&id, None).await?))
}

pub(super) async fn never_list(caller: Caller, Paging { offset }: Paging) -> Result<Value> {
    let mut entries = caller.never_list(None).await?;
    entries.sort_by_key(|entry| std::cmp::Reverse(entry.created_at));
    Ok(page_of(&entries, offset))
}

#[derive(Deserialize)]
pub(super) struct Never {
    sender: String,
    effect: String,
    reason: Option<String>,
}

pub(super) async fn add_never(caller: Caller, never: Never) -> Result<Value> {
    caller.check_known_sender(&never.sender).await?;
    let approver = caller.acting_for(&never.sender)?;
    Ok(json!(approver.add_never(&never.effect, never.reason.as_deref()).await?))
}

pub(super) async fn revoke_never(caller: Caller, never: Never) -> Result<Value> {
    let approver = caller.acting_for(&never.sender)?;
    approver.revoke_never(&never.effect).await.map(Value::from)
}
