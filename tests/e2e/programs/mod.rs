//! Existing WASI programs as neurons.

mod build;
mod files;
mod http;
mod mapping;

use neuron_host::{Bundle, CallOptions, CallResult, ErrorClass};
use serde_json::{Value, json};

use self::build::{COMPONENT, MODULE};
use crate::harness::{World, bundle, class, value};

/// Passes `words`, then `path` and `last`, as arguments, and `text` as standard input.
const PLAIN: &str = "program: { args: [$words, $path, $last], stdin: $text }";

fn both_kinds() -> [&'static [u8]; 2] {
    [&MODULE, &COMPONENT]
}

fn tool(wasm: &[u8], extra: &str) -> Bundle {
    let properties = "{ words: {}, path: {}, last: {}, text: {}, flag: {} }";
    let manifest = format!(
        "name: tool\nversion: 1.0.0\npurpose: A test program.\noutput_schema: {{}}\n\
         input_schema: {{ properties: {properties} }}\n{extra}\n"
    );
    bundle(&[
        ("manifest.yaml", manifest.as_bytes()),
        ("body.wasm", wasm),
        ("birth.yaml", b"- { input: { words: [args], text: '{}' } }"),
    ])
}

async fn world_with(wasm: &[u8], extra: &str) -> World {
    let world = World::new();
    world.policy("autonomy: full");
    world.operator().install(tool(wasm, extra)).await.unwrap();
    world
}

fn from_home(world: &World) -> CallOptions {
    CallOptions { cwd: Some(world.path("home")), ..CallOptions::default() }
}

async fn run(world: &World, input: Value) -> CallResult {
    world.host().invoke_with("tool", input, from_home(world)).await
}

#[track_caller]
fn stdout(result: CallResult) -> String {
    value(result)["stdout"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn a_misbehaving_program_is_stopped_and_the_next_call_works() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    for wasm in both_kinds() {
        for (words, quotas, expected) in [
            (json!(["spin"]), "fuel: 5000000", ErrorClass::Fuel),
            (json!(["spin"]), "cpu_time_s: 0.3", ErrorClass::CpuTime),
            (json!(["sleep"]), "wall_time_s: 1", ErrorClass::WallTime),
            (json!(["grow"]), "ram_mb: 16", ErrorClass::Memory),
            (json!(["shout"]), "max_stdout_kb: 8", ErrorClass::Output),
            (json!(["fill", "new"]), "max_write_mb: 1", ErrorClass::Write),
            (json!(["recurse"]), "", ErrorClass::Stack),
            (json!(["crash"]), "", ErrorClass::Trap),
            (json!(["connect", address]), "", ErrorClass::Neuron),
        ] {
            let extra =
                format!("{PLAIN}\ncapabilities: ['fs-write:~/new']\nquotas: {{ {quotas} }}");
            let world = world_with(wasm, &extra).await;
            let result = run(&world, json!({ "words": words })).await;
            assert_eq!(class(&result), expected, "{words}: {:?}", result.error);
            assert_eq!(world.read("home/new"), None);
            assert_eq!(stdout(run(&world, json!({ "words": "args" })).await), "[]");
        }
    }
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}
