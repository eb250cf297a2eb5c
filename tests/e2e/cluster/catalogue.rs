//! The installed neurons and the keys, on several nodes.

use std::fs;

use neuron_host::{ErrorClass, State, Tool};
use serde_json::json;

use crate::harness::{World, class, value};

#[tokio::test(flavor = "multi_thread")]
async fn the_next_call_on_another_node_follows_each_change() {
    let world = World::clustered();
    let other = world.another_node();
    let call = async || other.steps("probe", json!([])).await;
    assert_eq!(class(&call().await), ErrorClass::NotFound);

    world.probe("probe", "").await;
    assert_eq!(value(call().await), json!([]));
    assert_eq!(world.json(&["list"]).1[0]["state"], "active");
    let namesake = Tool::new("probe", async |_| Ok(json!({})));
    assert_eq!(other.host().register_tool(namesake).unwrap_err().class, ErrorClass::Usage);

    world.operator().set_state("probe", State::Quarantined, "suspect").await.unwrap();
    assert_eq!(class(&call().await), ErrorClass::State);
    world.probe("probe", "tags: [second]").await;
    assert_eq!(value(call().await), json!([]));
    world.operator().rollback("probe").await.unwrap();
    assert_eq!(class(&call().await), ErrorClass::State);
    world.operator().remove("probe", true).await.unwrap();
    assert_eq!(class(&call().await), ErrorClass::NotFound);

    assert!(other.operator().verify_audit().await.unwrap().ok);
    for node in [&world, &other] {
        assert_eq!(fs::read_dir(node.path("workspace/neurons")).unwrap().count(), 0);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_row_that_was_edited_by_hand_never_runs() {
    let world = World::clustered();
    world.probe("probe", "").await;
    assert_eq!(value(world.steps("probe", json!([])).await), json!([]));

    world.edit_installed("probe", "manifest.yaml", |text| text + "#");
    assert_eq!(class(&world.steps("probe", json!([])).await), ErrorClass::Signature);
    assert_eq!(world.another_node().json(&["list"]).1[0]["state"], "quarantined");

    world.edit_installed("probe", "manifest.yaml", |text| text.replace('#', ""));
    assert_eq!(world.json(&["verify", "probe"]).0, 0);
    assert_eq!(value(world.steps("probe", json!([])).await), json!([]));
}

#[test]
fn a_node_without_the_keys_does_not_start_and_makes_none() {
    let first = World::clustered();
    assert_eq!(first.json(&["init"]).0, 0);
    let second = World::on_store(first.store_url().unwrap());
    for command in [&["init"][..], &["serve", "--listen", "0"], &["init", "--adopt-keys"]] {
        let (status, result) = second.json(command);
        assert_ne!(status, 0);
        assert!(result["error"]["hint"].as_str().unwrap().starts_with("copy "), "{result}");
        assert!(!second.path("config").exists() && !second.path("workspace").exists());
    }
    second.copy_keys_from(&first);
    assert_eq!(second.json(&["init"]).0, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_that_missed_a_rotation_is_not_ready_until_it_is_given_the_key() {
    let world = World::clustered();
    let other = world.another_node();
    world.probe("probe", "").await;
    assert_eq!(value(other.steps("probe", json!([])).await), json!([]));

    let (status, steps) = world.json(&["rotate-key", "--yes"]);
    assert!(status == 2 && steps["error"]["hint"].as_str().unwrap().starts_with("copy that file"));
    assert_eq!(world.json(&["rotate-key", "--yes"]).1["resigned"], 1);
    assert_eq!(class(&other.steps("probe", json!([])).await), ErrorClass::Host);
    assert!(other.host().check_ready().await.is_err());
    assert_eq!(world.json(&["list"]).1[0]["state"], "active");

    other.copy_keys_from(&world);
    other.host().check_ready().await.unwrap();
    assert_eq!(value(other.steps("probe", json!([])).await), json!([]));
    assert_eq!(other.json(&["doctor"]).1["checks"][1]["status"], "ok");
}
