//! What the journals say, worked out on request and never on a call's path.

mod graph;
mod recent_traces;
mod search;
mod stats;
mod trace;
mod trust;
mod unused;

use jiff::Timestamp;
use neuron_registry::Registry;
pub use neuron_store::journal::JournalRow;

pub use self::graph::{Edge, Graph, Node};
pub use self::recent_traces::TraceSummary;
pub use self::search::Match;
pub use self::stats::{Bucket, Latency, QuotaUse, Stats, Utility};

/// Answers questions about a registry's neurons and their calls.
#[derive(Clone, Copy)]
pub struct Insight<'a> {
    registry: &'a Registry,
}

impl<'a> Insight<'a> {
    /// Reads nothing yet.
    pub fn new(registry: &'a Registry) -> Self {
        Self { registry }
    }
}

/// The days from `earlier` to `later`; none if the clock has gone back.
fn days_between(earlier: Timestamp, later: Timestamp) -> f64 {
    (later.duration_since(earlier).as_secs_f64() / 86_400.0).max(0.0)
}
