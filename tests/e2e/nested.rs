//! `ctx.call`: what a callee may reach, and what it shares with its caller.

use neuron_host::policy::Reversibility;
use neuron_host::{Answer, ErrorClass, Outcome, State, Tool};
use serde_json::{Value, json};

use crate::harness::{World, class, eventually, value};

fn call(name: &str, steps: Value) -> Value {
    json!({"op": "call", "name": name, "input": {"steps": steps}})
}

fn caught(mut step: Value) -> Value {
    step["catch"] = true.into();
    step
}

#[tokio::test]
async fn only_declared_installed_callable_neurons_are_reached() {
    let world = World::new();
    world.probe("outer", "may_call: [inner, absent]").await;
    world.probe("inner", "").await;
    world.probe("other", "").await;
    assert_eq!(
        value(
            world
                .steps("outer", json!([call("inner", json!([{"op": "value", "value": 7}]))]))
                .await
        ),
        json!([[7]])
    );
    assert_eq!(
        class(&world.steps("outer", json!([call("other", json!([]))])).await),
        ErrorClass::UndeclaredSynapse
    );
    assert_eq!(
        class(&world.steps("outer", json!([call("absent", json!([]))])).await),
        ErrorClass::NotFound
    );
    world.operator().set_state("inner", State::Quarantined, "a test").await.unwrap();
    assert_eq!(
        class(&world.steps("outer", json!([call("inner", json!([]))])).await),
        ErrorClass::State
    );
}

#[tokio::test]
async fn a_callees_capabilities_are_decided_before_anything_runs() {
    let world = World::new();
    world.write("home/notes/a", "a");
    world.probe("outer", "may_call: [inner]").await;
    world.probe("inner", "capabilities: ['fs-read:~/notes']").await;
    let asked = world
        .steps("outer", json!([call("inner", json!([{"op": "read", "path": "~/notes/a"}]))]))
        .await;
    let id = asked.proposal.unwrap().proposal.id;
    assert_eq!(
        value(world.host().answer(&id, "owner", Answer::Once, "test").await.unwrap().unwrap()),
        json!([["a"]])
    );

    world.policy("rules: [{ id: no-inner, match: { tool: inner }, effect: deny }]");
    assert_eq!(class(&world.steps("outer", json!([])).await), ErrorClass::Policy);
}

#[tokio::test]
async fn input_paths_and_built_ins_reach_only_what_the_caller_does() {
    let world = World::new();
    world.policy("autonomy: full");
    world.write("home/open/a", "open");
    world.write("home/closed/a", "closed");
    world
        .probe(
            "outer",
            "capabilities: ['fs-read:~/open']\nmay_call: [inner, fs-read, fs-list, fs-write]",
        )
        .await;
    world.probe("inner", "capabilities: ['fs-read:$root']").await;
    let through_inner = |root, path| json!({"op": "call", "name": "inner", "input": {"root": root, "steps": [{"op": "read", "path": path}]}});
    let built_in = |name, input: Value| json!({"op": "call", "name": name, "input": input});

    let steps = json!([
        through_inner("~", "~/open/a"),
        built_in("fs-read", json!({"path": "~/open/a"})),
        built_in("fs-list", json!({"path": "~/open"}))
    ]);
    let seen = value(world.steps("outer", steps).await);
    assert_eq!(
        (&seen[0], &seen[1]["content"], &seen[2]["entries"][0]["name"]),
        (&json!(["open"]), &json!("open"), &json!("a"))
    );
    for step in [
        through_inner("~", "~/closed/a"),
        through_inner("~/closed/a", "~/closed/a"),
        built_in("fs-read", json!({"path": "~/closed/a"})),
        built_in("fs-list", json!({"path": "~"})),
        built_in("fs-write", json!({"path": "~/open/a", "content": "x"})),
    ] {
        assert_eq!(
            class(&world.steps("outer", json!([step])).await),
            ErrorClass::Capability,
            "{step}"
        );
    }
}

