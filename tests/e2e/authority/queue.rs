//! A call is decided after it has waited, so that whatever was withdrawn meanwhile stops it.

use std::pin::pin;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::poll;
use neuron_artifacts::PROBE;
use neuron_host::{Answer, CallOptions, ErrorClass, Host, HostOptions, Outcome, Role, State};
use serde_json::json;

use super::{Gate, steps};
use crate::harness::{World, bundle, class, manifest, proposal_id, token_of, value};

#[tokio::test]
async fn a_queued_call_does_not_run_after_its_permission_was_withdrawn() {
    let world = World::new();
    let host = Host::open(HostOptions { max_calls: 1, ..world.options() }).unwrap();
    let (gate, operator) = (Gate::new(&world, &host, "").await, world.operator());
    for name in ["reader", "doomed"] {
        world.probe(name, "capabilities: ['fs-read:$root']").await;
    }
    let cases = [
        ("grant", "reader", world.write("home/data/a", "")),
        ("quarantine", "doomed", world.write("workspace/files/a", "")),
        ("token", "reader", world.path("workspace/files/a")),
        ("never", "reader", world.path("workspace/files/a")),
        ("forbidden", "reader", world.write("workspace/files/private/a", "")),
    ];
    let agents =
        join_all(cases.iter().map(|(sender, ..)| token_of(&host, sender, Role::Agent))).await;
    let read = |case: usize| {
        let (_, name, path) = &cases[case];
        let path = path.to_str().unwrap();
        steps(&agents[case], name, path, json!([{ "op": "read", "path": path }]))
    };
    host.answer(&proposal_id(read(0).await), "grant", Answer::Always, "test").await.unwrap();
    for result in join_all((0..cases.len()).map(read)).await {
        value(result);
    }

    let occupant = gate.enter(&host.operator("test"));
    gate.await_arrivals(1).await;
    let mut queued = pin!(join_all((0..cases.len()).map(read)));
    assert!(poll!(&mut queued).is_pending());
    operator.revoke_grant(&operator.grants(None).await.unwrap()[0].id, None).await.unwrap();
    operator.set_state("doomed", State::Quarantined, "a test").await.unwrap();
    operator.revoke_token(agents[2].actor().token.as_ref().unwrap()).await.unwrap();
    operator.acting_for("never").unwrap().add_never("fs-read", None).await.unwrap();
    world.policy("forbidden: [private]");
    gate.open();

    let results = queued.await;
    assert_eq!(results[0].outcome, Outcome::ApprovalRequired);
    let denials = Vec::from_iter(results[1..].iter().map(class));
    assert_eq!(
        denials,
        [ErrorClass::State, ErrorClass::Policy, ErrorClass::Policy, ErrorClass::Forbidden]
    );
    value(occupant.await.unwrap());
}

#[tokio::test]
async fn a_call_that_is_refused_as_overloaded_spends_no_hourly_count() {
    let world = World::new();
    let host = Host::open(HostOptions { max_calls: 1, max_queued: 0, ..world.options() }).unwrap();
    let gate = Gate::new(&world, &host, "").await;
    world.probe("rare", "quotas: { max_invocations_per_hour: 1 }").await;
    let occupant = gate.enter(&host.operator("test"));
    gate.await_arrivals(1).await;
    assert_eq!(class(&host.invoke("rare", json!({})).await), ErrorClass::Overloaded);
    gate.open();
    value(occupant.await.unwrap());
    value(host.invoke("rare", json!({})).await);
    assert_eq!(class(&host.invoke("rare", json!({})).await), ErrorClass::Rate);
}

#[tokio::test]
async fn a_revoked_token_commits_nothing_that_it_had_begun_or_proposed() {
    let world = World::new();
    let gate = Gate::new(&world, world.host(), "capabilities: [kv, 'fs-write:$root']").await;
    super::install_writer(&world).await;
    let agent = world.token("ada", Role::Agent).await;
    let proposed = proposal_id(super::write(&agent, "~/a", "new").await);
    let wait = json!({ "op": "call", "name": "gate" });
    let writes = [
        json!({ "op": "kv_set", "key": "k", "value": 1 }),
        json!({ "op": "write", "path": "a", "text": "x" }),
    ];
    let running = join_all(writes.map(|write| steps(&agent, "waiter", "a", json!([write, wait]))));
    let revoke = async {
        gate.await_arrivals(2).await;
        world.operator().revoke_token(agent.actor().token.as_ref().unwrap()).await.unwrap();
        gate.open();
    };
    let (mut results, ()) = tokio::join!(running, revoke);
    results.extend(world.host().answer(&proposed, "ada", Answer::Once, "test").await.unwrap());
    assert_eq!(Vec::from_iter(results.iter().map(class)), [ErrorClass::Policy; 3]);
    assert_eq!((world.read("workspace/files/a"), world.read("home/a")), (None, None));
    assert_eq!(agent.budget().await.unwrap_err().class, ErrorClass::Policy);
}

#[tokio::test]
async fn a_running_call_commits_nothing_once_its_neuron_or_its_store_is_withdrawn() {
    let world = World::new();
    let gate = Gate::new(&world, world.host(), "capabilities: [kv]").await;
    let (operator, agent) = (world.operator(), world.token("ada", Role::Agent).await);
    let store =
        json!([{ "op": "kv_set", "key": "k", "value": 1 }, { "op": "call", "name": "gate" }]);
    let ban = async {
        gate.await_arrivals(1).await;
        operator.acting_for("ada").unwrap().add_never("kv", None).await.unwrap();
        gate.open();
    };
    let (banned, ()) = tokio::join!(steps(&agent, "waiter", ".", store.clone()), ban);
    assert_eq!(class(&banned), ErrorClass::Policy);

    let gate = Gate::new(&world, world.host(), "capabilities: [kv]").await;
    let quarantine = async {
        gate.await_arrivals(1).await;
        operator.set_state("waiter", State::Quarantined, "a test").await.unwrap();
        gate.open();
    };
    let (quarantined, ()) = tokio::join!(steps(&operator, "waiter", ".", store), quarantine);
    assert_eq!(class(&quarantined), ErrorClass::State);
    assert!(!world.path("workspace/neurons/waiter/kv.sqlite").exists());
}

#[tokio::test]
async fn an_install_meets_the_policy_again_even_if_its_sender_has_used_up_its_rate() {
    let world = World::new();
    world.probe("compiled", "").await;
    world.policy("rates: { sender_per_minute: 1 }");
    let agent = world.token("ada", Role::Agent).await;
    let slow = b"- { name: waits, input: { steps: [{ op: sleep, ms: 1000 }] }, expect: { value: [null] } }";
    let manifest = manifest("slow", "");
    let files: [(&str, &[u8]); _] =
        [("manifest.yaml", manifest.as_bytes()), ("body.wasm", PROBE.wasm), ("birth.yaml", slow)];
    let tighten = async {
        tokio::time::sleep(Duration::from_millis(300)).await;
        world.policy("rates: { sender_per_minute: 1 }\nautonomy: read_only");
    };
    let (created, ()) = tokio::join!(agent.create(bundle(&files), CallOptions::default()), tighten);
    assert_eq!(class(&created), ErrorClass::Policy);
    assert!(!agent.is_installed("slow").await.unwrap());
}
