//! Money: reserved before it is spent, settled after, and held to the policy's caps.

use std::sync::Arc;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use neuron_core::{Actor, Context, Error, Result};
use neuron_policy::{BudgetStatus, MicroEuros, Policy, Purpose, Raise, Spending, Tier};
use neuron_store::{Hold, Periods, RaisedCaps, Spend, Totals, Usage};
use serde_json::json;

use crate::Governance;

/// The longest raise of the caps. A longer one belongs in the policy.
const MAX_RAISE: SignedDuration = SignedDuration::from_hours(31 * 24);

/// Money set aside. Unless it is settled, as after a crash, all of it stays spent.
#[derive(Debug)]
#[must_use]
pub struct Reservation {
    at: Timestamp,
    amount: MicroEuros,
}

impl Reservation {
    pub(crate) fn new(at: Timestamp, amount: MicroEuros) -> Self {
        Self { at, amount }
    }

    /// How much was set aside.
    pub fn amount(&self) -> MicroEuros {
        self.amount
    }
}

/// An operator's request for higher caps, for a while. A cap that is left out stays the policy's.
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

/// The day's spending, which is all that a free call needs. Its `last_hour` may be out of date.
#[derive(Clone, Copy)]
pub(crate) struct DailySpending {
    version: i64,
    /// The quarter of an hour in which it was read. In every time zone, a day starts on such a
    /// boundary.
    quarter: i64,
    spending: Spending,
}

impl Governance {
    /// Spending against the caps in force.
    pub async fn budget(&self) -> Result<BudgetStatus> {
        let now = self.now();
        Ok(self.in_force().await?.policy.budget_status(&self.spending(now).await?, now))
    }

    /// The model tier for a purpose, given what is spent.
    pub async fn tier(&self, purpose: Purpose) -> Result<Tier> {
        let now = self.now();
        Ok(self.in_force().await?.policy.tier(purpose, &self.spending(now).await?, now))
    }

    /// Sets money aside for something that the runtime is about to pay for on behalf of `sender`,
    /// if the caps allow.
    pub async fn reserve(&self, sender: &str, cost: MicroEuros) -> Result<Reservation> {
        let (policy, now) = (self.in_force().await?.policy.clone(), self.now());
        let afford = affordability(&policy, sender, cost, now)?;
        let afford_in_store = afford.clone();
        let fits = Box::new(move |totals: &Totals| afford_in_store(totals).is_ok());
        let spend = Spend { amount: cost.0, reporter: None, periods: self.periods(now)?, fits };
        let before = self.store().spend(spend).await?.before;
        if let Err(denial) = afford(&before) {
            self.report_unaffordable(sender, &denial).await;
            return Err(denial);
        }
        self.report_soft_cap(&policy, spending(&before, now), cost, now).await;
        Ok(Reservation::new(now, cost))
    }

    /// What a yes to a paid use sets aside, in the transaction that spends the yes.
    pub(crate) async fn hold(
        &self,
        sender: &str,
        cost: MicroEuros,
        now: Timestamp,
    ) -> Result<Hold> {
        let afford = affordability(&self.in_force().await?.policy, sender, cost, now)?;
        Ok(Hold { amount: cost.0, periods: self.periods(now)?, afford: Box::new(afford) })
    }

    pub(crate) async fn report_unaffordable(&self, sender: &str, denial: &Error) {
        if let Some(entry) = self.routine_entry("budget.denied", sender).await {
            self.record_or_log(entry.detail(json!({ "reason": denial.message }))).await;
        }
    }

    /// Replaces a reservation with what was really spent, be it more or less.
    pub async fn settle(&self, reservation: Reservation, actual: MicroEuros) -> Result<()> {
        if actual == reservation.amount {
            return Ok(());
        }
        self.store().settle(reservation.at, reservation.amount.0, actual.0).await
    }

    /// Counts money that is already spent, whatever the caps say.
    ///
    /// The operator's report, which has no `sender`, counts in full against everyone. A sender's
    /// counts in full against itself, and up to a share of each cap against the others.
    pub async fn report_cost(
        &self,
        sender: Option<&str>,
        cost: MicroEuros,
    ) -> Result<BudgetStatus> {
        let (in_force, now) = (self.in_force().await?, self.now());
        let (reporter, periods) = (sender.map(str::to_owned), self.periods(now)?);
        let spend = Spend { amount: cost.0, reporter, periods, fits: Box::new(|_| true) };
        let before = self.store().spend(spend).await?.before;
        self.report_soft_cap(&in_force.policy, spending(&before, now), cost, now).await;
        self.budget().await
    }

    /// Replaces the caps until the raise expires or the next one replaces it.
    pub async fn raise_budget(&self, raise: BudgetRaise, by: &Actor) -> Result<BudgetStatus> {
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
        let policy = self.in_force().await?.policy.clone();
        check_not_lower([soft, hard, hourly], &policy.budget_status(&Spending::default(), now))?;
        let caps = policy.budget_status(&raised, now);
        if caps.soft_cap_eur > caps.hard_cap_eur {
            let (soft, hard) = (caps.soft_cap_eur, caps.hard_cap_eur);
            let message = format!("the soft cap of €{soft} would be above the hard cap of €{hard}");
            return Err(Error::usage(message).hint("give both `--soft` and `--hard`"));
        }

        let entry = self.act("budget.raised", by).detail(json!({
            "soft_eur": caps.soft_cap_eur,
            "hard_eur": caps.hard_cap_eur,
            "hourly_eur": caps.per_hour_cap_eur,
            "until": until,
            "reason": reason,
        }));
        let [soft, hard, hourly] = [soft, hard, hourly].map(|cap| cap.map(|cap| cap.0));
        self.store().set_raise(Some(RaisedCaps { soft, hard, hourly, until }), entry).await?;
        self.budget().await
    }

