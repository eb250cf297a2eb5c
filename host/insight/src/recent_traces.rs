//! The traces that were active last, each added up over all its calls.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use jiff::Timestamp;
use neuron_core::Result;
use neuron_store::Failure;
use neuron_store::journal::TracePart;
use serde::Serialize;

use crate::Insight;

/// One sender's calls in one trace, nested and refused ones included.
#[derive(Clone, Debug, Default, Serialize)]
pub struct TraceSummary {
    /// The trace.
    pub trace_id: String,
    /// Who made the root calls.
    pub sender: String,
    /// When the latest call started.
    pub last_call: Timestamp,
    /// The neurons that the sender called, or was refused.
    pub neurons: BTreeSet<String>,
    /// How many calls there are.
    pub calls: u32,
    /// Those that failed or were refused.
    pub failures: u32,
    /// Those that wait for an approval.
    pub waiting: u32,
}

impl Insight<'_> {
    /// The `limit` traces that were active last. `refused` are the calls that have no journal row.
    pub fn recent_traces(&self, refused: &[Failure], limit: usize) -> Result<Vec<TraceSummary>> {
        let journals = self.registry.all_journals();
        let mut latest = journals.latest_traces(limit)?;
        latest.extend(refused.iter().map(|call| (call.started_at, call.trace_id.clone())));
        latest.sort();
        let mut seen = HashSet::new();
        let newest_first = latest.into_iter().rev().map(|(_, id)| id);
        let ids: Vec<String> =
            newest_first.filter(|id| seen.insert(id.clone())).take(limit).collect();

        let mut parts = journals.trace_parts(&ids)?;
        parts.extend(refused.iter().filter(|call| ids.contains(&call.trace_id)).map(refusal));
        let mut traces = BTreeMap::<(String, String), TraceSummary>::new();
        for (neuron, part) in parts {
            let trace = traces.entry((part.trace_id.clone(), part.sender.clone())).or_default();
            (trace.trace_id, trace.sender) = (part.trace_id, part.sender);
            trace.last_call = trace.last_call.max(part.last_call);
            trace.neurons.extend(part.has_root.then_some(neuron));
            trace.calls += part.calls;
            trace.failures += part.calls - part.successes - part.waiting;
            trace.waiting += part.waiting;
        }
        let mut traces = Vec::from_iter(traces.into_values());
        traces.sort_by_key(|trace| Reverse(trace.last_call));
        traces.truncate(limit);
        Ok(traces)
    }
}

fn refusal(call: &Failure) -> (String, TracePart) {
    let part = TracePart {
        trace_id: call.trace_id.clone(),
        sender: call.sender.clone(),
        last_call: call.started_at,
        has_root: true,
        calls: 1,
        successes: 0,
        waiting: 0,
    };
    (call.neuron.clone(), part)
}
