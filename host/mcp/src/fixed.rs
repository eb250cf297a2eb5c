//! The tools that are always there, for clients that never list again.

use axum::body::Bytes;
use neuron_core::{AGENT_TOOLS, BIRTH_PY, BIRTH_YAML, BODY_PY, MANIFEST, text};
use neuron_host::{
    Bundle, CallOptions, CallResult, Caller, Error, ErrorClass, Found, Json, Result,
};
use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

const SEARCH: &str = AGENT_TOOLS[0];
const DESCRIBE: &str = AGENT_TOOLS[1];
const INVOKE: &str = AGENT_TOOLS[2];
pub(crate) const CREATE: &str = AGENT_TOOLS[3];
pub(crate) const OUTCOME: &str = AGENT_TOOLS[4];

const DEFAULT_MATCHES: usize = 20;
const MAX_MATCHES: usize = 500;

pub(crate) fn tools() -> Vec<Tool> {
    let text = |description: &str| json!({ "type": "string", "description": description });
    let name = text("The neuron's name.");
    let looks = || ToolAnnotations::new().read_only(true).destructive(false).open_world(false);
    let acts = |open_world| {
        ToolAnnotations::new().read_only(false).destructive(true).open_world(open_world)
    };
    let tool = |name, description, properties, required: &[&str], annotations| {
        let schema = JsonObject::from_iter([
            ("type".to_owned(), json!("object")),
            ("properties".to_owned(), properties),
            ("required".to_owned(), json!(required)),
            ("additionalProperties".to_owned(), json!(false)),
        ]);
        Tool::new(name, description, schema).with_annotations(annotations)
    };
    vec![
        tool(
            SEARCH,
            "Find installed neurons (small sandboxed tools) by what they do, best fit first. It \
             also finds those that your tool list lacks. Search before you create one.",
            json!({
                "query": text("A few words. Leave it out to list any."),
                "limit": { "type": "integer", "minimum": 1, "default": DEFAULT_MATCHES },
            }),
            &[],
            looks(),
        ),
        tool(
            DESCRIBE,
            "Show a neuron's manifest: its purpose, input and output schemas, capabilities and \
             quotas.",
            json!({ "name": name }),
            &["name"],
            looks(),
        ),
        tool(
            INVOKE,
            "Call a neuron by name, also one that is not in your tool list yet. The result has its \
             `value` or `error`, with its logs. Relative paths start at the workspace's files/.",
            json!({
                "name": name,
                "input": { "type": "object", "description": "As its input schema says." },
            }),
            &["name"],
            acts(true),
        ),
        tool(
            CREATE,
            include_str!("../texts/create.md"),
            json!({
                "manifest": text(include_str!("../texts/manifest.md")),
                "source": text(include_str!("../texts/source.md")),
                "tests": text(include_str!("../texts/tests.md")),
            }),
            &["manifest", "source", "tests"],
            acts(false),
        ),
        tool(
            OUTCOME,
            "See what became of a call that ended in `approval_required`: the proposal's status \
             and, once a person has approved it, the call's result. It decides nothing.",
            json!({ "id": text("The proposal's id.") }),
            &["id"],
            looks(),
        ),
    ]
}

pub(crate) fn has(name: &str) -> bool {
    AGENT_TOOLS.contains(&name)
}

pub(crate) async fn call(
    caller: &Caller,
    tool: &str,
    arguments: &Bytes,
    options: CallOptions,
) -> Result<CallResult> {
    let value = match tool {
        SEARCH => search(caller, read(caller, SEARCH, arguments).await?, options).await?,
        DESCRIBE => {
            let Describe { name } = read(caller, DESCRIBE, arguments).await?;
            json!(caller.describe(&name, options).await?.manifest).into()
        }
        INVOKE => {
            let Invoke { name, input } = read(caller, INVOKE, arguments).await?;
            let input = input.unwrap_or_else(|| json!({}).into());
            return Ok(caller.invoke(&name, input, options).await);
        }
        CREATE => {
            let create: Create = read(caller, CREATE, arguments).await?;
            return Ok(caller.create(caller.offload(|| create.bundle()).await?, options).await);
        }
        _ => {
            let Outcome { id } = read(caller, OUTCOME, arguments).await?;
            let progress = caller.progress(&id).await?;
            Json::parse(serde_json::to_string(&progress).expect("progress is plain JSON"))?
        }
    };
    Ok(value.into())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Search {
    query: Option<String>,
    limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Describe {
    name: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Invoke {
    name: String,
    input: Option<Json>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Create {
    manifest: Json,
    source: String,
    tests: Json,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Outcome {
    id: String,
}

async fn read<T: DeserializeOwned + Send + 'static>(
    caller: &Caller,
    tool: &'static str,
    arguments: &Bytes,
) -> Result<T> {
    neuron_http::body::parse(caller, arguments, |arguments| parse(tool, arguments)).await
}

fn parse<T: DeserializeOwned>(tool: &str, arguments: &[u8]) -> Result<T> {
    serde_json::from_slice(arguments).map_err(|cause| {
        let cause = cause.to_string();
        let schemas = tools().into_iter().filter(|known| known.name == tool);
        let fields: Vec<String> = schemas
            .filter_map(|known| known.input_schema["properties"].as_object().cloned())
            .flatten()
            .map(|(name, schema)| format!("`{name}` ({})", schema["type"].as_str().unwrap_or("")))
            .collect();
        let message = format!("invalid arguments for `{tool}`: {}", text::excerpt(&cause, 300));
        Error::new(ErrorClass::InputSchema, message).hint(format!("it takes {}", fields.join(", ")))
    })
}

/// The policy is asked about only the first matches, so a higher `total` may count denied neurons.
async fn search(caller: &Caller, search: Search, options: CallOptions) -> Result<Json> {
    let limit = search.limit.unwrap_or(DEFAULT_MATCHES);
    let (query, counted) =
        (search.query.unwrap_or_default(), limit.clamp(DEFAULT_MATCHES, MAX_MATCHES));
    let Found { neurons, has_more } = caller.search(&query, counted, options).await?;
    let shown: Vec<Value> = (neurons.iter().take(limit))
        .map(|tool| json!({ "name": tool.name, "purpose": tool.description }))
        .collect();
    let total = if has_more { caller.count_matches(&query).await? } else { neurons.len() };
    Ok(json!({ "neurons": shown, "total": total }).into())
}

impl Create {
    fn bundle(self) -> Result<Bundle> {
        let tests = file_text(self.tests);
        let is_python = tests
            .lines()
            .any(|line| line.strip_prefix("async ").unwrap_or(line).starts_with("def "));
        let files = [
            (MANIFEST, file_text(self.manifest)),
            (BODY_PY, self.source),
            (if is_python { BIRTH_PY } else { BIRTH_YAML }, tests),
        ];
        Bundle::from_files(files.map(|(name, text)| (name.to_owned(), text.into_bytes())))
    }
}

/// Models often give the data where its text was asked for. JSON is YAML too.
fn file_text(given: Json) -> String {
    serde_json::from_str(given.text()).unwrap_or_else(|_| given.into_text())
}
