//! Callees draw on what their callers have left.

use neuron_core::ErrorClass::*;
use neuron_sandbox::{EngineOptions, MAX_DEPTH, Usage};
use serde_json::{Value, json};

use crate::rig::{Rig, ms, options};

/// A step that has a callee take `steps`, and carries on if it fails.
fn callee(steps: Value) -> Value {
    json!({"op": "call", "name": "self", "input": {"steps": steps}, "catch": true})
}

fn chain(depth: u32, last: Value) -> Value {
    (0..depth).fold(json!([last]), |steps, _| json!([callee(steps)]))
}

#[tokio::test]
async fn every_admitted_call_can_nest_to_the_limit_at_once() {
    let options = EngineOptions { max_calls: 2, ..options() };
    let probe = Rig::load(options, neuron_artifacts::PROBE.wasm).await;
    let deepest = async || {
        probe.steps(chain(MAX_DEPTH, json!({"op": "sleep", "ms": 30}))).await.result.unwrap()
    };
    let (a, b) = tokio::join!(deepest(), deepest());
    assert_eq!([a, b], ["[[[[[[[[[null]]]]]]]]]"; 2]);
}

#[tokio::test]
async fn one_level_more_ends_every_call_above_it() {
    let probe = Rig::probe().await;
    probe.steps(chain(MAX_DEPTH + 1, json!({"op": "counter"}))).await.error(Depth);
    probe.steps(json!([{"op": "cycle", "name": "self", "catch": true}])).await.error(Depth);
}

#[tokio::test]
async fn a_callee_that_uses_up_what_they_share_ends_its_caller() {
    let probe = Rig::probe().await;
    let (spin, sleep) = (json!({"op": "spin"}), json!({"op": "sleep", "ms": 600_000}));
    for (rig, step, class) in [
        (probe.with(|quotas| quotas.wall_time = ms(300)), &sleep, WallTime),
        (probe.with(|quotas| quotas.wall_time = ms(300)), &spin, WallTime),
        (probe.with(|quotas| quotas.cpu_time = ms(50)), &spin, CpuTime),
        (probe.with(|quotas| quotas.fuel = Some(2_000_000)), &spin, Fuel),
    ] {
        rig.steps(chain(2, step.clone())).await.error(class);
        assert_eq!(std::mem::take(&mut *rig.callees.lock()), [Some(class); 2]);
    }
}

#[tokio::test]
async fn a_callee_that_uses_up_its_own_quota_is_an_error_value() {
    let mut probe = Rig::probe().await;
    probe.callee_quotas.fuel = Some(1_000_000);
    let ran = probe.steps(chain(1, json!({"op": "spin"}))).await;
    let error = &ran.value()[0]["error"];
    assert_eq!((&error["kind"], &error["class"]), (&json!("Callee"), &json!("fuel")));
    assert!(ran.usage.fuel > 1_000_000);
}

#[tokio::test]
async fn memory_and_open_files_are_shared() {
    let probe = Rig::probe().await;
    let grow = json!({"op": "grow", "mb": 8});
    let steps = || json!([grow, callee(json!([grow]))]);
    assert!(probe.steps(steps()).await.usage.peak_memory_bytes > 16 << 20);
    let tight = probe.with(|quotas| quotas.ram_bytes = 16 << 20).steps(steps()).await;
    assert_eq!(tight.value()[1]["error"]["class"], "memory");

    probe.write("a", "");
    let hold = json!({"op": "handle_flood", "path": "a", "count": 130});
    let ran = probe.steps(json!([hold, callee(json!([hold]))])).await;
    assert_eq!(ran.value()[1]["error"]["class"], "handles");
}

#[tokio::test]
async fn a_failed_callees_writes_are_charged_too() {
    let write = json!({"op": "write", "path": "a", "text": "12345"});
    let failing = callee(json!([write, {"op": "fail", "message": "no"}]));
    let ran = Rig::probe().await.steps(json!([failing, callee(json!([write]))])).await;
    assert_eq!(ran.usage.written_bytes, 10);
}

#[tokio::test]
async fn a_callees_logs_join_its_callers_without_ending_it() {
    let probe = Rig::probe().await.with(|quotas| quotas.output_bytes = 1000);
    let talk = json!({"op": "log", "message": "x".repeat(100), "repeat": 50});
    let ran = probe.steps(json!([callee(json!([talk])), {"op": "log", "message": "own"}])).await;
    assert_eq!(ran.value(), json!([[null], null]));
    let authors: Vec<_> = ran.logs.iter().map(|log| log.neuron.as_deref()).collect();
    assert_eq!(authors, [[Some("self"); 10].as_slice(), &[None]].concat());
}

#[tokio::test]
async fn a_dropped_call_reports_its_callees_fuel() {
    let probe = Rig::probe().await;
    let input = json!({"steps": chain(1, json!({"op": "spin"}))}).to_string();
    let mut usage = Usage::default();
    assert!(tokio::time::timeout(ms(200), probe.run_into(&input, &mut usage)).await.is_err());
    assert!(usage.fuel > 1_000_000, "{usage:?}");
}
