//! Turns a link into a cookie, and takes the cookie back.

use std::hash::{DefaultHasher, Hash, Hasher};

use axum::Extension;
use axum::extract::{RawQuery, State};
use axum::http::header::{COOKIE, HOST, SET_COOKIE};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Redirect};
use neuron_host::{Caller, Role};
use neuron_http::Reply;
use serde_json::json;

use crate::sessions::{SESSION_LIFETIME, SessionId};
use crate::{Console, assets};

const COOKIE_PREFIX: &str = "neuron_console_";

pub(crate) async fn redeem(
    State(console): State<Console>,
    RawQuery(query): RawQuery,
    method: Method,
    headers: HeaderMap,
) -> Reply {
    // A program that only checks a link must not spend it.
    let code = query.as_deref().filter(|_| method == Method::GET);
    let code = code.and_then(|query| query.strip_prefix("code=")).unwrap_or_default();
    let Some((person, credentials)) = console.sessions.redeem(code).await? else {
        return Ok(assets::shell(StatusCode::UNAUTHORIZED));
    };
    let is_operator = person.actor().role == Role::Operator;
    person.audit_act("console.signed_in", json!({ "operator": is_operator })).await?;
    let cookie = set_cookie(&headers, &person, &credentials.cookie, SESSION_LIFETIME.as_secs());
    // A browser sends a fragment to no server.
    let home = Redirect::to(&format!("/#key={}", credentials.key));
    Ok(([(SET_COOKIE, cookie)], home).into_response())
}

/// Ends the page's own session, and no other that the browser has.
pub(crate) async fn sign_out(
    State(console): State<Console>,
    Extension(person): Extension<Caller>,
    Extension(id): Extension<SessionId>,
    headers: HeaderMap,
) -> Reply {
    console.sessions.end(id, &person).await?;
    Ok(([(SET_COOKIE, set_cookie(&headers, &person, "", 0))], axum::Json(())).into_response())
}

/// The values of all session cookies. Another port of this host may have set one too, and behind a
/// load balancer that port may be another node's.
pub(crate) fn cookies(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let lines = headers.get_all(COOKIE).iter().map(|line| line.as_bytes());
    (lines.flat_map(|line| line.split(|byte| *byte == b';')))
        .filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='))
        .filter_map(|(name, value)| name.starts_with(COOKIE_PREFIX).then_some(value))
}

/// It holds the port, so that two servers on one machine do not sign each other out.
fn cookie_prefix(headers: &HeaderMap) -> String {
    let host = headers.get(HOST).and_then(|host| host.to_str().ok());
    let port = host.and_then(|host| host.rsplit_once(':')?.1.parse::<u16>().ok());
    format!("{COOKIE_PREFIX}{}_", port.unwrap_or_default())
}

/// Each person has a cookie of their own, so that a sender's link does not sign the operator out.
fn set_cookie(headers: &HeaderMap, person: &Caller, value: &str, seconds: i64) -> String {
    let mut who = DefaultHasher::new();
    (person.sender(), person.actor().role == Role::Operator).hash(&mut who);
    let name = format!("{}{:x}", cookie_prefix(headers), who.finish());
    let is_https = headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
    let secure = if is_https { "; Secure" } else { "" };
    format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}")
}
