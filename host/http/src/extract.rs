//! The parts of a request, each refused in the result shape when it is malformed.

use axum::body::Bytes;
use axum::extract::{FromRequestParts, Path, Query};
use axum::http::request::Parts;
use neuron_core::text;
use neuron_host::{Caller, Error, Json, Result};
use serde::de::DeserializeOwned;

use crate::{Refusal, body};

/// A parser's message may quote any amount of what it was given.
const MAX_CAUSE_CHARS: usize = 300;

/// The one variable segment of a route's path.
pub(crate) struct Segment(pub String);

impl<S: Send + Sync> FromRequestParts<S> for Segment {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let path = Path::from_request_parts(parts, state).await;
        Ok(Self(path.map_err(|cause| malformed("path", &cause))?.0))
    }
}

/// The query string. Each `T` denies unknown fields: a misspelt `dry_run` must not commit.
pub(crate) struct Params<T>(pub T);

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
pub(crate) struct NoParams {}

/// A body as JSON, whatever its `Content-Type` says. An empty one is `{}`.
pub(crate) async fn json(caller: &Caller, body: &Bytes) -> Result<Json> {
    body::parse(caller, body, |body| read_json(body)).await
}

/// A body that is an object with the fields of `T`.
pub(crate) async fn fields<T: DeserializeOwned + Send + 'static>(
    caller: &Caller,
    body: &Bytes,
) -> Result<T> {
    body::parse(caller, body, |body| read_fields(body)).await
}

/// As [`fields`], on this thread.
pub(crate) fn read_fields<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    let json = read_json(body)?;
    if !json.is_object() {
        return Err(malformed("body", &"it is not a JSON object"));
    }
    serde_json::from_str(json.text()).map_err(|cause| malformed("body", &cause))
}

fn read_json(body: &[u8]) -> Result<Json> {
    Json::from_bytes(if body.is_empty() { b"{}" } else { body })
        .map_err(|error| error.at("the body"))
}

fn malformed(part: &str, cause: &(impl ToString + ?Sized)) -> Error {
    let cause = text::visible(&text::excerpt(&cause.to_string(), MAX_CAUSE_CHARS)).into_owned();
    Error::usage(format!("cannot read the {part}: {cause}"))
        .hint("`/openapi.json` describes this route")
}
