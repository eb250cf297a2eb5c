//! Invoking, and acting on past calls.

use std::time::Duration;

use neuron_host::Autonomy;
use neuron_host::Role;
use neuron_server::ServeOptions;
use reqwest::Method;
use serde_json::json;

use super::rig::{Gate, Served, WRITER, append, options, send};
use crate::harness::{World, eventually};

const OUTCOMES: &str = "SELECT coalesce(error_class, outcome) FROM invocations";

#[tokio::test]
async fn the_body_is_the_input_and_the_token_is_the_sender() {
    let world = World::new();
    world.probe("probe", WRITER).await;
    let served = Served::start(&world).await;
    let agent = served.agent("ada").await;

    let input = json!({ "steps": append("out", "x"), "sender": "owner" });
    let request = agent.request(Method::POST, "/v1/neurons/probe/invoke");
    let reply = send(request.body(format!("\u{feff}{input:#}\r\n"))).await;
    assert_eq!((reply.status, &reply.body["value"]), (200, &json!([null])));
    assert_eq!(reply.headers["cache-control"], "no-store");
    assert_eq!(world.read("workspace/files/out").unwrap(), "x");
    let row = agent.get(&format!("/v1/invocations/{}", reply.at("/invocation_id"))).await;
    assert_eq!((row.at("/sender"), row.at("/neuron")), ("ada", "probe"));

    assert_eq!(
        send(agent.request(Method::POST, "/v1/neurons/probe/invoke")).await.body["value"],
        json!([])
    );
    for query in [
        "?sender=owner",
        "?autonomy=full",
        "?allow=fs-write",
        "?provenance=trusted",
        "?dryrun=true",
        "?dry_run=maybe",
    ] {
        assert_eq!(
            send(agent.probe(query, append("out", "y"))).await.refusal(),
            (400, "usage"),
            "{query}"
        );
    }
    let reader = served.client("ada", Role::Agent, Some(Autonomy::ReadOnly)).await;
    assert_eq!(reader.steps(append("out", "y")).await.status, 403);
    assert_eq!(world.read("workspace/files/out").unwrap(), "x");
}

#[tokio::test]
async fn each_ending_has_its_status() {
    let world = World::new();
    world.probe("probe", "quotas: { wall_time_s: 0.5, max_invocations_per_hour: 4 }").await;
    let served = Served::start(&world).await;
    let agent = served.agent("ada").await;
    for (step, expected) in [
        (json!({ "op": "fail", "message": "no" }), (422, "neuron")),
        (json!({ "op": "read", "path": "x" }), (403, "capability")),
        (json!({ "op": "print_flood" }), (422, "output")),
        (json!({ "op": "sleep", "ms": 60_000 }), (422, "wall_time")),
        (json!({ "op": "value", "value": 1 }), (429, "rate")),
    ] {
        assert_eq!(agent.steps(json!([step])).await.refusal(), expected);
    }
    assert_eq!(
        agent.post("/v1/neurons/absent/invoke", json!({})).await.refusal(),
        (404, "not_found")
    );
    assert_eq!(
        agent.post("/v1/neurons/..%2Fstate/invoke", json!({})).await.body["outcome"],
        "invalid"
    );
    assert_eq!(agent.post("/v1/neurons/%FF/invoke", json!({})).await.refusal(), (400, "usage"));
    assert_eq!(
        agent.post("/v1/neurons/probe/invoke", json!([])).await.refusal(),
        (400, "input_schema")
    );
    assert_eq!(agent.get("/v1/nothing").await.refusal(), (404, "not_found"));
    let wrong = agent.get("/v1/neurons/probe/invoke").await;
    assert_eq!(
        (wrong.refusal(), wrong.headers["allow"].to_str().unwrap()),
        ((405, "usage"), "POST")
    );
}

