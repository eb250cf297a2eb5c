//! A call from install to journal.

use neuron_artifacts::{ECHO, LOG_PARSER, LOG_TRIAGE};
use neuron_host::{CallOptions, ErrorClass, Json, Outcome};
use serde_json::json;

use crate::harness::{World, class, value};

#[tokio::test]
async fn echo_returns_its_input_exactly_and_journals_only_a_hash_of_it() {
    let world = World::new();
    world.host().install(ECHO.dir()).await.unwrap();
    let text = r#"{"z":123456789012345678901234567890,"a":"a private word"}"#;
    let result = world.host().invoke("echo", Json::parse(text).unwrap()).await;
    assert_eq!(result.value.as_ref().unwrap().text(), text);
    assert!(result.usage.fuel > 0);
    assert_eq!(
        world.journal::<String>(
            "echo",
            "SELECT invocation_id FROM invocations WHERE outcome = 'success'"
        ),
        [result.invocation_id]
    );
    if world.store_url().is_some() {
        return assert_eq!(
            world.execute("SELECT FROM invocations AS call WHERE call::text LIKE '%private%'"),
            0
        );
    }
    for entry in std::fs::read_dir(world.path("workspace/neurons/echo")).unwrap() {
        // In a child, since closing a live database here would drop this process's locks on it.
        let found = std::process::Command::new("grep")
            .args(["-rq", "a private word"])
            .arg(entry.unwrap().path())
            .status();
        assert_eq!(found.unwrap().code(), Some(1));
    }
}

#[tokio::test]
async fn a_read_outside_the_green_zone_waits_for_a_yes() {
    let world = World::new();
    world.host().install(LOG_PARSER.dir()).await.unwrap();
    let line = json!({"ts": "2026-01-01T00:00:00Z", "level": "ERROR", "service": "db"});
    let log = world.write("home/logs/a.jsonl", format!("{line}\n"));
    let input = json!({"path": "~/logs/a.jsonl"});

    let asked = world.host().invoke("log-parser", input.clone()).await;
    assert_eq!(asked.outcome, Outcome::ApprovalRequired);
    assert!(asked.proposal.unwrap().hint.contains(&format!("fs-read:{}", log.display())));
    assert!(world.journal::<String>("log-parser", "SELECT outcome FROM invocations").is_empty());

    let allowed = CallOptions { allow: vec!["fs-read:~/logs".into()], ..CallOptions::default() };
    assert_eq!(
        value(world.host().invoke_with("log-parser", input, allowed).await),
        json!({"by_service": {"db": [line]}})
    );
}

#[tokio::test]
async fn a_callee_runs_in_its_callers_trace_and_both_journals_say_so() {
    let world = World::new();
    world.host().install(LOG_PARSER.dir()).await.unwrap();
    world.host().install(LOG_TRIAGE.dir()).await.unwrap();
    let log = world.write(
        "workspace/files/a.jsonl",
        "{\"ts\": \"2026-01-01T00:00:00Z\", \"level\": \"WARN\", \"service\": \"db\"}\n",
    );
    let options = CallOptions { trace: Some("t-1".into()), ..CallOptions::default() };
    value(world.host().invoke_with("log-triage", json!({"path": log}), options).await);
    let edges = "SELECT trace_id || ' ' || direction || ' ' || peer_name FROM co_activations";
    assert_eq!(world.journal::<String>("log-triage", edges), ["t-1 calls log-parser"]);
    assert_eq!(world.journal::<String>("log-parser", edges), ["t-1 called_by log-triage"]);
}

#[tokio::test]
async fn bad_requests_name_their_cause() {
    let world = World::new();
    world.host().install(LOG_PARSER.dir()).await.unwrap();
    for (name, input, expected, cause) in [
        ("log-parsr", json!({}), ErrorClass::NotFound, "log-parsr"),
        ("log-parser", json!([1]), ErrorClass::InputSchema, "must be a JSON object"),
        ("log-parser", json!({"path": 1}), ErrorClass::InputSchema, "`/path`"),
        ("log-parser", json!({"path": "/etc/passwd"}), ErrorClass::Forbidden, "/etc"),
    ] {
        let result = world.host().invoke(name, input).await;
        assert_eq!(class(&result), expected);
        assert!(result.error.as_ref().unwrap().message.contains(cause), "{result:?}");
    }
}
