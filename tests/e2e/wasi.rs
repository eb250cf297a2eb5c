//! The promises about files, kept through `wasi:filesystem` as Rust's `std::fs` uses it.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::os::unix::net::UnixListener;

use neuron_host::{CallOptions, CallResult, ErrorClass};
use serde_json::{Value, json};

use crate::harness::{World, bundle, class, manifest, probe_bundle, proposal_id, value};

const NOTES: &str = "capabilities: ['fs-read:~/notes', 'fs-write:~/notes']";

async fn world(extra: &str) -> World {
    let world = World::new();
    world.policy("autonomy: full");
    world.write("home/notes/a", "a");
    world.probe("probe", extra).await;
    world
}

/// The probe's input for these steps through `std::fs`, starting in the world's home.
fn input(world: &World, steps: Value) -> Value {
    let enter = json!({ "op": "chdir", "path": world.path("home") });
    let mut steps = [vec![enter], steps.as_array().unwrap().clone()].concat();
    steps.iter_mut().for_each(|step| step["std"] = step.get("std").cloned().unwrap_or(true.into()));
    json!({ "steps": steps })
}

async fn run(world: &World, steps: Value) -> CallResult {
    world.host().invoke("probe", input(world, steps)).await
}

/// The value or the error of one step.
async fn attempt(world: &World, mut step: Value) -> Value {
    step["catch"] = true.into();
    value(run(world, json!([step])).await)[1].take()
}

/// Every operation that takes one path, and those that take two with it in either place.
fn operations_on(path: &str) -> Vec<Value> {
    let with_one = [
        "stat",
        "read",
        "write",
        "append",
        "list",
        "exists",
        "mkdir",
        "remove",
        "remove_dir",
        "remove_all",
        "read_link",
        "resize",
        "touch",
        "chdir",
    ];
    let mut steps = Vec::from_iter(
        with_one.map(|op| json!({ "op": op, "path": path, "text": "x", "size": 0, "mtime": 0 })),
    );
    for op in ["rename", "copy"] {
        steps.push(json!({ "op": op, "from": path, "to": "notes/taken" }));
        steps.push(json!({ "op": op, "from": "notes/a", "to": path }));
    }
    steps.push(json!({ "op": "symlink", "from": "a", "to": path }));
    steps
}

async fn assert_all_refused(world: &World, path: &str, class: &str) {
    for step in operations_on(path) {
        let outcome = attempt(world, step.clone()).await;
        assert_eq!(outcome["error"]["class"], class, "{step}: {outcome}");
    }
}

#[tokio::test]
async fn wasi_offers_only_granted_files_a_fixed_environment_and_no_sockets() {
    let world = world("capabilities: ['fs-read:~/other']").await;
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let steps = json!([
        { "op": "env" },
        { "op": "read", "std": true, "path": "notes/a", "catch": true },
        { "op": "list", "std": true, "path": "/", "catch": true },
        { "op": "std_connect", "address": listener.local_addr().unwrap(), "catch": true },
    ]);
    let input = json!({ "steps": steps }).to_string();
    let mut command = world.command(&["invoke", "probe", "--json", "--input", &input]);
    let output = command.env("TOKEN", "hidden").env("TZ", "Europe/Berlin").output().unwrap();
    let seen = serde_json::from_slice::<Value>(&output.stdout).unwrap()["value"].take();
    let vars = json!({
        "HOME": world.path("home"), "PWD": world.path("home"), "TMPDIR": "/dev/tmp",
        "TZ": "Europe/Berlin", "LANG": "C.UTF-8", "USER": "neuron", "LOGNAME": "neuron",
        "PATH": "/usr/bin:/bin",
    });
    assert_eq!(seen[0], json!({ "vars": vars, "args": [] }));
    assert!((1..3).all(|step| seen[step]["error"]["class"] == "capability"), "{seen}");
    assert!(seen[3]["error"].is_object(), "{seen}");
}

#[tokio::test]
async fn no_spelling_or_link_leads_out_of_a_capability_through_wasi() {
    let world = world(NOTES).await;
    let secret = world.write("home/notes-old/secret", "secret");
    symlink("../notes-old", world.path("home/notes/out")).unwrap();
    symlink(&secret, world.path("home/notes/shortcut")).unwrap();
    for path in
        ["notes-old/secret", "notes/../notes-old/secret", "notes/out/secret", "notes/out/new"]
    {
        assert_all_refused(&world, path, "capability").await;
    }
    for op in ["read", "write", "stat"] {
        let outcome =
            attempt(&world, json!({ "op": op, "path": "notes/shortcut", "text": "x" })).await;
        assert_eq!(outcome["error"]["class"], "capability", "{op}");
    }
    let own_link = json!([
        { "op": "symlink", "from": secret, "to": "notes/own" }, { "op": "read", "path": "notes/own" },
    ]);
    assert_eq!(class(&run(&world, own_link).await), ErrorClass::Capability);
    assert!(
        !run(&world, json!([{ "op": "hard_link", "from": secret, "to": "notes/own" }])).await.ok
    );
    assert_eq!(fs::read_to_string(secret).unwrap(), "secret");
}

