//! The server about itself.

use std::sync::{Arc, LazyLock};

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::{Extension, Json};
use neuron_core::yaml;
use neuron_host::{Caller, ErrorClass, Result};
use serde_json::{Value, json};

use crate::{App, Reply};

static OPENAPI: LazyLock<Result<Value>> = LazyLock::new(|| {
    let source = include_bytes!("../../openapi.yaml");
    let mut document: Value = yaml::parse("openapi.yaml", source, ErrorClass::Host)?;
    document["info"]["version"] = env!("CARGO_PKG_VERSION").into();
    Ok(document)
});

pub async fn health() -> Json<Value> {
    Json(json!({ "ok": true }))
}

pub async fn readiness(app: State<Arc<App>>) -> Reply<Json<Value>> {
    app.check_ready().await?;
    Ok(Json(json!({ "ok": true })))
}

pub async fn openapi() -> Reply<Json<&'static Value>> {
    Ok(Json(OPENAPI.as_ref().map_err(Clone::clone)?))
}

pub async fn metrics(app: State<Arc<App>>, caller: Extension<Caller>) -> Reply {
    let text = app.metrics.render(&caller).await?;
    let format = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    Ok(([(CONTENT_TYPE, format)], text).into_response())
}
