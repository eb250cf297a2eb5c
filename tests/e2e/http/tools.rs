//! The routes for a runtime's other tools.

use neuron_host::AuditFilter;
use reqwest::Method;
use serde_json::json;

use super::rig::{Client, Reply, Served, last_reply, send};
use crate::harness::World;

const DECIDE: &str = "/policy/decide";

#[track_caller]
pub fn assert_fails_closed(reply: &Reply, reason: &str) {
    let verdict = json!([
        reply.status,
        reply.body["effect"],
        reply.body["enforced"],
        reply.body["fail_closed"]
    ]);
    assert_eq!(verdict, json!([200, "deny", true, true]), "{reply:?}");
    assert!(reply.at("/reason").contains(reason), "{reply:?}");
}

#[tokio::test]
async fn the_policy_decides_for_the_tokens_sender() {
    let world = World::new();
    world.policy("rules: [{ id: listing, match: { command: { program: ls } }, effect: allow }]");
    let served = Served::start(&world).await;
    let agent = served.agent("ada").await;
    let bash =
        |command| json!({ "tool": "bash", "args": { "command": command }, "session_ref": "s" });
    let allowed = agent.post(DECIDE, bash("ls")).await;
    assert_eq!((allowed.at("/effect"), allowed.at("/matched_rule")), ("allow", "listing"));
    assert_eq!(agent.post(DECIDE, bash("make")).await.at("/effect"), "ask");
    let denied = agent.post(DECIDE, bash("neuron approvals approve 1")).await;
    assert_eq!((denied.at("/effect"), &denied.body["fail_closed"]), ("deny", &json!(false)));
    let mut claimed = bash("ls");
    claimed["sender"] = "owner".into();
    assert_eq!(agent.post(DECIDE, claimed).await.at("/effect"), "deny");
}

#[tokio::test]
async fn every_failure_is_an_enforced_denial_with_status_200() {
    let world = World::new();
    world.policy("mode: dry_run\ndefault_effect: allow");
    let served = Served::start(&world).await;
    let agent = served.agent("ada").await;
    let request =
        |client: &Client| client.request(Method::POST, DECIDE).body(r#"{"tool": "todo"}"#);
    assert_eq!(send(request(&agent)).await.at("/effect"), "allow");
    for (request, reason) in [
        (request(&Client::new(served.address, "")), "no bearer token"),
        (request(&Client::new(served.address, "nht_unknown")), "unknown or revoked"),
        (request(&agent).header("host", "other.example"), "other.example"),
        (request(&agent).header("origin", "https://other.example"), "other.example"),
        (request(&agent).header("content-encoding", "gzip"), "compressed"),
        (request(&agent).body("{"), "cannot read"),
        (request(&agent).body(""), "cannot read"),
        (request(&agent).body(vec![b' '; 17 << 20]), "larger than 16 MiB"),
        (agent.request(Method::POST, "//policy/decide/"), "no route"),
    ] {
        assert_fails_closed(&send(request).await, reason);
    }
    for (rest, reason) in [
        ("content-length: 99999999\r\n\r\n", "larger than"),
        ("content-length: 9\r\n\r\n{", "no decision was reached"),
    ] {
        let (status, body) = last_reply(agent.begin(DECIDE, rest).await).await;
        assert_fails_closed(
            &Reply { status, body, headers: Default::default(), text: String::new() },
            reason,
        );
    }
}

#[tokio::test]
async fn an_event_is_audited_without_its_arguments_or_result() {
    let world = World::new();
    let served = Served::start(&world).await;
    let event = json!({
        "phase": "after", "tool": "bash", "session_ref": "s1", "decision": null, "error": "private",
        "args_preview": { "command": "private" }, "result_preview": "private", "client_ts": "2027-01-01T00:00:00Z",
    });
    assert_eq!(served.agent("ada").await.post("/workstation/tool-event", event).await.status, 202);
    let filter = AuditFilter { event: Some("tool.event".to_owned()), ..AuditFilter::default() };
    let entries = json!(world.operator().audit_entries(&filter).await.unwrap());
    assert_eq!(entries[0]["sender"], "ada");
    assert_eq!(
        entries[0]["detail"],
        json!({ "phase": "after", "tool": "bash", "decision": null, "failed": true })
    );
    assert!(!entries.to_string().contains("private"));
}
