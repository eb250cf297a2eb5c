//! The `interpreter` world, with a tiny interpreter in CPython's place.

use std::path::PathBuf;
use std::time::Duration;

use neuron_core::{ErrorClass, Quotas};
use neuron_sandbox::{Engine, EngineOptions, Entry, Interpreter};
use tempfile::TempDir;

use crate::rig::{Rig, options};
use crate::wat_guests::wat_guest;

fn options_in(cache: &TempDir) -> EngineOptions {
    EngineOptions { cache_dir: cache.path().into(), cache_bytes: 1 << 30, ..options() }
}

fn set_up() -> (TempDir, Engine, PathBuf) {
    let cache = tempfile::tempdir().unwrap();
    let path = cache.path().join("interpreter.wasm");
    std::fs::write(&path, wat::parse_str(include_str!("interpreter.wat")).unwrap()).unwrap();
    let engine = Engine::new(options_in(&cache)).unwrap();
    (cache, engine, path)
}

#[tokio::test]
async fn scripts_compile_run_and_test() {
    let (_cache, engine, path) = set_up();
    assert!(!engine.has_interpreter(&path));
    let interpreter = engine.load_interpreter(&path, None).await.unwrap();
    assert!(engine.has_interpreter(&path));
    // The third comes from the cache.
    for (text, request) in [("one", "a"), ("two", "a"), ("one", "a"), ("one", "b")] {
        let (program, report) =
            interpreter.compile(&[("body", text.as_bytes())], request).await.unwrap();
        assert_eq!(report, request);
        let mut rig = Rig::of(engine.clone(), program);
        assert_eq!(rig.run("").await.result.unwrap(), text);
        rig.entry = Entry::Test("test_it");
        assert_eq!(rig.run("").await.result.unwrap(), "test_it");
    }
    assert_eq!(interpreter.compile(&[], "").await.err().unwrap().class, ErrorClass::Manifest);
}

#[tokio::test]
async fn only_growth_beyond_the_image_counts_as_memory() {
    let (_cache, engine, path) = set_up();
    let interpreter = engine.load_interpreter(&path, None).await.unwrap();
    let (program, _) = interpreter.compile(&[("body", b"1")], "").await.unwrap();
    let rig = Rig::of(engine, program).with(|quotas| quotas.ram_bytes = 2 << 20);
    assert_eq!(rig.run("").await.usage.peak_memory_bytes, 1 << 20, "the spare heap");
    let ran = rig.run(&" ".repeat(16)).await;
    assert_eq!((ran.result.unwrap().as_str(), ran.usage.peak_memory_bytes), ("1", 2 << 20));
    rig.run(&" ".repeat(17)).await.error(ErrorClass::Memory);
}

#[tokio::test]
async fn calls_stay_fresh_while_slots_are_wiped_on_another_thread() {
    let (_cache, engine, path) = set_up();
    let interpreter = engine.load_interpreter(&path, None).await.unwrap();
    let (program, _) = interpreter.compile(&[("body", b"1")], "").await.unwrap();
    let mut rig = Rig::of(engine, program);
    for _ in 0..3 {
        rig.entry = Entry::Test("heavy");
        assert!(rig.run("").await.usage.fuel > 10_000_000);
        rig.entry = Entry::Run;
        for _ in 0..80 {
            assert_eq!(rig.run("").await.result.unwrap(), "1");
        }
    }
}

#[tokio::test]
async fn a_replaced_file_is_not_taken_for_the_cached_one() {
    let (_cache, engine, path) = set_up();
    engine.load_interpreter(&path, None).await.unwrap();
    std::fs::write(&path, wat_guest("echo")).unwrap();
    let error = engine.load_interpreter(&path, None).await.err().unwrap();
    assert!(
        error.class == ErrorClass::Host && error.message.contains("not an interpreter"),
        "{error}"
    );
}

/// What each `warm` of an interpreter's snapshots was given, in order.
async fn warmed_with(engine: &Engine, interpreter: &Interpreter) -> String {
    let (program, _) = interpreter.compile(&[("body", b"")], "").await.unwrap();
    Rig::of(engine.clone(), program).run("").await.result.unwrap()
}

#[tokio::test]
async fn snapshots_build_on_each_other_and_compile_no_code() {
    let (cache, engine, path) = set_up();
    let quotas = Quotas::default();
    let plain = engine.load_interpreter(&path, None).await.unwrap();
    let first = plain.snapshot("a", &quotas).await.unwrap();
    let second = first.snapshot("!!b", &quotas).await.unwrap();
    assert_eq!(warmed_with(&engine, &second).await, "ab", "an attempt that asks again is dropped");
    assert_eq!(warmed_with(&engine, &first).await, "a");
    assert_eq!(warmed_with(&engine, &plain).await, "");

    let compiler = Some(vec!["false".into()]);
    let options = EngineOptions { compiler, ..options_in(&cache) };
    let engine = Engine::new(options).unwrap();
    let plain = engine.load_interpreter(&path, None).await.unwrap();
    assert!(plain.has_snapshot("a") && !plain.has_snapshot("b"));
    assert_eq!(warmed_with(&engine, &plain.snapshot("b", &quotas).await.unwrap()).await, "b");
}

#[tokio::test]
async fn a_snapshot_is_taken_under_quotas_and_is_free_to_its_calls() {
    let (_cache, engine, path) = set_up();
    let plain = engine.load_interpreter(&path, None).await.unwrap();
    let tight =
        Quotas { cpu_time: Duration::from_millis(50), ram_bytes: 4 << 20, ..Quotas::default() };
    let long = "x".repeat(64);
    for (request, class) in [("", ErrorClass::CpuTime), (&long, ErrorClass::Memory)] {
        assert_eq!(plain.snapshot(request, &tight).await.err().unwrap().class, class);
        assert!(!plain.has_snapshot(request));
    }
    let large = plain.snapshot(&long, &Quotas::default()).await.unwrap();
    let (program, _) = large.compile(&[("body", b"1")], "").await.unwrap();
    let rig = Rig::of(engine, program).with(|quotas| quotas.ram_bytes = 2 << 20);
    assert_eq!(rig.run("").await.usage.peak_memory_bytes, 1 << 20);
}

#[tokio::test]
async fn exceptions_that_a_guest_keeps_count_as_memory() {
    let (_cache, engine, path) = set_up();
    let interpreter = engine.load_interpreter(&path, None).await.unwrap();
    let (program, _) = interpreter.compile(&[("body", b"1")], "").await.unwrap();
    let mut rig = Rig::of(engine, program).with(|quotas| quotas.ram_bytes = 2 << 20);
    rig.entry = Entry::Test("");
    rig.run("").await.error(ErrorClass::Memory);
}
