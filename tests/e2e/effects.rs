//! Writes, kv, HTTP and the runtime's tools, through a real guest.

use std::sync::{Arc, Mutex};

use neuron_host::policy::{MicroEuros, Reversibility};
use neuron_host::{CallOptions, ErrorClass, Outcome, Tool, ToolReply};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use crate::harness::{World, bundle, class, value};

/// A loopback server that answers each request with its own head, and never answers `/slow`.
async fn mirror() -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&seen);
    tokio::spawn(async move {
        let mut held = Vec::new();
        while let Ok((mut stream, _)) = listener.accept().await {
            let mut head = Vec::new();
            while !head.ends_with(b"\r\n\r\n") {
                head.push(stream.read_u8().await.unwrap());
            }
            let head = String::from_utf8(head).unwrap();
            log.lock().unwrap().push(head.clone());
            if !head.contains("/slow") {
                let reply = format!(
                    "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{head}",
                    head.len()
                );
                stream.write_all(reply.as_bytes()).await.unwrap();
            }
            held.push(stream);
        }
    });
    (address, seen)
}

#[tokio::test]
async fn writes_commit_only_with_a_valid_result() {
    let world = World::new();
    let manifest = "name: strict\nversion: 1.0.0\npurpose: x\ninput_schema: {}\noutput_schema: { maxItems: 1 }\ncapabilities: ['fs-write:.']";
    let files = [
        ("manifest.yaml", manifest.as_bytes()),
        ("body.wasm", neuron_artifacts::PROBE.wasm),
        ("birth.yaml", b"- input: {}"),
    ];
    world.operator().install(bundle(&files)).await.unwrap();
    let path = world.path("workspace/files/a");
    let write = json!({"op": "write", "path": path, "text": "a"});
    assert_eq!(
        class(&world.steps("strict", json!([write, write])).await),
        ErrorClass::OutputSchema
    );
    assert!(!path.exists());

    let result = world.steps("strict", json!([write])).await;
    assert_eq!(world.read("workspace/files/a").unwrap(), "a");
    let entry = world.operator().invocation(&result.invocation_id).await.unwrap().entry;
    assert_eq!(
        serde_json::to_value(entry).unwrap()["touched"],
        json!([format!("fs-write:{}", path.display())])
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_calls_never_lose_each_others_writes() {
    let world = World::new();
    let path = world.write("workspace/files/tally", "");
    world.probe("probe", "capabilities: ['fs-read:.', 'fs-write:.']").await;
    let mut calls = tokio::task::JoinSet::new();
    for _ in 0..24 {
        let (host, steps) = (
            world.host().clone(),
            json!([{"op": "append", "path": path, "text": "x"}, {"op": "sleep", "ms": 2}]),
        );
        calls.spawn(async move { host.invoke("probe", json!({"steps": steps})).await });
    }
    let (committed, failed): (Vec<_>, Vec<_>) =
        calls.join_all().await.into_iter().partition(|result| result.ok);
    assert!(
        !committed.is_empty() && failed.iter().all(|result| class(result) == ErrorClass::Conflict)
    );
    assert_eq!(world.read("workspace/files/tally").unwrap().len(), committed.len());
}

#[tokio::test]
async fn kv_is_private_to_neuron_and_sender_and_survives_an_upgrade() {
    let world = World::new();
    let get = json!([{"op": "kv_get", "key": "k"}]);
    world.probe("keeper", "capabilities: [kv]").await;
    world.probe("other", "capabilities: [kv]").await;
    world.probe("without", "").await;
    value(world.steps("keeper", json!([{"op": "kv_set", "key": "k", "value": {"n": 1}}])).await);
    world.probe("keeper", "capabilities: [kv]\ntags: [upgraded]").await;
    assert_eq!(value(world.steps("keeper", get.clone()).await), json!([{"n": 1}]));
    assert_eq!(value(world.steps("other", get.clone()).await), json!([null]));
    assert_eq!(
        value(
            world
                .host()
                .invoke_with("keeper", json!({"steps": get}), CallOptions::sent_by("ada"))
                .await
        ),
        json!([null])
    );
    assert_eq!(class(&world.steps("without", get).await), ErrorClass::Capability);
}

#[tokio::test]
async fn a_secret_reaches_its_host_and_nothing_else() {
    let world = World::new();
    let (address, seen) = mirror().await;
    world.host().secrets().set("token", "s3cr3t-value", &[address.parse().unwrap()]).unwrap();
    world.probe("client", &format!("capabilities: ['http:{address}', 'secret:token']")).await;
    let steps = json!([{"op": "http", "url": format!("http://{address}/"), "headers": {"authorization": "Bearer $token"}, "secrets": ["token"]}]);
    assert_eq!(world.steps("client", steps.clone()).await.outcome, Outcome::ApprovalRequired);
    assert!(seen.lock().unwrap().is_empty());

    let options = CallOptions {
        allow: vec!["http".into(), "secret:token".into()],
        record: true,
        ..CallOptions::default()
    };
    let result = world.host().invoke_with("client", json!({"steps": steps}), options).await;
    assert!(seen.lock().unwrap()[0].contains("Bearer s3cr3t-value"));
    assert!(!serde_json::to_string(&result).unwrap().contains("s3cr3t-value"));
    assert_eq!(value(result)[0]["status"], 200);
    let found = std::process::Command::new("grep")
        .args(["-rq", "s3cr3t-value"])
        .arg(world.path("workspace"))
        .status();
    assert_eq!(found.unwrap().code(), Some(1));
}

#[tokio::test]
async fn the_deadline_covers_a_silent_server_and_a_slow_tool() {
    let world = World::new();
    world.policy("autonomy: full");
    let (address, _) = mirror().await;
    let never = Tool::new("never", |_| std::future::pending::<neuron_host::Result<ToolReply>>());
    world.host().register_tool(never.reversibility(Reversibility::Reversible)).unwrap();
    world.probe("patient", &format!("capabilities: ['http:{address}']\nmay_call: [never]\nquotas: {{ wall_time_s: 0.2 }}")).await;
    for step in [
        json!({"op": "http", "url": format!("http://{address}/slow"), "catch": true}),
        json!({"op": "call", "name": "never", "catch": true}),
    ] {
        assert_eq!(
            class(&world.steps("patient", json!([step])).await),
            ErrorClass::WallTime,
            "{step}"
        );
    }
}

#[tokio::test]
async fn a_dry_run_shows_the_change_and_makes_none() {
    let world = World::new();
    let (address, seen) = mirror().await;
    world.write("home/notes/a", "old\n");
    world.host().register_tool(Tool::new("mailer", async |_| Ok(json!("sent")))).unwrap();
    world
        .probe(
            "probe",
            &format!(
                "capabilities: ['fs-write:~/notes', 'http-write:{address}', kv]\nmay_call: [mailer]"
            ),
        )
        .await;
    let steps = json!([
        {"op": "write", "path": "~/notes/a", "text": "new\n"},
        {"op": "kv_set", "key": "k", "value": 1},
        {"op": "http", "method": "POST", "url": format!("http://{address}/"), "catch": true},
        {"op": "call", "name": "mailer", "catch": true},
    ]);
    let allowed = CallOptions {
        allow: vec!["http-write".into(), "tool:mailer".into()],
        ..CallOptions::default()
    };
    let result = world
        .host()
        .invoke_with(
            "probe",
            json!({"steps": steps}),
            CallOptions { dry_run: true, ..allowed.clone() },
        )
        .await;
    assert!(result.changes.as_ref().unwrap().to_string().contains("+new"));
    let replies = value(result);
    assert!(
        replies[2]["error"].is_object()
            && replies[3]["error"].is_object()
            && seen.lock().unwrap().is_empty(),
        "{replies}"
    );
    assert_eq!(world.read("home/notes/a").unwrap(), "old\n");
    assert_eq!(
        value(
            world
                .host()
                .invoke_with("probe", json!({"steps": [{"op": "kv_get", "key": "k"}]}), allowed)
                .await
        ),
        json!([null])
    );
}

#[tokio::test]
async fn a_tool_is_asked_about_if_irreversible_and_stopped_by_the_budget() {
    let world = World::new();
    world.policy("budget: { soft_eur: 1, hard_eur: 2, hourly_eur: 2 }");
    let euros = |amount| MicroEuros::from_eur(amount).unwrap();
    let summarizer = Tool::new("summarizer", move |call| async move {
        Ok(ToolReply { value: json!([call.caller, call.sender]).into(), cost: Some(euros(0.75)) })
    });
    world
        .host()
        .register_tool(summarizer.reversibility(Reversibility::Reversible).cost(euros(1.0)))
        .unwrap();
    world.host().register_tool(Tool::new("mailer", async |_| Ok(json!("sent")))).unwrap();
    world.probe("writer", "may_call: [summarizer]").await;
    world.probe("sender", "may_call: [mailer]").await;
    assert_eq!(world.steps("sender", json!([])).await.outcome, Outcome::ApprovalRequired);

    let summarize = json!([{"op": "call", "name": "summarizer"}]);
    for _ in 0..2 {
        assert_eq!(
            value(world.steps("writer", summarize.clone()).await),
            json!([["writer", "owner"]])
        );
    }
    assert_eq!(class(&world.steps("writer", summarize).await), ErrorClass::Budget);
    assert_eq!(world.journal::<f64>("writer", "SELECT cost_cents FROM invocations"), [75.0, 75.0]);
    assert!(
        world
            .operator()
            .install(crate::harness::probe_bundle("mailer", ""))
            .await
            .unwrap_err()
            .message
            .contains("reserved")
    );
}

#[tokio::test]
async fn the_journal_names_a_secret_that_was_sent_however_the_guest_spelled_it() {
    let world = World::new();
    let (address, _) = mirror().await;
    for name in ["sent", "unsent"] {
        world.host().secrets().set(name, "s3cr3t-value", &[address.parse().unwrap()]).unwrap();
    }
    let manifest = format!("capabilities: ['http:{address}', 'secret:sent', 'secret:unsent']");
    world.probe("client", &manifest).await;
    let steps = json!([
        {"op": "secret", "name": "unsent"},
        {"op": "http", "url": format!("http://{address}/"), "headers": {"x-key": "{{secret:sent}}"}},
    ]);
    let allowed =
        CallOptions { allow: vec!["http".into(), "secret".into()], ..CallOptions::default() };
    value(world.host().invoke_with("client", json!({"steps": steps}), allowed).await);
    assert_eq!(
        world.journal::<String>("client", "SELECT value FROM invocations, json_each(touched)"),
        [format!("http:{address}"), "secret:sent".into()]
    );
}

#[tokio::test]
async fn a_tool_that_outlives_its_call_still_costs_what_it_declares() {
    let world = World::new();
    let never = Tool::new("never", |_| std::future::pending::<neuron_host::Result<ToolReply>>());
    let never = never.reversibility(Reversibility::Reversible).cost(MicroEuros(250_000));
    world.host().register_tool(never).unwrap();
    world.probe("patient", "may_call: [never]\nquotas: { wall_time_s: 0.5 }").await;
    let result = world.steps("patient", json!([{"op": "call", "name": "never"}])).await;
    assert_eq!(class(&result), ErrorClass::WallTime);
    assert_eq!(world.journal::<f64>("patient", "SELECT cost_cents FROM invocations"), [25.0]);
}
