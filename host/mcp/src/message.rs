//! Reads one incoming message within limits, for either transport.

use std::borrow::Cow;
use std::sync::Arc;

use axum::body::Bytes;
use memchr::memmem;
use neuron_core::text;
use neuron_host::{Error, MAX_INPUT_BYTES, Share};
use neuron_http::{Running, overloaded};
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientJsonRpcMessage, ClientRequest, ErrorCode,
    InputResponses, JsonRpcMessage, RequestId, RequestMetaObject, ServerJsonRpcMessage,
};
use serde::Deserialize;
use serde::de::{self, IgnoredAny};
use serde_json::value::RawValue;

use crate::agent::Agent;
use crate::batch;
use crate::reply::protocol_error;

/// The most that a message holds besides a tool's arguments.
pub(crate) const MAX_ENVELOPE_BYTES: usize = 1 << 20;
pub(crate) const MAX_MESSAGE_BYTES: usize = MAX_INPUT_BYTES;
/// What a request counts for beyond its bytes.
const REQUEST_OVERHEAD_BYTES: usize = 16 << 10;
/// How far from either end of an unreadable message its id is looked for.
pub(crate) const ID_SEARCH_BYTES: usize = 1024;

/// A request that has no answer yet. It reaches the handler as an extension.
#[derive(Clone)]
pub(crate) struct OpenRequest {
    /// A tool's arguments as they were written, since rmcp would round their large numbers.
    pub arguments: Bytes,
    _memory: Arc<Share>,
    _running: Running,
}

impl OpenRequest {
    /// Charges a request to its sender, with those of its bytes that are not charged yet.
    ///
    /// None for any other message, so an answer or a cancellation always gets through.
    pub fn admit(
        agent: &Agent,
        message: &ClientJsonRpcMessage,
        arguments: Option<Bytes>,
        uncharged_bytes: usize,
    ) -> Result<Option<Self>, Refusal> {
        let JsonRpcMessage::Request(request) = message else { return Ok(None) };
        let mut memory = agent.caller.request_bytes();
        if !memory.try_grow((REQUEST_OVERHEAD_BYTES + uncharged_bytes) as u64) {
            let error = overloaded("too many of this sender's requests are waiting for an answer");
            return Err(Refusal::new(Some(request.id.clone()), ErrorCode::INTERNAL_ERROR, error));
        }
        let arguments = arguments.unwrap_or(Bytes::from_static(b"{}"));
        Ok(Some(Self { arguments, _memory: Arc::new(memory), _running: agent.requests.begin() }))
    }
}

/// A message that is not passed on.
pub(crate) struct Refusal {
    id: Option<RequestId>,
    code: ErrorCode,
    error: Error,
    /// A notification or a response gets no answer, whatever is wrong with it.
    is_answerable: bool,
}

impl Refusal {
    pub fn new(id: Option<RequestId>, code: ErrorCode, error: Error) -> Self {
        Self { id, code, error, is_answerable: true }
    }

    /// `ends` need only hold the message's first and last bytes.
    pub fn too_large(ends: &[u8]) -> Self {
        let message = format!(
            "the message is too large: it may take {} MiB, and {} MiB besides a tool's arguments",
            MAX_MESSAGE_BYTES >> 20,
            MAX_ENVELOPE_BYTES >> 20
        );
        let error = Error::usage(message).hint("put the data in a file, and pass its path");
        Self::new(outer_id(ends), ErrorCode::INVALID_REQUEST, error)
    }

    pub fn into_message(self) -> ServerJsonRpcMessage {
        ServerJsonRpcMessage::error(protocol_error(self.code, self.error), self.id)
    }

    /// Its answer as JSON, if it gets one.
    pub fn into_answer(self) -> Option<Vec<u8>> {
        self.is_answerable
            .then(|| serde_json::to_vec(&self.into_message()).expect("a message is plain JSON"))
    }
}

