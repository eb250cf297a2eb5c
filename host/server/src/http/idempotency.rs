//! `Idempotency-Key`: a request that is sent again gets its first reply, and does not run again.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderName, HeaderValue};
use axum::response::Response;
use neuron_core::Context;
use neuron_host::governance::{Claim, KeyClaim, TokenInfo};
use neuron_host::{CallResult, Error, Host, Json, Outcome, Result};
use serde::Deserialize;

use super::body::Share;
use super::sites::only;
use super::{Refusal, Reply, reply};
use crate::server::Shared;

const KEY: HeaderName = HeaderName::from_static("idempotency-key");
const REPLAYED: HeaderName = HeaderName::from_static("idempotent-replayed");

/// A request's key, if it has one.
pub(super) struct Idempotency(Option<Keyed>);

struct Keyed {
    key: String,
    token: Arc<TokenInfo>,
    target: String,
    share: Share,
}

impl<S: Send + Sync> FromRequestParts<S> for Idempotency {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        let Some(key) = only(&parts.headers, KEY)? else { return Ok(Self(None)) };
        let (Some(token), Some(share)) = (parts.extensions.get(), parts.extensions.get()) else {
            return Err(Error::host("the route has no guard").into());
        };
        Ok(Self(Some(Keyed {
            key: key.to_owned(),
            token: Arc::clone(token),
            target: parts.uri.to_string(),
            share: Share::clone(share),
        })))
    }
}

impl Idempotency {
    /// Replies with the result of `call`.
    ///
    /// Without a key, a client that leaves cancels the call. With one, it has said that it will
    /// come back, so the call runs on and its result is kept.
    pub async fn reply(
        self,
        shared: &Shared,
        body: Bytes,
        call: impl Future<Output = CallResult> + Send + 'static,
    ) -> Reply {
        match self.0 {
            None => Ok(reply::result(&call.await)),
            Some(keyed) => {
                Ok(shared.finish(keyed.run(shared.host.clone(), body, Box::pin(call))).await?)
            }
        }
    }
}

impl Keyed {
    async fn run(
        self,
        host: Host,
        body: Bytes,
        call: impl Future<Output = CallResult>,
    ) -> Result<Response> {
        let Self { key, token, target, share: _share } = self;
        let claim = host.blocking(move |host| {
            // The role and the level count, so that no token gets a reply made for a stronger one.
            let context = serde_json::json!([token.role, token.autonomy, target]).to_string();
            host.governance().claim_key(&token.sender, &key, &[context.as_bytes(), &body].concat())
        });
        match claim.await? {
            Claim::Done(result) => replay(&result),
            Claim::Fresh(claim) => {
                let result = call.await;
                host.changing(move |host| Ok(keep(host, claim, &result))).await
            }
        }
    }
}

/// A request that was refused before anything ran may be tried again under its key.
fn keep(host: &Host, claim: KeyClaim, result: &CallResult) -> Response {
    let kept = if result.error.is_some() && result.usage.fuel == 0 {
        host.governance().release_key(claim)
    } else {
        host.governance().complete_key(claim, result)
    };
    if let Err(error) = kept {
        tracing::warn!(%error, "an idempotency key stays taken, without its result");
    }
    reply::result(result)
}

fn replay(result: &Json) -> Result<Response> {
    #[derive(Deserialize)]
    struct Ending {
        outcome: Outcome,
        error: Option<Error>,
    }
    let Ending { outcome, error } =
        Ending::deserialize(result.value()).host_context(|| "cannot read the kept result")?;
    let mut response =
        reply::with_status(reply::status_of(outcome, error.map(|error| error.class)), result);
    response.headers_mut().insert(REPLAYED, HeaderValue::from_static("true"));
    Ok(response)
}
