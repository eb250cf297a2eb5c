//! The `ctx` interface: nested calls, logs, quotas and giving up.
//!
//! Linked by hand, because generated bindings do not reach the store, where the fuel is.

use std::mem;

use neuron_core::ErrorClass;
use wasmtime::StoreContextMut;
use wasmtime::component::Linker;

use super::Answered;
use crate::bindings::ctx::{self, Quotas};
use crate::bindings::types::Failure;
use crate::services::unavailable;
use crate::state::State;
use crate::tape::{Called, Request};
use crate::wasi::define;
use crate::{Callee, Level, Reply};

pub(super) fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    let mut ctx = linker.instance("neuron:host/ctx@1.1.0")?;
    ctx.func_wrap_async("call", |store, (name, input): (String, String)| {
        Box::new(async move { Ok((call(store, &name, &input).await?,)) })
    })?;
    ctx.func_wrap_async("quota-remaining", |store, (): ()| {
        Box::new(async move { Ok((quota_remaining(store).await?,)) })
    })?;
    define(&mut ctx, "log", |state, (level, message): (ctx::Level, String)| {
        let level = match level {
            ctx::Level::Info => Level::Info,
            ctx::Level::Warning => Level::Warning,
            ctx::Level::Error => Level::Error,
        };
        Ok(state.output.log(level, message)?)
    })?;
    define::<_, ()>(&mut ctx, "abort", |state, (failure,): (Failure,)| {
        Err(state.errors.explain(failure).into())
    })
}

async fn call(mut store: StoreContextMut<'_, State>, name: &str, input: &str) -> Answered<String> {
    let tank = store.get_fuel()?;
    let state = store.data_mut();
    state.meter.checkpoint().await?;
    let allowance = state.remaining(tank);
    let asked = state.deck.note(|| Request::Call { name: name.into(), input: input.into() });
    let live = async {
        let mut logs = Vec::new();
        let usage = &mut state.unsettled;
        let reply = match &mut state.files {
            Some(files) => {
                let callee = Callee { name, input, files, allowance, usage, logs: &mut logs };
                state.services.call(callee).await
            }
            None => unavailable("`ctx.call`"),
        };
        Ok(Called { reply, usage: mem::take(usage), logs })
    };
    let Called { reply, usage, logs } = state.deck.answer(asked, live).await?;

    store.set_fuel(tank.saturating_sub(usage.fuel))?;
    let state = store.data_mut();
    state.memory.lent(usage.peak_memory_bytes);
    state.output.adopt(name, logs);
    // A failed callee's bytes count too: they stay in the staging area until the root call ends.
    state.charge_write(usage.written_bytes)?;
    // Depth is the root call's quota, so no caller on the way up may shrug it off.
    if let Err(failed) = &reply
        && failed.error.class == ErrorClass::Depth
    {
        return Err(failed.error.clone().into());
    }
    // Nor may it a callee that used up the time or the fuel that they share.
    state.meter.checkpoint().await?;
    if usage.fuel >= tank.saturating_sub(1) && is_out_of_fuel(&reply) {
        return Err(wasmtime::Trap::OutOfFuel.into());
    }
    Ok(state.errors.deliver_from(name, reply))
}

fn is_out_of_fuel(reply: &Reply<String>) -> bool {
    reply.as_ref().is_err_and(|failed| failed.error.class == ErrorClass::Fuel)
}

async fn quota_remaining(mut store: StoreContextMut<'_, State>) -> wasmtime::Result<Quotas> {
    const KIB: f64 = 1024.0;
    let tank = store.get_fuel()?;
    let state = store.data_mut();
    state.meter.checkpoint().await?;
    let left = state.remaining(tank);
    let quotas = Quotas {
        wall_time_s: left.wall_time.as_secs_f64(),
        cpu_time_s: left.cpu_time.as_secs_f64(),
        fuel: left.fuel,
        ram_mb: left.ram_bytes as f64 / KIB / KIB,
        max_stdout_kb: left.output_bytes as f64 / KIB,
        max_write_mb: left.write_bytes as f64 / KIB / KIB,
    };
    let asked = state.deck.note(|| Request::Quotas);
    Ok(state.deck.answer_or_live(asked, async { Ok(quotas) }).await?)
}
