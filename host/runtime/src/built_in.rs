//! The tools that the host itself offers to `ctx.call`. They have their caller's capabilities.

use neuron_core::{Error, ErrorClass, Json, Result, text};
use neuron_files::{OpenMode, View};
use neuron_sandbox::{Allowance, Usage, step, until_done};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::yield_now;

use crate::contract::invalid_input;

const MAX_READ_BYTES: usize = 16 << 20;
const MAX_ENTRIES: usize = 20_000;
const ENTRIES_IN_A_TURN: usize = 128;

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

    /// Yields between steps, so that the caller's deadline holds and other calls get their turn.
    pub async fn run(
        self,
        input: &Value,
        files: &mut View,
        allowance: &Allowance,
        usage: &mut Usage,
    ) -> Result<Json> {
        let misfit =
            |cause| invalid_input(format!("the input does not fit `{}`: {cause}", self.name()));
        let value = match self {
            Self::Read => read(Place::deserialize(input).map_err(misfit)?.path, files).await,
            Self::List => list(Place::deserialize(input).map_err(misfit)?.path, files).await,
            Self::Write => {
                write(&Writing::deserialize(input).map_err(misfit)?, files, allowance, usage).await
            }
        };
        value.map(Json::from)
    }
}

async fn read(path: &str, files: &mut View) -> Result<Value> {
    let mut file = until_done(|| step(files, |files| files.open(path, OpenMode::READ))).await?;
    let mut bytes = Vec::new();
    loop {
        let chunk = until_done(|| file.read(1 << 20)).await?;
        if chunk.is_empty() {
            break;
        }
        bytes.extend(chunk);
        if bytes.len() > MAX_READ_BYTES {
            return Err(failed(format!("`{path}` is larger than {} MiB", MAX_READ_BYTES >> 20))
                .hint("stream it with `ctx.open`"));
        }
        yield_now().await;
    }
    let content = text::decode(&bytes).map_err(|error| {
        failed(format!("`{path}`: {error}")).hint("read its bytes with `ctx.open`")
    })?;
    Ok(json!({ "path": path, "content": content, "size": bytes.len() }))
}

async fn list(path: &str, files: &mut View) -> Result<Value> {
    let names = until_done(|| step(files, |files| files.list(path))).await?;
    if names.len() > MAX_ENTRIES {
        return Err(failed(format!("`{path}` has more than {MAX_ENTRIES} entries"))
            .hint("use `ctx.listdir` or `ctx.walk`"));
    }
    let mut entries = Vec::with_capacity(names.len());
    for batch in names.chunks(ENTRIES_IN_A_TURN) {
        for name in batch {
            let child = format!("{}/{name}", path.trim_end_matches('/'));
            // What cannot be reached, such as a link that leads out of the grant, is left out.
            if let Ok(entry) = until_done(|| step(files, |files| files.stat(&child))).await {
                entries.push(json!(entry));
            }
        }
        yield_now().await;
    }
    Ok(json!({ "path": path, "entries": entries }))
}

async fn write(
    request: &Writing<'_>,
    files: &mut View,
    allowance: &Allowance,
    usage: &mut Usage,
) -> Result<Value> {
    // Write in a nested view, so that a failure leaves no truncated file behind.
    let layer = files.nested(files.grants().to_vec()).in_steps();
    let mode = OpenMode { append: request.append, truncate: !request.append, ..OpenMode::WRITE };
    let mut file = until_done(|| layer.open(request.path, mode)).await?;
    usage.written_bytes = file.write_cost(request.content.len());
    if usage.written_bytes > allowance.write_bytes() {
        return Err(Error::new(ErrorClass::Write, "the call writes more than its `max_write_mb`")
            .hint("raise `quotas.max_write_mb`"));
    }
    until_done(|| file.write(request.content.as_bytes())).await?;
    drop(file);
    files.absorb(layer);
    Ok(json!({ "path": request.path, "bytes_written": request.content.len() }))
}

fn failed(message: String) -> Error {
    Error::new(ErrorClass::Neuron, message)
}
