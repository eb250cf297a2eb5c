//! Requests and callees that overlap: their limits, what they share, and their recordings.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use neuron_core::ErrorClass::*;
use neuron_sandbox::{
    EngineOptions, MAX_DEPTH, MAX_OVERLAPPING_INSTANCES, MAX_TASKS, Tape, Taping,
};
use serde_json::{Value, json};

use crate::rig::{Ran, Rig, ms, options};

fn request(url: &str) -> Value {
    json!({"op": "start_request", "url": url})
}

fn callee(steps: Value) -> Value {
    json!({"op": "start_call", "name": "self", "input": {"steps": steps}})
}

fn on(task: usize, op: &str) -> Value {
    json!({"op": op, "task": task})
}

/// A step that goes on only once `count` requests have arrived.
fn meet(count: usize) -> Value {
    json!({"op": "http", "url": format!("meet/{count}")})
}

/// Starts `count` callees that take `steps`, and then fetches their results.
fn gather(count: usize, steps: Value) -> Value {
    let starts = std::iter::repeat_n(callee(steps), count);
    starts.chain((1..=count).map(|task| on(task, "finish_call"))).collect()
}

fn failures(ran: &Ran) -> Vec<Value> {
    let values = ran.value();
    let classes = values.as_array().unwrap().iter().map(|value| value["error"]["class"].clone());
    classes.filter(|class| !class.is_null()).collect()
}

fn replaying(probe: &Rig, recorded: &Ran) -> Rig {
    let stored = recorded.tape.as_ref().unwrap().to_bytes();
    probe.taping(Taping::Replay(Arc::new(Tape::from_bytes(&stored).unwrap())))
}

#[tokio::test]
async fn requests_and_callees_are_in_flight_together() {
    let steps = json!([
        request("meet/3"),
        callee(json!([meet(3)])),
        {"op": "call", "name": "self", "input": {"steps": [meet(3)]}},
        on(2, "finish_call"),
        on(1, "response"),
        on(1, "read_rest"),
    ]);
    let values = Rig::probe().await.steps(steps).await.value();
    assert_eq!([&values[2][0]["body"], &values[3][0]["body"], &values[5]], ["GET meet/3 "; 3]);
}

#[tokio::test]
async fn a_task_goes_on_while_its_guest_sleeps_or_computes() {
    for op in ["sleep", "spin"] {
        let probe = Rig::probe().await;
        probe.steps(json!([request("a"), {"op": op, "ms": 20}])).await.value();
        assert_eq!(probe.server.arrived(), 1, "{op}");
    }
}

#[tokio::test]
async fn wait_gives_those_that_are_ready_or_none_at_its_timeout() {
    let steps = json!([
        request("stuck"),
        {"op": "wait", "tasks": [1], "ms": 5},
        request("a"),
        {"op": "wait", "tasks": [1, 2]},
        on(1, "close"),
        {"op": "wait", "tasks": [1]},
    ]);
    assert_eq!(Rig::probe().await.steps(steps).await.value(), json!([1, [], 2, [2], null, [1]]));
}

#[tokio::test]
async fn a_body_passes_only_as_fast_as_the_other_side_takes_it() {
    let probe = Rig::probe().await;
    let steps = json!([request("endless"), on(1, "response"), {"op": "sleep", "ms": 50}]);
    probe.steps(steps).await.value();
    assert!((1..8).contains(&probe.server.pieces.load(SeqCst)));

    let upload = json!({"op": "start_request", "url": "stuck", "streamed": true});
    let write = json!({"op": "write_body", "task": 1, "text": "x", "times": 10});
    let hurried = probe.with(|quotas| quotas.wall_time = ms(300));
    hurried.steps(json!([upload, write])).await.error(WallTime);
}

#[tokio::test]
async fn a_misused_task_is_an_error_value() {
    let write = |text| json!({"op": "write_body", "task": 1, "text": text});
    let steps = [
        (json!({"op": "start_request", "url": "a", "streamed": true, "length": 3}), ""),
        (write("abcd"), "longer than"),
        (write("ab"), ""),
        (on(1, "response"), "lacks 1"),
        (on(1, "read_rest"), "before its body"),
        (on(1, "finish_call"), "not an open call"),
        (write("c"), ""),
        (on(1, "response"), ""),
        (on(1, "response"), "already"),
        (write("d"), "no body"),
        (on(7, "response"), "not an open request"),
        (on(1, "read_rest"), ""),
    ];
    let values = Rig::probe()
        .await
        .steps(steps.iter().map(|(step, _)| step.clone()).collect())
        .await
        .value();
    for (value, (step, expected)) in values.as_array().unwrap().iter().zip(&steps) {
        let message = value["error"]["message"].as_str().unwrap_or_default();
        assert!(
            message.contains(expected) && message.is_empty() == expected.is_empty(),
            "{step}: {value}"
        );
    }
    assert_eq!(values[11], "GET a abc");
}

