//! Deciding a call: before its run, when it is nested, at its commit, or as an install.

use std::sync::Arc;

use neuron_core::{Error, ErrorClass, Result};
use neuron_policy::{
    Call, Counts, Decision, Explanation, Facts, Kind, MicroEuros, Stage, TrustScore, Verdict,
};

use crate::governance::Snapshot;
use crate::policy_file::Watch;
use crate::rates::{Axes, Counted};
use crate::{Governance, InForce, Reservation};

/// What is to happen with a call.
#[derive(Debug)]
pub enum Ruling {
    /// It may go ahead, and has been counted.
    Allowed(Pass),
    /// A person must approve it first: see [`Governance::propose`].
    Ask(Decision),
    /// It ends with this error.
    Denied(Error),
}

/// Leave to go ahead.
#[derive(Debug)]
pub struct Pass {
    /// The grounds, for the journal.
    pub decision: Decision,
    /// The policy and the floor that the call was judged by, and is to run under.
    pub in_force: Arc<InForce>,
    /// The money set aside, if the target is a tool with a cost.
    pub reservation: Option<Reservation>,
}

impl Governance {
    /// Admits a call that is plainly allowed, without SQL. None means that nothing was counted or
    /// recorded, and that [`Governance::admit`] must decide.
    pub fn try_admit(&self, call: &Call<'_>, hourly_limit: Option<u32>) -> Option<Pass> {
        let snapshot = self.try_snapshot(watch_for(call))?;
        let hourly_limit = under_ceiling(hourly_limit, call, &snapshot);
        if is_counted(call) && (hourly_limit.is_some() || call.cost() > MicroEuros::ZERO) {
            return None;
        }
        let counted = self.count(call, &snapshot).ok()?;
        let facts = Facts { counts: counted.before(), ..self.facts(&snapshot, call.sender) };
        let decision = snapshot.in_force.policy.decide(call, &facts);
        if decision.verdict != Verdict::Allow
            || decision.would_block.is_some()
            || !decision.notes.is_empty()
        {
            return None;
        }
        counted.keep();
        Some(Pass { decision, in_force: snapshot.in_force, reservation: None })
    }

    /// Decides a call, counts it if it is allowed, and audits it if it is not.
    ///
    /// `hourly_limit` is the target's `max_invocations_per_hour`. After an error, run nothing.
    pub fn admit(&self, call: &Call<'_>, hourly_limit: Option<u32>) -> Result<Ruling> {
        let snapshot = self.snapshot()?;
        let (decision, reservation) = loop {
            if let Some(decided) = self.decide_and_take(call, hourly_limit, &snapshot)? {
                break decided;
            }
        };
        self.report_call(call, &decision, snapshot.now);
        Ok(match decision.verdict {
            Verdict::Allow => {
                Ruling::Allowed(Pass { decision, in_force: snapshot.in_force, reservation })
            }
            Verdict::Ask => Ruling::Ask(decision),
            Verdict::Deny => Ruling::Denied(
                decision.error().unwrap_or_else(|| Error::new(ErrorClass::Policy, decision.reason)),
            ),
        })
    }

    /// What [`Governance::admit`] would decide, step by step. It counts and records nothing.
    pub fn explain(
        &self,
        call: &Call<'_>,
        hourly_limit: Option<u32>,
    ) -> Result<Explanation<Decision>> {
        let snapshot = self.snapshot()?;
        let policy = &snapshot.in_force.policy;
        let counts = axes(call).read(&self.windows, snapshot.now)?;
        let trust = self.trust_in(call, &snapshot)?;
        let hourly_limit = under_ceiling(hourly_limit, call, &snapshot);
        let facts = Facts {
            counts: self.with_hourly(counts, call, hourly_limit, &snapshot)?,
            spending: self.spending(snapshot.now)?,
            trust: &trust,
            ..self.facts(&snapshot, call.sender)
        };
        Ok(policy.explain(call, &facts))
    }

