//! `manifest.yaml`: what a neuron is, takes, returns and may touch.

use std::collections::BTreeMap;
use std::sync::Arc;

use semver::Version;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::bundle::modules::is_identifier;
use crate::schema::numbers::read_grouped_digits;
use crate::yaml::{self, Spanned};
use crate::{
    Capability, DERIVED, Digest, Error, ErrorClass, MANIFEST, ProgramSpec, QuotaSpec, Quotas,
    Requirement, Result, SCRIPT, Schema, text,
};

/// Tools that the host itself offers to `ctx.call`. No neuron may take their names.
pub const BUILT_INS: [&str; 3] = ["fs-read", "fs-write", "fs-list"];

/// The most entries in `capabilities`, `may_call`, `dependencies` or `tags`.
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
    /// `body:FUNCTION`, or `body.py` for a body that runs as a script.
    pub entry: String,
    /// For an existing WASI program: how a call starts it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<Box<ProgramSpec>>,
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
    /// For a neuron that was exported: the digest that each callee, direct or not, must have.
    /// A callee without one must not be a neuron.
    #[serde(skip)]
    pub pinned_callees: BTreeMap<String, Option<Digest>>,
    /// The packages that it imports. The header of its body may declare more.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dependencies: Vec<Requirement>,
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
    /// Which of `purpose`, `input_schema` and `output_schema` the author left to be derived from
    /// the body. Until they are, the purpose is empty and the schemas take anything.
    #[serde(skip)]
    pub omitted: Vec<&'static str>,
}

/// The content of `derived.json`.
#[derive(Deserialize)]
struct Derived {
    purpose: Option<String>,
    input_schema: Option<Value>,
    output_schema: Option<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    name: Spanned<String>,
    version: Spanned<String>,
    purpose: Option<Spanned<String>>,
    entry: Option<Spanned<String>>,
    program: Option<Spanned<ProgramSpec>>,
    input_schema: Option<Spanned<Value>>,
    output_schema: Option<Spanned<Value>>,
    capabilities: Option<Vec<Spanned<Value>>>,
    quotas: Option<Spanned<QuotaSpec>>,
    may_call: Option<Vec<Spanned<String>>>,
    dependencies: Option<Vec<Spanned<String>>>,
    tags: Option<Vec<Spanned<String>>>,
    created_at: Option<String>,
    created_by: Option<String>,
    parent_trace: Option<String>,
    embeddings_version: Option<String>,
}

