//! Reading and editing the policy, and putting a runtime's other tools to it.

use std::sync::Arc;

use neuron_core::{Result, Role};
use neuron_governance::{DecisionFilter, DecisionRecord, InForce, PolicyText, ToolEvent};
use neuron_policy::{Explanation, Language, Overview, ToolDecision, ToolRequest};

use super::Caller;

impl Caller {
    /// Anyone: the language in which people are asked.
    pub async fn language(&self) -> Result<Language> {
        Ok(self.host.0.governance.in_force().await?.policy.language())
    }

    /// Anyone: judges this sender's call of a tool that the host never runs. Any failure is a denial.
    pub async fn decide_tool(&self, request: &ToolRequest) -> ToolDecision {
        let thread = async {
            self.authorize(Role::Agent).await?;
            self.host.0.capacity.blocking_thread(self.sender()).await
        };
        match thread.await {
            Ok(_thread) => self.host.0.governance.decide_tool(self.sender(), request).await,
            Err(error) => ToolDecision::fail_closed(error.message),
        }
    }

    /// Anyone: notes in the audit log what a runtime reports about such a call.
    pub async fn record_tool_event(&self, event: &ToolEvent) -> Result<()> {
        self.authorize(Role::Agent).await?;
        self.host.0.governance.record_tool_event(self.sender(), event).await;
        Ok(())
    }

    /// Operator: what [`Caller::decide_tool`] would say, step by step. Nothing is counted.
    pub async fn explain_tool(&self, request: &ToolRequest) -> Result<Explanation<ToolDecision>> {
        self.authorize(Role::Operator).await?;
        self.host.0.governance.explain_tool(self.sender(), request).await
    }

    /// Operator: the policy in force, and why its last edit was refused, if it was.
    pub async fn policy(&self) -> Result<Arc<InForce>> {
        self.require(Role::Operator)?;
        self.host.0.governance.in_force().await
    }

    /// Operator: the effective settings, rules and mode of each scope.
    pub async fn policy_overview(&self) -> Result<Overview> {
        self.authorize(Role::Operator).await?;
        self.host.0.governance.overview().await
    }

    /// Operator: the policy as it is written.
    pub async fn policy_text(&self) -> Result<PolicyText> {
        self.authorize(Role::Operator).await?;
        self.host.0.governance.policy_text().await
    }

    /// Operator: checks the text of a policy, and names the line of a mistake.
    pub async fn check_policy(&self, text: &str) -> Result<()> {
        let text = text.to_owned();
        self.query(Role::Operator, move |host| host.0.governance.check_policy(&text)).await
    }

    /// Operator: replaces the policy, unless it has changed since the revision `based_on`. It gives
    /// the new revision.
    pub async fn save_policy(&self, text: &str, based_on: Option<&str>) -> Result<String> {
        self.authorize(Role::Operator).await?;
        self.host.0.governance.save_policy(text, based_on, self.actor()).await
    }

    /// Operator: decisions about other tools, and what `dry_run` let through, newest first.
    pub async fn decisions(&self, filter: &DecisionFilter) -> Result<Vec<DecisionRecord>> {
        self.authorize(Role::Operator).await?;
        self.host.0.governance.decisions(filter).await
    }

    /// Operator: returns an escalated scope to the mode that the policy gives it.
    pub async fn reset_escalation(&self, scope: &str) -> Result<()> {
        self.authorize(Role::Operator).await?;
        if self.seen.version.is_some() {
            self.check_revision("the policy", &self.policy_text().await?.revision)?;
        }
        self.host.0.governance.reset_escalation(scope, self.actor()).await
    }
}
