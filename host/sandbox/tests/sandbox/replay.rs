//! Recording a call, and answering another from the recording.

use std::sync::Arc;

use neuron_core::ErrorClass;
use neuron_sandbox::{Tape, Taping};
use serde_json::{Value, json};

use crate::rig::{Ran, Rig, ms};

/// Records a call, stores the tape, and empties the directory that the call worked in.
pub async fn record(probe: &Rig, steps: Value) -> (Ran, Rig) {
    let recorded = probe.taping(Taping::Record).steps(steps).await;
    let tape = Tape::from_bytes(&recorded.tape.as_ref().unwrap().to_bytes()).unwrap();
    std::fs::remove_dir_all(&probe.files).unwrap();
    std::fs::create_dir(&probe.files).unwrap();
    (recorded, probe.taping(Taping::Replay(Arc::new(tape))))
}

pub async fn assert_replays_exactly(probe: &Rig, steps: Value) -> Ran {
    let (recorded, replaying) = record(probe, steps).await;
    let replayed = replaying.run(recorded.tape.as_ref().unwrap().input()).await;
    assert_eq!(replayed.result, recorded.result);
    assert_eq!(replayed.usage.fuel, recorded.usage.fuel, "{:?}", recorded.result);
    assert_eq!(replayed.logs, recorded.logs);
    assert_eq!((replayed.served, replayed.staged.len()), (0, 0));
    recorded
}

#[tokio::test]
async fn a_replay_gives_the_same_result_and_fuel_and_touches_nothing() {
    let probe = Rig::probe().await;
    probe.write("in/a", "hello");
    probe.write("in/lines", "{\"value\": 2}\n".repeat(30_000));
    let steps = json!([
        {"op": "clock"}, {"op": "random"}, {"op": "quota"},
        {"op": "sleep", "ms": 5}, {"op": "spin", "ms": 2}, {"op": "clock"},
        {"op": "sum_jsonl", "path": "in/lines"},
        {"op": "walk", "path": "in"}, {"op": "list", "path": "in"}, {"op": "stat", "path": "in/a"},
        {"op": "read", "path": "in/a"},
        {"op": "write", "path": "in/a", "text": "changed"},
        {"op": "read", "path": "in/a"},
        {"op": "mkdir", "path": "out"}, {"op": "rename", "from": "in/a", "to": "out/a"}, {"op": "remove", "path": "out/a"},
        {"op": "read", "path": "missing", "catch": true},
        {"op": "kv_get", "key": "seen"}, {"op": "kv_set", "key": "seen", "value": 8}, {"op": "kv_get", "key": "seen"},
        {"op": "kv_delete", "key": "seen"},
        {"op": "secret", "name": "token"}, {"op": "http", "url": "http://a.test/"},
        {"op": "call", "name": "self", "input": {"steps": [{"op": "random"}, {"op": "log", "message": "inner"}]}},
    ]);
    let value = assert_replays_exactly(&probe, steps).await.value();
    assert_eq!((&value[10], &value[12]), (&json!("hello"), &json!("changed")));
}

#[tokio::test]
async fn a_call_that_failed_or_was_stopped_replays_too() {
    let probe = Rig::probe().await;
    let hasty = probe.with(|quotas| quotas.wall_time = ms(40));
    let spinning_callee =
        json!({"op": "call", "name": "self", "input": {"steps": [{"op": "spin"}]}});
    let far = json!({"op": "open", "path": "b", "mode": ["write", "create"], "then": [{"seek": 1u64 << 40}, {"write": "x"}, "flush"]});
    for (rig, step, class) in [
        (&hasty, json!({"op": "spin"}), ErrorClass::WallTime),
        (&hasty, json!({"op": "sleep", "ms": 600_000}), ErrorClass::WallTime),
        (&hasty, json!({"op": "call", "name": "stuck"}), ErrorClass::WallTime),
        (&hasty, json!({"op": "host_call_loop"}), ErrorClass::WallTime),
        (&hasty, spinning_callee.clone(), ErrorClass::WallTime),
        (
            &probe.with(|quotas| quotas.cpu_time = ms(20)),
            json!({"op": "spin"}),
            ErrorClass::CpuTime,
        ),
        (&probe.with(|quotas| quotas.fuel = Some(1_000_000)), spinning_callee, ErrorClass::Fuel),
        (&probe, far, ErrorClass::Write),
        (&probe, json!({"op": "read", "path": "../outside"}), ErrorClass::Capability),
    ] {
        assert_replays_exactly(rig, json!([{"op": "random"}, step])).await.error(class);
    }
}

#[tokio::test]
async fn another_version_is_answered_by_content() {
    let probe = Rig::probe().await;
    probe.write("a", "hello world");
    probe.write("b", "bee");
    let call = |input: Value| json!({"op": "call", "name": "self", "input": input});
    let steps = json!([
        {"op": "read", "path": "a"},
        {"op": "read", "path": "b"},
        call(json!({"x": 1, "steps": []})),
        {"op": "write", "path": "c", "text": "old"},
    ]);
    let (_, replaying) = record(&probe, steps).await;
    let ran = replaying
        .steps(json!([
            {"op": "write", "path": "c", "text": "something new"},
            call(json!({"steps": [], "x": 1})),
            {"op": "read", "path": "b", "repeat": 2},
            {"op": "open", "path": "a", "mode": ["read"], "then": [{"seek_end": -5}, {"read": 3}]},
            {"op": "sleep", "ms": 50_000},
            {"op": "spin", "ms": 1},
        ]))
        .await;
    assert_eq!(ran.value(), json!([null, [], "bee", [6, "wor"], null, null]));
    assert!(ran.usage.wall < ms(50_000) && ran.served == 0 && ran.staged.is_empty());
    replaying.steps(json!([{"op": "sleep", "ms": 61_000}])).await.error(ErrorClass::WallTime);
}

