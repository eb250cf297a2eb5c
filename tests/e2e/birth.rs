//! Birth tests gate an install, and never touch the real machine.

use std::time::Duration;

use neuron_artifacts::PROBE;
use neuron_host::{CallOptions, Error, ErrorClass, Host, HostOptions, InstallReport};

use crate::harness::{World, bundle, manifest};

async fn install(
    world: &World,
    extra: &str,
    body: &[u8],
    birth: &str,
) -> Result<InstallReport, Error> {
    let manifest = manifest("newborn", extra);
    let files = [
        ("manifest.yaml", manifest.as_bytes()),
        ("body.wasm", body),
        ("birth.yaml", birth.as_bytes()),
        ("fixtures/a.txt", b"fixed"),
    ];
    world.operator().install(bundle(&files)).await
}

#[tokio::test]
async fn tests_run_on_a_scratch_tree_with_canned_replies() {
    let world = World::new();
    world.write("home/notes/real", "real");
    let extra = "capabilities: ['fs-read:~/notes', 'fs-write:~/notes', 'http:api.example.com', kv]\nmay_call: [summarizer, fs-read]";
    let birth = r#"
- name: everything at once
  files: { "~/notes/a": { from: fixtures/a.txt }, "~/notes/old": "x", "~/notes/empty/": }
  calls: { summarizer: { text: short } }
  replies: { summarizer: [{ value: first }] }
  http: { "https://api.example.com/v1": { body: "pong" } }
  kv: { seen: 3 }
  input:
    steps:
      - { op: list, path: "~/notes" }
      - { op: read, path: "~/notes/a" }
      - { op: call, name: summarizer }
      - { op: call, name: summarizer }
      - { op: http, url: "https://api.example.com/v1?q=1" }
      - { op: kv_get, key: seen }
      - { op: write, path: "~/notes/new", text: "n" }
      - { op: remove, path: "~/notes/old" }
  expect:
    value: [[a, empty, old], fixed, first, { text: short }, { status: 200, headers: {}, body: pong }, 3.0, null, null]
    files: { "~/notes/new": "n", "~/notes/old": null }
- { input: { steps: [{ op: read, path: "~/other" }] }, files: { "~/other": "x" }, expect: { error: capability } }
- { input: { steps: [{ op: http, url: "https://example.org/" }] }, http: { "https://example.org/": "x" }, expect: { error: capability } }
- { input: { steps: [{ op: call, name: other }] }, calls: { other: 1 }, expect: { error: undeclared_synapse } }
"#;
    let report = install(&world, extra, PROBE.wasm, birth).await.unwrap();
    assert_eq!((report.tests_passed, report.warnings.len()), (4, 1), "{:?}", report.warnings);
    assert!(report.warnings[0].contains("`summarizer`"));
    assert_eq!(std::fs::read_dir(world.path("home/notes")).unwrap().count(), 1);
    assert!(world.journal::<String>("newborn", "SELECT outcome FROM invocations").is_empty());
}

#[tokio::test]
async fn a_neuron_that_fails_any_check_is_not_installed() {
    let world = World::new();
    let works = "- input: {}";
    let wrong_value = "- input: {}\n- name: sums\n  input: { steps: [{ op: value, value: { total: 2 } }] }\n  expect: { value: [{ total: 3 }] }";
    let core_module = wat::parse_str("(module)").unwrap();
    let other_world = wat::parse_str("(component)").unwrap();
    for (extra, body, birth, class, cause) in [
        ("", PROBE.wasm, "", ErrorClass::BirthTest, "no birth test"),
        (
            "",
            PROBE.wasm,
            wrong_value,
            ErrorClass::BirthTest,
            "birth.yaml:2: the test `sums` failed: at `/0/total`, expected `3` but got `2`",
        ),
        (
            "",
            PROBE.wasm,
            "- expect: { error: trap }",
            ErrorClass::BirthTest,
            "expected the error `trap`",
        ),
        ("", PROBE.wasm, "- expect: { files: { a: x } }", ErrorClass::BirthTest, "found no file"),
        ("", PROBE.wasm, "- input: [", ErrorClass::Manifest, "birth.yaml:1"),
        ("quotas: { ram_mb: 99999 }", PROBE.wasm, works, ErrorClass::Manifest, "ceiling"),
        ("", b"text", works, ErrorClass::Manifest, "body.wasm"),
        ("", &core_module, works, ErrorClass::Manifest, "core module"),
        ("", &other_world, works, ErrorClass::Manifest, "`run`"),
    ] {
        let error = install(&world, extra, body, birth).await.unwrap_err();
        assert!(error.class == class && error.message.contains(cause), "{error:?}");
        assert!(world.host().registry().names().unwrap().is_empty());
    }
}

#[tokio::test]
async fn the_tests_of_a_neuron_share_one_time_limit() {
    let world = World::new();
    let max_birth_time = Duration::from_millis(100);
    let host = Host::open(HostOptions { max_birth_time, ..world.options() }).unwrap();
    let manifest = manifest("newborn", "quotas: { wall_time_s: 0.2 }");
    let birth = "- { input: { steps: [{ op: spin }] }, expect: { error: wall_time } }\n".repeat(20);
    let files = [
        ("manifest.yaml", manifest.as_bytes()),
        ("body.wasm", PROBE.wasm),
        ("birth.yaml", birth.as_bytes()),
    ];
    let error = host.create(bundle(&files), CallOptions::default()).await.error.unwrap();
    assert!(
        error.class == ErrorClass::BirthTest && error.message.contains("0.2 s in all"),
        "{error:?}"
    );
    assert!(host.registry().names().unwrap().is_empty());
}
