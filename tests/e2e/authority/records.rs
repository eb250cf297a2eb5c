//! After `kill -9`, the journal, the audit log and a proposal's outcome agree with the files.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use neuron_host::{AuditFilter, journal::Filter};
use serde_json::{Value, json};

use crate::harness::{World, proposal_id};

const ROUNDS: u64 = 6;
const FILES: usize = 200;

/// Kills the command at a point in its transaction that differs from round to round.
fn kill_during_its_change(world: &World, arguments: &[&str], round: u64) {
    let stage = if round.is_multiple_of(2) { "pending/committed.json" } else { "pending" };
    let stage = world.path("workspace/state/file-changes").join(stage);
    let mut child =
        world.command(arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while child.try_wait().unwrap().is_none() && !stage.exists() {}
    std::thread::sleep(Duration::from_micros(round / 2 * 500));
    child.kill().unwrap();
    child.wait().unwrap();
}

/// An input that fills a new directory.
fn filling(world: &World, dir: &str) -> Value {
    let dir = world.path(dir);
    fs::create_dir_all(&dir).unwrap();
    json!({ "root": dir, "steps": [{ "op": "write_files", "dir": dir, "count": FILES, "bytes": 1 }] })
}

/// Whether the directory is filled, once a new process has recovered. It is never half filled.
fn is_filled(world: &World, dir: &str) -> bool {
    assert_eq!(world.json(&["list"]).0, 0);
    let files = fs::read_dir(world.path(dir)).unwrap().count();
    assert!(files == 0 || files == FILES, "{files} files");
    files == FILES
}

async fn latest_outcome(world: &World) -> String {
    world.operator().journal("writer", Filter::default()).await.unwrap().remove(0).outcome
}

#[tokio::test]
async fn a_killed_commit_is_journalled_as_what_became_of_its_files() {
    let world = World::new();
    super::install_writer(&world).await;
    for round in 0..ROUNDS {
        let dir = format!("workspace/files/{round}");
        let input = filling(&world, &dir).to_string();
        kill_during_its_change(&world, &["invoke", "writer", "--input", &input], round);
        let expected = if is_filled(&world, &dir) { "success" } else { "error" };
        assert_eq!(latest_outcome(&world).await, expected, "round {round}");
    }
}

#[tokio::test]
async fn a_killed_approval_leaves_its_requester_the_true_outcome() {
    let world = World::new();
    super::install_writer(&world).await;
    for round in 0..ROUNDS {
        let dir = format!("home/{round}");
        let id = proposal_id(world.host().invoke("writer", filling(&world, &dir)).await);
        kill_during_its_change(&world, &["approvals", "approve", &id], round);
        let expected = if is_filled(&world, &dir) { "success" } else { "error" };
        assert_eq!(latest_outcome(&world).await, expected, "round {round}");
        let outcome = world.operator().progress(&id).await.unwrap().outcome.unwrap();
        assert_eq!(outcome["outcome"], expected, "round {round}");
    }
}

#[tokio::test]
async fn a_killed_undo_is_audited_once_if_it_stands_and_otherwise_not_at_all() {
    let world = World::new();
    super::install_writer(&world).await;
    for round in 0..ROUNDS {
        let dir = format!("workspace/files/{round}");
        let id = world.host().invoke("writer", filling(&world, &dir)).await.invocation_id;
        kill_during_its_change(&world, &["undo", &id], round);
        let is_undone = !is_filled(&world, &dir);
        let entries = world.operator().audit_entries(&AuditFilter::default()).await.unwrap();
        let audited = entries.iter().filter(|entry| entry.detail["invocation_id"] == id).count();
        assert_eq!(audited, usize::from(is_undone), "round {round}");
    }
}

/// Kills an approval once `has_got_far_enough`, while the audit log's lock keeps it from going on.
fn kill_approval(world: &World, id: &str, has_got_far_enough: impl Fn() -> bool) {
    let audit = fs::File::open(world.path("workspace/state/audit.sqlite.head")).unwrap();
    audit.lock().unwrap();
    let mut command = world.command(&["approvals", "approve", id]);
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while !has_got_far_enough() {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(5));
    }
    child.kill().unwrap();
    child.wait().unwrap();
}

#[tokio::test]
async fn an_approval_that_is_killed_as_it_is_spent_leaves_no_row_waiting() {
    let world = World::embedded();
    super::install_writer(&world).await;
    let id = proposal_id(world.host().invoke("writer", filling(&world, "home/a")).await);
    let approvals =
        rusqlite::Connection::open(world.path("workspace/state/approvals.sqlite")).unwrap();
    let is_spent = "SELECT 1 FROM proposals WHERE status = 'approved'";
    kill_approval(&world, &id, || approvals.prepare(is_spent).unwrap().exists([]).unwrap());
    assert!(!is_filled(&world, "home/a"));
    assert_eq!(latest_outcome(&world).await, "error");
    assert_eq!(world.operator().progress(&id).await.unwrap().outcome.unwrap()["ok"], false);
}
