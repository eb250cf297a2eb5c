//! Steps on the `tasks` interface, one for each of its functions.

use std::collections::BTreeMap;

use neuron_sdk::wasm::bindings::neuron::host::{tasks, types};
use neuron_sdk::{Ctx, Result, Value, json};

use crate::Step;

pub fn perform(_: &Ctx, step: &Step) -> Result<Option<Value>> {
    let task = || step.get::<u32>("task");
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into();
    let reply: Result<Value, types::Error> = match step.op.as_str() {
        "start_request" => Ok(tasks::start_request(&request(step)).into()),
        "write_body" => {
            let (bytes, times) = (step.text("text"), step.get::<Option<u64>>("times"));
            (0..times.unwrap_or(1))
                .try_for_each(|_| tasks::write(task(), bytes.as_bytes()))
                .map(Value::from)
        }
        "end_body" => tasks::end_body(task()).map(Value::from),
        "response" => tasks::response(task())
            .map(|head| json!({"status": head.status, "headers": Value::from_iter(head.headers)})),
        "read_body" => tasks::read(task(), step.get("max")).map(text),
        "read_rest" if step.get_or_default("count") => {
            let mut length = 0;
            read_rest(task(), |piece| length += piece.len()).map(|()| length.into())
        }
        "read_rest" => {
            let mut body = Vec::new();
            read_rest(task(), |piece| body.extend(piece)).map(|()| text(body))
        }
        "start_call" => {
            let input = step.get::<Option<Value>>("input").unwrap_or(json!({}));
            Ok(tasks::start_call(&step.text("name"), &input.to_string()).into())
        }
        "finish_call" => tasks::finish_call(task()).map(|json| json.parse().unwrap()),
        "wait" => {
            let timeout_ns = step.get::<Option<u64>>("ms").map(|ms| ms * 1_000_000);
            Ok(tasks::wait(&step.get::<Vec<u32>>("tasks"), timeout_ns).into())
        }
        "close" => {
            tasks::close(task());
            Ok(Value::Null)
        }
        _ => return Ok(None),
    };
    Ok(Some(reply.unwrap_or_else(|types::Error { class, message, hint, .. }| {
        json!({"error": {"class": class, "message": message, "hint": hint}})
    })))
}

fn request(step: &Step) -> tasks::Request {
    let is_raw: bool = step.get_or_default("raw");
    tasks::Request {
        method: step.get::<Option<String>>("method").unwrap_or("GET".into()),
        url: step.text("url"),
        headers: step.get_or_default::<BTreeMap<_, _>>("headers").into_iter().collect(),
        body: match step.get_or_default("streamed") {
            true => tasks::RequestBody::Streamed(step.get("length")),
            false => tasks::RequestBody::Whole(step.get_or_default::<String>("body").into()),
        },
        timeout_ms: step.get("timeout_ms"),
        follow_redirects: !is_raw,
        decompress: !is_raw,
    }
}

fn read_rest(task: u32, mut take: impl FnMut(Vec<u8>)) -> Result<(), types::Error> {
    loop {
        match tasks::read(task, u32::MAX)? {
            piece if piece.is_empty() => return Ok(()),
            piece => take(piece),
        }
    }
}
