//! A call that `dry_run` let through is not denied by the escalation that it brought about.

use neuron_host::{Answer, CallOptions, CallResult, ErrorClass, Seen};
use serde_json::json;

use crate::harness::{World, class, probe_bundle, proposal_id, value};

fn trial_of_denying(tool: &str) -> World {
    let world = World::new();
    world.policy(&format!(
        "mode: dry_run\nescalation: true\nrules: [{{ match: {{ tool: {tool} }}, effect: deny }}]"
    ));
    world
}

async fn approving_all(world: &World, mut result: CallResult) -> CallResult {
    while result.proposal.is_some() {
        let id = proposal_id(result);
        let person = world.operator().having_seen(Seen::UNSEEN);
        result = person.answer(&id, Answer::Once).await.unwrap().unwrap();
    }
    result
}

#[tokio::test]
async fn the_third_would_be_denial_commits_and_the_fourth_is_denied() {
    // Asked about never, at the commit, and both before the run and at the commit.
    for (capabilities, file) in [
        ("['fs-write:.']", "workspace/files/a"),
        ("['fs-write:~/notes']", "home/notes/a"),
        ("['fs-write:~/notes', 'fs-read:~/notes']", "home/notes/a"),
    ] {
        let world = trial_of_denying("probe");
        let steps = json!([{ "op": "append", "path": world.write(file, ""), "text": "x" }]);
        world.probe("probe", &format!("capabilities: {capabilities}")).await;
        for _ in 0..3 {
            value(approving_all(&world, world.steps("probe", steps.clone()).await).await);
        }
        assert_eq!(class(&world.steps("probe", steps).await), ErrorClass::Policy);
        assert_eq!(world.read(file).unwrap(), "xxx");
    }
}

#[tokio::test]
async fn an_install_is_approved_after_its_own_escalation() {
    let world = trial_of_denying("create_neuron");
    let create = async |name| {
        world.host().create(probe_bundle(name, "capabilities: [kv]"), CallOptions::default()).await
    };
    for name in ["first", "second", "third"] {
        value(approving_all(&world, create(name).await).await);
    }
    assert_eq!(class(&create("fourth").await), ErrorClass::Policy);
}

#[tokio::test]
async fn nested_calls_after_the_escalation_are_denied_and_the_caller_commits() {
    let world = trial_of_denying("inner");
    world.probe("inner", "").await;
    world.probe("outer", "may_call: [inner]\ncapabilities: ['fs-write:.']").await;
    let call = json!({ "op": "call", "name": "inner", "catch": true });
    let write = json!({ "op": "write", "path": world.path("workspace/files/a"), "text": "x" });
    let replies = value(world.steps("outer", json!([call, call, call, write])).await);
    assert_eq!((&replies[1], &replies[2]["error"]["class"]), (&json!([]), &json!("policy")));
    assert_eq!(world.read("workspace/files/a").unwrap(), "x");
}