/// A message, and apart from it the arguments if it calls a tool.
pub(crate) fn parse(whole: &Bytes) -> Result<(ClientJsonRpcMessage, Option<Bytes>), Refusal> {
    let bytes = whole.strip_prefix("\u{feff}".as_bytes()).unwrap_or(whole);
    let why_not_a_call = match serde_json::from_slice::<ToolCall<'_>>(bytes) {
        Ok(call) if call.is_well_formed() => {
            let arguments = call.params.arguments.map(RawValue::get);
            if bytes.len() - arguments.map_or(0, str::len) > MAX_ENVELOPE_BYTES {
                return Err(Refusal::too_large(bytes));
            }
            match call.into_message() {
                Ok(message) => {
                    return Ok((message, arguments.map(|text| whole.slice_ref(text.as_bytes()))));
                }
                Err(cause) => cause,
            }
        }
        Ok(_) => de::Error::custom("`arguments` is not an object"),
        Err(cause) => cause,
    };
    if bytes.len() > MAX_ENVELOPE_BYTES {
        return Err(match serde_json::from_slice::<IgnoredAny>(bytes) {
            Ok(_) => Refusal::too_large(bytes),
            Err(cause) => malformed(bytes, &cause),
        });
    }
    match serde_json::from_slice(bytes) {
        // Refuse a tool call that only rmcp can read: its arguments would reach the tool as rmcp
        // parsed them, not as they were written.
        Ok(ClientJsonRpcMessage::Request(request))
            if matches!(request.request, ClientRequest::CallToolRequest(_)) =>
        {
            let cause = why_not_a_call.to_string();
            let error = Error::usage(format!("invalid tool call: {}", text::excerpt(&cause, 200)));
            Err(Refusal::new(Some(request.id), ErrorCode::INVALID_PARAMS, error))
        }
        Ok(message) => Ok((message, None)),
        Err(cause) => Err(malformed(bytes, &cause)),
    }
}

/// A `tools/call` request, with its arguments left as text.
#[derive(Deserialize)]
struct ToolCall<'a> {
    #[serde(borrow)]
    jsonrpc: Cow<'a, str>,
    id: RequestId,
    #[serde(borrow)]
    method: Cow<'a, str>,
    #[serde(borrow)]
    params: ToolCallParams<'a>,
}

/// Nothing here is built before its size is known.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolCallParams<'a> {
    name: String,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
    #[serde(borrow, rename = "_meta")]
    meta: Option<&'a RawValue>,
    #[serde(borrow)]
    input_responses: Option<&'a RawValue>,
    request_state: Option<String>,
}

impl ToolCall<'_> {
    fn is_well_formed(&self) -> bool {
        self.jsonrpc == "2.0"
            && self.method == "tools/call"
            && self.params.arguments.is_none_or(|arguments| arguments.get().starts_with(['{', '"']))
    }

    fn into_message(self) -> serde_json::Result<ClientJsonRpcMessage> {
        let ToolCallParams { name, meta, input_responses, request_state, .. } = self.params;
        let mut request = CallToolRequest::new(CallToolRequestParams::new(name));
        request.params.request_state = request_state;
        if let Some(responses) = input_responses {
            request.params.input_responses = Some(InputResponses::deserialize(responses)?);
        }
        if let Some(meta) = meta {
            request.extensions.insert(RequestMetaObject::deserialize(meta)?);
        }
        Ok(ClientJsonRpcMessage::request(request.into(), self.id))
    }
}

fn malformed(bytes: &[u8], cause: &serde_json::Error) -> Refusal {
    let fields = serde_json::from_slice::<serde_json::Map<_, _>>(
        bytes.get(..MAX_ENVELOPE_BYTES).unwrap_or(bytes),
    );
    let has = |name| fields.as_ref().is_ok_and(|fields| fields.contains_key(name));
    let is_answerable = if has("method") { has("id") } else { !has("result") && !has("error") };
    let (code, what) = if cause.is_data() {
        (ErrorCode::INVALID_REQUEST, "not a JSON-RPC 2.0 message")
    } else {
        (ErrorCode::PARSE_ERROR, "not JSON")
    };
    let error = Error::usage(format!("{what}: {}", text::excerpt(&cause.to_string(), 200)))
        .hint(format!("send one JSON-RPC object at a time, in UTF-8; {}", batch::limits()));
    let id = match &fields {
        Ok(fields) => fields.get("id").and_then(|id| RequestId::deserialize(id).ok()),
        Err(_) => outer_id(bytes),
    };
    Refusal { id, code, error, is_answerable }
}

/// Clients write the id before the parameters or after them. With it, a refusal ends their wait.
fn outer_id(bytes: &[u8]) -> Option<RequestId> {
    let inside = bytes.trim_ascii().strip_prefix(b"{")?;
    let head = &inside[..inside.len().min(ID_SEARCH_BYTES)];
    let tail = inside[inside.len().saturating_sub(ID_SEARCH_BYTES)..].strip_suffix(b"}");
    let before = head.split(|byte| *byte == b'{').next();
    let after = tail.and_then(|tail| tail.rsplit(|byte| *byte == b'}').next());
    before.into_iter().chain(after).find_map(|fields| {
        let rest = &fields[memmem::find(fields, b"\"id\"")? + 4..];
        let value = rest.trim_ascii_start().strip_prefix(b":")?;
        serde_json::Deserializer::from_slice(value).into_iter().next()?.ok()
    })
}
