//! Rate limits and spending caps, judged on counters that the caller keeps.

use jiff::Timestamp;
use neuron_core::{ErrorClass, Result};
use serde::{Deserialize, Serialize, Serializer};

use crate::trail::Refusal;
use crate::{Counts, Decision, MicroEuros, Policy, Purpose, Tier, ToolCounts, Via};

/// The most calls on each axis; none means no limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rates {
    /// By one sender in a minute.
    pub sender_per_minute: Option<u64>,
    /// Of one neuron or tool in a minute.
    pub tool_per_minute: Option<u64>,
    /// In one trace.
    pub per_trace: Option<u64>,
}

impl Default for Rates {
    fn default() -> Self {
        Self { sender_per_minute: Some(6000), tool_per_minute: Some(3000), per_trace: Some(1000) }
    }
}

impl Rates {
    /// Whether a call fits under every limit.
    pub fn have_room(&self, counts: &Counts) -> bool {
        self.refusal("", "", counts).is_none()
    }

    pub(crate) fn refusal(&self, sender: &str, tool: &str, counts: &Counts) -> Option<Refusal> {
        let reached = |limit: Option<u64>, count| limit.filter(|&limit| count >= limit);
        let exhausted =
            |limit: Option<u64>, calls: ToolCounts| limit.filter(|&limit| calls.exhaust(limit));
        let (key, reason, repair) =
            if let Some(limit) = reached(self.sender_per_minute, counts.sender_minute) {
                let reason = format!("`{sender}` reached its limit of {limit} calls a minute");
                ("rates.sender_per_minute", reason, "wait a minute")
            } else if let Some(limit) = exhausted(self.tool_per_minute, counts.tool_minute) {
                let reason = format!("`{tool}` reached its limit of {limit} calls a minute");
                ("rates.tool_per_minute", reason, "wait a minute")
            } else if let Some(limit) = reached(self.per_trace, counts.trace) {
                let reason = format!("this trace reached its limit of {limit} calls");
                ("rates.per_trace", reason, "start a new trace")
            } else {
                let limit = exhausted(counts.tool_hour_limit.map(u64::from), counts.tool_hour)?;
                let reason = format!("`{tool}` reached its limit of {limit} calls an hour");
                ("quotas.max_invocations_per_hour", reason, "wait")
            };
        let file = if key.starts_with("rates") { "policy.yaml" } else { "its manifest" };
        let hint = format!("{repair}, or raise `{key}` in {file}");
        Some(Decision::deny(Via::Rate, ErrorClass::Rate, reason).by(key).hinting(hint))
    }
}

/// The spending caps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Caps {
    /// Past this in a day, decisions warn and suggest `local-fast`.
    #[serde(rename = "soft_eur", serialize_with = "in_euros")]
    pub soft: MicroEuros,
    /// The most in a day.
    #[serde(rename = "hard_eur", serialize_with = "in_euros")]
    pub hard: MicroEuros,
    /// The most in any hour.
    #[serde(rename = "hourly_eur", serialize_with = "in_euros")]
    pub hourly: MicroEuros,
}

impl Default for Caps {
    fn default() -> Self {
        Self {
            soft: MicroEuros(2_000_000),
            hard: MicroEuros(5_000_000),
            hourly: MicroEuros(2_000_000),
        }
    }
}

fn in_euros<S: Serializer>(amount: &MicroEuros, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(amount.eur())
}

/// Money spent or reserved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spending {
    /// Since local midnight.
    pub today: MicroEuros,
    /// In the last hour.
    pub last_hour: MicroEuros,
    /// The operator's latest raise. One that has ended is ignored.
    pub raise: Option<Raise>,
}

/// Caps that stand in for the policy's for a while, where they are higher.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Raise {
    /// The soft cap, if it changes.
    pub soft: Option<MicroEuros>,
    /// The hard cap, if it changes.
    pub hard: Option<MicroEuros>,
    /// The hourly cap, if it changes.
    pub hourly: Option<MicroEuros>,
    /// When the policy's caps return.
    pub until: Timestamp,
}

/// Spending against the caps in force.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct BudgetStatus {
    /// Since local midnight.
    pub spent_today_eur: f64,
    /// The soft cap.
    pub soft_cap_eur: f64,
    /// The hard cap.
    pub hard_cap_eur: f64,
    /// The soft cap is spent.
    pub soft_hit: bool,
    /// The hard cap is spent.
    pub hard_hit: bool,
    /// In the last hour.
    pub rolling_hour_eur: f64,
    /// The hourly cap.
    pub per_hour_cap_eur: f64,
    /// The hourly cap is spent.
    pub hourly_hit: bool,
    /// A raise is in force.
    pub override_active: bool,
    /// When it ends.
    pub override_expires_at: Option<Timestamp>,
}

