//! The one function that admits a call: before its run, when it is nested, at its commit, or as an
//! install or an undo.

use std::sync::Arc;

use jiff::Timestamp;
use neuron_core::{Effect, Error, ErrorClass, Result};
use neuron_policy::{
    Call, Decision, Explanation, Facts, Kind, MicroEuros, Raise, Spending, Stage, TrustScore,
    Verdict,
};
use neuron_store::{Revision, Take, Usage};

use crate::governance::{LARGE_INPUT_BYTES, Snapshot};
use crate::limits::{Axes, Limits};
use crate::owned_call::OwnedCall;
use crate::policy_file::Watch;
use crate::{Approval, Governance, InForce, Reservation};

/// Unlimited caps, used for a first decision before the real spending is read from the store.
const NO_CAPS: Spending = {
    let (most, none) = (Some(MicroEuros(u64::MAX)), MicroEuros::ZERO);
    let raise = Raise { soft: most, hard: most, hourly: most, until: Timestamp::MAX };
    Spending { today: none, last_hour: none, raise: Some(raise) }
};

/// What admitting a call depends on, beyond the call itself.
#[derive(Debug, Default)]
pub struct Admission<'a> {
    /// The target's `max_invocations_per_hour`.
    pub hourly_limit: Option<u32>,
    /// The yes that this call continues. The call must be built afresh: if a neuron, a real path
    /// or the input is no longer what was shown, it is denied.
    pub approval: Option<Approval>,
    /// The id of the caller's token. If that has been revoked, the call is denied.
    pub token: Option<&'a str>,
    /// Whether the host made the trace for this call. Such a trace is counted only if callees can
    /// add to it.
    pub new_trace: bool,
}

/// What is to happen with a call.
#[derive(Debug)]
pub enum Ruling {
    /// It may go ahead.
    Allowed(Pass),
    /// A person must approve it first: see [`Governance::propose`].
    Ask(Decision),
    /// It ends with this error.
    Denied(Error),
}

/// Proof that the policy allowed this call.
#[derive(Debug)]
pub struct Pass {
    /// The grounds, for the journal.
    pub decision: Decision,
    /// The policy and forbidden paths that the call was judged by, and is to run under.
    pub in_force: Arc<InForce>,
    /// The money set aside, if the target is a tool with a cost.
    pub reservation: Option<Reservation>,
    /// What the approval of an install covers, if this is that neuron's first call.
    pub first_call: Vec<Effect>,
}

impl Governance {
    /// Decides a call, counts it unless it is denied, and audits it unless it is allowed.
    ///
    /// An error means that the state could not be read or confirmed. Run nothing after one.
    pub async fn admit(&self, call: &Call<'_>, admission: Admission<'_>) -> Result<Ruling> {
        // This runs at most twice, since the second attempt knows of every change made before the
        // call.
        let mut seen = self.revision();
        loop {
            if let Some(ruling) = self.admit_unless_changed(call, &admission, seen.take()).await? {
                return Ok(ruling);
            }
        }
    }

