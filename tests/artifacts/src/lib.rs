//! What tests and benchmarks share: guests that are built from source, and PostgreSQL servers.

pub mod link;
pub mod postgres;

use std::path::Path;

/// A built neuron.
#[derive(Clone, Copy)]
pub struct Guest {
    /// The name in its manifest.
    pub name: &'static str,
    /// Its component.
    pub wasm: &'static [u8],
    dir: &'static str,
}

impl Guest {
    /// A directory that installs as it is: manifest, birth tests, fixtures and `body.wasm`.
    /// All tests share it, so change only a copy.
    pub fn dir(&self) -> &'static Path {
        Path::new(self.dir)
    }
}

macro_rules! guest {
    ($name:literal) => {
        Guest {
            name: $name,
            wasm: include_bytes!(concat!(env!("OUT_DIR"), "/", $name, "/body.wasm")),
            dir: concat!(env!("OUT_DIR"), "/", $name),
        }
    };
}

/// Does what its input says; `tests/guests/probe/src/lib.rs` lists the steps.
pub static PROBE: Guest = guest!("probe");
/// Returns its input.
pub static ECHO: Guest = guest!("echo");
/// Groups a log's errors and warnings by service.
pub static LOG_PARSER: Guest = guest!("log-parser");
/// Ranks what [`LOG_PARSER`] finds.
pub static LOG_TRIAGE: Guest = guest!("log-triage");
