//! The tools that are always there, for clients that never list again.

use neuron_core::{AGENT_TOOLS, BIRTH_PY, BIRTH_YAML, BODY_PY, MANIFEST, text};
use neuron_host::{Bundle, CallOptions, CallResult, Error, ErrorClass, Host, Json, Result};
use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use serde::Deserialize;
use serde_json::{Value, json};

const SEARCH: &str = AGENT_TOOLS[0];
const DESCRIBE: &str = AGENT_TOOLS[1];
const INVOKE: &str = AGENT_TOOLS[2];
pub(super) const CREATE: &str = AGENT_TOOLS[3];
pub(super) const OUTCOME: &str = AGENT_TOOLS[4];

const DEFAULT_MATCHES: usize = 20;

pub(super) fn tools() -> Vec<Tool> {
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
                "query": text("A few words. Leave it out to list all."),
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
            include_str!("texts/create.md"),
            json!({
                "manifest": text(include_str!("texts/manifest.md")),
                "source": text(include_str!("texts/source.md")),
                "tests": text(include_str!("texts/tests.md")),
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

pub(super) fn has(name: &str) -> bool {
    AGENT_TOOLS.contains(&name)
}

pub(super) async fn call(
    host: &Host,
    tool: &str,
    arguments: &str,
    options: CallOptions,
) -> Result<CallResult> {
    let value = match tool {
        SEARCH => search(host, read(tool, arguments)?, &options).await?,
        DESCRIBE => describe(host, read::<Describe>(tool, arguments)?.name, &options).await?,
        INVOKE => {
            let Invoke { name, input } = read(tool, arguments)?;
            let input = input.unwrap_or_else(|| json!({}).into());
            return Ok(host.invoke_with(&name, input, options).await);
        }
        CREATE => {
            return Ok(host.create(read::<Create>(tool, arguments)?.bundle()?, options).await);
        }
        _ => {
            let Outcome { id } = read(tool, arguments)?;
            let progress =
                host.blocking(move |host| host.governance().progress(&id, &options.sender)).await?;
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

fn read<'a, T: Deserialize<'a>>(tool: &str, arguments: &'a str) -> Result<T> {
    serde_json::from_str(arguments).map_err(|cause| {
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

async fn search(host: &Host, search: Search, options: &CallOptions) -> Result<Json> {
    let query = search.query.unwrap_or_default();
    let matches = host.blocking(move |host| host.registry().search(&query)).await?;
    let names: Vec<String> = matches.into_iter().map(|found| found.status.name).collect();
    let usable = host.definitions(&names, options).await?;
    let shown = usable.iter().take(search.limit.unwrap_or(DEFAULT_MATCHES));
    let neurons: Vec<Value> =
        shown.map(|tool| json!({ "name": tool.name, "purpose": tool.description })).collect();
    Ok(json!({ "neurons": neurons, "total": usable.len() }).into())
}

async fn describe(host: &Host, name: String, options: &CallOptions) -> Result<Json> {
    let neuron = host.blocking(move |host| host.registry().get(&name)).await?;
    let name = neuron.name();
    if host.definitions(&[name.to_owned()], options).await?.is_empty() {
        let message = format!("the policy denies every call of `{name}` by `{}`", options.sender);
        let hint = format!("`{SEARCH}` finds those that you can call");
        return Err(Error::new(ErrorClass::Policy, message).hint(hint));
    }
    Ok(json!(neuron.manifest()).into())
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
    given.as_str().unwrap_or(given.text()).to_owned()
}
