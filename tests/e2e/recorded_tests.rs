//! A recorded call as a birth test: it passes, holds the writes, and says what it lacks.

use neuron_core::yaml;
use neuron_host::{Bundle, CallOptions, ErrorClass, Result};
use serde_json::{Value, json};

use crate::harness::{World, probe_bundle};

const EXTRA: &str =
    "capabilities: ['fs-read:~/notes', 'fs-write:~/notes', kv]\nmay_call: [fs-write]";

async fn as_test(world: &World, name: &str, input: Value) -> Result<String> {
    world.policy("autonomy: full");
    let options = CallOptions { record: true, ..CallOptions::default() };
    let called = world.host().invoke_with(name, input, options).await;
    assert!(called.ok, "{called:?}");
    world.operator().replay_as_test(&called.invocation_id).await
}

async fn steps_as_test(world: &World, steps: Value) -> Result<String> {
    world.probe("probe", EXTRA).await;
    as_test(world, "probe", json!({ "steps": steps })).await
}

async fn passes(test: &str) -> bool {
    let mut files = probe_bundle("probe", EXTRA).files().clone();
    files.insert("birth.yaml".into(), test.into());
    World::new().operator().test(&Bundle::from_files(files).unwrap()).await.unwrap().ok
}

fn parsed(test: &str) -> Value {
    yaml::parse::<Value>("birth.yaml", test.as_bytes(), ErrorClass::Manifest).unwrap()[0].take()
}

#[tokio::test]
async fn it_expects_what_the_call_wrote() {
    let world = World::new();
    for name in ["log", "old", "box/a", "by/x"] {
        world.write(&format!("home/notes/{name}"), "was");
    }
    let steps = json!([
        { "op": "read", "path": "~/notes/log" },
        { "op": "read", "path": "~/notes/box/a" },
        { "op": "append", "path": "~/notes/log", "text": "+" },
        { "op": "write", "path": "~/notes/draft", "text": "new" },
        { "op": "rename", "from": "~/notes/draft", "to": "~/notes/final" },
        { "op": "rename", "from": "~/notes/box", "to": "~/notes/crate" },
        { "op": "remove", "path": "~/notes/old" },
        { "op": "call", "name": "fs-write", "input": { "path": "~/notes/by/b", "content": "b" } },
        { "op": "kv_set", "key": "kept", "value": "v" },
        { "op": "kv_delete", "key": "gone" },
    ]);
    let test = steps_as_test(&world, steps).await.unwrap();
    let files = json!({
        "~/notes/log": "was+", "~/notes/draft": null, "~/notes/final": "new", "~/notes/old": null,
        "~/notes/box": null, "~/notes/crate/a": "was", "~/notes/by/b": "b",
    });
    let expect = &parsed(&test)["expect"];
    assert_eq!((&expect["files"], &expect["kv"]), (&files, &json!({ "kept": "v", "gone": null })));
    assert!(passes(&test).await, "{test}");
    for (pointer, other) in [("/expect/files/~0~1notes~1final", "x"), ("/expect/kv/kept", "x")] {
        let mut wrong = parsed(&test);
        *wrong.pointer_mut(pointer).unwrap() = other.into();
        assert!(!passes(&json!([wrong]).to_string()).await, "{pointer}");
    }
}

#[tokio::test]
async fn what_a_callee_appended_before_a_read_is_not_appended_again() {
    let world = World::new();
    world.write("home/notes/log", "was");
    let input = json!({ "path": "~/notes/log", "content": "+", "append": true });
    let steps = json!([
        { "op": "call", "name": "fs-write", "input": input },
        { "op": "read", "path": "~/notes/log" },
    ]);
    let test = steps_as_test(&world, steps).await.unwrap();
    assert_eq!(parsed(&test)["expect"]["value"][1], "was+");
    assert!(test.starts_with("# no writes are expected") && passes(&test).await, "{test}");
}

