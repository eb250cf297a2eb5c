//! What is spent, and which model tier that leaves.

use axum::Json;
use axum::body::Bytes;
use neuron_host::policy::{BudgetStatus, MicroEuros, Purpose};
use neuron_host::{CallResult, uninterrupted};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::http::Reply;
use crate::http::extract::{self, App, NoParams, Params};
use crate::http::idempotency::Idempotency;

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
    _: Params<NoParams>,
    idempotency: Idempotency,
    body: Bytes,
) -> Reply {
    let Cost { cost_eur } = extract::fields(&shared, body.clone()).await?;
    let cost = MicroEuros::from_eur(cost_eur)?;
    let counter = shared.0.clone();
    let report = async move {
        let budget =
            uninterrupted(counter.blocking(move |host| host.governance().report_cost(cost))).await;
        budget.map_or_else(CallResult::from, |budget| neuron_host::Json::from(json!(budget)).into())
    };
    idempotency.reply(&shared, body, report).await
}
