//! What an allowed call asks of the database.

use neuron_artifacts::link::Link;
use neuron_host::Role;
use serde_json::json;

use crate::harness::World;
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
