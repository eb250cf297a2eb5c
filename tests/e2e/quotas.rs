//! Misbehaving guests end with the right class and a journal row, and the next call succeeds.

use neuron_host::{ErrorClass, Host, HostOptions, Outcome};
use serde_json::json;

use crate::harness::{World, bundle, class, eventually, manifest, value};

#[path = "../guests/wat/mod.rs"]
mod wat_guests;

fn last_row(world: &World, name: &str) -> String {
    let sql = "SELECT outcome || ' ' || coalesce(error_class, '') FROM invocations ORDER BY invocation_id";
    world.journal(name, sql).pop().expect("a journal row")
}

#[tokio::test]
async fn each_misbehaviour_has_its_own_class() {
    let world = World::new();
    world.write("workspace/files/a.txt", "a");
    for (quotas, step, expected) in [
        ("wall_time_s: 0.2", json!({"op": "spin"}), ErrorClass::WallTime),
        ("wall_time_s: 0.2", json!({"op": "sleep", "ms": 600_000}), ErrorClass::WallTime),
        ("wall_time_s: 0.2", json!({"op": "host_call_loop"}), ErrorClass::WallTime),
        ("cpu_time_s: 0.05", json!({"op": "spin"}), ErrorClass::CpuTime),
        ("fuel: 5000000", json!({"op": "spin"}), ErrorClass::Fuel),
        ("ram_mb: 16", json!({"op": "grow"}), ErrorClass::Memory),
        ("", json!({"op": "recurse", "frame": "small"}), ErrorClass::Stack),
        ("", json!({"op": "recurse", "frame": "large"}), ErrorClass::Stack),
        ("", json!({"op": "print_flood"}), ErrorClass::Output),
        ("", json!({"op": "log_flood"}), ErrorClass::Output),
        ("", json!({"op": "huge_result", "kb": 4096}), ErrorClass::Output),
        (
            "",
            json!({"op": "handle_flood", "path": world.path("workspace/files/a.txt"), "catch": true}),
            ErrorClass::Handles,
        ),
        (
            "max_write_mb: 1",
            json!({"op": "write_mb", "path": world.path("workspace/files/big"), "mb": 2, "catch": true}),
            ErrorClass::Write,
        ),
        ("", json!({"op": "cycle", "name": "wild", "catch": true}), ErrorClass::Depth),
        ("", json!({"op": "trap"}), ErrorClass::Trap),
        ("", json!({"op": "panic", "message": "no"}), ErrorClass::Neuron),
    ] {
        world.probe("wild", &format!("capabilities: ['fs-read:.', 'fs-write:.']\nmay_call: [wild]\nquotas: {{ {quotas} }}")).await;
        let result = world.steps("wild", json!([step])).await;
        assert_eq!(class(&result), expected, "{step}: {:?}", result.error);
        assert_eq!(
            last_row(&world, "wild"),
            format!("{} {expected}", expected.outcome()),
            "{step}"
        );
        assert_eq!(
            value(world.steps("wild", json!([{"op": "counter"}])).await),
            json!([1]),
            "after {step}"
        );
    }
    assert!(!world.path("workspace/files/big").exists());
}

#[tokio::test]
async fn guests_that_no_compiler_would_emit_are_held_too() {
    let world = World::new();
    world.probe("tame", "").await;
    for (guest, quotas, expected) in [
        ("spin-at-start", "wall_time_s: 0.1", ErrorClass::WallTime),
        ("memories", "", ErrorClass::Memory),
        ("table-growth", "ram_mb: 4", ErrorClass::Memory),
        ("recursion", "", ErrorClass::Stack),
        ("huge-result", "", ErrorClass::Output),
        ("liar", "", ErrorClass::Neuron),
    ] {
        let manifest = manifest(guest, &format!("quotas: {{ {quotas} }}"));
        let birth = format!("- expect: {{ error: {expected} }}");
        let files = [
            ("manifest.yaml", manifest.as_bytes()),
            ("body.wasm", &wat_guests::wat_guest(guest)),
            ("birth.yaml", birth.as_bytes()),
        ];
        world.operator().install(bundle(&files)).await.unwrap();
        assert_eq!(class(&world.host().invoke(guest, json!({})).await), expected, "{guest}");
        assert_eq!(last_row(&world, guest), format!("{} {expected}", expected.outcome()));
        assert!(world.steps("tame", json!([])).await.ok);
    }
}

#[tokio::test]
async fn a_panic_comes_back_with_its_message_and_location() {
    let world = World::new();
    world.probe("probe", "").await;
    let error = world
        .steps("probe", json!([{"op": "panic", "message": "out of cheese"}]))
        .await
        .error
        .unwrap();
    assert!(
        error.message.contains("out of cheese") && error.message.contains("misbehave.rs:"),
        "{error}"
    );
}

#[tokio::test]
async fn fuel_is_the_same_on_every_run() {
    let world = World::new();
    world.probe("probe", "").await;
    let mut burned = Vec::new();
    for _ in 0..3 {
        burned.push(
            world.steps("probe", json!([{"op": "compute", "limit": 200_000}])).await.usage.fuel,
        );
    }
    assert!(burned[0] > 1_000_000 && burned.iter().all(|fuel| *fuel == burned[0]), "{burned:?}");
}

#[tokio::test]
async fn the_hourly_limit_holds_across_hosts() {
    let world = World::new();
    world.probe("rare", "quotas: { max_invocations_per_hour: 2 }").await;
    let other = Host::open(world.options()).unwrap();
    assert!(world.steps("rare", json!([])).await.ok && other.invoke("rare", json!({})).await.ok);
    assert_eq!(class(&world.steps("rare", json!([])).await), ErrorClass::Rate);
}

#[tokio::test]
async fn a_dropped_call_is_journalled_writes_nothing_and_frees_its_slot() {
    let world = World::new();
    world.probe("probe", "capabilities: ['fs-write:.']").await;
    let host = Host::open(HostOptions { max_calls: 1, max_queued: 0, ..world.options() }).unwrap();
    assert!(host.invoke("probe", json!({})).await.ok);

    let steps = json!({"steps": [{"op": "write", "path": world.path("workspace/files/a"), "text": "a"}, {"op": "spin"}]});
    let mut running = Box::pin(host.invoke("probe", steps));
    let staging = world.path("workspace/state/file-changes/staging");
    let has_staged = || std::fs::read_dir(&staging).is_ok_and(|mut it| it.next().is_some());
    tokio::select! {
        ended = &mut running => panic!("it ended by itself: {ended:?}"),
        () = eventually("the write", async || has_staged().then_some(())) => {}
    }
    assert_eq!(class(&host.invoke("probe", json!({})).await), ErrorClass::Overloaded);
    drop(running);

    // Other threads may write the row and remove the staged file.
    let is_over = || last_row(&world, "probe") == "error cancelled" && !has_staged();
    eventually("the row and the removal", async || is_over().then_some(())).await;
    assert_eq!(world.read("workspace/files/a"), None);
    assert_eq!(host.invoke("probe", json!({})).await.outcome, Outcome::Success);
}

#[tokio::test]
async fn the_hourly_ceiling_holds_for_a_manifest_that_is_silent_or_above_it() {
    let world = World::new();
    world.probe("silent", "").await;
    world.probe("above", "quotas: { max_invocations_per_hour: 100 }").await;
    world.policy("quota_ceilings: { max_invocations_per_hour: 2 }");
    for name in ["silent", "above"] {
        for _ in 0..2 {
            assert!(world.steps(name, json!([])).await.ok);
        }
        assert_eq!(class(&world.steps(name, json!([])).await), ErrorClass::Rate);
    }
}
