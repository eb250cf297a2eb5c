//! Who may use the console's JSON, and what a browser may do with its answers.

use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use neuron_host::{Error, ErrorClass};
use neuron_http::{Refusal, Reply, guard};

use crate::{Console, sign_in};

/// Carries the half of a session's secret that the page keeps.
const KEY_HEADER: &str = "x-console-key";

const MAX_BODY_BYTES: usize = 4 << 20;

/// With Trusted Types required and none allowed, the browser itself refuses to parse text as markup.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

pub(crate) async fn harden(mut response: Response) -> Response {
    for (name, value) in [
        ("content-security-policy", CONTENT_SECURITY_POLICY),
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "same-origin"),
        ("cache-control", "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Lets through the requests of a signed-in page, and tells their handlers who made them.
pub(crate) async fn session(
    State(console): State<Console>,
    mut request: Request,
    next: Next,
) -> Reply {
    let headers = request.headers();
    // The server has checked `Origin`, but a browser leaves that off an image or a script.
    if headers.get("sec-fetch-site").is_some_and(|site| site != "same-origin") {
        return Err(forbidden("the console takes no requests from other sites").into());
    }
    let given = headers.get(KEY_HEADER).and_then(|key| key.to_str().ok()).unwrap_or_default();
    let cookies = sign_in::cookies(headers).filter(|it| console.sessions.is_key_of(it, given));
    let cookies = cookies.collect();
    let Some((id, person)) = console.sessions.find(cookies).await? else {
        let error = forbidden("nobody is signed in, and a token does not open the console")
            .hint("open the link that `neuron serve` printed");
        return Err(Refusal::new(StatusCode::UNAUTHORIZED, error));
    };
    request.extensions_mut().insert(id);
    guard::serve_as(person, &console.app, MAX_BODY_BYTES, request, next).await
}

fn forbidden(message: &str) -> Error {
    Error::new(ErrorClass::Forbidden, message)
}
