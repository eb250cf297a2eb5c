//! What is spent, and which model tier that leaves.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::{Extension, Json};
use neuron_host::policy::{BudgetStatus, MicroEuros, Purpose};
use neuron_host::{CallResult, Caller};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::extract::{self, NoParams, Params};
use crate::idempotency::Idempotency;
use crate::{App, Reply};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TierQuery {
    purpose: Purpose,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CostBody {
    cost_eur: f64,
}

pub async fn status(caller: Extension<Caller>) -> Reply<Json<BudgetStatus>> {
    Ok(Json(caller.budget().await?))
}

pub async fn tier(
    caller: Extension<Caller>,
    Params(TierQuery { purpose }): Params<TierQuery>,
) -> Reply<Json<Value>> {
    Ok(Json(json!({ "purpose": purpose, "tier": caller.tier(purpose).await? })))
}

/// Its reply is a result, so that a report which is sent again can be counted once.
pub async fn report_cost(
    app: State<Arc<App>>,
    caller: Extension<Caller>,
    _: Params<NoParams>,
    idempotency: Idempotency,
    body: Bytes,
) -> Reply {
    let CostBody { cost_eur } = extract::fields(&caller, &body).await?;
    let (cost, reporter) = (MicroEuros::from_eur(cost_eur)?, caller.clone());
    let report = async move {
        let budget = reporter.report_cost(cost).await;
        budget.map_or_else(CallResult::from, |budget| neuron_host::Json::from(json!(budget)).into())
    };
    idempotency.reply(&app, &caller, body, report).await
}
