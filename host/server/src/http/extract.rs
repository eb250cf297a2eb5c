//! The parts of a request, each refused in the result shape when it is malformed.

use std::sync::Arc;

use axum::Extension;
use axum::body::Bytes;
use axum::extract::{FromRequestParts, Path, Query, State};
use axum::http::request::Parts;
use neuron_core::text;
use neuron_host::governance::TokenInfo;
use neuron_host::{Error, Json, Result};
use serde::de::DeserializeOwned;

use super::Refusal;
use crate::server::Shared;

/// A longer body would hold up the other requests of its thread.
const PARSED_INLINE_BYTES: usize = 256 << 10;
/// A parser's message may quote any amount of what it was given.
const MAX_CAUSE_CHARS: usize = 300;

pub(super) type App = State<Arc<Shared>>;
/// Who is calling, as the guard found.
pub(super) type Caller = Extension<Arc<TokenInfo>>;

/// The one variable segment of a route's path.
pub(super) struct Segment(pub String);

impl<S: Send + Sync> FromRequestParts<S> for Segment {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let path = Path::from_request_parts(parts, state).await;
        Ok(Self(path.map_err(|cause| malformed("path", &cause))?.0))
    }
}

/// The query string. Each `T` denies unknown fields: a misspelt `dry_run` must not commit.
pub(super) struct Params<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Params<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        let query = Query::try_from_uri(&parts.uri).map_err(|rejection| {
            malformed("query", std::error::Error::source(&rejection).unwrap_or(&rejection))
        })?;
        Ok(Self(query.0))
    }
}

/// The query string of a route that takes none.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NoParams {}

/// A body as JSON, whatever its `Content-Type` says. An empty one is `{}`.
pub(super) async fn json(shared: &Shared, body: Bytes) -> Result<Json> {
    let parse = |body: &[u8]| Json::from_bytes(body).map_err(|error| error.at("the body"));
    match body.len() {
        0 => parse(b"{}"),
        1..=PARSED_INLINE_BYTES => parse(&body),
        _ => shared.blocking(move |_| parse(&body)).await,
    }
}

/// A body that is an object with the fields of `T`.
pub(super) async fn fields<T: DeserializeOwned>(shared: &Shared, body: Bytes) -> Result<T> {
    let value = json(shared, body).await?.into_value();
    if !value.is_object() {
        return Err(malformed("body", &"it is not a JSON object"));
    }
    serde_json::from_value(value).map_err(|cause| malformed("body", &cause))
}

fn malformed(part: &str, cause: &(impl ToString + ?Sized)) -> Error {
    let cause = text::visible(&text::excerpt(&cause.to_string(), MAX_CAUSE_CHARS)).into_owned();
    Error::usage(format!("cannot read the {part}: {cause}"))
        .hint("`/openapi.json` describes this route")
}