impl BudgetStatus {
    /// The name and the amount of the soft, hard and hourly caps.
    pub fn caps(&self) -> [(&'static str, f64); 3] {
        [
            ("soft", self.soft_cap_eur),
            ("hard", self.hard_cap_eur),
            ("hourly", self.per_hour_cap_eur),
        ]
    }

    /// Differs after any change of a cap or of the raise. Spending leaves it as it is.
    pub fn revision(&self) -> String {
        format!("{:?} {:?}", self.caps().map(|(_, cap)| cap), self.override_expires_at)
    }
}

impl Spending {
    fn raise_at(&self, now: Timestamp) -> Option<&Raise> {
        self.raise.as_ref().filter(|raise| now < raise.until)
    }
}

impl Policy {
    /// Spending against the caps in force at `now`.
    pub fn budget_status(&self, spending: &Spending, now: Timestamp) -> BudgetStatus {
        let caps = self.caps_at(spending, now);
        let raise = spending.raise_at(now);
        BudgetStatus {
            spent_today_eur: spending.today.eur(),
            soft_cap_eur: caps.soft.eur(),
            hard_cap_eur: caps.hard.eur(),
            soft_hit: self.spent_soft_cap(spending, now).is_some(),
            hard_hit: spending.today >= caps.hard,
            rolling_hour_eur: spending.last_hour.eur(),
            per_hour_cap_eur: caps.hourly.eur(),
            hourly_hit: spending.last_hour >= caps.hourly,
            override_active: raise.is_some(),
            override_expires_at: raise.map(|raise| raise.until),
        }
    }

    /// Checks that `cost` fits under the hard and hourly caps. What is free always fits.
    pub fn afford(&self, cost: MicroEuros, spending: &Spending, now: Timestamp) -> Result<()> {
        let refusal = self.budget_refusal(cost, spending, now);
        refusal.and_then(|decision| decision.error()).map_or(Ok(()), Err)
    }

    /// The spending that one sender's paid calls are held to, given what each other sender reported
    /// as `(today, last_hour)`. Nothing checks a report, so each of those senders counts for at most
    /// an equal share of a cap, and together they always leave one share.
    pub fn spending_against(
        &self,
        spending: Spending,
        reported_by_others: &[(MicroEuros, MicroEuros)],
        now: Timestamp,
    ) -> Spending {
        let counted = |all: MicroEuros, cap: MicroEuros, mut reports: Vec<u64>| {
            reports.retain(|&amount| amount > 0);
            let share = cap.0 / (reports.len() as u64 + 1);
            let excess = |amount: u64| amount.saturating_sub(share);
            MicroEuros(reports.into_iter().map(excess).fold(all.0, u64::saturating_sub))
        };
        let caps = self.caps_at(&spending, now);
        let (today, last_hour) =
            reported_by_others.iter().map(|(day, hour)| (day.0, hour.0)).unzip();
        Spending {
            today: counted(spending.today, caps.hard, today),
            last_hour: counted(spending.last_hour, caps.hourly, last_hour),
            ..spending
        }
    }

    /// The model tier for a purpose: the policy's, or `local-fast` once the soft cap is spent.
    pub fn tier(&self, purpose: Purpose, spending: &Spending, now: Timestamp) -> Tier {
        match self.spent_soft_cap(spending, now) {
            Some(_) => Tier::LocalFast,
            None => self.routed_tier(purpose),
        }
    }

    /// Once the soft cap is spent, gives the decision a warning and suggests `local-fast`.
    pub fn warn_of_soft_cap(&self, decision: &mut Decision, spending: &Spending, now: Timestamp) {
        if let Some(soft) = self.spent_soft_cap(spending, now) {
            decision.tier_suggestion = Tier::LocalFast;
            decision.budget_warning =
                Some(format!("{} is spent today; the soft cap is {soft}", spending.today));
        }
    }

    pub(crate) fn routed_tier(&self, purpose: Purpose) -> Tier {
        self.tiers.get(&purpose).copied().unwrap_or(match purpose {
            Purpose::Classify | Purpose::Gate | Purpose::Compress => Tier::LocalFast,
            _ => Tier::Frontier,
        })
    }

    pub(crate) fn spent_soft_cap(&self, spending: &Spending, now: Timestamp) -> Option<MicroEuros> {
        let soft = self.caps_at(spending, now).soft;
        (spending.today > MicroEuros::ZERO && spending.today >= soft).then_some(soft)
    }

    pub(crate) fn budget_refusal(
        &self,
        cost: MicroEuros,
        spending: &Spending,
        now: Timestamp,
    ) -> Option<Refusal> {
        if cost == MicroEuros::ZERO {
            return None;
        }
        let caps = self.caps_at(spending, now);
        let (flag, period, spent, cap) = [
            ("hard", "today", spending.today, caps.hard),
            ("hourly", "in the last hour", spending.last_hour, caps.hourly),
        ]
        .into_iter()
        .find(|&(_, _, spent, cap)| spent + cost > cap)?;
        let reason =
            format!("this costs {cost}, and {spent} of the {flag} cap of {cap} is spent {period}");
        let enough = (spent + cost).eur().ceil();
        let hint = format!(
            "wait, or run `neuron budget raise --{flag} {enough} --for 24h --reason REASON`"
        );
        let denial = Decision::deny(Via::Budget, ErrorClass::Budget, reason);
        Some(denial.by(format!("budget.{flag}_eur")).hinting(hint))
    }

    fn caps_at(&self, spending: &Spending, now: Timestamp) -> Caps {
        spending.raise_at(now).map_or(self.caps, |raise| Caps {
            soft: self.caps.soft.max(raise.soft.unwrap_or_default()),
            hard: self.caps.hard.max(raise.hard.unwrap_or_default()),
            hourly: self.caps.hourly.max(raise.hourly.unwrap_or_default()),
        })
    }
}
