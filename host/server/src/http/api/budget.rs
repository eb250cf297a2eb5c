//! What is spent, and which model tier that leaves.

use axum::Json;
use axum::body::Bytes;
use neuron_host::policy::{BudgetStatus, MicroEuros, Purpose};
use neuron_host::{CallResult, Error, ErrorClass, Result, uninterrupted};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::http::Reply;
use crate::http::extract::{self, App, Caller, NoParams, Params};
use crate::http::idempotency::Idempotency;
use crate::server::Shared;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Use {
    purpose: Purpose,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Cost {
    cost_eur: f64,
}

pub async fn status(shared: App) -> Reply<Json<BudgetStatus>> {
    Ok(Json(shared.blocking(|host| host.governance().budget()).await?))
}

pub async fn tier(shared: App, Params(Use { purpose }): Params<Use>) -> Reply<Json<Value>> {
    let tier = shared.blocking(move |host| host.governance().tier(purpose)).await?;
    Ok(Json(json!({ "purpose": purpose, "tier": tier })))
}

/// Its reply is a result, so that a report which is sent again can be counted once.
pub async fn report_cost(
    shared: App,
    token: Caller,
    _: Params<NoParams>,
    idempotency: Idempotency,
    body: Bytes,
) -> Reply {
    let Cost { cost_eur } = extract::fields(&shared, body.clone()).await?;
    let cost = MicroEuros::from_eur(cost_eur)?;
    if let Some(refusal) = refusal_of_costs(&shared, &token.sender).await? {
        return Err(refusal.into());
    }
    let counter = shared.0.clone();
    let report = async move {
        let budget =
            uninterrupted(counter.blocking(move |host| host.governance().report_cost(cost))).await;
        budget.map_or_else(CallResult::from, |budget| neuron_host::Json::from(json!(budget)).into())
    };
    idempotency.reply(&shared, body, report).await
}

/// Why this sender's word on a cost is not taken: the budget is every sender's.
pub(super) async fn refusal_of_costs(shared: &Shared, sender: &str) -> Result<Option<Error>> {
    let in_force = shared.blocking(|host| host.governance().in_force()).await?;
    Ok((!in_force.policy.reports_costs(sender)).then(|| {
        let message = format!("a cost that `{sender}` reports does not count against the budget");
        let hint =
            format!("the operator can take `reports_costs: false` from `{sender}` in policy.yaml");
        Error::new(ErrorClass::Policy, message).hint(hint)
    }))
}
