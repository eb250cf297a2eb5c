//! Spending against the caps, and raising them for a while.

use jiff::SignedDuration;
use neuron_host::policy::MicroEuros;
use neuron_host::{BudgetRaise, Caller, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Nothing;

pub(super) async fn status(caller: Caller, _: Nothing) -> Result<Value> {
    let usual = caller.policy_overview().await?.budget;
    Ok(json!({ "status": caller.budget().await?, "usual": usual }))
}

#[derive(Deserialize)]
pub(super) struct Raise {
    soft: Option<f64>,
    hard: Option<f64>,
    hourly: Option<f64>,
    hours: u16,
    reason: String,
}

pub(super) async fn raise(caller: Caller, raise: Raise) -> Result<Value> {
    let cap = |euros: Option<f64>| euros.map(MicroEuros::from_eur).transpose();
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
