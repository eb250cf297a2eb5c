//! Requests, tools and callees at once. The mock answers only when all have arrived, so work that
//! did not overlap would run into the deadline.

use std::sync::Arc;

use neuron_host::policy::{MicroEuros, Reversibility};
use neuron_host::{ErrorClass, Tool, ToolReply};
use serde_json::{Value, json};
use tokio::sync::Barrier;

use super::mock::Mock;
use crate::harness::{World, class, value};

fn start(name: &str, steps: Value) -> Value {
    json!({"op": "start_call", "name": name, "input": {"steps": steps}})
}

/// Takes all the `starts`, and then each of `ops` on each of their tasks.
fn gather(starts: impl IntoIterator<Item = Value>, ops: &[&str]) -> Value {
    let mut steps: Vec<_> = starts.into_iter().collect();
    for task in 1..=steps.len() {
        steps.extend(ops.iter().map(|op| json!({"op": op, "task": task})));
    }
    json!({ "steps": steps })
}

fn meet(mock: &Mock, count: usize) -> Value {
    json!({"op": "http", "url": mock.url(&format!("/meet/{count}"))})
}

fn count(found: &str, result: neuron_host::CallResult) -> usize {
    value(result).to_string().matches(found).count()
}

#[tokio::test]
async fn twenty_requests_are_in_flight_at_once() {
    let (world, mock) = (World::new(), Mock::start());
    world.probe("outer", &format!("capabilities: ['http:{}']", mock.host)).await;
    let request = json!({"op": "start_request", "url": mock.url("/meet/20")});
    let input = gather(vec![request; 20], &["response", "read_rest"]);
    assert_eq!(count("met", world.fetch("outer", input).await), 20);
}

#[tokio::test]
async fn twenty_callees_run_at_once_and_each_is_journalled() {
    let (world, mock) = (World::new(), Mock::start());
    world.probe("inner", &format!("capabilities: ['http:{}']", mock.host)).await;
    world.probe("outer", "may_call: [inner]").await;
    let input = gather(vec![start("inner", json!([meet(&mock, 20)])); 20], &["finish_call"]);
    assert_eq!(count("met", world.fetch("outer", input).await), 20);
    assert_eq!(
        world.journal::<String>("inner", "SELECT outcome FROM invocations"),
        ["success"; 20]
    );
}

#[tokio::test]
async fn callees_that_only_read_overlap_while_nothing_can_write() {
    let (world, mock) = (World::new(), Mock::start());
    let note = world.write("workspace/files/note", "noted");
    let read = format!("'fs-read:{}'", note.display());
    world.probe("inner", &format!("capabilities: ['http:{}', 'fs-read:$path']", mock.host)).await;
    world.probe("outer", &format!("capabilities: [{read}]\nmay_call: [inner]")).await;
    let mut callee = start("inner", json!([meet(&mock, 3), {"op": "read", "path": note}]));
    callee["input"]["path"] = json!(note);
    assert_eq!(
        count("noted", world.fetch("outer", gather(vec![callee; 3], &["finish_call"])).await),
        3
    );
    let touched =
        world.journal::<String>("outer", "SELECT value FROM invocations, json_each(touched)");
    assert_eq!(touched, [format!("fs-read:{}", note.display())]);
}

#[tokio::test]
async fn tools_overlap_and_each_costs_what_it_declares_even_if_cancelled() {
    let world = World::new();
    let all_here = Arc::new(Barrier::new(20));
    let meet = Tool::new("meet", move |call| {
        let all_here = all_here.clone();
        async move {
            all_here.wait().await;
            match call.input["steps"].is_null() {
                true => Ok(ToolReply::from(json!("met"))),
                false => std::future::pending().await,
            }
        }
    });
    let meet = meet.reversibility(Reversibility::Reversible).cost(MicroEuros(10_000));
    world.host().register_tool(meet).unwrap();
    world.probe("outer", "may_call: [meet]").await;
    let mut input = gather(vec![start("meet", Value::Null); 15], &["finish_call"]);
    let stuck = vec![start("meet", json!([])); 5];
    input["steps"].as_array_mut().unwrap().splice(15..15, stuck);
    assert_eq!(count("met", world.fetch("outer", input).await), 15);
    assert_eq!(world.journal::<f64>("outer", "SELECT cost_cents FROM invocations"), [20.0]);
}

