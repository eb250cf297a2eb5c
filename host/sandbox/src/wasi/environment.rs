//! The guest's variables and arguments, its working directory, and its way to exit.

use wasmtime::Result;
use wasmtime::component::Linker;

use super::{define, interface};
use crate::engine::preview1;
use crate::state::State;

pub(super) fn link(linker: &mut Linker<State>) -> Result<()> {
    let mut environment = interface(linker, "cli/environment")?;
    define(&mut environment, "get-environment", |state, ()| {
        let is_closed = state.deck.replays_no_wasi_files();
        let fixed = if is_closed { Vec::new() } else { state.environment().variables() };
        let mut variables =
            Vec::from_iter(fixed.into_iter().map(|(name, text)| (name.into(), text)));
        for added in state.started.iter().flat_map(|started| &started.line.variables) {
            variables.retain(|(name, _): &(String, String)| *name != added.0);
            variables.push(added.clone());
        }
        Ok((variables,))
    })?;
    define(&mut environment, "get-arguments", |state, ()| {
        Ok((state
            .started
            .as_ref()
            .map(|started| started.line.arguments.clone())
            .unwrap_or_default(),))
    })?;
    define(&mut environment, "initial-cwd", |state, ()| {
        Ok(((!state.deck.replays_closed_wasi()).then(|| state.cwd()),))
    })?;

    define::<_, ()>(&mut linker.root(), preview1::EXIT, |state, (status,): (u32,)| {
        Err(state.exit_with(status.try_into().unwrap_or(u8::MAX)))
    })?;
    let mut exit = interface(linker, "cli/exit")?;
    define::<_, ()>(&mut exit, "exit", |state, (status,): (Result<(), ()>,)| {
        Err(state.exit_with(status.is_err().into()))
    })?;
    define::<_, ()>(&mut exit, "exit-with-code", |state, (status,)| Err(state.exit_with(status)))
}
