//! W3C trace context, and the spans that continue a client's trace.

use axum::extract::Request;
use axum::http::{HeaderMap, HeaderName, Method, StatusCode};
use opentelemetry::Context;
use opentelemetry::trace::{SpanContext, SpanId, Status, TraceContextExt, TraceFlags, TraceId};
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use crate::sites::only;

const TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");

/// The target of the spans that only an exporter asks for. Their level keeps them out of the log.
pub const SPAN_TARGET: &str = "neuron_request";
/// Probes and the console's polling would drown these. MCP has a span for each call of a tool.
const TRACED_PATHS: [&str; 3] = ["/v1/", "/policy/", "/workstation/"];

/// A request's `traceparent` header, unchecked.
pub fn header(headers: &HeaderMap) -> Option<&str> {
    only(headers, TRACEPARENT).ok()?
}

/// The trace id in a request's `traceparent` header.
pub fn from_headers(headers: &HeaderMap) -> Option<String> {
    parse(header(headers)?).map(str::to_owned)
}

/// The trace id in a `traceparent`. As the standard asks, an invalid one is ignored.
pub fn parse(traceparent: &str) -> Option<&str> {
    split(traceparent).map(|[trace, _, _]| trace)
}

/// The span of serving a client, beneath the client's own span if `traceparent` names one.
pub fn server_span(name: &'static str, traceparent: Option<&str>) -> Span {
    let span = tracing::trace_span!(
        target: SPAN_TARGET,
        parent: None,
        "request",
        otel.name = name,
        otel.kind = "server"
    );
    if !span.is_disabled()
        && let Some(parent) = traceparent.and_then(remote_parent)
    {
        // It fails only if no exporter is listening.
        let _ = span.set_parent(Context::new().with_remote_span_context(parent));
    }
    span
}

pub(crate) fn request_span(request: &Request) -> Span {
    match TRACED_PATHS.iter().any(|start| request.uri().path().starts_with(start)) {
        true => server_span("HTTP", header(request.headers())),
        false => Span::none(),
    }
}

/// The route stands for the path and the query, which hold the client's own text.
pub(crate) fn note_reply(span: &Span, method: &Method, route: Option<&str>, status: StatusCode) {
    if span.is_disabled() {
        return;
    }
    if let Some(route) = route.filter(|_| status != StatusCode::METHOD_NOT_ALLOWED) {
        span.context().span().update_name(format!("{method} {route}"));
        span.set_attribute("http.request.method", method.to_string());
        span.set_attribute("http.route", route.to_owned());
    }
    span.set_attribute("http.response.status_code", i64::from(status.as_u16()));
    if status.is_server_error() {
        span.set_status(Status::error(""));
    }
}

fn remote_parent(traceparent: &str) -> Option<SpanContext> {
    let [trace, parent, flags] = split(traceparent)?;
    let (trace, parent) = (TraceId::from_hex(trace).ok()?, SpanId::from_hex(parent).ok()?);
    let flags = TraceFlags::new(u8::from_str_radix(flags, 16).ok()?) & TraceFlags::SAMPLED;
    Some(SpanContext::new(trace, parent, flags, true, Default::default()))
}

/// The trace id, the parent's id and the flags of a valid `traceparent`.
fn split(traceparent: &str) -> Option<[&str; 3]> {
    let mut fields = traceparent.split('-');
    let mut hex = |digits: usize| {
        fields.next().filter(|field| {
            field.len() == digits
                && field.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
        })
    };
    let (version, trace, parent, flags) = (hex(2)?, hex(32)?, hex(16)?, hex(2)?);
    let is_set = |id: &str| id.bytes().any(|digit| digit != b'0');
    // Later versions may add fields.
    let is_whole = version != "00" || fields.next().is_none();
    (version != "ff" && is_whole && is_set(trace) && is_set(parent))
        .then_some([trace, parent, flags])
}
