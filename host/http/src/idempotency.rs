//! The `Idempotency-Key` header.

use axum::body::Bytes;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderName, HeaderValue};
use axum::response::Response;
use neuron_core::Context;
use neuron_host::{CallResult, Caller, Error, Idempotent, Json, Outcome, Result};
use serde::Deserialize;

use crate::sites::only;
use crate::{App, Refusal, Reply, reply};

const KEY: HeaderName = HeaderName::from_static("idempotency-key");
const REPLAYED: HeaderName = HeaderName::from_static("idempotent-replayed");

/// A request's key, if it has one.
pub(crate) struct Idempotency {
    key: Option<String>,
    /// The path and the query.
    target: String,
}

impl<S: Send + Sync> FromRequestParts<S> for Idempotency {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        let key = only(&parts.headers, KEY)?.map(str::to_owned);
        Ok(Self { key, target: parts.uri.to_string() })
    }
}

impl Idempotency {
    /// Replies with the result of `call`.
    ///
    /// Without a key, a client that leaves cancels the call. With one, it has said that it will
    /// come back, so the call runs on and its result is kept.
    pub async fn reply(
        self,
        app: &App,
        caller: &Caller,
        body: Bytes,
        call: impl Future<Output = CallResult> + Send + 'static,
    ) -> Reply {
        let Some(key) = self.key else { return Ok(reply::result(&call.await)) };
        let (keeper, target) = (caller.clone(), self.target);
        let once = async move { keeper.idempotent(&key, &target, &body, call).await };
        Ok(match app.in_background(caller, once).await? {
            Idempotent::Fresh(result) => reply::result(&result),
            Idempotent::Replayed(result) => replay(&result)?,
        })
    }
}

fn replay(result: &Json) -> Result<Response> {
    #[derive(Deserialize)]
    struct Ending {
        outcome: Outcome,
        error: Option<Error>,
    }
    let Ending { outcome, error } =
        serde_json::from_str(result.text()).host_context(|| "cannot read the kept result")?;
    let mut response =
        reply::with_status(reply::status_of(outcome, error.map(|error| error.class)), result);
    response.headers_mut().insert(REPLAYED, HeaderValue::from_static("true"));
    Ok(response)
}