#[tokio::test]
async fn a_valid_traceparent_names_the_trace() {
    const TRACE: &str = "7d1c5e0a9b3f4a62815c2e6d0f9a8b47";
    let world = World::new();
    world.probe("probe", "").await;
    let served = Served::start(&world).await;
    let agent = served.agent("ada").await;
    for (header, is_valid) in [
        (format!("00-{TRACE}-1a2b3c4d5e6f7081-01"), true),
        (format!("01-{TRACE}-1a2b3c4d5e6f7081-00-later"), true),
        (format!("00-{TRACE}-1a2b3c4d5e6f7081-01-later"), false),
        (format!("ff-{TRACE}-1a2b3c4d5e6f7081-01"), false),
        (format!("00-{TRACE}-0000000000000000-01"), false),
        (format!("00-{TRACE}-1A2B3C4D5E6F7081-01"), false),
        (TRACE.to_owned(), false),
    ] {
        let reply = send(agent.probe("", json!([])).header("traceparent", &header)).await;
        assert_eq!((reply.status, reply.at("/trace_id") == TRACE), (200, is_valid), "{header}");
    }
    let path = format!("/v1/traces/{TRACE}");
    assert_eq!(agent.get(&path).await.body.as_array().unwrap().len(), 2);
    assert_eq!(served.agent("bob").await.get(&path).await.body, json!([]));
    assert_eq!(send(agent.probe("?trace=mine", json!([]))).await.at("/trace_id"), "mine");
}

#[tokio::test]
async fn a_key_runs_a_request_once_for_each_sender() {
    let world = World::new();
    let served = Served::start(&world).await;
    let (ada, bob) = (served.agent("ada").await, served.agent("bob").await);
    let keyed = |client: &super::rig::Client, text| {
        send(client.probe("", append("out", text)).header("idempotency-key", "k"))
    };

    assert_eq!(keyed(&ada, "x").await.refusal(), (404, "not_found"));
    world.probe("probe", WRITER).await;
    let (first, again) = (keyed(&ada, "x").await, keyed(&ada, "x").await);
    assert_eq!((first.status, again.status, &first.text), (200, 200, &again.text));
    assert_eq!(
        (first.headers.get("idempotent-replayed"), again.headers["idempotent-replayed"].as_bytes()),
        (None, &b"true"[..])
    );
    assert_eq!(keyed(&ada, "y").await.refusal(), (409, "conflict"));
    assert_eq!(keyed(&bob, "z").await.status, 200);
    assert_eq!(world.read("workspace/files/out").unwrap(), "xz");

    let failing = || send(ada.probe("", json!([{ "op": "trap" }])).header("idempotency-key", "f"));
    let (first, again) = (failing().await, failing().await);
    assert_eq!((again.refusal(), again.text.as_str()), ((422, "trap"), first.text.as_str()));
}

#[tokio::test]
async fn a_client_that_leaves_cancels_its_call_unless_it_has_a_key() {
    let world = World::new();
    let mut gate = Gate::register(world.host());
    world.probe("probe", Gate::MANIFEST).await;
    let served = Served::start(&world).await;
    let agent = served.agent("ada").await;

    let call = tokio::spawn(agent.probe("", Gate::steps()).send());
    let _held = gate.arrival().await;
    call.abort();
    eventually("the cancellation", async || {
        (world.journal::<String>("probe", OUTCOMES) == ["cancelled"]).then_some(())
    })
    .await;
    assert_eq!(world.read("workspace/files/out"), None);

    let keyed = || agent.probe("", Gate::steps()).header("idempotency-key", "k");
    let call = tokio::spawn(keyed().send());
    let held = gate.arrival().await;
    call.abort();
    assert_eq!(send(keyed()).await.refusal(), (409, "conflict"));
    drop(held);
    let kept = eventually("the kept result", async || {
        Some(send(keyed()).await).filter(|reply| reply.status != 409)
    })
    .await;
    assert_eq!((kept.status, world.read("workspace/files/out").unwrap().as_str()), (200, "x"));
}

