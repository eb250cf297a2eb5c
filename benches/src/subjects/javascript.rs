//! A JavaScript neuron beside a Node process, and TypeScript from source to its first call.

use std::process::Command;

use serde_json::json;

use crate::report::{Goal, Report};
use crate::samples::Samples;
use crate::world::{World, bundle, echo, sample_echo, value};

const ROUNDS: usize = 15;
const CALLS_A_ROUND: usize = 100;

const ECHO: &[u8] = b"export async function run(ctx, input) { return input; }";
const ECHO_TEST: &[u8] = b"- { name: echoes, input: {}, expect: { value: {} } }";
const BODY: &str = include_str!("../../../guest-sdk/javascript/template/body.ts");
const TEST: &[u8] = include_bytes!("../../../guest-sdk/javascript/template/birth.yaml");

pub async fn measure(report: &mut Report) {
    let world = World::new();
    let neuron = bundle("js-echo", "", &[("body.js", ECHO), ("birth.yaml", ECHO_TEST)]);
    world.operator().install(neuron).await.unwrap();
    echo(&world.host, "js-echo").await;
    let (mut ours, mut node) = (Samples::default(), Samples::default());
    for _ in 0..ROUNDS {
        sample_echo(&world.host, "js-echo", CALLS_A_ROUND, &mut ours).await;
        let start = async { Command::new("node").args(["-e", "0"]).status() };
        assert!(node.time(start).await.expect("`node` is needed").success());
    }
    report.timing("whole call", &ours);
    report.timing("starting node", &node);
    report.figure("faster than node", node.p50() / ours.p50(), "times", Some(Goal::AtLeast(50.0)));

    let mut births = Samples::default();
    for number in 0..ROUNDS {
        let name = format!("word-count-{number}");
        // New text each time, so that nothing of it is in the cache.
        let body = format!("{BODY}// {}\n", world.host.clock().now());
        let neuron = bundle(&name, "", &[("body.ts", body.as_bytes()), ("birth.yaml", TEST)]);
        let birth = async {
            world.operator().install(neuron).await.unwrap();
            world.host.invoke(&name, json!({ "text": "a b" })).await
        };
        assert_eq!(value(births.time(Box::pin(birth)).await), json!({ "words": 2 }));
    }
    report.timing("strip types, test, sign, install and first call", &births);
    report.figure("source to first call", births.p50() / 1000.0, "ms", Some(Goal::AtMost(100.0)));
}
