//! What operators and clients send, and what the host recorded.

use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use neuron_core::ForbiddenPaths;
use neuron_host::policy::{Facts, Policy, ToolDecision, ToolRequest};
use neuron_host::{CallOptions, Result};
use neuron_sandbox::Tape;
use reqwest::header::HeaderValue;
use serde_json::json;

use super::{fuzz, mutant};
use crate::faults::{NO_RATES, scaled, seeded};
use crate::harness::World;
use crate::http::rig::{Served, send};

const POLICIES: [&str; 2] = [
    r#"autonomy: full
default_effect: allow
green: ["fs-read:~/logs", "http:*.example.com:443"]
forbidden: ["~/private"]
rates: { sender_per_minute: 60, tool_per_minute: 30, per_trace: 10 }
budget: { soft_eur: 2, hard_eur: 5.5, hourly_eur: 2 }
quota_ceilings: { wall_time_s: 6, cpu_time_s: 6, ram_mb: 64, max_write_mb: 1 }
"#,
    r#"mode: dry_run
rules:
  - { id: no-push, match: { command: { program: git, args_all_of: [push, --force] } }, effect: ask }
  - { id: no-env, match: { tool: "{read,edit}*", args: { "*Path": ["**/.env", "~/a/[0-9]?"] } }, effect: deny }
  - { id: look, match: { provenance: trusted, command: { program: ls } }, effect: allow }
"#,
];

const REQUESTS: [&str; 3] = [
    r#"{"tool": "bash", "args": {"command": "git push -f 2>&1 | tee ../log", "cwd": "/srv/a"}}"#,
    r#"{"tool": "read", "args": {"filePath": "~/a/../.env", "offset": 10}, "provenance": "trusted"}"#,
    r#"{"tool": "edit", "args": {"edits": [{"filePath": "a/b"}, [1, null]]}, "session_ref": "s1"}"#,
];

/// Touches no disk, so a mutant's paths are only ever text.
fn resolve(path: &str) -> Result<PathBuf> {
    Ok(Path::new("/workspace/files").join(path.replacen('~', "/home/user", 1)))
}

fn decide(policy: &Policy, request: &ToolRequest) -> ToolDecision {
    let forbidden = ForbiddenPaths::new("/home/user", [], policy.forbidden().iter().cloned());
    let facts = Facts::new(Timestamp::UNIX_EPOCH, &forbidden, &resolve);
    let decision = policy.decide_tool("owner", request, &facts);
    assert_eq!(policy.explain_tool("owner", request, &facts).decision, decision);
    decision
}

#[test]
fn no_policy_opens_a_credential_folder() {
    let requests = REQUESTS.map(|request| ToolRequest::parse(request.as_bytes()).unwrap());
    let key = ToolRequest::new("read", json!({ "filePath": "/home/user/.ssh/key" }));
    fuzz(400, &POLICIES, |bytes| {
        let Ok(policy) = Policy::parse(bytes, &resolve) else { return false };
        serde_json::to_string(&policy.overview(&[])).unwrap();
        requests.iter().for_each(|request| drop(decide(&policy, request)));
        assert!(decide(&policy, &key).blocks());
        true
    });
}

#[test]
fn mutated_tool_requests_are_judged_or_refused() {
    let policy = Policy::parse(POLICIES[1].as_bytes(), &resolve).unwrap();
    fuzz(1000, &REQUESTS, |bytes| {
        ToolRequest::parse(bytes).map(|request| decide(&policy, &request)).is_ok()
    });
}

#[tokio::test]
async fn tapes_are_refused_or_replayed() {
    let world = World::embedded();
    world.policy("autonomy: full");
    world.write("home/notes/a", "0123456789");
    let extra = "capabilities: ['fs-read:~/notes', 'fs-write:~/notes', kv]\nmay_call: [taped]";
    world.probe("taped", extra).await;
    let seeks = json!([{ "seek": 2 }, { "read": 3 }, { "seek_end": -1 }, { "read": 9 }]);
    let steps = json!([
        { "op": "open", "path": "~/notes/a", "mode": ["read"], "then": seeks },
        { "op": "stat", "path": "~/notes/a" }, { "op": "walk", "path": "~/notes" },
        { "op": "write", "path": "~/notes/b", "text": "b" }, { "op": "kv_get", "key": "k" },
        { "op": "call", "name": "taped" }, { "op": "sleep", "ms": 1 }, { "op": "clock" },
        { "op": "random" }, { "op": "quota" },
    ]);
    let options = CallOptions { record: true, ..CallOptions::default() };
    let recorded = world.host().invoke_with("taped", json!({ "steps": steps }), options).await;
    assert!(recorded.ok, "{recorded:?}");
    let id = &recorded.invocation_id;
    let path = world.path(&format!("workspace/state/recordings/{id}.tape"));

    let mut readable = Vec::new();
    fuzz(400, &[fs::read(&path).unwrap()], |bytes| {
        let Ok(tape) = Tape::from_bytes(bytes) else { return false };
        drop((tape.files_read(), tape.directories(), tape.kv_read()));
        readable.push(bytes.to_vec());
        true
    });
    let mut replayed = 0;
    for bytes in readable.iter().take(scaled(15) as usize) {
        fs::write(&path, bytes).unwrap();
        replayed += u64::from(world.operator().replay(id, None).await.is_ok());
    }
    assert!(replayed > 1);
}

#[tokio::test]
async fn a_traceparent_names_the_trace_only_if_it_is_well_formed() {
    let world = World::new();
    world.policy(NO_RATES);
    world.probe("probe", "").await;
    let served = Served::start(&world).await;
    let (agent, mut rng) = (served.agent("ada").await, seeded(0));
    let corpus = [
        "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01",
        "01-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01-later",
    ];
    let grammar = "^(?!ff|00-.{52}-)[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}(-[\t -~]*)?$";
    let grammar = jsonschema::validator_for(&json!({ "pattern": grammar })).unwrap();
    for _ in 0..scaled(100) {
        let mut bytes = mutant(&mut rng, &corpus);
        bytes.truncate(1024);
        let Ok(header) = HeaderValue::from_bytes(&bytes) else { continue };
        let reply = send(agent.probe("", json!([])).header("traceparent", header)).await;
        let sent = String::from_utf8_lossy(bytes.trim_ascii());
        let is_named = sent.contains(reply.at("/trace_id"));
        assert_eq!((reply.status, is_named), (200, grammar.is_valid(&json!(sent))), "{sent:?}");
    }
}
