//! Slots, the queue, guest memory, request memory and disk are shared out by sender.

use futures_util::future::join_all;
use neuron_artifacts::PROBE;
use neuron_host::{CallOptions, Caller, ErrorClass, Host, HostOptions, Outcome, Role};
use serde_json::json;

use super::{Gate, steps};
use crate::harness::{World, bundle, class, manifest, probe_bundle, token_of, value};

const MIB: u64 = 1 << 20;

async fn two_agents(host: &Host) -> (Caller, Caller) {
    (token_of(host, "ada", Role::Agent).await, token_of(host, "bob", Role::Agent).await)
}

#[tokio::test]
async fn one_sender_takes_neither_every_slot_nor_the_whole_queue() {
    let world = World::new();
    let host = Host::open(HostOptions { max_calls: 4, max_queued: 4, ..world.options() }).unwrap();
    let (gate, (ada, bob)) = (Gate::new(&world, &host, "").await, two_agents(&host).await);
    let mut calls = Vec::from_iter((0..6).map(|_| gate.enter(&ada)));
    gate.await_arrivals(3).await;
    assert_eq!(class(&gate.enter(&ada).await.unwrap()), ErrorClass::Overloaded);

    assert_eq!(value(steps(&bob, "waiter", ".", json!([])).await), json!([]));
    assert!(!gate.has_further_arrivals());
    calls.extend([gate.enter(&bob), gate.enter(&bob)]);
    gate.await_arrivals(1).await;
    gate.open();
    for call in join_all(calls).await {
        value(call.unwrap());
    }
}

#[tokio::test]
async fn calls_wait_for_guest_memory_and_none_gets_more_than_the_host_has() {
    let world = World::new();
    let options = HostOptions { max_guest_memory: Some(64 * MIB), ..world.options() };
    let host = Host::open(options).unwrap();
    let gate = Gate::new(&world, &host, "quotas: { ram_mb: 16 }").await;
    let (ada, bob) = two_agents(&host).await;
    let calls = Vec::from_iter((0..5).map(|_| gate.enter(&ada)));
    gate.await_arrivals(3).await;
    value(steps(&bob, "waiter", ".", json!([])).await);
    assert!(!gate.has_further_arrivals());
    gate.open();
    for call in join_all(calls).await {
        value(call.unwrap());
    }

    world.probe("greedy", "quotas: { ram_mb: 4096 }").await;
    let grow = |mb| steps(&ada, "greedy", ".", json!([{ "op": "grow", "mb": mb }]));
    value(grow(32).await);
    assert_eq!(class(&grow(80).await), ErrorClass::Memory);
}

#[tokio::test]
async fn one_senders_request_bodies_leave_room_for_anothers() {
    let world = World::new();
    let (ada, bob) = two_agents(world.host()).await;
    let mut flood = ada.request_bytes();
    while flood.try_grow(MIB) {}
    assert_eq!(flood.amount(), 96 * MIB);
    assert!(!ada.request_bytes().try_grow(MIB));
    assert!(bob.request_bytes().try_grow(32 * MIB));
    drop(flood);
    assert!(ada.request_bytes().try_grow(32 * MIB));
}

#[tokio::test]
async fn an_agent_gets_no_raised_quota_and_no_endless_disk_unasked() {
    let world = World::new();
    let (ada, bob) = two_agents(world.host()).await;
    for quota in ["ram_mb: 4096", "wall_time_s: 600", "max_write_mb: 1024"] {
        let greedy = probe_bundle("greedy", &format!("quotas: {{ {quota} }}"));
        let result = ada.create(greedy, CallOptions::default()).await;
        assert_eq!(result.outcome, Outcome::ApprovalRequired, "{quota}");
        assert!(!result.proposal.unwrap().hint.contains("--allow"));
    }

    let fixture = vec![0; 30 * MIB as usize];
    let create = async |agent: &Caller, number: usize| {
        let files: [(&str, &[u8]); _] = [
            ("manifest.yaml", &manifest(&format!("bulk-{number}"), "").into_bytes()),
            ("body.wasm", PROBE.wasm),
            ("birth.yaml", b"- { name: runs, input: {}, expect: { value: [] } }"),
            ("fixtures/a", &fixture),
        ];
        agent.create(bundle(&files), CallOptions::default()).await.outcome
    };
    for number in 0..8 {
        assert_eq!(create(&ada, number).await, Outcome::Success);
    }
    assert_eq!(create(&ada, 8).await, Outcome::ApprovalRequired);
    assert_eq!(create(&bob, 9).await, Outcome::Success);
}
