//! Calls beside one another, on one thread.

use neuron_core::ErrorClass;
use neuron_sandbox::{EngineOptions, Usage};
use serde_json::json;
use tokio::time::timeout;

use crate::rig::{Rig, ms, options};
use crate::wat_guests::wat_guest;

#[tokio::test]
async fn sleeping_costs_no_cpu_time_even_beside_a_spinning_guest() {
    let probe = Rig::probe().await;
    let spinner = probe.beside(&wat_guest("spin")).await.with(|quotas| quotas.cpu_time = ms(150));
    let spinning = tokio::spawn(async move { spinner.run("{}").await });
    let sleeper = probe.with(|quotas| quotas.cpu_time = ms(50));
    let slept = sleeper.steps(json!([{"op": "sleep", "ms": 25, "repeat": 4}])).await;
    assert_eq!(slept.value(), json!([null]));
    assert!(slept.usage.wall >= ms(100));

    let spun = spinning.await.unwrap();
    spun.error(ErrorClass::CpuTime);
    assert!(spun.usage.cpu >= ms(150));
}

#[tokio::test]
async fn busy_guests_let_other_tasks_run() {
    let echo = Rig::wat("echo").await;
    let mut busy = Vec::new();
    for name in ["spin", "spin-at-start", "random-loop"] {
        let rig = echo.beside(&wat_guest(name)).await;
        busy.push(tokio::spawn(async move { rig.run("{}").await.result }));
    }
    for _ in 0..10 {
        tokio::time::sleep(ms(1)).await;
        assert_eq!(echo.run("1").await.value(), json!(1));
    }
    assert!(busy.iter().all(|task| !task.is_finished()));
}

#[tokio::test]
async fn a_dropped_call_reports_its_usage_and_frees_its_slots() {
    let spin = Rig::load(EngineOptions { max_calls: 1, ..options() }, &wat_guest("spin")).await;
    for _ in 0..30 {
        let mut usage = Usage::default();
        assert!(timeout(ms(1), spin.run_into("{}", &mut usage)).await.is_err());
        assert!(usage.fuel > 0 && !usage.cpu.is_zero() && usage.wall >= usage.cpu);
        assert_eq!(usage.peak_memory_bytes, 64 << 10);
    }
    assert_eq!(spin.beside(&wat_guest("echo")).await.run("1").await.value(), json!(1));
}

#[tokio::test]
async fn one_calls_deadline_leaves_another_alone() {
    let probe = Rig::probe().await;
    let hasty = probe.with(|quotas| quotas.wall_time = ms(10));
    let nap = || json!([{"op": "sleep", "ms": 60}]);
    let (patient, hasty) = tokio::join!(probe.steps(nap()), hasty.steps(nap()));
    assert_eq!(patient.value(), json!([null]));
    hasty.error(ErrorClass::WallTime);
}
