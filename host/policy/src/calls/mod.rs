//! The decision about a call of a neuron, a built-in or a registered tool.

mod ask;
mod consent;
mod flow;
mod quotas;
mod refusals;
mod summary;
mod weighing;
mod zone;

use std::borrow::Cow;

use neuron_core::ErrorClass;

#[cfg(feature = "shell")]
pub(crate) use self::ask::quoted;
pub(crate) use self::refusals::{forbidden_path, never_listed};
pub use self::summary::describe;
pub use self::weighing::INSTALL_TOOL;
use self::weighing::Weighing;
use crate::constitution::{args_for_checks, review};
use crate::rules::{Input, Ruling, Subject};
use crate::tools::Inspection;
use crate::trail::{Refusal, Trail};
use crate::{
    Action, Call, Decision, Explanation, Facts, Policy, Reached, Stage, Verdict, Via, Violation,
    WouldBlock,
};

/// What a decision reports, whichever check settles it.
#[derive(Default)]
struct Remarks {
    notes: Vec<Violation>,
    would_block: Option<Box<WouldBlock>>,
}

impl Policy {
    /// Allows a call, denies it, or says what a person must approve.
    pub fn decide(&self, call: &Call<'_>, facts: &Facts<'_>) -> Decision {
        self.decide_noting(call, facts, &mut Trail::silent())
    }

    /// The same decision, with each step that led to it.
    pub fn explain(&self, call: &Call<'_>, facts: &Facts<'_>) -> Explanation<Decision> {
        Trail::explain(|trail| self.decide_noting(call, facts, trail))
    }

    /// Whether to offer the target to this sender: not if its level or a rule denies every call.
    ///
    /// The input is not looked at. Give each required `$FIELD` the path [`Policy::files`].
    pub fn offers(&self, call: &Call<'_>, facts: &Facts<'_>) -> bool {
        let (autonomy, active_scope) = self.place(call.sender, call.autonomy, facts.escalated);
        let is_denied = |party: &Reached<'_>| {
            let mut ruling = Ruling::default();
            let subject =
                Subject { tool: party.name, provenance: call.provenance, input: Input::Unknown };
            active_scope.apply(&subject, &mut ruling, &mut Trail::silent());
            let mut zones =
                party.needs.iter().map(|need| zone::of_effect(&need.effect, &self.files));
            ruling.effect() == Some(Verdict::Deny)
                || party
                    .tool()
                    .is_some_and(|tool| zone::of_tool(tool).verdict(autonomy) == Verdict::Deny)
                || zones.any(|zone| zone.verdict(autonomy) == Verdict::Deny)
        };
        self.broken.is_none() && !call.reach().any(is_denied)
    }

    fn decide_noting(&self, call: &Call<'_>, facts: &Facts<'_>, trail: &mut Trail) -> Decision {
        let mut remarks = Remarks::default();
        let mut decision =
            self.judge(call, facts, &mut remarks, trail).unwrap_or_else(|denial| *denial);
        decision.notes = remarks.notes;
        decision.would_block = remarks.would_block;
        self.warn_of_soft_cap(&mut decision, &facts.spending, facts.now);
        decision
    }

    fn judge(
        &self,
        call: &Call<'_>,
        facts: &Facts<'_>,
        remarks: &mut Remarks,
        trail: &mut Trail,
    ) -> Result<Decision, Refusal> {
        self.ensure_readable(trail)?;
        let escalated = escalations_binding(call, facts.escalated);
        let (autonomy, active_scope) = self.place(call.sender, call.autonomy, &escalated);
        trail.note("sender", None, || {
            format!(
                "`{}` is {autonomy}, in scope `{}` ({})",
                call.sender,
                active_scope.scope().name,
                active_scope.mode()
            )
        });
        // A registered tool runs outside the sandbox, so its paths and commands are judged too.
        let inspection = match call.target.tool().filter(|_| !matches!(call.stage, Stage::Undo(_)))
        {
            Some(_) => Some(Inspection::of(self, call.target.name, call.input, facts, trail)?),
            None => None,
        };

        let action = Action {
            sender: call.sender,
            claimed_sender: call.claimed_sender,
            tool: call.target.name,
            args: args_for_checks(call.input, facts),
            trace: call.trace,
            call: Some(call),
        };
        let unlawful = review(&action, refusals::violation(call), facts, &mut remarks.notes);
        trail.gate("constitution", unlawful.or_else(|| inspection.as_ref()?.harm()))?;
        let forbidden = refusals::forbidden(call, facts.forbidden);
        trail.gate(
            "forbidden",
            forbidden.or_else(|| inspection.as_ref()?.trespass(self, facts.forbidden)),
        )?;
        trail.gate("never_list", refusals::never(call, facts))?;
        // By its commit, a call has been counted and has paid.
        if !matches!(call.stage, Stage::Commit(_)) {
            trail.gate("rate", self.rates.refusal(call.sender, call.target.name, &facts.counts))?;
            trail.gate("budget", self.budget_refusal(call.cost(), &facts.spending, facts.now))?;
        }

        let mut weighing = Weighing::new(self, call, facts.ignores_case, autonomy, active_scope);
        weighing.weigh(inspection.as_ref(), trail);
        remarks.would_block = weighing.would_block.take();
        let (allowed, mut asks) = weighing.finish()?;
        asks.extend(flow::asks(self, call, facts, trail)?);
        if asks.is_empty() {
            return Ok(allowed);
        }
        match consent::lift(self, call, facts, autonomy, asks, trail) {
            Ok(lifted) => Ok(lifted),
            Err(left) if matches!(call.stage, Stage::Nested) && !call.target.is_server_tool() => {
                Err(ask::too_late(call, &left))
            }
            Err(left) => Ok(ask::decision(self, call, autonomy, left)),
        }
    }

    pub(crate) fn ensure_readable(&self, trail: &mut Trail) -> Result<(), Refusal> {
        let Some(error) = &self.broken else { return Ok(()) };
        let reason =
            format!("everything is denied until the policy can be read: {}", error.message);
        let denial = Decision::deny(Via::FailClosed, ErrorClass::Policy, reason);
        trail.gate(
            "rules",
            Some(denial.hinting(error.hint.as_deref().unwrap_or("repair policy.yaml"))),
        )
    }
}

/// The escalated scopes that apply to this call. A call that `dry_run` let through is not stopped
/// later by the escalation that it helped to cause. A nested call gets no such exemption, or one
/// call could break a rule without end.
fn escalations_binding<'a>(call: &Call<'_>, escalated: &'a [String]) -> Cow<'a, [String]> {
    match call.struck_in.filter(|_| !matches!(call.stage, Stage::Nested)) {
        Some(own) => escalated.iter().filter(|scope| *scope != own).cloned().collect(),
        None => escalated.into(),
    }
}
