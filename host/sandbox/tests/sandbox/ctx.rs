//! What a guest can reach, and what it is told.

use neuron_core::ErrorClass;
use neuron_sandbox::Level;
use serde_json::json;

use crate::rig::Rig;

#[tokio::test]
async fn file_operations_reach_the_view() {
    let probe = Rig::probe().await;
    probe.write("in/a", "hello");
    probe.write("in/skipped/b", "");
    let ran = probe
        .steps(json!([
            {"op": "open", "path": "in/a", "mode": ["read"], "then": [{"seek_end": -3}, {"read": 2}]},
            {"op": "mkdir", "path": "out"},
            {"op": "write", "path": "out/b", "text": "x"},
            {"op": "append", "path": "out/b", "text": "y"},
            {"op": "rename", "from": "out/b", "to": "out/c"},
            {"op": "read", "path": "out/c"},
            {"op": "list", "path": "out"},
            {"op": "walk", "path": "in", "skip_dirs": ["skipped"]},
            {"op": "remove", "path": "in/a"},
            {"op": "exists", "path": "in/a"},
        ]))
        .await;
    assert_eq!(
        ran.value(),
        json!([[2, "ll"], null, null, null, null, "xy", ["c"], ["in/a"], null, false])
    );
    assert!(ran.staged.contains(&probe.files.join("out/c")));
    assert!(probe.files.join("in/a").exists());
}

#[tokio::test]
async fn http_and_kv_reach_the_services() {
    let steps = json!([
        {"op": "http", "method": "PUT", "url": "http://a.test/", "body": "hi"},
        {"op": "secret", "name": "token"},
        {"op": "kv_set", "key": "k", "value": [1]},
        {"op": "kv_get", "key": "k"},
        {"op": "kv_delete", "key": "k"},
        {"op": "kv_get", "key": "k"},
    ]);
    let value = Rig::probe().await.steps(steps).await.value();
    let response = json!({"status": 201, "headers": {}, "body": "PUT http://a.test/ hi"});
    assert_eq!(value, json!([response, "<token>", null, [1], null, null]));
}

#[tokio::test]
async fn an_unhandled_refusal_gives_the_call_its_class_message_and_hint() {
    let probe = Rig::probe().await;
    let handled = json!({"op": "read", "path": "missing", "catch": true, "repeat": 3000});
    let ran = probe.steps(json!([handled, {"op": "call", "name": "other"}])).await;
    let error = ran.error(ErrorClass::UndeclaredSynapse);
    assert_eq!(error.message.matches("`other` is not declared").count(), 1);
    assert_eq!(error.hint.as_deref(), Some("declare it"));

    probe.steps(json!([{"op": "read", "path": "../outside"}])).await.error(ErrorClass::Capability);
}

#[tokio::test]
async fn a_guest_cannot_claim_a_refusal_that_never_happened() {
    let ran = Rig::wat("liar").await.run("{}").await;
    assert_eq!(ran.error(ErrorClass::Neuron).message, "refused");
}

#[tokio::test]
async fn failures_say_where_and_stay_short() {
    let probe = Rig::probe().await;
    let ran = probe.steps(json!([{"op": "panic", "message": "boom"}])).await;
    let message = &ran.result.unwrap_err().message;
    assert!(message.contains("boom") && message.contains(".rs:"), "{message}");

    let long = format!("first {} last", "é".repeat(1 << 20));
    let ran = probe.steps(json!([{"op": "fail", "message": long}])).await;
    let message = &ran.error(ErrorClass::Neuron).message;
    assert!(message.len() < 10_000 && message.contains("first") && message.ends_with("last"));

    let ran = Rig::wat("crash").await.run("{}").await;
    let message = &ran.error(ErrorClass::Trap).message;
    assert!(message.contains("out of bounds") && message.contains("`stray`"), "{message}");
}

#[tokio::test]
async fn prints_and_logs_come_back_in_order_even_from_a_failure() {
    let steps = json!([
        {"op": "print", "text": "one\ntwo"},
        {"op": "log", "message": "three", "level": "warning"},
        {"op": "print", "text": "four", "stderr": true},
        {"op": "trap"},
    ]);
    let ran = Rig::probe().await.steps(steps).await;
    let logs: Vec<_> = ran.logs.iter().map(|log| (log.level, log.message.as_str())).collect();
    let expected = [
        (Level::Stdout, "one"),
        (Level::Stdout, "two"),
        (Level::Warning, "three"),
        (Level::Stderr, "four"),
    ];
    assert_eq!(logs, expected);
}

#[tokio::test]
async fn wasi_gives_clocks_and_randomness_but_no_sockets() {
    let probe = Rig::probe().await;
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let steps = json!([
        {"op": "clock"},
        {"op": "random"},
        {"op": "read", "std": true, "path": "../outside", "catch": true},
        {"op": "std_connect", "address": listener.local_addr().unwrap(), "catch": true},
    ]);
    let (first, second) =
        (probe.steps(steps.clone()).await.value(), probe.steps(steps).await.value());
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    assert!(now - first[0]["unix_ms"].as_u64().unwrap() < 60_000);
    assert_ne!(first[1], second[1]);
    assert_eq!(first[3]["error"]["class"], "neuron", "it is not blamed on the refused file");
    assert!(listener.accept().is_err());
}

#[tokio::test]
async fn a_guest_sees_its_quotas_shrink() {
    let probe = Rig::probe().await.with(|quotas| quotas.fuel = Some(1 << 30));
    let steps = json!([
        {"op": "quota"},
        {"op": "grow", "mb": 2},
        {"op": "write_mb", "path": "a", "mb": 1},
        {"op": "log", "message": "x".repeat(1024)},
        {"op": "quota"},
    ]);
    let value = probe.steps(steps).await.value();
    let spent = |key: &str| value[0][key].as_f64().unwrap() - value[4][key].as_f64().unwrap();
    assert_eq!((spent("max_write_mb"), spent("max_stdout_kb")), (1.0, 1.0));
    assert!(spent("ram_mb") >= 2.0);
    assert!(["fuel", "wall_time_s", "cpu_time_s"].into_iter().all(|key| spent(key) > 0.0));
}
