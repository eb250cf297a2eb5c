//! W3C trace context.

use axum::http::{HeaderMap, HeaderName};

use crate::sites::only;

const TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");

/// The trace id in a request's `traceparent` header.
pub fn from_headers(headers: &HeaderMap) -> Option<String> {
    parse(only(headers, TRACEPARENT).ok()??).map(str::to_owned)
}

/// The trace id in a `traceparent`. As the standard asks, an invalid one is ignored.
pub fn parse(traceparent: &str) -> Option<&str> {
    let mut fields = traceparent.split('-');
    let mut hex = |digits: usize| {
        fields.next().filter(|field| {
            field.len() == digits
                && field.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
        })
    };
    let (version, trace, parent, _flags) = (hex(2)?, hex(32)?, hex(16)?, hex(2)?);
    let is_set = |id: &str| id.bytes().any(|digit| digit != b'0');
    // Later versions may add fields.
    let is_whole = version != "00" || fields.next().is_none();
    (version != "ff" && is_whole && is_set(trace) && is_set(parent)).then_some(trace)
}
