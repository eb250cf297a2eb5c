//! `wasi:http`, implemented on the same requests that `ctx.http` makes.
//!
//! Wasmtime keeps headers, options and requests that are still being put together. Whatever sends,
//! waits or reads is defined here instead, on the call's own tasks, streams and tape.

mod exchange;
mod sending;

use std::collections::BTreeMap;

use wasmtime::Result;
use wasmtime::component::{Linker, LinkerInstance, Resource, ResourceTable, ResourceType};
use wasmtime_wasi::p2::IoError;
use wasmtime_wasi_http::p2::bindings::LinkOptions;
use wasmtime_wasi_http::p2::bindings::http::types::{
    self, ErrorCode, FutureIncomingResponse, FutureTrailers, HostFields, HostOutgoingRequest,
    IncomingBody, IncomingResponse, Method, OutgoingBody, OutgoingRequest, OutgoingResponse,
    Scheme,
};
use wasmtime_wasi_http::p2::{HeaderError, HeaderResult};
use wasmtime_wasi_http::{
    Error as HttpError, FieldMap, RequestOptions, WasiBody, WasiHttp, WasiHttpCtx, WasiHttpCtxView,
    WasiHttpHooks,
};

pub(super) use self::exchange::Exchange;
pub(super) use self::sending::write_body;
use super::{define, interface, streams};
use crate::state::State;

/// The size of one set of headers.
const MAX_FIELDS_BYTES: usize = 32 << 10;
/// Sets of headers, options and unsent requests that a guest may hold.
const MAX_OBJECTS: usize = 512;
/// Wasmtime limits every other part of a request.
const MAX_METHOD_BYTES: usize = 64;

type Fields = Resource<FieldMap>;
type Request = Resource<OutgoingRequest>;

/// What `wasi:http` keeps for one call. It is made only for a guest that uses it.
pub(crate) struct Http {
    context: WasiHttpCtx,
    table: ResourceTable,
    hooks: NeverSends,
    /// The exchange of each unsent request whose body the guest has taken.
    bodies: BTreeMap<u32, u32>,
    exchanges: usize,
    /// The size of all request bodies that wait to be sent.
    unsent_bytes: usize,
    /// Why a body's stream failed last.
    stream_failure: Option<ErrorCode>,
}

/// Wasmtime's own `handle`, which would call this, is not linked.
struct NeverSends;

type Completion = Box<dyn Future<Output = Result<(), HttpError>> + Send>;

impl WasiHttpHooks for NeverSends {
    fn send_request(
        &mut self,
        _: http::Request<WasiBody>,
        _: Option<RequestOptions>,
        _: Completion,
    ) -> Box<dyn Future<Output = Result<(http::Response<WasiBody>, Completion), HttpError>> + Send>
    {
        Box::new(async { Err(ErrorCode::HttpRequestDenied.into()) })
    }
}

fn door(state: &mut State) -> &mut Http {
    state.wasi_http.get_or_insert_with(|| {
        let (mut context, mut table) = (WasiHttpCtx::new(), ResourceTable::new());
        context.set_field_size_limit(MAX_FIELDS_BYTES);
        table.set_max_capacity(MAX_OBJECTS);
        let (bodies, exchanges, unsent_bytes, stream_failure) = Default::default();
        let hooks = NeverSends;
        Box::new(Http { context, table, hooks, bodies, exchanges, unsent_bytes, stream_failure })
    })
}

fn view(state: &mut State) -> WasiHttpCtxView<'_> {
    let Http { context, table, hooks, .. } = door(state);
    WasiHttpCtxView { ctx: context, table, hooks }
}

pub(super) fn link(linker: &mut Linker<State>) -> Result<()> {
    types::add_to_linker::<_, WasiHttp>(linker, &LinkOptions::default().into(), view)?;
    linker.allow_shadowing(true);
    let mut types = interface(linker, "http/types")?;
    link_checkpoints(&mut types)?;
    link_exchanges(&mut types)?;
    let mut handler = interface(linker, "http/outgoing-handler")?;
    handler.func_wrap_async("handle", |mut store, (request, options)| {
        Box::new(async move { Ok((sending::handle(store.data_mut(), request, options).await?,)) })
    })
}

/// Wasmtime's functions that take or give much text, made to pass the checkpoint.
fn link_checkpoints(types: &mut LinkerInstance<'_, State>) -> Result<()> {
    macro_rules! delegate {
        ($name:literal, $method:path, $then:expr, $($argument:ident: $type:ty),*) => {
            define(types, $name, |state, ($($argument,)*): ($($type,)*)| {
                Ok(($then($method(&mut view(state), $($argument),*))?,))
            })?
        };
    }
    use std::convert::identity;
    type Bytes = Vec<u8>;
    delegate!("[static]fields.from-list", HostFields::from_list, for_guest, all: Vec<(String, Bytes)>);
    delegate!("[method]fields.get", HostFields::get, identity, fields: Fields, name: String);
    delegate!("[method]fields.has", HostFields::has, identity, fields: Fields, name: String);
    delegate!("[method]fields.set", HostFields::set, for_guest, fields: Fields, name: String, values: Vec<Bytes>);
    delegate!("[method]fields.delete", HostFields::delete, for_guest, fields: Fields, name: String);
    delegate!("[method]fields.append", HostFields::append, for_guest, fields: Fields, name: String, value: Bytes);
    delegate!("[method]fields.entries", HostFields::entries, identity, fields: Fields);
    delegate!("[method]outgoing-request.set-scheme", HostOutgoingRequest::set_scheme, identity, request: Request, scheme: Option<Scheme>);
    delegate!("[method]outgoing-request.set-authority", HostOutgoingRequest::set_authority, identity, request: Request, text: Option<String>);
    delegate!("[method]outgoing-request.set-path-with-query", HostOutgoingRequest::set_path_with_query, identity, request: Request, text: Option<String>);
    let name = "[method]outgoing-request.set-method";
    define(types, name, |state, (request, method): (Request, Method)| match method {
        Method::Other(name) if name.len() > MAX_METHOD_BYTES => Ok((Err(()),)),
        method => Ok((HostOutgoingRequest::set_method(&mut view(state), request, method)?,)),
    })
}

