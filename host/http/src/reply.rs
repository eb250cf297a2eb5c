//! Results and errors as HTTP replies.

use std::time::Duration;

use axum::Json;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use neuron_host::{CallResult, Error, ErrorClass, Outcome};

/// An error, sent in the one result shape.
pub struct Refusal {
    status: StatusCode,
    error: Error,
}

/// What a handler gives.
pub type Reply<T = Response> = Result<T, Refusal>;

impl Refusal {
    /// For a fault of the request that has a status of its own.
    pub fn new(status: StatusCode, error: Error) -> Self {
        Self { status, error }
    }

    pub(crate) fn too_slow(part: &str, waited: Duration) -> Self {
        let message =
            format!("gave up on the request's {part} after {:.1} s", waited.as_secs_f64());
        let error = Error::usage(message).hint("send the whole request without pausing");
        Self::new(StatusCode::REQUEST_TIMEOUT, error)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::new(status_of(error.class.outcome(), Some(error.class)), error)
    }
}

/// The error is also in the response's extensions, for a route that must word it differently.
impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = with_status(self.status, &CallResult::from(self.error.clone()));
        response.extensions_mut().insert(self.error);
        response
    }
}

/// A call's result, with the status that fits it.
pub(crate) fn result(result: &CallResult) -> Response {
    with_status(status_of(result.outcome, result.error.as_ref().map(|error| error.class)), result)
}

pub(crate) fn with_status(status: StatusCode, body: &impl serde::Serialize) -> Response {
    let mut response = (status, Json(body)).into_response();
    let (name, value) = match status {
        StatusCode::UNAUTHORIZED => (WWW_AUTHENTICATE, "Bearer"),
        StatusCode::SERVICE_UNAVAILABLE => (RETRY_AFTER, "1"),
        _ => return response,
    };
    response.headers_mut().insert(name, HeaderValue::from_static(value));
    response
}

/// A neuron's own failures are 422, not 5xx: proxies and clients retry those, and count them
/// against the server's health.
pub(crate) fn status_of(outcome: Outcome, class: Option<ErrorClass>) -> StatusCode {
    match (outcome, class) {
        (Outcome::Success, _) => StatusCode::OK,
        (Outcome::ApprovalRequired, _) => StatusCode::ACCEPTED,
        (_, Some(ErrorClass::NotFound)) => StatusCode::NOT_FOUND,
        (_, Some(ErrorClass::Conflict)) => StatusCode::CONFLICT,
        (_, Some(ErrorClass::Rate)) => StatusCode::TOO_MANY_REQUESTS,
        (_, Some(ErrorClass::Host)) => StatusCode::INTERNAL_SERVER_ERROR,
        (_, Some(ErrorClass::Overloaded | ErrorClass::Unavailable | ErrorClass::Cancelled)) => {
            StatusCode::SERVICE_UNAVAILABLE
        }
        (Outcome::Invalid, _) => StatusCode::BAD_REQUEST,
        (Outcome::Denied, _) => StatusCode::FORBIDDEN,
        (Outcome::Error | Outcome::Timeout | Outcome::QuotaExceeded, _) => {
            StatusCode::UNPROCESSABLE_ENTITY
        }
    }
}

/// The refusal of headers that came too slowly. It is a whole HTTP message, since there is no request to reply to.
pub fn slow_head_reply(waited: Duration) -> String {
    let Refusal { status, error } = Refusal::too_slow("headers", waited);
    let body = serde_json::to_string(&CallResult::from(error)).unwrap_or_default();
    format!(
        "HTTP/1.1 {status}\r\ncontent-type: application/json\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}
