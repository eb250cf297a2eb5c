//! Calls of every kind in one process, whose memory and descriptors must stay flat.

use std::process::Command;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use fastrand::Rng;
use neuron_host::{CallOptions, ErrorClass, Host};
use serde_json::{Value, json};

use super::{NO_RATES, scaled, seeded};
use crate::harness::{World, bundle, manifest};

const ALONE: &str = "NEURON_TEST_IS_ALONE";
const CALLERS: u64 = 4;
const STAGES: u64 = 10;
/// Caches and the allocator's arenas still fill a little after the first stage.
const MAX_GROWTH_KB: u64 = 16 * 1024;
/// A checkpoint in the background has a database open.
const MAX_MORE_DESCRIPTORS: usize = 12;

const PYTHON: &[u8] = b"async def run(ctx, **input):\n    return len(input['steps'])\n";

/// A neuron, its steps, and the class that they end with.
fn kind(rng: &mut Rng, caller: u64) -> (&'static str, Value, Option<ErrorClass>) {
    let own = format!("caller-{caller}");
    let (name, step, class) = match rng.u32(..1000) {
        0..3 => ("worker", json!({ "op": "write", "path": own, "text": "text" }), None),
        3..8 => ("worker", json!({ "op": "kv_set", "key": own, "value": rng.u32(..) }), None),
        8..13 => ("snake", json!({}), None),
        13..18 => ("tight", json!({ "op": "sleep", "ms": 500_000 }), Some(ErrorClass::Cancelled)),
        18..20 => ("hasty", json!({ "op": "spin" }), Some(ErrorClass::WallTime)),
        20..30 => ("tight", json!({ "op": "spin" }), Some(ErrorClass::Fuel)),
        30..40 => ("tight", json!({ "op": "grow", "mb": 64 }), Some(ErrorClass::Memory)),
        40..50 => ("tight", json!({ "op": "huge_result", "kb": 2 }), Some(ErrorClass::Output)),
        50..55 => {
            let discarded = json!({ "op": "write", "path": own, "text": "text" });
            return ("worker", json!([discarded, { "op": "trap" }]), Some(ErrorClass::Trap));
        }
        55..100 => ("worker", json!({ "op": "call", "name": "plain" }), None),
        100..130 => ("worker", json!({ "op": "kv_get", "key": own }), None),
        130..160 => ("worker", json!({ "op": "read", "path": "given" }), None),
        160..200 => ("plain", json!({ "op": "fail", "message": "no" }), Some(ErrorClass::Neuron)),
        200..220 => ("plain", json!({ "op": "trap" }), Some(ErrorClass::Trap)),
        220..250 => ("plain", json!({ "op": "kv_get", "key": own }), Some(ErrorClass::Capability)),
        250..280 => ("barred", json!({}), Some(ErrorClass::Policy)),
        280..290 => ("absent", json!({}), Some(ErrorClass::NotFound)),
        290..350 => ("plain", json!({ "op": "log", "message": "line" }), None),
        _ => ("plain", json!({ "op": "value", "value": rng.u64(..) }), None),
    };
    (name, json!([step]), class)
}

/// Makes the calls, and gives how many of them `plain` must have a row for.
async fn call(host: Host, options: Arc<CallOptions>, mut rng: Rng, caller: u64, calls: u64) -> i64 {
    let mut rows = 0;
    for _ in 0..calls {
        let (name, steps, expected) = kind(&mut rng, caller);
        rows += i64::from(name == "plain" || steps[0]["name"] == "plain");
        let call = host.invoke_with(name, json!({ "steps": steps }), (*options).clone());
        if expected == Some(ErrorClass::Cancelled) {
            tokio::time::timeout(Duration::from_millis(1), call).await.unwrap_err();
        } else {
            let result = call.await;
            assert_eq!(result.error.as_ref().map(|error| error.class), expected, "{result:?}");
        }
    }
    rows
}

async fn populated() -> World {
    let world = World::new();
    let rule = "rules: [{ id: barred, match: { tool: barred }, effect: deny }]";
    world.policy(&format!("{NO_RATES}\n{rule}"));
    world.write("workspace/files/given", "text");
    let worker = "capabilities: ['fs-read:.', 'fs-write:.', kv]\nmay_call: [plain]";
    let patient = "quotas: { wall_time_s: 600 }";
    world.probe("plain", patient).await;
    world.probe("barred", "").await;
    world.probe("worker", &format!("{worker}\n{patient}")).await;
    let tight = "quotas: { wall_time_s: 600, fuel: 500000, ram_mb: 2, max_stdout_kb: 1 }";
    world.probe("tight", tight).await;
    // Signed without its birth test, which a busy machine could not pass in so short a time.
    let hasty = crate::harness::probe_bundle("hasty", "quotas: { wall_time_s: 0.002 }");
    world.host().registry().install(&hasty, world.operator().actor()).unwrap();
    let snake = bundle(&[
        ("manifest.yaml", manifest("snake", patient).as_bytes()),
        ("body.py", PYTHON),
        ("birth.yaml", b"- { name: counts, input: { steps: [] }, expect: { value: 0 } }"),
    ]);
    world.operator().install(snake).await.unwrap();
    world
}

/// Its own memory in KiB, without mapped files, and its open descriptors.
fn footprint() -> (u64, usize) {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    let kilobytes = line.trim_end_matches("kB").trim().parse().unwrap();
    (kilobytes, fs::read_dir("/proc/self/fd").unwrap().count())
}

async fn soak() {
    let world = populated().await;
    let cwd = Some(world.path("workspace/files"));
    let options = Arc::new(CallOptions { cwd, ..CallOptions::default() });
    let (calls, mut rows, mut footprints) = (scaled(5000) / STAGES / CALLERS, 0, Vec::new());
    for stage in 0..STAGES {
        let mut callers = tokio::task::JoinSet::new();
        for caller in 0..CALLERS {
            let rng = seeded(stage * CALLERS + caller);
            callers.spawn(call(world.host().clone(), options.clone(), rng, caller, calls));
        }
        rows += callers.join_all().await.iter().sum::<i64>();
        footprints.push(footprint());
        println!("{} calls: {:?}", (stage + 1) * CALLERS * calls, footprints.last().unwrap());
    }
    // By the third stage every kind has run.
    let (warm, last) = (footprints[2], footprint());
    assert!(last.0 <= warm.0 + MAX_GROWTH_KB, "memory grows: {footprints:?}");
    assert!(last.1 <= warm.1 + MAX_MORE_DESCRIPTORS, "descriptors grow: {footprints:?}");
    assert_eq!(world.journal::<i64>("plain", "SELECT count(*) FROM invocations"), [rows]);
    let staging = fs::read_dir(world.path("workspace/state/file-changes/staging")).unwrap();
    assert_eq!(staging.count(), 0, "discarded writes were left on the disk");
}

/// Starts the suite again for this test alone, so that no other test's memory is counted.
#[test]
fn mixed_calls_leave_memory_and_descriptors_flat() {
    if env::var_os(ALONE).is_some() {
        return tokio::runtime::Runtime::new().unwrap().block_on(soak());
    }
    let name = "faults::soak::mixed_calls_leave_memory_and_descriptors_flat";
    let mut suite = Command::new(env::current_exe().unwrap());
    let output = suite.args([name, "--exact", "--nocapture"]).env(ALONE, "").output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    println!("{printed}{}", String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success() && printed.contains("1 passed"));
}
