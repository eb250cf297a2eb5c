//! Turns a link into a cookie, and takes the cookie back.

use axum::extract::{RawQuery, State};
use axum::http::header::{COOKIE, HOST, SET_COOKIE};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use neuron_host::Role;
use neuron_http::Reply;
use serde_json::json;

use crate::sessions::SESSION_LIFETIME;
use crate::{Console, assets};

pub(crate) async fn redeem(
    State(console): State<Console>,
    RawQuery(query): RawQuery,
    method: Method,
    headers: HeaderMap,
) -> Reply {
    // A program that only checks a link must not spend it.
    let code = query.as_deref().filter(|_| method == Method::GET);
    let code = code.and_then(|query| query.strip_prefix("code=")).unwrap_or_default();
    let Some((person, credentials)) = console.sessions.redeem(code)? else {
        return Ok(assets::shell(StatusCode::UNAUTHORIZED));
    };
    let is_operator = person.actor().role == Role::Operator;
    person.audit_act("console.signed_in", json!({ "operator": is_operator })).await?;
    let cookie = set_cookie(&headers, &credentials.cookie, SESSION_LIFETIME.as_secs());
    // A browser sends a fragment to no server.
    let home = Redirect::to(&format!("/#key={}", credentials.key));
    Ok(([(SET_COOKIE, cookie)], home).into_response())
}

pub(crate) async fn sign_out(State(console): State<Console>, headers: HeaderMap) -> Response {
    cookies(&headers).for_each(|cookie| console.sessions.end(cookie));
    ([(SET_COOKIE, set_cookie(&headers, "", 0))], axum::Json(())).into_response()
}

/// Every value under the session cookie's name: another port of this host may have set one too.
pub(crate) fn cookies(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let wanted = cookie_name(headers);
    let lines = headers.get_all(COOKIE).iter().map(|line| line.as_bytes());
    (lines.flat_map(|line| line.split(|byte| *byte == b';')))
        .filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='))
        .filter_map(move |(name, value)| (name == wanted).then_some(value))
}

/// It holds the port, so that two servers on one machine do not sign each other out.
fn cookie_name(headers: &HeaderMap) -> String {
    let host = headers.get(HOST).and_then(|host| host.to_str().ok());
    let port = host.and_then(|host| host.rsplit_once(':')?.1.parse::<u16>().ok());
    format!("neuron_console_{}", port.unwrap_or_default())
}

fn set_cookie(headers: &HeaderMap, value: &str, seconds: i64) -> String {
    let is_https = headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
    let (name, secure) = (cookie_name(headers), if is_https { "; Secure" } else { "" });
    format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}")
}
