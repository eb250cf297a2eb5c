//! Each limit ends a call with its own class, and the next call succeeds.

use neuron_core::ErrorClass::{self, *};
use neuron_core::Quotas;
use serde_json::json;

use crate::rig::{QUOTAS, Rig, ms};
use crate::wat_guests::{wat_guest, wat_neuron};

fn wall() -> Quotas {
    Quotas { wall_time: ms(30), ..QUOTAS }
}

fn cpu() -> Quotas {
    Quotas { cpu_time: ms(20), ..QUOTAS }
}

fn fuel() -> Quotas {
    Quotas { fuel: Some(1_000_000), ..QUOTAS }
}

fn ram(mb: u64) -> Quotas {
    Quotas { ram_bytes: mb << 20, ..QUOTAS }
}

#[tokio::test]
async fn handwritten_guests_end_with_the_right_class() {
    let echo = Rig::wat("echo").await;
    let cases: [(&str, Quotas, ErrorClass); _] = [
        ("spin", wall(), WallTime),
        ("spin", cpu(), CpuTime),
        ("spin", fuel(), Fuel),
        ("spin-at-start", wall(), WallTime),
        ("spin-at-start", cpu(), CpuTime),
        ("spin-at-start", fuel(), Fuel),
        ("random-loop", wall(), WallTime),
        ("random-loop", cpu(), CpuTime),
        ("memories", QUOTAS, Memory),
        ("table-growth", ram(1), Memory),
        ("table-growth", QUOTAS, Memory),
        ("echo", Quotas { ram_bytes: 1000, ..QUOTAS }, Memory),
        ("recursion", QUOTAS, Stack),
        ("handle-flood", QUOTAS, Handles),
        ("huge-result", QUOTAS, Output),
        ("crash", QUOTAS, Trap),
    ];
    for (name, quotas, class) in cases {
        let rig = Rig { quotas, ..echo.beside(&wat_guest(name)).await };
        for _ in 0..2 {
            let ran = rig.run("{}").await;
            assert_eq!(
                ran.result.as_ref().map_err(|error| error.class),
                Err(class),
                "{name}: {:?}",
                ran.result
            );
            assert!(ran.error(class).hint.is_some());
            assert!(ran.usage.peak_memory_bytes <= rig.quotas.ram_bytes, "{name}");
        }
        assert_eq!(echo.run("[1]").await.value(), json!([1]), "after {name}");
    }
}

#[tokio::test]
async fn compiled_guests_end_with_the_right_class() {
    let probe = Rig::probe().await;
    probe.write("a", "text");
    let little = || Quotas { write_bytes: 1000, ..QUOTAS };
    let cases = [
        (json!({"op": "sleep", "ms": 600_000}), wall(), WallTime),
        (json!({"op": "call", "name": "stuck", "catch": true}), wall(), WallTime),
        (json!({"op": "http", "url": "http://stuck.test", "catch": true}), wall(), WallTime),
        (json!({"op": "host_call_loop"}), cpu(), CpuTime),
        (json!({"op": "read", "path": "a", "repeat": u64::MAX}), wall(), WallTime),
        (json!({"op": "grow"}), ram(16), Memory),
        (json!({"op": "recurse", "frame": "small"}), QUOTAS, Stack),
        (json!({"op": "recurse", "frame": "large"}), QUOTAS, Stack),
        (json!({"op": "print_flood"}), QUOTAS, Output),
        (json!({"op": "log_flood"}), QUOTAS, Output),
        (json!({"op": "log", "message": "", "repeat": u64::MAX}), QUOTAS, Output),
        (json!({"op": "huge_result", "kb": 512}), QUOTAS, Output),
        (json!({"op": "handle_flood", "path": "a", "catch": true}), QUOTAS, Handles),
        (json!({"op": "write_mb", "path": "b", "mb": 1, "catch": true}), little(), Write),
        (
            json!({"op": "kv_set", "key": "k", "value": 1, "repeat": 501, "catch": true}),
            little(),
            Write,
        ),
        (
            json!({"op": "open", "path": "b", "mode": ["write", "create"], "then": [{"seek": 1u64 << 40}, {"write": "x"}, "flush"]}),
            QUOTAS,
            Write,
        ),
        (json!({"op": "trap"}), QUOTAS, Trap),
        (json!({"op": "exit", "code": 0}), QUOTAS, Neuron),
    ];
    for (step, quotas, class) in cases {
        let ran = Rig { quotas, ..probe.clone() }.steps(json!([step])).await;
        assert_eq!(
            ran.result.as_ref().map_err(|error| error.class),
            Err(class),
            "{step}: {:?}",
            ran.result
        );
        assert!(ran.logs.iter().map(|log| log.message.len()).sum::<usize>() <= 512 << 10);
        assert_eq!(probe.steps(json!([{"op": "counter"}])).await.value(), json!([1]));
    }
}

