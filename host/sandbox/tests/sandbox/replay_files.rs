//! Replaying what a call did through `wasi:filesystem`, and repairs of a call that failed.

use std::sync::Arc;

use neuron_core::ErrorClass;
use neuron_sandbox::{Tape, Taping};
use serde_json::{Value, json};

use crate::replay::{assert_replays_exactly, record};
use crate::rig::{Rig, ms, through_std};

#[tokio::test]
async fn every_operation_replays_with_the_same_result_and_fuel() {
    let probe = Rig::probe().await;
    probe.write("in/a", "hello");
    probe.write("in/deep/b", "x".repeat(600_000));
    let mut steps = through_std(json!([
        {"op": "read_files", "dir": "in"}, {"op": "stat", "path": "in/a"}, {"op": "canonical", "path": "in/a"},
        {"op": "append", "path": "in/a", "text": "!"}, {"op": "copy", "from": "in/a", "to": "/dev/tmp/a"},
        {"op": "resize", "path": "in/a", "size": 2}, {"op": "touch", "path": "in/a", "mtime": 5},
        {"op": "mkdir", "path": "out/er", "parents": true}, {"op": "rename", "from": "in/a", "to": "out/a"},
        {"op": "symlink", "from": "a", "to": "out/link"}, {"op": "read", "path": "out/link"},
        {"op": "hard_link", "from": "out/a", "to": "out/b", "catch": true},
        {"op": "remove_all", "path": "in"}, {"op": "read", "path": "../outside", "catch": true},
        {"op": "open", "path": "/dev/urandom", "mode": ["read"], "then": [{"read": 8}]},
    ]));
    let file = probe.files.join("out/a");
    steps.as_array_mut().unwrap().extend([
        json!({"op": "mode", "path": file, "set": 0o600}),
        json!({"op": "access", "path": file, "bits": 4}),
        json!({"op": "env"}),
    ]);
    let value = assert_replays_exactly(&probe, steps).await.value();
    assert_eq!((&value[10], &value[13]["error"]["class"]), (&json!("he"), &json!("capability")));
}

#[tokio::test]
async fn a_repair_reads_on_where_the_recorded_call_failed() {
    let probe = Rig::probe().await;
    for count in [1, 100_000] {
        probe.write("lines", format!("{{\"value\": 1}}\nx\n{}", "{\"value\": 2}\n".repeat(count)));
        let sum = |skip| through_std(json!([{"op": "sum_jsonl", "path": "lines", "skip": skip}]));
        let (recorded, replaying) = record(&probe, sum(false)).await;
        recorded.error(ErrorClass::Neuron);
        assert_eq!(replaying.steps(sum(true)).await.value(), json!([1 + 2 * count]));
    }
}

#[tokio::test]
async fn a_repair_may_check_for_the_file_that_was_missing() {
    let probe = Rig::probe().await;
    for std in [false, true] {
        let (_, replaying) = record(&probe, json!([{"op": "read", "std": std, "path": "a"}])).await;
        let exists = |path| json!([{"op": "exists", "std": std, "path": path}]);
        assert_eq!(replaying.steps(exists("a")).await.value(), json!([false]));
        replaying.steps(exists("b")).await.error(ErrorClass::NotFound);
    }
}

/// A tape as the first release wrote it, of some other build of the neuron.
fn format_1(exchanges: Value, cut_short: Value) -> Arc<Tape> {
    let tape = json!({
        "version": 1, "program": "another", "input": "{}", "complete": true, "started": 0,
        "wall_clock": [], "elapsed": [], "exchanges": exchanges, "cut_short": cut_short,
    });
    Arc::new(Tape::from_bytes(tape.to_string().as_bytes()).unwrap())
}

#[tokio::test]
async fn a_tape_of_format_1_answers_its_neuron_on_another_interpreter() {
    let probe = Rig::probe().await.with(|quotas| quotas.wall_time = ms(5000));
    probe.write("a", "on disk");
    let exchanges = json!([
        {"request": {"open": {"path": "a", "mode": "r"}}, "answer": {"done": {"Ok": null}}},
        {"request": {"read": {"path": "a", "offset": 0, "max": 99}}, "answer": {"bytes": {"Ok": "MQp4CjIK"}}},
    ]);
    let tape = format_1(exchanges, Value::Null);
    let steps = json!([
        {"op": "read", "path": "a"}, {"op": "utc_offset", "at": 0}, {"op": "exists", "std": true, "path": "a"},
    ]);
    let ran = probe.taping(Taping::Rerun(tape.clone())).steps(steps.clone()).await;
    assert_eq!(ran.value(), json!(["1\nx\n2\n", [0, false, "UTC"], false]));
    // Another version would have found the file, so it is not told that there is none.
    probe.taping(Taping::Replay(tape)).steps(steps).await.error(ErrorClass::NotFound);

    let error = json!({"class": "wall_time", "message": "too slow", "hint": ""});
    let stopped = format_1(json!([]), json!({"fuel": 1, "callee_fuel": 0, "error": error}));
    let stuck = json!([{"op": "http", "url": "http://stuck.test/"}]);
    probe.taping(Taping::Rerun(stopped)).steps(stuck).await.error(ErrorClass::WallTime);
}
