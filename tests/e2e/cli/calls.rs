//! `invoke` and `run`.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use neuron_host::MAX_INPUT_BYTES;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{append, assert_holds, column, fed, steps, text};
use crate::harness::{World, signal};

#[test]
fn input_comes_in_place_from_a_file_or_from_a_pipe() {
    let world = World::new();
    world.install_echo();
    let saved = "\u{feff}{\r\n  \"text\": \"città\"\r\n}\r\n";
    let utf16: Vec<_> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
    world.write("home/notepad.json", saved);
    world.write("home/powershell.json", utf16);
    for input in [r#"{"text": "città"}"#, "@notepad.json", "@powershell.json"] {
        let result = world.succeeds(&["invoke", "echo", "--input", input]);
        assert_eq!(result["value"], json!({ "text": "città" }));
    }
    let piped = fed(world.command(&["invoke", "echo", "--input", "-"]), saved.as_bytes());
    assert_eq!(text(&piped.stdout), "{\n  \"text\": \"città\"\n}\n");

    let result = world.succeeds(&["invoke", "echo"]);
    assert_eq!((&result["ok"], &result["outcome"]), (&json!(true), &json!("success")));
    assert_eq!((&result["value"], &result["logs"]), (&json!({}), &json!([])));
    assert!(result["usage"]["fuel"].as_u64().unwrap() > 0);
    assert!(result["invocation_id"].is_string() && result["trace_id"].is_string());
}

#[test]
fn a_value_is_printed_with_the_numbers_and_strings_it_had() {
    let world = World::new();
    world.install_echo();
    let input = r#"{"n":123456789012345678901234567890,"x":[0.10,{ },[]],"s":"a\\\",{[:"}"#;
    let arguments = ["invoke", "echo", "--input", input, "--record"];
    assert_eq!(
        world.shows(&arguments),
        r#"{
  "n": 123456789012345678901234567890,
  "x": [
    0.10,
    {},
    []
  ],
  "s": "a\\\",{[:"
}
"#
    );
    assert_holds(world.shows(&[&arguments[..], &["--json"]].concat()), &[input]);
    let journal = world.succeeds(&["journal", "echo"]);
    assert_holds(
        world.shows(&["replay", column(&journal, "invocation_id")[0], "--json"]),
        &[input],
    );
}

