//! What an approval covers, from the ask to the commit.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use neuron_host::{Answer, Autonomy, CallOptions, CallResult, Clock, ErrorClass, Host, Outcome};
use neuron_host::{ProposalStatus, Seen};
use serde_json::json;

use crate::harness::{World, class, probe_bundle, proposal_id, value};

async fn approve(host: &Host, id: &str) -> CallResult {
    host.answer(id, "owner", Answer::Once, "test")
        .await
        .map_or_else(CallResult::from, Option::unwrap)
}

async fn reader(world: &World) {
    world.write("home/notes/a", "a");
    world.probe("reader", "capabilities: ['fs-read:$root']").await;
}

async fn read(world: &World) -> CallResult {
    world
        .host()
        .invoke(
            "reader",
            json!({"root": "~/notes", "steps": [{"op": "read", "path": "~/notes/a"}]}),
        )
        .await
}

async fn write(world: &World, text: &str) -> CallResult {
    world.steps("writer", json!([{"op": "write", "path": "~/notes/a", "text": text}, {"op": "log", "message": "done"}, {"op": "random"}])).await
}

#[tokio::test]
async fn an_approval_runs_its_call_once_in_any_host() {
    let world = World::new();
    reader(&world).await;
    let id = proposal_id(read(&world).await);
    let other = Host::open(world.options()).unwrap();
    assert!(other.answer(&id, "mallory", Answer::Once, "test").await.is_err());
    assert_eq!(value(approve(&other, &id).await), json!(["a"]));
    assert_eq!(class(&approve(world.host(), &id).await), ErrorClass::Approval);
    assert_eq!(world.journal::<i64>("reader", "SELECT count(*) FROM invocations"), [1]);
    assert_eq!(
        world.operator().progress(&id).await.unwrap().outcome.unwrap()["value"],
        json!(["a"])
    );
    assert_eq!(read(&world).await.outcome, Outcome::ApprovalRequired);
}

#[tokio::test]
async fn an_approval_of_what_has_changed_since_runs_nothing() {
    let clock = Clock::manual(Timestamp::now());
    let world = World::on(clock.clone());
    reader(&world).await;

    let before_upgrade = proposal_id(read(&world).await);
    world.probe("reader", "capabilities: ['fs-read:$root']\ntags: [new]").await;
    assert_eq!(class(&approve(world.host(), &before_upgrade).await), ErrorClass::Approval);

    let before_denial = proposal_id(read(&world).await);
    world.policy("forbidden: ['~/notes']");
    assert_eq!(class(&approve(world.host(), &before_denial).await), ErrorClass::Forbidden);
    world.policy("");

    let expired = proposal_id(read(&world).await);
    clock.advance(SignedDuration::from_mins(11));
    assert_eq!(class(&approve(world.host(), &expired).await), ErrorClass::Approval);

    let before_redirection = proposal_id(read(&world).await);
    std::fs::rename(world.path("home/notes"), world.path("home/elsewhere")).unwrap();
    std::os::unix::fs::symlink("elsewhere", world.path("home/notes")).unwrap();
    assert_eq!(class(&approve(world.host(), &before_redirection).await), ErrorClass::Approval);

    assert!(world.journal::<String>("reader", "SELECT outcome FROM invocations").is_empty());
}

#[tokio::test]
async fn a_batch_lasts_ten_minutes_and_a_standing_grant_one_version() {
    let clock = Clock::manual(Timestamp::now());
    let world = World::on(clock.clone());
    reader(&world).await;
    world
        .host()
        .answer(&proposal_id(read(&world).await), "owner", Answer::Batch, "test")
        .await
        .unwrap();
    assert!(read(&world).await.ok);
    clock.advance(SignedDuration::from_mins(11));
    world
        .host()
        .answer(&proposal_id(read(&world).await), "owner", Answer::Always, "test")
        .await
        .unwrap();
    clock.advance(SignedDuration::from_hours(100));
    assert!(read(&world).await.ok);
    world.probe("reader", "capabilities: ['fs-read:$root']\ntags: [new]").await;
    assert_eq!(read(&world).await.outcome, Outcome::ApprovalRequired);
}

