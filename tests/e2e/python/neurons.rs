//! Whole neurons: the examples, the template, and tools compared with native CPython.

use std::fs;
use std::path::Path;
use std::process::Command;

use neuron_host::Bundle;
use neuron_host::toolchain::{Language, scaffold};
use serde_json::{Map, Value, json};

use super::{python_bundle, repository};
use crate::harness::{World, value};

/// Runs a neuron's birth tests, and returns how many there were.
async fn passes_without_warnings(world: &World, dir: &Path) -> usize {
    let report = world.operator().test(&Bundle::read(dir).unwrap()).await.unwrap();
    let failed: Vec<_> = report.tests.iter().filter_map(|test| test.error.as_ref()).collect();
    assert!(failed.is_empty(), "{failed:#?}");
    assert_eq!(report.warnings, [""; 0]);
    report.tests.len()
}

#[tokio::test]
async fn the_examples_pass_their_birth_tests() {
    let world = World::new();
    let examples =
        [("document-text", 2), ("file-organiser", 3), ("github-issues", 4), ("spending-report", 3)];
    for (name, tests) in examples {
        let dir = repository("neurons").join(name);
        assert_eq!(passes_without_warnings(&world, &dir).await, tests, "{name}");
    }
}

#[tokio::test]
async fn the_runtime_passes_its_checks_from_inside() {
    let dir = repository("tests/python-tools/inside");
    let source = fs::read_to_string(dir.join("test_birth.py")).unwrap();
    let ran = passes_without_warnings(&World::new(), &dir).await;
    assert_eq!(ran, source.matches("def test_").count());
}

#[tokio::test]
async fn a_new_neuron_installs_and_runs_as_it_is() {
    let world = World::new();
    let dir = world.path("home/word-count");
    scaffold(&dir, "word-count", Language::Python).unwrap();
    assert_eq!(passes_without_warnings(&world, &dir).await, 2);
    world.host().install(&dir).await.unwrap();
    let result = world.host().invoke("word-count", json!({"text": "a b"})).await;
    assert_eq!(value(result), json!({"words": 2}));
}

#[tokio::test]
async fn the_file_organiser_moves_real_files() {
    let world = World::new();
    world.host().install(repository("neurons/file-organiser")).await.unwrap();
    let photo = world.write("workspace/files/inbox/è.png", "photo");
    value(world.host().invoke("file-organiser", json!({"folder": photo.parent()})).await);
    assert!(!photo.exists());
    assert_eq!(world.read("workspace/files/inbox/images/è.png").unwrap(), "photo");
}

#[tokio::test]
async fn ordinary_tools_give_what_native_cpython_gives() {
    let world = World::new();
    let (host, tools) = (world.host(), repository("tests/python-tools"));
    let mut native = Command::new("python3");
    native.arg("-B").arg(tools.join("native.py")).arg(world.path("workspace/files"));
    let native = native.output().unwrap();
    assert!(native.status.success(), "{}", String::from_utf8_lossy(&native.stderr));
    let expected: Map<String, Value> = serde_json::from_slice(&native.stdout).unwrap();
    assert_eq!(expected.len(), 11);

    for (name, native) in expected {
        let manifest = json!({
            "name": name, "version": "1.0.0", "purpose": "An ordinary tool.",
            "input_schema": {"type": "object", "required": ["path"], "properties": {"path": {"type": "string"}}},
            "output_schema": {"type": "object"},
            "capabilities": ["fs-read:$path", "fs-write:$path"],
        });
        let body = fs::read(tools.join(format!("tools/{name}.py"))).unwrap();
        host.operator("test").install(python_bundle(&manifest.to_string(), body)).await.unwrap();
        let ours = value(host.invoke(&name, json!({"path": native["path"]})).await);
        // Field by field first, so that a difference is short enough to read.
        for (field, native) in native["value"].as_object().unwrap() {
            assert_eq!(&ours[field], native, "{name}: {field}");
        }
        assert_eq!(ours, native["value"], "{name}");
    }
}