#[tokio::test]
async fn it_names_the_files_that_it_does_not_hold_whole() {
    let world = World::new();
    world.write("home/notes/whole", "all of it");
    world.write("home/notes/unread", "none of it");
    let steps =
        json!([{ "op": "read", "path": "~/notes/whole" }, { "op": "walk", "path": "~/notes" }]);
    let test = steps_as_test(&world, steps).await.unwrap();
    let remark = test.lines().next().unwrap();
    assert!(remark.starts_with("# ") && remark.contains("~/notes/unread"), "{test}");
    assert!(!remark.contains("~/notes/whole") && passes(&test).await, "{test}");
}

#[tokio::test]
async fn a_call_that_no_test_could_repeat_is_refused() {
    let world = World::new();
    let error = steps_as_test(&world, json!([{ "op": "random" }])).await.unwrap_err();
    assert!(error.class == ErrorClass::BirthTest && error.message.contains("at `/0`"), "{error:?}");

    world.write("home/notes/large", vec![b'x'; yaml::MAX_BYTES + 1]);
    let steps = json!([{ "op": "walk", "path": "~/notes" }]);
    let error = steps_as_test(&world, steps).await.unwrap_err();
    assert!(error.class == ErrorClass::BirthTest && error.message.contains("4 MiB"), "{error:?}");
}

#[tokio::test]
async fn writes_that_differ_each_time_are_left_out_with_a_remark() {
    let world = World::new();
    world.write("home/notes/log", "");
    let body = "import random\nasync def run(ctx, log=False):\n    if log:\n        async with ctx.open('~/notes/log', 'w') as f:\n            await f.write(str(random.random()))\n    return 1\n";
    let manifest = crate::harness::manifest("dice", EXTRA);
    let files = [("manifest.yaml", &*manifest), ("body.py", body), ("birth.yaml", "- input: {}")];
    let bundle = crate::harness::bundle(&files.map(|(name, text)| (name, text.as_bytes())));
    world.operator().install(bundle).await.unwrap();

    let test = as_test(&world, "dice", json!({ "log": true })).await.unwrap();
    assert!(test.starts_with("# no writes are expected") && test.contains("~/notes/log"), "{test}");
    assert_eq!(parsed(&test)["expect"], json!({ "value": 1 }));
}

#[tokio::test]
async fn a_correct_fix_replays_against_the_call_that_failed() {
    let python = |body: String| {
        let manifest = crate::harness::manifest("sum", "capabilities: ['fs-read:$path']")
            .replace("{ type: object }", "{ properties: { path: {} }, required: [path] }");
        let birth = "- { input: { path: a }, files: { a: '1' }, expect: { value: 1 } }";
        let files = [("manifest.yaml", &*manifest), ("body.py", &body), ("birth.yaml", birth)];
        crate::harness::bundle(&files.map(|(name, text)| (name, text.as_bytes())))
    };
    for (open, count) in [("ctx.open", 1), ("open", 1), ("ctx.open", 200_000), ("open", 200_000)] {
        let body = |filter| {
            format!(
                "async def run(ctx, path):\n    return sum(int(n) for n in {open}(path){filter})"
            )
        };
        let world = World::new();
        let path = world.write("workspace/files/numbers", format!("1\nx\n{}", "2\n".repeat(count)));
        world.operator().install(python(body(""))).await.unwrap();
        let options = CallOptions { record: true, ..CallOptions::default() };
        let failed = world.host().invoke_with("sum", json!({ "path": path }), options).await;
        assert_eq!(crate::harness::class(&failed), ErrorClass::Neuron);
        std::fs::remove_file(path).unwrap();

        let same = world.operator().replay(&failed.invocation_id, None).await.unwrap();
        assert!(same.same_result && same.same_fuel, "{same:?}");
        let fix = python(body(" if n.strip().isdigit()"));
        let fixed = world.operator().replay(&failed.invocation_id, Some(fix)).await.unwrap();
        assert_eq!(crate::harness::value(fixed.result), 1 + 2 * count);
    }
}