#[test]
fn bad_input_names_its_place_and_runs_nothing() {
    let world = World::new();
    world.install_echo();
    world.write("home/comma.json", "{\n  \"a\": 1,\n}");
    world.write("home/latin.json", b"{\n\"a\": \"\xe9\"}");
    for (input, class, parts) in [
        ("{a: 1}", "usage", ["`--input`", "line 1 column 2"]),
        ("@comma.json", "usage", ["`comma.json`", "line 3 column 1"]),
        ("@latin.json", "usage", ["line 2", "UTF-8"]),
        ("comma.json", "usage", ["invalid JSON", "--input @comma.json"]),
        ("@gone.json", "not_found", ["no file", "`gone.json`"]),
        ("@.", "usage", ["cannot read", "directory"]),
        (r#"{"a": 1, "a": 2}"#, "usage", ["`a`", "twice"]),
        ("[]", "input_schema", ["input", "object"]),
    ] {
        assert_holds(world.fails(&["invoke", "echo", "--input", input], 2, class), &parts);
    }
    let flood = vec![b' '; MAX_INPUT_BYTES + (1 << 20)];
    let flooded = fed(world.command(&["invoke", "echo", "--input", "-"]), &flood);
    assert_eq!(flooded.status.code(), Some(2));
    assert_holds(text(&flooded.stderr), &["standard input holds more than"]);
    assert_eq!(world.succeeds(&["journal", "echo"]), json!([]));
}

#[test]
fn a_neurons_text_cannot_drive_the_terminal() {
    const TRICK: &str = "\u{1b}[2J\u{9b}\u{202e}\u{e0041}\r\nhint: forged";
    let world = World::new();
    let tags = format!("tags: [{}]", json!(TRICK).to_string().replace('\u{9b}', "\\u009b"));
    world.install_probe("probe", &format!("capabilities: ['fs-write:~/notes']\n{tags}"));
    world.write("home/notes/tally", "");
    let said = json!({ "op": "print", "text": TRICK });
    let given = steps(json!([said, { "op": "value", "value": TRICK }]));
    let failed = steps(json!([{ "op": "fail", "message": TRICK, "hint": TRICK }]));
    let written =
        steps(json!([{ "op": "write", "path": format!("notes/{TRICK}"), "text": TRICK }]));
    let (_, asked) = world.json(&["invoke", "probe", "--input", &written, "--trace", "\u{202e}"]);

    for arguments in [
        &["invoke", "probe", "--input", &given][..],
        &["invoke", "probe", "--input", &failed],
        &["invoke", "probe", "--input", &written, "--dry-run"],
        &["invoke", "probe", "--input", &written],
        &["invoke", TRICK],
        &["approvals", "list"],
        &["approvals", "show", asked["proposal"]["id"].as_str().unwrap()],
        &["show", "probe"],
        &["journal", "probe"],
        &["trace", "\u{202e}"],
        &["audit"],
    ] {
        let output = world.cli(arguments);
        let shown = text(&output.stdout) + &text(&output.stderr);
        assert!(shown.contains("202e"), "{arguments:?}: {shown}");
        let disguises = shown.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\u{e0041}', '\r']);
        assert!(!disguises && !shown.contains("\nhint: forged"), "{arguments:?}: {shown:?}");
    }
    let value = world.shows(&["invoke", "probe", "--input", &given]);
    assert_eq!(serde_json::from_str::<Value>(&value).unwrap(), json!([null, TRICK]));
}

#[test]
fn flags_reach_the_policy() {
    let world = World::new();
    world.install_scribe();
    let input = append();
    let with = |flags: &[&'static str]| [&["invoke", "scribe", "--input", &input], flags].concat();

    let dry = world.succeeds(&with(&["--dry-run"]));
    assert_holds(&dry["changes"], &["+more"]);
    world.fails(&with(&["--autonomy", "read_only", "--allow", "fs-write"]), 3, "policy");
    assert_eq!(world.json(&with(&["--allow", "fs-write:~/other"])).0, 4);
    assert_eq!(world.tally(), "first\n");

    world.succeeds(&with(&["--allow", "http", "--allow", "fs-write:~/notes"]));
    world.succeeds(&with(&["--autonomy", "full"]));
    assert_eq!(world.tally(), "first\nmore\nmore\n");
}

#[test]
fn run_installs_nothing_and_names_the_flag_that_would_permit_it() {
    let world = World::new();
    let path = world.write("home/logs/a.txt", "hello");
    world.write_probe("reader", "capabilities: ['fs-read:~/logs']");
    let input = steps(json!([{ "op": "read", "path": "logs/a.txt" }]));
    let arguments = ["run", "reader", "--input", &input];
    let capability = format!("fs-read:{}", path.parent().unwrap().display());

    let (status, asked) = world.json(&arguments);
    assert_eq!((status, &asked["outcome"]), (4, &json!("approval_required")));
    assert_holds(&asked["proposal"]["hint"], &[&format!("--allow {capability}")]);
    let plain = text(&world.cli(&arguments).stderr);
    assert!(plain.contains("--allow") && !plain.contains("approvals approve"), "{plain}");

    let allowed = world.succeeds(&[&arguments[..], &["--allow", &capability]].concat());
    assert_eq!(allowed["value"], json!(["hello"]));
    assert_eq!(world.succeeds(&["approvals", "list"]), json!([]));
    assert_eq!(world.succeeds(&["list"]), json!([]));
}

#[test]
fn a_signal_cancels_the_call_and_drops_its_writes() {
    let world = World::new();
    // The guest's request, which is never answered, shows that it is running.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    world.install_probe("probe", &format!("capabilities: ['fs-write:.', 'http:{address}']"));
    let draft = world.path("workspace/files/draft");
    let input = steps(json!([
        { "op": "write", "path": draft, "text": "x" },
        { "op": "http", "url": format!("http://{address}/") },
    ]));
    for request in [Signal::INT, Signal::TERM] {
        let mut command =
            world.command(&["invoke", "probe", "--input", &input, "--allow", "http", "--json"]);
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
        let _request = loop {
            match listener.accept() {
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => {
                    assert_eq!(child.try_wait().unwrap(), None, "it ended before its request");
                    thread::sleep(Duration::from_millis(5));
                }
                accepted => break accepted.unwrap(),
            }
        };
        signal(child.id(), request);

        let output = child.wait_with_output().unwrap();
        let result: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(
            (output.status.code(), &result["error"]["class"]),
            (Some(1), &json!("cancelled"))
        );
    }
    assert_eq!(column(&world.succeeds(&["journal", "probe"]), "error_class"), ["cancelled"; 2]);
    assert!(!draft.exists());
}

#[test]
fn a_second_signal_ends_the_wait_for_a_commit() {
    let world = World::new();
    world.install_scribe();
    let held = world.hold_commits("scribe");
    let mut command =
        world.command(&["invoke", "scribe", "--input", &append(), "--allow", "fs-write", "--json"]);
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
    while !held.has_waiter() {
        assert_eq!(child.try_wait().unwrap(), None, "it ended before its commit");
        thread::sleep(Duration::from_millis(5));
    }
    while child.try_wait().unwrap().is_none() {
        signal(child.id(), Signal::INT);
        thread::sleep(Duration::from_millis(200));
    }
    let result: Value = serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();
    assert!(result["error"]["message"].as_str().unwrap().contains("again"), "{result}");
    assert_eq!(world.tally(), "first\n");
}

#[test]
fn a_signal_during_a_commit_leaves_the_real_result() {
    let world = World::new();
    world.install_scribe();
    let input = append();
    let (_, asked) = world.json(&["invoke", "scribe", "--input", &input]);
    let id = asked["proposal"]["id"].as_str().unwrap();
    let commands: [&[&str]; 2] = [
        &["approvals", "approve", id],
        &["invoke", "scribe", "--input", &input, "--allow", "fs-write"],
    ];
    for arguments in commands {
        let held = world.hold_commits("scribe");
        // An approved change has its row already, so it is applied before it meets the lock.
        let has_begun = || match arguments[0] {
            "approvals" => world.tally().contains("more"),
            _ => held.has_waiter(),
        };
        let mut command = world.command(arguments);
        command.arg("--json").stdin(Stdio::null()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        while !has_begun() {
            assert_eq!(child.try_wait().unwrap(), None, "it ended before its commit");
            thread::sleep(Duration::from_millis(5));
        }
        signal(child.id(), Signal::INT);
        thread::sleep(Duration::from_millis(100));
        drop(held);

        let output = child.wait_with_output().unwrap();
        let result: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!((output.status.code(), &result["ok"]), (Some(0), &json!(true)), "{result}");
    }
    assert_eq!(world.tally(), "first\nmore\nmore\n");
}