#[tokio::test]
async fn undo_and_notes_are_each_senders_own() {
    let world = World::new();
    world.probe("probe", WRITER).await;
    let served = Served::start(&world).await;
    let (ada, bob) = (served.agent("ada").await, served.approver("bob").await);
    let call =
        format!("/v1/invocations/{}", ada.steps(append("out", "x")).await.at("/invocation_id"));
    let (undo, annotate) = (format!("{call}/undo"), format!("{call}/annotate"));

    assert_eq!(bob.get(&call).await.refusal(), (404, "not_found"));
    assert_eq!(bob.post(&undo, json!({})).await.refusal(), (404, "not_found"));
    assert_eq!(bob.post(&annotate, json!({ "cost_eur": 1 })).await.refusal(), (404, "not_found"));
    let reader = served.client("ada", Role::Agent, Some(Autonomy::ReadOnly)).await;
    assert_eq!(reader.post(&undo, json!({})).await.refusal(), (403, "policy"));

    assert_eq!(ada.post(&annotate, json!({ "cost": 1 })).await.refusal(), (400, "usage"));
    let row = ada
        .post(&annotate, json!({ "gap_pre": 0.75, "gap_post": 0.25, "cost_eur": 0.5 }))
        .await
        .body;
    assert_eq!((&row["gap_pre"], &row["cost_cents"]), (&json!(0.75), &json!(50.0)));
    assert_eq!(
        ada.post(&undo, json!({})).await.body,
        json!({ "restored": [world.path("workspace/files/out")] })
    );
    assert_eq!(world.read("workspace/files/out"), None);
}

#[tokio::test]
async fn reported_costs_move_the_budget_and_the_tier() {
    let world = World::new();
    let served = Served::start(&world).await;
    let agent = served.agent("ada").await;
    assert_eq!(agent.get("/v1/tier?purpose=reason").await.at("/tier"), "frontier");
    for _ in 0..2 {
        let report = agent.request(Method::POST, "/v1/costs").json(&json!({ "cost_eur": 6 }));
        assert_eq!(
            send(report.header("idempotency-key", "k")).await.body["value"]["spent_today_eur"],
            6.0
        );
    }
    assert_eq!(agent.post("/v1/costs", json!({ "cost_eur": -6 })).await.refusal(), (400, "usage"));
    assert_eq!(agent.get("/v1/budget").await.body["hard_hit"], true);
    assert_eq!(agent.get("/v1/tier?purpose=reason").await.at("/tier"), "local-fast");
    assert_eq!(agent.metric("neuron_budget_spent_today_eur").await, 6.0);
}

