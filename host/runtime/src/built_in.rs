//! The tools that the host itself offers to `ctx.call`. They reach what their caller reaches.

use neuron_core::{Error, ErrorClass, Json, Result, text};
use neuron_files::{OpenMode, View};
use neuron_sandbox::{Allowance, Usage};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::contract::invalid_input;

const MAX_READ_BYTES: usize = 16 << 20;
const MAX_ENTRIES: usize = 20_000;

#[derive(Clone, Copy, Debug)]
pub(crate) enum BuiltIn {
    Read,
    List,
    Write,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Place<'a> {
    path: &'a str,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Writing<'a> {
    path: &'a str,
    #[serde(alias = "text")]
    content: &'a str,
    #[serde(default)]
    append: bool,
}

impl BuiltIn {
    pub fn named(name: &str) -> Option<Self> {
        [Self::Read, Self::List, Self::Write].into_iter().find(|built_in| built_in.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "fs-read",
            Self::List => "fs-list",
            Self::Write => "fs-write",
        }
    }

    pub fn run(
        self,
        input: &Value,
        files: &mut View,
        allowance: &Allowance,
        usage: &mut Usage,
    ) -> Result<Json> {
        let misfit =
            |cause| invalid_input(format!("the input does not fit `{}`: {cause}", self.name()));
        let value = match self {
            Self::Read => read(Place::deserialize(input).map_err(misfit)?.path, files),
            Self::List => list(Place::deserialize(input).map_err(misfit)?.path, files),
            Self::Write => {
                write(&Writing::deserialize(input).map_err(misfit)?, files, allowance, usage)
            }
        };
        value.map(Json::from)
    }
}

fn read(path: &str, files: &View) -> Result<Value> {
    let mut file = files.open(path, OpenMode::READ)?;
    let mut bytes = Vec::new();
    loop {
        let chunk = file.read(1 << 20)?;
        if chunk.is_empty() {
            break;
        }
        bytes.extend(chunk);
        if bytes.len() > MAX_READ_BYTES {
            return Err(failed(format!("`{path}` is larger than {} MiB", MAX_READ_BYTES >> 20))
                .hint("stream it with `ctx.open`"));
        }
    }
    let content = text::decode(&bytes).map_err(|error| {
        failed(format!("`{path}`: {error}")).hint("read its bytes with `ctx.open`")
    })?;
    Ok(json!({ "path": path, "content": content, "size": bytes.len() }))
}

fn list(path: &str, files: &View) -> Result<Value> {
    let names = files.list(path)?;
    if names.len() > MAX_ENTRIES {
        return Err(failed(format!("`{path}` has more than {MAX_ENTRIES} entries"))
            .hint("use `ctx.listdir` or `ctx.walk`"));
    }
    // What cannot be reached, such as a link that leads out of the grant, is left out.
    let entries = names
        .iter()
        .filter_map(|name| files.stat(&format!("{}/{name}", path.trim_end_matches('/'))).ok());
    let describe = |entry: neuron_files::Entry| json!({ "name": entry.name, "path": entry.path, "size": entry.size, "mtime": entry.mtime, "is_dir": entry.is_dir });
    Ok(json!({ "path": path, "entries": entries.map(describe).collect::<Vec<_>>() }))
}

fn write(
    request: &Writing<'_>,
    files: &mut View,
    allowance: &Allowance,
    usage: &mut Usage,
) -> Result<Value> {
    // A layer of its own, so that a failure leaves no truncated file behind.
    let layer = files.nested(files.grants().to_vec());
    let mode = OpenMode { append: request.append, truncate: !request.append, ..OpenMode::WRITE };
    let mut file = layer.open(request.path, mode)?;
    usage.written_bytes = file.write_cost(request.content.len());
    if usage.written_bytes > allowance.write_bytes() {
        return Err(Error::new(ErrorClass::Write, "the call writes more than its `max_write_mb`")
            .hint("raise `quotas.max_write_mb`"));
    }
    file.write(request.content.as_bytes())?;
    drop(file);
    files.absorb(layer);
    Ok(json!({ "path": request.path, "bytes_written": request.content.len() }))
}

fn failed(message: String) -> Error {
    Error::new(ErrorClass::Neuron, message)
}
