//! Files through `wasi:filesystem`, as Rust's standard library uses it.

use std::os::unix::fs::symlink;

use neuron_core::ErrorClass;
use serde_json::json;

use crate::rig::{Rig, ms};

#[tokio::test]
async fn both_doors_see_one_staged_tree() {
    let probe = Rig::probe().await;
    probe.write("dir/old", "old");
    let steps = json!([
        {"op": "write", "path": "dir/a", "text": "by ctx"},
        {"op": "read", "std": true, "path": "dir/a"},
        {"op": "append", "std": true, "path": probe.files.join("dir/old"), "text": "er"},
        {"op": "rename", "std": true, "from": "dir", "to": "moved"},
        {"op": "read", "path": "moved/old"},
        {"op": "list", "std": true, "path": "moved"},
        {"op": "exists", "std": true, "path": "dir"},
    ]);
    let ran = probe.steps(steps).await;
    assert_eq!(ran.value(), json!([null, "by ctx", null, null, "older", ["a", "old"], false]));
    assert_eq!(ran.usage.written_bytes, 8);
    assert_eq!(std::fs::read_to_string(probe.files.join("dir/old")).unwrap(), "old");
}

#[tokio::test]
async fn a_call_that_uses_no_file_touches_none() {
    let probe = Rig::probe().await;
    let finished = probe.run_into("{}", &mut Default::default()).await;
    assert_eq!(finished.files.touched(), Default::default());
}

#[tokio::test]
async fn relative_paths_start_at_the_callers_directory() {
    let probe = Rig::probe().await;
    probe.write("sub/a", "inner");
    symlink("sub", probe.files.join("alias")).unwrap();
    let steps = json!([
        {"op": "canonical", "path": "./alias/../alias/a"},
        {"op": "chdir", "path": "sub"},
        {"op": "read", "path": "a"},
        {"op": "list", "path": ".."},
    ]);
    let expected = json!([probe.files.join("sub/a"), null, "inner", ["alias", "sub"]]);
    assert_eq!(probe.std_steps(steps).await.value(), expected);
}

#[tokio::test]
async fn reads_and_writes_share_one_position() {
    let probe = Rig::probe().await;
    probe.write("a", "0123456789");
    let then = json!([{"read": 2}, {"write": "ab"}, {"read": 2}, {"write": "cd"}, {"seek": 0}, {"read": 99}]);
    let open = json!({"op": "open", "path": "a", "mode": ["read", "write"], "then": then});
    let expected = json!([["01", null, "45", null, 0, "01ab45cd89"]]);
    assert_eq!(probe.std_steps(json!([open])).await.value(), expected);
}

#[tokio::test]
async fn seeking_to_the_end_moves_reads_and_writes_there() {
    let probe = Rig::probe().await;
    probe.write("a", "0123");
    let then = json!([
        {"write": "a"}, {"seek_end": 0}, {"write": "b"},
        {"seek": 0}, {"read": 1}, {"seek_end": 0}, {"read": 9}, {"seek": 0}, {"read": 9},
    ]);
    let open = json!({"op": "open", "path": "a", "mode": ["read", "write"], "then": then});
    let expected = json!([[null, 4, null, 0, "a", 5, "", 0, "a123b"]]);
    assert_eq!(probe.std_steps(json!([open])).await.value(), expected);
}

#[tokio::test]
async fn sizes_times_links_and_modes_are_staged() {
    let probe = Rig::probe().await;
    probe.write("a", "hello");
    let steps = json!([
        {"op": "resize", "std": true, "path": "a", "size": 2},
        {"op": "touch", "std": true, "path": "a", "mtime": 86_400},
        {"op": "symlink", "std": true, "from": "a", "to": "link"},
        {"op": "read_link", "std": true, "path": "link"},
        {"op": "stat", "std": true, "path": "link"},
        {"op": "mode", "path": probe.files.join("link"), "set": 0o750},
        {"op": "access", "path": probe.files.join("a"), "bits": 7},
        {"op": "access", "path": probe.files.join("missing"), "bits": 0},
        {"op": "access", "path": probe.files.join("../outside"), "bits": 0},
    ]);
    let about = json!({"size": 2, "mtime": 86_400, "is_dir": false, "is_link": false});
    assert_eq!(
        probe.steps(steps).await.value(),
        json!([null, null, null, "a", about, "100750", 0, 2, 13])
    );
    assert_eq!(std::fs::read_to_string(probe.files.join("a")).unwrap(), "hello");
}

#[tokio::test]
async fn a_tree_is_removed_through_its_directories_descriptors() {
    let probe = Rig::probe().await;
    for name in ["tree/a", "tree/deep/er/b", "kept/c"] {
        probe.write(name, "x");
    }
    symlink("../kept", probe.files.join("tree/link")).unwrap();
    let steps = json!([
        {"op": "read_files", "dir": "kept"},
        {"op": "remove_all", "path": "tree"},
        {"op": "list", "path": "."},
        {"op": "list", "path": "kept"},
    ]);
    let expected = json!([{"files": 1, "bytes": 1}, null, ["kept"], ["c"]]);
    assert_eq!(probe.std_steps(steps).await.value(), expected);
}

