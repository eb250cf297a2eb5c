//! `kill -9` for a server that is calling, committing and approving, and for an install beside it.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::Path;
use neuron_host::{Answer, ErrorClass, Host};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::watch;

use super::ledger::{self, WRITER};
use super::server::{self, Approver, SERVE, text_at};
use super::{NO_RATES, scaled, seeded};
use crate::harness::World;

/// Each loop below runs until the server is gone, and gives what it was told had happened.
async fn call(client: &Approver, busy: &watch::Sender<bool>) -> Vec<String> {
    let mut invocations = Vec::new();
    while let Some(reply) = client.steps("plain", json!([])).await {
        assert_eq!(reply["ok"], true, "{reply}");
        invocations.push(text_at(&reply, "/invocation_id"));
        busy.send_replace(true);
    }
    invocations
}

async fn commit(client: &Approver, round: u64) -> (Vec<String>, Vec<String>) {
    let (mut invocations, mut stamps) = (Vec::new(), Vec::new());
    loop {
        let stamp = format!("{round}-{}", stamps.len());
        let Some(reply) = client.steps("writer", ledger::stamping(&stamp)).await else {
            return (invocations, stamps);
        };
        assert_eq!(reply["ok"], true, "{reply}");
        invocations.push(text_at(&reply, "/invocation_id"));
        stamps.push(stamp);
    }
}

/// Gives the proposals, and the stamps whose request and write were both approved.
async fn approve(client: &Approver, round: u64, witness: &str) -> (Vec<String>, Vec<String>) {
    let (mut proposals, mut stamps) = (Vec::new(), Vec::new());
    loop {
        let stamp = format!("{round}-{}", stamps.len());
        let steps = json!([
            { "op": "http", "url": format!("http://{witness}/{stamp}") },
            { "op": "append", "path": "~/notes/approved", "text": format!("{stamp}\n") },
        ]);
        let mut reply = client.steps("asker", steps).await;
        for _ in ["run", "commit"] {
            let Some(asked) = reply else { return (proposals, stamps) };
            let proposal = text_at(&asked, "/proposal/id");
            reply = client.approve(&proposal).await;
            proposals.push(proposal);
        }
        let Some(reply) = reply else { return (proposals, stamps) };
        assert_eq!(reply["ok"], true, "{reply}");
        stamps.push(stamp);
    }
}

/// Installs one version after another until `stop`. Gives the number of the one that it killed.
async fn install(world: &World, name: &str, mut stop: watch::Receiver<bool>) -> u64 {
    for number in 0.. {
        ledger::write_version(world, name, number);
        let mut command = tokio::process::Command::from(world.command(&["install", "source"]));
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        tokio::select! {
            status = child.wait() => assert!(status.unwrap().success()),
            _ = stop.changed() => {
                child.kill().await.unwrap();
                return number;
            }
        }
    }
    unreachable!()
}

/// A server that notes each request, since nothing can take one back.
async fn witness() -> (String, Arc<Mutex<Vec<String>>>) {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let noted = seen.clone();
    let note = async move |Path(stamp): Path<String>| noted.lock().push(stamp);
    let routes = axum::Router::new().route("/{stamp}", axum::routing::get(note));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move { axum::serve(listener, routes).await });
    (address, seen)
}

/// Only the last can still be open.
async fn approve_again(host: &Host, proposals: &[String]) {
    for (index, proposal) in proposals.iter().enumerate() {
        match host.answer(proposal, "owner", Answer::Once, "test").await {
            Err(error) => assert_eq!(error.class, ErrorClass::Approval, "{error}"),
            Ok(_) => assert_eq!(index + 1, proposals.len(), "a spent approval was taken"),
        }
    }
    // The sender's allowance of pending proposals must last through every round.
    for open in host.operator("test").pending(None).await.unwrap() {
        host.answer(&open.id, "owner", Answer::Reject, "test").await.unwrap();
    }
}

#[tokio::test]
async fn a_kill_loses_no_returned_call_repeats_no_approval_and_halves_nothing() {
    let (world, mut rng) = (World::new(), seeded(0));
    let (witness, requests) = witness().await;
    world.policy(NO_RATES);
    world.write("home/notes/approved", "");
    world.probe("plain", "").await;
    world.probe("writer", WRITER).await;
    world.probe("asker", &format!("capabilities: ['http:{witness}', 'fs-write:~/notes']")).await;
    let token = server::token(&world);
    let (mut returned, mut answered) = (0, 0);

    for round in 0..scaled(4) {
        let (mut child, client) = server::start(world.command(SERVE), &token).await;
        let ((busy, mut is_busy), (stop, stopped)) = (watch::channel(false), watch::channel(false));
        let name = format!("round-{round}");
        let kill = async {
            is_busy.changed().await.unwrap();
            tokio::time::sleep(Duration::from_millis(rng.u64(..250))).await;
            stop.send_replace(true);
            child.kill().await.unwrap();
        };
        let (calls, (commits, stamps), (proposals, approved), killed_version, ()) = tokio::join!(
            call(&client, &busy),
            commit(&client, round),
            approve(&client, round, &witness),
            install(&world, &name, stopped),
            kill,
        );

        let host = server::restarted(&world);
        let committed = ledger::stamps(&world, &host).await;
        assert!(stamps.iter().all(|stamp| committed.contains(stamp)));
        ledger::assert_journalled(&world, "plain", &calls);
        ledger::assert_journalled(&world, "writer", &commits);

        approve_again(&host, &proposals).await;
        let written = ledger::distinct_lines(&world, "home/notes/approved");
        assert!(approved.iter().all(|stamp| written.contains(stamp)));
        let mut sent = std::mem::take(&mut *requests.lock());
        sent.sort();
        assert!(sent.is_sorted_by(|a, b| a < b), "an approved call ran twice: {sent:?}");
        assert!(approved.iter().all(|stamp| sent.contains(stamp)));

        let version = ledger::installed_version(&host, &name).await;
        assert!([Some(killed_version), killed_version.checked_sub(1)].contains(&version));
        returned += calls.len() + commits.len();
        answered += proposals.len();
    }
    let host = server::restarted(&world);
    assert!(host.registry().verify_all().unwrap().iter().all(|status| status.problem.is_none()));
    ledger::assert_audit_verifies(&host);
    println!("{} rounds, {returned} returned calls, {answered} proposals", scaled(4));
}
