//! A guest that does what its input says.
//!
//! The input is `{"steps": [{"op": NAME, ...}, ...]}`, and may have other fields for `$FIELD`
//! capabilities to name. The result is an array with each step's value, null where none is shown
//! below. A failing step is left unhandled and ends the call, unless it has `"catch": true`: then
//! its value is `{"error": {"kind", "class", "message", "hint"}}`, where `kind` is a name of
//! `neuron_sdk::ErrorKind`, such as `Refused`. `"repeat": N` runs a step N times and keeps the last
//! value. A `?` marks an optional field.
//!
//! | `ctx` | Fields | Value |
//! |---|---|---|
//! | `read` | `path` | the text |
//! | `write`, `append` | `path`, `text` | |
//! | `open` | `path`; `mode`: some of `read`, `write`, `append`, `create`, `exclusive`, `truncate`; `then?`: some of `{"read": N}`, `{"write": TEXT}`, `{"seek": N}`, `{"seek_by": N}`, `{"seek_end": N}`, `"flush"` | for each of `then`: text, position or null |
//! | `list` | `path` | names |
//! | `walk` | `path`, `skip_dirs?` | paths |
//! | `stat` | `path` | `{name, path, size, mtime, is_dir}` |
//! | `exists` | `path` | a boolean |
//! | `mkdir` | `path`, `parents?` | |
//! | `rename` | `from`, `to`, `overwrite?` | |
//! | `remove` | `path` | |
//! | `call` | `name`, `input?` | the callee's result |
//! | `http` | `url`, `method?`, `headers?`, `body?`, `timeout_ms?`; `secrets?`: names whose placeholders replace `$NAME` in the URL, headers and body | `{status, headers, body}` |
//! | `secret` | `name` | the placeholder |
//! | `kv_get` | `key` | the value or null |
//! | `kv_set` | `key`, `value` | |
//! | `kv_delete` | `key` | |
//! | `log` | `message`; `level?`: `info`, `warning` or `error` | |
//! | `quota` | | what is left, keyed as in a manifest |
//! | `value` | `value` | that value |
//! | `fail` | `message`, `hint?` | |
//!
//! Tasks are numbered from 1. A step on one gives its error as a value, without `catch`.
//!
//! | Tasks | Fields | Value |
//! |---|---|---|
//! | `start_request` | `url`, `method?`, `headers?`, `body?`, `timeout_ms?`; `streamed?` with `length?`; `raw?`: neither follow nor decompress | the task |
//! | `write_body` | `task`, `text`, `times?` | |
//! | `end_body`, `close` | `task` | |
//! | `response` | `task` | `{status, headers}` |
//! | `read_body` | `task`, `max` | the text |
//! | `read_rest` | `task`; `count?`: keep nothing | the text, or its length |
//! | `start_call` | `name`, `input?` | the task |
//! | `finish_call` | `task` | the callee's result |
//! | `wait` | `tasks`, `ms?` | those that are ready |
//!
//! With `"std": true`, a step uses `std::fs` instead. That goes for `read`, `write`, `append`,
//! `open`, `list`, `exists`, `mkdir`, `rename`, `remove`, `read_files` and `handle_flood`, and for these:
//!
//! | `std::fs` | Fields | Value |
//! |---|---|---|
//! | `stat` | `path`, `link?` | `{size, mtime, is_dir, is_link}` |
//! | `remove_dir`, `remove_all`, `chdir` | `path` | |
//! | `read_link`, `canonical` | `path` | a path |
//! | `copy`, `symlink`, `hard_link` | `from`, `to` | |
//! | `resize` | `path`, `size` | |
//! | `touch` | `path`, `mtime` | |
//! | `sum_jsonl` | `path`; `skip?` passes over bad lines | the sum |
//!
//! | `system` | Fields | Value |
//! |---|---|---|
//! | `mode` | `path`, `set?` | the mode, in octal |
//! | `access` | `path`, `bits` | Linux's `errno`, or 0 |
//! | `utc_offset` | `at` | `[seconds, is_dst, abbreviation]` |
//! | `exit_with` | `status` | |
//!
//! | Misbehaviour | Fields | Value |
//! |---|---|---|
//! | `spin` | `ms?`, else forever | |
//! | `sleep` | `ms` | |
//! | `grow` | `mb?`, else forever; touched, and kept to the end of the call | |
//! | `recurse` | `frame?`: `small` exhausts the engine's stack, `large` the guest's own | |
//! | `print` | `text`, `stderr?` | |
//! | `print_flood`, `log_flood`, `host_call_loop` | none; forever | |
//! | `huge_result` | `kb` | that much text |
//! | `handle_flood` | `path`; `count?`, else forever | |
//! | `cycle` | `name`, which is called with this same step | |
//! | `panic` | `message` | |
//! | `trap` | | |
//! | `exit` | `code` | |
//! | `env` | | `{vars, args}` |
//! | `clock` | | `{unix_ms, elapsed_ns}` |
//! | `random` | | 16 hex digits |
//! | `std_connect` | `address`, through `std::net` | |
//! | `counter` | | how often this instance has counted, from 1 |
//!
//! | Bulk work | Fields | Value |
//! |---|---|---|
//! | `sum_jsonl` | `path`, whose lines are objects with a number `value` | `{lines, sum}` |
//! | `compute` | `limit` | how many primes lie below it |
//! | `write_mb` | `path`, `mb`, `chunk_bytes?` | |
//! | `write_files` | `dir`, `count`, `bytes` | |
//! | `rename_files` | `dir`, `suffix`, added to each name in it | how many |
//! | `read_files` | `dir` | `{files, bytes}` beneath it |
//! | `download` | `url` | the length of its body, read as a stream |
//! | `requests` | `url`, `count` | `{ok, bytes}` |