#[tokio::test]
async fn metrics_count_every_call_and_name_only_the_readers_own_neurons() {
    let world = World::new();
    world.probe("probe", "").await;
    let served = Served::start(&world).await;
    let agent = served.agent("ada").await;
    agent.steps(json!([])).await;
    world.steps("probe", json!([])).await;
    for made_up in ["made-up-1", "made-up-2", "made-up%22"] {
        agent.post(&format!("/v1/neurons/{made_up}/invoke"), json!({})).await;
        agent.get(&format!("/{made_up}")).await;
    }
    let (owner, bob) = (served.agent("owner").await, served.agent("bob").await);
    for (reader, named, unnamed) in [(&owner, 2.0, 0.0), (&agent, 1.0, 1.0), (&bob, 0.0, 2.0)] {
        for (neuron, count) in [("probe", named), ("(other)", unnamed)] {
            for series in [
                format!(
                    r#"neuron_invocations_total{{neuron="{neuron}",outcome="success",class=""}}"#
                ),
                format!(r#"neuron_invocation_duration_seconds_count{{neuron="{neuron}"}}"#),
                format!(
                    r#"neuron_invocation_duration_seconds_bucket{{le="+Inf",neuron="{neuron}"}}"#
                ),
            ] {
                assert_eq!(reader.metric(&series).await, count, "{series}");
            }
        }
    }
    assert_eq!(
        agent
            .metric(r#"neuron_http_requests_total{route="/v1/neurons/{name}/invoke",status="200"}"#)
            .await,
        1.0
    );
    assert_eq!(
        agent.metric(r#"neuron_http_requests_total{route="(other)",status="404"}"#).await,
        3.0
    );
    let text = agent.get("/metrics").await.text;
    assert!(!text.contains("made-up") && text.ends_with("# EOF\n"), "{text}");
}

#[tokio::test]
async fn a_commit_that_outlasts_a_shutdowns_grace_is_answered() {
    for key in [None, Some("k")] {
        let world = World::new();
        world.probe("probe", WRITER).await;
        let impatient = ServeOptions { shutdown_grace: Duration::ZERO, ..options() };
        let served = Served::with(world.host().clone(), impatient).await;
        world.steps("probe", json!([])).await;
        let held = world.hold_commits("probe");
        let request = served.agent("ada").await.probe("", append("out", "x"));
        let request = key.into_iter().fold(request, |to, key| to.header("idempotency-key", key));
        let reply = tokio::spawn(send(request));
        eventually("the commit", async || held.has_waiter().then_some(())).await;
        let stopped = tokio::spawn(served.stop());
        tokio::time::sleep(Duration::from_millis(100)).await;
        drop(held);

        assert_eq!(reply.await.unwrap().status, 200);
        assert_eq!(world.read("workspace/files/out").unwrap(), "x");
        stopped.await.unwrap();
    }
}

#[tokio::test]
async fn a_sender_that_the_policy_distrusts_cannot_move_the_shared_budget() {
    let world = World::new();
    world.policy("senders: { ada: { reports_costs: false } }");
    world.probe("probe", "").await;
    let served = Served::start(&world).await;
    for client in [served.agent("ada").await, served.approver("ada").await] {
        let report = client.post("/v1/costs", json!({ "cost_eur": 6 })).await;
        assert_eq!(report.refusal(), (403, "policy"));
        assert!(report.at("/error/hint").contains("reports_costs"));

        let call = send(client.probe("?cost_eur=6", json!([]))).await;
        assert!(call.at("/warnings/0").contains("reports_costs"));
        let row = format!("/v1/invocations/{}", call.at("/invocation_id"));
        assert_eq!(client.get(&row).await.body["cost_cents"], 600.0);
        let noted = client.post(&format!("{row}/annotate"), json!({ "cost_eur": 7 })).await;
        assert_eq!(noted.body["cost_cents"], 700.0);
        assert_eq!(client.get("/v1/budget").await.body["spent_today_eur"], 0.0);
    }

    let bob = served.agent("bob").await;
    let call = send(bob.probe("?cost_eur=0.25", json!([]))).await;
    let annotate = format!("/v1/invocations/{}/annotate", call.at("/invocation_id"));
    bob.post(&annotate, json!({ "cost_eur": 0.5 })).await;
    assert_eq!(bob.get("/v1/budget").await.body["spent_today_eur"], 0.5);
}

#[tokio::test]
async fn a_description_has_no_path_and_counts_only_the_senders_own_calls() {
    let world = World::new();
    world.probe("probe", "").await;
    let served = Served::start(&world).await;
    let (ada, bob) = (served.agent("ada").await, served.agent("bob").await);
    ada.steps(json!([])).await;
    ada.steps(json!([{ "op": "fail", "message": "no" }])).await;

    let (own, other) = (ada.get("/v1/neurons/probe").await, bob.get("/v1/neurons/probe").await);
    assert_eq!((&own.body["calls"], &own.body["successes"]), (&json!(2), &json!(1)));
    assert!(own.body["last_invocation"].is_string());
    assert_eq!((&other.body["calls"], &other.body["successes"]), (&json!(0), &json!(0)));
    assert!(other.body["last_invocation"].is_null());
    assert!(!own.text.contains(world.path("workspace").to_str().unwrap()), "{own:?}");
}
