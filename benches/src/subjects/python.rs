//! A Python neuron, from its source to its first call.

use serde_json::json;

use crate::report::{Goal, Report};
use crate::samples::Samples;
use crate::world::{World, bundle_of, value};

const BIRTHS: usize = 15;

const MANIFEST: &str = include_str!("../../guests/word-count/manifest.yaml");
const BODY: &str = include_str!("../../guests/word-count/body.py");
const TESTS: &str = include_str!("../../guests/word-count/test_birth.py");

pub async fn measure(report: &mut Report) {
    let world = World::new();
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