#[tokio::test]
async fn no_outcome_through_wasi_depends_on_what_lies_outside() {
    let world = world(NOTES).await;
    let mut steps = ["x", "x/a", "x/notes/a", "x/../notes/a"].map(operations_on).concat();
    steps.retain(|step| step["op"] != "chdir");
    steps.iter_mut().for_each(|step| step["catch"] = true.into());
    let outcomes = async || {
        let options = CallOptions { dry_run: true, ..CallOptions::default() };
        world.host().invoke_with("probe", input(&world, json!(steps)), options).await.value.unwrap()
    };
    let (without, outside) = (outcomes().await, world.path("home/x"));
    for target in ["notes", ".", "far/away", "x"] {
        symlink(target, &outside).unwrap();
        assert_eq!(outcomes().await, without, "{target}");
        fs::remove_file(&outside).unwrap();
    }
    fs::write(&outside, "a file").unwrap();
    assert_eq!(outcomes().await, without);
    fs::remove_file(&outside).unwrap();
    world.write("home/x/a", "in a directory");
    assert_eq!(outcomes().await, without);
}

#[tokio::test]
async fn forbidden_paths_hold_through_wasi_under_any_name() {
    let world = world("capabilities: ['fs-read:~', 'fs-write:~']").await;
    let key = world.write("home/.ssh/key", "key");
    symlink("../.ssh", world.path("home/notes/soft")).unwrap();
    for path in [".ssh/key", ".ssh/new", "notes/soft/key", "notes/.aws"] {
        assert_all_refused(&world, path, "forbidden").await;
    }
    fs::hard_link(&key, world.path("home/notes/hard")).unwrap();
    let outcome = attempt(&world, json!({ "op": "read", "path": "notes/hard" })).await;
    assert_eq!(outcome["error"]["class"], "forbidden");
    assert_eq!(attempt(&world, json!({ "op": "list", "path": "." })).await, json!(["notes"]));
    let chmod = json!({ "op": "mode", "std": false, "path": key, "set": 0o777 });
    assert_eq!(attempt(&world, chmod).await["error"]["message"], "errno 13");
}

#[tokio::test]
async fn a_read_capability_changes_nothing_and_a_write_capability_reveals_nothing() {
    let reader = world("capabilities: ['fs-read:~/notes']").await;
    let before = fs::metadata(reader.path("home/notes/a")).unwrap();
    let mut steps = operations_on("notes/a");
    steps
        .push(json!({ "op": "mode", "std": false, "path": reader.path("home/notes/a"), "set": 0 }));
    steps.iter_mut().for_each(|step| step["catch"] = true.into());
    assert!(run(&reader, json!(steps)).await.ok);
    let after = fs::metadata(reader.path("home/notes/a")).unwrap();
    assert_eq!((after.ctime(), after.ctime_nsec()), (before.ctime(), before.ctime_nsec()));
    assert_eq!(fs::read_dir(reader.path("home/notes")).unwrap().count(), 1);

    let writer = world("capabilities: ['fs-write:~/notes']").await;
    for step in [
        json!({ "op": "read", "path": "notes/a" }),
        json!({ "op": "list", "path": "notes" }),
        json!({ "op": "open", "path": "notes/a", "mode": ["read", "write"] }),
        json!({ "op": "rename", "from": "notes/a", "to": "/dev/tmp/a" }),
    ] {
        assert_eq!(attempt(&writer, step.clone()).await["error"]["class"], "capability", "{step}");
    }
    let own = json!([
        { "op": "mkdir", "path": "notes/deep/er", "parents": true },
        { "op": "write", "path": "notes/deep/er/b", "text": "own" },
        { "op": "read", "path": "notes/deep/er/b" },
        { "op": "open", "path": "notes", "mode": ["read"] },
    ]);
    assert_eq!(value(run(&writer, own).await)[3], "own");
}

#[tokio::test]
async fn a_socket_in_a_capability_is_never_opened() {
    let world = world(NOTES).await;
    let _socket = UnixListener::bind(world.path("home/notes/socket")).unwrap();
    for op in ["read", "write"] {
        let step = json!({ "op": op, "path": "notes/socket", "text": "x" });
        assert_eq!(attempt(&world, step).await["error"]["class"], "neuron");
    }
}