#[tokio::test]
async fn an_unhandled_refusal_keeps_its_class_and_hint() {
    let probe = Rig::probe().await;
    for op in ["read", "list", "stat", "exists"] {
        let ran = probe.std_steps(json!([{"op": op, "path": "../outside"}])).await;
        let error = ran.error(ErrorClass::Capability);
        assert!(error.hint.as_ref().unwrap().contains("fs-read:"), "{error:#}");
    }
    let steps = json!([{"op": "read", "path": "../outside", "catch": true}, {"op": "read", "path": "missing"}]);
    probe.std_steps(steps).await.error(ErrorClass::Neuron);
}

#[tokio::test]
async fn a_path_whose_first_name_does_not_exist_is_missing_but_cannot_be_made() {
    let probe = Rig::probe().await;
    let exists =
        json!([{"op": "exists", "path": "/made-up"}, {"op": "exists", "path": "/made-up/a"}]);
    assert_eq!(probe.std_steps(exists).await.value(), json!([false, false]));
    for (step, class) in [
        (json!({"op": "write", "path": "/made-up/a", "text": ""}), ErrorClass::Neuron),
        (json!({"op": "write", "path": "/made-up", "text": ""}), ErrorClass::Capability),
        (json!({"op": "mkdir", "path": "/made-up/a", "parents": true}), ErrorClass::Capability),
    ] {
        probe.std_steps(json!([step])).await.error(class);
    }
}

#[tokio::test]
async fn the_quotas_on_writes_and_handles_hold() {
    let probe = Rig::probe().await.with(|quotas| quotas.write_bytes = 1000);
    probe.write("a", "x".repeat(2000));
    let far = json!([{"seek": 1u64 << 40}, {"write": "x"}]);
    for step in [
        json!({"op": "copy", "from": "a", "to": "b"}),
        json!({"op": "copy", "from": "a", "to": "/dev/tmp/b"}),
        json!({"op": "resize", "path": "a", "size": 1u64 << 40}),
        json!({"op": "open", "path": "b", "mode": ["write", "create"], "then": far}),
    ] {
        probe.std_steps(json!([step])).await.error(ErrorClass::Write);
    }
    probe.std_steps(json!([{"op": "handle_flood", "path": "a"}])).await.error(ErrorClass::Handles);
    probe.std_steps(json!([{"op": "handle_flood", "path": "."}])).await.error(ErrorClass::Handles);
    let again = json!([{"op": "read", "path": "a", "repeat": 20_000}, {"op": "list", "path": ".", "repeat": 300}]);
    assert!(probe.std_steps(again).await.result.is_ok(), "closing gives the handles back");
}

#[tokio::test]
async fn copying_needs_no_more_memory_for_a_larger_file() {
    let probe = Rig::probe().await.with(|quotas| quotas.ram_bytes = 4 << 20);
    std::fs::File::create(probe.files.join("large")).unwrap().set_len(64 << 20).unwrap();
    let steps =
        json!([{"op": "copy", "from": "large", "to": "copy"}, {"op": "stat", "path": "copy"}]);
    assert_eq!(probe.std_steps(steps).await.value()[1]["size"], 64 << 20);
}

#[tokio::test]
async fn a_slow_operation_ends_at_the_deadline() {
    let probe = Rig::probe().await.with(|quotas| {
        (quotas.wall_time, quotas.write_bytes) = (ms(5), u64::MAX);
    });
    // The first write into a file copies all of it.
    probe.write("large", vec![1; 128 << 20]);
    for std in [false, true] {
        let open = json!({"op": "open", "std": std, "path": "large", "mode": ["write"], "then": [{"write": "x"}, "flush"]});
        let ran = probe.steps(json!([open])).await;
        ran.error(ErrorClass::WallTime);
        assert_eq!(ran.usage.written_bytes, 0, "the copy did not finish");
    }
}

#[tokio::test]
async fn devices_and_the_temporary_directory_need_no_capability() {
    let probe = Rig::probe().await;
    let steps = json!([
        {"op": "write", "path": "/dev/null", "text": "gone"},
        {"op": "read", "path": "/dev/stdin"},
        {"op": "write", "path": "/dev/stdout", "text": "shown"},
        {"op": "write", "path": "/dev/tmp/a", "text": "private"},
        {"op": "read", "path": "/dev/tmp/a"},
    ]);
    let ran = probe.std_steps(steps).await;
    assert_eq!(ran.value(), json!([null, "", null, null, "private"]));
    assert_eq!((ran.logs[0].message.as_str(), ran.staged.len()), ("shown", 0));
    assert_eq!(
        probe.std_steps(json!([{"op": "list", "path": "/dev/tmp"}])).await.value(),
        json!([[]])
    );
}
