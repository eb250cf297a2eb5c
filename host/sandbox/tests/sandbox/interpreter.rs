//! The `interpreter` world, with a tiny interpreter in CPython's place.

use std::path::PathBuf;

use neuron_core::ErrorClass;
use neuron_sandbox::{Engine, EngineOptions, Entry};
use tempfile::TempDir;

use crate::rig::{Rig, options};
use crate::wat_guests::wat_guest;

fn set_up() -> (TempDir, Engine, PathBuf) {
    let cache = tempfile::tempdir().unwrap();
    let path = cache.path().join("interpreter.wasm");
    std::fs::write(&path, wat::parse_str(include_str!("interpreter.wat")).unwrap()).unwrap();
    let engine =
        Engine::new(EngineOptions { cache_dir: cache.path().into(), ..options() }).unwrap();
    (cache, engine, path)
}

#[tokio::test]
async fn scripts_compile_run_and_test() {
    let (_cache, engine, path) = set_up();
    assert!(!engine.has_interpreter(&path));
    let interpreter = engine.load_interpreter(&path).await.unwrap();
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
    let interpreter = engine.load_interpreter(&path).await.unwrap();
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
    let interpreter = engine.load_interpreter(&path).await.unwrap();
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
    engine.load_interpreter(&path).await.unwrap();
    std::fs::write(&path, wat_guest("echo")).unwrap();
    let error = engine.load_interpreter(&path).await.err().unwrap();
    assert!(
        error.class == ErrorClass::Host && error.message.contains("not an interpreter"),
        "{error}"
    );
}
