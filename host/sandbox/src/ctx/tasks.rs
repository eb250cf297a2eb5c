//! The `tasks` interface.
//!
//! Linked by hand, because generated bindings do not reach the store, where the fuel is.

use std::time::Duration;

use neuron_core::ErrorClass;
use wasmtime::component::Linker;
use wasmtime::{Result, StoreContextMut};

use super::Answered;
use crate::HttpRequest;
use crate::bindings::tasks::{Request, RequestBody};
use crate::instance::burn_fuel;
use crate::state::State;
use crate::tasks::{CallEnding, Streamed, TaskId, Timing};

type Store<'a> = StoreContextMut<'a, State>;

pub(super) fn link(linker: &mut Linker<State>) -> Result<()> {
    let mut tasks = linker.instance("neuron:host/tasks@1.1.0")?;
    /// Defines a function that passes the checkpoint, and then does what `$body` says.
    macro_rules! define {
        ($name:literal, |$store:ident, $($parameter:ident: $type:ty),*| $body:expr) => {
            tasks.func_wrap_async($name, |mut $store, ($($parameter,)*): ($($type,)*)| {
                Box::new(async move {
                    $store.data_mut().meter.checkpoint().await?;
                    Ok($body)
                })
            })?
        };
    }
    define!("start-request", |store, request: Request| {
        (start_request(store.data_mut(), request).await?,)
    });
    define!("write", |store, task: TaskId, bytes: Vec<u8>| {
        let reply = store.data_mut().write_body(task, &bytes).await?;
        (store.data_mut().errors.deliver(reply),)
    });
    define!("end-body", |store, task: TaskId| {
        let reply = store.data_mut().end_body(task).await?;
        (store.data_mut().errors.deliver(reply),)
    });
    define!("response", |store, task: TaskId| {
        let reply = store.data_mut().response_head(task).await?;
        (store.data_mut().errors.deliver(reply),)
    });
    define!("read", |store, task: TaskId, max: u32| {
        let reply = store.data_mut().read_body(task, max as usize).await?;
        (store.data_mut().errors.deliver(reply),)
    });
    define!("start-call", |store, name: String, input: String| {
        (start_call(&mut store, name, input, Timing::Overlapping).await?,)
    });
    define!("finish-call", |store, task: TaskId| (finish_call(&mut store, task).await?,));
    define!("wait", |store, ids: Vec<TaskId>, timeout_ns: Option<u64>| {
        (store.data_mut().wait_for_tasks(ids, timeout_ns.map(Duration::from_nanos)).await?,)
    });
    define!("close", |store, task: TaskId| {
        if let Some(mut ending) = store.data_mut().close_task(task) {
            charge_for(&mut store, &mut ending).await?;
        }
    });
    Ok(())
}

async fn start_request(state: &mut State, request: Request) -> Result<TaskId> {
    let Request { method, url, headers, body, timeout_ms, follow_redirects, decompress } = request;
    let (body, streamed) = match body {
        RequestBody::Whole(bytes) => (bytes, None),
        RequestBody::Streamed(length) => (Vec::new(), Some(Streamed(length))),
    };
    let timeout = timeout_ms.map(|ms| Duration::from_millis(ms.into()));
    let request = HttpRequest { method, url, headers, body, timeout, follow_redirects, decompress };
    Ok(state.start_request(request, streamed).await?)
}

pub(super) async fn start_call(
    store: &mut Store<'_>,
    name: String,
    input: String,
    timing: Timing,
) -> Result<TaskId> {
    let allowance = store.data().for_callee(store.get_fuel()?);
    let (task, ended) = store.data_mut().start_call(name, input, allowance, timing).await?;
    if let Some(mut ending) = ended {
        charge_for(store, &mut ending).await?;
    }
    Ok(task)
}

pub(super) async fn finish_call(store: &mut Store<'_>, task: TaskId) -> Answered<String> {
    let state = store.data_mut();
    if let Err(misuse) = state.wait_for_call(task).await? {
        return Ok(state.errors.deliver(Err(misuse)));
    }
    let mut ending = state.close_task(task).unwrap_or_default();
    charge_for(store, &mut ending).await?;
    let reply = ending.reply.ok_or_else(|| wasmtime::format_err!("a callee gave no reply"))?;
    Ok(store.data_mut().errors.deliver_from(&ending.name, reply))
}

/// Charges a call for its callee, and ends it if the callee used up something that they share.
async fn charge_for(store: &mut Store<'_>, ending: &mut CallEnding) -> Result<()> {
    let CallEnding { name, reply, usage, logs } = ending;
    let state = store.data_mut();
    state.memory.lent(usage.peak_memory_bytes);
    state.output.adopt(name, std::mem::take(logs));
    // A failed callee's bytes count too: they stay in the staging area until the root call ends.
    let written = state.charge_write(usage.written_bytes);
    // The fuel is charged before anything can fail, so that the call's usage includes it.
    let fuel_left = burn_fuel(store, usage.fuel).await;
    written?;
    let failure = reply.as_ref().and_then(|reply| Some(&reply.as_ref().err()?.error));
    // Depth is the root call's quota, so no caller on the way up may handle it.
    if let Some(error) = failure.filter(|error| error.class == ErrorClass::Depth) {
        return Err(error.clone().into());
    }
    let is_out_of_fuel = failure.is_some_and(|error| error.class == ErrorClass::Fuel);
    if fuel_left? <= 1 && is_out_of_fuel {
        return Err(wasmtime::Trap::OutOfFuel.into());
    }
    Ok(())
}
