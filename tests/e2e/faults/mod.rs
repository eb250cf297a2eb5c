//! Long runs, kills, a full disk, damaged files and mutated input, each in a quick seeded form.
//!
//! `NEURON_FAULT_SCALE=N` makes each N times as long, with another seed.

mod cluster;
mod damage;
mod full_disk;
mod fuzz;
mod kills;
mod ledger;
mod promises;
mod server;
#[cfg(target_os = "linux")]
mod soak;
mod two_hosts;

use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;

const NO_RATES: &str = "rates: { sender_per_minute: null, tool_per_minute: null, per_trace: null }";

/// How often to do what the quick form does `quick` times.
fn scaled(quick: u64) -> u64 {
    quick * std::env::var("NEURON_FAULT_SCALE").map_or(1, |scale| scale.parse().unwrap())
}

fn seeded(stream: u64) -> Rng {
    Rng::with_seed(scaled(1) << 32 | stream)
}

fn files_beneath(dir: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_beneath(&path) } else { vec![path] }).collect()
}