#[tokio::test]
async fn a_write_is_approved_as_a_diff_and_committed_without_running_again() {
    let world = World::new();
    world.write("home/notes/a", "old secret\n");
    world.probe("writer", "capabilities: ['fs-write:~/notes']").await;
    let asked = write(&world, "new\n").await;
    let shown_to_agent = serde_json::to_string(&asked).unwrap();
    assert!(
        asked.value.is_none() && asked.logs.is_empty() && !shown_to_agent.contains("old secret"),
        "{shown_to_agent}"
    );
    let invocation = asked.invocation_id.clone();
    let id = proposal_id(asked);
    assert!(
        world
            .operator()
            .review(&id, None)
            .await
            .unwrap()
            .preview
            .to_string()
            .contains(r"-old secret\n+new")
    );
    assert_eq!(world.read("home/notes/a").unwrap(), "old secret\n");

    let committed = approve(&Host::open(world.options()).unwrap(), &id).await;
    assert_eq!(
        (committed.ok, &committed.invocation_id, committed.logs.len()),
        (true, &invocation, 1)
    );
    assert_eq!(world.read("home/notes/a").unwrap(), "new\n");
    assert_eq!(world.journal::<String>("writer", "SELECT outcome FROM invocations"), ["success"]);
    assert_eq!(world.journal::<String>("writer", "SELECT via FROM invocations"), ["approval"]);

    assert_eq!(
        world.host().undo(&invocation, "mallory").await.unwrap_err().class,
        ErrorClass::NotFound
    );
    world.host().undo(&invocation, "owner").await.unwrap();
    assert_eq!(world.read("home/notes/a").unwrap(), "old secret\n");
}

#[tokio::test]
async fn a_rejected_or_outdated_change_is_not_written() {
    let world = World::new();
    world.write("home/notes/a", "old");
    world.probe("writer", "capabilities: ['fs-write:~/notes']").await;
    assert!(
        world
            .host()
            .answer(&proposal_id(write(&world, "rejected").await), "owner", Answer::Reject, "test")
            .await
            .unwrap()
            .is_none()
    );
    let outdated = proposal_id(write(&world, "outdated").await);
    world.write("home/notes/a", "edited meanwhile");
    assert_eq!(class(&approve(world.host(), &outdated).await), ErrorClass::Conflict);
    assert_eq!(world.read("home/notes/a").unwrap(), "edited meanwhile");
    assert_eq!(
        world.journal::<String>(
            "writer",
            "SELECT error_class FROM invocations ORDER BY invocation_id"
        ),
        ["approval", "conflict"]
    );
}

#[tokio::test]
async fn allow_lifts_an_ask_but_no_deny_and_widens_no_manifest() {
    let world = World::new();
    reader(&world).await;
    world.write("home/.ssh/id", "key");
    world.probe("writer", "capabilities: ['fs-write:~/notes']").await;
    let allow = CallOptions {
        allow: vec!["fs-read:~".into(), "fs-write:~".into()],
        ..CallOptions::default()
    };
    for (root, path, expected) in [
        ("~/.ssh", "~/.ssh/id", ErrorClass::Forbidden),
        ("~", "~/.ssh/id", ErrorClass::Forbidden),
        ("~/other", "~/notes/a", ErrorClass::Capability),
    ] {
        let input = json!({"root": root, "steps": [{"op": "read", "path": path}]});
        assert_eq!(
            class(&world.host().invoke_with("reader", input, allow.clone()).await),
            expected,
            "{root}"
        );
    }
    let read_only = CallOptions { autonomy: Some(Autonomy::ReadOnly), ..allow };
    assert_eq!(
        class(&world.host().invoke_with("writer", json!({}), read_only).await),
        ErrorClass::Policy
    );
}

#[tokio::test]
async fn an_uninstalled_neuron_is_asked_about_twice_and_leaves_nothing_pending() {
    let world = World::new();
    world.write("home/notes/a", "a");
    let bundle = probe_bundle("draft", "capabilities: ['fs-read:~/notes', 'fs-write:~/notes', kv]");
    let input = || {
        json!({"steps": [{"op": "append", "path": "~/notes/a", "text": "b"}, {"op": "kv_set", "key": "k", "value": 1}]}).into()
    };

    let unanswered = world
        .operator()
        .run(bundle.clone(), input(), CallOptions::default(), async |_| None)
        .await
        .unwrap();
    assert_eq!(unanswered.outcome, Outcome::ApprovalRequired);
    assert_eq!(unanswered.proposal.unwrap().proposal.status, ProposalStatus::Rejected);
    assert!(world.operator().pending(None).await.unwrap().is_empty());

    let mut asks = 0;
    let yes = async |_: &_| {
        asks += 1;
        Some((Answer::Once, Default::default()))
    };
    value(world.operator().run(bundle, input(), CallOptions::default(), yes).await.unwrap());
    assert_eq!((asks, world.read("home/notes/a").unwrap().as_str()), (2, "ab"));
    assert!(world.host().registry().names().unwrap().is_empty());
}