#[tokio::test]
async fn open_tasks_and_whole_responses_have_limits() {
    let probe = Rig::probe().await;
    let open = |count| json!([{"op": "start_request", "url": "stuck", "repeat": count}]);
    assert_eq!(probe.steps(open(MAX_TASKS)).await.value(), json!([MAX_TASKS]));
    probe.steps(open(MAX_TASKS + 1)).await.error(Handles);
    let whole = probe.steps(json!([{"op": "http", "url": "endless"}])).await;
    assert!(whole.error(Neuron).hint.as_ref().unwrap().contains("in pieces"));
}

#[tokio::test]
async fn overlapping_callees_share_memory_open_files_and_the_write_quota() {
    let probe = Rig::probe().await;
    probe.write("a", "");
    for (rig, step, class) in [
        (
            probe.with(|quotas| quotas.ram_bytes = 24 << 20),
            json!({"op": "grow", "mb": 8}),
            "memory",
        ),
        (probe.clone(), json!({"op": "handle_flood", "path": "a", "count": 100}), "handles"),
        (
            probe.with(|quotas| quotas.write_bytes = 25),
            json!({"op": "kv_set", "key": "k", "value": 123456789}),
            "write",
        ),
    ] {
        // The first two hold their share until the caller has seen the third fail.
        let holder = callee(json!([step, meet(2), {"op": "sleep", "ms": 600_000}]));
        let third = callee(json!([step]));
        let steps = json!([holder, holder, meet(3), third, on(4, "finish_call")]);
        let ran = Rig { server: Arc::default(), ..rig.clone() }.steps(steps).await;
        assert_eq!(failures(&ran), [class]);
        assert!(ran.usage.peak_memory_bytes <= rig.quotas.ram_bytes);
    }
}

#[tokio::test]
async fn what_a_finished_callee_wrote_stays_spent_before_it_is_fetched() {
    let probe = Rig::probe().await.with(|quotas| quotas.write_bytes = 15);
    let write = callee(json!([{"op": "kv_set", "key": "k", "value": 123456789}]));
    let ran = probe
        .steps(json!([write, {"op": "wait", "tasks": [1]}, write, on(2, "finish_call")]))
        .await;
    assert_eq!((failures(&ran), ran.usage.written_bytes), (vec![json!("write")], 10));
}

#[tokio::test]
async fn overlapping_callees_share_the_deadline_cpu_time_and_fuel() {
    let probe = Rig::probe().await;
    let (spin, sleep) = (json!({"op": "spin"}), json!({"op": "sleep", "ms": 600_000}));
    for (rig, step, class) in [
        (probe.with(|quotas| quotas.wall_time = ms(300)), &sleep, WallTime),
        (probe.with(|quotas| quotas.cpu_time = ms(50)), &spin, CpuTime),
        (probe.with(|quotas| quotas.fuel = Some(2_000_000)), &spin, Fuel),
    ] {
        let ran = rig.steps(gather(20, json!([step]))).await;
        ran.error(class);
        assert!(ran.usage.cpu < rig.quotas.cpu_time * 4, "{:?}", ran.usage);
    }
}

#[tokio::test]
async fn a_cancelled_callee_is_charged_for_and_frees_what_it_held() {
    let probe = Rig::probe().await.with(|quotas| quotas.ram_bytes = 16 << 20);
    let (grow, work) = (json!({"op": "grow", "mb": 8}), json!({"op": "compute", "limit": 100_000}));
    let alone = probe.steps(json!([work])).await.usage.fuel;
    let busy = callee(json!([work, grow, meet(2), {"op": "sleep", "ms": 600_000}]));
    for steps in [json!([busy, meet(2)]), json!([busy, meet(2), on(1, "close"), grow])] {
        let ran = Rig { server: Arc::default(), ..probe.clone() }.steps(steps).await;
        assert!(ran.result.is_ok() && ran.usage.fuel > alone, "{:?}", ran.result);
    }
}

