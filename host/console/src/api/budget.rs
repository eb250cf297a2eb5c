//! Spending against the caps, and raising them for a while.

use jiff::SignedDuration;
use neuron_host::{BudgetRaise, Caller, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Nothing;
use super::amount::Amount;

pub(super) async fn usual_caps(caller: Caller, _: Nothing) -> Result<Value> {
    Ok(json!(caller.policy_overview().await?.budget))
}

#[derive(Deserialize)]
pub(super) struct Raise {
    soft: Option<Amount>,
    hard: Option<Amount>,
    hourly: Option<Amount>,
    hours: u16,
    reason: String,
}

pub(super) async fn raise(caller: Caller, raise: Raise) -> Result<Value> {
    let language = caller.language().await?;
    let cap = |amount: Option<Amount>| amount.map(|amount| amount.read(language)).transpose();
    let raise = BudgetRaise {
        soft: cap(raise.soft)?,
        hard: cap(raise.hard)?,
        hourly: cap(raise.hourly)?,
        duration: SignedDuration::from_hours(raise.hours.into()),
        reason: raise.reason,
    };
    Ok(json!(caller.raise_budget(raise).await?))
}

pub(super) async fn end_raise(caller: Caller, _: Nothing) -> Result<Value> {
    Ok(json!(caller.end_raise().await?))
}
