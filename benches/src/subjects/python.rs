//! A Python neuron. `benches/run` sets these beside Eryx and native CPython.

use std::path::Path;

use serde_json::json;

use crate::inputs::write_log;
use crate::report::{Goal, Report};
use crate::samples::Samples;
use crate::world::{World, bundle_of, echo, sample_echo, value};

const CALLS: usize = 2000;
const BIRTHS: usize = 15;

const MANIFEST: &str = include_str!("../../guests/word-count/manifest.yaml");
const BODY: &str = include_str!("../../guests/word-count/body.py");
const TESTS: &str = include_str!("../../guests/word-count/test_birth.py");

pub async fn measure(report: &mut Report) {
    let world = World::new();
    for name in ["py-echo", "py-imports", "py-sum"] {
        let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("guests").join(name);
        world.host.install(dir).await.unwrap();
    }
    calls(&world, "py-echo", "whole call", report).await;
    calls(&world, "py-imports", "with imports", report).await;
    births(&world, report).await;

    // A slot keeps the pages that earlier calls wrote to, and each must be wiped again.
    let path = world.file("log.jsonl");
    let log = write_log(&path, 5);
    assert_eq!(value(world.host.invoke("py-sum", json!({ "path": path })).await), log.sum);
    calls(&world, "py-echo", "after heavier calls", report).await;
}

async fn calls(world: &World, name: &str, label: &str, report: &mut Report) {
    echo(&world.host, name).await;
    let mut samples = Samples::default();
    sample_echo(&world.host, name, CALLS, &mut samples).await;
    report.timing(label, &samples);
    report.figure(&format!("{label}, sustained"), 1e6 / samples.mean(), "calls/s", None);
}

async fn births(world: &World, report: &mut Report) {
    let mut samples = Samples::default();
    for number in 0..BIRTHS {
        let name = format!("word-count-{number}");
        // New text each time, so that nothing of it is in the cache.
        let body = format!("{BODY}# {}\n", world.host.clock().now());
        let manifest = MANIFEST.replace("word-count", &name);
        let files = [("manifest.yaml", &*manifest), ("body.py", &body), ("test_birth.py", TESTS)];
        let bundle = bundle_of(files.map(|(name, text)| (name, text.as_bytes())));
        let birth = async {
            let installed = world.operator().install(bundle).await;
            (installed, world.host.invoke(&name, json!({ "text": "a b a" })).await)
        };
        let (installed, result) = samples.time(Box::pin(birth)).await;
        assert_eq!(installed.unwrap().tests_passed, 3);
        assert_eq!(value(result), json!({ "a": 2, "b": 1 }));
    }
    report.timing("lint, three tests, sign, install and first call", &samples);
    report.figure("source to first call", samples.p50() / 1000.0, "ms", Some(Goal::AtMost(100.0)));
}
