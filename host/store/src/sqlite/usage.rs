//! Rates, hourly quotas and money, in `usage.sqlite`. Its commits are never flushed one by one.

use async_trait::async_trait;
use jiff::Timestamp;
use neuron_core::{OPERATOR, Result};
use rusqlite::Connection;

use super::handle::Access;
use super::windows::Window;
use super::{SqliteStore, holds, spending};
use crate::lazy::At;
use crate::rules::spending::signed;
use crate::rules::windows::Axis;
use crate::{
    AuditEvent, Charge, Charged, Periods, RaisedCaps, Spend, ToolCalls, Totals, Usage, UsageStore,
};

#[async_trait]
impl UsageStore for SqliteStore {
    async fn charge(&self, charge: Charge) -> Result<Charged<Usage>> {
        self.usage.in_place(Access::Write, move |connection| apply(connection, &charge)).await
    }

    async fn spend(&self, spend: Spend) -> Result<Charged<Totals>> {
        let Spend { amount, reporter, periods, fits } = spend;
        let spend = self.usage.in_place(Access::Write, move |connection| {
            let before = spending::totals(connection, periods)?;
            let fits = fits(&before);
            if fits {
                let amount = signed(amount);
                spending::add(connection, periods.now, reporter.as_deref(), amount)?;
            }
            Ok(Charged { before, fits })
        });
        spend.await
    }

    async fn settle(&self, at: Timestamp, reserved: u64, actual: u64) -> Result<()> {
        let difference = signed(actual) - signed(reserved);
        let add = move |connection: &Connection| spending::add(connection, at, None, difference);
        self.usage.in_place(Access::Write, add).await
    }

    async fn totals(&self, periods: Periods) -> Result<Totals> {
        self.usage
            .in_place(Access::Read, move |connection| spending::totals(connection, periods))
            .await
    }

    async fn set_raise(&self, raise: Option<RaisedCaps>, entry: AuditEvent) -> Result<()> {
        let act = move |connection: &Connection| {
            spending::set_raise(connection, raise).map(|()| Ok(Some(())))
        };
        self.audited(&self.usage, entry, act).await.map(drop)
    }

    async fn count_event(
        &self,
        sender: &str,
        name: &str,
        limit: u64,
        now: Timestamp,
    ) -> Result<bool> {
        let (sender, name) = (sender.to_owned(), name.to_owned());
        let count = self.usage.in_place(Access::Write, move |connection| {
            let mut window = Window::read(connection, Axis::Event, &name, &sender)?;
            let has_room = window.calls(now) < limit;
            if has_room {
                window.add(connection, now)?;
            }
            Ok(has_room)
        });
        count.await
    }

    async fn prepare(&self) -> Result<()> {
        self.usage.blocking(|handle| handle.connection().map(drop)).await
    }
}

/// The calls of one tool: by one sender, and by all.
struct ToolWindows<'a> {
    own: Window<'a>,
    all: Window<'a>,
}

impl<'a> ToolWindows<'a> {
    fn read(
        connection: &Connection,
        [own, all]: [Axis; 2],
        tool: &'a str,
        sender: &'a str,
    ) -> rusqlite::Result<Self> {
        Ok(Self {
            own: Window::read(connection, own, tool, sender)?,
            all: Window::read(connection, all, tool, "")?,
        })
    }

    fn calls(&self, now: Timestamp) -> ToolCalls {
        ToolCalls { all: self.all.calls(now), own: self.own.calls(now), other_senders: u64::MAX }
    }

    fn add(&mut self, connection: &Connection, now: Timestamp) -> rusqlite::Result<()> {
        self.own.add(connection, now)?;
        self.all.add(connection, now)
    }
}

const MINUTE: [Axis; 2] = [Axis::ToolBySender, Axis::Tool];
const HOUR: [Axis; 2] = [Axis::HourlyBySender, Axis::Hourly];

fn apply(connection: &Connection, charge: &Charge) -> rusqlite::Result<Charged<Usage>> {
    let Charge { sender, tool, take, .. } = charge;
    let now = charge.now;
    if let Some(proposal) = &charge.approved_by {
        holds::release(connection, proposal)?;
    }
    let of_tool = |axes| ToolWindows::read(connection, axes, tool, sender);
    let of_trace = |trace| Window::read(connection, Axis::Trace, trace, sender);
    let mut by_sender = Window::read(connection, Axis::Sender, "", sender)?;
    let mut minute = of_tool(MINUTE)?;
    let mut hour = charge.has_hourly_limit.then(|| of_tool(HOUR)).transpose()?;
    let mut trace = charge.trace.as_deref().map(of_trace).transpose()?;

    let mut before = Usage {
        sender_minute: by_sender.calls(now),
        tool_minute: minute.calls(now),
        tool_hour: hour.as_ref().map(|hour| hour.calls(now)).unwrap_or_default(),
        trace: trace.as_ref().map_or(0, |trace| trace.calls(now)),
        totals: charge.periods.map(|periods| spending::totals(connection, periods)).transpose()?,
        spending_version: spending::version(connection)?,
        ..Usage::default()
    };
    if !(charge.fits)(&before) {
        before.tool_minute.other_senders = minute.own.other_senders(connection, now)?;
        if let Some(hour) = &hour {
            before.tool_hour.other_senders = hour.own.other_senders(connection, now)?;
        }
        if !(charge.fits)(&before) {
            return Ok(Charged { before, fits: false });
        }
    }

    if take.rates {
        by_sender.add(connection, now)?;
        minute.add(connection, now)?;
        trace.as_mut().map(|trace| trace.add(connection, now)).transpose()?;
    }
    if take.hourly {
        hour.as_mut().map(|hour| hour.add(connection, now)).transpose()?;
    }
    if take.cost > 0 {
        spending::add(connection, now, None, signed(take.cost))?;
    }
    Ok(Charged { before, fits: true })
}

/// The old file did not say who called, so its calls become the operator's.
pub(super) fn import_hourly(old: &Connection, new: &Connection) -> rusqlite::Result<()> {
    if new.prepare("SELECT 1 FROM windows WHERE axis = ?")?.exists([Axis::Hourly as i64])? {
        return Ok(());
    }
    let mut select = old.prepare("SELECT neuron, at FROM calls ORDER BY at")?;
    let mut calls = select.query([])?;
    while let Some(call) = calls.next()? {
        let (neuron, At(at)): (String, At) = call.try_into()?;
        ToolWindows::read(new, HOUR, &neuron, OPERATOR)?.add(new, at)?;
    }
    Ok(())
}
