//! Finding, reading and creating neurons.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::{Extension, Json};
use neuron_core::birth::Content;
use neuron_host::{Bundle, CallOptions, Caller, Description, Error, Result, ToolDefinition};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::extract::{self, NoParams, Params, Segment};
use crate::idempotency::Idempotency;
use crate::{App, Reply, body, quoted, trace};

/// The most neurons in one reply. A search finds the rest.
const MAX_LISTED: usize = 500;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListQuery {
    q: Option<String>,
    limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CreateBody {
    files: BTreeMap<String, Box<RawValue>>,
    first_call: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BinaryFile {
    base64: String,
}

/// What this token is offered: by name, or for a search the best fit first.
pub async fn list(
    caller: Extension<Caller>,
    Params(query): Params<ListQuery>,
) -> Reply<Json<Vec<ToolDefinition>>> {
    let (limit, options) =
        (query.limit.unwrap_or(MAX_LISTED).min(MAX_LISTED), CallOptions::default());
    Ok(Json(match query.q {
        Some(words) => caller.search(&words, limit, options).await?.neurons,
        None => caller.offered(limit, options).await?,
    }))
}

pub async fn describe(caller: Extension<Caller>, Segment(name): Segment) -> Reply<Json<Value>> {
    let Description { status, manifest } = caller.describe(&name, CallOptions::default()).await?;
    let mut description = json!(status);
    if let Some(fields) = description.as_object_mut() {
        fields.shift_remove("path");
    }
    description["manifest"] = json!(manifest);
    Ok(Json(description))
}

pub async fn create(
    app: State<Arc<App>>,
    caller: Extension<Caller>,
    _: Params<NoParams>,
    idempotency: Idempotency,
    headers: HeaderMap,
    body: Bytes,
) -> Reply {
    let (bundle, first_input) = body::parse(&caller, &body, |body| read_create(body)).await?;
    let options =
        CallOptions { trace: trace::from_headers(&headers), first_input, ..CallOptions::default() };
    let creator = caller.clone();
    idempotency
        .reply(&app, &caller, body, async move { creator.create(bundle, options).await })
        .await
}

/// The neuron, and the input of its first call.
fn read_create(body: &[u8]) -> Result<(Bundle, Option<String>)> {
    let CreateBody { files, first_call } = extract::read_fields(body)?;
    Ok((read_bundle(files)?, first_call.map(|input| input.get().to_owned())))
}

fn read_bundle(files: BTreeMap<String, Box<RawValue>>) -> Result<Bundle> {
    if files.contains_key("Cargo.toml") {
        // Its build scripts would run outside the sandbox.
        return Err(Error::manifest("a crate is not built here")
            .hint("run `neuron build` yourself, and send its `body.wasm`"));
    }
    let files = files.into_iter().map(|(name, file)| {
        let bytes =
            read_file(file.get()).map_err(|error| error.at(format_args!("`{}`", quoted(&name))))?;
        Ok((name, bytes))
    });
    Bundle::from_files(files.collect::<Result<Vec<_>>>()?)
}

/// Each form is tried on the text, since an untagged enum would first build whatever was sent.
fn read_file(json: &str) -> Result<Vec<u8>> {
    if let Ok(text) = serde_json::from_str::<String>(json) {
        return Ok(text.into_bytes());
    }
    let BinaryFile { base64 } = serde_json::from_str(json)
        .map_err(|_| Error::manifest(r#"a file is text, or `{"base64": DATA}`"#))?;
    Ok(Content::Binary { base64 }.bytes(None)?.into_owned())
}
