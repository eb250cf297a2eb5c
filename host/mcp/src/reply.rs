//! The one result shape, as MCP results and errors.

use neuron_host::{CallResult, Caller, Error, Json, ModelReply, fixed_tool};
use rmcp::model::{CallToolResult, ContentBlock, ErrorCode, ErrorData, MetaObject};
use serde_json::{Value, json};

use crate::exact;
use crate::schema::{Structured, WARNINGS_FIELD, WRAPPER_FIELD};

/// The reply to a call of `tool`.
pub(crate) fn of(
    caller: &Caller,
    tool: &str,
    result: CallResult,
    allowed: Structured,
) -> CallToolResult {
    let invocation_id = result.invocation_id.clone();
    let ModelReply { json, is_value, warnings, is_error, images } =
        caller.reply_to_model(tool, result);
    let structured = match is_value {
        true => Some(structured_value(&json, &warnings, allowed)),
        // A neuron's failure is text only, because clients check even an error's structured content
        // against the output schema.
        false => (!is_error || fixed_tool(tool).is_some()).then(|| json.clone()),
    };
    let images = images.iter().map(|image| ContentBlock::image(image.base64(), image.mime_type));
    let content =
        [json].into_iter().chain(warnings).map(ContentBlock::text).chain(images).collect();
    let mut reply =
        if is_error { CallToolResult::error(content) } else { CallToolResult::success(content) };
    reply.structured_content = structured.map(exact::structured_content);
    if is_value {
        let meta = reply.meta.insert(MetaObject::new());
        meta.insert("invocation_id".to_owned(), invocation_id.into());
    }
    reply
}

/// For a request that is at fault as a whole. The result is the error's `data`.
///
/// The message has the hint too, since that is all that many clients show to the model.
pub(crate) fn protocol_error(code: ErrorCode, error: Error) -> ErrorData {
    ErrorData::new(code, format!("{error:#}"), Some(json!(CallResult::from(error))))
}

/// The value, wrapped if the revision or its warnings call for an object of ours.
fn structured_value(value: &str, warnings: &[String], allowed: Structured) -> String {
    let members = value.trim().strip_prefix('{').map(str::trim_start);
    if warnings.is_empty() {
        return match members.is_some() || allowed == Structured::Anything {
            true => value.to_owned(),
            false => format!(r#"{{"{WRAPPER_FIELD}":{value}}}"#),
        };
    }
    let mut is_taken = false;
    Json::members_in(value, |name, _| is_taken |= name == WARNINGS_FIELD);
    let warnings = format!(r#""{WARNINGS_FIELD}":{}"#, Value::from(warnings));
    match members.filter(|_| !is_taken) {
        Some("}") => format!("{{{warnings}}}"),
        Some(members) => format!("{{{warnings},{members}"),
        None => format!(r#"{{{warnings},"{WRAPPER_FIELD}":{value}}}"#),
    }
}
