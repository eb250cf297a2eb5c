//! What is spent, and the caps on it.

use neuron_core::{Result, Role};
use neuron_governance::BudgetRaise;
use neuron_policy::{BudgetStatus, MicroEuros, Purpose, Tier};

use super::Caller;
use crate::request::report_cost;

impl Caller {
    /// Anyone: spending against the caps in force.
    pub async fn budget(&self) -> Result<BudgetStatus> {
        self.authorize(Role::Agent).await?;
        self.host.0.governance.budget().await
    }

    /// Anyone: the model tier for a purpose, given what is spent.
    pub async fn tier(&self, purpose: Purpose) -> Result<Tier> {
        self.authorize(Role::Agent).await?;
        self.host.0.governance.tier(purpose).await
    }

    /// Anyone whose word the policy takes: counts money that was spent elsewhere.
    pub async fn report_cost(&self, cost: MicroEuros) -> Result<BudgetStatus> {
        self.authorize(Role::Agent).await?;
        report_cost(&self.host, self.actor(), cost).await
    }

    /// Operator: replaces the caps for a while.
    pub async fn raise_budget(&self, raise: BudgetRaise) -> Result<BudgetStatus> {
        self.authorize(Role::Operator).await?;
        self.host.0.governance.raise_budget(raise, self.actor()).await
    }

    /// Operator: returns to the policy's caps now.
    pub async fn end_raise(&self) -> Result<BudgetStatus> {
        self.authorize(Role::Operator).await?;
        self.host.0.governance.end_raise(self.actor()).await?;
        self.host.0.governance.budget().await
    }
}
