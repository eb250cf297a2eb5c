//! Upgrades, tampering, annotations and replay in a running host.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use neuron_artifacts::{ECHO, PROBE};
use neuron_host::{AuditFilter, Autonomy, CallOptions, ErrorClass, Host, Notes, State};
use serde_json::json;

use crate::harness::{World, bundle, class, manifest, probe_bundle, value};
use crate::http::rig::Gate;

#[tokio::test]
async fn a_changed_file_means_quarantine() {
    let world = World::new();
    world.probe("probe", "").await;
    value(world.steps("probe", json!([])).await);
    assert_eq!(world.host().registry().status("probe").unwrap().state, State::Active);

    world.edit_installed("probe", "manifest.yaml", |text| text + "capabilities: ['fs-read:/']");
    assert_eq!(
        class(&Host::open(world.options()).unwrap().invoke("probe", json!({})).await),
        ErrorClass::Signature
    );
    assert!(!world.steps("probe", json!([])).await.ok);
    assert_eq!(world.host().registry().status("probe").unwrap().state, State::Quarantined);
    let filter =
        AuditFilter { event: Some("neuron.signature.invalid".into()), ..AuditFilter::default() };
    assert_eq!(world.operator().audit_entries(&filter).await.unwrap().len(), 1);
}

/// Each version's output schema fits only its own body, so a mixed pair would fail.
#[tokio::test(flavor = "multi_thread")]
async fn a_hundred_reloads_under_calls_fail_none_and_mix_no_versions() {
    let world = World::new();
    let version = |kind: &str, body| {
        let manifest = manifest("shifty", "")
            .replace("output_schema: {}", &format!("output_schema: {{ type: {kind} }}"));
        bundle(&[
            ("manifest.yaml", manifest.as_bytes()),
            ("body.wasm", body),
            ("birth.yaml", b"- input: {}"),
        ])
    };
    let versions = [version("object", ECHO.wasm), version("array", PROBE.wasm)];
    world.policy("rates: { sender_per_minute: null, tool_per_minute: null }");
    let installer = Host::open(world.options()).unwrap();
    installer.operator("test").install(versions[1].clone()).await.unwrap();

    let done = Arc::new(AtomicBool::new(false));
    let mut callers = tokio::task::JoinSet::new();
    for _ in 0..3 {
        let (host, done) = (world.host().clone(), done.clone());
        callers.spawn(async move {
            while !done.load(Ordering::Relaxed) {
                value(host.invoke("shifty", json!({})).await);
                tokio::task::yield_now().await;
            }
        });
    }
    for round in 0..100 {
        installer.operator("test").install(versions[round % 2].clone()).await.unwrap();
        assert_eq!(
            value(world.host().invoke("shifty", json!({})).await).is_object(),
            round % 2 == 0
        );
    }
    done.store(true, Ordering::Relaxed);
    callers.join_all().await;
}

#[tokio::test]
async fn an_agent_is_not_offered_what_its_level_always_denies() {
    let world = World::new();
    world.probe("pure", "").await;
    world.probe("writer", "capabilities: ['fs-write:.']").await;
    world.probe("indirect", "may_call: [writer]").await;
    let offered = async |autonomy| {
        let tools = world
            .operator()
            .offered(10, CallOptions { autonomy: Some(autonomy), ..CallOptions::default() })
            .await
            .unwrap();
        tools.into_iter().map(|tool| (tool.name, tool.read_only)).collect::<Vec<_>>()
    };
    assert_eq!(offered(Autonomy::ReadOnly).await, [("pure".into(), true)]);
    assert_eq!(
        offered(Autonomy::Supervised).await,
        [("indirect".into(), false), ("pure".into(), true), ("writer".into(), false)]
    );
}

#[tokio::test]
async fn gaps_and_cost_are_attached_at_the_call_or_later() {
    let world = World::new();
    world.probe("probe", "").await;
    let notes = Notes {
        goal: Some("tidy up".into()),
        gap_pre: Some(0.75),
        cost_eur: Some(0.25),
        ..Notes::default()
    };
    let id = world
        .host()
        .invoke_with("probe", json!({}), CallOptions { notes, ..CallOptions::default() })
        .await
        .invocation_id;
    let later = Notes { gap_post: Some(0.25), cost_eur: Some(0.5), ..Notes::default() };
    assert_eq!(
        world
            .operator()
            .acting_for("mallory")
            .unwrap()
            .annotate(&id, later.clone())
            .await
            .unwrap_err()
            .class,
        ErrorClass::NotFound
    );
    world.operator().annotate(&id, later).await.unwrap();
    assert_eq!(
        world.journal::<f64>("probe", "SELECT gap_pre - gap_post + cost_cents FROM invocations"),
        [50.5]
    );
    assert_eq!(
        serde_json::to_value(world.operator().budget().await.unwrap()).unwrap()["spent_today_eur"],
        0.5
    );
}

