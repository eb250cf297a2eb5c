//! How far the host's resident memory rises during one call, the guest's own included.
//!
//! Each call gets a new process, since an allocator's spare pages would hide growth.

use std::process::{Command, Stdio};
use std::{env, fs};

use neuron_artifacts::{ECHO, LOG_PARSER};
use neuron_host::{Bundle, ErrorClass, Json};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::servers;
use crate::inputs::write_log;
use crate::report::Report;
use crate::wat_guests::wat_guest;
use crate::world::{self, World, steps};

/// The argument that makes this program measure one call.
pub const CHILD: &str = "__memory";

const MIB: f64 = (1 << 20) as f64;

/// Neurons that take more and more, of memory or of the disk.
const SOURCES: [(&str, &str, &str); 4] = [
    ("python", "body.py", "async def run(ctx):\n    return [b'x' * n for n in range(10**6)]\n"),
    (
        "numeric",
        "body.py",
        "import numpy\nasync def run(ctx):\n    return [numpy.ones(n) for n in range(10**6)]\n",
    ),
    (
        "javascript",
        "body.js",
        "export async function run() { for (const all = []; ; ) all.push(new Uint8Array(1e6).fill(1)); }",
    ),
    (
        "writer",
        "body.py",
        "async def run(ctx, path):\n    open(path, 'wb').writelines(iter(lambda: bytes(65536), None))\n",
    ),
];

#[derive(Serialize, Deserialize)]
struct Measured {
    growth_bytes: u64,
    class: Option<ErrorClass>,
    value: Option<Value>,
}

pub fn measure(report: &mut Report) {
    if !cfg!(target_os = "linux") {
        return println!("  not measured: this needs Linux's /proc");
    }
    let world = World::with_policy(&format!("green: [tool:other.flood]\n{}", servers::in_policy()));
    for guest in [ECHO, LOG_PARSER] {
        world.add(&Bundle::read(guest.dir()).unwrap());
    }
    let path = world.file("log.jsonl");
    for megabytes in [5, 500] {
        let log = write_log(&path, megabytes);
        let measured = in_child(&world, "log-parser", &json!({ "path": path }));
        let value = measured.value.unwrap();
        let services = value["by_service"].as_object().unwrap().values();
        let found: usize = services.map(|records| records.as_array().unwrap().len()).sum();
        assert_eq!(found as u64, log.errors);
        let name = format!("log-parser streams {megabytes} MB");
        report.figure(&name, measured.growth_bytes as f64 / MIB, "MiB", None);
    }

    let reach = "capabilities: ['fs-read:.', 'fs-write:.', kv]\nmay_call: [probe, other.flood]";
    world.add_probe("probe", reach);
    for name in ["memories", "table-growth", "handle-flood"] {
        world.add_wasm(name, &wat_guest(name), "");
    }
    for (name, file, source) in SOURCES {
        world.add_source(name, file, source, "capabilities: ['fs-write:.']");
    }
    world.add_program("program", "grow", "");
    let probe = |step| ("probe", steps(&step));
    let large = world.file("large");
    for (flood, (name, input), class) in [
        ("memory, to the 256 MiB quota", probe(json!({ "op": "grow" })), ErrorClass::Memory),
        ("several memories", ("memories", json!({})), ErrorClass::Memory),
        ("table growth", ("table-growth", json!({})), ErrorClass::Memory),
        ("recursion", probe(json!({ "op": "recurse" })), ErrorClass::Stack),
        ("prints", probe(json!({ "op": "print_flood" })), ErrorClass::Output),
        ("logs", probe(json!({ "op": "log_flood" })), ErrorClass::Output),
        (
            "a 30 MiB result",
            probe(json!({ "op": "huge_result", "kb": 30 << 10 })),
            ErrorClass::Output,
        ),
        ("open files", probe(json!({ "op": "handle_flood", "path": path })), ErrorClass::Handles),
        ("other handles", ("handle-flood", json!({})), ErrorClass::Handles),
        (
            "writes",
            probe(json!({ "op": "write_mb", "path": large, "mb": 1024 })),
            ErrorClass::Write,
        ),
        ("a call cycle", probe(json!({ "op": "cycle", "name": "probe" })), ErrorClass::Depth),
        ("Python's memory", ("python", json!({})), ErrorClass::Memory),
        ("numpy's memory", ("numeric", json!({})), ErrorClass::Memory),
        ("JavaScript's memory", ("javascript", json!({})), ErrorClass::Memory),
        ("a WASI program's memory", ("program", json!({})), ErrorClass::Memory),
        (
            "open files through WASI",
            probe(json!({ "op": "handle_flood", "path": path, "std": true })),
            ErrorClass::Handles,
        ),
        ("writes through WASI", ("writer", json!({ "path": large })), ErrorClass::Write),
        (
            "a 20 MiB reply of an MCP server",
            probe(json!({ "op": "call", "name": "other.flood" })),
            ErrorClass::Output,
        ),
    ] {
        // The first call may have to build an interpreter.
        in_child(&world, name, &input);
        let measured = in_child(&world, name, &input);
        assert_eq!(measured.class, Some(class), "{flood}");
        report.figure(&format!("flood: {flood}"), measured.growth_bytes as f64 / MIB, "MiB", None);
    }
}

fn in_child(world: &World, name: &str, input: &Value) -> Measured {
    let mut child = Command::new(env::current_exe().unwrap());
    child.arg(CHILD).arg(world.root()).args([name, &input.to_string()]);
    serde_json::from_slice(&child.stderr(Stdio::inherit()).output().unwrap().stdout).unwrap()
}

/// Takes a world's directory, a neuron's name and its input; prints a [`Measured`].
pub async fn child() {
    let [root, name, input] = Vec::from_iter(env::args().skip(2)).try_into().unwrap();
    let host = world::open(root.as_ref());
    // Starting the engine is not the call's doing. The neuron's own code and journal are.
    world::echo(&host, "echo").await;

    // This sets the high-water mark back to the present size.
    fs::write("/proc/self/clear_refs", "5").unwrap();
    let before = high_water_bytes();
    let result = host.invoke(&name, Json::parse(&input).unwrap()).await;
    let measured = Measured {
        growth_bytes: high_water_bytes().saturating_sub(before),
        class: result.error.map(|error| error.class),
        value: result.value.map(Json::into_value),
    };
    println!("{}", json!(measured));
}

fn high_water_bytes() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<u64>().unwrap() << 10
}