#[tokio::test]
async fn files_and_kv_end_up_as_if_the_callees_had_run_one_by_one() {
    let world = World::new();
    let log = world.write("workspace/files/log", "");
    let (write, read) =
        (format!("'fs-write:{}'", log.display()), format!("'fs-read:{}'", log.display()));
    world.probe("writer", &format!("capabilities: [{write}]")).await;
    world.probe("reader", &format!("capabilities: [{read}]")).await;
    world.probe("keeper", "capabilities: [kv]").await;
    world.probe("middle", "may_call: [writer]").await;
    world.probe("outer", "may_call: [writer, reader, keeper, middle]").await;
    let (pause, fail) = (json!({"op": "sleep", "ms": 20}), json!({"op": "fail", "message": "no"}));
    let append = |text| json!({"op": "append", "path": log, "text": text});
    let nested = json!({"op": "call", "name": "writer", "input": {"steps": [pause, append("c")]}});
    let starts = [
        start("writer", json!([pause, append("a")])),
        start("reader", json!([pause, {"op": "read", "path": log}])),
        start("writer", json!([append("b"), pause, fail])),
        start("middle", json!([nested])),
        start("writer", json!([append("d")])),
        start("keeper", json!([pause, {"op": "kv_set", "key": "k", "value": 1}])),
        start("keeper", json!([{"op": "kv_get", "key": "k"}])),
    ];
    let values = value(world.fetch("outer", gather(starts, &["finish_call"])).await);
    assert_eq!((&values[8][1], &values[13]), (&json!("a"), &json!([1])));
    assert_eq!(world.read("workspace/files/log").unwrap(), "acd");
}

#[tokio::test]
async fn what_is_in_flight_ends_with_its_call_and_is_on_record() {
    for (last, expected) in [
        (json!({"op": "value"}), "cancelled"),
        (json!({"op": "sleep", "ms": 600_000}), "wall_time"),
    ] {
        let (world, mock) = (World::new(), Mock::start());
        let capability = format!("capabilities: ['http:{}']", mock.host);
        world.probe("inner", &capability).await;
        world
            .probe(
                "outer",
                &format!("{capability}\nmay_call: [inner]\nquotas: {{ wall_time_s: 2 }}"),
            )
            .await;
        let steps = json!([start("inner", json!([meet(&mock, 99)])), meet(&mock, 2), last]);
        let result = world.fetch("outer", json!({ "steps": steps })).await;
        assert!(result.ok || class(&result) == ErrorClass::WallTime, "{result:?}");
        let row = "SELECT error_class || ' ' || value FROM invocations, json_each(touched)";
        assert_eq!(
            world.journal::<String>("inner", row),
            [format!("{expected} http:{}", mock.host)]
        );
    }
}

#[tokio::test]
async fn a_callee_that_fails_takes_back_nothing_of_one_that_overlaps_it() {
    let (world, mock) = (World::new(), Mock::start());
    let (file, http) = (world.write("workspace/files/a", ""), format!("'http:{}'", mock.host));
    world.probe("pure", &format!("capabilities: [{http}]")).await;
    world.probe("writer", &format!("capabilities: [{http}, 'fs-write:{}']", file.display())).await;
    world.probe("outer", "may_call: [pure, writer]").await;
    // The temporary file is written while the writer runs, and read after it has failed.
    let keep = json!({"op": "write", "path": "/dev/tmp/a", "text": "kept"});
    let read = json!({"op": "read", "path": "/dev/tmp/a"});
    let write = json!({"op": "write", "path": file, "text": "lost"});
    let starts = [
        start("pure", json!([meet(&mock, 2), keep, meet(&mock, 4), meet(&mock, 6), read])),
        start(
            "writer",
            json!([write, meet(&mock, 2), meet(&mock, 4), {"op": "fail", "message": "no"}]),
        ),
        start("pure", json!([meet(&mock, 6)])),
    ];
    assert_eq!(count("kept", world.fetch("outer", gather(starts, &["finish_call"])).await), 1);
    assert_eq!(world.read("workspace/files/a").unwrap(), "");
}