#[tokio::test]
async fn callees_draw_on_the_callers_allowances() {
    let world = World::new();
    world.probe("inner", "").await;
    for (quotas, step, expected) in [
        ("fuel: 5000000", json!({"op": "spin"}), ErrorClass::Fuel),
        ("wall_time_s: 0.2", json!({"op": "sleep", "ms": 600_000}), ErrorClass::WallTime),
    ] {
        world.probe("outer", &format!("may_call: [inner]\nquotas: {{ {quotas} }}")).await;
        assert_eq!(
            class(&world.steps("outer", json!([caught(call("inner", json!([step])))])).await),
            expected
        );
        let classes = world.journal::<String>(
            "inner",
            "SELECT error_class FROM invocations ORDER BY invocation_id",
        );
        assert_eq!(classes.last().unwrap(), expected.as_str());
    }
    world.probe("outer", "may_call: [inner]\nquotas: { ram_mb: 24 }").await;
    let grow = json!({"op": "grow", "mb": 14});
    assert_eq!(
        class(&world.steps("outer", json!([grow, call("inner", json!([grow]))])).await),
        ErrorClass::Memory
    );
}

#[tokio::test]
async fn a_callees_own_quota_is_a_failure_that_its_caller_can_handle() {
    let world = World::new();
    world.probe("outer", "may_call: [inner]").await;
    world.probe("inner", "quotas: { fuel: 5000000 }").await;
    let result = world
        .steps(
            "outer",
            json!([caught(call(
                "inner",
                json!([{"op": "log", "message": "hello"}, {"op": "spin"}])
            ))]),
        )
        .await;
    assert_eq!(
        (result.logs[0].message.as_str(), result.logs[0].neuron.as_deref()),
        ("hello", Some("inner"))
    );
    assert_eq!(value(result)[0]["error"]["class"], "fuel");
}

#[tokio::test]
async fn a_failed_callees_writes_are_dropped_and_a_successful_ones_join_the_callers() {
    let world = World::new();
    world.probe("outer", "capabilities: ['fs-read:.']\nmay_call: [inner]").await;
    world.probe("inner", "capabilities: ['fs-write:.', kv]").await;
    let path = |name: &str| world.path(&format!("workspace/files/{name}"));
    let writes = |name: &str| {
        vec![
            json!({"op": "write", "path": path(name), "text": name}),
            json!({"op": "kv_set", "key": name, "value": 1}),
        ]
    };
    let fail = json!({"op": "fail", "message": "no"});

    let failing = [writes("dropped"), vec![fail.clone()]].concat();
    let steps = json!([caught(call("inner", json!(failing))), call("inner", json!(writes("kept"))), {"op": "list", "path": path("")}]);
    assert_eq!(value(world.steps("outer", steps).await)[2], json!(["kept"]));
    assert_eq!(
        world.steps("outer", json!([call("inner", json!(writes("late"))), fail])).await.outcome,
        Outcome::Error
    );

    assert_eq!(["dropped", "kept", "late"].map(|name| path(name).exists()), [false, true, false]);
    let reads = ["dropped", "kept", "late"].map(|key| json!({"op": "kv_get", "key": key}));
    assert_eq!(value(world.steps("inner", json!(reads)).await), json!([null, 1, null]));
}

#[tokio::test(flavor = "multi_thread")]
async fn deep_chains_on_every_slot_do_not_starve_each_other() {
    let world = World::new();
    world.probe("deep", "may_call: [deep]").await;
    let host =
        neuron_host::Host::open(neuron_host::HostOptions { max_calls: 2, ..world.options() })
            .unwrap();
    let steps =
        (0..7).fold(json!([{"op": "sleep", "ms": 5}]), |inner, _| json!([call("deep", inner)]));
    let mut calls = tokio::task::JoinSet::new();
    for _ in 0..12 {
        let (host, input) = (host.clone(), json!({"steps": steps}));
        calls.spawn(async move { host.invoke("deep", input).await });
    }
    assert!(calls.join_all().await.iter().all(|result| result.ok));
}

#[tokio::test]
async fn an_unhandled_callee_is_named_and_never_blames_the_callers_input() {
    let world = World::new();
    world.probe("outer", "may_call: [inner]").await;
    world.probe("inner", "").await;
    let misfit = json!({"op": "call", "name": "inner", "input": [1]});
    let handled = value(world.steps("outer", json!([caught(misfit.clone())])).await);
    assert_eq!(handled[0]["error"]["class"], "input_schema");
    let error = world.steps("outer", json!([misfit])).await.error.unwrap();
    assert_eq!(error.class, ErrorClass::Neuron);
    assert!(error.message.starts_with("calling `inner`: "), "{error}");
}

