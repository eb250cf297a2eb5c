//! Reads a handler's arguments.

use axum::Json;
use axum::extract::{FromRequest, Query, Request};
use axum::http::Method;
use neuron_host::Error;
use neuron_http::{Refusal, Reply};
use serde::de::DeserializeOwned;

/// The JSON body of a POST, or else the query.
pub(super) struct Arguments<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Arguments<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, state: &S) -> Reply<Self> {
        let read = if request.method() == Method::POST {
            let body = Json::from_request(request, state).await;
            body.map(|Json(body)| body).map_err(|fault| (fault.status(), fault.body_text()))
        } else {
            let query = Query::try_from_uri(request.uri());
            query.map(|Query(query)| query).map_err(|fault| (fault.status(), fault.body_text()))
        };
        read.map(Self).map_err(|(status, text)| Refusal::new(status, Error::usage(text)))
    }
}
