//! Makes a neuron of a script's recorded run.
//!
//! The script stays as it is, and becomes a `body.py` that runs from top to bottom. Wrapping it in
//! a function would change what its globals, imports and classes mean.

mod capabilities;

use std::collections::BTreeMap;

use neuron_core::{
    BODY_PY, Body, Bundle, Error, ErrorClass, Json, MANIFEST, Manifest, Outcome, Result,
    check_name, text, yaml,
};
use neuron_registry::journal::Entry;
use neuron_sandbox::Tape;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use self::capabilities::Usage;
use crate::kept::EARLIER_STEPS;
use crate::request::Request;

/// Which run to save, and as what.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedScript {
    /// The run. It must have succeeded, with [`CallOptions::savable`](crate::CallOptions) or `record`.
    pub invocation_id: String,
    /// The neuron's name. An installed neuron of that name is upgraded.
    pub name: String,
    /// What it is for.
    pub purpose: String,
    /// The script's top-level constants that a call may replace.
    #[serde(default)]
    pub inputs: Vec<String>,
}

/// The content of `manifest.yaml`.
#[derive(Serialize)]
struct WrittenManifest {
    name: String,
    version: String,
    purpose: String,
    entry: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    input_schema: Option<Value>,
    capabilities: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    may_call: Vec<String>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    quotas: Map<String, Value>,
}

type Files = BTreeMap<String, Vec<u8>>;

/// The neuron for a run, and what its sender should know about its birth test.
pub(crate) async fn neuron_of_run(
    request: &Request,
    saved: SavedScript,
) -> Result<(Bundle, Vec<String>)> {
    let SavedScript { invocation_id, name, purpose, inputs } = saved;
    check_name(&name)?;
    let (host, id, sender) = (&request.host, invocation_id.parse()?, request.sender().to_owned());
    let row = request.blocking(move |host| Ok(host.own_call(id, &sender)?.0)).await?;
    check_run(&row.neuron, &row.entry)?;
    let recorded = host.recording(&invocation_id, request.sender()).await;
    let (_, recording, tape) = recorded.map_err(explain_absence)?;
    let script = recording.bundle()?;
    if let Body::JavaScript(_) = script.body() {
        return Err(Error::usage("only a run of a Python script can be saved").hint(
            "wrap the code in `export async function run(ctx, input)`, and create a neuron of it",
        ));
    }
    let declared = script.manifest()?;

    let mut manifest = WrittenManifest {
        version: next_version(request, &name).await,
        name,
        purpose,
        entry: BODY_PY,
        input_schema: None,
        capabilities: Vec::new(),
        may_call: callees_used(&declared, &tape),
        quotas: json!(declared.written_quotas).as_object().cloned().unwrap_or_default(),
    };
    manifest.quotas.retain(|_, amount| !amount.is_null());
    let mut files = code_of(&script);
    let properties = input_properties(request, &bundle(&files, &manifest)?, &inputs, &tape).await?;
    manifest.input_schema =
        Some(json!({ "type": "object", "properties": properties, "additionalProperties": false }));
    let narrow = request.blocking(move |host| {
        let usage = Usage::new(&row.entry, &host.0.anchors, &properties);
        let used = declared.capabilities.iter().filter_map(|it| usage.narrow(it).transpose());
        used.map(|capability| Ok(capability?.to_string())).collect()
    });
    manifest.capabilities = narrow.await?;

    let untested = bundle(&files, &manifest)?;
    let (test, warnings) = host.test_of_run(request, &untested, &recording, &tape).await?;
    files.extend(test);
    Ok((bundle(&files, &manifest)?, warnings))
}

fn check_run(neuron: &str, row: &Entry) -> Result<()> {
    let id = &row.invocation_id;
    if neuron != crate::SCRIPT {
        return Err(Error::usage(format!("the call `{id}` ran `{neuron}`, not a script")));
    }
    if row.outcome != Outcome::Success.as_str() {
        return Err(Error::usage(format!("the run `{id}` ended as `{}`", row.outcome))
            .hint("only a run that has succeeded can be saved"));
    }
    Ok(())
}

fn explain_absence(error: Error) -> Error {
    match error.class {
        ErrorClass::NotFound => error.hint(
            "a run is kept for a day, if it is among the last 20 and read less than about 24 MiB; \
             run the script again, on a smaller sample if need be",
        ),
        _ => error,
    }
}

async fn next_version(request: &Request, name: &str) -> String {
    let Ok(installed) = request.host.neuron(name).await else { return "1.0.0".to_owned() };
    let version = &installed.manifest().version;
    format!("{}.{}.0", version.major, version.minor.saturating_add(1))
}

fn callees_used(declared: &Manifest, tape: &Tape) -> Vec<String> {
    let was_called = |name: &&String| tape.calls().any(|(called, ..)| called == *name);
    declared.may_call.iter().filter(was_called).cloned().collect()
}

/// The script as `body.py`, with its modules and the lock of its packages.
fn code_of(script: &Bundle) -> Files {
    let mut files = script.files().clone();
    files.retain(|name, _| Bundle::owns(name) && name != EARLIER_STEPS);
    if let Body::Python(source) = script.body() {
        files.insert(BODY_PY.to_owned(), without_declarations(source));
    }
    files
}

/// The source less the `[tool.neuron]` tables of its header, whose place the manifest takes.
fn without_declarations(source: &[u8]) -> Vec<u8> {
    let (mut is_header, mut is_declaration) = (false, false);
    let is_kept = |line: &&[u8]| {
        let line = line.trim_ascii_end();
        if line.starts_with(b"# ///") {
            (is_header, is_declaration) = (line == b"# /// script", false);
        } else if is_header && line.starts_with(b"# [") {
            is_declaration = line.starts_with(b"# [tool.neuron");
        }
        !is_declaration
    };
    source.split_inclusive(|byte| *byte == b'\n').filter(is_kept).flatten().copied().collect()
}

/// The schema of each input: the constants that were named, and what the run itself was given.
async fn input_properties(
    request: &Request,
    draft: &Bundle,
    inputs: &[String],
    tape: &Tape,
) -> Result<Map<String, Value>> {
    let mut properties = Map::new();
    let given = Json::parse(tape.input())?;
    if given["args"].is_array() {
        properties.insert("args".into(), json!({ "type": "array", "items": { "type": "string" } }));
    }
    if given["stdin"].is_string() {
        properties.insert("stdin".into(), json!({ "type": "string" }));
    }
    if inputs.is_empty() {
        return Ok(properties);
    }
    // The draft has no input schema, so the interpreter derives one from all the constants.
    let _compiler = request.host.0.capacity.compiler(request.account()).await?;
    let compiled = request.host.0.programs.compile(draft, &draft.manifest()?, None).await?;
    let derived = compiled.manifest_of(draft)?;
    for name in inputs {
        let Some(schema) = derived.input_schema.source()["properties"].get(name) else {
            let constants = Vec::from_iter(derived.input_schema.properties());
            let message = format!("the script has no constant `{}`", text::excerpt(name, 64));
            return Err(Error::usage(message).hint(format!(
                "an input is set once, at the top level, as in `FOLDER = \"logs\"`; the script has [{}]",
                constants.join(", ")
            )));
        };
        properties.insert(name.clone(), schema.clone());
    }
    Ok(properties)
}

fn bundle(files: &Files, manifest: &WrittenManifest) -> Result<Bundle> {
    let manifest = (MANIFEST.to_owned(), yaml::write(manifest)?.into_bytes());
    Bundle::from_files(files.clone().into_iter().chain([manifest]))
}
