//! Proposals that wait for another command.

use std::process::Stdio;

use serde_json::{Value, json};

use super::{append, assert_holds, column, steps, text};
use crate::harness::World;

#[track_caller]
fn propose(world: &World, name: &str, input: &str, sender: &str) -> String {
    let (status, asked) = world.json(&["invoke", name, "--input", input, "--sender", sender]);
    assert_eq!((status, &asked["outcome"]), (4, &json!("approval_required")), "{asked}");
    asked["proposal"]["id"].as_str().unwrap().to_owned()
}

#[test]
fn approving_continues_the_call_through_both_of_its_proposals() {
    let world = World::new();
    world.write("home/notes/tally", "first\n");
    world.install_probe("editor", "capabilities: ['fs-read:~/notes', 'fs-write:~/notes']");
    let input = steps(json!([
        { "op": "read", "path": "notes/tally" },
        { "op": "write", "path": "notes/tally", "text": "second\n" },
    ]));
    let read = propose(&world, "editor", &input, "owner");

    let (status, asked) = world.json(&["approvals", "approve", &read]);
    assert_eq!((status, &asked["value"], world.tally()), (4, &Value::Null, "first\n".into()));
    let write = asked["proposal"]["id"].as_str().unwrap();
    assert_eq!(column(&world.succeeds(&["approvals", "list"]), "id"), [write]);
    assert_holds(world.shows(&["approvals", "show", write]), &["-first", "+second"]);

    let result = world.succeeds(&["approvals", "approve", write]);
    assert_eq!((&result["value"], world.tally()), (&json!(["first\n", null]), "second\n".into()));
    world.fails(&["approvals", "approve", write], 3, "approval");
}

#[test]
fn sixteen_racing_approvals_run_the_call_once() {
    let world = World::new();
    let tally = world.write("workspace/files/tally", "");
    world.install_probe("counter", "capabilities: ['fs-read:~', 'fs-write:.']");
    let input = steps(json!([{ "op": "append", "path": tally, "text": "x" }]));
    let id = propose(&world, "counter", &input, "owner");

    let racers = [(); 16].map(|()| {
        let mut command = world.command(&["approvals", "approve", &id, "--json"]);
        command.stdin(Stdio::null()).stdout(Stdio::null()).spawn().unwrap()
    });
    let mut statuses = racers.map(|mut racer| racer.wait().unwrap().code().unwrap());

    statuses.sort_unstable();
    assert_eq!((statuses[0], &statuses[1..]), (0, &[3; 15][..]));
    assert_eq!(world.read("workspace/files/tally").unwrap(), "x");
    assert_eq!(column(&world.succeeds(&["journal", "counter"]), "outcome"), ["success"]);
}

#[test]
fn a_proposal_is_answered_as_its_requester() {
    let world = World::new();
    world.install_scribe();
    let told = world.cli(&["invoke", "scribe", "--input", &append(), "--sender", "a bot"]);
    let listed = world.succeeds(&["approvals", "list"]);
    let id = column(&listed, "id")[0];
    assert_holds(text(&told.stderr), &[&format!("approvals approve {id} --sender 'a bot'")]);
    assert_eq!(world.succeeds(&["approvals", "list", "--sender", "owner"]), json!([]));

    assert_holds(world.fails(&["approvals", "approve", id], 3, "approval"), &["--sender 'a bot'"]);
    world.succeeds(&["approvals", "reject", id, "--sender", "a bot"]);
    world.fails(&["approvals", "approve", id, "--sender", "a bot"], 3, "approval");
    assert_eq!(world.tally(), "first\n");
}

#[test]
fn a_batch_or_a_grant_lasts_until_it_is_revoked() {
    let world = World::new();
    world.install_scribe();
    for (flag, expires) in [("--batch", true), ("--always", false)] {
        let id = propose(&world, "scribe", &append(), "owner");
        world.succeeds(&["approvals", "approve", &id, flag]);
        world.succeeds(&["invoke", "scribe", "--input", &append()]);

        let grants = world.succeeds(&["approvals", "grants"]);
        assert_eq!(grants[0]["expires_at"].is_string(), expires);
        world.succeeds(&["approvals", "revoke", column(&grants, "id")[0]]);
    }
    propose(&world, "scribe", &append(), "owner");
    assert_eq!(world.tally().matches("more").count(), 4);
}

#[test]
fn a_relative_path_in_a_grant_or_a_never_entry_starts_at_the_current_directory() {
    let world = World::new();
    world.write("home/inbox/letter", "text");
    world.write("home/read.py", "open('inbox/letter').read()");
    let read = ["exec", "read.py", "--capability", "fs-read:inbox"];
    world.succeeds(&["approvals", "allow", "fs-read:inbox"]);
    world.succeeds(&read);
    world.succeeds(&["approvals", "never", "fs-read:inbox"]);
    world.fails(&read, 3, "policy");
    world.succeeds(&["approvals", "revoke-never", "fs-read:inbox"]);
    world.succeeds(&read);
}

#[test]
fn the_never_list_denies_until_it_is_revoked() {
    let world = World::new();
    world.install_scribe();
    let input = append();
    let allowed = ["invoke", "scribe", "--input", &input, "--allow", "fs-write"];
    let id = propose(&world, "scribe", &input, "owner");
    world.succeeds(&["approvals", "reject", &id, "--never"]);
    world.succeeds(&["approvals", "never", "fs-write", "--reason", "not today"]);

    let never = world.succeeds(&["approvals", "never"]);
    assert_eq!(column(&never, "effect").len(), 2);
    for effect in column(&never, "effect") {
        world.fails(&allowed, 3, "policy");
        world.succeeds(&["approvals", "revoke-never", effect]);
    }
    world.succeeds(&allowed);
}
