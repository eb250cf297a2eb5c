//! Finding, reading and creating neurons.

use std::collections::{BTreeMap, HashMap};

use axum::Json;
use axum::body::Bytes;
use axum::http::HeaderMap;
use neuron_core::birth::Content;
use neuron_host::registry::Status;
use neuron_host::registry::journal::Totals;
use neuron_host::{Bundle, CallOptions, Error, Result, ToolDefinition};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::http::extract::{self, App, Caller, NoParams, Params, Segment};
use crate::http::idempotency::Idempotency;
use crate::http::{Reply, quoted, trace};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Search {
    q: Option<String>,
    limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Creation {
    files: BTreeMap<String, Content>,
}

/// What this token is offered: by name, or for a search the best fit first.
pub async fn list(
    shared: App,
    token: Caller,
    Params(search): Params<Search>,
) -> Reply<Json<Vec<ToolDefinition>>> {
    let mut offered = shared.host.offered(&shared.call_options(&token)).await?;
    if let Some(words) = search.q {
        let matches = shared.blocking(move |host| host.registry().search(&words)).await?;
        let mut by_name: HashMap<_, _> =
            offered.drain(..).map(|tool| (tool.name.clone(), tool)).collect();
        offered.extend(matches.iter().filter_map(|found| by_name.remove(&found.status.name)));
    }
    offered.truncate(search.limit.unwrap_or(usize::MAX));
    Ok(Json(offered))
}

/// Its counts are this sender's own, and where it lies is the operator's business.
pub async fn describe(shared: App, token: Caller, Segment(name): Segment) -> Reply<Json<Value>> {
    let status = shared.blocking(move |host| {
        let status = host.registry().status(&name)?;
        // A journal that cannot be read is the status's `problem` already.
        let Totals { calls, successes, last_invocation } =
            host.registry().journal(&name)?.totals_by(Some(&token.sender)).unwrap_or_default();
        Ok(Status { calls, successes, last_invocation, ..status })
    });
    let status = status.await?;
    let mut description = json!(status);
    if let Some(fields) = description.as_object_mut() {
        fields.retain(|field, _| field != "path");
    }
    description["manifest"] = json!(status.manifest);
    Ok(Json(description))
}

pub async fn create(
    shared: App,
    token: Caller,
    _: Params<NoParams>,
    idempotency: Idempotency,
    headers: HeaderMap,
    body: Bytes,
) -> Reply {
    let creation: Creation = extract::fields(&shared, body.clone()).await?;
    let bundle = shared.blocking(move |_| creation.into_bundle()).await?;
    let options =
        CallOptions { trace: trace::from_headers(&headers), ..shared.call_options(&token) };
    let host = shared.host.clone();
    idempotency.reply(&shared, body, async move { host.create(bundle, options).await }).await
}

impl Creation {
    fn into_bundle(self) -> Result<Bundle> {
        if self.files.contains_key("Cargo.toml") {
            // Its build scripts would run outside the sandbox.
            return Err(Error::manifest("a crate is not built here")
                .hint("run `neuron build` yourself, and send its `body.wasm`"));
        }
        let files = self.files.iter().map(|(name, content)| {
            let bytes = content
                .bytes(None)
                .map_err(|error| error.at(format_args!("`{}`", quoted(name))))?;
            Ok((name.clone(), bytes.into_owned()))
        });
        Bundle::from_files(files.collect::<Result<Vec<_>>>()?)
    }
}
