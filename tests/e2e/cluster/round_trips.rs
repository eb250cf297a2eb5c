//! What an allowed call asks of the database.

use std::path::Path;
use std::sync::Arc;

use neuron_artifacts::link::Link;
use neuron_artifacts::postgres::query;
use neuron_core::{Effect, Source};
use neuron_host::policy::{MicroEuros, Reversibility};
use neuron_host::{CallOptions, Caller, Holder, Mark, Role, Tool};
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
async fn marks_and_spending_add_no_round_trip() {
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
    assert_eq!(median(&ada, json!({ "reads": secret })).await, 2);
    assert_eq!(median(&bob, json!({ "hosts": "example.com" })).await, 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_that_another_node_marks_during_a_call_marks_its_session_with_no_notification() {
    let store = World::clustered();
    let link = Arc::new(Link::to(store.store_url().unwrap()));
    let world = World::on_store(link.url());
    world.policy("autonomy: full");
    store.copy_keys_from(&world);
    let mark = |path: &Path| {
        let sources = [Source::from(Effect::Tool("mail".into()))].into_iter().collect();
        vec![Mark { holder: Holder::file(path), sources, expires_at: None }]
    };
    store.host().governance().mark(mark(Path::new("/elsewhere"))).await.unwrap();

    let file = world.write("workspace/files/a", "text").canonicalize().unwrap();
    let (other, stalled, marks) = (store.host().clone(), link.clone(), mark(&file));
    let tool = Tool::new("meanwhile", move |_| {
        let (other, marks) = (other.clone(), marks.clone());
        stalled.stall_notifications(true);
        async move { other.governance().mark(marks).await.map(|()| json!(null)) }
    });
    world.host().register_tool(tool.reversibility(Reversibility::Reversible)).unwrap();
    world.probe("probe", "capabilities: ['fs-read:.']\nmay_call: [meanwhile]").await;
    let ada = world.token("ada", Role::Agent).await;
    let steps = json!([{ "op": "call", "name": "meanwhile" }, { "op": "read", "path": "a" }]);
    value(ada.invoke("probe", json!({ "steps": steps }).into(), CallOptions::default()).await);
    link.stall_notifications(false);

    let marks = store.host().governance().marks(Some("ada")).await.unwrap();
    assert_eq!(Vec::from_iter(marks.iter().map(|it| &it.sources)), [&mark(&file)[0].sources]);
}

#[tokio::test(flavor = "multi_thread")]
async fn run_code_adds_one_statement_for_its_recording() {
    let store = World::clustered();
    let link = Link::to(store.store_url().unwrap());
    let world = World::on_store(link.url());
    let (ada, mut counts) = (world.token("ada", Role::Agent).await, Vec::new());
    for _ in 0..30 {
        let (before, code) = (link.round_trips(), json!({ "code": "6 * 7" }).into());
        let id = ada.call_tool("run_code", code, CallOptions::default()).await.invocation_id;
        counts.push(link.round_trips() - before);
        let kept = format!("SELECT 1 FROM neuron_host.recordings WHERE invocation_id = '{id}'");
        assert_eq!(query(store.store_url().unwrap(), &kept), [["1"]]);
    }
    counts.sort_unstable();
    assert_eq!(counts[counts.len() / 2], 3, "{counts:?}");
}
