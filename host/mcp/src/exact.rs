//! Writes a tool's structured content with its numbers exact.
//!
//! rmcp holds structured content as a `Value`, which would round an integer beyond 64 bits. So
//! every result carries its structured content as JSON text, and the transports write that text
//! as the value that it spells.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

const RESULT: &str = "result";
const STRUCTURED_CONTENT: &str = "structuredContent";

/// The members of an object, each as it was written.
type Members<'a> = BTreeMap<&'a str, &'a RawValue>;

/// It is an object because rmcp drops any other structured content for older revisions.
#[derive(Deserialize)]
struct AsText {
    json: String,
}

/// The structured content that stands for this JSON until a transport writes it.
pub(crate) fn structured_content(json: String) -> Value {
    json!({ "json": json })
}

/// A JSON-RPC message as the client is to get it. None if it has no structured content.
pub(crate) fn expand_structured_content(message: &str) -> Option<String> {
    let mut message: Members<'_> = serde_json::from_str(message).ok()?;
    let mut result: Members<'_> = serde_json::from_str(message.get(RESULT)?.get()).ok()?;
    let AsText { json } = serde_json::from_str(result.get(STRUCTURED_CONTENT)?.get()).ok()?;
    result.insert(STRUCTURED_CONTENT, serde_json::from_str(&json).ok()?);
    let result = to_raw_value(&result).ok()?;
    message.insert(RESULT, &result);
    serde_json::to_string(&message).ok()
}
