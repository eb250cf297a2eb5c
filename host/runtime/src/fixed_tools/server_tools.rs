//! How the tools of other MCP servers appear in a search and a description.

use neuron_core::text;
use serde_json::{Value, json};

use crate::{ServerTools, ToolDefinition};

/// A search shows only the start of each description.
const MAX_PURPOSE_CHARS: usize = 200;

/// Adds the first `limit` tools to the reply of a search.
pub(super) fn add_matches(reply: &mut Value, found: ServerTools, limit: usize) {
    let ServerTools { tools, warnings } = found;
    if !tools.is_empty() {
        let brief = |tool: &ToolDefinition| {
            let purpose = text::excerpt(&tool.description, MAX_PURPOSE_CHARS);
            json!({ "name": tool.name, "purpose": purpose })
        };
        reply["server_tools"] = tools.iter().take(limit).map(brief).collect();
        reply["server_tools_total"] = tools.len().into();
        reply["hint"] = "describe_neuron gives a server tool's schema; run_code calls it".into();
    }
    if !warnings.is_empty() {
        reply["warnings"] = warnings.into();
    }
}

pub(super) fn description(tool: ToolDefinition) -> Value {
    let ToolDefinition { name, description, input_schema, output_schema, .. } = tool;
    let usage = format!(
        "in run_code, with the capability `tool:{name}`: `r = await ctx.call({name:?}, **arguments)`. `r.value` is the structured result, or else the text"
    );
    json!({
        "name": name,
        "purpose": description,
        "input_schema": input_schema,
        "output_schema": output_schema,
        "usage": usage,
    })
}
