//! A commit that another process does not finish holds up nothing but commits, and those only
//! until their deadline.

use std::time::Duration;

use neuron_host::{ErrorClass, Role, Stop, run_until};
use serde_json::json;

use super::{install_writer, steps, write};
use crate::harness::{World, class, value};

#[tokio::test]
async fn a_stuck_commit_holds_up_no_other_work_and_no_writer_past_its_deadline() {
    let world = World::new();
    world.probe("counter", "capabilities: [kv]\nquotas: { wall_time_s: 0.5 }").await;
    let agent = world.token("ada", Role::Agent).await;
    let held = world.hold_ledger();
    world.write("workspace/state/file-changes/pending/plan.json", "");

    let count =
        || steps(&agent, "counter", ".", json!([{ "op": "kv_set", "key": "n", "value": 1 }]));
    for late in futures_util::future::join_all((0..100).map(|_| count())).await {
        assert_eq!(class(&late), ErrorClass::WallTime);
    }
    let read = steps(&agent, "counter", ".", json!([{ "op": "kv_get", "key": "n" }])).await;
    assert_eq!(value(read), json!([null]));
    let timeouts = "SELECT count(*) FROM invocations WHERE outcome = 'timeout'";
    assert_eq!(world.journal::<i64>("counter", timeouts), [100]);

    let token = agent.actor().token.clone().unwrap();
    let decide = r#"{"tool": "read", "args": {"filePath": "a"}}"#;
    let commands: [&[&str]; _] = [
        &["list"],
        &["invoke", "counter"],
        &["approvals", "list"],
        &["policy", "decide", "--request", decide],
        &["token", "revoke", &token],
        &["state", "counter", "quarantined", "--reason", "a test"],
    ];
    for command in commands {
        assert_eq!(world.json(command).0, 0, "{command:?}");
    }
    drop(held);
}

#[tokio::test]
async fn a_stop_ends_the_wait_for_a_commit_and_nothing_is_written() {
    let world = World::new();
    install_writer(&world).await;
    let (stop, held) = (Stop::default(), world.hold_ledger());
    let agent = world.token("ada", Role::Agent).await.stopped_by(stop.clone());
    let request = async {
        tokio::time::sleep(Duration::from_millis(200)).await;
        stop.request();
    };
    let (result, ()) = tokio::join!(write(&agent, "a", "text"), request);
    drop(held);
    assert_eq!(class(&result), ErrorClass::Cancelled);
    assert_eq!(world.read("workspace/files/a"), None);
}

#[tokio::test(flavor = "multi_thread")]
async fn run_until_stops_a_guest_but_awaits_a_commit_that_has_begun() {
    let world = World::new();
    install_writer(&world).await;
    let spin = world.host().invoke("writer", json!({ "steps": [{ "op": "spin" }] }));
    assert!(run_until(tokio::time::sleep(Duration::from_millis(50)), spin).await.is_err());

    let (path, held) = (world.path("workspace/files/a"), world.hold_commits("writer"));
    let input = json!({ "root": path, "steps": [{ "op": "write", "path": path, "text": "x" }] });
    let commit_has_begun = async {
        while !held.has_waiter() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        drop(held);
    };
    value(run_until(commit_has_begun, world.host().invoke("writer", input)).await.unwrap());
    assert_eq!(world.read("workspace/files/a").unwrap(), "x");
}

/// The runtime has one thread, which a wait for the journal would take from the test.
#[tokio::test]
async fn a_cancelled_call_waits_for_a_locked_journal_on_another_thread() {
    let world = World::new();
    let gate = super::Gate::new(&world, world.host(), "").await;
    let stop = Stop::default();
    let call = gate.enter(&world.operator().stopped_by(stop.clone()));
    gate.await_arrivals(1).await;
    let held = world.hold_commits("waiter");
    stop.request();
    tokio::time::sleep(Duration::from_millis(100)).await;
    assert!(!call.is_finished());
    drop(held);
    assert_eq!(class(&call.await.unwrap()), ErrorClass::Cancelled);
    assert_eq!(
        world.journal::<String>("waiter", "SELECT error_class FROM invocations"),
        ["cancelled"]
    );
}
