//! Holding one call to the rates, the hourly quota and the budget, in one transaction.

use std::sync::Arc;

use jiff::Timestamp;
use neuron_core::Result;
use neuron_policy::{Counts, MicroEuros, Policy, Spending, ToolCounts};
use neuron_store::{Charge, Charged, Copies, Revision, Take, Thresholds, ToolCalls, Usage};

use crate::Governance;
use crate::budget::spending_against;

/// What a call counts against.
#[derive(Clone, Copy)]
pub(crate) struct Axes<'a> {
    pub sender: &'a str,
    pub tool: &'a str,
    pub trace: Option<&'a str>,
}

/// The limits on one call.
#[derive(Clone)]
pub(crate) struct Limits {
    pub policy: Arc<Policy>,
    pub now: Timestamp,
    pub hourly: Option<u32>,
    /// What one use of each tool that it can reach costs.
    pub cost: MicroEuros,
    /// Whether the call was already counted when it was asked about, so that its own count must not
    /// block it.
    pub was_counted: bool,
    /// The call has been counted and has paid, and only reads the usage.
    pub is_exempt: bool,
    /// The proposal that holds money for the call.
    pub approved_by: Option<String>,
}

impl Limits {
    /// The policy's rates alone.
    pub(crate) fn new(policy: &Arc<Policy>, now: Timestamp) -> Self {
        let (policy, cost) = (policy.clone(), MicroEuros::ZERO);
        Self {
            policy,
            now,
            hourly: None,
            cost,
            was_counted: false,
            is_exempt: false,
            approved_by: None,
        }
    }

    pub(crate) fn counts(&self, usage: &Usage) -> Counts {
        let itself = u64::from(self.was_counted);
        let of_tool = |calls: ToolCalls, itself| ToolCounts {
            all: calls.all.saturating_sub(itself),
            own: calls.own.saturating_sub(itself),
            other_senders: calls.other_senders,
        };
        Counts {
            sender_minute: usage.sender_minute.saturating_sub(itself),
            tool_minute: of_tool(usage.tool_minute, itself),
            trace: usage.trace.saturating_sub(itself),
            tool_hour: of_tool(usage.tool_hour, 0),
            tool_hour_limit: self.hourly,
        }
    }

    /// The spending that a paid call of `sender` is held to.
    pub(crate) fn spending(&self, usage: &Usage, sender: &str) -> Option<Spending> {
        Some(spending_against(&self.policy, usage.totals.as_ref()?, sender, self.now))
    }

    /// The counts below which a call is sure to be within the rate limits.
    fn thresholds(&self) -> Thresholds {
        let rates = self.policy.rates();
        let below = |limit: Option<u64>| limit.filter(|_| !self.is_exempt).unwrap_or(u64::MAX);
        Thresholds {
            sender_minute: below(rates.sender_per_minute),
            tool_minute: below(rates.tool_per_minute),
            tool_hour: below(self.hourly.map(u64::from)),
            trace: below(rates.per_trace),
        }
    }

    fn have_room(&self, usage: &Usage, sender: &str) -> bool {
        let affords = |spending| self.policy.afford(self.cost, &spending, self.now).is_ok();
        self.is_exempt
            || (self.policy.rates().have_room(&self.counts(usage))
                && self.spending(usage, sender).is_none_or(affords))
    }
}

impl Governance {
    /// Reads what is used and, if the call fits its limits, adds `take`. It adds nothing if the
    /// store has changed since `seen`.
    pub(crate) async fn charge(
        &self,
        axes: Axes<'_>,
        limits: &Limits,
        take: Take,
        seen: Option<Revision>,
    ) -> Result<Charged<Usage>> {
        let now = limits.now;
        let (limits_in_store, sender) = (limits.clone(), axes.sender.to_owned());
        let copies = match seen.is_some() || self.revision().is_some() {
            true => Some(Copies {
                revision: seen,
                spending_version: self.usable_spending_version(now),
                periods: self.periods(now)?,
            }),
            false => None,
        };
        let charge = Charge {
            sender: sender.clone(),
            tool: axes.tool.to_owned(),
            trace: axes.trace.map(str::to_owned),
            now,
            has_hourly_limit: limits.hourly.is_some(),
            periods: (limits.cost > MicroEuros::ZERO).then(|| self.periods(now)).transpose()?,
            take,
            fits: Box::new(move |usage| limits_in_store.have_room(usage, &sender)),
            thresholds: limits.thresholds(),
            approved_by: limits.approved_by.clone(),
            copies,
        };
        let known = self.known_spending_version();
        let charged = self.store().charge(charge).await?;
        self.standing.ensure_not_older("the spending", charged.before.spending_version < known)?;
        Ok(charged)
    }
}
