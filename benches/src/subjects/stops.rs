//! How long after its deadline the caller has the error, and the journal its row.

use std::time::{Duration, Instant};

use neuron_host::policy::Reversibility;
use neuron_host::{ErrorClass, Json, Tool};
use serde_json::{Value, json};

use super::servers;
use crate::report::{Goal, Report};
use crate::samples::Samples;
use crate::server;
use crate::wat_guests::wat_neuron;
use crate::world::{World, steps};

const LIMIT: Duration = Duration::from_millis(10);
const STOPS: usize = 200;
const BULK_STOPS: usize = 15;

/// What each of these Python neurons imports, and what it then does for ever.
const PYTHON_LOOPS: [(&str, &str, &str); 4] = [
    ("python", "os", "pass"),
    ("reader", "pathlib", "pathlib.Path(path).read_bytes()"),
    ("writer", "pathlib", "pathlib.Path(path).write_bytes(bytes(4096))"),
    ("numeric", "numpy", "numpy.ones((200, 200)) @ numpy.ones((200, 200))"),
];
const JAVASCRIPT_LOOP: &str = "export async function run() { for (;;); }";
/// Each works on all the memory that the default quota allows.
const BULK: [(&str, &str); 2] = [
    ("fill", include_str!("../../guests/fill.wat")),
    ("fault", include_str!("../../guests/fault.wat")),
];

pub async fn measure(report: &mut Report) {
    let address = server::start();
    let green = format!("green: ['http:{address}', tool:other.never]");
    let world = World::with_policy(&format!("{green}\n{}", servers::in_policy()));
    let never = Tool::new("never", |_| std::future::pending::<neuron_host::Result<Json>>());
    world.host.register_tool(never.reversibility(Reversibility::Reversible)).unwrap();
    let quotas = format!("quotas: {{ wall_time_s: {} }}", LIMIT.as_secs_f64());
    let reach = format!("capabilities: ['http:{address}']\nmay_call: [never, callee, other.never]");
    world.add_probe("probe", &format!("{quotas}\n{reach}"));
    world.add_probe("callee", "");
    for (name, module, statement) in PYTHON_LOOPS {
        let body = format!(
            "import {module}\nasync def run(ctx, path=''):\n    while True:\n        {statement}\n"
        );
        let extra = format!("{quotas}\ncapabilities: ['fs-read:.', 'fs-write:.']");
        world.add_source(name, "body.py", &body, &extra);
    }
    world.add_source("javascript", "body.js", JAVASCRIPT_LOOP, &quotas);
    world.add_program("program", "", &quotas);
    let file = world.file("data.bin");
    std::fs::write(&file, [1; 1 << 20]).unwrap();

    let spin = steps(&json!({ "op": "spin" }));
    let request = json!({ "op": "http", "url": format!("http://{address}/never") });
    // A server's tool times out a little before its caller, so the guest keeps trying.
    let server_uses = json!({ "op": "call", "name": "other.never", "catch": true });
    let server_uses = json!({ "steps": vec![server_uses; 50] });
    let (mut worst_p50, mut worst_p99) = (0.0f64, 0.0f64);
    for (kind, name, input) in [
        ("loop", "probe", spin.clone()),
        ("sleep", "probe", steps(&json!({ "op": "sleep", "ms": 60_000 }))),
        ("slow host tool", "probe", steps(&json!({ "op": "call", "name": "never" }))),
        ("slow HTTP", "probe", steps(&request)),
        ("host-call loop", "probe", steps(&json!({ "op": "host_call_loop" }))),
        ("nested call", "probe", steps(&json!({ "op": "call", "name": "callee", "input": spin }))),
        ("slow MCP server", "probe", server_uses),
        ("Python loop", "python", json!({})),
        ("loop of WASI file reads", "reader", json!({ "path": file })),
        ("loop of WASI file writes", "writer", json!({ "path": file })),
        ("matrix products in numpy", "numeric", json!({})),
        ("JavaScript loop", "javascript", json!({})),
        ("WASI program's loop", "program", json!({})),
    ] {
        let late = lateness(&world, name, &input, STOPS).await;
        report.timing(kind, &late);
        (worst_p50, worst_p99) = (worst_p50.max(late.p50()), worst_p99.max(late.p99()));
    }
    report.figure("worst p50", worst_p50 / 1000.0, "ms", Some(Goal::AtMost(1.0)));
    report.figure("worst p99", worst_p99 / 1000.0, "ms", Some(Goal::AtMost(5.0)));

    for (name, module) in BULK {
        world.add_wasm(name, &wat_neuron(module), &quotas);
        let late = lateness(&world, name, &json!({}), BULK_STOPS).await;
        report.timing(&format!("bulk memory: {name}"), &late);
        let worst = late.max() / 1000.0;
        report.figure(
            &format!("bulk memory: {name}, at worst"),
            worst,
            "ms",
            Some(Goal::AtMost(10.0)),
        );
    }
}

async fn lateness(world: &World, name: &str, input: &Value, stops: usize) -> Samples {
    let stop = async || {
        let (input, started) = (Json::from(input.clone()), Instant::now());
        let error = world.host.invoke(name, input).await.into_value().unwrap_err();
        assert_eq!(error.class, ErrorClass::WallTime, "{error}");
        started.elapsed().checked_sub(LIMIT).expect("no stop is early")
    };
    // Loads the code.
    stop().await;
    let mut late = Samples::default();
    for _ in 0..stops {
        late.push(stop().await);
    }
    late
}
