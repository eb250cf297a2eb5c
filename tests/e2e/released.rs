//! Data that a release wrote opens whole, and moves whole into PostgreSQL.
//!
//! `released/make.sh` says how that release's binary made the archive.

// The archive names `/tmp`, which is a link elsewhere.
#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use neuron_host::{Actor, Answer, Clock, Extent, Host, HostOptions, Locations, move_workspace};
use serde_json::{Value, json};

use crate::harness::{World, value};
use crate::http::rig::{self, Client, Served};

/// Proposals and undo records hold absolute paths, so the archive works only where it was made.
const ROOT: &str = "/tmp/neuron-released";

/// The unpacked archive, which one test has at a time.
struct Released {
    world: World,
    _turn: File,
}

impl Released {
    fn unpack(world: World) -> Self {
        let turn = File::create(format!("{ROOT}.lock")).unwrap();
        turn.lock().unwrap();
        let _ = fs::remove_dir_all(ROOT);
        fs::create_dir(ROOT).unwrap();
        let archive =
            concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/e2e/released/6db3104.tar.gz");
        let tar = Command::new("tar").args(["-xpzf", archive, "-C", ROOT]).status();
        assert!(tar.unwrap().success());
        Self { world, _turn: turn }
    }

    /// The exit status and the JSON of a command.
    fn json(&self, arguments: &[&str]) -> (i32, Value) {
        let mut command = self.world.command(arguments);
        command.arg("--json").current_dir(path("home")).env("HOME", path("home"));
        command.env("NEURON_WORKSPACE", path("workspace")).env("XDG_CONFIG_HOME", path("config"));
        let output = command.output().unwrap();
        let printed = serde_json::from_slice(&output.stdout);
        (output.status.code().unwrap(), printed.unwrap_or_else(|_| panic!("{output:?}")))
    }

    #[track_caller]
    fn succeeds(&self, arguments: &[&str]) -> Value {
        let (status, printed) = self.json(arguments);
        assert_eq!(status, 0, "{arguments:?}: {printed}");
        printed
    }

    /// A host whose clock stands at the moment when the archive was written.
    async fn host_at_the_time(&self) -> Host {
        let options = self.world.options();
        let locations = Locations {
            workspace: path("workspace"),
            config: path("config/neuron-host"),
            home: path("home"),
            ..options.locations.clone()
        };
        let clock = Clock::manual(read("ids/written-at").parse().unwrap());
        clock.advance(jiff::SignedDuration::from_secs(1));
        let options = HostOptions { locations, clock, ..options };
        if options.store.is_some() {
            move_workspace(options.clone(), Actor::operator("test")).await.unwrap();
        }
        Host::open(options).unwrap()
    }
}

impl Drop for Released {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(ROOT);
    }
}

fn path(relative: &str) -> PathBuf {
    Path::new(ROOT).join(relative)
}

fn read(relative: &str) -> String {
    fs::read_to_string(path(relative)).unwrap()
}

fn column(listing: &Value, field: &str) -> Value {
    listing.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

#[test]
fn a_released_workspace_opens_whole() {
    let released = Released::unpack(World::new());
    let run = |arguments: &[&str]| released.succeeds(arguments);
    if released.world.store_url().is_some() {
        run(&["store", "move"]);
    }

    let listed = run(&["list"]);
    let names = json!(["counter", "echo", "greeter", "reader", "retired", "writer"]);
    assert_eq!(column(&listed, "name"), names);
    assert_eq!(column(&listed, "calls"), json!([3, 1, 2, 2, 0, 2]));
    assert_eq!(column(&listed, "callable"), json!([true, true, true, true, false, true]));
    assert_eq!(column(&run(&["search", "greeter"]), "name"), json!(["greeter"]));
    assert_eq!(column(&run(&["trace", "nested"]), "neuron"), json!(["greeter", "echo"]));
    assert_eq!(column(&run(&["graph"])["edges"], "to"), json!(["echo"]));

    assert_eq!(run(&["invoke", "greeter"])["value"], json!({ "text": "ciao" }));
    assert_eq!(run(&["rollback", "greeter"])["version"], "1.0.0");
    assert_eq!(run(&["invoke", "greeter"])["value"], "hello");
    assert_eq!(run(&["invoke", "counter"])["value"], 3);
    assert_eq!(run(&["invoke", "counter", "--sender", "ada"])["value"], 2);
    run(&["state", "retired", "active", "--reason", "needed again"]);
    assert_eq!(run(&["invoke", "retired"])["value"], 0);

    let read_granted = ["invoke", "reader", "--input", r#"{"path": "~/notes/granted"}"#];
    assert_eq!(run(&read_granted)["value"], "granted");
    let (status, never) = released.json(&[&read_granted[..], &["--sender", "ada"]].concat());
    assert_eq!(status, 3, "{never}");

    fs::remove_file(path("home/notes/granted")).unwrap();
    let replayed = run(&["replay", &read("ids/recorded")]);
    assert_eq!((&replayed["value"], &replayed["same_result"]), (&json!("granted"), &json!(true)));

    assert_eq!(column(&run(&["secret", "list"]), "hosts"), json!([["api.example.com"]]));
    assert_eq!(column(&run(&["token", "list"]), "sender"), json!(["ada"]));
    assert_eq!(run(&["audit", "--event", "neuron.installed"]).as_array().unwrap().len(), 7);
    assert!(run(&["audit", "--verify"])["entries"].as_u64().unwrap() > 20);
    if released.world.store_url().is_some() {
        // The first run only makes the key, for the operator to copy to the other nodes.
        assert_eq!(released.json(&["rotate-key", "--yes"]).0, 2);
    }
    assert_eq!(run(&["rotate-key", "--yes"])["skipped"], json!([]));
    run(&["doctor"]);
}

/// These last for minutes or days, and only the library's clock can be set back.
#[tokio::test]
async fn a_released_workspaces_proposals_undo_and_spending_carry_over() {
    let released = Released::unpack(World::new());
    let host = released.host_at_the_time().await;
    let approve = async |id: &str| {
        value(host.answer(&read(id), "owner", Answer::Once, "test").await.unwrap().unwrap())
    };
    let review = host.operator("test").review(&read("ids/pending-commit"), None).await.unwrap();
    let shown = review.text(Extent::Screen);
    assert!(shown.contains(": 1 ") && shown.contains("│ +new"), "{shown}");
    assert_eq!(approve("ids/pending-run").await, "pending");
    approve("ids/pending-commit").await;
    assert_eq!(read("home/inbox/staged"), "new");

    assert_eq!(read("workspace/files/undone"), "new");
    host.undo(&read("ids/undoable"), "owner").await.unwrap();
    assert_eq!(read("workspace/files/undone"), "old");

    let served = Served::with(host, rig::options()).await;
    let budget = Client::new(served.address, &read("ids/token")).get("/v1/budget").await;
    assert_eq!(budget.body["spent_today_eur"], 0.25);
    served.stop().await;
    released.succeeds(&["audit", "--verify"]);
}

#[test]
fn a_released_workspace_refuses_other_keys_before_it_has_recorded_its_own() {
    let released = Released::unpack(World::embedded());
    let mut command = released.world.command(&["list"]);
    let refused = command.env("NEURON_WORKSPACE", path("workspace")).output().unwrap();
    assert!(
        String::from_utf8_lossy(&refused.stderr).contains("belongs to other keys"),
        "{refused:?}"
    );
    assert!(!refused.status.success() && !released.world.path("config").exists());
    assert_eq!(column(&released.succeeds(&["list"]), "signature_ok"), json!(vec![true; 6]));
    released.succeeds(&["audit", "--verify"]);
}