    /// As [`Governance::admit`], unless the store has changed since `seen`. Then nothing is counted
    /// or recorded, and the caller is to look everything up again and repeat this without `seen`.
    pub async fn admit_unless_changed(
        &self,
        call: &Call<'_>,
        admission: &Admission<'_>,
        mut seen: Option<Revision>,
    ) -> Result<Option<Ruling>> {
        let Admission { hourly_limit, ref approval, token, new_trace } = *admission;
        let snapshot = self.snapshot(watch_for(call)).await?;
        let revoked = token.filter(|id| !snapshot.standing.has_token(id));
        // Charging the call checks `seen` at no extra cost. These cases act before the charge, so
        // they must check it now.
        if (revoked.is_some() || approval.is_some() || snapshot.first_call_grant(call).is_some())
            && self.has_changed_since(seen.take().as_ref()).await?
        {
            return Ok(None);
        }
        if let Some(id) = revoked {
            return Ok(Some(Ruling::Denied(self.refuse_revoked(id, call).await)));
        }
        if let Some(approval) = approval
            && let Some(mismatch) = self.refuse_mismatch(approval, call).await?
        {
            return Ok(Some(Ruling::Denied(mismatch)));
        }

        let approved = approval.as_ref().map_or(call.approved, |yes| &yes.proposal.effects);
        let mut first_call = snapshot.first_call_grant(call).map_or(&[][..], |it| &it.effects);
        let all_approved = [approved, first_call].concat();
        let mut call = Call { approved: &all_approved, ..*call };
        let mut decision = self.decide_unlimited(&call, &snapshot).await?;
        if decision.verdict == Verdict::Allow
            && let Some(grant) = snapshot.first_call_grant(&call)
            && !self.spend_first_call(grant).await?
        {
            (call.approved, first_call) = (approved, &[]);
            decision = self.decide_unlimited(&call, &snapshot).await?;
        }
        if approval.is_some() && decision.verdict == Verdict::Ask {
            // The call now needs more than was approved. The approval is used up, so the next
            // proposal must ask for all of it.
            call.approved = first_call;
            decision = self.decide_unlimited(&call, &snapshot).await?;
        }

        let was_counted = approval.is_some() && decision.verdict != Verdict::Ask;
        let paid =
            approval.as_ref().map(|yes| &yes.proposal).filter(|it| it.cost > MicroEuros::ZERO);
        let approved_by = paid.map(|proposal| proposal.id.clone());
        let limits = Limits { was_counted, approved_by, ..limits(&call, hourly_limit, &snapshot) };
        let take = take(&call, decision.verdict, &limits);
        let trace = call.trace.filter(|_| !(new_trace && call.callees.is_empty()));
        let charged = self.charge(Axes { trace, ..axes(&call) }, &limits, take, seen).await?;
        if charged.before.is_outdated {
            return self.store().catch_up().await.map(|()| None);
        }
        let spending = self.spending_seen(&charged.before, snapshot.now).await?;
        let Snapshot { now, in_force, .. } = &snapshot;
        if !charged.fits {
            decision = in_force
                .policy
                .decide(&call, &facts(&call, &snapshot, &limits, &charged.before, spending));
        }
        in_force.policy.warn_of_soft_cap(&mut decision, &spending, *now);
        self.report_call(&call, &decision, *now).await;

        Ok(Some(match decision.verdict {
            Verdict::Allow if charged.fits => {
                let cost = MicroEuros(take.cost);
                self.report_soft_cap(&in_force.policy, spending, cost, *now).await;
                let reservation = (take.cost > 0).then(|| Reservation::new(*now, cost));
                let (in_force, first_call) = (in_force.clone(), first_call.to_vec());
                Ruling::Allowed(Pass { decision, in_force, reservation, first_call })
            }
            Verdict::Ask if charged.fits => Ruling::Ask(decision),
            _ => Ruling::Denied(
                decision.error().unwrap_or_else(|| Error::new(ErrorClass::Policy, decision.reason)),
            ),
        }))
    }

    /// What [`Governance::admit`] would decide, step by step. It counts and records nothing.
    pub async fn explain(
        &self,
        call: &Call<'_>,
        hourly_limit: Option<u32>,
    ) -> Result<Explanation<Decision>> {
        self.store().catch_up().await?;
        let snapshot = self.snapshot(Watch::PolicyAndOwnPaths).await?;
        let limits = limits(call, hourly_limit, &snapshot);
        let usage = self.charge(axes(call), &limits, Take::default(), None).await?.before;
        let spending = self.spending_seen(&usage, snapshot.now).await?;
        let trust = self.trust_in(call, &snapshot).await?;
        let facts = Facts { trust: &trust, ..facts(call, &snapshot, &limits, &usage, spending) };
        Ok(snapshot.in_force.policy.explain(call, &facts))
    }

    /// What the policy now says of a call that has been admitted, and so needs no room in any limit.
    pub async fn decide_again(&self, call: &Call<'_>) -> Result<Decision> {
        self.decide_unlimited(call, &self.snapshot(watch_for(call)).await?).await
    }