async fn record(world: &World, steps: serde_json::Value) -> neuron_host::CallResult {
    world
        .host()
        .invoke_with(
            "probe",
            json!({"steps": steps}),
            CallOptions { record: true, ..CallOptions::default() },
        )
        .await
}

#[tokio::test]
async fn a_replay_gives_the_result_and_the_fuel_without_touching_the_world() {
    let world = World::new();
    world.policy("autonomy: full");
    world.write("home/notes/a", "then");
    world.probe("probe", "capabilities: ['fs-read:~/notes', 'fs-write:~/notes']").await;
    let steps = json!([{"op": "read", "path": "~/notes/a"}, {"op": "random"}, {"op": "clock"}, {"op": "write", "path": "~/notes/b", "text": "b"}]);
    let recorded = record(&world, steps).await;
    std::fs::remove_dir_all(world.path("home/notes")).unwrap();
    world.probe("probe", "").await;

    let replay = world.operator().replay(&recorded.invocation_id, None).await.unwrap();
    assert!(replay.same_result && replay.same_fuel, "{replay:?}");
    assert_eq!(
        (replay.result.value, replay.result.usage.fuel),
        (recorded.value, recorded.usage.fuel)
    );
    assert!(!world.path("home/notes").exists());
    assert_eq!(world.journal::<i64>("probe", "SELECT count(*) FROM invocations"), [1]);

    let echo = neuron_host::Bundle::read(ECHO.dir()).unwrap();
    assert!(
        !world.operator().replay(&recorded.invocation_id, Some(echo)).await.unwrap().same_result
    );
    assert_eq!(
        world
            .operator()
            .acting_for("mallory")
            .unwrap()
            .replay(&recorded.invocation_id, None)
            .await
            .unwrap_err()
            .class,
        ErrorClass::NotFound
    );
}

#[tokio::test]
async fn a_recording_becomes_a_birth_test_that_passes() {
    let world = World::new();
    world.policy("autonomy: full");
    world.write("home/notes/a", "yes: no\n\t\"quoted\" \r\n");
    world.write("home/notes/unread", "");
    let extra = "capabilities: ['fs-read:~/notes', kv]\nmay_call: [inner]";
    world.probe("inner", "").await;
    world.probe("probe", extra).await;
    value(world.steps("probe", json!([{"op": "kv_set", "key": "k", "value": "1.0"}])).await);
    let steps = json!([{"op": "read", "path": "~/notes/a"}, {"op": "list", "path": "~/notes"}, {"op": "kv_get", "key": "k"}, {"op": "call", "name": "inner"}]);
    let test =
        world.operator().replay_as_test(&record(&world, steps).await.invocation_id).await.unwrap();

    let mut files = probe_bundle("probe", extra).files().clone();
    files.insert("birth.yaml".into(), test.clone().into_bytes());
    let report = World::new()
        .operator()
        .test(&neuron_host::Bundle::from_files(files).unwrap())
        .await
        .unwrap();
    assert!(report.ok && report.tests.len() == 1, "{test}\n{report:?}");
}

#[tokio::test]
async fn a_run_is_annotated_in_its_own_journal_beside_an_installed_namesake() {
    let world = World::new();
    world.probe("probe", "").await;
    let (bundle, options) = (probe_bundle("probe", ""), CallOptions::default());
    let ran =
        world.operator().run(bundle, json!({}).into(), options, async |_| None).await.unwrap();
    let notes = Notes { gap_pre: Some(0.5), ..Notes::default() };
    world.operator().annotate(&ran.invocation_id, notes).await.unwrap();
    assert_eq!(world.journal::<f64>(".runs/probe", "SELECT gap_pre FROM invocations"), [0.5]);
}

