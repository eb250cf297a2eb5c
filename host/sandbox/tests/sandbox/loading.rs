//! What is refused as a neuron, and hosts that are short of something.

use std::process::Command;

use neuron_core::ErrorClass;
use neuron_sandbox::{Engine, EngineOptions, MAX_COMPONENT_BYTES};
use serde_json::json;

use crate::rig::{Rig, ms, options};
use crate::wat_guests::{wat_guest, wat_neuron};

fn parse(text: &str) -> Vec<u8> {
    wat::parse_str(text).unwrap()
}

#[tokio::test]
async fn what_is_no_neuron_is_refused_with_the_cause() {
    let echo = wat_guest("echo");
    let run = r#"(func (export "run") (param i32 i32) (result i32) (i32.const 0))"#;
    let wrong_type = r#"(component
        (core module $m (func (export "run")))
        (core instance $i (instantiate $m))
        (func (export "run") (canon lift (core func $i "run"))))"#;
    let cases = [
        (Vec::new(), "not a WebAssembly component"),
        (b"print('hello')".to_vec(), "not a WebAssembly component"),
        (parse("(module)"), "core module"),
        (echo[..echo.len() / 2].to_vec(), "not valid"),
        (vec![0; MAX_COMPONENT_BYTES + 1], "larger than 64 MiB"),
        (parse("(component)"), "`run`"),
        (parse(wrong_type), "world"),
        (
            parse(r#"(component (import "acme:shell/exec" (instance (export "run" (func)))))"#),
            "`acme:shell/exec`",
        ),
        (wat_neuron(&format!("(module {} {run})", "(memory 0)".repeat(4))), "memories"),
        (wat_neuron(&format!("(module (table 2000000 funcref) {run})")), "table"),
    ];
    for compiler in [options().compiler, None] {
        let cache = tempfile::tempdir().unwrap();
        let engine =
            Engine::new(EngineOptions { compiler, cache_dir: cache.path().into(), ..options() })
                .unwrap();
        for (wasm, cause) in &cases {
            let error = engine.load(wasm).await.err().expect(cause);
            assert_eq!(error.class, ErrorClass::Manifest, "{error}");
            assert!(error.message.contains(cause) && error.hint.is_some(), "{error}");
        }
        assert!(engine.load(&echo).await.is_ok());
    }
}

#[tokio::test]
async fn a_compiler_past_its_budget_is_killed() {
    let cache = tempfile::tempdir().unwrap();
    let note = cache.path().join("pid");
    let script = format!("echo $$ > '{}'; exec sleep 60", note.display());
    let compiler = Some(vec!["sh".into(), "-c".into(), script.into()]);
    let options = EngineOptions {
        compiler,
        compile_budget: ms(500),
        cache_dir: cache.path().into(),
        ..options()
    };
    let error = Engine::new(options).unwrap().load(&wat_guest("echo")).await.err().unwrap();
    assert!(error.message.contains("more than 0.5 s"), "{error}");

    let pid = std::fs::read_to_string(note).unwrap().trim().parse().unwrap();
    let pid = rustix::process::Pid::from_raw(pid).unwrap();
    let gone = async {
        while rustix::process::test_kill_process(pid).is_ok() {
            tokio::time::sleep(ms(5)).await;
        }
    };
    tokio::time::timeout(ms(20_000), gone).await.unwrap();
}

#[tokio::test]
async fn a_broken_compiler_is_the_hosts_fault() {
    for command in ["false", "true", "/nonexistent/compiler"] {
        let cache = tempfile::tempdir().unwrap();
        let options = EngineOptions {
            compiler: Some(vec![command.into()]),
            cache_dir: cache.path().into(),
            ..options()
        };
        let error = Engine::new(options).unwrap().load(&wat_guest("echo")).await.err().unwrap();
        assert_eq!(error.class, ErrorClass::Host, "{error}");
    }
}

#[tokio::test]
async fn the_default_engine_runs_guests_and_enforces_memory() {
    let options = EngineOptions { max_calls: EngineOptions::new("").max_calls, ..options() };
    let dirty = Rig::load(options, &wat_guest("dirty")).await;
    assert_eq!(dirty.run("1").await.value(), json!(1));
    assert_eq!(dirty.run("2").await.value(), json!(2));
    dirty.beside(&wat_guest("memories")).await.run("{}").await.error(ErrorClass::Memory);
    dirty.beside(&wat_guest("crash")).await.run("{}").await.error(ErrorClass::Trap);
}

#[tokio::test]
async fn hundreds_of_programs_stay_callable() {
    let cache = tempfile::tempdir().unwrap();
    let options = EngineOptions { compiler: None, cache_dir: cache.path().into(), ..options() };
    let first = Rig::load(options, &wat_guest("dirty")).await;
    // The same bytes each time, so that only the first is compiled.
    let wasm = wat_neuron(
        r#"(module
          (import "host" "ok" (func $ok (param i32 i32) (result i32)))
          (memory 1) (data (i32.const 0) "an image, which takes a descriptor")
          (func (export "run") (param i32 i32) (result i32) (call $ok (local.get 0) (local.get 1))))"#,
    );
    let mut rigs = Vec::new();
    for _ in 0..400 {
        rigs.push(first.beside(&wasm).await);
    }
    for rig in rigs.iter().chain([&first]) {
        assert_eq!(rig.run("1").await.value(), json!(1));
    }
}

/// Runs another test of this file again, under a shell's limit.
fn passes_under(limit: &str, test: &str) {
    let output = Command::new("sh")
        .args(["-c", &format!(r#"ulimit {limit} && exec "$0" --exact loading::{test}"#)])
        .arg(std::env::current_exe().unwrap())
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(
        printed.contains("ok. 1 passed"),
        "{printed}{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

#[test]
#[cfg(target_os = "linux")]
fn the_engine_starts_with_little_address_space() {
    passes_under("-v 2000000", "the_default_engine_runs_guests_and_enforces_memory");
}

#[test]
fn programs_do_not_use_up_descriptors() {
    passes_under("-n 256", "hundreds_of_programs_stay_callable");
}