    /// Returns to the policy's caps now.
    pub async fn end_raise(&self, by: &Actor) -> Result<()> {
        if !self.budget().await?.override_active {
            return Err(Error::not_found("no raise is in force"));
        }
        self.store().set_raise(None, self.act("budget.raise.ended", by)).await
    }

    /// The spending at the moment when `usage` was read. For a free call it is usually known.
    pub(crate) async fn spending_seen(&self, usage: &Usage, now: Timestamp) -> Result<Spending> {
        let (version, quarter) = (usage.spending_version, quarter_of(now));
        let known = *self.daily_spending.read();
        let spending = match (usage.totals.as_ref().or(usage.newer_totals.as_ref()), known) {
            (Some(totals), _) => spending(totals, now),
            _ if version == 0 => return Ok(Spending::default()),
            (_, Some(known)) if (known.version, known.quarter) == (version, quarter) => {
                return Ok(known.spending);
            }
            _ => self.spending(now).await?,
        };
        *self.daily_spending.write() = Some(DailySpending { version, quarter, spending });
        Ok(spending)
    }

    /// The version for which [`Governance::spending_seen`] needs no totals.
    pub(crate) fn usable_spending_version(&self, now: Timestamp) -> i64 {
        let known = self.daily_spending.read().filter(|known| known.quarter == quarter_of(now));
        known.map_or(0, |known| known.version)
    }

    pub(crate) fn known_spending_version(&self) -> i64 {
        self.daily_spending.read().map_or(0, |known| known.version)
    }

    /// Audits the cost that takes the day's spending to the soft cap.
    pub(crate) async fn report_soft_cap(
        &self,
        policy: &Policy,
        before: Spending,
        cost: MicroEuros,
        now: Timestamp,
    ) {
        let after = policy.budget_status(&Spending { today: before.today + cost, ..before }, now);
        if !after.soft_hit || policy.budget_status(&before, now).soft_hit {
            return;
        }
        let (spent, cap) = (after.spent_today_eur, after.soft_cap_eur);
        tracing::warn!("€{spent} is spent today, which reaches the soft cap of €{cap}");
        if let Some(entry) = self.routine_entry("budget.soft_cap", "runtime").await {
            self.record_or_log(entry.detail(json!({ "spent_today_eur": spent, "soft_eur": cap })))
                .await;
        }
    }

    async fn spending(&self, now: Timestamp) -> Result<Spending> {
        Ok(spending(&self.store().totals(self.periods(now)?).await?, now))
    }

    pub(crate) fn periods(&self, now: Timestamp) -> Result<Periods> {
        let zone = self.setup.time_zone.clone().unwrap_or_else(TimeZone::system);
        let midnight = now
            .to_zoned_datetime(zone)
            .start_of_day()
            .host_context(|| "cannot find local midnight")?;
        Ok(Periods { now, midnight: midnight.timestamp() })
    }
}

/// A check that `sender` can pay `cost`, for the store to make on the totals of its transaction.
fn affordability(
    policy: &Arc<Policy>,
    sender: &str,
    cost: MicroEuros,
    now: Timestamp,
) -> Result<impl Fn(&Totals) -> Result<()> + Clone + use<>> {
    if let Some(error) = policy.broken() {
        return Err(error.clone());
    }
    let (policy, sender) = (policy.clone(), sender.to_owned());
    Ok(move |totals: &Totals| {
        policy.afford(cost, &spending_against(&policy, totals, &sender, now), now)
    })
}

fn quarter_of(now: Timestamp) -> i64 {
    now.as_second().div_euclid(15 * 60)
}

/// Refuses a soft, hard or hourly cap that is below the policy's.
fn check_not_lower(asked: [Option<MicroEuros>; 3], usual: &BudgetStatus) -> Result<()> {
    for (asked, (name, usual)) in asked.into_iter().zip(usual.caps()) {
        if let Some(asked) = asked.filter(|asked| asked.eur() < usual) {
            let message = format!("{asked} is below the policy's {name} cap of €{usual}");
            return Err(Error::usage(message).hint("to lower a cap, edit `budget` in policy.yaml"));
        }
    }
    Ok(())
}

/// The spending that the paid calls of `sender` are held to.
pub(crate) fn spending_against(
    policy: &Policy,
    totals: &Totals,
    sender: &str,
    now: Timestamp,
) -> Spending {
    let others = totals.reported.iter().filter(|(reporter, _)| reporter != sender);
    let reports: Vec<_> =
        others.map(|(_, spent)| (MicroEuros(spent.today), MicroEuros(spent.last_hour))).collect();
    policy.spending_against(spending(totals, now), &reports, now)
}

fn spending(totals: &Totals, now: Timestamp) -> Spending {
    // Ignore a raise that ends later than any raise can: it was made while the clock was far ahead.
    let latest_end = now + MAX_RAISE + SignedDuration::from_hours(1);
    Spending {
        today: MicroEuros(totals.all.today),
        last_hour: MicroEuros(totals.all.last_hour),
        raise: totals.raise.filter(|raise| raise.until <= latest_end).map(|raise| Raise {
            soft: raise.soft.map(MicroEuros),
            hard: raise.hard.map(MicroEuros),
            hourly: raise.hourly.map(MicroEuros),
            until: raise.until,
        }),
    }
}
