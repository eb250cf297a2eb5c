//! One decision about a call that reads a file, with no rules and with many about other tools.

use std::hint::black_box;

use neuron_core::{Digest, Effect};
use neuron_governance::{Admission, Ruling};
use neuron_host::policy::{Call, Facts, Kind, Need, Reached, Verdict};
use neuron_host::{DEFAULT_SENDER, Error};
use serde_json::json;

use crate::bare::BareWasmtime;
use crate::report::Report;
use crate::samples::Samples;
use crate::world::World;

const RULES: usize = 1000;
const ROUNDS: usize = 200;
const BATCH: u32 = 200;

pub async fn measure(report: &mut Report) {
    let rule = |number| {
        format!(
            "  - {{ id: rule-{number}, match: {{ tool: [tool-{number}, 'kit-{number}-*'] }}, effect: deny }}\n"
        )
    };
    let rules = format!("rules:\n{}", String::from_iter((0..RULES).map(rule)));
    let (plain, ruled, engine) = (World::new(), World::with_policy(&rules), BareWasmtime::new());
    let [mut bare, mut few, mut many, mut few_admitted, mut many_admitted] = Default::default();
    for round in 0..ROUNDS {
        engine.sample(BATCH as usize / 10, &mut bare).await;
        decide(&plain, round, &mut few, &mut few_admitted).await;
        decide(&ruled, round, &mut many, &mut many_admitted).await;
    }
    report.timing("decision, default policy", &few);
    report.timing("decision, 1,000 rules", &many);
    report.timing("with reload check and counters, default policy", &few_admitted);
    report.timing("with reload check and counters, 1,000 rules", &many_admitted);
    report.ratio("decision / bare wasmtime", &few, &bare, 0.2);
    report.ratio("1,000 rules / default policy", &many, &few, 2.0);
}

async fn decide(world: &World, round: usize, decided: &mut Samples, admitted: &mut Samples) {
    let needs = [Need::from_input("path", Effect::FsRead(world.file("logs/today.jsonl")))];
    let target = Reached { name: "log-parser", kind: Kind::Neuron(Digest([1; 32])), needs: &needs };
    let (input, trace) = (json!({ "path": "logs/today.jsonl" }).into(), format!("trace-{round}"));
    let call = Call { trace: Some(&trace), ..Call::new(DEFAULT_SENDER, target, &input) };

    let governance = world.host.governance();
    let in_force = governance.in_force().await.unwrap();
    let resolve = |_: &str| Err(Error::host("a neuron's paths come resolved"));
    let facts = Facts::new(world.host.clock().now(), &in_force.forbidden, &resolve);
    decided.time_batch(BATCH, || {
        assert_eq!(in_force.policy.decide(black_box(&call), &facts).verdict, Verdict::Allow);
    });

    for _ in 0..BATCH {
        let ruling = admitted.time(governance.admit(&call, Admission::default())).await;
        assert!(matches!(ruling, Ok(Ruling::Allowed(_))));
    }
}
