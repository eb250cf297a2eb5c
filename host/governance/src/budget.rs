//! Money: reserved before it is spent, settled after, and held to the policy's caps.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use neuron_core::{Context, Error, Result};
use neuron_policy::{BudgetStatus, MicroEuros, Policy, Purpose, Raise, Spending, Tier};
use neuron_store::{AuditEvent, Periods, RaisedCaps, Totals};
use serde_json::json;

use crate::Governance;

/// What should last longer belongs in the policy.
const MAX_RAISE: SignedDuration = SignedDuration::from_hours(31 * 24);

/// Money set aside. Unless it is settled, as after a crash, all of it stays spent.
#[derive(Debug)]
#[must_use]
pub struct Reservation {
    at: Timestamp,
    amount: MicroEuros,
}

impl Reservation {
    /// How much was set aside.
    pub fn amount(&self) -> MicroEuros {
        self.amount
    }
}

/// An operator's request for other caps, for a while. A cap that is left out stays the policy's.
#[derive(Clone, Debug)]
pub struct BudgetRaise {
    /// The soft daily cap.
    pub soft: Option<MicroEuros>,
    /// The hard daily cap.
    pub hard: Option<MicroEuros>,
    /// The hourly cap.
    pub hourly: Option<MicroEuros>,
    /// For how long.
    pub duration: SignedDuration,
    /// Why, for the audit log.
    pub reason: String,
}

impl Governance {
    /// Spending against the caps in force.
    pub fn budget(&self) -> Result<BudgetStatus> {
        let now = self.now();
        Ok(self.in_force()?.policy.budget_status(&self.spending(now)?, now))
    }

    /// The model tier for a purpose, given what is spent.
    pub fn tier(&self, purpose: Purpose) -> Result<Tier> {
        let now = self.now();
        Ok(self.in_force()?.policy.tier(purpose, &self.spending(now)?, now))
    }

    /// Sets money aside for something that the runtime is about to pay for, if the caps allow.
    pub fn reserve(&self, cost: MicroEuros) -> Result<Reservation> {
        let in_force = self.in_force()?;
        if let Some(error) = in_force.policy.broken() {
            return Err(error.clone());
        }
        self.reserve_under(&in_force.policy, cost, self.now())?.inspect_err(|denial| {
            let detail = json!({ "reason": denial.message });
            self.record_routine("budget.denied", "runtime", |event| event.detail(detail));
        })
    }

    /// Replaces a reservation with what was really spent, be it more or less.
    pub fn settle(&self, reservation: Reservation, actual: MicroEuros) -> Result<()> {
        if actual == reservation.amount {
            return Ok(());
        }
        self.budget.correct(reservation.at, reservation.amount.0, actual.0)
    }

    /// Counts money that is already spent, whatever the caps say.
    pub fn report_cost(&self, cost: MicroEuros) -> Result<BudgetStatus> {
        let policy = &self.in_force()?.policy;
        self.spend(policy, cost, self.now(), |_| Ok(()))??;
        self.budget()
    }

    /// Replaces the caps until the raise expires or the next one replaces it.
    pub fn raise_budget(&self, raise: BudgetRaise, by: &str) -> Result<BudgetStatus> {
        let BudgetRaise { soft, hard, hourly, duration, reason } = raise;
        if soft.or(hard).or(hourly).is_none() {
            return Err(Error::usage("the raise names no cap")
                .hint("give `--soft`, `--hard` or `--hourly`"));
        }
        if !duration.is_positive() || duration > MAX_RAISE {
            let message =
                format!("a raise lasts more than 0 and at most 31 days, not `{duration:#}`");
            return Err(
                Error::usage(message).hint("for a lasting change, edit `budget` in policy.yaml")
            );
        }
        if reason.trim().is_empty() {
            return Err(Error::usage("a raise needs a reason").hint("give `--reason`"));
        }
        let now = self.now();
        let until = now + duration;
        let raised =
            Spending { raise: Some(Raise { soft, hard, hourly, until }), ..Spending::default() };
        let caps = self.in_force()?.policy.budget_status(&raised, now);
        if caps.soft_cap_eur > caps.hard_cap_eur {
            let (soft, hard) = (caps.soft_cap_eur, caps.hard_cap_eur);
            let message = format!("the soft cap of €{soft} would be above the hard cap of €{hard}");
            return Err(Error::usage(message).hint("give both `--soft` and `--hard`"));
        }

        self.record(AuditEvent::new("budget.raised", now).sender(by).detail(json!({
            "soft_eur": caps.soft_cap_eur,
            "hard_eur": caps.hard_cap_eur,
            "hourly_eur": caps.per_hour_cap_eur,
            "until": until,
            "reason": reason,
        })))?;
        let [soft, hard, hourly] = [soft, hard, hourly].map(|cap| cap.map(|cap| cap.0));
        self.budget.set_raise(Some(RaisedCaps { soft, hard, hourly, until }))?;
        self.budget()
    }

