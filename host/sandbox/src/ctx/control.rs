//! The `ctx` interface: nested calls, logs, quotas and giving up.
//!
//! Linked by hand, because generated bindings do not reach the store, where the fuel is.

use wasmtime::StoreContextMut;
use wasmtime::component::Linker;

use super::Answered;
use super::tasks::{finish_call, start_call};
use crate::Level;
use crate::bindings::ctx::{self, Quotas};
use crate::bindings::types::Failure;
use crate::state::State;
use crate::tape::Request;
use crate::tasks::Timing;
use crate::wasi::define;

pub(super) fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    let mut ctx = linker.instance("neuron:host/ctx@1.1.0")?;
    ctx.func_wrap_async("call", |store, (name, input): (String, String)| {
        Box::new(async move { Ok((call(store, name, input).await?,)) })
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

async fn call(
    mut store: StoreContextMut<'_, State>,
    name: String,
    input: String,
) -> Answered<String> {
    store.data_mut().meter.checkpoint().await?;
    let task = start_call(&mut store, name, input, Timing::InOrder).await?;
    finish_call(&mut store, task).await
}

async fn quota_remaining(mut store: StoreContextMut<'_, State>) -> wasmtime::Result<Quotas> {
    const KIB: f64 = 1024.0;
    let tank = store.get_fuel()?;
    let state = store.data_mut();
    state.meter.checkpoint().await?;
    let left = state.for_callee(tank);
    let quotas = Quotas {
        wall_time_s: left.wall_time.as_secs_f64(),
        cpu_time_s: left.cpu_time.as_secs_f64(),
        fuel: left.fuel,
        ram_mb: state.memory.remaining() as f64 / KIB / KIB,
        max_stdout_kb: left.output_bytes as f64 / KIB,
        max_write_mb: state.write_remaining() as f64 / KIB / KIB,
    };
    let asked = state.deck.note(|| Request::Quotas);
    Ok(state.deck.answer_or_live(asked, async { Ok(quotas) }).await?)
}
