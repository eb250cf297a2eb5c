//! What a caller tells the journal about one call.

use std::time::Duration;

use neuron_core::{Digest, Effect, EffectClass, Error, ErrorClass, Outcome, Result};
use serde::Serialize;

use super::lists::listed;
use super::{Entry, InvocationId, NetChange};

/// One finished call. No field can hold the input or an error's text.
#[derive(Clone, Debug)]
pub struct Record {
    /// The call's id, which also says when it started.
    pub id: InvocationId,
    /// The trace that the call belongs to.
    pub trace_id: String,
    /// Who made the root call.
    pub sender: String,
    /// The manifest's version.
    pub version: String,
    /// The exact bundle that ran.
    pub digest: Digest,
    /// Wall time.
    pub duration: Duration,
    /// How the call ended.
    pub outcome: Outcome,
    /// Why, if it failed.
    pub error_class: Option<ErrorClass>,
    /// A keyed hash of the canonical input.
    pub input_hash: Option<[u8; 32]>,
    /// What the call consumed.
    pub usage: Usage,
    /// What the policy said.
    pub decision: Option<Decision>,
    /// The kinds of effect that the policy decided on.
    pub effect_classes: Vec<EffectClass>,
    /// The paths, hosts, secrets and kv that the call really used.
    pub touched: Vec<Effect>,
    /// For a root call that wrote files and ran to its end: what a commit of it changes.
    pub changed: Option<Vec<Effect>>,
    /// The call that made this one.
    pub caller: Option<Parent>,
    /// 0 for a root call.
    pub depth: u32,
    /// The name of the callee of each nested call that this one made.
    pub callees: Vec<String>,
    /// Goal, gaps and cost, if already known.
    pub annotation: Annotation,
}

impl Record {
    /// A successful root call with nothing else known.
    pub fn new(
        id: InvocationId,
        trace_id: String,
        sender: String,
        version: String,
        digest: Digest,
    ) -> Self {
        Self {
            id,
            trace_id,
            sender,
            version,
            digest,
            duration: Duration::ZERO,
            outcome: Outcome::Success,
            error_class: None,
            input_hash: None,
            usage: Usage::default(),
            decision: None,
            effect_classes: Vec::new(),
            touched: Vec::new(),
            changed: None,
            caller: None,
            depth: 0,
            callees: Vec::new(),
            annotation: Annotation::default(),
        }
    }

    /// Its row, as it will be read back.
    pub fn entry(&self) -> Entry {
        let (decision, notes, touched) =
            (self.decision.as_ref(), self.annotation, listed(&self.touched));
        Entry {
            invocation_id: self.id.to_string(),
            trace_id: self.trace_id.clone(),
            started_at: self.id.started_at(),
            duration_ms: self.duration.as_micros() as f64 / 1000.0,
            outcome: self.outcome.as_str().to_owned(),
            error_class: self.error_class.map(|class| class.as_str().to_owned()),
            input_hash: self.input_hash.map(hex::encode),
            goal_hash: notes.goal_hash.map(hex::encode),
            gap_pre: notes.gap_pre,
            gap_post: notes.gap_post,
            utility: notes.gap_pre.zip(notes.gap_post).map(|(pre, post)| pre - post),
            cost_cents: notes.cost_cents().unwrap_or(0.0),
            sender: self.sender.clone(),
            version: self.version.clone(),
            digest: self.digest.to_string(),
            usage: self.usage,
            verdict: decision.map(|decision| decision.verdict.to_owned()),
            via: decision.map(|decision| decision.via.to_owned()),
            rule: decision.and_then(|decision| decision.rule.clone()),
            depth: self.depth,
            parent_id: self.caller.as_ref().map(|caller| caller.invocation.to_string()),
            parent_neuron: self.caller.as_ref().map(|caller| caller.neuron.clone()),
            effect_classes: self.effect_classes.iter().map(ToString::to_string).collect(),
            touched_omitted: (self.touched.len() - touched.len()) as u32,
            touched,
            node: None,
        }
    }

    /// Its change to the files, as it will be read back.
    pub fn net_change(&self) -> Option<NetChange> {
        self.changed.as_ref().map(|paths| NetChange { total: paths.len(), listed: listed(paths) })
    }

    /// The `peer_name` and `direction` of each of its co-activations.
    pub fn co_activations(&self) -> impl Iterator<Item = (&str, &'static str)> {
        let caller = self.caller.iter().map(|caller| (&*caller.neuron, "called_by"));
        caller.chain(self.callees.iter().map(|callee| (&**callee, "calls")))
    }
}

/// What a call consumed of each quota but wall time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Usage {
    /// WebAssembly fuel.
    pub fuel: u64,
    /// CPU time, in microseconds.
    pub cpu_us: u64,
    /// The most memory held at once.
    pub peak_memory_bytes: u64,
    /// Result, prints and logs.
    pub output_bytes: u64,
    /// Files and kv.
    pub written_bytes: u64,
}

impl Usage {
    /// The greater of the two in each field.
    #[must_use]
    pub fn max_each(self, other: Self) -> Self {
        Self {
            fuel: self.fuel.max(other.fuel),
            cpu_us: self.cpu_us.max(other.cpu_us),
            peak_memory_bytes: self.peak_memory_bytes.max(other.peak_memory_bytes),
            output_bytes: self.output_bytes.max(other.output_bytes),
            written_bytes: self.written_bytes.max(other.written_bytes),
        }
    }
}

/// The verdict that marks the row of a dry run.
pub const DRY_RUN: &str = "dry_run";

/// The policy's decision on a call.
#[derive(Clone, Debug)]
pub struct Decision {
    /// `allow`, or [`DRY_RUN`] for a call that was allowed to run and commit nothing.
    pub verdict: &'static str,
    /// The step that decided.
    pub via: &'static str,
    /// The deciding rule, if there was one.
    pub rule: Option<String>,
}

/// The call that made a nested one.
#[derive(Clone, Debug)]
pub struct Parent {
    /// Its id.
    pub invocation: InvocationId,
    /// Its neuron's name.
    pub neuron: String,
}

/// What only the caller knows about a call. An absent field leaves the journal's as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Annotation {
    /// A keyed hash of the goal that the call served.
    pub goal_hash: Option<[u8; 32]>,
    /// The distance from the goal before the call.
    pub gap_pre: Option<f64>,
    /// The distance after it.
    pub gap_post: Option<f64>,
    /// What the call cost.
    pub cost_micro_eur: Option<i64>,
}

impl Annotation {
    /// Refuses a gap that is not a finite number, and a negative cost.
    pub fn check(&self) -> Result<()> {
        for (name, gap) in [("gap_pre", self.gap_pre), ("gap_post", self.gap_post)] {
            if gap.is_some_and(|gap| !gap.is_finite()) {
                return Err(Error::usage(format!("`{name}` must be a finite number")));
            }
        }
        if self.cost_micro_eur.is_some_and(|cost| cost < 0) {
            return Err(Error::usage("a cost cannot be negative"));
        }
        Ok(())
    }

    /// The cost as a journal holds it.
    pub fn cost_cents(&self) -> Option<f64> {
        self.cost_micro_eur.map(|cost| cost as f64 / 10_000.0)
    }
}

/// A change to a row after its call.
#[derive(Clone, Copy, Debug)]
pub enum Amendment {
    /// Sets the fields that are present.
    Notes(Annotation),
    /// Sets how the call ended.
    Ending {
        /// The final outcome.
        outcome: Outcome,
        /// Why, if it failed.
        class: Option<ErrorClass>,
        /// The step that decided, if it is another than the row says.
        via: Option<&'static str>,
    },
}
