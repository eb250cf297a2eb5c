//! WASI 0.2, of which a guest gets files, a fixed environment, clocks, randomness, HTTP and output.
//!
//! Those are written here, on the call's own state: they obey its meter and its tape, and need
//! nothing set up. The rest is linked too, because standard libraries import it, and grants nothing.

mod clocks;
mod closed;
mod environment;
pub(crate) mod filesystem;
mod http;
mod random;
mod streams;

use wasmtime::component::{ComponentNamedList, Lift, Linker, LinkerInstance, Lower};

pub(crate) use self::closed::ClosedWasi;
pub(crate) use self::http::Http;
use crate::state::State;

pub(crate) fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    clocks::link(linker)?;
    random::link(linker)?;
    streams::link(linker)?;
    environment::link(linker)?;
    filesystem::link(linker)?;
    closed::link(linker)?;
    http::link(linker)
}

/// Serves every 0.2 release of the interface.
fn interface<'a>(
    linker: &'a mut Linker<State>,
    name: &str,
) -> wasmtime::Result<LinkerInstance<'a, State>> {
    linker.instance(&format!("wasi:{name}@0.2.12"))
}

/// Defines a function that does not wait. It still passes the checkpoint: a loop of host calls
/// takes much time for little fuel.
pub(crate) fn define<P, R>(
    interface: &mut LinkerInstance<'_, State>,
    name: &str,
    function: fn(&mut State, P) -> wasmtime::Result<R>,
) -> wasmtime::Result<()>
where
    P: ComponentNamedList + Lift + 'static,
    R: ComponentNamedList + Lower + 'static,
{
    interface.func_wrap_async(name, move |mut store, parameters| {
        Box::new(async move {
            let state = store.data_mut();
            state.meter.checkpoint().await?;
            function(state, parameters)
        })
    })
}
