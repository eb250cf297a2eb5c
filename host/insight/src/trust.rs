//! Trust: how well one exact version has done with each kind of effect, lately.

use std::collections::BTreeMap;

use jiff::Timestamp;
use neuron_core::{Digest, EffectClass, ErrorClass, Outcome, Result, TrustScore};
use neuron_store::journal::{Filter, Sample};

use crate::{Insight, days_between};

/// An outcome counts half as much after this many days.
const HALF_LIFE_DAYS: f64 = 30.0;
/// Every score starts with this many failures, so that a few successes earn little.
const DOUBT: f64 = 2.0;
/// Only the latest calls are read, which bounds the cost of an ask.
const MAX_SAMPLES: usize = 10_000;

struct Evidence {
    for_it: f64,
    in_all: f64,
    samples: u64,
    latest: Timestamp,
}

impl Insight<'_> {
    /// The scores of one version of a neuron, one for each class of effect that it has run with.
    /// An unknown neuron has none.
    pub fn trust(&self, name: &str, digest: Digest) -> Result<Vec<TrustScore>> {
        let now = self.registry.clock().now();
        let mut by_class = BTreeMap::new();
        let filter = Filter {
            digest: Some(digest),
            without_dry_runs: true,
            limit: Some(MAX_SAMPLES),
            ..Filter::default()
        };
        let journal = match self.registry.journal(name) {
            Err(error) if error.class == ErrorClass::NotFound => return Ok(Vec::new()),
            journal => journal?,
        };
        journal.scan(&filter, |sample| {
            let Some(succeeded) = verdict_on(&sample) else { return };
            let weight = 0.5_f64.powf(days_between(sample.started_at, now) / HALF_LIFE_DAYS);
            for class in
                sample.effect_classes().iter().filter_map(|class| class.parse::<EffectClass>().ok())
            {
                let evidence = by_class.entry(class).or_insert(Evidence {
                    for_it: 0.0,
                    in_all: 0.0,
                    samples: 0,
                    latest: sample.started_at,
                });
                evidence.for_it += if succeeded { weight } else { 0.0 };
                evidence.in_all += weight;
                evidence.samples += 1;
            }
        })?;
        let score = |(effect_class, evidence): (EffectClass, Evidence)| TrustScore {
            digest,
            effect_class,
            value: evidence.for_it / (evidence.in_all + DOUBT),
            samples: evidence.samples,
            last_outcome_at: evidence.latest,
        };
        Ok(by_class.into_iter().map(score).collect())
    }
}

/// Whether a call speaks for the neuron or against it. What a person, the policy, the caller or the
/// host did says nothing either way.
fn verdict_on(sample: &Sample<'_>) -> Option<bool> {
    use ErrorClass::*;
    if sample.outcome == Outcome::Success.as_str() {
        return Some(true);
    }
    let class: ErrorClass = sample.error_class?.parse().ok()?;
    let not_its_doing = matches!(
        class,
        Approval | Budget | Cancelled | Conflict | Host | Overloaded | Policy | Rate | Unavailable
    );
    (sample.ran() && !not_its_doing).then_some(false)
}