    /// For each call, whether to offer its target to its sender.
    pub async fn offers(&self, calls: &[Call<'_>]) -> Result<Vec<bool>> {
        let snapshot = self.snapshot(Watch::PolicyAndOwnPaths).await?;
        let policy = &snapshot.in_force.policy;
        Ok(calls.iter().map(|call| policy.offers(call, &snapshot.facts(call.sender))).collect())
    }

    /// The decision without the rate limits and the budget. It is made outside any transaction, so
    /// a call that is slow to judge holds up no other.
    async fn decide_unlimited(&self, call: &Call<'_>, snapshot: &Snapshot) -> Result<Decision> {
        let decision = self.decide_with(call, snapshot, Vec::new()).await?;
        if decision.verdict != Verdict::Ask {
            return Ok(decision);
        }
        let trust = self.trust_in(call, snapshot).await?;
        if trust.is_empty() { Ok(decision) } else { self.decide_with(call, snapshot, trust).await }
    }

    async fn decide_with(
        &self,
        call: &Call<'_>,
        snapshot: &Snapshot,
        trust: Vec<TrustScore>,
    ) -> Result<Decision> {
        let decide = move |call: &Call<'_>, snapshot: &Snapshot| {
            let facts = Facts { spending: NO_CAPS, trust: &trust, ..snapshot.facts(call.sender) };
            snapshot.in_force.policy.decide(call, &facts)
        };
        if !is_slow_to_judge(call) {
            return Ok(decide(call, snapshot));
        }
        let (call, snapshot) = (OwnedCall::of(call), snapshot.clone());
        self.blocking(move |_| Ok(call.lend(|call| decide(call, &snapshot)))).await
    }

    async fn trust_in(&self, call: &Call<'_>, snapshot: &Snapshot) -> Result<Vec<TrustScore>> {
        if !snapshot.in_force.policy.uses_trust() {
            return Ok(Vec::new());
        }
        let neurons: Vec<_> = call
            .reach()
            .filter_map(|party| Some((party.name.to_owned(), party.digest()?)))
            .collect();
        let scores = self.blocking(move |setup| {
            neurons.iter().map(|(name, digest)| (setup.trust)(name, *digest)).collect()
        });
        let scores: Vec<Vec<TrustScore>> = scores.await?;
        Ok(scores.concat())
    }
}

/// Rules and an ask's preview may read all of a large input, and each changed path is weighed.
fn is_slow_to_judge(call: &Call<'_>) -> bool {
    const MANY_PATHS: usize = 256;
    call.input.text().len() > LARGE_INPUT_BYTES
        || matches!(call.stage, Stage::Commit(paths) | Stage::Undo(paths) if paths.len() > MANY_PATHS)
}

fn limits(call: &Call<'_>, hourly_limit: Option<u32>, snapshot: &Snapshot) -> Limits {
    let policy = &snapshot.in_force.policy;
    // The policy's ceiling holds for every neuron, whatever its manifest says.
    let ceiling = call.target.digest().and(policy.quota_ceilings().max_invocations_per_hour);
    Limits {
        hourly: hourly_limit.into_iter().chain(ceiling).min().filter(|_| call.stage.runs_target()),
        cost: call.cost(),
        is_exempt: matches!(call.stage, Stage::Commit(_)),
        ..Limits::new(policy, snapshot.now)
    }
}

/// An ask counts against the rates, since it costs the host as much as a call. Only a call that
/// runs counts against the hourly quota, or pays.
fn take(call: &Call<'_>, verdict: Verdict, limits: &Limits) -> Take {
    let runs = verdict == Verdict::Allow && call.stage.runs_target();
    Take {
        rates: verdict != Verdict::Deny && !limits.was_counted && !limits.is_exempt,
        hourly: runs,
        cost: call.target.tool().filter(|_| runs).map_or(0, |tool| tool.cost.0),
    }
}

fn facts<'a>(
    call: &Call<'_>,
    snapshot: &'a Snapshot,
    limits: &Limits,
    usage: &Usage,
    spending: Spending,
) -> Facts<'a> {
    Facts {
        counts: limits.counts(usage),
        spending: limits.spending(usage, call.sender).unwrap_or(spending),
        ..snapshot.facts(call.sender)
    }
}

fn axes<'a>(call: &Call<'a>) -> Axes<'a> {
    Axes { sender: call.sender, tool: call.target.name, trace: call.trace }
}

/// A neuron that can reach no file is spared the `stat` that keeps the forbidden paths current.
fn watch_for(call: &Call<'_>) -> Watch {
    let reaches_no_file = call.stage.runs_target()
        && call.reach().all(|reached| {
            matches!(reached.kind, Kind::Neuron(_))
                && reached.needs.iter().all(|need| need.effect.path().is_none())
        });
    if reaches_no_file { Watch::Policy } else { Watch::PolicyAndOwnPaths }
}