impl Manifest {
    /// Parses and checks a manifest. Errors name the line.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let schemas = ["input_schema", "output_schema"];
        Self::check(yaml::parse_with_data(MANIFEST, bytes, ErrorClass::Manifest, &schemas)?)
            .map_err(|error| error.with_class(ErrorClass::Manifest))
    }

    /// Takes the omitted fields from the bytes of `derived.json`.
    pub(crate) fn complete(mut self, derived: &[u8]) -> Result<Self> {
        let derived: Derived = serde_json::from_slice(derived)
            .map_err(|cause| Error::manifest(cause.to_string()).at(DERIVED))?;
        let is_omitted = |field| self.omitted.contains(&field);
        if let Some(text) = derived.purpose.filter(|_| is_omitted("purpose")) {
            self.purpose = text;
        }
        if let Some(schema) = derived.input_schema.filter(|_| is_omitted("input_schema")) {
            self.input_schema = input_schema(schema)?;
        }
        if let Some(schema) = derived.output_schema.filter(|_| is_omitted("output_schema")) {
            self.output_schema = output_schema(schema)?;
        }
        Ok(self)
    }

    /// What stands for a manifest when a script runs.
    pub(crate) fn of_script(
        capabilities: Vec<Capability>,
        may_call: Vec<String>,
        quotas: QuotaSpec,
    ) -> Result<Self> {
        let anything = Schema::new(json!({}))?;
        Ok(Self {
            name: SCRIPT.into(),
            version: Version::new(0, 0, 0),
            purpose: "Runs a script once.".to_owned(),
            entry: String::new(),
            program: None,
            input_schema: anything.clone(),
            output_schema: anything,
            capabilities,
            quotas: quotas.resolve(),
            written_quotas: quotas,
            may_call,
            pinned_callees: BTreeMap::new(),
            dependencies: Vec::new(),
            tags: Vec::new(),
            created_at: None,
            created_by: None,
            parent_trace: None,
            embeddings_version: None,
            omitted: Vec::new(),
        })
    }

    /// Whether it stands for a script, not a neuron.
    pub fn is_script(&self) -> bool {
        *self.name == *SCRIPT
    }

    /// Whether its code runs from top to bottom, and gives `{"stdout", "stderr", "result"}`.
    pub fn runs_as_script(&self) -> bool {
        self.is_script() || self.entry == crate::BODY_PY
    }

    /// The function that `entry` names.
    pub fn entry_function(&self) -> &str {
        self.entry.trim_start_matches("body:")
    }

    /// Warnings about things that are allowed but probably not intended.
    pub fn warnings(&self) -> Vec<String> {
        let unlisted =
            |field: &str| self.input_schema.properties().all(|property| property != field);
        self.capabilities
            .iter()
            .filter(|capability| capability.field().is_some_and(unlisted))
            .map(|capability| {
                format!("`{capability}` names an input field that `input_schema` does not list")
            })
            .chain(
                self.input_schema
                    .ignored_defaults()
                    .iter()
                    .map(|why| format!("`input_schema`: {why}")),
            )
            .collect()
    }

    fn check(written: Written) -> Result<Self> {
        let written_quotas = optional(written.quotas, |quotas| quotas.validate().map(|()| quotas))?
            .unwrap_or_default();
        let given = [
            ("purpose", written.purpose.is_some()),
            ("input_schema", written.input_schema.is_some()),
            ("output_schema", written.output_schema.is_some()),
        ];
        let manifest = Self {
            program: None,
            omitted: given
                .iter()
                .filter(|(_, is_given)| !is_given)
                .map(|(name, _)| *name)
                .collect(),
            pinned_callees: BTreeMap::new(),
            name: yaml::check(MANIFEST, written.name, own_name)?,
            version: yaml::check(MANIFEST, written.version, version)?,
            purpose: optional(written.purpose, purpose)?.unwrap_or_default(),
            entry: optional(written.entry, entry)?.unwrap_or_else(|| "body:run".to_owned()),
            input_schema: optional(written.input_schema, input_schema)?
                .map_or_else(|| input_schema(json!({ "type": "object" })), Ok)?,
            output_schema: optional(written.output_schema, output_schema)?
                .map_or_else(|| output_schema(json!({})), Ok)?,
            capabilities: list("capabilities", written.capabilities, capability)?,
            quotas: written_quotas.resolve(),
            written_quotas,
            may_call: list("may_call", written.may_call, |name| {
                crate::check_callee(&name).map(|()| name)
            })?,
            dependencies: list("dependencies", written.dependencies, |written| written.parse())?,
            tags: list("tags", written.tags, Ok)?,
            created_at: written.created_at,
            created_by: written.created_by,
            parent_trace: written.parent_trace,
            embeddings_version: written.embeddings_version,
        };
        let program = optional(written.program, |spec| spec.check(&manifest).map(|()| spec))?;
        if program.is_some() && manifest.runs_as_script() {
            return Err(Error::manifest("a `program` has no `entry`").at(MANIFEST));
        }
        Ok(Self { program: program.map(Box::new), ..manifest })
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
    if BUILT_INS.contains(&name.as_str()) {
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
    if text == crate::BODY_PY || text.strip_prefix("body:").is_some_and(is_identifier) {
        return Ok(text);
    }
    Err(Error::manifest(format!("`entry: {text}` does not name a function of the body"))
        .hint("write `entry: body:run`, or leave it out"))
}

fn input_schema(schema: Value) -> Result<Schema> {
    if let Some(other) = schema.get("type").and_then(Value::as_str).filter(|kind| *kind != "object")
    {
        return Err(Error::manifest(format!("a neuron's input is an object, not `{other}`"))
            .hint("write `type: object`, and put the value under `properties`")
            .at("`input_schema`"));
    }
    compile_schema("input_schema", schema)
}

fn output_schema(schema: Value) -> Result<Schema> {
    compile_schema("output_schema", schema)
}

fn compile_schema(field: &str, mut schema: Value) -> Result<Schema> {
    read_grouped_digits(&mut schema);
    Schema::new(schema).map_err(|error| error.at(format_args!("`{field}`")))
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
