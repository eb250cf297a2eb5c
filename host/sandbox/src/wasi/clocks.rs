//! Clocks, and waiting for them.
//!
//! A pollable is an instant of the guest's monotonic clock, and whether it is ready follows from
//! a reading of that clock. A tape therefore needs only the readings. One that waits for a
//! response is also ready when its task is, which the tape holds as it does for any task.

use std::collections::BTreeSet;
use std::time::Duration;

use wasmtime::component::{Linker, Resource, ResourceType};
use wasmtime::{Result, format_err};
use wasmtime_wasi::p2::DynPollable;
use wasmtime_wasi::p2::bindings::clocks::wall_clock::Datetime;

use super::http::{Exchange, Part};
use super::{define, interface};
use crate::state::State;
use crate::tasks::TaskId;

/// Wasmtime's type, which the closed interfaces mention, for a handle that names an [`Event`].
pub(super) type Pollable = Resource<DynPollable>;

/// The monotonic clock at the start of every call: far enough from zero to subtract from.
const ORIGIN_NS: u64 = 1 << 55;

#[derive(Clone, Copy)]
enum Event {
    Instant(u64),
    /// It holds the handle of an [`Exchange`].
    Response(u32, Part),
}

pub(super) fn link(linker: &mut Linker<State>) -> Result<()> {
    let mut wall = interface(linker, "clocks/wall-clock")?;
    define(&mut wall, "now", |state, ()| Ok((datetime(state.deck.wall_clock()),)))?;
    define(&mut wall, "resolution", |_, ()| Ok((datetime(1),)))?;

    let mut monotonic = interface(linker, "clocks/monotonic-clock")?;
    define(&mut monotonic, "now", |state, ()| Ok((state.now(),)))?;
    define(&mut monotonic, "resolution", |_, ()| Ok((1u64,)))?;
    define(&mut monotonic, "subscribe-instant", |state, (at,)| state.timer(at))?;
    define(&mut monotonic, "subscribe-duration", |state, (delay,)| {
        let at = state.now().saturating_add(delay);
        state.timer(at)
    })?;

    let mut poll = interface(linker, "io/poll")?;
    poll.resource(
        "pollable",
        ResourceType::host::<DynPollable>(),
        |mut store, handle| match store
            .data_mut()
            .handles
            .delete(Resource::<Event>::new_own(handle))?
        {
            Event::Instant(_) => Ok(()),
            Event::Response(exchange, _) => Exchange::release(store.data_mut(), exchange),
        },
    )?;
    poll.func_wrap_async("[method]pollable.ready", |mut store, (pollable,): (Pollable,)| {
        Box::new(async move { Ok((store.data_mut().is_ready(pollable).await?,)) })
    })?;
    poll.func_wrap_async("[method]pollable.block", |mut store, (pollable,): (Pollable,)| {
        Box::new(async move { store.data_mut().poll(vec![pollable]).await.map(drop) })
    })?;
    poll.func_wrap_async("poll", |mut store, (pollables,): (Vec<Pollable>,)| {
        Box::new(async move { Ok((store.data_mut().poll(pollables).await?,)) })
    })
}

pub(super) fn datetime(nanoseconds: u64) -> Datetime {
    let time = Duration::from_nanos(nanoseconds);
    Datetime { seconds: time.as_secs(), nanoseconds: time.subsec_nanos() }
}

impl State {
    pub(super) fn now(&mut self) -> u64 {
        self.origin() + self.deck.elapsed(|| self.meter.elapsed())
    }

    fn origin(&self) -> u64 {
        ORIGIN_NS + self.clock_offset.as_nanos() as u64
    }

    /// A pollable that is ready from `at` on.
    pub(super) fn timer(&mut self, at: u64) -> Result<(Pollable,)> {
        Ok((Resource::new_own(self.handles.push(Event::Instant(at))?.rep()),))
    }

    /// A pollable that is ready when this part of a response is.
    pub(super) fn pollable_for(&mut self, exchange: u32, part: Part) -> Result<(Pollable,)> {
        Exchange::retain(self, exchange)?;
        Ok((Resource::new_own(self.handles.push(Event::Response(exchange, part))?.rep()),))
    }

    /// The pollable is ready from this instant on, or as soon as this task is.
    fn due(&mut self, pollable: &Pollable) -> Result<(u64, Option<TaskId>)> {
        match *self.handles.get(&Resource::<Event>::new_borrow(pollable.rep()))? {
            Event::Instant(at) => Ok((at, None)),
            Event::Response(exchange, part) => Exchange::due(self, exchange, part),
        }
    }

    async fn is_ready(&mut self, pollable: Pollable) -> Result<bool> {
        self.meter.checkpoint().await?;
        let (at, task) = self.due(&pollable)?;
        if let Some(task) = task
            && !self.wait_for_tasks(vec![task], Some(Duration::ZERO)).await?.is_empty()
        {
            return Ok(true);
        }
        Ok(at <= self.now())
    }

    async fn poll(&mut self, pollables: Vec<Pollable>) -> Result<Vec<u32>> {
        self.meter.checkpoint().await?;
        let due =
            pollables.iter().map(|pollable| self.due(pollable)).collect::<Result<Vec<_>>>()?;
        let first = due.iter().map(|&(at, _)| at).min();
        let first = first.ok_or_else(|| format_err!("`poll` was given nothing to wait for"))?;
        let tasks = BTreeSet::from_iter(due.iter().filter_map(|&(_, task)| task));
        let mut ready_tasks = Vec::new();
        if !tasks.is_empty() {
            let timeout = (first < u64::MAX).then(|| first.saturating_sub(self.now()));
            let timeout = timeout.map(Duration::from_nanos);
            ready_tasks = self.wait_for_tasks(Vec::from_iter(tasks), timeout).await?;
        }
        let until = Duration::from_nanos(first.saturating_sub(self.origin()));
        if ready_tasks.is_empty() && !self.deck.skip_to(until)? {
            self.meter.clock.timer_after(until.saturating_sub(self.meter.elapsed())).await;
        }
        let now = self.now();
        let ready = (0..).zip(due).filter(|&(_, (at, task))| {
            at <= now || task.is_some_and(|task| ready_tasks.binary_search(&task).is_ok())
        });
        Ok(ready.map(|(index, _)| index).collect())
    }
}