#[tokio::test]
async fn a_built_in_that_exhausts_the_write_quota_ends_the_call() {
    let world = World::new();
    let manifest =
        "capabilities: ['fs-write:.']\nmay_call: [fs-write]\nquotas: { max_write_mb: 0 }";
    world.probe("outer", manifest).await;
    let input = json!({"path": world.path("workspace/files/a"), "content": "x"});
    let write = caught(json!({"op": "call", "name": "fs-write", "input": input}));
    assert_eq!(class(&world.steps("outer", json!([write])).await), ErrorClass::Write);
}

#[tokio::test]
async fn a_refused_callee_does_not_tell_where_a_link_leads() {
    let world = World::new();
    std::os::unix::fs::symlink(world.write("home/undisclosed", ""), world.path("home/link"))
        .unwrap();
    world.probe("outer", "may_call: [inner]").await;
    world.probe("inner", "capabilities: ['fs-read:$root']").await;
    let input = json!({"root": "~/link", "steps": [{"op": "read", "path": "~/link"}]});
    let step = caught(json!({"op": "call", "name": "inner", "input": input}));
    let told = value(world.steps("outer", json!([step])).await).to_string();
    assert!(told.contains("give the caller `fs-read`") && !told.contains("undisclosed"), "{told}");
}

#[tokio::test]
async fn a_callees_row_names_no_path_of_its_caller() {
    let world = World::new();
    let [own, callees] =
        ["own", "callees"].map(|name| world.write(&format!("workspace/files/{name}"), ""));
    world.probe("outer", "capabilities: ['fs-read:.']\nmay_call: [inner]").await;
    world.probe("inner", "capabilities: ['fs-read:.']").await;
    let read = |path| json!({"op": "read", "path": path});
    value(world.steps("outer", json!([read(&own), call("inner", json!([read(&callees)]))])).await);
    let touched = |name| {
        world
            .journal::<String>(name, "SELECT substr(value, 9) FROM invocations, json_each(touched)")
    };
    let [own, callees] = [&own, &callees].map(|path| path.to_str().unwrap());
    assert_eq!(touched("inner"), [callees]);
    assert_eq!(touched("outer"), [callees, own]);
}

#[tokio::test]
async fn an_uninstalled_neuron_that_calls_itself_reaches_itself() {
    let world = World::new();
    let bundle = crate::harness::probe_bundle("draft", "may_call: [draft]");
    let input = json!({"steps": [call("draft", json!([{"op": "value", "value": 7}]))]});
    let ran = world.operator().run(bundle, input.into(), Default::default(), async |_| None).await;
    assert_eq!(value(ran.unwrap()), json!([[7]]));
}

#[tokio::test]
async fn a_cancelled_call_is_journalled_with_the_paths_of_its_whole_chain() {
    let world = World::new();
    let path = world.write("workspace/files/a", "");
    let reached = std::sync::Arc::new(tokio::sync::Notify::new());
    let bell = reached.clone();
    let stall = Tool::new("stall", move |_| {
        bell.notify_one();
        std::future::pending::<neuron_host::Result<Value>>()
    });
    world.host().register_tool(stall.reversibility(Reversibility::Reversible)).unwrap();
    world.probe("outer", "may_call: [inner]").await;
    world.probe("inner", "capabilities: ['fs-read:.']\nmay_call: [stall]").await;
    let steps = json!([{"op": "read", "path": path}, {"op": "call", "name": "stall"}]);
    tokio::select! {
        result = world.steps("outer", json!([call("inner", steps)])) => panic!("{result:?}"),
        () = reached.notified() => {}
    }
    let row = "SELECT error_class || ' ' || value FROM invocations, json_each(touched)";
    // Nobody waits for a dropped call, so its row may follow a moment later.
    let written = async || Some(world.journal::<String>("outer", row)).filter(|it| !it.is_empty());
    let rows = eventually("the row is written", written).await;
    assert_eq!(rows, [format!("cancelled fs-read:{}", path.display())]);
}