#[tokio::test]
async fn fuel_is_the_same_on_every_run_and_all_of_it_can_be_spent() {
    let probe = Rig::probe().await;
    let work = || json!([{"op": "compute", "limit": 50_000}]);
    let needed = probe.steps(work()).await.usage.fuel;
    assert!(needed > 500_000);
    assert_eq!(probe.steps(work()).await.usage.fuel, needed);

    let enough = probe.with(|quotas| quotas.fuel = Some(needed)).steps(work()).await;
    assert_eq!((enough.value(), enough.usage.fuel), (json!([5133]), needed));
    let short = probe.with(|quotas| quotas.fuel = Some(needed - 1)).steps(work()).await;
    short.error(Fuel);
    assert_eq!(short.usage.fuel, needed - 1);
}

#[tokio::test]
async fn memories_are_summed() {
    let ran = Rig { quotas: ram(301), ..Rig::wat("memories").await }.run("1").await;
    assert_eq!(ran.value(), json!(1));
    assert_eq!(ran.usage.peak_memory_bytes, (300 << 20) + (64 << 10));
}

#[tokio::test]
async fn a_guests_own_maximum_is_no_quota() {
    let guest = wat_neuron(
        r#"(module
          (import "host" "ok" (func $ok (param i32 i32) (result i32)))
          (memory 1 1)
          (func (export "run") (param i32 i32) (result i32)
            (if (i32.ne (memory.grow (i32.const 1)) (i32.const -1)) (then (unreachable)))
            (call $ok (local.get 0) (local.get 1))))"#,
    );
    let ran = Rig::wat("echo").await.beside(&guest).await.run("1").await;
    assert_eq!((ran.value(), ran.usage.peak_memory_bytes), (json!(1), 128 << 10));
}

#[tokio::test]
async fn result_prints_and_logs_share_one_quota() {
    let text = "x".repeat(99);
    let steps = || json!([{"op": "print", "text": text}, {"op": "log", "message": text}]);
    let probe = Rig::probe().await;
    let total = 100 + 99 + "[null,null]".len() as u64;
    let ran = probe.with(|quotas| quotas.output_bytes = total).steps(steps()).await;
    assert_eq!((ran.value(), ran.usage.output_bytes), (json!([null, null]), total));
    probe.with(|quotas| quotas.output_bytes = total - 1).steps(steps()).await.error(Output);
}

#[tokio::test]
async fn files_and_kv_share_one_quota() {
    let steps = || json!([{"op": "write", "path": "a", "text": "12345"}, {"op": "kv_set", "key": "k", "value": 12}]);
    let probe = Rig::probe().await;
    let ran = probe.with(|quotas| quotas.write_bytes = 8).steps(steps()).await;
    assert_eq!((ran.value(), ran.usage.written_bytes), (json!([null, null]), 8));
    probe.with(|quotas| quotas.write_bytes = 7).steps(steps()).await.error(Write);
}

#[tokio::test]
async fn closed_files_do_not_count_as_handles() {
    let probe = Rig::probe().await;
    probe.write("a", "text");
    let most = neuron_sandbox::MAX_OPEN_FILES;
    let steps = json!([{"op": "read", "path": "a", "repeat": 1000}, {"op": "handle_flood", "path": "a", "count": most}]);
    assert_eq!(probe.steps(steps).await.value(), json!(["text", null]));
}

#[tokio::test]
async fn a_reused_slot_shows_nothing_of_the_last_call() {
    let (dirty, echo) = (Rig::wat("dirty").await, wat_guest("echo"));
    let echo = dirty.beside(&echo).await;
    for _ in 0..3 {
        assert_eq!(dirty.run("1").await.value(), json!(1));
        assert_eq!(dirty.run("2").await.value(), json!(2));
        assert_eq!(echo.run("3").await.value(), json!(3));
    }
}
