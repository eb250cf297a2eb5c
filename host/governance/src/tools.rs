//! Deciding about a runtime's other tools, and escalating a scope that keeps breaking its rules.

use jiff::Timestamp;
use neuron_core::{Error, Result};
use neuron_policy::{
    ESCALATION_DENIALS, ESCALATION_WINDOW, Explanation, Facts, ToolDecision, ToolRequest, Verdict,
};
use neuron_store::{AuditEvent, DecisionFilter, DecisionRecord};
use serde_json::json;

use crate::Governance;
use crate::rates::Axes;

impl Governance {
    /// Judges a call of a tool that this host never runs. Any failure is a denial.
    pub fn decide_tool(&self, sender: &str, request: &ToolRequest) -> ToolDecision {
        self.decide_and_record(sender, request).unwrap_or_else(|error| {
            tracing::error!("cannot decide about a tool: {error:#}");
            ToolDecision::fail_closed(error.message)
        })
    }

    /// What [`Governance::decide_tool`] would say, step by step. It counts and records nothing.
    pub fn explain_tool(
        &self,
        sender: &str,
        request: &ToolRequest,
    ) -> Result<Explanation<ToolDecision>> {
        let snapshot = self.snapshot()?;
        let counts = axes(sender, request).read(&self.windows, snapshot.now)?;
        let facts = Facts { counts, ..self.facts(&snapshot, sender) };
        Ok(snapshot.in_force.policy.explain_tool(sender, request, &facts))
    }

    /// Decisions about other tools, and what `dry_run` held back of any call, newest first.
    pub fn decisions(&self, filter: &DecisionFilter) -> Result<Vec<DecisionRecord>> {
        self.decisions.list(filter)
    }

    /// Returns an escalated scope to the mode that the policy gives it, with a clean record.
    pub fn reset_escalation(&self, scope: &str, by: &str) -> Result<()> {
        if !self.standing()?.escalated.iter().any(|escalated| escalated == scope) {
            let message = format!("the scope `{scope}` is not escalated");
            return Err(
                Error::not_found(message).hint("`neuron policy show` gives each scope's mode")
            );
        }
        let event = AuditEvent::new("policy.escalation.reset", self.now());
        self.record(event.sender(by).detail(json!({ "scope": scope })))?;
        self.decisions.forgive(scope)?;
        self.approvals.set_escalated(scope, false).map(drop)
    }

    /// Escalates `scope` if the strike just recorded was one too many.
    pub(crate) fn weigh_strikes(&self, scope: &str, now: Timestamp) -> Result<()> {
        let strikes = self.decisions.strikes(scope, now - ESCALATION_WINDOW)?;
        if strikes >= ESCALATION_DENIALS && self.approvals.set_escalated(scope, true)? {
            tracing::warn!(
                "the scope `{scope}` is now enforced, after {strikes} would-be denials in an hour"
            );
            let detail = json!({ "scope": scope, "would_be_denials": strikes });
            self.record(AuditEvent::new("policy.escalated", now).detail(detail))?;
        }
        Ok(())
    }

    fn decide_and_record(&self, sender: &str, request: &ToolRequest) -> Result<ToolDecision> {
        let snapshot = self.snapshot()?;
        let counted = axes(sender, request).add(&self.windows, snapshot.now)?;
        let facts = Facts { counts: counted.before(), ..self.facts(&snapshot, sender) };
        let decision = snapshot.in_force.policy.decide_tool(sender, request, &facts);
        // An ask is settled out of this host's sight, so it counts as a call.
        if decision.blocks() && decision.effect == Verdict::Deny {
            drop(counted);
        } else {
            counted.keep();
        }
        self.report_tool(sender, request, &decision, snapshot.now);
        Ok(decision)
    }
}

fn axes<'a>(sender: &'a str, request: &'a ToolRequest) -> Axes<'a> {
    Axes { sender, tool: &request.tool, trace: request.session_ref.as_deref() }
}
