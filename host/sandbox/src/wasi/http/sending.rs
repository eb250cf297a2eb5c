//! A request, until it is sent.
//!
//! It goes out once the guest has both handed it over and finished its body. Only then is it known
//! whether it has a body, and so which capability it needs: many clients finish an empty one.

use wasmtime::Result;
use wasmtime::component::Resource;
use wasmtime_wasi_http::RequestOptions;
use wasmtime_wasi_http::p2::bindings::http::types::{
    ErrorCode, FutureIncomingResponse, OutgoingBody, OutgoingRequest, Scheme,
};

use super::exchange::Stage;
use super::{Exchange, Fields, Request, door};
use crate::state::State;
use crate::wasi::filesystem::Outcome;
use crate::{HttpRequest, MAX_TRANSFER_BYTES};

pub(super) struct Unsent {
    /// None until the guest hands the request over.
    head: Option<HttpRequest>,
    /// How many nanoseconds the guest will wait for the response's head.
    timeout: Option<u64>,
    pub(super) body: Vec<u8>,
    announced_length: Option<usize>,
    is_finished: bool,
}

impl Unsent {
    fn new(request: &OutgoingRequest, is_finished: bool) -> Self {
        let length = request.headers.get("content-length");
        let announced_length = length.and_then(|length| length.to_str().ok()?.parse().ok());
        Self { head: None, timeout: None, body: Vec::new(), announced_length, is_finished }
    }
}

pub(super) fn take_body(
    state: &mut State,
    request: &Request,
) -> Result<Result<Resource<OutgoingBody>, ()>> {
    if door(state).bodies.contains_key(&request.rep()) {
        return Ok(Err(()));
    }
    let unsent = Unsent::new(door(state).table.get(request)?, false);
    let id = Exchange::begin(state, unsent)?;
    Exchange::retain(state, id)?;
    door(state).bodies.insert(request.rep(), id);
    Ok(Ok(Resource::new_own(id)))
}

pub(super) fn drop_request(state: &mut State, request: u32) -> Result<()> {
    door(state).table.delete(Request::new_own(request))?;
    door(state).bodies.remove(&request).map_or(Ok(()), |id| Exchange::release(state, id))
}

pub(in crate::wasi) fn write_body(state: &mut State, id: u32, bytes: &[u8]) -> Outcome<()> {
    let fits = door(state).unsent_bytes + bytes.len() <= MAX_TRANSFER_BYTES;
    if let Stage::Unsent(unsent) = &mut Exchange::of(state, id)?.stage {
        let length = unsent.body.len() + bytes.len();
        if fits && unsent.announced_length.is_none_or(|announced| length <= announced) {
            unsent.body.extend_from_slice(bytes);
            door(state).unsent_bytes += bytes.len();
            return Ok(());
        }
        Exchange::fail(state, id, ErrorCode::HttpRequestBodySize(Some(length as u64)))?;
    }
    Exchange::broken_stream(state, id)
}

/// A body that is dropped before it is finished is incomplete, so nothing is sent.
pub(super) fn abandon_body(state: &mut State, id: u32) -> Result<()> {
    if Exchange::of(state, id)?.failure().is_none() {
        let reason = "the request's body was dropped before it was finished";
        Exchange::fail(state, id, ErrorCode::InternalError(Some(reason.into())))?;
    }
    Exchange::release(state, id)
}

pub(super) async fn finish_body(
    state: &mut State,
    body: Resource<OutgoingBody>,
    trailers: Option<Fields>,
) -> Result<Result<(), ErrorCode>> {
    state.meter.checkpoint().await?;
    let id = body.rep();
    let trailers = trailers.map(|fields| door(state).table.delete(fields)).transpose()?;
    if trailers.is_some_and(|fields| !fields.is_empty()) {
        let reason = "the host sends no trailers";
        Exchange::fail(state, id, ErrorCode::InternalError(Some(reason.into())))?;
    }
    if let Stage::Unsent(unsent) = &mut Exchange::of(state, id)?.stage {
        unsent.is_finished = true;
    }
    send_if_whole(state, id).await?;
    let outcome = Exchange::of(state, id)?.failure().map_or(Ok(()), Err);
    Exchange::release(state, id).map(|()| outcome)
}

pub(super) async fn handle(
    state: &mut State,
    request: Request,
    options: Option<Resource<RequestOptions>>,
) -> Result<Result<Resource<FutureIncomingResponse>, ErrorCode>> {
    state.meter.checkpoint().await?;
    let options = options.map(|options| door(state).table.delete(options)).transpose()?;
    let begun = door(state).bodies.remove(&request.rep());
    let request = door(state).table.delete(request)?;
    let id = begun.map_or_else(|| Exchange::begin(state, Unsent::new(&request, true)), Ok)?;
    let head = match head_of(request) {
        Ok(head) => head,
        Err(code) => {
            Exchange::fail(state, id, code.clone())?;
            return Exchange::release(state, id).map(|()| Err(code));
        }
    };
    if let Stage::Unsent(unsent) = &mut Exchange::of(state, id)?.stage {
        unsent.head = Some(head);
        unsent.timeout = options.and_then(|options| {
            let connecting = options.connect_timeout.unwrap_or_default();
            options.first_byte_timeout?.saturating_add(connecting).as_nanos().try_into().ok()
        });
    }
    send_if_whole(state, id).await?;
    Ok(Ok(Resource::new_own(id)))
}

async fn send_if_whole(state: &mut State, id: u32) -> Result<()> {
    let Stage::Unsent(unsent) = &mut Exchange::of(state, id)?.stage else { return Ok(()) };
    if !unsent.is_finished {
        return Ok(());
    }
    let length = unsent.body.len();
    if unsent.announced_length.is_some_and(|announced| announced != length) {
        return Exchange::fail(state, id, ErrorCode::HttpRequestBodySize(Some(length as u64)));
    }
    let Some(head) = unsent.head.take() else { return Ok(()) };
    let (body, timeout) = (std::mem::take(&mut unsent.body), unsent.timeout);
    door(state).unsent_bytes -= length;
    let task = state.start_request(HttpRequest { body, ..head }, None).await?;
    let deadline = timeout.map_or(u64::MAX, |timeout| state.now().saturating_add(timeout));
    let exchange = Exchange::of(state, id)?;
    (exchange.stage, exchange.deadline) = (Stage::Sent(task), deadline);
    Ok(())
}

/// In `wasi:http`, following redirects and decoding the body are the guest's business.
fn head_of(request: OutgoingRequest) -> Result<HttpRequest, ErrorCode> {
    let method: http::Method =
        request.method.try_into().map_err(|_| ErrorCode::HttpRequestMethodInvalid)?;
    let scheme = match &request.scheme {
        Some(Scheme::Http) => "http",
        Some(Scheme::Https) | None => "https",
        Some(Scheme::Other(other)) => other.as_str(),
    };
    let authority = request.authority.ok_or(ErrorCode::HttpRequestUriInvalid)?;
    let url = format!("{scheme}://{authority}{}", request.path_with_query.unwrap_or_default());
    let mut headers = Vec::new();
    for (name, value) in request.headers.iter() {
        let not_text = |_| ErrorCode::InternalError(Some(format!("header `{name}` is not UTF-8")));
        let value = str::from_utf8(value.as_bytes()).map_err(not_text)?;
        headers.push((name.to_string(), value.to_owned()));
    }
    Ok(HttpRequest {
        method: method.to_string(),
        url,
        headers,
        body: Vec::new(),
        timeout: None,
        follow_redirects: false,
        decompress: false,
    })
}
