//! What an agent's create, search and invoke cost among 10,000 neurons and among 10.

use neuron_artifacts::ECHO;
use neuron_host::{Bundle, CallOptions, Caller, Json, Role, TokenSpec};

use crate::inputs::SMALL;
use crate::report::Report;
use crate::samples::Samples;
use crate::wat_guests::wat_guest;
use crate::world::{World, bundle_of};

const SIZES: [usize; 2] = [10, 10_000];
const ROUNDS: usize = 100;
const MATCHES: usize = 5;
const TOPICS: [&str; 10] = [
    "logs",
    "invoices",
    "photos",
    "mail",
    "tables",
    "calendars",
    "feeds",
    "archives",
    "notes",
    "maps",
];

pub async fn measure(report: &mut Report) {
    let wasm = wat_guest("echo");
    let worlds = SIZES.map(|size| {
        let world = World::new();
        (0..size).for_each(|number| world.add(&neuron(number, &wasm)));
        world
    });
    let agents = worlds.each_ref().map(|world| {
        let spec = TokenSpec {
            sender: "agent".into(),
            role: Role::Agent,
            autonomy: None,
            elicitation: false,
        };
        world.operator().delegate(spec).unwrap()
    });
    let mut samples: [[Samples; 3]; 2] = Default::default();
    for round in 0..ROUNDS {
        for ((agent, world), samples) in agents.iter().zip(&worlds).zip(&mut samples) {
            let new = neuron(SIZES[1] + round, &wasm);
            let name = new.manifest().unwrap().name;
            take_turn(agent, new, round, samples).await;
            // So that the small workspace stays small.
            world.operator().remove(&name, true).await.unwrap();
        }
    }
    let [few, many] = &samples;
    for ((act, few), many) in ["create", "search", "invoke"].into_iter().zip(few).zip(many) {
        report.timing(&format!("{act} among 10"), few);
        report.timing(&format!("{act} among 10,000"), many);
        report.ratio(&format!("{act}, 10,000 neurons / 10"), many, few, 2.0);
    }
}

async fn take_turn(
    agent: &Caller,
    new: Bundle,
    round: usize,
    [create, search, invoke]: &mut [Samples; 3],
) {
    let options = CallOptions::default;
    create.time(agent.create(new, options())).await.into_value().unwrap();
    // Every neuron has the first word, and one in ten has the second.
    let words = format!("summarises {}", TOPICS[round % TOPICS.len()]);
    let found = search.time(agent.search(&words, MATCHES, options())).await.unwrap();
    assert_eq!(
        (found.neurons.len(), &found.neurons[0].description.to_lowercase()),
        (MATCHES, &words)
    );
    let result = invoke.time(agent.invoke("tool-0", Json::parse(SMALL).unwrap(), options())).await;
    assert_eq!(result.into_value().unwrap().text(), SMALL);
}

fn neuron(number: usize, wasm: &[u8]) -> Bundle {
    let manifest = format!(
        "name: tool-{number}\nversion: 1.0.0\npurpose: Summarises {}\n\
         input_schema: {{ type: object }}\noutput_schema: {{}}\n",
        TOPICS[number % TOPICS.len()]
    );
    let birth = std::fs::read(ECHO.dir().join("birth.yaml")).unwrap();
    bundle_of([("manifest.yaml", manifest.as_bytes()), ("body.wasm", wasm), ("birth.yaml", &birth)])
}