    /// Returns to the policy's caps now.
    pub fn end_raise(&self, by: &str) -> Result<()> {
        if !self.budget()?.override_active {
            return Err(Error::not_found("no raise is in force"));
        }
        self.budget.set_raise(None)?;
        self.record(AuditEvent::new("budget.raise.ended", self.now()).sender(by))
    }

    pub(crate) fn spending(&self, now: Timestamp) -> Result<Spending> {
        self.budget.totals(self.periods(now)?).map(spending)
    }

    /// The day's spending, which is all that a free call needs. Its `last_hour` may be out of date.
    pub(crate) fn daily_spending(&self, now: Timestamp) -> Result<Spending> {
        let Some(edition) = self.edition(now)? else { return Ok(Spending::default()) };
        Ok(*self.known_spending.get_or_load(edition, || self.spending(now))?)
    }

    /// The same, or none if it must be loaded first.
    pub(crate) fn try_daily_spending(&self, now: Timestamp) -> Option<Spending> {
        let Some(edition) = self.edition(now).ok()? else { return Some(Spending::default()) };
        self.known_spending.get(edition).map(|spending| *spending)
    }

    /// Differs whenever the day's spending may. None if there never was any.
    fn edition(&self, now: Timestamp) -> Result<Option<u64>> {
        // Midnight falls on a quarter of an hour in every zone.
        let quarter = now.as_second().div_euclid(15 * 60) as u32;
        let generation = self.budget.generation()?;
        Ok((generation > 0).then(|| generation << 32 | u64::from(quarter)))
    }

    /// The inner error is the caps' refusal.
    pub(crate) fn reserve_under(
        &self,
        policy: &Policy,
        cost: MicroEuros,
        now: Timestamp,
    ) -> Result<Result<Reservation>> {
        let reserved =
            self.spend(policy, cost, now, |spending| policy.afford(cost, spending, now))?;
        Ok(reserved.map(|()| Reservation { at: now, amount: cost }))
    }

    fn spend(
        &self,
        policy: &Policy,
        cost: MicroEuros,
        now: Timestamp,
        permit: impl FnOnce(&Spending) -> Result<()>,
    ) -> Result<Result<()>> {
        let mut before = Spending::default();
        let spent = self.budget.spend(cost.0, self.periods(now)?, |totals| {
            before = spending(totals);
            permit(&before)
        })?;
        let after = policy.budget_status(&Spending { today: before.today + cost, ..before }, now);
        if spent.is_ok() && after.soft_hit && !policy.budget_status(&before, now).soft_hit {
            let (spent, cap) = (after.spent_today_eur, after.soft_cap_eur);
            tracing::warn!("€{spent} is spent today, which reaches the soft cap of €{cap}");
            let detail = json!({ "spent_today_eur": spent, "soft_eur": cap });
            self.record_routine("budget.soft_cap", "runtime", |event| event.detail(detail));
        }
        Ok(spent)
    }

    fn periods(&self, now: Timestamp) -> Result<Periods> {
        let zone = self.setup.time_zone.clone().unwrap_or_else(TimeZone::system);
        let midnight = now
            .to_zoned_datetime(zone)
            .start_of_day()
            .host_context(|| "cannot find local midnight")?;
        Ok(Periods { now, midnight: midnight.timestamp() })
    }
}

fn spending(totals: Totals) -> Spending {
    Spending {
        today: MicroEuros(totals.today),
        last_hour: MicroEuros(totals.last_hour),
        raise: totals.raise.map(|raise| Raise {
            soft: raise.soft.map(MicroEuros),
            hard: raise.hard.map(MicroEuros),
            hourly: raise.hourly.map(MicroEuros),
            until: raise.until,
        }),
    }
}
