//! An agent asks and follows; only its sender's approver sees the diff and decides.

use serde_json::json;

use super::rig::{Served, WRITER, append, send};
use crate::harness::World;

fn overwrite(path: &str) -> serde_json::Value {
    json!([{ "op": "write", "path": path, "text": "new\n" }])
}

#[tokio::test]
async fn an_approver_reviews_and_the_agent_gets_the_outcome() {
    let world = World::new();
    world.write("home/notes/a", "private\n");
    world.probe("probe", WRITER).await;
    let served = Served::start(&world).await;
    let (agent, approver, other) =
        (served.agent("ada").await, served.approver("ada").await, served.approver("bob").await);

    let asked = agent.steps(overwrite("~/notes/a")).await;
    assert_eq!((asked.status, asked.at("/outcome")), (202, "approval_required"));
    let id = asked.at("/proposal/id");
    let (path, review) = (format!("/v1/proposals/{id}"), format!("/v1/proposals/{id}/review"));
    let (listed, pending) = (agent.get("/v1/proposals").await, agent.get(&path).await);
    assert_eq!((listed.at("/0/id"), pending.at("/proposal/status")), (id, "pending"));
    assert!([&asked, &listed, &pending].iter().all(|reply| !reply.text.contains("private")));

    assert_eq!(agent.get(&review).await.refusal(), (403, "approval"));
    assert_eq!(agent.answer(id, "once").await.refusal(), (403, "approval"));
    assert_eq!(other.get("/v1/proposals").await.body, json!([]));
    assert_eq!(other.get(&path).await.refusal(), (404, "not_found"));
    assert_eq!(other.get(&review).await.refusal(), (404, "not_found"));
    assert_eq!(other.answer(id, "once").await.refusal(), (403, "approval"));
    assert_eq!(approver.answer(id, "yes").await.refusal(), (400, "usage"));
    assert!(approver.get(&review).await.at("/preview/changes/0/diff").contains("-private\n+new"));
    assert_eq!(world.read("home/notes/a").unwrap(), "private\n");

    let waiting = format!("{path}?wait_s=25");
    let (followed, decided) = tokio::join!(agent.get(&waiting), approver.answer(id, "once"));
    assert_eq!(
        (decided.at("/proposal/status"), decided.at("/outcome/outcome")),
        ("approved", "success")
    );
    assert_eq!(followed.body, decided.body);
    assert_eq!(world.read("home/notes/a").unwrap(), "new\n");
    assert_eq!(approver.answer(id, "once").await.refusal(), (403, "approval"));
}

#[tokio::test]
async fn a_rejection_changes_nothing() {
    let world = World::new();
    world.write("home/notes/a", "old");
    world.probe("probe", WRITER).await;
    let served = Served::start(&world).await;
    let asked = served.agent("ada").await.steps(append("~/notes/a", "x")).await;
    let decided = served.approver("ada").await.answer(asked.at("/proposal/id"), "reject").await;
    assert_eq!(
        (decided.at("/proposal/status"), &decided.body["outcome"]),
        ("rejected", &json!(null))
    );
    assert_eq!(world.read("home/notes/a").unwrap(), "old");
}

#[tokio::test]
async fn no_road_from_a_dry_run_shows_an_agent_a_file() {
    let world = World::new();
    world.write("home/notes/a", "private\n");
    world.probe("probe", WRITER).await;
    let served = Served::start(&world).await;
    let (agent, approver) = (served.agent("ada").await, served.approver("ada").await);
    let dry_run =
        |client: &super::rig::Client| client.probe("?dry_run=true", overwrite("~/notes/a"));
    let bare = json!({ "action": "modify", "path": world.path("home/notes/a"), "from": null, "old_size": null, "new_size": null, "diff": null });

    assert_eq!(send(dry_run(&agent)).await.body["changes"]["changes"], json!([bare]));
    // The approver's kept reply,
    assert!(send(dry_run(&approver).header("idempotency-key", "k")).await.text.contains("private"));
    assert_eq!(
        send(dry_run(&agent).header("idempotency-key", "k")).await.refusal(),
        (409, "conflict")
    );
    // and the outcome of a dry run that had to be approved.
    world.probe("probe", "capabilities: [\"fs-write:~/notes\", \"fs-read:~/other\"]").await;
    let asked = send(dry_run(&agent)).await;
    assert!(approver.answer(asked.at("/proposal/id"), "once").await.text.contains("private"));
    let followed = agent.get(&format!("/v1/proposals/{}", asked.at("/proposal/id"))).await;
    assert_eq!(followed.body["outcome"]["changes"]["changes"], json!([bare]));
    assert_eq!(world.read("home/notes/a").unwrap(), "private\n");
}

#[tokio::test]
async fn an_agents_undo_of_an_approved_change_is_a_proposal() {
    let world = World::new();
    world.write("home/notes/a", "private\n");
    world.probe("probe", WRITER).await;
    let served = Served::start(&world).await;
    let (agent, approver) = (served.agent("ada").await, served.approver("ada").await);
    let asked = agent.steps(overwrite("~/notes/a")).await;
    let done = approver.answer(asked.at("/proposal/id"), "once").await;

    let undo = format!("/v1/invocations/{}/undo", done.at("/outcome/invocation_id"));
    let asked = agent.post(&undo, json!({})).await;
    assert_eq!((asked.status, asked.at("/proposal/kind")), (202, "undo"));
    assert!(!asked.text.contains("private"));
    let id = asked.at("/proposal/id");
    let review = approver.get(&format!("/v1/proposals/{id}/review")).await;
    assert!(review.at("/preview/changes/0/diff").contains("-new\n+private"));
    assert_eq!(approver.answer(id, "always").await.refusal(), (400, "usage"));
    assert_eq!(world.read("home/notes/a").unwrap(), "new\n");

    let restored = &approver.answer(id, "once").await.body["outcome"]["value"]["restored"];
    assert_eq!(*restored, json!([world.path("home/notes/a")]));
    assert_eq!(world.read("home/notes/a").unwrap(), "private\n");
}

#[tokio::test]
async fn an_approver_allows_a_folder_and_ends_a_mark_and_an_agent_does_neither() {
    let world = World::new();
    world.write("home/notes/a", "private\n");
    world.probe("probe", "capabilities: ['fs-read:~/notes']").await;
    let served = Served::start(&world).await;
    let (agent, approver) = (served.agent("ada").await, served.approver("ada").await);
    let read = || agent.steps(json!([{ "op": "read", "path": "~/notes/a" }]));
    let asked = read().await;
    assert_eq!(approver.answer(asked.at("/proposal/id"), "session_read_all").await.status, 200);
    assert_eq!(read().await.status, 200);

    assert!(approver.get("/v1/marks").await.at("/0/sources/0/effect").ends_with("home/notes"));
    assert_eq!(agent.post("/v1/marks/forget", json!({})).await.refusal(), (403, "approval"));
    assert_eq!(approver.post("/v1/marks/forget", json!({})).await.body, json!({ "ended": true }));
    assert_eq!(approver.get("/v1/marks").await.body, json!([]));
}
