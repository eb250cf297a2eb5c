//! Writes that fail for want of room. A limit on file size makes that happen to any user.

use std::process::Command;

use serde_json::{Value, json};

use super::ledger::{self, WRITER};
use super::server::{self, text_at};
use super::{files_beneath, scaled, seeded};
use crate::harness::World;

const PLENTY: u64 = 1 << 30;

/// The binary, with no room in any file past this many blocks of 512 bytes.
fn cramped(world: &World, blocks: u64, arguments: &[&str]) -> Command {
    let plain = world.command(arguments);
    let mut command = Command::new("sh");
    command.args(["-c", r#"ulimit -S -f "$0" && exec "$@""#, &blocks.to_string()]);
    command.arg(plain.get_program()).args(plain.get_args()).current_dir(world.path("home"));
    command.envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command
}

/// The reply to a command, which either succeeded or blames the host.
fn attempt(world: &World, blocks: u64, arguments: &[&str]) -> Value {
    let output = cramped(world, blocks, arguments).arg("--json").output().unwrap();
    let reply: Value = serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("`{}` in {blocks} blocks: {output:?}", arguments[0]));
    assert!(reply["ok"] == true || reply["error"]["class"] == "host", "{reply}");
    reply
}

/// From no room to plenty. Most limits fall near the end of a log, so that it is the first to fail.
fn rooms(world: &World, stream: u64) -> impl Iterator<Item = (u64, u64)> {
    let mut rng = seeded(stream);
    let near_a_log = (0..scaled(8)).map(move |_| {
        let mut logs = files_beneath(&world.path("workspace"));
        logs.retain(|path| path.to_string_lossy().ends_with("-wal"));
        logs.sort();
        let bytes = rng.choice(logs).map_or(0, |log| log.metadata().unwrap().len());
        bytes / 512 + rng.u64(..32)
    });
    (0..).zip([0, 1, 200].into_iter().chain(near_a_log).chain([PLENTY]))
}

#[tokio::test]
async fn a_call_without_room_commits_all_and_says_so_or_changes_nothing() {
    let world = World::new();
    world.probe("writer", WRITER).await;
    // In 200 blocks, the change will then fit and its journal row will not.
    for _ in 0..30 {
        assert!(world.steps("writer", json!([])).await.ok);
    }
    let (mut stamps, mut invocations) = (Vec::new(), Vec::new());
    for (round, blocks) in rooms(&world, 0) {
        let stamp = format!("stamp-{round}");
        let input = json!({ "steps": ledger::stamping(&stamp) }).to_string();
        let input = input.replace(r#""path":""#, r#""path":"../workspace/files/"#);
        let reply = attempt(&world, blocks, &["invoke", "writer", "--input", &input]);
        if reply["ok"] == true {
            stamps.push(stamp);
            invocations.push(text_at(&reply, "/invocation_id"));
        }
        let host = server::restarted(&world);
        assert_eq!(ledger::stamps(&world, &host).await, stamps, "in {blocks} blocks: {reply}");
    }
    assert!(!stamps.is_empty() && stamps[0] != "stamp-0");
    ledger::assert_journalled(&world, "writer", &invocations);
}

#[tokio::test]
async fn an_install_without_room_is_whole_and_says_so_or_leaves_the_old_version() {
    let world = World::new();
    world.probe("compiled", "").await;
    // The audit log outgrows the neuron, so that either can be the first not to fit.
    for number in 0..40 {
        let effect = format!("http:host-{number}.example");
        world.operator().add_never(&effect, None).await.unwrap();
    }
    let mut installed = None;
    for (number, blocks) in rooms(&world, 1) {
        ledger::write_version(&world, "shifting", number);
        let reply = attempt(&world, blocks, &["install", "source"]);
        if reply["ok"] == true || text_at(&reply, "/error/message").contains("took effect") {
            installed = Some(number);
        }
        let found = ledger::installed_version(&server::restarted(&world), "shifting").await;
        assert_eq!(found, installed, "in {blocks} blocks: {reply}");
    }
    assert!(installed.is_some());
    ledger::assert_audit_verifies(world.host());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_server_that_ran_out_of_room_goes_on_once_there_is_some() {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

    let world = World::new();
    world.policy(super::NO_RATES);
    world.write("home/notes/approved", "");
    world.probe("writer", WRITER).await;
    world.probe("asker", "capabilities: ['fs-write:~/notes']").await;
    let token = server::token(&world);
    let (child, client) = server::start(cramped(&world, PLENTY, server::SERVE), &token).await;
    let leave_room = |blocks: u64| {
        let limit = Rlimit { current: Some(blocks * 512), ..getrlimit(Resource::Fsize) };
        prlimit(Pid::from_raw(child.id().unwrap() as i32), Resource::Fsize, limit).unwrap();
    };
    let (mut stamps, mut invocations, mut approved) = (Vec::new(), Vec::new(), Vec::new());

    for (round, blocks) in rooms(&world, 2) {
        let line = format!("{round}\n");
        let append = json!([{ "op": "append", "path": "~/notes/approved", "text": line }]);
        let proposal = text_at(&client.steps("asker", append).await.unwrap(), "/proposal/id");
        for (blocks, has_room) in [(blocks, false), (PLENTY, true)] {
            leave_room(blocks);
            let stamp = format!("{round}-{has_room}");
            let reply = client.steps("writer", ledger::stamping(&stamp)).await.unwrap();
            if reply["ok"] == true {
                stamps.push(stamp);
                invocations.push(text_at(&reply, "/invocation_id"));
            } else {
                assert!(!has_room && reply["error"]["class"] == "host", "{reply}");
            }
            if client.approve(&proposal).await.unwrap()["ok"] == true {
                approved.push(round.to_string());
            }
        }
        assert_eq!(ledger::stamps(&world, world.host()).await, stamps);
        assert_eq!(ledger::distinct_lines(&world, "home/notes/approved"), approved);
    }
    assert!(stamps[0] == "0-true" && approved[0] == "0");
    ledger::assert_journalled(&world, "writer", &invocations);
    ledger::assert_audit_verifies(world.host());
}
