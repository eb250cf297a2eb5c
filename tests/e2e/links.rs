//! Which symbolic links a call follows, and that it learns nothing of the others.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::harness::{World, value};

fn read(path: &str) -> Value {
    json!({ "op": "read", "path": path, "catch": true })
}

fn read_through_callee(path: &str) -> Value {
    let input = json!({ "root": path, "steps": [read(path)] });
    json!({ "op": "call", "name": "inner", "input": input, "catch": true })
}

async fn world() -> World {
    let world = World::new();
    world.policy("autonomy: full");
    world.write("home/notes/a", "a");
    world.probe("inner", "capabilities: ['fs-read:$root']").await;
    world
}

#[tokio::test]
async fn a_link_outside_the_capabilities_shows_neither_directly_nor_through_a_callee() {
    let world = world().await;
    world.probe("outer", "capabilities: ['fs-read:~/notes']\nmay_call: [inner, fs-read]").await;
    let steps = ["~/x", "~/x/a", "~/x/notes/a", "~/x/../notes/a"].map(|path| {
        let built_in =
            json!({ "op": "call", "name": "fs-read", "input": { "path": path }, "catch": true });
        [read(path), read_through_callee(path), built_in]
    });
    let steps = json!(steps.concat());
    let without = value(world.steps("outer", steps.clone()).await);
    for target in ["notes", ".", "far/away", "x"] {
        symlink(target, world.path("home/x")).unwrap();
        assert_eq!(value(world.steps("outer", steps.clone()).await), without, "{target}");
        std::fs::remove_file(world.path("home/x")).unwrap();
    }
}

#[tokio::test]
async fn a_loop_of_links_grants_a_callee_nothing() {
    let world = world().await;
    symlink("../notes/loop", world.path("home/notes/loop")).unwrap();
    world.probe("outer", "capabilities: ['fs-read:~']\nmay_call: [inner]").await;
    let input = json!({ "root": "~/notes/loop/x", "steps": [read("~/notes/a")] });
    let called = world.steps("outer", json!([{ "op": "call", "name": "inner", "input": input }]));
    let error = called.await.error.unwrap();
    assert!(error.message.contains("too many links"), "{error:?}");
}

#[tokio::test]
async fn the_links_that_a_manifest_or_an_input_names_are_followed() {
    let world = world().await;
    symlink("notes", world.path("home/alias")).unwrap();
    symlink("a", world.path("home/notes/latest")).unwrap();
    world.probe("outer", "capabilities: ['fs-read:~/alias']\nmay_call: [inner, fs-read]").await;
    let steps = json!([read("~/alias/a"), read_through_callee("~/alias/latest")]);
    assert_eq!(value(world.steps("outer", steps).await), json!(["a", ["a"]]));

    let input = json!({ "root": "~/alias/latest", "steps": [read("~/alias/latest")] });
    assert_eq!(value(world.host().invoke("inner", input).await), json!(["a"]));

    world.probe("plain", "may_call: [outer]").await;
    let call = json!({ "op": "call", "name": "outer", "input": { "steps": [read("~/alias/a")] } });
    assert_eq!(value(world.steps("plain", json!([call])).await), json!([["a"]]));
}

#[tokio::test]
async fn a_call_fails_if_a_later_change_turns_its_link_to_a_forbidden_place() {
    let world = world().await;
    world.write("home/.ssh/key", "key");
    symlink("../.ssh", world.path("home/notes/exit")).unwrap();
    let capabilities = "capabilities: ['fs-read:~/notes', 'fs-write:~/notes']";
    world.probe("linker", capabilities).await;
    world.probe("outer", &format!("{capabilities}\nmay_call: [linker]")).await;
    let steps = json!([
        { "op": "symlink", "std": true, "from": "door/key", "to": world.path("home/notes/first") },
        { "op": "rename", "from": "~/notes/exit", "to": "~/notes/door" },
    ]);
    let error = world.steps("linker", steps.clone()).await.error.unwrap();
    assert_eq!(error.class, neuron_core::ErrorClass::Forbidden, "{error:?}");
    assert!(error.message.contains("cannot keep the link `~/notes/first`"), "{error:?}");

    let call =
        json!({ "op": "call", "name": "linker", "input": { "steps": steps }, "catch": true });
    assert!(value(world.steps("outer", json!([call])).await).to_string().contains("forbidden"));
    assert!(!world.path("home/notes/first").is_symlink());
}