fn for_guest<T>(result: HeaderResult<T>) -> Result<Result<T, types::HeaderError>> {
    result.map(Ok).or_else(|error: HeaderError| error.downcast().map(Err))
}

/// Each of these resources is a use of one [`Exchange`], and has its handle.
fn link_exchanges(types: &mut LinkerInstance<'_, State>) -> Result<()> {
    for (name, resource) in [
        ("future-incoming-response", ResourceType::host::<FutureIncomingResponse>()),
        ("incoming-response", ResourceType::host::<IncomingResponse>()),
        ("incoming-body", ResourceType::host::<IncomingBody>()),
        ("future-trailers", ResourceType::host::<FutureTrailers>()),
    ] {
        types.resource(name, resource, |mut store, id| Exchange::release(store.data_mut(), id))?;
    }
    types.resource("outgoing-body", ResourceType::host::<OutgoingBody>(), |mut store, id| {
        sending::abandon_body(store.data_mut(), id)
    })?;
    types.resource(
        "outgoing-request",
        ResourceType::host::<OutgoingRequest>(),
        |mut store, id| sending::drop_request(store.data_mut(), id),
    )?;

    define(types, "[method]outgoing-request.body", |state, (request,): (Request,)| {
        Ok((sending::take_body(state, &request)?,))
    })?;
    // A guest serves no requests, so nothing would read this body.
    define(types, "[method]outgoing-response.body", |_, _: (Resource<OutgoingResponse>,)| {
        Ok((Err::<Resource<OutgoingBody>, ()>(()),))
    })?;
    define(types, "[method]outgoing-body.write", |state, (body,): (Resource<OutgoingBody>,)| {
        let is_first = Exchange::take_once(state, body.rep(), |taken| &mut taken.request_stream)?;
        Ok((is_first.then(|| streams::request_body(state, body.rep())).transpose()?.ok_or(()),))
    })?;
    types.func_wrap_async("[static]outgoing-body.finish", |mut store, (body, trailers)| {
        Box::new(
            async move { Ok((sending::finish_body(store.data_mut(), body, trailers).await?,)) },
        )
    })?;

    type Awaited = Resource<FutureIncomingResponse>;
    define(types, "[method]future-incoming-response.subscribe", |state, (future,): (Awaited,)| {
        state.pollable_for(future.rep(), Part::Head)
    })?;
    let name = "[method]future-incoming-response.get";
    types.func_wrap_async(name, |mut store, (future,): (Awaited,)| {
        Box::new(async move { Ok((Exchange::response(store.data_mut(), future.rep()).await?,)) })
    })?;

    type Response = Resource<IncomingResponse>;
    define(types, "[method]incoming-response.status", |state, (response,): (Response,)| {
        Ok((Exchange::of(state, response.rep())?.status,))
    })?;
    define(types, "[method]incoming-response.headers", |state, (response,): (Response,)| {
        let headers = Exchange::of(state, response.rep())?.headers.clone();
        Ok((door(state).table.push(headers)?,))
    })?;
    define(types, "[method]incoming-response.consume", |state, (response,): (Response,)| {
        let is_first =
            Exchange::take_once(state, response.rep(), |taken| &mut taken.response_body)?;
        Ok((is_first.then(|| Resource::<IncomingBody>::new_own(response.rep())).ok_or(()),))
    })?;
    define(types, "[method]incoming-body.stream", |state, (body,): (Resource<IncomingBody>,)| {
        let is_first = Exchange::take_once(state, body.rep(), |taken| &mut taken.response_stream)?;
        Ok((is_first.then(|| streams::response_body(state, body.rep())).transpose()?.ok_or(()),))
    })?;

    // The host passes on no trailers, so their absence is known at once.
    type Trailers = Resource<FutureTrailers>;
    define(types, "[static]incoming-body.finish", |_, (body,): (Resource<IncomingBody>,)| {
        Ok((Trailers::new_own(body.rep()),))
    })?;
    define(types, "[method]future-trailers.subscribe", |state, _: (Trailers,)| state.timer(0))?;
    define(types, "[method]future-trailers.get", |state, (future,): (Trailers,)| {
        let exchange = Exchange::of(state, future.rep())?;
        let trailers = exchange.failure().map_or(Ok(None::<Fields>), Err);
        let was_taken = std::mem::replace(&mut exchange.taken.trailers, true);
        Ok((Some(if was_taken { Err(()) } else { Ok(trailers) }),))
    })?;
    define(types, "http-error-code", |state, _: (Resource<IoError>,)| {
        Ok((door(state).stream_failure.clone(),))
    })
}

/// The part of a response that a pollable waits for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    Head,
    Body,
}
