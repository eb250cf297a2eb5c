//! Slots, the queue, guest memory, request memory and disk are shared out by sender.

use futures_util::future::join_all;
use neuron_artifacts::PROBE;
use neuron_host::{
    Answer, CallOptions, Caller, ErrorClass, FairPool, Host, HostOptions, Outcome, Role,
};
use serde_json::json;

use super::{Gate, steps};
use crate::harness::{World, bundle, class, manifest, probe_bundle, proposal_id, token_of, value};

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
    // A quarter stays free for the other senders.
    assert_eq!(class(&grow(52).await), ErrorClass::Memory);
}

#[tokio::test]
async fn an_agents_full_queue_does_not_waste_a_persons_approval() {
    let world = World::new();
    let host = Host::open(HostOptions { max_calls: 4, max_queued: 0, ..world.options() }).unwrap();
    let (gate, (ada, _)) = (Gate::new(&world, &host, "").await, two_agents(&host).await);
    world.probe("reader", "capabilities: ['fs-read:$root']").await;
    let id = proposal_id(steps(&ada, "reader", "~", json!([])).await);
    let _calls = [gate.enter(&ada), gate.enter(&ada), gate.enter(&ada)];
    gate.await_arrivals(3).await;
    assert_eq!(class(&gate.enter(&ada).await.unwrap()), ErrorClass::Overloaded);
    value(host.answer(&id, "ada", Answer::Once, "test").await.unwrap().unwrap());
}

#[tokio::test]
async fn a_large_request_is_not_starved_by_a_stream_of_small_ones() {
    let pool = FairPool::new(8);
    let small = [(); 3].map(|()| pool.try_take("ada", 1).unwrap());
    let mut large = std::pin::pin!(pool.take("bob", 6));
    assert!(futures_util::poll!(&mut large).is_pending());
    assert!(pool.try_take("ada", 1).is_none());
    let [first, _second, _third] = small;
    drop(first);
    assert_eq!(large.await.amount(), 6);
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
    for quota in ["ram_mb: 4096", "max_write_mb: 1024"] {
        let greedy = probe_bundle("greedy", &format!("quotas: {{ {quota} }}"));
        let result = ada.create(greedy, CallOptions::default()).await;
        assert_eq!(result.outcome, Outcome::ApprovalRequired, "{quota}");
        assert!(!result.proposal.unwrap().hint.contains("--allow"));
    }

    value(
        ada.create(probe_bundle("patient", "quotas: { wall_time_s: 600 }"), CallOptions::default())
            .await,
    );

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
