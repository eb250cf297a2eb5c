//! The metrics of calls. They are kept by sender, so that no sender learns which neurons another uses.

use std::collections::BTreeMap;
use std::fmt;

use neuron_core::OPERATOR;
use neuron_host::{CallObserver, CallResult, ErrorClass, Outcome};
use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, NoLabelSet};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;

use super::{OTHER, SECONDS};

/// A sender's neurons past the first this many share one label.
const MAX_NEURON_LABELS: usize = 200;

/// By sender.
#[derive(Default)]
pub(super) struct CallCounts(Mutex<BTreeMap<String, ByNeuron>>);

#[derive(Debug, Default)]
pub(super) struct ByNeuron(BTreeMap<String, Counts>);

#[derive(Debug, Default)]
struct Counts {
    /// By outcome and error class.
    endings: BTreeMap<(&'static str, &'static str), u64>,
    /// The calls that ran, by the first of [`SECONDS`] that they fit in. The last is for the rest.
    durations: [u64; SECONDS.len() + 1],
    seconds: f64,
    fuel: u64,
}

impl CallCounts {
    /// Other senders' calls count under one label, unless the reader has the operator's name.
    pub fn seen_by(&self, reader: &str) -> ByNeuron {
        let mut seen = ByNeuron::default();
        for (sender, neurons) in self.0.lock().iter() {
            for (neuron, counts) in &neurons.0 {
                let label = if reader == sender || reader == OPERATOR { neuron } else { OTHER };
                seen.0.entry(label.to_owned()).or_default().add(counts);
            }
        }
        seen
    }
}

impl CallObserver for CallCounts {
    fn call_ended(&self, sender: &str, neuron: &str, result: &CallResult) {
        let class = result.error.as_ref().map(|error| error.class);
        // Only these endings prove that the name is an installed neuron's, and not a client's
        // arbitrary text.
        let is_installed =
            result.usage.fuel > 0 || result.outcome == Outcome::ApprovalRequired || {
                use ErrorClass::{Budget, Forbidden, InputSchema, Policy, Rate};
                matches!(class, Some(InputSchema | Policy | Forbidden | Rate | Budget))
            };
        let mut senders = self.0.lock();
        let neurons = &mut senders.entry(sender.to_owned()).or_default().0;
        let has_label =
            neurons.contains_key(neuron) || (is_installed && neurons.len() < MAX_NEURON_LABELS);
        let counts = neurons.entry(if has_label { neuron } else { OTHER }.to_owned()).or_default();
        *counts
            .endings
            .entry((result.outcome.as_str(), class.map_or("", |class| class.as_str())))
            .or_default() += 1;
        if result.usage.fuel > 0 {
            let seconds = result.usage.wall.as_secs_f64();
            counts.durations[SECONDS.partition_point(|bound| *bound < seconds)] += 1;
            counts.seconds += seconds;
            counts.fuel += result.usage.fuel;
        }
    }
}

impl Counts {
    fn add(&mut self, other: &Self) {
        for (ending, count) in &other.endings {
            *self.endings.entry(*ending).or_default() += count;
        }
        self.durations.iter_mut().zip(other.durations).for_each(|(sum, count)| *sum += count);
        self.seconds += other.seconds;
        self.fuel += other.fuel;
    }
}

impl Collector for ByNeuron {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let mut family = encoder.encode_descriptor(
            "invocations",
            "Root calls that ended.",
            None,
            MetricType::Counter,
        )?;
        for (neuron, counts) in &self.0 {
            for (&(outcome, class), &count) in &counts.endings {
                let labels = [("neuron", neuron.as_str()), ("outcome", outcome), ("class", class)];
                ConstCounter::new(count).encode(family.encode_family(&labels)?)?;
            }
        }
        let ran = || self.0.iter().filter(|(_, counts)| counts.fuel > 0);

        let help = "Wall time of the calls that ran.";
        let mut family = encoder.encode_descriptor(
            "invocation_duration_seconds",
            help,
            None,
            MetricType::Histogram,
        )?;
        for (neuron, counts) in ran() {
            let buckets: Vec<_> =
                SECONDS.into_iter().chain([f64::INFINITY]).zip(counts.durations).collect();
            let count = counts.durations.iter().sum();
            family.encode_family(&[("neuron", neuron)])?.encode_histogram::<NoLabelSet>(
                counts.seconds,
                count,
                &buckets,
                None,
            )?;
        }

        let help = "Fuel used, with that of callees.";
        let mut family =
            encoder.encode_descriptor("invocation_fuel", help, None, MetricType::Counter)?;
        for (neuron, counts) in ran() {
            ConstCounter::new(counts.fuel).encode(family.encode_family(&[("neuron", neuron)])?)?;
        }
        Ok(())
    }
}