#[tokio::test]
async fn writes_through_wasi_commit_only_on_success_and_are_journalled_and_undone() {
    let world = world(NOTES).await;
    let mut steps = vec![
        json!({ "op": "copy", "from": "notes/a", "to": "notes/b" }),
        json!({ "op": "touch", "path": "notes/b", "mtime": 86_400 }),
        json!({ "op": "symlink", "from": "b", "to": "notes/link" }),
        json!({ "op": "remove", "path": "notes/a" }),
        json!({ "op": "trap", "std": false }),
    ];
    let names = || fs::read_dir(world.path("home/notes")).unwrap().count();
    assert_eq!(class(&run(&world, json!(steps)).await), ErrorClass::Trap);
    assert_eq!((world.read("home/notes/a").as_deref(), names()), (Some("a"), 1));

    steps.pop();
    let committed = run(&world, json!(steps)).await;
    assert_eq!(
        (world.read("home/notes/a"), world.read("home/notes/link")),
        (None, Some("a".into()))
    );
    assert_eq!(fs::metadata(world.path("home/notes/b")).unwrap().mtime(), 86_400);
    let (_, journal) = world.json(&["journal", "probe"]);
    for touched in [("fs-read", "a"), ("fs-write", "b")] {
        let path = world.path("home/notes").join(touched.1);
        let touched = format!("{}:{}", touched.0, path.display());
        assert!(journal.to_string().contains(&touched), "{touched}: {journal}");
    }
    world.host().undo(&committed.invocation_id, "owner").await.unwrap();
    assert_eq!((world.read("home/notes/a").as_deref(), names()), (Some("a"), 1));
}

#[tokio::test]
async fn an_approval_commits_only_the_diff_that_wasi_staged() {
    let world = world("capabilities: ['fs-write:~/notes']").await;
    world.policy("autonomy: supervised");
    let write = json!([{ "op": "write", "path": "notes/a", "text": "staged" }]);
    let approve = |id: String| world.json(&["approvals", "approve", &id]).1;
    let id = proposal_id(run(&world, write.clone()).await);
    world.write("home/notes/a", "edited meanwhile");
    assert_eq!(approve(id)["error"]["class"], "conflict");
    assert_eq!(approve(proposal_id(run(&world, write).await))["ok"], true);
    assert_eq!(world.read("home/notes/a").unwrap(), "staged");
}

#[tokio::test]
async fn a_callee_uses_wasi_under_its_own_capabilities_and_its_failure_leaves_nothing() {
    let world = world(&format!("{NOTES}\nmay_call: [inner, blind]")).await;
    world.probe("inner", NOTES).await;
    world.probe("blind", "").await;
    let call = |name: &str, steps| json!({ "op": "call", "std": false, "name": name, "input": input(&world, steps), "catch": true });
    let steps = json!([
        { "op": "write", "path": "/dev/tmp/mine", "text": "private" },
        call("blind", json!([{ "op": "read", "path": "notes/a" }])),
        call("inner", json!([{ "op": "exists", "path": "/dev/tmp/mine" }])),
        call("inner", json!([{ "op": "remove", "path": "notes/a" }, { "op": "read", "path": "notes/a" }])),
        { "op": "read", "path": "notes/a" },
    ]);
    let seen = value(run(&world, steps).await);
    assert_eq!(seen[2]["error"]["class"], "capability");
    assert_eq!((&seen[3][1], &seen[5]), (&json!(false), &json!("a")));
}

#[tokio::test]
async fn birth_tests_reach_only_their_scratch_tree_through_wasi() {
    let world = World::new();
    let real = world.write("workspace/files/real", "real");
    let step = |op, path: &str| json!({ "op": op, "std": true, "path": path, "text": "new" });
    let real_path = real.to_str().unwrap();
    let birth = json!([{
        "files": { "given": "text" },
        "input": { "steps": [step("read", "given"), step("exists", real_path), step("write", "real")] },
        "expect": { "value": ["text", false, null], "files": { "real": "new" } },
    }]);
    let manifest = manifest("tested", "capabilities: ['fs-read:.', 'fs-write:.']");
    let tested = bundle(&[
        ("manifest.yaml", manifest.as_bytes()),
        ("body.wasm", neuron_artifacts::PROBE.wasm),
        ("birth.yaml", birth.to_string().as_bytes()),
    ]);
    world.operator().test(&tested).await.unwrap().passed().unwrap();
    assert_eq!(fs::read_to_string(real).unwrap(), "real");
}

#[tokio::test]
async fn a_call_through_wasi_becomes_a_test_that_passes_in_another_workspace() {
    const EXTRA: &str = "capabilities: ['fs-read:$dir', 'fs-write:$dir']";
    let world = world(EXTRA).await;
    let steps = json!([
        { "op": "read", "std": true, "path": "notes/a" },
        { "op": "copy", "std": true, "from": "notes/a", "to": "/dev/tmp/a" },
        { "op": "copy", "std": true, "from": "/dev/tmp/a", "to": "notes/b" },
    ]);
    let input = json!({ "dir": "notes", "steps": steps }).to_string();
    let (_, called) = world.json(&["invoke", "probe", "--record", "--input", &input]);
    let id = called["invocation_id"].as_str().unwrap();
    let test = world.operator().replay_as_test(id).await.unwrap();
    let parsed: Value =
        neuron_core::yaml::parse("", test.as_bytes(), ErrorClass::Manifest).unwrap();
    assert_eq!(parsed[0]["files"]["notes/a"], "a", "{test}");
    assert_eq!(parsed[0]["expect"]["files"], json!({ "notes/b": "a" }), "{test}");

    let mut files = probe_bundle("probe", EXTRA).files().clone();
    files.insert("birth.yaml".into(), test.into());
    let tested = neuron_host::Bundle::from_files(files).unwrap();
    World::new().operator().test(&tested).await.unwrap().passed().unwrap();
}
