//! Calling a neuron.

use std::sync::Arc;

use axum::Extension;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::HeaderMap;
use neuron_host::{CallOptions, Caller, Notes};
use serde::Deserialize;

use crate::extract::{self, Params, Segment};
use crate::idempotency::Idempotency;
use crate::{App, Reply, trace};

/// All that a request can say about a call. Its sender, level and provenance are not among it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InvokeQuery {
    #[serde(default)]
    dry_run: bool,
    trace: Option<String>,
    goal: Option<String>,
    gap_pre: Option<f64>,
    gap_post: Option<f64>,
    cost_eur: Option<f64>,
}

pub async fn invoke(
    app: State<Arc<App>>,
    caller: Extension<Caller>,
    Segment(name): Segment,
    Params(query): Params<InvokeQuery>,
    idempotency: Idempotency,
    headers: HeaderMap,
    body: Bytes,
) -> Reply {
    let input = extract::json(&caller, &body).await?;
    let InvokeQuery { dry_run, trace, goal, gap_pre, gap_post, cost_eur } = query;
    let options = CallOptions {
        dry_run,
        trace: trace.or_else(|| trace::from_headers(&headers)),
        notes: Notes { goal, gap_pre, gap_post, cost_eur },
        ..CallOptions::default()
    };
    let invoker = caller.clone();
    let call = async move { invoker.invoke(&name, input, options).await };
    idempotency.reply(&app, &caller, body, call).await
}