#[tokio::test]
async fn a_call_in_flight_reaches_no_kv_of_a_namesake_installed_after_a_removal() {
    let set = |value| json!({ "op": "kv_set", "key": "k", "value": value });
    let get = json!({ "op": "kv_get", "key": "k" });
    let extra = "capabilities: [kv]\nmay_call: [gate]";
    for (late, is_removed) in [(set("old"), true), (get.clone(), true), (set("old"), false)] {
        let world = World::new();
        let mut gate = Gate::register(world.host());
        world.probe("probe", extra).await;
        let in_flight = world.steps("probe", json!([{ "op": "call", "name": "gate" }, late]));
        let replace = async {
            let _waiting = gate.arrival().await;
            let other = Host::open(world.options()).unwrap();
            if is_removed {
                other.registry().remove("probe", true, other.operator("test").actor()).unwrap();
            }
            let extra = if is_removed { extra } else { "capabilities: [kv]" };
            other.operator("test").install(probe_bundle("probe", extra)).await.unwrap();
            value(world.steps("probe", json!([set("new")])).await);
        };
        let (ended, ()) = tokio::join!(in_flight, replace);

        let expected = if is_removed { (Some(ErrorClass::Conflict), "new") } else { (None, "old") };
        let stored = value(world.steps("probe", json!([get])).await);
        assert_eq!((ended.error.map(|error| error.class), stored[0].as_str().unwrap()), expected);
    }
}

#[tokio::test]
async fn dry_runs_earn_no_trust_and_count_in_no_success_rate() {
    let world = World::new();
    world.probe("inner", "capabilities: ['fs-read:.']").await;
    world.probe("outer", "capabilities: ['fs-read:.']\nmay_call: [inner]").await;
    let input = json!({ "steps": [{ "op": "call", "name": "inner" }] });
    let notes = Notes { cost_eur: Some(0.25), ..Notes::default() };
    let dry_run = CallOptions { dry_run: true, notes, ..CallOptions::default() };
    value(world.host().invoke_with("outer", input.clone(), dry_run).await);
    let operator = world.operator();
    for calls in [0, 1] {
        for name in ["outer", "inner"] {
            let (stats, status) =
                (operator.stats(name, None).await.unwrap(), operator.status(name).await.unwrap());
            let samples = stats.trust.iter().map(|score| score.samples).sum();
            let counts = [stats.calls, stats.successes, status.calls, status.successes, samples];
            assert_eq!(counts, [calls; 5], "{name}");
        }
        value(world.host().invoke("outer", input.clone()).await);
    }
    assert_eq!(operator.stats("outer", None).await.unwrap().cost_cents, 25.0);
    let verdicts = world.journal::<String>("outer", "SELECT verdict FROM invocations");
    assert_eq!(verdicts, ["dry_run", "allow", "allow"]);
}

#[test]
fn a_command_that_lost_its_workspace_variable_makes_no_second_workspace() {
    let world = World::new();
    assert_eq!(world.json(&["init"]).0, 0);
    let without_variable = |verb| {
        let mut command = world.command(&[verb]);
        command.env_remove("NEURON_WORKSPACE").env_remove("XDG_DATA_HOME").output().unwrap()
    };
    let refused = without_variable("list");
    let message = String::from_utf8_lossy(&refused.stderr);
    assert!(message.contains(world.path("workspace").to_str().unwrap()), "{refused:?}");
    assert_eq!(refused.status.code(), Some(2));
    assert_eq!(std::fs::read_dir(world.path("home")).unwrap().count(), 0);

    assert!(without_variable("init").status.success());
    assert!(without_variable("list").status.success());
}

#[test]
fn lost_keys_stop_every_command_until_others_are_adopted() {
    let world = World::embedded();
    let echo = neuron_artifacts::ECHO.dir().to_str().unwrap();
    assert_eq!(world.json(&["install", echo]).0, 0);
    std::fs::remove_dir_all(world.path("config")).unwrap();
    for command in [&["list"][..], &["init"], &["invoke", "echo"], &["audit", "--verify"]] {
        let (status, reply) = world.json(command);
        assert!(
            status == 1 && reply["error"]["hint"].to_string().contains("--adopt-keys"),
            "{reply}"
        );
        assert!(!world.path("config").exists());
    }

    assert_eq!(world.json(&["init", "--adopt-keys"]).0, 0);
    assert_eq!(world.json(&["invoke", "echo"]).1["error"]["class"], "signature");
    let installed = world.path("workspace/neurons/echo");
    assert_eq!(world.json(&["install", installed.to_str().unwrap()]).0, 0);
    assert_eq!(world.json(&["invoke", "echo"]).0, 0);
    assert_eq!(world.json(&["audit", "--verify"]).0, 0);
}
