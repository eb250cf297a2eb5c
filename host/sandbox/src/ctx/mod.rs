//! The guest's `ctx`: one module for each interface of `neuron.wit`.
//!
//! Every function checks the time limits, goes through the recorder (the tape `Deck`), and gives
//! the guest a refusal as a value. Its own `Err` ends the call.

mod control;
mod files;
mod http;
mod kv;
mod system;
mod tasks;

use neuron_core::ErrorClass;
use wasmtime::component::{HasSelf, Linker};

pub use self::files::OpenWalk;
pub(crate) use self::system::metadata as system_metadata;
use crate::Reply;
use crate::bindings::{self, types};
use crate::state::State;

/// What a host function returns: the end of the call, else an error or a value for the guest.
type Answered<T> = wasmtime::Result<Result<T, types::Error>>;

impl types::Host for State {}

pub(crate) fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    types::add_to_linker::<_, HasSelf<State>>(linker, |state| state)?;
    bindings::files::add_to_linker::<_, HasSelf<State>>(linker, |state| state)?;
    bindings::http::add_to_linker::<_, HasSelf<State>>(linker, |state| state)?;
    bindings::kv::add_to_linker::<_, HasSelf<State>>(linker, |state| state)?;
    bindings::system::add_to_linker::<_, HasSelf<State>>(linker, |state| state)?;
    tasks::link(linker)?;
    control::link(linker)
}

/// Files and kv have limits of their own on what is staged, which end a call as a quota does.
pub(crate) fn unless_exhausted<T>(reply: Reply<T>) -> neuron_core::Result<Reply<T>> {
    match reply {
        Err(failed) if failed.error.class == ErrorClass::Write => Err(failed.error),
        reply => Ok(reply),
    }
}
