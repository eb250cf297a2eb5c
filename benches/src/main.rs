//! The benchmarks that need no peer. `docs/performance.md` has the method.
//!
//! Each checks every result, and panics on a wrong one: a fast failure must not pass for speed.

mod bare;
mod inputs;
mod report;
mod samples;
mod server;
mod subjects;
mod turns;
#[path = "../../tests/guests/wat/mod.rs"]
mod wat_guests;
#[path = "../../tests/guests/probe/src/work.rs"]
mod work;
mod world;

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use neuron_cli::HostSetup;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::report::Report;
use crate::subjects::{Subject, memory, servers};

/// What most systems give a process.
const DESCRIPTORS: u64 = 1024;
/// The figures are for two cores, also on a machine that has more.
const WORKERS: usize = 2;

/// Measures neuron-host against the bare engine and native code.
#[derive(Parser)]
#[command(bin_name = "cargo bench --bench speed --")]
struct Arguments {
    /// What to measure; by default, all but `scale`, `catalogue` and `flood`.
    subjects: Vec<Subject>,
    /// Measures everything.
    #[arg(long, conflicts_with = "subjects")]
    all: bool,
    /// Also writes the figures to this file.
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> ExitCode {
    match env::args().nth(1).as_deref() {
        Some(world::COMPILE | "invoke" | "serve") => {
            let setup = HostSetup { compiler: Some(world::compiler()), shipped_python: None };
            return neuron_cli::main(env::args_os().collect(), setup).into();
        }
        Some(servers::COMMAND) => servers::serve(),
        Some(turns::COMMAND) => runtime().block_on(turns::serve()),
        Some(memory::CHILD) => runtime().block_on(memory::child()),
        _ => runtime().block_on(measure(Arguments::parse())),
    }
    ExitCode::SUCCESS
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(WORKERS)
        .enable_all()
        .build()
        .unwrap()
}

async fn measure(arguments: Arguments) {
    let limit = Rlimit { current: Some(DESCRIPTORS), ..getrlimit(Resource::Nofile) };
    setrlimit(Resource::Nofile, limit).unwrap();
    if cfg!(debug_assertions) {
        eprintln!("this is a debug build: its figures mean nothing");
    }
    let mut report = Report::default();
    for subject in Subject::select(arguments.subjects, arguments.all) {
        subject.measure(&mut report).await;
    }
    if let Some(path) = arguments.json {
        std::fs::write(path, serde_json::to_vec_pretty(&report).unwrap()).unwrap();
    }
}