#[tokio::test]
async fn an_agent_installs_only_an_inert_new_neuron_without_asking() {
    let world = World::new();
    let create = async |name, extra| {
        world.host().create(probe_bundle(name, extra), CallOptions::default()).await
    };
    assert!(create("inert", "").await.ok);
    assert_eq!(create("inert", "tags: [replaced]").await.outcome, Outcome::ApprovalRequired);

    let id = proposal_id(create("caller", "may_call: [wanted]").await);
    assert_eq!(class(&world.steps("caller", json!([])).await), ErrorClass::NotFound);
    // Nobody can read a component, so a plain yes does not do.
    assert_eq!(class(&approve(world.host(), &id).await), ErrorClass::Approval);
    let approved = world.operator().having_seen(Seen::UNSEEN).answer(&id, Answer::Once).await;
    assert_eq!(value(approved.unwrap().unwrap())["name"], "caller");
    assert_eq!(create("wanted", "").await.outcome, Outcome::ApprovalRequired);

    let read_only = CallOptions { autonomy: Some(Autonomy::ReadOnly), ..CallOptions::default() };
    assert_eq!(
        class(&world.host().create(probe_bundle("another", ""), read_only).await),
        ErrorClass::Policy
    );
}

#[tokio::test]
async fn a_run_keeps_its_approved_change_apart_from_an_installed_namesake() {
    let world = World::new();
    world.write("home/notes/a", "old");
    world.probe("writer", "").await;
    let bundle = probe_bundle("writer", "capabilities: ['fs-write:~/notes']");
    let input = json!({"steps": [{"op": "write", "path": "~/notes/a", "text": "new"}]});
    let yes = async |_: &_| Some((Answer::Once, Default::default()));
    value(world.operator().run(bundle, input.into(), CallOptions::default(), yes).await.unwrap());
    let outcomes = world.journal::<String>(".runs/writer", "SELECT outcome FROM invocations");
    assert_eq!(outcomes, ["success"]);
}

#[tokio::test]
async fn a_committed_change_is_a_success_even_if_its_row_was_pruned() {
    let world = World::new();
    world.write("home/notes/a", "old");
    world.probe("writer", "capabilities: ['fs-write:~/notes']").await;
    let id = proposal_id(write(&world, "new").await);
    assert_eq!(world.operator().prune_journal("writer", Timestamp::now()).await.unwrap(), 1);
    value(approve(world.host(), &id).await);
    assert_eq!(world.read("home/notes/a").unwrap(), "new");
}

#[tokio::test]
async fn a_staged_change_is_not_committed_after_an_upgrade() {
    let world = World::new();
    world.write("home/notes/a", "old");
    world.probe("writer", "capabilities: ['fs-write:~/notes']").await;
    let id = proposal_id(write(&world, "new").await);
    world.probe("writer", "capabilities: ['fs-write:~/notes']\ntags: [new]").await;
    assert_eq!(class(&approve(world.host(), &id).await), ErrorClass::Approval);
    assert_eq!(world.read("home/notes/a").unwrap(), "old");
}

#[tokio::test]
async fn an_approved_change_is_committed_and_reported_when_its_approver_goes_away() {
    let world = World::new();
    world.write("home/notes/a", "old");
    world.probe("writer", "capabilities: ['fs-write:~/notes']").await;
    let id = proposal_id(write(&world, "new").await);
    tokio::select! {
        biased;
        _ = approve(world.host(), &id) => panic!("an answer waits for the disk"),
        () = std::future::ready(()) => {}
    }
    let outcome = async {
        loop {
            match world.operator().progress(&id).await.unwrap().outcome {
                Some(outcome) => return outcome,
                None => tokio::time::sleep(Duration::from_millis(5)).await,
            }
        }
    };
    assert_eq!(tokio::time::timeout(Duration::from_secs(30), outcome).await.unwrap()["ok"], true);
    assert_eq!(world.read("home/notes/a").unwrap(), "new");
}