    /// For each call, whether to offer its target to its sender.
    pub fn offers(&self, calls: &[Call<'_>]) -> Result<Vec<bool>> {
        let snapshot = self.snapshot()?;
        let policy = &snapshot.in_force.policy;
        Ok(calls
            .iter()
            .map(|call| policy.offers(call, &self.facts(&snapshot, call.sender)))
            .collect())
    }

    /// None if another call took the last of the money or of the hour's calls meanwhile.
    fn decide_and_take(
        &self,
        call: &Call<'_>,
        hourly_limit: Option<u32>,
        snapshot: &Snapshot,
    ) -> Result<Option<(Decision, Option<Reservation>)>> {
        let Snapshot { now, in_force, .. } = snapshot;
        let hourly_limit = under_ceiling(hourly_limit, call, snapshot).filter(|_| is_counted(call));
        let mut facts = self.facts(snapshot, call.sender);
        if call.cost() > MicroEuros::ZERO {
            facts.spending = self.spending(*now)?;
        }
        let counted = self.count(call, snapshot)?;
        facts.counts = self.with_hourly(counted.before(), call, hourly_limit, snapshot)?;

        let mut decision = in_force.policy.decide(call, &facts);
        if decision.verdict == Verdict::Ask {
            let trust = self.trust_in(call, snapshot)?;
            if !trust.is_empty() {
                decision = in_force.policy.decide(call, &Facts { trust: &trust, ..facts });
            }
        }
        if decision.verdict != Verdict::Allow {
            return Ok(Some((decision, None)));
        }

        let cost = call.target.tool().map(|tool| tool.cost);
        let reservation = match cost.filter(|&cost| is_counted(call) && cost > MicroEuros::ZERO) {
            Some(cost) => match self.reserve_under(&in_force.policy, cost, *now)? {
                Ok(reservation) => Some(reservation),
                Err(_) => return Ok(None),
            },
            None => None,
        };
        if let Some(limit) = hourly_limit
            && !self.hourly.take(call.target.name, *now, limit)?
        {
            reservation.map(|unused| self.settle(unused, MicroEuros::ZERO)).transpose()?;
            return Ok(None);
        }
        counted.keep();
        Ok(Some((decision, reservation)))
    }

    fn count(&self, call: &Call<'_>, snapshot: &Snapshot) -> Result<Counted<'_>> {
        match is_counted(call) {
            true => axes(call).add(&self.windows, snapshot.now),
            false => Ok(Counted::default()),
        }
    }

    fn with_hourly(
        &self,
        counts: Counts,
        call: &Call<'_>,
        limit: Option<u32>,
        snapshot: &Snapshot,
    ) -> Result<Counts> {
        let calls = limit.map(|_| self.hourly.count(call.target.name, snapshot.now)).transpose()?;
        Ok(Counts { tool_hour: calls.unwrap_or_default(), tool_hour_limit: limit, ..counts })
    }

    fn trust_in(&self, call: &Call<'_>, snapshot: &Snapshot) -> Result<Vec<TrustScore>> {
        let mut scores = Vec::new();
        if snapshot.in_force.policy.uses_trust() {
            for reached in call.reach() {
                if let Some(digest) = reached.digest() {
                    scores.extend((self.setup.trust)(reached.name, digest)?);
                }
            }
        }
        Ok(scores)
    }
}

/// The policy's ceiling holds for every call of a neuron, whatever its manifest says.
fn under_ceiling(limit: Option<u32>, call: &Call<'_>, snapshot: &Snapshot) -> Option<u32> {
    let runs_neuron =
        matches!(call.stage, Stage::Run | Stage::Nested) && call.target.digest().is_some();
    let ceiling = snapshot.in_force.policy.quota_ceilings().max_invocations_per_hour;
    limit.into_iter().chain(ceiling.filter(|_| runs_neuron)).min()
}

/// By its commit, a call has been counted and has paid.
fn is_counted(call: &Call<'_>) -> bool {
    !matches!(call.stage, Stage::Commit(_))
}

fn axes<'a>(call: &Call<'a>) -> Axes<'a> {
    Axes { sender: call.sender, tool: call.target.name, trace: call.trace }
}

/// A neuron that can reach no file is spared the `stat` that keeps the floor current.
fn watch_for(call: &Call<'_>) -> Watch {
    let reaches_no_file = matches!(call.stage, Stage::Run | Stage::Nested)
        && call.reach().all(|reached| {
            matches!(reached.kind, Kind::Neuron(_))
                && reached.needs.iter().all(|need| need.effect.path().is_none())
        });
    if reaches_no_file { Watch::Policy } else { Watch::PolicyAndFloor }
}