#[tokio::test]
async fn what_was_not_recorded_is_named_and_never_guessed() {
    let probe = Rig::probe().await;
    probe.write("long", "x".repeat(1 << 20));
    let post = json!({"op": "http", "method": "POST", "url": "http://a.test/"});
    let steps = json!([
        {"op": "open", "path": "long", "mode": ["read"], "then": [{"read": 1}]},
        {"op": "kv_set", "key": "k", "value": 1},
        {"op": "kv_get", "key": "k"},
        post,
    ]);
    let (_, replaying) = record(&probe, steps).await;
    replaying.write("new", "on disk, but not on the tape");
    for (steps, named) in [
        (json!([{"op": "read", "path": "new", "catch": true}]), "open `new`"),
        (json!([{"op": "read", "path": "long"}]), "read `long` at byte"),
        (
            json!([{"op": "kv_set", "key": "k", "value": 2}, {"op": "kv_get", "key": "k"}]),
            "get the key `k`",
        ),
        (json!([{"op": "call", "name": "self"}]), "call `self` with `{}`"),
        (json!([post, post]), "`http://a.test/`"),
    ] {
        let ran = replaying.steps(steps).await;
        assert!(ran.error(ErrorClass::NotFound).message.contains(named), "{:?}", ran.result);
        assert_eq!(ran.served, 0);
    }
}

#[tokio::test]
async fn a_tape_tells_what_a_birth_test_needs() {
    let probe = Rig::probe().await;
    let long: Vec<u8> = (0..400_000u32).map(|n| b'a' + (n % 23) as u8).collect();
    for (name, contents) in
        [("long", &long[..]), ("edited", b"before"), ("dir/seen", b"123"), ("moved", b"m")]
    {
        probe.write(name, contents);
    }
    let steps = json!([
        {"op": "read", "path": "long"},
        {"op": "read", "path": "edited"},
        {"op": "write", "path": "edited", "text": "after"},
        {"op": "read", "path": "edited"},
        {"op": "write", "path": "made", "text": "own"},
        {"op": "read", "path": "made"},
        {"op": "walk", "path": "dir"},
        {"op": "rename", "from": "moved", "to": "there"},
        {"op": "kv_get", "key": "seen"},
        {"op": "http", "url": "http://a.test/"},
        {"op": "call", "name": "self"},
    ]);
    let tape = record(&probe, steps).await.0.tape.unwrap();
    let found = [
        ("dir/seen", vec![0; 3]),
        ("edited", b"before".to_vec()),
        ("long", long),
        ("moved", vec![]),
    ];
    assert!(tape.files_read() == found.map(|(path, bytes)| (path.to_owned(), bytes)).into());
    assert_eq!(Vec::from_iter(tape.directories()), ["dir"]);
    assert_eq!(Vec::from_iter(tape.kv_read()), [("seen", "7")]);
    let calls = tape.calls().map(|(name, input, reply)| (name, input, reply.as_deref().unwrap()));
    assert_eq!(Vec::from_iter(calls), [("self", "{}", "[]")]);
    let requests = tape.responses().map(|(request, response)| (&*request.url, response.status));
    assert_eq!(Vec::from_iter(requests), [("http://a.test/", 201)]);
}

#[tokio::test]
async fn a_call_that_outgrows_its_tape_runs_on_unrecorded() {
    let probe = Rig::probe().await;
    probe.write("dir/zeros", vec![0; 1 << 20]);
    let (recorded, replaying) =
        record(&probe, json!([{"op": "read_files", "dir": "dir", "repeat": 100}])).await;
    assert_eq!(recorded.value(), json!([{"files": 1, "bytes": 1 << 20}]));
    let tape = recorded.tape.unwrap();
    assert!(!tape.is_complete() && tape.to_bytes().len() < 1000);
    assert!(replaying.run(tape.input()).await.error(ErrorClass::Usage).message.contains("outgrew"));
}

#[test]
fn a_damaged_or_newer_tape_is_refused() {
    assert!(Tape::from_bytes(b"{\"version\": 1, \"inp").unwrap_err().message.contains("damaged"));
    assert!(Tape::from_bytes(b"{\"version\": 3}").unwrap_err().message.contains("format 3"));
}

#[tokio::test]
async fn a_tape_knows_the_directories_that_a_call_wrote_into() {
    let probe = Rig::probe().await;
    for name in ["out/other", "shelf/other", "tree/other", "moved"] {
        probe.write(name, "");
    }
    let steps = json!([
        {"op": "write", "path": "out/new", "text": "x"},
        {"op": "rename", "from": "moved", "to": "shelf/moved"},
        {"op": "mkdir", "path": "tree/own"},
        {"op": "write", "path": "tree/own/new", "text": "x"},
        {"op": "mkdir", "path": "all/own", "parents": true},
        {"op": "write", "path": "all/own/new", "text": "x"},
    ]);
    let tape = record(&probe, steps).await.0.tape.unwrap();
    assert_eq!(Vec::from_iter(tape.directories()), ["out", "shelf", "tree"]);
}
