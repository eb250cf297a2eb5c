//! The interfaces that link and grant nothing: no directories, sockets, variables or arguments.

use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker, Resource, ResourceTable};
use wasmtime_wasi::cli::{WasiCli, WasiCliView};
use wasmtime_wasi::filesystem::{WasiFilesystem, WasiFilesystemView};
use wasmtime_wasi::p2::Network;
use wasmtime_wasi::p2::bindings::sockets::ip_name_lookup::ResolveAddressStream;
use wasmtime_wasi::p2::bindings::sockets::network::ErrorCode;
use wasmtime_wasi::p2::bindings::{cli, filesystem, io, sockets};
use wasmtime_wasi::sockets::{WasiSockets, WasiSocketsView};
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

pub(super) fn link(linker: &mut Linker<State>) -> Result<()> {
    io::error::add_to_linker::<_, HasSelf<ResourceTable>>(linker, |state| state.ctx().table)?;

    // Many guests ask for these on every call, which must not cost them a context.
    let mut environment = interface(linker, "cli/environment")?;
    define(&mut environment, "get-environment", |state, ()| {
        Ok((Vec::from_iter(state.zone.name().map(|name| ("TZ".to_owned(), name))),))
    })?;
    define(&mut environment, "get-arguments", |_, ()| Ok((Vec::<String>::new(),)))?;
    define(&mut environment, "initial-cwd", |_, ()| Ok((None::<String>,)))?;

    let mut exit = interface(linker, "cli/exit")?;
    define::<_, ()>(&mut exit, "exit", |state, (status,): (Result<(), ()>,)| {
        Err(state.exit_with(status.is_err().into()))
    })?;
    define::<_, ()>(&mut exit, "exit-with-code", |state, (status,)| Err(state.exit_with(status)))?;

    cli::terminal_input::add_to_linker::<_, WasiCli>(linker, State::cli)?;
    cli::terminal_output::add_to_linker::<_, WasiCli>(linker, State::cli)?;
    cli::terminal_stdin::add_to_linker::<_, WasiCli>(linker, State::cli)?;
    cli::terminal_stdout::add_to_linker::<_, WasiCli>(linker, State::cli)?;
    cli::terminal_stderr::add_to_linker::<_, WasiCli>(linker, State::cli)?;

    filesystem::types::add_to_linker::<_, WasiFilesystem>(linker, State::filesystem)?;
    filesystem::preopens::add_to_linker::<_, WasiFilesystem>(linker, State::filesystem)?;

    sockets::network::add_to_linker::<_, WasiSockets>(linker, &Default::default(), State::sockets)?;
    sockets::instance_network::add_to_linker::<_, WasiSockets>(linker, State::sockets)?;
    sockets::ip_name_lookup::add_to_linker::<_, WasiSockets>(linker, State::sockets)?;
    sockets::tcp::add_to_linker::<_, WasiSockets>(linker, State::sockets)?;
    sockets::tcp_create_socket::add_to_linker::<_, WasiSockets>(linker, State::sockets)?;
    sockets::udp::add_to_linker::<_, WasiSockets>(linker, State::sockets)?;
    sockets::udp_create_socket::add_to_linker::<_, WasiSockets>(linker, State::sockets)?;

    // The one function above that a guest can reach with a large argument, and so the one that
    // has to pass the checkpoint.
    linker.allow_shadowing(true);
    let mut lookup = interface(linker, "sockets/ip-name-lookup")?;
    define(&mut lookup, "resolve-addresses", |_, _: (Resource<Network>, String)| {
        Ok((Err::<Resource<ResolveAddressStream>, _>(ErrorCode::AccessDenied),))
    })
}
