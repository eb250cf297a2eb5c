//! Deciding about a runtime's other tools, and the record of those decisions.

use neuron_core::{Actor, Error, Result};
use neuron_policy::{Counts, Explanation, Facts, Policy, ToolDecision, ToolRequest, Verdict};
use neuron_store::{Change, DecisionFilter, DecisionRecord, Take};
use serde_json::json;

use crate::Governance;
use crate::governance::Snapshot;
use crate::limits::{Axes, Limits};
use crate::policy_file::Watch;

impl Governance {
    /// Judges a call of a tool that this host never runs. Any failure is a denial.
    pub async fn decide_tool(&self, sender: &str, request: &ToolRequest) -> ToolDecision {
        self.decide_and_record(sender, request).await.unwrap_or_else(|error| {
            tracing::error!("cannot decide about a tool: {error:#}");
            ToolDecision::fail_closed(error.message)
        })
    }

    /// What [`Governance::decide_tool`] would say, step by step. It counts and records nothing.
    pub async fn explain_tool(
        &self,
        sender: &str,
        request: &ToolRequest,
    ) -> Result<Explanation<ToolDecision>> {
        self.store().catch_up().await?;
        let snapshot = self.snapshot(Watch::PolicyAndOwnPaths).await?;
        let limits = Limits::new(&snapshot.in_force.policy, snapshot.now);
        let usage =
            self.charge(axes(sender, request), &limits, Take::default(), None).await?.before;
        self.judge(&snapshot, sender, request, limits.counts(&usage), Policy::explain_tool).await
    }

    /// Decisions about other tools, and what `dry_run` held back of any call, newest first.
    pub async fn decisions(&self, filter: &DecisionFilter) -> Result<Vec<DecisionRecord>> {
        self.store().decisions(filter.clone()).await
    }

    /// Returns an escalated scope to the mode that the policy gives it, with a clean record.
    pub async fn reset_escalation(&self, scope: &str, by: &Actor) -> Result<()> {
        if !self.standing().await?.escalated.iter().any(|escalated| escalated == scope) {
            let message = format!("the scope `{scope}` is not escalated");
            return Err(
                Error::not_found(message).hint("`neuron policy show` gives each scope's mode")
            );
        }
        let entry = self.act("policy.escalation.reset", by).detail(json!({ "scope": scope }));
        self.store().change(Change::ResetEscalation(scope.to_owned()), entry).await.map(drop)
    }

    async fn decide_and_record(&self, sender: &str, request: &ToolRequest) -> Result<ToolDecision> {
        let mut seen = self.revision();
        loop {
            let snapshot = self.snapshot(Watch::PolicyAndOwnPaths).await?;
            let judge =
                |counts| self.judge(&snapshot, sender, request, counts, Policy::decide_tool);
            let mut decision = judge(Counts::default()).await?;

            // The runtime settles an ask without telling this host, so an ask counts as a call.
            let is_denied = decision.blocks() && decision.effect == Verdict::Deny;
            let take = Take { rates: !is_denied, ..Take::default() };
            let limits = Limits::new(&snapshot.in_force.policy, snapshot.now);
            let charged = self.charge(axes(sender, request), &limits, take, seen.take()).await?;
            if charged.before.is_outdated {
                self.store().catch_up().await?;
                continue;
            }
            if !charged.fits {
                decision = judge(limits.counts(&charged.before)).await?;
            }
            self.report_tool(sender, request, &decision, snapshot.now).await;
            return Ok(decision);
        }
    }

    /// On a blocking thread, since a request may name thousands of paths to resolve.
    async fn judge<T: Send + 'static>(
        &self,
        snapshot: &Snapshot,
        sender: &str,
        request: &ToolRequest,
        counts: Counts,
        question: fn(&Policy, &str, &ToolRequest, &Facts<'_>) -> T,
    ) -> Result<T> {
        let (snapshot, sender, request) = (snapshot.clone(), sender.to_owned(), request.clone());
        let judged = self.blocking(move |_| {
            let facts = Facts { counts, ..snapshot.facts(&sender) };
            Ok(question(&snapshot.in_force.policy, &sender, &request, &facts))
        });
        judged.await
    }
}

fn axes<'a>(sender: &'a str, request: &'a ToolRequest) -> Axes<'a> {
    Axes { sender, tool: &request.tool, trace: request.session_ref.as_deref() }
}
