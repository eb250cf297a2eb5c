//! The server about itself.

use std::sync::LazyLock;

use axum::Json;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use neuron_core::yaml;
use neuron_host::{ErrorClass, Result};
use serde_json::{Value, json};

use crate::http::Reply;
use crate::http::extract::App;

static OPENAPI: LazyLock<Result<Value>> = LazyLock::new(|| {
    let source = include_bytes!("../openapi.yaml");
    let mut document: Value = yaml::parse("openapi.yaml", source, ErrorClass::Host)?;
    document["info"]["version"] = env!("CARGO_PKG_VERSION").into();
    Ok(document)
});

pub async fn health() -> Json<Value> {
    Json(json!({ "ok": true }))
}

pub async fn openapi() -> Reply<Json<&'static Value>> {
    Ok(Json(OPENAPI.as_ref().map_err(Clone::clone)?))
}

pub async fn metrics(shared: App) -> Reply {
    let metrics = shared.metrics.clone();
    let text = shared.blocking(move |host| metrics.render(host)).await?;
    let format = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    Ok(([(CONTENT_TYPE, format)], text).into_response())
}
