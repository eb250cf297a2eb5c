//! What an allowed call asks of the database.

use neuron_artifacts::link::Link;
use neuron_host::policy::MicroEuros;
use neuron_host::{CallOptions, Caller, Role};
use serde_json::{Value, json};

use crate::harness::{World, value};
use crate::http::rig::Served;

#[tokio::test(flavor = "multi_thread")]
async fn an_allowed_call_over_http_makes_two_round_trips() {
    let store = World::clustered();
    let link = Link::to(store.store_url().unwrap());
    let world = World::on_store(link.url());
    world.probe("probe", "capabilities: [\"fs-read:.\"]").await;
    world.write("workspace/files/a", "text");
    let served = Served::start(&world).await;
    let agent = served.client("ada", Role::Agent, None).await;

    // The first calls prepare statements, and the node's own upkeep may fall into any call.
    let mut counts = Vec::new();
    for _ in 0..60 {
        let before = link.round_trips();
        assert_eq!(agent.steps(json!([{ "op": "read", "path": "a" }])).await.status, 200);
        counts.push(link.round_trips() - before);
    }
    counts.sort_unstable();
    assert_eq!(counts[counts.len() / 2], 2, "{counts:?}");
    served.stop().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn marks_and_spending_add_no_round_trip_to_a_call_that_reads_no_file() {
    let store = World::clustered();
    let link = Link::to(store.store_url().unwrap());
    let world = World::on_store(link.url());
    world.policy("autonomy: full");
    world.probe("probe", "capabilities: ['fs-read:$reads', 'http:$hosts']").await;
    let secret = world.write("home/private/salary", "1000");
    let (ada, bob) = (world.token("ada", Role::Agent).await, world.token("bob", Role::Agent).await);
    let median = async |agent: &Caller, input: Value| {
        let mut counts = Vec::new();
        for _ in 0..30 {
            world.host().governance().report_cost(None, MicroEuros(1)).await.unwrap();
            let before = link.round_trips();
            value(agent.invoke("probe", input.clone().into(), CallOptions::default()).await);
            counts.push(link.round_trips() - before);
        }
        counts.sort_unstable();
        counts[counts.len() / 2]
    };
    // A call that can read files looks for marks again after its run.
    assert_eq!(median(&ada, json!({ "reads": secret })).await, 3);
    assert_eq!(median(&bob, json!({ "hosts": "example.com" })).await, 2);
}
