//! Counting calls on the three axes.

use jiff::Timestamp;
use neuron_core::Result;
use neuron_policy::Counts;
use neuron_store::{Span, Tally, Windows};

/// What a call counts against.
#[derive(Clone, Copy)]
pub(crate) struct Axes<'a> {
    pub(crate) sender: &'a str,
    pub(crate) tool: &'a str,
    pub(crate) trace: Option<&'a str>,
}

/// A call counted ahead of its decision, so that racing calls cannot all take the last place.
/// Dropping it takes the call back.
#[derive(Default)]
pub(crate) struct Counted<'a>([Option<Tally<'a>>; 3]);

impl Axes<'_> {
    pub(crate) fn add(self, windows: &Windows, now: Timestamp) -> Result<Counted<'_>> {
        self.each(|span, key| windows.add(span, key, now)).map(Counted)
    }

    /// The counts as they stand.
    pub(crate) fn read(self, windows: &Windows, now: Timestamp) -> Result<Counts> {
        self.each(|span, key| windows.count(span, key, now)).map(counts)
    }

    fn each<T>(self, visit: impl Fn(Span, &[&str]) -> Result<T>) -> Result<[Option<T>; 3]> {
        // A trace is its sender's own: nobody can use up another's.
        let of_trace = |trace| visit(Span::Hour, &["trace", self.sender, trace]);
        Ok([
            Some(visit(Span::Minute, &["sender", self.sender])?),
            Some(visit(Span::Minute, &["tool", self.tool])?),
            self.trace.map(of_trace).transpose()?,
        ])
    }
}

impl Counted<'_> {
    /// The counts without this call.
    pub(crate) fn before(&self) -> Counts {
        counts(self.0.each_ref().map(|tally| tally.as_ref().map(|tally| tally.before)))
    }

    pub(crate) fn keep(self) {
        self.0.into_iter().flatten().for_each(Tally::keep);
    }
}

fn counts(axes: [Option<u64>; 3]) -> Counts {
    let [sender_minute, tool_minute, trace] = axes.map(Option::unwrap_or_default);
    Counts { sender_minute, tool_minute, trace, ..Counts::default() }
}
