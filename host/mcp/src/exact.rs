//! Writes a tool's structured content with its numbers exact.
//!
//! rmcp holds structured content as a `Value`, which would round an integer beyond 64 bits. So
//! every result carries its structured content as JSON text, and the transports write that text
//! as the value that it spells.

use std::collections::BTreeMap;

use rmcp::model::{JsonRpcMessage, ServerJsonRpcMessage, ServerResult};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

const RESULT: &str = "result";
const STRUCTURED_CONTENT: &str = "structuredContent";

/// The members of an object, each as it was written.
type Members<'a> = BTreeMap<&'a str, &'a RawValue>;

/// JSON text in a wrapper object, since rmcp drops any other structured content for older
/// revisions.
#[derive(Deserialize)]
struct AsText {
    json: String,
}

/// The structured content that stands for this JSON until a transport writes it.
pub(crate) fn structured_content(json: String) -> Value {
    Value::from_iter([("json", json)])
}

/// A message as the client is to get it. Its structured content is taken out of it.
pub(crate) fn encode(message: &mut ServerJsonRpcMessage) -> Vec<u8> {
    let mut structured = None;
    if let JsonRpcMessage::Response(response) = message
        && let ServerResult::CallToolResult(result) = &mut response.result
    {
        structured = result.structured_content.take();
    }
    let mut line = Vec::with_capacity(512);
    serde_json::to_writer(&mut line, message).expect("a message is plain JSON");
    if let Some(json) = structured.as_ref().and_then(|structured| structured["json"].as_str()) {
        // The result is the last member of a response, so the line ends with two closing braces.
        line.truncate(line.len() - 2);
        for part in [",\"", STRUCTURED_CONTENT, "\":", json, "}}"] {
            line.extend_from_slice(part.as_bytes());
        }
    }
    line
}

/// As [`encode`], for a message that rmcp has written already. None if it has no structured content.
pub(crate) fn expand_structured_content(message: &str) -> Option<String> {
    let mut message: Members<'_> = serde_json::from_str(message).ok()?;
    let mut result: Members<'_> = serde_json::from_str(message.get(RESULT)?.get()).ok()?;
    let AsText { json } = serde_json::from_str(result.get(STRUCTURED_CONTENT)?.get()).ok()?;
    result.insert(STRUCTURED_CONTENT, serde_json::from_str(&json).ok()?);
    let result = to_raw_value(&result).ok()?;
    message.insert(RESULT, &result);
    serde_json::to_string(&message).ok()
}
