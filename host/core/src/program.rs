//! A manifest's `program`: how an input becomes the command line of an existing WASI program.

mod template;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::template::{Template, invalid_input};
use crate::{Capability, Error, Json, Manifest, PathSpec, Result, text};

/// The most that arguments and variables may take together.
const MAX_COMMAND_LINE_BYTES: usize = 1 << 20;
/// What each of them counts for beyond its text, so that empty ones cannot pile up.
const ENTRY_BYTES: usize = 16;

/// How to start a WASI program, and what to make of its ending.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProgramSpec {
    /// The program's name for itself, if that is not the neuron's.
    name: Option<String>,
    #[serde(default)]
    args: Vec<Argument>,
    #[serde(default)]
    env: BTreeMap<String, Template>,
    stdin: Option<Template>,
    /// The secret whose placeholder each of these variables holds.
    #[serde(default)]
    pub secrets: BTreeMap<String, String>,
    /// How standard output becomes the result.
    #[serde(default)]
    pub stdout: StdoutFormat,
    /// The exit statuses with which the call succeeds.
    #[serde(default = "only_zero")]
    pub success: Vec<u8>,
}

fn only_zero() -> Vec<u8> {
    vec![0]
}

/// How a program's standard output becomes its result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StdoutFormat {
    /// The result's `stdout` holds it as text.
    #[default]
    Text,
    /// The result's `stdout` holds its bytes in Base64.
    Base64,
    /// It is one JSON value, which is the whole result.
    Json,
}

/// Arguments that are given or left out together, and repeated for each item of a list.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Value")]
struct Argument {
    /// The input field that must be set, and not to `false`.
    #[serde(rename = "if", skip_serializing_if = "Option::is_none")]
    condition: Option<String>,
    then: Vec<Template>,
}

impl TryFrom<Value> for Argument {
    type Error = String;

    fn try_from(written: Value) -> Result<Self, String> {
        let (condition, then) = match &written {
            Value::Object(keys) => match (keys.get("if"), keys.get("then"), keys.len()) {
                (Some(Value::String(field)), Some(then), 2) => {
                    (Some(field.trim_start_matches('$').to_owned()), then)
                }
                _ => return Err("write a condition as `{ if: FIELD, then: ARGUMENTS }`".into()),
            },
            _ => (None, &written),
        };
        let texts = then.as_array().map_or(std::slice::from_ref(then), Vec::as_slice);
        let parse = |text: &Value| match text {
            Value::String(text) => Template::try_from(text.clone()),
            other => Err(format!("the argument `{other}` is not text; put it in quotes")),
        };
        let then: Vec<_> = texts.iter().map(parse).collect::<Result<_, _>>()?;
        if then.iter().filter_map(Template::field).count() > 1 {
            return Err("a group of arguments may name only one field".into());
        }
        Ok(Self { condition, then })
    }
}

/// What one call's program is started with.
#[derive(Debug, Default)]
pub struct CommandLine {
    /// The program's name comes first.
    pub arguments: Vec<String>,
    /// The variables that the manifest adds, apart from secrets.
    pub variables: Vec<(String, String)>,
    /// All of its standard input.
    pub stdin: Vec<u8>,
    /// The paths that its capabilities name, as the manifest or the input spells them.
    pub paths: Vec<String>,
    size: usize,
}

impl CommandLine {
    fn count(&mut self, text: &str) -> Result<()> {
        self.size += text.len() + ENTRY_BYTES;
        if self.size > MAX_COMMAND_LINE_BYTES {
            let limit = MAX_COMMAND_LINE_BYTES >> 20;
            return Err(invalid_input(format!("the command line is longer than {limit} MiB"))
                .hint("split the work among several calls, or use standard input"));
        }
        if text.contains('\0') {
            return Err(invalid_input("an argument or a variable cannot hold a NUL character"));
        }
        Ok(())
    }

    fn push(&mut self, argument: String) -> Result<()> {
        self.count(&argument).map(|()| self.arguments.push(argument))
    }
}