mod bulk;
mod files;
mod misbehave;
mod services;
mod std_fs;
mod system;
mod tasks;
mod work;

use neuron_sdk::{Ctx, Error, Result, Value, json};
use serde::{Deserialize, de::DeserializeOwned};

#[derive(Deserialize)]
struct Input {
    #[serde(default)]
    steps: Vec<Step>,
}

#[derive(Deserialize)]
struct Step {
    op: String,
    #[serde(default)]
    catch: bool,
    repeat: Option<u64>,
    #[serde(flatten)]
    fields: serde_json::Map<String, Value>,
}

impl Step {
    /// A field, which may be absent if `T` is an `Option`. A faulty step panics, so that `catch`
    /// cannot pass it off as the failure that a test expects.
    fn get<T: DeserializeOwned>(&self, name: &str) -> T {
        T::deserialize(self.fields.get(name).unwrap_or(&Value::Null))
            .unwrap_or_else(|error| panic!("field `{name}` of step `{}`: {error}", self.op))
    }

    fn get_or_default<T: DeserializeOwned + Default>(&self, name: &str) -> T {
        self.get::<Option<T>>(name).unwrap_or_default()
    }

    fn text(&self, name: &str) -> String {
        self.get(name)
    }
}

fn run(ctx: &Ctx, input: Input) -> Result<Vec<Value>> {
    let mut values = Vec::new();
    for step in &input.steps {
        let mut value = Value::Null;
        for _ in 0..step.repeat.unwrap_or(1) {
            value = match perform(ctx, step) {
                Err(error) if step.catch => report(&error),
                result => result?,
            };
        }
        values.push(value);
    }
    Ok(values)
}

fn perform(ctx: &Ctx, step: &Step) -> Result<Value> {
    if step.get_or_default("std") {
        return std_fs::perform(step);
    }
    for group in [
        files::perform,
        services::perform,
        tasks::perform,
        misbehave::perform,
        bulk::perform,
        system::perform,
    ] {
        if let Some(value) = group(ctx, step)? {
            return Ok(value);
        }
    }
    panic!("unknown step `{}`", step.op)
}

fn report(error: &Error) -> Value {
    json!({"error": {
        "kind": error.ctx_kind().map(|kind| format!("{kind:?}")),
        "class": error.class(),
        "message": error.to_string(),
        "hint": error.hint(),
    }})
}

neuron_sdk::export!(run);
