//! The arguments of each fixed tool.

use neuron_core::{
    BIRTH_PY, BIRTH_YAML, Bundle, Error, ErrorClass, Json, Language, MANIFEST, Result, Script, text,
};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{Caller, ToolDefinition};

/// Parsing longer arguments would hold up the other tasks of an async worker.
const PARSED_IN_PLACE_BYTES: usize = 64 << 10;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RunCode {
    code: String,
    language: Option<String>,
    capabilities: Option<Vec<String>>,
    keep: Option<bool>,
    restart: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Search {
    pub query: Option<String>,
    pub limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Named {
    pub name: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Invoke {
    pub name: String,
    pub input: Option<Json>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Create {
    manifest: Json,
    language: Option<String>,
    source: String,
    tests: Json,
    pub first_call: Option<Json>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Outcome {
    pub id: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Undo {
    pub invocation_id: String,
}

/// Parses a tool's arguments. The hint of an error lists those that the tool takes.
pub(super) async fn read<T: DeserializeOwned + Send + 'static>(
    caller: &Caller,
    tool: &'static ToolDefinition,
    arguments: Json,
) -> Result<T> {
    let is_short = arguments.text().len() <= PARSED_IN_PLACE_BYTES;
    let parse = move || serde_json::from_str(arguments.text()).map_err(|it| invalid(tool, &it));
    if is_short { parse() } else { caller.offload(parse).await }
}

fn invalid(tool: &ToolDefinition, cause: &serde_json::Error) -> Error {
    let fields = tool.input_schema["properties"].as_object().into_iter().flatten();
    let fields: Vec<_> = fields
        .map(|(name, schema)| format!("`{name}` ({})", schema["type"].as_str().unwrap_or("")))
        .collect();
    let cause = cause.to_string();
    let message = format!("invalid arguments for `{}`: {}", tool.name, text::excerpt(&cause, 300));
    Error::new(ErrorClass::InputSchema, message).hint(format!("it takes {}", fields.join(", ")))
}

impl RunCode {
    pub fn into_script(self) -> Result<Script> {
        let mut script = Script::new(self.code);
        if let Some(name) = &self.language {
            script.language = Language::named(name)?;
        }
        script.capabilities = self.capabilities.unwrap_or_default();
        (script.keep, script.restart) = (self.keep == Some(true), self.restart == Some(true));
        Ok(script)
    }
}

impl Create {
    pub fn into_bundle(self) -> Result<Bundle> {
        let language = self.language.as_deref().map_or(Ok(Language::python()), Language::named)?;
        let tests = file_text(self.tests);
        let is_python = tests
            .lines()
            .any(|line| line.strip_prefix("async ").unwrap_or(line).starts_with("def "));
        let files = [
            (MANIFEST, file_text(self.manifest)),
            (language.body_file, self.source),
            (if is_python { BIRTH_PY } else { BIRTH_YAML }, tests),
        ];
        Bundle::from_files(files.map(|(name, text)| (name.to_owned(), text.into_bytes())))
    }
}

/// Models often give the data where its text was asked for. JSON is YAML too.
fn file_text(given: Json) -> String {
    serde_json::from_str(given.text()).unwrap_or_else(|_| given.into_text())
}
