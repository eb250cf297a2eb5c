//! The interfaces that link and grant nothing: no sockets and no terminal.

use wasmtime::Result;
use wasmtime::component::{Linker, Resource, ResourceTable};
use wasmtime_wasi::cli::{WasiCli, WasiCliView};
use wasmtime_wasi::p2::Network;
use wasmtime_wasi::p2::bindings::sockets::ip_name_lookup::ResolveAddressStream;
use wasmtime_wasi::p2::bindings::sockets::network::ErrorCode;
use wasmtime_wasi::p2::bindings::{cli, sockets};
use wasmtime_wasi::sockets::{WasiSockets, WasiSocketsCtxView, WasiSocketsView};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use super::{define, interface};
use crate::state::State;

/// An empty context, made only for a guest that asks.
pub(crate) struct ClosedWasi {
    context: WasiCtx,
    table: ResourceTable,
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let closed = self.closed_wasi.get_or_insert_with(|| {
            let mut builder = WasiCtx::builder();
            builder.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
            Box::new(ClosedWasi { context: builder.build(), table: ResourceTable::new() })
        });
        WasiCtxView { ctx: &mut closed.context, table: &mut closed.table }
    }
}

/// Forgets earlier file denials. A socket's denial is `EACCES` too, and the guest must not explain
/// it with a file's.
fn denied_sockets(state: &mut State) -> WasiSocketsCtxView<'_> {
    state.filesystem.denials.clear();
    state.sockets()
}

pub(super) fn link(linker: &mut Linker<State>) -> Result<()> {
    cli::terminal_input::add_to_linker::<_, WasiCli>(linker, State::cli)?;
    cli::terminal_output::add_to_linker::<_, WasiCli>(linker, State::cli)?;
    cli::terminal_stdin::add_to_linker::<_, WasiCli>(linker, State::cli)?;
    cli::terminal_stdout::add_to_linker::<_, WasiCli>(linker, State::cli)?;
    cli::terminal_stderr::add_to_linker::<_, WasiCli>(linker, State::cli)?;

    sockets::network::add_to_linker::<_, WasiSockets>(linker, &Default::default(), denied_sockets)?;
    sockets::instance_network::add_to_linker::<_, WasiSockets>(linker, denied_sockets)?;
    sockets::ip_name_lookup::add_to_linker::<_, WasiSockets>(linker, denied_sockets)?;
    sockets::tcp::add_to_linker::<_, WasiSockets>(linker, denied_sockets)?;
    sockets::tcp_create_socket::add_to_linker::<_, WasiSockets>(linker, denied_sockets)?;
    sockets::udp::add_to_linker::<_, WasiSockets>(linker, denied_sockets)?;
    sockets::udp_create_socket::add_to_linker::<_, WasiSockets>(linker, denied_sockets)?;

    // Redefine `resolve-addresses`, so that it checks the time limits. It is the one function above
    // that a guest can reach with a large argument.
    linker.allow_shadowing(true);
    let mut lookup = interface(linker, "sockets/ip-name-lookup")?;
    define(&mut lookup, "resolve-addresses", |state, _: (Resource<Network>, String)| {
        state.filesystem.denials.clear();
        Ok((Err::<Resource<ResolveAddressStream>, _>(ErrorCode::AccessDenied),))
    })
}
