//! From a scaffold to a call, and upgrades.

use std::env;
use std::path::Path;

use serde_json::{Value, json};

use super::{assert_holds, column, text};
use crate::harness::World;

#[test]
fn a_python_scaffold_is_tested_installed_and_called() {
    let world = World::new();
    world.succeeds(&["new", "word-count", "--lang", "python"]);
    world.fails(&["new", "word-count"], 2, "usage");
    assert_eq!(world.succeeds(&["build", "word-count"])["changed"], false);
    assert_holds(world.shows(&["test", "word-count"]), &["2 of 2 tests passed"]);
    assert_eq!(world.succeeds(&["install", "word-count"])["state"], "newborn");

    let result = world.succeeds(&["invoke", "word-count", "--input", r#"{"text": "a b c"}"#]);
    assert_eq!(result["value"], json!({ "words": 3 }));
    assert_eq!(column(&world.succeeds(&["search", "count", "words"]), "name"), ["word-count"]);
    assert_holds(world.shows(&["show", "word-count"]), &["active", "text: string", "wall_time_s"]);
    assert_eq!(world.succeeds(&["show", "word-count"])["stats"]["calls"], 1);
}

#[test]
fn a_rust_scaffold_is_built_on_the_way_to_a_call() {
    let world = World::new();
    let with_cargo = |arguments: &[&str]| -> (Option<i32>, Value) {
        let mut command = world.command(arguments);
        // The toolchain is in the real home, and the SDK is compiled already for the test guests.
        command.env("HOME", env::home_dir().unwrap());
        let guests = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("guests");
        let output = command.env("CARGO_TARGET_DIR", guests).arg("--json").output().unwrap();
        (output.status.code(), serde_json::from_slice(&output.stdout).unwrap())
    };
    world.succeeds(&["new", "greeter", "--lang", "rust"]);

    let (status, installed) = with_cargo(&["install", "greeter"]);
    assert_eq!((status, &installed["tests_passed"]), (Some(0), &json!(2)), "{installed}");
    let result = world.succeeds(&["invoke", "greeter", "--input", r#"{"name": "you"}"#]);
    assert_eq!(result["value"], json!({ "greeting": "Hello, you!" }));

    world.write("home/greeter/src/lib.rs", "\nfn broken( {}\n");
    let (status, refused) = with_cargo(&["run", "greeter"]);
    assert_eq!((status, &refused["error"]["class"]), (Some(2), &json!("manifest")));
    assert_holds(&refused["error"]["message"], &["src/lib.rs:2"]);
}

#[test]
fn a_failure_exits_by_its_outcome_and_installs_nothing() {
    let world = World::new();
    world.write_probe("probe", "");
    let birth = "- { name: right, input: {}, expect: { value: [] } }
- { name: wrong, input: { steps: [{ op: log, message: clue }] }, expect: { value: 1 } }";
    world.write("home/probe/birth.yaml", birth);
    for command in ["test", "install", "run"] {
        assert_holds(world.fails(&[command, "probe"], 1, "birth_test"), &["wrong"]);
        world.fails(&[command, "gone"], 2, "not_found");
    }
    assert_eq!(column(&world.json(&["test", "probe"]).1["tests"], "name"), ["right", "wrong"]);
    let plain = world.cli(&["test", "probe"]);
    assert_eq!(plain.status.code(), Some(1));
    assert_holds(text(&plain.stdout), &["FAILED", "1 of 2 tests passed"]);
    assert_holds(text(&plain.stderr), &["[info] clue", "error[birth_test]"]);

    // Only the compiler's child process finds this fault.
    let ill_typed = wat::parse_str("(component (core module (func (result i32))))").unwrap();
    world.write("home/probe/body.wasm", ill_typed);
    assert_holds(world.fails(&["install", "probe"], 2, "manifest"), &["body.wasm"]);

    world.write_probe("probe", "capabilites: []");
    assert_holds(world.fails(&["install", "probe"], 2, "manifest"), &[":6:", "`capabilities`"]);
    assert_eq!(world.succeeds(&["list"]), json!([]));
}

#[test]
fn an_upgrade_shows_what_it_adds_and_can_be_rolled_back() {
    let world = World::new();
    world.install_probe("probe", "");
    let first = world.succeeds(&["show", "probe"])["digest"].clone();
    world.write_probe("probe", "capabilities: [kv]\nmay_call: [absent]");

    let upgrade = world.cli(&["install", "probe"]);
    assert_holds(text(&upgrade.stdout), &["replaced probe", "can now also", "kv"]);
    assert_holds(text(&upgrade.stderr), &["warning:", "`absent`"]);
    assert_eq!(world.succeeds(&["rollback", "probe"])["digest"], first);

    let kept = world.succeeds(&["remove", "probe"]);
    let kept_at = kept["kept_at"].as_str().unwrap();
    match world.store_url() {
        Some(_) => assert_eq!(kept_at, "neuron_host.neurons, id 1"),
        None => assert!(Path::new(kept_at).join("manifest.yaml").is_file()),
    }
    world.fails(&["invoke", "probe"], 2, "not_found");
}
