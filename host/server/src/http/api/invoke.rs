//! Calling a neuron.

use axum::body::Bytes;
use axum::http::HeaderMap;
use neuron_host::governance::Role;
use neuron_host::{CallOptions, Notes};
use serde::Deserialize;

use super::budget::refusal_of_costs;
use crate::http::extract::{self, App, Caller, Params, Segment};
use crate::http::idempotency::Idempotency;
use crate::http::{Reply, trace};

/// All that a request can say about a call. Its sender, level and provenance are not among it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manner {
    #[serde(default)]
    dry_run: bool,
    trace: Option<String>,
    goal: Option<String>,
    gap_pre: Option<f64>,
    gap_post: Option<f64>,
    cost_eur: Option<f64>,
}

pub async fn invoke(
    shared: App,
    token: Caller,
    Segment(name): Segment,
    Params(manner): Params<Manner>,
    idempotency: Idempotency,
    headers: HeaderMap,
    body: Bytes,
) -> Reply {
    let input = extract::json(&shared, body.clone()).await?;
    let Manner { dry_run, trace, goal, gap_pre, gap_post, cost_eur } = manner;
    let uncharged = match cost_eur {
        Some(_) => refusal_of_costs(&shared, &token.sender).await?,
        None => None,
    };
    let options = CallOptions {
        charges_cost: uncharged.is_none(),
        dry_run,
        trace: trace.or_else(|| trace::from_headers(&headers)),
        notes: Notes { goal, gap_pre, gap_post, cost_eur },
        ..shared.call_options(&token)
    };
    let (host, role) = (shared.host.clone(), token.role);
    let call = async move {
        let mut result = host.invoke_with(&name, input, options).await;
        result.warnings.extend(uncharged.map(|refusal| format!("{refusal:#}")));
        if role == Role::Approver { result } else { result.for_agent() }
    };
    idempotency.reply(&shared, body, call).await
}
