//! Calling a neuron, or running a script.

use std::sync::Arc;

use axum::Extension;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::HeaderMap;
use neuron_host::{CallOptions, Caller, Notes, ScriptFields};
use serde::Deserialize;

use crate::extract::{self, Params, Segment};
use crate::idempotency::Idempotency;
use crate::{App, Reply, body, trace};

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
    let (invoker, options) = (caller.clone(), query.into_options(&headers));
    let call = async move { invoker.invoke(&name, input, options).await };
    idempotency.reply(&app, &caller, body, call).await
}

pub async fn exec(
    app: State<Arc<App>>,
    caller: Extension<Caller>,
    Params(query): Params<InvokeQuery>,
    idempotency: Idempotency,
    headers: HeaderMap,
    body: Bytes,
) -> Reply {
    let read = |body: &Bytes| extract::read_fields::<ScriptFields>(body)?.into_script();
    let script = body::parse(&caller, &body, read).await?;
    let (runner, options) = (caller.clone(), query.into_options(&headers));
    idempotency.reply(&app, &caller, body, async move { runner.exec(script, options).await }).await
}

impl InvokeQuery {
    fn into_options(self, headers: &HeaderMap) -> CallOptions {
        let Self { dry_run, trace, goal, gap_pre, gap_post, cost_eur } = self;
        CallOptions {
            dry_run,
            trace: trace.or_else(|| trace::from_headers(headers)),
            notes: Notes { goal, gap_pre, gap_post, cost_eur },
            ..CallOptions::default()
        }
    }
}
