//! One store, from arming its limits to taking it apart.

pub(crate) mod kept;

use std::pin::pin;

use neuron_core::{Context, Result};
use wasmtime::{Store, StoreContextMut};

use crate::bindings::types::Failure;
use crate::failure::classify;
use crate::quota::{FUEL_BETWEEN_CHECKS, MAX_HANDLES, exceeded};
use crate::state::State;
use crate::{Engine, MAX_TRANSFER_BYTES, Usage};

/// From this size on, wiping an instance takes longer than waking a thread to do it.
const SLOW_TO_WIPE_BYTES: u64 = 4 << 20;

/// A store with every limit armed. However it ends, it leaves what it spent in `usage`.
pub(crate) struct Instance<'a> {
    engine: &'a Engine,
    /// Taken only by `into_state`.
    store: Option<Store<State>>,
    tank: u64,
    usage: &'a mut Usage,
}

impl<'a> Instance<'a> {
    pub(crate) fn new(engine: &'a Engine, mut state: State, usage: &'a mut Usage) -> Self {
        state.tasks.spare_instances = Some(engine.0.spare_instances.clone());
        // Zero fuel left is the sign of exhaustion, so add one unit: a call may spend its whole
        // quota.
        let tank = state.allowance.fuel.map_or(u64::MAX, |fuel| fuel.saturating_add(1));
        let tank = state.deck.cut_short().map_or(tank, |end| end.fuel);
        let mut store = Store::new(&engine.0.wasmtime, state);
        store.limiter_async(|state| state);
        store.set_hostcall_fuel(MAX_TRANSFER_BYTES);
        store.set_max_component_handles(MAX_HANDLES);
        Self { engine, store: Some(store), tank, usage }
    }

    /// Runs `guest`, which instantiates and calls, under the call's clocks and fuel.
    pub(crate) async fn run<T>(
        &mut self,
        guest: impl AsyncFnOnce(&mut Store<State>) -> wasmtime::Result<Result<T, Failure>>,
    ) -> Result<T> {
        let store = self.store.as_mut().expect("the store stays until `into_state`");
        store
            .fuel_async_yield_interval(Some(FUEL_BETWEEN_CHECKS))
            .and_then(|()| store.set_fuel(self.tank))
            .host_context(|| "cannot meter the call")?;
        let (meter, jobs) = (store.data().meter.clone(), store.data().tasks.jobs.clone());
        let ended = meter.drive(pin!(jobs.beside(guest(store)))).await?;
        let state = store.data();
        let returned = ended.map_err(|cause| classify(&cause, state.allowance.fuel))?;
        // Code without a loop or a call can overspend between two of the guest's own checks.
        match state.allowance.fuel {
            Some(limit) if store.get_fuel().is_ok_and(|left| left == 0) => {
                Err(exceeded::fuel(limit))
            }
            _ => returned.map_err(|failure| state.errors.explain(failure)),
        }
    }

    /// Frees the instance's slots.
    pub(crate) fn into_state(mut self) -> State {
        self.take_apart().expect("the store stays until `into_state`")
    }

    fn take_apart(&mut self) -> Option<State> {
        self.note_usage();
        let store = self.store.take()?;
        Some(match store.data().memory.size() {
            ..SLOW_TO_WIPE_BYTES => store.into_data(),
            _ => self.engine.0.teardown.defer(store),
        })
    }

    fn note_usage(&mut self) {
        let Some(store) = &mut self.store else { return };
        let burnt = self.tank.saturating_sub(store.get_fuel().unwrap_or(self.tank));
        let state = store.data_mut();
        state.close_all_tasks();
        state.memory.lent(state.unsettled.peak_memory_bytes);
        let fuel = burnt.saturating_add(state.unsettled.fuel);
        *self.usage = Usage {
            fuel: fuel.min(state.allowance.fuel.unwrap_or(u64::MAX)),
            cpu: state.meter.cpu_used(),
            wall: state.meter.elapsed(),
            peak_memory_bytes: state.memory.peak(),
            output_bytes: state.output.used(),
            written_bytes: state.written.amount(),
        };
    }
}

impl Drop for Instance<'_> {
    fn drop(&mut self) {
        self.take_apart();
    }
}

/// Takes the fuel for work that was done outside the guest, and returns what is left.
///
/// Setting the fuel puts off the guest's next pause, so this checks the call's clocks in its place.
pub(crate) async fn burn_fuel(
    store: &mut StoreContextMut<'_, State>,
    fuel: u64,
) -> wasmtime::Result<u64> {
    let left = store.get_fuel()?.saturating_sub(fuel);
    store.set_fuel(left)?;
    store.data().meter.checkpoint().await?;
    Ok(left)
}

/// Instantiates an interpreter without charging memory or fuel. Its image is the host's own, and
/// this way an instance costs the call the same whether it is made ahead of need or now.
pub(crate) async fn free_of_charge<T>(
    store: &mut Store<State>,
    instantiate: impl AsyncFnOnce(&mut Store<State>) -> wasmtime::Result<T>,
) -> wasmtime::Result<T> {
    let tank = store.get_fuel()?;
    store.set_fuel(u64::MAX)?;
    store.data_mut().memory.exempt = true;
    let instance = instantiate(store).await;
    store.set_fuel(tank)?;
    store.data_mut().memory.exempt = false;
    instance
}
