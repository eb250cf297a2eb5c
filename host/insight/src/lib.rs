//! What the journals say, worked out on request and never on a call's path.

mod graph;
mod recent_traces;
mod search;
mod stats;
mod trace;
mod trust;
mod unused;

use jiff::Timestamp;
use neuron_core::Result;
use neuron_registry::{NamedJournal, Registry, parallel};
use neuron_store::journal::Journal;

pub use self::graph::{Edge, Graph, Node};
pub use self::recent_traces::TraceSummary;
pub use self::search::Match;
pub use self::stats::{Bucket, Latency, QuotaUse, Stats, Utility};
pub use self::trace::JournalRow;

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

/// Asks each journal. One that cannot be read is logged and left out.
fn gather<T: Send>(
    journals: &[NamedJournal],
    ask: impl Fn(&str, &Journal) -> Result<Vec<T>> + Sync,
) -> Vec<T> {
    let answers = parallel::map(journals, |NamedJournal { neuron: name, journal, .. }| {
        ask(name, journal).unwrap_or_else(|error| {
            tracing::warn!(neuron = name, %error, "journal left out");
            Vec::new()
        })
    });
    answers.into_iter().flatten().collect()
}

/// The days from `earlier` to `later`; none if the clock has gone back.
fn days_between(earlier: Timestamp, later: Timestamp) -> f64 {
    (later.duration_since(earlier).as_secs_f64() / 86_400.0).max(0.0)
}
