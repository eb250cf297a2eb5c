//! What is spent, and the caps on it.

use neuron_core::{Error, Result, Role};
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

    /// Anyone whose cost reports the policy accepts: counts money that was spent elsewhere.
    pub async fn report_cost(&self, cost: MicroEuros) -> Result<BudgetStatus> {
        self.authorize(Role::Agent).await?;
        report_cost(&self.host, self.actor(), cost).await
    }

    /// Operator: raises the caps for a while, in place of any earlier raise.
    ///
    /// Give [`Caller::having_seen`] a [`BudgetStatus::revision`] to refuse the raise if the caps
    /// have changed since. The raise is then also refused if it would lower a cap that is raised
    /// now.
    pub async fn raise_budget(&self, raise: BudgetRaise) -> Result<BudgetStatus> {
        self.authorize(Role::Operator).await?;
        if self.seen.version.is_some() {
            let status = self.budget().await?;
            self.check_revision("the budget", &status.revision())?;
            let usual = self.policy_overview().await?.budget;
            let asked =
                [(raise.soft, usual.soft), (raise.hard, usual.hard), (raise.hourly, usual.hourly)];
            for ((asked, usual), (name, now)) in asked.into_iter().zip(status.caps()) {
                if now > usual.eur() && asked.unwrap_or(usual).eur() < now {
                    let message = format!("this would lower the {name} cap, which is €{now} now");
                    return Err(Error::usage(message).hint("keep that amount, or end the raise"));
                }
            }
        }
        self.host.0.governance.raise_budget(raise, self.actor()).await
    }

    /// Operator: returns to the policy's caps now.
    pub async fn end_raise(&self) -> Result<BudgetStatus> {
        self.authorize(Role::Operator).await?;
        self.check_revision("the budget", &self.budget().await?.revision())?;
        self.host.0.governance.end_raise(self.actor()).await?;
        self.host.0.governance.budget().await
    }
}
