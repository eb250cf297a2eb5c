//! The promises about files, for a program that knows nothing of them.

use std::os::unix::fs::symlink;

use neuron_host::{CallOptions, ErrorClass};
use serde_json::json;

use super::{PLAIN, both_kinds, build, from_home, run, stdout, world_with};
use crate::harness::{World, class, value};

#[test]
fn ripgrep_searches_a_granted_tree_and_cannot_see_a_forbidden_folder_inside_it() {
    let world = World::new();
    world.policy("forbidden: ['~/project/private']");
    let guide = include_str!("../../../docs/wasi-programs.md");
    let mut examples = guide.split("```yaml\n").skip(1).map(|rest| rest.split("```").next());
    for name in ["manifest.yaml", "birth.yaml"] {
        world.write(&format!("home/grep/{name}"), examples.next().flatten().unwrap());
    }
    world.write("home/grep/body.wasm", build::ripgrep());
    let (status, installed) = world.json(&["install", "grep"]);
    assert_eq!(status, 0, "{installed}");

    world.write("home/project/a.txt", "hay\nneedle --one\n");
    world.write("home/project/src/b.rs", "NEEDLE two\n");
    world.write("home/project/private/key.txt", "needle hidden\n");
    symlink("private/key.txt", world.path("home/project/link")).unwrap();
    let search = |input: serde_json::Value| {
        world.json(&["invoke", "grep", "--input", &input.to_string(), "--allow", "fs-read"]).1
    };
    let found = search(json!({ "pattern": "needle", "path": "project", "ignore_case": true }));
    let lines = "project/a.txt:2:needle --one\nproject/src/b.rs:1:NEEDLE two\n";
    assert_eq!(found["value"]["stdout"], lines, "{found}");
    assert!(!found.to_string().contains("key.txt") && !found.to_string().contains("hidden"));

    let found = search(json!({ "pattern": "--one", "path": "~/project", "globs": ["*.txt"] }));
    let line = format!("{}:2:needle --one\n", world.path("home/project/a.txt").display());
    assert_eq!(found["value"]["stdout"], line, "{found}");
    assert_eq!(
        search(json!({ "pattern": "hidden", "path": "project" }))["value"]["exit_status"],
        1
    );
    let refused = search(json!({ "pattern": "needle", "path": "project/private" }));
    assert_eq!(refused["error"]["class"], "forbidden", "{refused}");
}

#[tokio::test]
async fn a_program_that_writes_is_previewed_committed_and_undone() {
    for wasm in both_kinds() {
        let world = world_with(wasm, &format!("{PLAIN}\ncapabilities: ['fs-write:$path']")).await;
        world.write("home/note", "old\n");
        let write =
            |last| json!({ "words": "write", "path": "note", "last": last, "text": "new\n" });
        let dry_run = CallOptions { dry_run: true, ..from_home(&world) };
        let preview = world.host().invoke_with("tool", write("0"), dry_run).await;
        let changes = serde_json::to_string(&preview.changes).unwrap();
        assert!(changes.contains("home/note") && changes.contains("+new"), "{preview:?}");
        assert_eq!(class(&run(&world, write("1")).await), ErrorClass::Neuron);
        assert_eq!(world.read("home/note").unwrap(), "old\n");

        let written = run(&world, write("0")).await;
        assert_eq!(world.read("home/note").unwrap(), "new\n", "{written:?}");
        value(world.operator().undo(&written.invocation_id).await);
        assert_eq!(world.read("home/note").unwrap(), "old\n");
    }
}

#[tokio::test]
async fn no_spelling_or_link_leads_a_program_out_of_its_capability() {
    for wasm in both_kinds() {
        let world = world_with(wasm, &format!("{PLAIN}\ncapabilities: ['fs-read:~/notes']")).await;
        let (note, secret) = (world.write("home/notes/a", "a"), world.write("home/secret", "s"));
        symlink(&secret, world.path("home/notes/link")).unwrap();
        for path in [json!("notes/a"), json!("./notes/a"), json!("../home/notes/a"), json!(note)] {
            assert_eq!(stdout(run(&world, json!({ "words": ["cat", path] })).await), "a");
        }
        for path in [json!("secret"), json!("notes/../secret"), json!("notes/link"), json!(secret)]
        {
            let result = run(&world, json!({ "words": ["cat", path] })).await;
            assert_eq!(class(&result), ErrorClass::Capability, "{path}");
        }
        let written = run(&world, json!({ "words": ["write", "notes/a", "0"] })).await;
        assert_eq!(class(&written), ErrorClass::Capability);
        let hoarded = run(&world, json!({ "words": ["hoard", "notes/a"] })).await;
        assert!(!hoarded.ok);

        let record = CallOptions { record: true, ..from_home(&world) };
        let input = json!({ "words": ["cat", "notes/a"] });
        let recorded = world.host().invoke_with("tool", input, record).await;
        std::fs::remove_file(note).unwrap();
        let replay = world.operator().replay(&recorded.invocation_id, None).await.unwrap();
        assert!(recorded.ok && replay.same_result && replay.same_fuel, "{replay:?}");
    }
}

#[tokio::test]
async fn a_relative_path_may_begin_like_an_absolute_one() {
    for wasm in both_kinds() {
        let world = world_with(wasm, &format!("{PLAIN}\ncapabilities: ['fs-read:$path']")).await;
        let home = world.path("home");
        let top = home.iter().nth(1).unwrap().to_str().unwrap();
        world.write("home/dev", "named like /dev");
        world.write(&format!("home/{top}/a"), "relative");
        for (path, wanted) in
            [("dev", "named like /dev"), (format!("{top}/a").as_str(), "relative")]
        {
            assert_eq!(stdout(run(&world, json!({ "words": "cat", "path": path })).await), wanted);
        }
    }
}

#[tokio::test]
async fn an_absolute_path_in_the_input_never_leads_to_a_relative_namesake() {
    for wasm in both_kinds() {
        let capabilities = "capabilities: ['fs-read:~', 'fs-read:$path']";
        let world = world_with(wasm, &format!("{PLAIN}\n{capabilities}")).await;
        world.write("home/usr/note", "relative");
        assert_eq!(stdout(run(&world, json!({ "words": ["cat", "usr/note"] })).await), "relative");
        let absolute = run(&world, json!({ "words": ["cat", "/usr/note"] })).await;
        assert_eq!(class(&absolute), ErrorClass::Capability);

        let namesake = world.write("home/note", "absolute");
        let namesake = namesake.strip_prefix("/").unwrap();
        let unclear = run(&world, json!({ "words": "cat", "path": namesake })).await;
        assert_eq!(class(&unclear), ErrorClass::InputSchema);
    }
}
