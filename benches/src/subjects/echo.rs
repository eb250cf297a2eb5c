//! A whole call, with schemas, policy, quotas and journal, beside bare wasmtime.

use neuron_host::Json;
use serde_json::json;

use crate::bare::BareWasmtime;
use crate::report::Report;
use crate::samples::Samples;
use crate::world::{World, sample_echo};

const ROUNDS: usize = 100;
/// The two take turns, so that the machine's drift falls on both.
const CALLS_A_TURN: usize = 200;

const LARGE_RECORDS: usize = 5000;
const LARGE_CALLS: usize = 50;

pub async fn measure(report: &mut Report) {
    let (world, engine) = (World::new(), BareWasmtime::new());
    world.add_echo("echo").await;
    let (mut whole, mut bare) = Default::default();
    for _ in 0..ROUNDS {
        engine.sample(CALLS_A_TURN, &mut bare).await;
        sample_echo(&world.host, "echo", CALLS_A_TURN, &mut whole).await;
    }
    let journalled = world.operator().stats("echo", None).await.unwrap().calls;
    assert_eq!(journalled, whole.count() as u64 + 1);

    report.timing("bare wasmtime", &bare);
    report.timing("whole call", &whole);
    report.ratio("whole call / bare wasmtime", &whole, &bare, 5.0);
    large(&world, report).await;
}

async fn large(world: &World, report: &mut Report) {
    let record = |id| json!({ "id": id, "name": format!("item {id}"), "tags": ["a", "b"] });
    let input = json!({ "records": Vec::from_iter((0..LARGE_RECORDS).map(record)) }).to_string();
    let mut samples = Samples::default();
    for _ in 0..LARGE_CALLS {
        let call = async { world.host.invoke("echo", Json::parse(&input).unwrap()).await };
        assert_eq!(samples.time(call).await.into_value().unwrap().text(), input);
    }
    report.timing(&format!("whole call, {} kB each way", input.len() / 1000), &samples);
}
