//! Clocks, and waiting for them.
//!
//! A pollable is an instant of the guest's monotonic clock, and whether it is ready follows from
//! a reading of that clock. A tape therefore needs only the readings.

use std::time::Duration;

use wasmtime::component::{Linker, Resource, ResourceType};
use wasmtime::{Result, format_err};
use wasmtime_wasi::p2::DynPollable;
use wasmtime_wasi::p2::bindings::clocks::wall_clock::Datetime;

use super::{define, interface};
use crate::state::State;

/// Wasmtime's type, which the closed interfaces mention, for a handle that names a [`Timer`].
pub(super) type Pollable = Resource<DynPollable>;

/// The monotonic clock at the start of every call: far enough from zero to subtract from.
const ORIGIN_NS: u64 = 1 << 55;

struct Timer(u64);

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
    poll.resource("pollable", ResourceType::host::<DynPollable>(), |mut store, handle| {
        store.data_mut().handles.delete(Resource::<Timer>::new_own(handle))?;
        Ok(())
    })?;
    define(&mut poll, "[method]pollable.ready", |state, (pollable,): (Pollable,)| {
        Ok((state.due(&pollable)? <= state.now(),))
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
    fn now(&mut self) -> u64 {
        self.origin() + self.deck.elapsed(|| self.meter.elapsed())
    }

    fn origin(&self) -> u64 {
        ORIGIN_NS + self.clock_offset.as_nanos() as u64
    }

    /// A pollable that is ready from `at` on.
    pub(super) fn timer(&mut self, at: u64) -> Result<(Pollable,)> {
        Ok((Resource::new_own(self.handles.push(Timer(at))?.rep()),))
    }

    fn due(&self, pollable: &Pollable) -> Result<u64> {
        Ok(self.handles.get(&Resource::<Timer>::new_borrow(pollable.rep()))?.0)
    }

    async fn poll(&mut self, pollables: Vec<Pollable>) -> Result<Vec<u32>> {
        self.meter.checkpoint().await?;
        let due =
            pollables.iter().map(|pollable| self.due(pollable)).collect::<Result<Vec<_>>>()?;
        let first =
            *due.iter().min().ok_or_else(|| format_err!("`poll` was given nothing to wait for"))?;
        let until = Duration::from_nanos(first.saturating_sub(self.origin()));
        if !self.deck.skip_to(until)? {
            self.meter.clock.timer_after(until.saturating_sub(self.meter.elapsed())).await;
        }
        let now = self.now();
        Ok((0..).zip(due).filter(|&(_, at)| at <= now).map(|(index, _)| index).collect())
    }
}
