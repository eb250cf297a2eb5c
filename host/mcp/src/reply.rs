//! The one result shape, as MCP results and errors.

use neuron_host::{CallResult, Error};
use rmcp::model::{CallToolResult, ContentBlock, ErrorCode, ErrorData, MetaObject};
use serde_json::json;

use crate::exact;
use crate::fixed::OUTCOME;
use crate::schema::{Structured, WRAPPER_FIELD};

/// For a neuron's own tool: the value alone, which is what its output schema describes.
///
/// A failure is text only, because clients hold even that to the output schema.
pub(crate) fn value(mut result: CallResult, allowed: Structured) -> CallToolResult {
    let Some(value) = result.value.take() else { return as_text(&result).0 };
    let texts = [value.text().to_owned()].into_iter().chain(result.warnings);
    let mut reply = CallToolResult::success(texts.map(ContentBlock::text).collect());
    let is_wrapped = allowed == Structured::Objects && !value.is_object();
    let text =
        if is_wrapped { format!(r#"{{"{WRAPPER_FIELD}":{value}}}"#) } else { value.into_text() };
    reply.structured_content = Some(exact::structured_content(text));
    let mut meta = MetaObject::new();
    meta.insert("invocation_id".to_owned(), result.invocation_id.into());
    reply.with_meta(Some(meta))
}

/// For a fixed tool: the whole result, with its logs and usage.
pub(crate) fn whole(result: &CallResult) -> CallToolResult {
    let (mut reply, text) = as_text(result);
    reply.structured_content = Some(exact::structured_content(text));
    reply
}

/// For a request that is at fault as a whole. The result is the error's `data`.
///
/// The message has the hint too, since that is all that many clients show to the model.
pub(crate) fn protocol_error(code: ErrorCode, error: Error) -> ErrorData {
    ErrorData::new(code, format!("{error:#}"), Some(json!(CallResult::from(error))))
}

fn as_text(result: &CallResult) -> (CallToolResult, String) {
    let text = serde_json::to_string(result).expect("a result is plain JSON");
    let mut content = vec![ContentBlock::text(text.clone())];
    content.extend(result.proposal.as_ref().map(|pending| {
        ContentBlock::text(format!(
            "A person must approve this first; tell the user. Do not repeat the call: it goes on \
             once approved, and `{OUTCOME}` with the id `{}` then gives its result.",
            pending.proposal.id
        ))
    }));
    let reply = if result.ok { CallToolResult::success } else { CallToolResult::error };
    (reply(content), text)
}