impl ProgramSpec {
    /// Refuses a mapping that names what the rest of the manifest does not declare.
    pub(crate) fn check(&self, manifest: &Manifest) -> Result<()> {
        let templates = self.args.iter().flat_map(|argument| &argument.then);
        let fields = templates.chain(self.env.values()).chain(&self.stdin);
        let conditions = self.args.iter().filter_map(|argument| argument.condition.as_deref());
        let listed = Vec::from_iter(manifest.input_schema.properties());
        let mut fields = fields.filter_map(Template::field).chain(conditions);
        if let Some(field) = fields.find(|field| !listed.contains(field)) {
            return Err(Error::manifest(format!("`input_schema` does not list `{field}`"))
                .hint("add it to `properties`, or write `$$` for a plain dollar sign"));
        }
        let mut names = self.env.keys().chain(self.secrets.keys());
        if let Some(name) = names.find(|name| name.is_empty() || name.contains(['=', '\0'])) {
            return Err(Error::manifest(format!("`{name}` cannot be the name of a variable")));
        }
        for secret in self.secrets.values() {
            if !manifest.capabilities.contains(&format!("secret:{secret}").parse::<Capability>()?) {
                return Err(Error::manifest(format!("the secret `{secret}` is not declared"))
                    .hint(format!("add `secret:{secret}` to `capabilities`")));
            }
        }
        if self.success.is_empty() {
            return Err(Error::manifest("`success` lists no exit status"));
        }
        Ok(())
    }

    /// Fills the mapping in from `input`. `home` is what `~` stands for in a path.
    pub fn command_line(
        &self,
        manifest: &Manifest,
        input: &Json,
        home: &str,
    ) -> Result<CommandLine> {
        let mut line = CommandLine::default();
        let mut path_fields = Vec::new();
        for capability in &manifest.capabilities {
            let (Capability::FsRead(path) | Capability::FsWrite(path)) = capability else {
                continue;
            };
            match path {
                PathSpec::Fixed(path) => line.paths.push(path.clone()),
                PathSpec::Field(field) => {
                    line.paths.extend(items(input, field)?);
                    path_fields.push(field.as_str());
                }
            }
        }
        let spell = |field: &str, text: String| match path_fields.contains(&field) {
            true => spell_path(text, home),
            false => text,
        };

        line.push(self.name.clone().unwrap_or_else(|| manifest.name.to_string()))?;
        let mut options_ended = false;
        for Argument { condition, then } in &self.args {
            let is_off = |field| matches!(input.field_text(field), None | Some("null" | "false"));
            if condition.as_deref().is_some_and(is_off) {
                continue;
            }
            let values = match then.iter().find_map(Template::field) {
                Some(field) => {
                    items(input, field)?.into_iter().map(|it| spell(field, it)).collect()
                }
                None => vec![String::new()],
            };
            for value in &values {
                for template in then {
                    if !options_ended {
                        template.check_stays_a_value(value)?;
                    }
                    options_ended |= template.ends_options();
                    line.push(template.fill(value))?;
                }
            }
        }

        let whole = |template: &Template| match template.field() {
            None => Ok(Some(template.fill(""))),
            Some(field) => match input.field_text(field) {
                None | Some("null") => Ok(None),
                Some(json) => text_of(json).map(|text| Some(template.fill(&spell(field, text)))),
            },
        };
        for (name, template) in &self.env {
            if let Some(value) = whole(template)? {
                line.count(&value)?;
                line.variables.push((name.clone(), value));
            }
        }
        if let Some(template) = &self.stdin {
            line.stdin = whole(template)?.unwrap_or_default().into_bytes();
        }
        Ok(line)
    }
}

/// A path as a program needs it, since no shell expands `~` for it.
fn spell_path(path: String, home: &str) -> String {
    match path.strip_prefix('~') {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => format!("{home}{rest}"),
        _ if path.starts_with('-') => format!("./{path}"),
        _ => path,
    }
}

/// The text of a field, or of each of its items if it is a list.
fn items(input: &Json, field: &str) -> Result<Vec<String>> {
    let mut listed = Vec::new();
    match input.field_text(field) {
        None | Some("null") => {}
        // One item past the limit is enough for the command line to be refused.
        Some(list) if list.starts_with('[') => Json::items_in(list, |item| {
            if listed.len() <= MAX_COMMAND_LINE_BYTES / ENTRY_BYTES {
                listed.push(item);
            }
        }),
        Some(single) => listed.push(single),
    }
    listed.into_iter().map(text_of).collect()
}

/// A string's own text, or any other value as JSON.
fn text_of(json: &str) -> Result<String> {
    if !json.starts_with('"') {
        return Ok(json.to_owned());
    }
    serde_json::from_str(json)
        .map_err(|cause| invalid_input(format!("{} is not text: {cause}", text::excerpt(json, 40))))
}
