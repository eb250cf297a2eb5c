//! The guest's variables, its working directory, and its way to exit.

use wasmtime::Result;
use wasmtime::component::Linker;

use super::{define, interface};
use crate::state::State;

pub(super) fn link(linker: &mut Linker<State>) -> Result<()> {
    let mut environment = interface(linker, "cli/environment")?;
    define(&mut environment, "get-environment", |state, ()| {
        let is_closed = state.deck.replays_no_wasi_files();
        Ok((if is_closed { Vec::new() } else { state.environment().variables() },))
    })?;
    define(&mut environment, "get-arguments", |_, ()| Ok((Vec::<String>::new(),)))?;
    define(&mut environment, "initial-cwd", |state, ()| {
        Ok(((!state.deck.replays_closed_wasi()).then(|| state.cwd()),))
    })?;

    let mut exit = interface(linker, "cli/exit")?;
    define::<_, ()>(&mut exit, "exit", |state, (status,): (Result<(), ()>,)| {
        Err(state.exit_with(status.is_err().into()))
    })?;
    define::<_, ()>(&mut exit, "exit-with-code", |state, (status,)| Err(state.exit_with(status)))
}
