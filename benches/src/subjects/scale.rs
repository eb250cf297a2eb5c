//! A thousand neurons and a million journal rows, beside a workspace with one new neuron.

use neuron_host::DEFAULT_SENDER;
use neuron_host::journal::InvocationId;
use serde_json::Value;

use crate::inputs::SMALL;
use crate::report::{Goal, Report};
use crate::samples::Samples;
use crate::world::{self, World, echo};

const NEURONS: usize = 1000;
/// Half are in the journal of the neuron that is invoked.
const ROWS: usize = 1_000_000;
const ONE_SHOTS: usize = 300;
const VERIFICATIONS: usize = 5;

pub async fn measure(report: &mut Report) {
    let (small, large) = (World::new(), World::new());
    let names = Vec::from_iter((0..NEURONS).map(|number| format!("echo-{number}")));
    let first = &names[0];
    small.add_echo(first).await;
    for name in &names {
        large.add_echo(name).await;
        add_rows(&large, name, ROWS / 2 / NEURONS);
    }
    add_rows(&large, first, ROWS / 2);

    let (mut alone, mut among_many) = Default::default();
    for world in [&small, &large] {
        world.host.registry().journal(first).unwrap().close();
    }
    for _ in 0..ONE_SHOTS {
        one_shot(&small, first, &mut alone).await;
        one_shot(&large, first, &mut among_many).await;
    }
    report.timing("one-shot invoke, one neuron", &alone);
    report.timing("one-shot invoke, 1,000 neurons", &among_many);
    report.ratio("1,000 neurons / one", &among_many, &alone, 1.2);

    let mut verifying = Samples::default();
    for _ in 0..VERIFICATIONS {
        let verify = async { world::open(large.root()).registry().verify_all().unwrap() };
        let statuses = verifying.time(verify).await;
        assert_eq!(statuses.iter().filter(|status| status.signature_ok).count(), NEURONS);
        assert_eq!(
            statuses.iter().map(|status| status.successes).sum::<u64>(),
            (ROWS + NEURONS + ONE_SHOTS) as u64
        );
    }
    report.figure("a new host verifies all", verifying.p50() / 1e6, "s", Some(Goal::AtMost(1.0)));

    let host = world::open(large.root());
    for label in ["first call of each", "second call of each"] {
        let mut samples = Samples::default();
        for name in &names {
            samples.time(echo(&host, name)).await;
        }
        report.timing(label, &samples);
    }
}

fn add_rows(world: &World, name: &str, rows: usize) {
    let neuron = world.host.registry().get(name).unwrap();
    for row in 0..rows {
        let id = InvocationId::new(world.host.clock().now());
        let mut record = neuron.record(id, format!("{row:032x}"), DEFAULT_SENDER.to_owned());
        record.input_hash = Some([row as u8; 32]);
        neuron.journal().record_blocking(&record).unwrap();
    }
}

async fn one_shot(world: &World, name: &str, samples: &mut Samples) {
    let mut command = world.command();
    command.args(["invoke", name, "--input", SMALL, "--json"]);
    let output = samples.time(async { command.output().unwrap() }).await;
    let result: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(result["value"].to_string(), SMALL, "{result}");
}
