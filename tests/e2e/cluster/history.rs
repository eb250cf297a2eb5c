//! Journals, kv and recordings are the same from every node.

use std::time::Duration;

use neuron_artifacts::link::Link;
use neuron_host::journal::Filter;
use neuron_host::policy::Reversibility;
use neuron_host::{CallOptions, CallResult, ErrorClass, Tool};
use serde_json::{Value, json};

use crate::harness::{World, class, value};

const WRITER: &str = "capabilities: [kv, 'fs-read:.', 'fs-write:.']";

fn get() -> Value {
    json!([{ "op": "kv_get", "key": "k" }])
}

fn set(value: i32) -> Value {
    json!({ "op": "kv_set", "key": "k", "value": value })
}

fn write(world: &World) -> Value {
    json!({ "op": "write", "path": world.path("workspace/files/out"), "text": "x" })
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_is_found_counted_and_replayed_on_another_node() {
    let world = World::clustered();
    let other = world.another_node();
    world.probe("keeper", WRITER).await;
    value(world.steps("keeper", json!([set(1)])).await);
    let options = CallOptions { record: true, ..CallOptions::default() };
    let call = world.host().invoke_with("keeper", json!({ "steps": get() }), options).await;

    let row = other.operator().invocation(&call.invocation_id).await.unwrap();
    assert_eq!(row.entry.node, Some(world.host().workspace().node_id().unwrap()));
    assert_eq!(other.json(&["list"]).1[0]["calls"], 2);
    value(other.steps("keeper", json!([set(2)])).await);
    let (status, replay) = other.json(&["replay", &call.invocation_id]);
    assert_eq!(status, 0, "{replay}");
    let test = other.operator().replay_as_test(&call.invocation_id).await.unwrap();
    assert!(test.contains("kv_get"), "{test}");
    assert_eq!(value(world.steps("keeper", get()).await), json!([2]));

    assert_eq!(other.json(&["remove", "keeper"]).0, 0);
    other.probe("keeper", WRITER).await;
    assert_eq!(world.json(&["list"]).1[0]["calls"], 0);
    assert_eq!(value(other.steps("keeper", get()).await), json!([null]));
    assert!(world.operator().invocation(&call.invocation_id).await.is_err());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_that_another_node_changed_is_a_conflict_and_no_file_is_written() {
    let world = World::clustered();
    let other = world.another_node();
    for (node, peer) in [(&world, Some(other.host().clone())), (&other, None)] {
        let overtake = Tool::new("overtake", move |_| {
            let peer = peer.clone().unwrap();
            async move { Ok(value(peer.invoke("keeper", json!({ "steps": [set(2)] })).await)) }
        });
        node.host().register_tool(overtake.reversibility(Reversibility::Reversible)).unwrap();
    }
    world.probe("keeper", &format!("{WRITER}\nmay_call: [overtake]")).await;
    let overtake = json!({ "op": "call", "name": "overtake", "input": {} });
    let stale = world.steps("keeper", json!([get()[0], overtake, set(1), write(&world)])).await;
    assert_eq!(value(world.steps("keeper", get()).await), json!([2]));
    assert_eq!(class(&stale), ErrorClass::Conflict);
    assert!(!world.path("workspace/files/out").exists());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_that_cannot_be_journalled_fails_and_changes_nothing() {
    let world = World::clustered();
    world.probe("keeper", WRITER).await;
    world.execute("ALTER TABLE invocations ADD CONSTRAINT closed CHECK (false)");
    for steps in [json!([]), json!([set(1), write(&world)])] {
        let error = world.steps("keeper", steps).await.error.unwrap();
        assert!(error.message.contains("cannot be journalled"), "{error}");
    }
    assert_eq!((world.path("workspace/files/out").exists(), world.execute("TABLE kv")), (false, 0));
}

async fn until(is_so: impl Fn() -> bool) {
    while !is_so() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// Makes a kv commit wait for a lock inside its `COMMIT`, and refuses to say what became of one
/// for as long as the table `outage` has a row.
const TRAPS: [&str; 4] = [
    "CREATE TABLE outage ()",
    "CREATE FUNCTION trap() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
         IF NEW.is_applied THEN PERFORM pg_advisory_xact_lock(1);
         ELSIF EXISTS (TABLE outage) THEN RAISE cannot_connect_now;
         END IF;
         RETURN NEW;
     END $$",
    "CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON kv_commits INITIALLY DEFERRED
     FOR EACH ROW EXECUTE FUNCTION trap()",
    "CREATE TRIGGER at_question BEFORE INSERT ON kv_commits
     FOR EACH ROW WHEN (NOT NEW.is_applied) EXECUTE FUNCTION trap()",
];

/// Cuts the node's connections while the database works on the call's `COMMIT`.
async fn cut_in_commit(
    direct: &World,
    link: &Link,
    stands: bool,
    call: impl Future<Output = CallResult>,
) -> CallResult {
    const WAITING: &str =
        "FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'";
    let held = direct.hold_in_database("SELECT pg_advisory_xact_lock(1)");
    let cut = async {
        until(|| direct.execute(&format!("SELECT {WAITING}")) > 0).await;
        link.cut();
        if !stands {
            direct.execute(&format!("SELECT pg_terminate_backend(pid, 5000) {WAITING}"));
        }
        drop(held);
    };
    tokio::join!(call, cut).0
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commit_whose_answer_is_lost_ends_as_the_database_decided() {
    let direct = World::clustered();
    let link = Link::to(direct.store_url().unwrap());
    let world = World::on_store(link.url());
    world.probe("keeper", WRITER).await;
    for trap in TRAPS {
        direct.execute(trap);
    }
    let mut stored = json!([null]);
    // Whether the commit stands, whether the node can find that out at once, and whether it has files.
    let cases = [
        (true, true, true),
        (false, true, true),
        (true, false, true),
        (false, false, true),
        (true, false, false),
    ];
    for (number, (stands, is_reachable, has_files)) in (0..).zip(cases) {
        if !is_reachable {
            direct.execute("INSERT INTO outage DEFAULT VALUES");
        }
        let steps =
            if has_files { json!([set(number), write(&world)]) } else { json!([set(number)]) };
        let result = cut_in_commit(&direct, &link, stands, world.steps("keeper", steps)).await;
        assert_eq!(result.ok, stands && is_reachable, "case {number}: {result:?}");
        if !is_reachable {
            assert!(result.error.unwrap().message.contains("not known yet"));
            // Neither this process nor a new one may guess.
            world.host().upkeep().await;
            assert_eq!(world.json(&["list"]).0, 0);
            assert_eq!(world.path("workspace/files/out").exists(), has_files);
            direct.execute("DELETE FROM outage");
            world.host().upkeep().await;
        }
        let row = world.operator().journal("keeper", Filter::default()).await.unwrap().remove(0);
        assert_eq!(row.outcome == "success", stands, "case {number}: {row:?}");
        stored = if stands { json!([number]) } else { stored };
        assert_eq!(value(world.steps("keeper", get()).await), stored);
        assert_eq!(
            std::fs::remove_file(world.path("workspace/files/out")).is_ok(),
            stands && has_files
        );
    }
}
