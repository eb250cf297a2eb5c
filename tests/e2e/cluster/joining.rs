//! Which workspaces may use which store.

use neuron_artifacts::postgres::query;

use crate::harness::World;

fn refusal(world: &World, arguments: &[&str]) -> String {
    let (status, result) = world.json(arguments);
    assert_ne!(status, 0, "{result}");
    result["error"].to_string()
}

#[test]
fn a_node_opens_only_with_its_own_store() {
    let (node, elsewhere) = (World::clustered(), World::clustered());
    assert_eq!(node.json(&["list"]).0, 0);

    let without = node.command(&["list"]).env_remove("NEURON_STORE").output().unwrap();
    assert!(String::from_utf8_lossy(&without.stderr).contains("keeps its state in PostgreSQL"));
    let other = refusal(&node, &["list", "--store", elsewhere.store_url().unwrap()]);
    assert!(other.contains("a node of another store"), "{other}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_workspace_with_state_of_its_own_must_be_moved_first() {
    let (world, store) = (World::embedded(), World::clustered());
    world.probe("probe", "").await;
    let error = refusal(&world, &["list", "--store", store.store_url().unwrap()]);
    assert!(error.contains("neuron store move"), "{error}");
    assert_eq!(world.json(&["invoke", "probe", "--input", "{}"]).0, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_copy_of_a_node_opens_only_once_the_original_has_stopped() {
    let node = World::clustered();
    let copy = node.another_node();
    for file in ["workspace/state/node.id", "workspace/state/store.id"] {
        copy.write(file, node.read(file).unwrap());
    }
    let set_opened_at = |time: &str| {
        let update = format!("UPDATE neuron_host.node_places SET opened_at = {time}");
        query(node.store_url().unwrap(), &update);
    };
    let is_refused = |world| refusal(world, &["list"]).contains("is a copy of the node");
    set_opened_at("now() + interval '1 hour'");
    assert!(is_refused(&copy));
    assert_eq!(node.json(&["list"]).0, 0);

    node.host().start_serving("127.0.0.1:7878".into()).await.unwrap();
    set_opened_at("now() - interval '1 hour'");
    assert!(is_refused(&copy));
    node.host().stop_serving().await;
    assert_eq!(copy.json(&["list"]).0, 0);
}

#[test]
fn no_error_shows_the_password() {
    let (world, store) = (World::embedded(), World::clustered());
    let missing = format!("{}_missing", store.store_url().unwrap().replace('@', ":hunter2@"));
    for (address, cause) in [
        (missing.clone(), "does not exist"),
        (format!("{missing}?sslmode=always"), "is no `sslmode`"),
        (format!("{missing}?colour=red"), "colour"),
        (missing.replace("postgres://", "mysql://"), "postgres://"),
    ] {
        let error = refusal(&world, &["list", "--store", &address]);
        assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
    }
}
