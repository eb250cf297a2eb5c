//! Sliding windows of calls, which the SQL function `count_calls` reads and adds to in one step.

use deadpool_postgres::GenericClient;
use jiff::Timestamp;
use neuron_core::Result;
use neuron_store::rules::windows::{
    Axis, MAX_BUCKETS, ROWS_BETWEEN_TRIMS, ROWS_KEPT, second_of, stored_name,
};
use neuron_store::{Charge, Copies, Thresholds, ToolCalls, Usage};

use super::{Values, query_one, spending};
use crate::Fault;
use crate::columns::name;

pub(super) const COUNT_CALLS: &str = "
    SELECT counts, other_senders, spending_number,
           CASE WHEN spending_number <> $18 THEN read_spending($19) END
    FROM count_calls($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17)";

/// The windows that one call or event counts in. Each list has an item for each window.
#[derive(Default)]
pub(super) struct Windows {
    sender: String,
    tool: Option<String>,
    now: Timestamp,
    axes: Vec<Axis>,
    names: Vec<String>,
    ceilings: Vec<i64>,
    adds: Vec<bool>,
}

/// When a call is added to its windows.
#[derive(Clone, Copy)]
pub(super) enum Add {
    /// If each is below its ceiling. The commit does not wait for the disk, as with SQLite.
    IfRoom,
    /// Not yet. The windows stay locked until the transaction ends.
    Later,
    /// Whatever they hold.
    Always,
}

/// What the windows held before.
pub(super) struct Counted {
    pub usage: Usage,
    /// Whether each was below its ceiling.
    pub has_room: bool,
}

impl Windows {
    pub(super) fn of_call(charge: &Charge) -> Self {
        let Charge { sender, tool, take, .. } = charge;
        let Thresholds { sender_minute, tool_minute, tool_hour, trace } = charge.thresholds;
        let mut windows = Self {
            sender: name(sender),
            tool: Some(name(tool)),
            now: charge.now,
            ..Self::default()
        };
        windows.push(Axis::Sender, "", sender_minute, take.rates);
        windows.push(Axis::ToolBySender, tool, u64::MAX, take.rates);
        windows.push(Axis::Tool, tool, tool_minute, take.rates);
        if charge.has_hourly_limit {
            windows.push(Axis::HourlyBySender, tool, u64::MAX, take.hourly);
            windows.push(Axis::Hourly, tool, tool_hour, take.hourly);
        }
        if let Some(id) = &charge.trace {
            windows.push(Axis::Trace, id, trace, take.rates);
        }
        windows
    }

    pub(super) fn of_event(sender: &str, event: &str, limit: u64, now: Timestamp) -> Self {
        let mut windows = Self { sender: name(sender), now, ..Self::default() };
        windows.push(Axis::Event, event, limit, true);
        windows
    }

    /// Whether the call would be added to any of them.
    pub(super) fn adds_any(&self) -> bool {
        self.adds.contains(&true)
    }

    fn push(&mut self, axis: Axis, window: &str, ceiling: u64, adds: bool) {
        self.axes.push(axis);
        self.names.push(name(&stored_name(window)));
        self.ceilings.push(ceiling.try_into().unwrap_or(i64::MAX));
        self.adds.push(adds);
    }

    /// One round trip, which also checks the caller's `copies`.
    pub(super) async fn count(
        &self,
        client: &impl GenericClient,
        add: Add,
        copies: Option<&Copies>,
    ) -> Result<Counted, Fault> {
        let axes = || self.axes.iter().copied();
        let owner =
            |axis| if matches!(axis, Axis::Tool | Axis::Hourly) { "" } else { &*self.sender };
        let is_shared = |axis| matches!(axis, Axis::ToolBySender | Axis::HourlyBySender);
        let (ceilings, adds) = match add {
            Add::IfRoom => (self.ceilings.clone(), self.adds.clone()),
            Add::Later => (self.ceilings.clone(), vec![false; self.axes.len()]),
            Add::Always => (vec![i64::MAX; self.axes.len()], self.adds.clone()),
        };
        let values: Values<'_> = &[
            &self.sender,
            &self.tool,
            &axes().map(|axis| axis as i32).collect::<Vec<_>>(),
            &self.names,
            &axes().map(owner).collect::<Vec<_>>(),
            &axes().map(Axis::seconds).collect::<Vec<_>>(),
            &ceilings,
            &adds,
            &axes().map(is_shared).collect::<Vec<_>>(),
            &self.now.as_second(),
            &second_of(self.now),
            &copies.and_then(|copies| Some(&copies.revision.as_ref()?.0)),
            &!matches!(add, Add::IfRoom),
            &(MAX_BUCKETS as i32),
            &ROWS_KEPT,
            &ROWS_BETWEEN_TRIMS,
            &(Axis::Trace as i32),
            &copies.map(|copies| copies.spending_version),
            &copies.map(|copies| spending::ranges(copies.periods)),
        ];
        let row = query_one(client, COUNT_CALLS, values).await?;
        let (counts, others): (Option<Vec<i64>>, Option<Vec<i64>>) =
            (row.try_get(0)?, row.try_get(1)?);
        let of = |numbers: &Option<Vec<i64>>, axis| {
            Some(numbers.as_ref()?.get(axes().position(|it| it == axis)?)?.unsigned_abs())
        };
        let calls = |axis| of(&counts, axis).unwrap_or_default();
        let of_tool = |own, all| ToolCalls {
            all: calls(all),
            own: calls(own),
            other_senders: of(&others, own).unwrap_or(u64::MAX),
        };
        let is_hourly = self.axes.contains(&Axis::Hourly);
        let usage = Usage {
            sender_minute: calls(Axis::Sender),
            tool_minute: of_tool(Axis::ToolBySender, Axis::Tool),
            tool_hour: if is_hourly {
                of_tool(Axis::HourlyBySender, Axis::Hourly)
            } else {
                ToolCalls::default()
            },
            trace: calls(Axis::Trace),
            totals: None,
            spending_version: row.try_get(2)?,
            newer_totals: row
                .try_get::<_, Option<&str>>(3)?
                .map(spending::read_totals)
                .transpose()?,
            is_outdated: counts.is_none(),
        };
        Ok(Counted { has_room: counts.is_some() && others.is_none(), usage })
    }
}
