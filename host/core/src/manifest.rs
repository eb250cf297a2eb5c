//! `manifest.yaml`: what a neuron is, takes, returns and may touch.

use std::sync::Arc;

use semver::Version;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::yaml::{self, Spanned};
use crate::{
    Capability, Error, ErrorClass, MANIFEST, PathSpec, QuotaSpec, Quotas, Result, Schema, text,
};

/// Tools that the host itself offers to `ctx.call`. No neuron may take their names.
pub const BUILT_INS: [&str; 3] = ["fs-read", "fs-write", "fs-list"];

/// The tools that an agent is offered beside the neurons.
pub const AGENT_TOOLS: [&str; 5] =
    ["search_neurons", "describe_neuron", "invoke_neuron", "create_neuron", "proposal_outcome"];

/// The most entries in `capabilities`, `may_call` or `tags`.
const MAX_ENTRIES: usize = 256;

/// A checked manifest.
#[derive(Clone, Debug, Serialize)]
pub struct Manifest {
    /// Unique in a workspace.
    pub name: Arc<str>,
    /// The author's version.
    pub version: Version,
    /// What it is for, as an agent is told.
    pub purpose: String,
    /// `body:FUNCTION`.
    pub entry: String,
    /// What a call must give.
    pub input_schema: Schema,
    /// What a call must return.
    pub output_schema: Schema,
    /// All that it may touch.
    pub capabilities: Vec<Capability>,
    /// With defaults filled in.
    pub quotas: Quotas,
    /// Only those that the author wrote, which is what a ceiling refuses.
    #[serde(skip)]
    pub written_quotas: QuotaSpec,
    /// All that it may call.
    pub may_call: Vec<String>,
    /// Words to find it by.
    pub tags: Vec<String>,
    /// When it was written.
    pub created_at: Option<String>,
    /// Who wrote it.
    pub created_by: Option<String>,
    /// The trace that led to its being written.
    pub parent_trace: Option<String>,
    /// For a runtime that indexes neurons by embedding.
    pub embeddings_version: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    name: Spanned<String>,
    version: Spanned<String>,
    purpose: Spanned<String>,
    entry: Option<Spanned<String>>,
    input_schema: Spanned<Value>,
    output_schema: Spanned<Value>,
    capabilities: Option<Vec<Spanned<Value>>>,
    quotas: Option<Spanned<QuotaSpec>>,
    may_call: Option<Vec<Spanned<String>>>,
    tags: Option<Vec<Spanned<String>>>,
    created_at: Option<String>,
    created_by: Option<String>,
    parent_trace: Option<String>,
    embeddings_version: Option<String>,
}

impl Manifest {
    /// Parses and checks a manifest. Errors name the line.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        Self::check(yaml::parse(MANIFEST, bytes, ErrorClass::Manifest)?)
            .map_err(|error| error.with_class(ErrorClass::Manifest))
    }

    /// The function that `entry` names.
    pub fn entry_function(&self) -> &str {
        self.entry.trim_start_matches("body:")
    }

    /// What is legal but probably not meant.
    pub fn warnings(&self) -> Vec<String> {
        let unlisted =
            |field: &str| self.input_schema.properties().all(|property| property != field);
        self.capabilities
            .iter()
            .filter_map(|capability| match capability {
                Capability::FsRead(PathSpec::Field(field))
                | Capability::FsWrite(PathSpec::Field(field))
                    if unlisted(field) =>
                {
                    Some(format!(
                        "`{capability}` names an input field that `input_schema` does not list"
                    ))
                }
                _ => None,
            })
            .collect()
    }

    fn check(written: Written) -> Result<Self> {
        let written_quotas = optional(written.quotas, |quotas| quotas.validate().map(|()| quotas))?
            .unwrap_or_default();
        Ok(Self {
            name: yaml::check(MANIFEST, written.name, own_name)?,
            version: yaml::check(MANIFEST, written.version, version)?,
            purpose: yaml::check(MANIFEST, written.purpose, purpose)?,
            entry: optional(written.entry, entry)?.unwrap_or_else(|| "body:run".to_owned()),
            input_schema: yaml::check(MANIFEST, written.input_schema, |schema| {
                input_schema(schema).map_err(|error| error.at("`input_schema`"))
            })?,
            output_schema: yaml::check(MANIFEST, written.output_schema, |schema| {
                Schema::new(schema).map_err(|error| error.at("`output_schema`"))
            })?,
            capabilities: list("capabilities", written.capabilities, capability)?,
            quotas: written_quotas.resolve(),
            written_quotas,
            may_call: list("may_call", written.may_call, |name| check_name(&name).map(|()| name))?,
            tags: list("tags", written.tags, Ok)?,
            created_at: written.created_at,
            created_by: written.created_by,
            parent_trace: written.parent_trace,
            embeddings_version: written.embeddings_version,
        })
    }
}

