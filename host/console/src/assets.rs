//! The page, its scripts and styles, and its labels. None holds anything of a workspace.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{Html, IntoResponse, Response};
use include_dir::{Dir, include_dir};
use neuron_host::REVIEW_MESSAGES;
use neuron_host::policy::{Language, PROMPTS};
use serde_json::{Value, json};

use crate::{Console, MESSAGES, sign_in};

static ASSETS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/assets");

pub(crate) fn shell(status: StatusCode) -> Response {
    (status, Html(include_str!("../index.html"))).into_response()
}

/// Without a session it is the same page, which then says how to sign in.
pub(crate) async fn page(State(console): State<Console>, headers: HeaderMap) -> Response {
    let cookies = sign_in::cookies(&headers).collect();
    match console.sessions.find(cookies).await {
        Ok(Some(_)) => shell(StatusCode::OK),
        Ok(None) => shell(StatusCode::UNAUTHORIZED),
        // Serve the page anyway: its own requests then show the cause.
        Err(_) => ([(RETRY_AFTER, "1")], shell(StatusCode::SERVICE_UNAVAILABLE)).into_response(),
    }
}

pub(crate) async fn file(Path(path): Path<String>) -> Response {
    let Some(file) = ASSETS.get_file(&path) else { return StatusCode::NOT_FOUND.into_response() };
    let content_type = match path.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "application/octet-stream",
    };
    ([(CONTENT_TYPE, content_type)], file.contents()).into_response()
}

pub(crate) async fn messages(State(console): State<Console>) -> Json<Value> {
    // While the policy is out of reach, the page still needs the words to say so.
    let language = console.operator.language().await.unwrap_or(Language::English);
    let mut messages = PROMPTS.templates(language);
    messages.extend(REVIEW_MESSAGES.templates(language));
    messages.extend(MESSAGES.templates(language));
    Json(json!({ "language": language, "messages": messages }))
}
