//! What calls use up: rates, hourly quotas and money. Amounts are in micro-euros.

use async_trait::async_trait;
use jiff::Timestamp;
use neuron_core::Result;

use crate::{AuditEvent, Revision};

/// Says, inside a transaction, whether there is room. It must be quick and pure.
pub type Fits<T> = Box<dyn Fn(&T) -> bool + Send + Sync>;

/// Counts calls and money, exactly across all hosts. No jump of the clock erases a count.
#[async_trait]
pub trait UsageStore: Send + Sync {
    /// Reads what a call is limited by and, if it fits, counts it and reserves its cost.
    async fn charge(&self, charge: Charge) -> Result<Charged<Usage>>;

    /// Adds to the spending, if it fits.
    async fn spend(&self, spend: Spend) -> Result<Charged<Totals>>;

    /// Replaces an amount that was reserved at `at`.
    async fn settle(&self, at: Timestamp, reserved: u64, actual: u64) -> Result<()>;

    /// What is spent or reserved.
    async fn totals(&self, periods: Periods) -> Result<Totals>;

    /// Replaces the raise or ends it, with the audit entry.
    async fn set_raise(&self, raise: Option<RaisedCaps>, entry: AuditEvent) -> Result<()>;

    /// Counts an event of `sender`, unless the last minute holds `limit` of that name.
    async fn count_event(
        &self,
        sender: &str,
        name: &str,
        limit: u64,
        now: Timestamp,
    ) -> Result<bool>;

    /// Does ahead of time what would slow the first charge.
    async fn prepare(&self) -> Result<()>;
}

/// One call, as the limits see it.
pub struct Charge {
    /// Who calls.
    pub sender: String,
    /// The neuron or tool.
    pub tool: String,
    /// The trace, if it is to be counted.
    pub trace: Option<String>,
    /// The present.
    pub now: Timestamp,
    /// Whether to read the tool's calls in the last hour.
    pub has_hourly_limit: bool,
    /// The periods whose spending to read, for a call that costs money.
    pub periods: Option<Periods>,
    /// What to add if the call fits.
    pub take: Take,
    /// Whether the call fits its limits. More senders must never make a call fit that otherwise
    /// would not, so a store may first try `u64::MAX` senders, and count them only if that fails.
    pub fits: Fits<Usage>,
    /// Lets a shared database count a free call in one round trip, without asking `fits`.
    pub thresholds: Thresholds,
    /// The proposal whose [`Hold`](crate::Hold) is released first, whether or not the call fits.
    pub approved_by: Option<String>,
    /// Given to a store that has a [`Revision`].
    pub copies: Option<Copies>,
}

/// A call fits its rate limits while each count is below its number here. The budget is separate.
#[derive(Clone, Copy, Debug, Default)]
pub struct Thresholds {
    /// For the sender's calls in the last minute.
    pub sender_minute: u64,
    /// For everyone's calls of the tool in the last minute.
    pub tool_minute: u64,
    /// For everyone's calls of the tool in the last hour.
    pub tool_hour: u64,
    /// For the sender's calls in the trace.
    pub trace: u64,
}

/// The state that the caller has cached. A shared database checks it in the round trip of the
/// charge.
pub struct Copies {
    /// What the call was decided on. If the store has changed since, nothing is taken or released.
    pub revision: Option<Revision>,
    /// The [`Usage::spending_version`] whose totals the caller has.
    pub spending_version: i64,
    /// The periods of those totals.
    pub periods: Periods,
}

/// What a call uses up. The default is nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Take {
    /// One call of the sender's, the tool's and the trace's rates.
    pub rates: bool,
    /// One call of the hourly limit, if there is one.
    pub hourly: bool,
    /// Money to reserve.
    pub cost: u64,
}

/// The result of an attempt to use something up.
#[derive(Debug, Default)]
pub struct Charged<T> {
    /// What was used before the attempt.
    pub before: T,
    /// Whether it fitted, and so was added.
    pub fits: bool,
}

/// What was used before a call.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    /// The sender's calls in the last minute.
    pub sender_minute: u64,
    /// The tool's calls in the last minute.
    pub tool_minute: ToolCalls,
    /// The tool's calls in the last hour, if they were asked for.
    pub tool_hour: ToolCalls,
    /// The sender's calls in this trace, in the last hour.
    pub trace: u64,
    /// The spending, if it was asked for.
    pub totals: Option<Totals>,
    /// Grows with each change to the spending or the raise. It is 0 before the first.
    pub spending_version: i64,
    /// The spending, if the caller's [copy](Copies::spending_version) of it is out of date.
    pub newer_totals: Option<Totals>,
    /// The store has changed since [`Copies::revision`], so the call must be decided again.
    pub is_outdated: bool,
}

/// The calls of one tool in some period.
#[derive(Clone, Copy, Debug, Default)]
pub struct ToolCalls {
    /// By anyone.
    pub all: u64,
    /// By this sender.
    pub own: u64,
    /// How many other senders made any.
    pub other_senders: u64,
}

/// Money to add to the spending.
pub struct Spend {
    /// How much.
    pub amount: u64,
    /// The sender who reported this amount, if it is only a report that nothing has checked.
    pub reporter: Option<String>,
    /// When it is spent.
    pub periods: Periods,
    /// Whether the caps allow it.
    pub fits: Fits<Totals>,
}

/// The two periods that caps apply to.
#[derive(Clone, Copy, Debug)]
pub struct Periods {
    /// The present, which ends the last hour.
    pub now: Timestamp,
    /// The last local midnight.
    pub midnight: Timestamp,
}

/// What is spent or reserved.
#[derive(Clone, Debug, Default)]
pub struct Totals {
    /// All of it.
    pub all: Spent,
    /// The part of it that each sender reported.
    pub reported: Vec<(String, Spent)>,
    /// The latest raise, which may have ended.
    pub raise: Option<RaisedCaps>,
}

/// An amount in each period.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spent {
    /// Since local midnight.
    pub today: u64,
    /// In the last hour.
    pub last_hour: u64,
}

/// Caps that replace the policy's for a time.
#[derive(Clone, Copy, Debug)]
pub struct RaisedCaps {
    /// The soft daily cap.
    pub soft: Option<u64>,
    /// The hard daily cap.
    pub hard: Option<u64>,
    /// The hourly cap.
    pub hourly: Option<u64>,
    /// When the policy's own caps apply again.
    pub until: Timestamp,
}
