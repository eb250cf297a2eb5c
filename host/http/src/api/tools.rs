//! A runtime's other tools: the decision before each, and the event after it.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::Request;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use futures_util::FutureExt;
use neuron_host::policy::{ToolDecision, ToolRequest, well_formed};
use neuron_host::{Caller, Error};
use serde_json::json;

use crate::{Reply, body, extract};

/// How long a decision may take. A plugin that times out lets the call through, so the denial must
/// arrive before that.
const DECISION_DEADLINE: Duration = Duration::from_millis(2500);

pub async fn decide(caller: Extension<Caller>, body: Bytes) -> Reply<Json<ToolDecision>> {
    let request = body::parse(&caller, &body, |body| ToolRequest::parse(body)).await?;
    Ok(Json(caller.decide_tool(&request).await))
}

pub async fn record_event(caller: Extension<Caller>, body: Bytes) -> Reply {
    // A plugin may cut a result in the middle of a character, as text or as bytes.
    let event = body::parse(&caller, &body, |body| {
        extract::read_fields(well_formed(&String::from_utf8_lossy(body)).as_bytes())
    });
    caller.record_tool_event(&event.await?).await?;
    Ok((StatusCode::ACCEPTED, Json(json!({ "accepted": true }))).into_response())
}

/// Whether a request asks for a decision, even under a wrong prefix or with a stray slash. A 404
/// there would make a plugin let every call through.
pub fn asks_for_decision(request: &Request) -> bool {
    request.method() == Method::POST
        && request.uri().path().trim_end_matches('/').ends_with("/policy/decide")
}

/// Turns whatever is not a decision into a denial with status 200: plugins take any other status as a yes.
pub async fn failing_closed(decision: impl Future<Output = Response>) -> Response {
    let deny = |reason: &str| Json(ToolDecision::fail_closed(reason)).into_response();
    match tokio::time::timeout(DECISION_DEADLINE, AssertUnwindSafe(decision).catch_unwind()).await {
        Ok(Ok(response)) if response.status() == StatusCode::OK => response,
        Ok(Ok(mut refusal)) => {
            let error = refusal.extensions().get::<Error>();
            let mut denial =
                deny(&error.map_or(refusal.status().to_string(), |error| format!("{error:#}")));
            std::mem::swap(denial.extensions_mut(), refusal.extensions_mut());
            denial
        }
        Ok(Err(_)) => deny("the server failed"),
        Err(_) => {
            deny(&format!("no decision was reached in {:.1} s", DECISION_DEADLINE.as_secs_f64()))
        }
    }
}
