//! `neuron store move`. `released.rs` moves a workspace that has some of everything.

use serde_json::{Value, json};

use crate::harness::{World, value};

fn move_into(world: &World, store: &World) -> (i32, Value) {
    world.json(&["store", "move", "--store", store.store_url().unwrap()])
}

/// A workspace with a policy, a neuron, one call and one key, which no process has open.
fn used_workspace() -> World {
    let world = World::embedded();
    world.policy("proposal_minutes: 77");
    let source = world.path("source");
    world.write("source/manifest.yaml", crate::harness::manifest("probe", "capabilities: [kv]"));
    world.write("source/body.wasm", neuron_artifacts::PROBE.wasm);
    world.write("source/birth.yaml", "- { name: idles, input: {}, expect: { value: [] } }");
    assert_eq!(world.json(&["install", source.to_str().unwrap()]).0, 0);
    let set = json!({ "steps": [{ "op": "kv_set", "key": "k", "value": "kept" }] }).to_string();
    assert_eq!(world.json(&["invoke", "probe", "--input", &set]).0, 0);
    world
}

#[tokio::test(flavor = "multi_thread")]
async fn another_node_finds_all_that_was_moved() {
    let (world, other) = (used_workspace(), World::clustered());
    let (status, report) = move_into(&world, &other);
    assert_eq!(status, 0, "{report}");
    let counts = report["moved"].as_array().unwrap();
    assert!(counts.iter().all(|count| count["read"] == count["stored"]), "{report}");
    assert!(counts.iter().filter(|count| count["read"] != 0).count() >= 5, "{report}");

    other.copy_keys_from(&world);
    assert_eq!(other.json(&["list"]).1[0]["calls"], 1);
    let kept = other.steps("probe", json!([{ "op": "kv_get", "key": "k" }])).await;
    assert_eq!(value(kept), json!(["kept"]));
    assert_eq!(other.operator().policy_text().await.unwrap().text, "proposal_minutes: 77");
    assert!(other.operator().verify_audit().await.unwrap().ok);

    // The files that it left behind are never used again.
    assert_eq!(world.json(&["list"]).0, 2);
    assert_eq!(world.json(&["list", "--store", other.store_url().unwrap()]).1[0]["calls"], 2);
    assert_eq!(move_into(&world, &other).0, 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_move_leaves_the_workspace_as_it_was() {
    let (world, store) = (used_workspace(), World::clustered());
    store.copy_keys_from(&world);
    store.probe("resident", "").await;
    let (_, refusal) = move_into(&world, &store);
    assert!(refusal["error"]["message"].as_str().unwrap().contains("already holds"), "{refusal}");

    world.host();
    let (_, refusal) = move_into(&world, &World::clustered());
    assert_eq!(refusal["error"]["message"], "another process has the workspace open");
    assert_eq!(world.json(&["list"]).1[0]["calls"], 1);
}

#[test]
fn a_move_that_was_interrupted_after_its_commit_is_finished_by_the_next() {
    let (world, store) = (used_workspace(), World::clustered());
    assert_eq!(move_into(&world, &store).0, 0);
    let state = world.path("workspace/state");
    std::fs::rename(state.join("store.id"), state.join("moving.id")).unwrap();

    let list = ["list", "--store", store.store_url().unwrap()];
    for arguments in [&list[..1], &list] {
        let (_, refusal) = world.json(arguments);
        assert!(refusal["error"]["hint"].as_str().unwrap().contains("store move"), "{refusal}");
    }
    assert_eq!(move_into(&world, &World::clustered()).0, 2);
    assert_eq!(move_into(&world, &store).1["moved"], json!([]));
    assert_eq!(world.json(&list).1[0]["calls"], 1);

    let audit = ["audit", "--event", "store.moved", "--store", store.store_url().unwrap()];
    let (_, entries) = world.json(&audit);
    assert_eq!(entries.as_array().unwrap().len(), 1, "{entries}");
    assert_eq!(entries[0]["detail"]["by"]["role"], "operator");
}
