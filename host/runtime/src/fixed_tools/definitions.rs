//! The fixed tools as a model is told of them.

use std::sync::LazyLock;

use neuron_core::LANGUAGES;
use serde_json::{Value, json};

use crate::ToolDefinition;

pub(super) const RUN_CODE: &str = "run_code";
pub(super) const SAVE: &str = "save_neuron";
pub(super) const SEARCH: &str = "search_neurons";
pub(super) const DESCRIBE: &str = "describe_neuron";
pub(super) const INVOKE: &str = "invoke_neuron";
pub(super) const CREATE: &str = "create_neuron";
pub(super) const READ_RESULT: &str = "read_result";
pub(super) const READ: &str = "read_neuron";
pub(crate) const REMOVE: &str = "remove_neuron";
pub(super) const UNDO: &str = "undo_call";
pub(super) const OUTCOME: &str = "proposal_outcome";

pub(super) const DEFAULT_MATCHES: usize = 20;

/// The most that a call of a tool can do.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Reads,
    ChangesTheWorkspace,
    ChangesAnything,
}

/// The tools that an agent always has, beside the neurons. No new neuron can take their names.
///
/// Each replies with a whole [`CallResult`](crate::CallResult), so none has an output schema.
pub fn fixed_tools() -> &'static [ToolDefinition] {
    static TOOLS: LazyLock<Vec<ToolDefinition>> = LazyLock::new(define_all);
    &TOOLS
}

/// The one of [`fixed_tools`] that has this name.
pub fn fixed_tool(name: &str) -> Option<&'static ToolDefinition> {
    fixed_tools().iter().find(|tool| tool.name == name)
}

fn define_all() -> Vec<ToolDefinition> {
    let name = text("The neuron's name.");
    let languages = Vec::from_iter(LANGUAGES.iter().map(|language| language.name));
    vec![
        define(
            RUN_CODE,
            include_str!("../../texts/run_code.md"),
            json!({
                "code": text("The script."),
                "language": { "type": "string", "enum": languages, "default": languages[0] },
                "capabilities": texts("All that it may touch, such as [\"fs-read:logs\"]."),
                "keep": flag(
                    "Share variables and imports with this session's other calls that have `keep`, \
                     as in a notebook. Each call declares its own capabilities, and closes its files."
                ),
                "restart": flag("Forget the kept variables first."),
            }),
            &["code"],
            Reach::ChangesAnything,
        ),
        define(
            SAVE,
            "Save a successful run_code as a neuron: a tool that runs the same script again. The \
             run becomes its test, and it gets the capabilities that the run used. To fix it later, \
             run the corrected script and save that under the same name. It may need approval.",
            json!({
                "invocation_id": text("From the result of run_code."),
                "name": text("3 to 32 of a-z, 0-9, - and _, starting with a letter."),
                "purpose": text("One sentence that says what it does."),
                "inputs": texts(
                    "Top-level constants that a call may replace, such as [\"FOLDER\"] for the line \
                     FOLDER = \"logs\". Each becomes an optional input field."
                ),
            }),
            &["invocation_id", "name", "purpose"],
            Reach::ChangesTheWorkspace,
        ),
        define(
            SEARCH,
            "Find installed neurons (small sandboxed tools) by what they do, best fit first. It \
             also finds those that your tool list lacks, and the tools of other MCP servers. \
             Search before you create one.",
            json!({
                "query": text("A few words. Leave it out to list any."),
                "limit": { "type": "integer", "minimum": 1, "default": DEFAULT_MATCHES },
            }),
            &[],
            Reach::Reads,
        ),
        define(
            DESCRIBE,
            "Show a neuron's manifest: its purpose, input and output schemas, capabilities and \
             quotas. For SERVER.TOOL, show that tool's schemas.",
            json!({ "name": name }),
            &["name"],
            Reach::Reads,
        ),
        define(
            INVOKE,
            "Call a neuron by name, also one that is not in your tool list yet. The result has its \
             `value` or `error`, with its logs. Relative paths start at the workspace's files/.",
            json!({
                "name": name,
                "input": { "type": "object", "description": "As its input schema says." },
            }),
            &["name"],
            Reach::ChangesAnything,
        ),
        define(
            CREATE,
            include_str!("../../texts/create.md"),
            json!({
                "manifest": text(include_str!("../../texts/manifest.md")),
                "language": { "type": "string", "enum": languages, "default": languages[0] },
                "source": text(include_str!("../../texts/source.md")),
                "tests": text(include_str!("../../texts/tests.md")),
                "first_call": {
                    "type": "object",
                    "description": "The input that you will call it with first, so that one \
                                    approval can cover that call too.",
                },
            }),
            &["manifest", "source", "tests"],
            Reach::ChangesTheWorkspace,
        ),
        define(
            READ,
            "Read a neuron's source files, and why your recent calls of it failed, with their \
             tracebacks. Do this before you repair it.",
            json!({ "name": name }),
            &["name"],
            Reach::Reads,
        ),
        define(
            REMOVE,
            "Uninstall a neuron that you created.",
            json!({ "name": name }),
            &["name"],
            Reach::ChangesTheWorkspace,
        ),
        define(
            UNDO,
            "Restore the files that one of your calls changed, unless they have changed again \
             since. It may need a person's approval.",
            json!({ "invocation_id": text("From the result of that call.") }),
            &["invocation_id"],
            Reach::ChangesTheWorkspace,
        ),
        define(
            OUTCOME,
            "See what became of a call that ended in `approval_required`: the proposal's status \
             and, once a person has approved it, the call's result. It decides nothing.",
            json!({ "id": text("The proposal's id.") }),
            &["id"],
            Reach::Reads,
        ),
        define(
            READ_RESULT,
            "Read a result that came back `truncated`, a page at a time. The `text` of the pages, \
             joined, is the whole result as JSON.",
            json!({
                "id": text("The `id` under `truncated`."),
                "offset": {
                    "type": "integer",
                    "minimum": 0,
                    "default": 0,
                    "description": "Where to start, in bytes: the last page's `next_offset`.",
                },
            }),
            &["id"],
            Reach::Reads,
        ),
    ]
}

fn define(
    name: &str,
    description: &str,
    properties: Value,
    required: &[&str],
    reach: Reach,
) -> ToolDefinition {
    ToolDefinition {
        name: name.to_owned(),
        description: description.to_owned(),
        input_schema: json!({
            "type": "object",
            "properties": properties,
            "required": required,
            "additionalProperties": false,
        }),
        output_schema: json!({}),
        read_only: reach == Reach::Reads,
        destructive: reach != Reach::Reads,
        open_world: reach == Reach::ChangesAnything,
    }
}

fn text(description: &str) -> Value {
    json!({ "type": "string", "description": description })
}

fn flag(description: &str) -> Value {
    json!({ "type": "boolean", "default": false, "description": description })
}

fn texts(description: &str) -> Value {
    json!({ "type": "array", "items": { "type": "string" }, "description": description })
}
