//! Creating, finding and describing neurons.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use neuron_artifacts::PROBE;
use neuron_host::Autonomy;
use neuron_host::Role;
use serde_json::{Value, json};

use super::rig::{Served, WRITER};
use crate::harness::{World, manifest};

fn sources(name: &str, extra: &str, body: &str) -> Value {
    json!({ "files": {
        "manifest.yaml": manifest(name, extra),
        "body.py": format!("async def run(ctx, **input):\n    n = input['number']\n    return {body}\n"),
        "birth.yaml": "- { name: doubles, input: { number: 2 }, expect: { value: 4 } }",
    } })
}

#[tokio::test]
async fn an_agent_creates_repairs_and_calls() {
    let world = World::new();
    let served = Served::start(&world).await;
    let agent = served.agent("ada").await;
    assert_eq!(
        agent.post("/v1/neurons", sources("double", "", "n + 1")).await.refusal(),
        (422, "birth_test")
    );
    assert_eq!(
        agent.post("/v1/neurons", sources("double", "", "n * 2")).await.at("/value/name"),
        "double"
    );
    let doubled = agent.post("/v1/neurons/double/invoke", json!({ "number": u64::MAX })).await;
    assert!(doubled.text.contains(r#""value":36893488147419103230"#), "{doubled:?}");

    let asked = agent.post("/v1/neurons", sources("keeper", "capabilities: [kv]", "n * 2")).await;
    assert_eq!((asked.status, agent.get("/v1/neurons/keeper").await.status), (202, 404));
    let (approver, id) = (served.approver("ada").await, asked.at("/proposal/id"));
    assert!(
        approver
            .get(&format!("/v1/proposals/{id}/review"))
            .await
            .at("/preview/sources/body.py")
            .contains("n * 2")
    );
    assert_eq!(approver.answer(id, "once").await.at("/outcome/outcome"), "success");
    assert_eq!(
        agent.get("/v1/neurons/keeper").await.body["manifest"]["capabilities"],
        json!(["kv"])
    );

    let reader = served.client("ada", Role::Agent, Some(Autonomy::ReadOnly)).await;
    assert_eq!(reader.post("/v1/neurons", sources("third", "", "n * 2")).await.status, 403);
}

#[tokio::test]
async fn a_component_is_taken_and_a_crate_is_not() {
    let world = World::new();
    let served = Served::start(&world).await;
    let agent = served.agent("ada").await;
    let creation = json!({ "files": {
        "manifest.yaml": manifest("probe", ""),
        "body.wasm": { "base64": BASE64_STANDARD.encode(PROBE.wasm) },
        "birth.yaml": "- { name: does nothing, input: {}, expect: { value: [] } }",
    } });
    for (name, content) in [
        ("Cargo.toml", json!("[package]")),
        ("build.rs", json!("fn main() {}")),
        ("fixtures/../../x", json!("x")),
        ("body.wasm", json!({ "base64": "not base64" })),
        ("body.wasm", json!({ "from": "body.wasm" })),
    ] {
        let mut wrong = creation.clone();
        wrong["files"][name] = content;
        assert_eq!(agent.post("/v1/neurons", wrong).await.refusal(), (400, "manifest"), "{name}");
    }
    assert_eq!(agent.post("/v1/neurons", creation).await.status, 200);
    assert_eq!(agent.steps(json!([{ "op": "value", "value": 7 }])).await.body["value"], json!([7]));
}

#[tokio::test]
async fn a_list_holds_what_the_token_is_offered() {
    let world = World::new();
    // Of unused neurons, a limit keeps the newer one, and within one second the first by name.
    world.probe("writer", WRITER).await;
    world.probe("counter", "tags: [invoices]").await;
    let served = Served::start(&world).await;
    let (agent, reader) = (
        served.agent("ada").await,
        served.client("ada", Role::Agent, Some(Autonomy::ReadOnly)).await,
    );
    for (client, query, expected) in [
        (&agent, "", &["counter", "writer"][..]),
        (&agent, "?limit=1", &["counter"]),
        (&agent, "?q=invoices", &["counter"]),
        (&agent, "?q=writer", &["writer"]),
        (&reader, "", &["counter"]),
        (&reader, "?q=writer", &[]),
    ] {
        let listed = client.get(&format!("/v1/neurons{query}")).await.body;
        let names: Vec<_> = listed.as_array().unwrap().iter().map(|tool| &tool["name"]).collect();
        assert_eq!(names, expected, "{query}");
    }
}

#[tokio::test]
async fn the_approval_of_an_install_covers_the_first_call_that_it_names() {
    let world = World::new();
    let served = Served::start(&world).await;
    let (agent, approver) = (served.agent("ada").await, served.approver("ada").await);
    let input = json!({ "number": 2, "folder": "~/notes" });
    let mut body = sources("double", "capabilities: ['fs-read:$folder']", "n * 2");
    body["first_call"] = input.clone();
    let asked = agent.post("/v1/neurons", body).await;
    assert!(asked.at("/proposal/first_call/0").ends_with("home/notes"));
    approver.answer(asked.at("/proposal/id"), "once").await;
    for status in [200, 202] {
        assert_eq!(agent.post("/v1/neurons/double/invoke", input.clone()).await.status, status);
    }
}
