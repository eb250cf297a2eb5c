//! The rate of two neurons on two cores, against that of one on one.

use std::time::{Duration, Instant};

use crate::bare::BareWasmtime;
use crate::report::{Goal, Report};
use crate::world::{World, echo};

const ROUNDS: u32 = 4;
const TURN: Duration = Duration::from_millis(250);
const NAMES: [&str; 2] = ["echo-one", "echo-two"];

pub async fn measure(report: &mut Report) {
    let (world, engine) = (World::new(), BareWasmtime::new());
    for name in NAMES {
        world.add_echo(name).await;
    }
    let (mut whole_calls, mut bare_calls) = ([0.0; 2], [0.0; 2]);
    for _ in 0..ROUNDS {
        for index in 0..NAMES.len() {
            whole_calls[index] += calls_in_a_turn(&NAMES[..=index], |name| echo(&world.host, name));
            bare_calls[index] += calls_in_a_turn(&NAMES[..=index], |_| engine.call());
        }
    }
    let [one, two] = whole_calls.map(|calls| calls / (TURN * ROUNDS).as_secs_f64());
    report.figure("one core", one, "calls/s", None);
    report.figure("two cores", two, "calls/s", None);
    report.figure("two cores / one", two / one, "x", Some(Goal::AtLeast(1.7)));
    report.figure("two cores / one, bare wasmtime", bare_calls[1] / bare_calls[0], "x", None);
}

/// Each name gets a thread, which calls it without pause.
fn calls_in_a_turn<F: Future>(
    names: &[&'static str],
    call: impl Fn(&'static str) -> F + Sync,
) -> f64 {
    let (runtime, ends) = (tokio::runtime::Handle::current(), Instant::now() + TURN);
    let keep_calling = &|name| {
        runtime.block_on(async {
            let mut calls = 0.0;
            while Instant::now() < ends {
                call(name).await;
                calls += 1.0;
            }
            calls
        })
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> =
            names.iter().map(|&name| scope.spawn(move || keep_calling(name))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    })
}