#[tokio::test]
async fn callees_beyond_the_spare_instances_run_in_order_and_leave_other_calls_their_slots() {
    let options = EngineOptions { max_calls: 2, ..options() };
    let probe = Rig::load(options, neuron_artifacts::PROBE.wasm).await;
    // The crowd holds all that it can until the other call has nested to the limit.
    let waiting = MAX_OVERLAPPING_INSTANCES as usize + 1;
    let crowd = probe.steps(gather(100, json!([meet(waiting + 2)])));
    let deepest = (0..MAX_DEPTH).fold(
        json!([meet(0)]),
        |steps, _| json!([{"op": "call", "name": "self", "input": {"steps": steps}}]),
    );
    let other = async {
        probe.steps(json!([meet(waiting + 1)])).await.value();
        assert_eq!(probe.server.arrived(), waiting + 1);
        probe.steps(deepest).await.value();
    };
    assert_eq!(failures(&tokio::join!(crowd, other).0), [""; 0]);
}

#[tokio::test]
async fn a_callee_that_may_not_overlap_has_ended_when_it_is_started() {
    let write =
        json!({"steps": [{"op": "sleep", "ms": 5}, {"op": "write", "path": "a", "text": "b"}]});
    let start = json!({"op": "start_call", "name": "in-order", "input": write});
    let steps = json!([start, {"op": "read", "path": "a"}, on(1, "finish_call")]);
    assert_eq!(Rig::probe().await.steps(steps).await.value(), json!([1, "b", [null, null]]));
}

#[tokio::test]
async fn a_replay_repeats_the_order_pieces_failures_and_fuel_of_tasks() {
    let probe = Rig::probe().await;
    let slow = callee(json!([meet(6), {"op": "log", "message": "slow"}, {"op": "random"}]));
    let steps = json!([
        slow,
        slow,
        request("broken"),
        {"op": "wait", "tasks": [1, 2, 3]},
        on(3, "response"),
        {"op": "read_body", "task": 3, "max": 100},
        on(3, "read_rest"),
        request("stuck"),
        {"op": "wait", "tasks": [4], "ms": 5},
        request("endless"),
        on(5, "response"),
        {"op": "start_request", "url": "up", "streamed": true},
        {"op": "write_body", "task": 6, "text": "abc", "times": 5},
        on(6, "response"),
        on(6, "read_rest"),
        on(2, "finish_call"),
        on(1, "finish_call"),
        callee(json!([{"op": "spin"}])),
        callee(json!([{"op": "spin"}])),
        {"op": "sleep", "ms": 10},
        on(7, "close"),
    ]);
    let recorded = probe.taping(Taping::Record).steps(steps.clone()).await;
    assert_eq!((&recorded.value()[3], &recorded.value()[5]), (&json!([3]), &json!("ab")));
    let replayed = replaying(&probe, &recorded).steps(steps).await;
    assert_eq!((replayed.value(), &replayed.logs), (recorded.value(), &recorded.logs));
    assert_eq!((replayed.usage.fuel, replayed.served), (recorded.usage.fuel, 0));
}

#[tokio::test]
async fn a_replay_of_tasks_that_ran_out_of_time_ends_alike() {
    let probe = Rig::probe().await.with(|quotas| quotas.wall_time = ms(300));
    let steps =
        json!([callee(json!([{"op": "spin"}])), request("stuck"), {"op": "wait", "tasks": [1, 2]}]);
    let recorded = probe.taping(Taping::Record).steps(steps.clone()).await;
    let replayed = replaying(&probe, &recorded).steps(steps).await;
    assert_eq!(replayed.error(WallTime), recorded.error(WallTime));
    assert_eq!(replayed.usage.fuel, recorded.usage.fuel);
}

#[tokio::test]
async fn another_version_may_change_doors_but_is_given_no_more_than_was_read() {
    let probe = Rig::probe().await;
    let whole = json!([{"op": "http", "url": "a", "body": "b"}]);
    let in_pieces = json!([
        {"op": "start_request", "url": "a", "streamed": true},
        {"op": "write_body", "task": 1, "text": "b"},
        on(1, "end_body"),
        {"op": "wait", "tasks": [1]},
        on(1, "response"),
        on(1, "read_rest"),
    ]);
    let recorded = probe.taping(Taping::Record).steps(whole.clone()).await;
    assert_eq!(replaying(&probe, &recorded).steps(in_pieces.clone()).await.value()[5], "GET a b");
    let recorded = probe.taping(Taping::Record).steps(in_pieces).await;
    assert_eq!(replaying(&probe, &recorded).steps(whole).await.value()[0]["body"], "GET a b");

    let head_only = json!([request("a"), on(1, "response")]);
    let recorded = probe.taping(Taping::Record).steps(head_only).await;
    replaying(&probe, &recorded).steps(json!([{"op": "http", "url": "a"}])).await.error(NotFound);
}