/// Checks that `name` matches `^[a-z][a-z0-9_-]{2,31}$`, which also makes it a safe file name.
pub fn check_name(name: &str) -> Result<()> {
    let allowed = |c: u8| c.is_ascii_lowercase() || c.is_ascii_digit() || c == b'_' || c == b'-';
    if (3..=32).contains(&name.len())
        && name.as_bytes()[0].is_ascii_lowercase()
        && name.bytes().all(allowed)
    {
        return Ok(());
    }
    Err(Error::usage(format!("`{}` is not a valid name", text::excerpt(name, 64)))
        .hint("use 3 to 32 lower-case letters, digits, `-` and `_`, starting with a letter"))
}

fn optional<T, U>(
    value: Option<Spanned<T>>,
    check: impl FnOnce(T) -> Result<U>,
) -> Result<Option<U>> {
    value.map(|value| yaml::check(MANIFEST, value, check)).transpose()
}

/// Checks each entry, and drops repeats.
fn list<T, U: PartialEq>(
    field: &str,
    entries: Option<Vec<Spanned<T>>>,
    check: impl Fn(T) -> Result<U>,
) -> Result<Vec<U>> {
    let entries = entries.unwrap_or_default();
    if entries.len() > MAX_ENTRIES {
        return Err(
            Error::manifest(format!("`{field}` has more than {MAX_ENTRIES} entries")).at(MANIFEST)
        );
    }
    let mut checked = Vec::new();
    for entry in entries {
        let entry = yaml::check(MANIFEST, entry, &check)?;
        if !checked.contains(&entry) {
            checked.push(entry);
        }
    }
    Ok(checked)
}

fn own_name(name: String) -> Result<Arc<str>> {
    check_name(&name)?;
    if BUILT_INS.iter().chain(&AGENT_TOOLS).any(|reserved| *reserved == name) {
        return Err(Error::manifest(format!("the name `{name}` is reserved for a built-in"))
            .hint("choose another name"));
    }
    Ok(name.into())
}

fn version(text: String) -> Result<Version> {
    text.parse().map_err(|cause| {
        Error::manifest(format!("`version: {text}` is not a semantic version: {cause}"))
            .hint("write three numbers, such as `1.0.0`")
    })
}

fn purpose(text: String) -> Result<String> {
    match text.trim() {
        "" => {
            Err(Error::manifest("`purpose` is empty")
                .hint("say in a sentence what the neuron does"))
        }
        purpose => Ok(purpose.to_owned()),
    }
}

fn entry(text: String) -> Result<String> {
    let is_identifier = |name: &str| {
        name.starts_with(|c: char| !c.is_numeric())
            && name.chars().all(|c| c.is_alphanumeric() || c == '_')
    };
    if text.strip_prefix("body:").is_some_and(is_identifier) {
        return Ok(text);
    }
    Err(Error::manifest(format!("`entry: {text}` does not name a function of the body"))
        .hint("write `entry: body:run`, or leave it out"))
}

fn input_schema(schema: Value) -> Result<Schema> {
    if let Some(other) = schema.get("type").and_then(Value::as_str).filter(|kind| *kind != "object")
    {
        return Err(Error::manifest(format!("a neuron's input is an object, not `{other}`"))
            .hint("write `type: object`, and put the value under `properties`"));
    }
    Schema::new(schema)
}

fn capability(entry: Value) -> Result<Capability> {
    // `- fs-read: ~/logs`, with a space, is a map to YAML and the same line to a person.
    let pair = entry.as_object().filter(|map| map.len() == 1).and_then(|map| map.iter().next());
    match (&entry, pair) {
        (Value::String(line), _) => line.parse(),
        (_, Some((kind, Value::String(target)))) => format!("{kind}:{target}").parse(),
        _ => Err(Error::manifest(format!("`{entry}` is not a capability"))
            .hint("write one string, such as \"fs-read:~/logs\"")),
    }
}
