//! The `neuron` command line, as a function, so that the Python package can ship it too.

mod arguments;
mod background;
mod commands;
mod logging;
mod otlp;
mod output;
mod prompt;
mod session;
mod signals;
mod source;
mod usage;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Parser;

use crate::commands::Cli;
use crate::output::Output;
use crate::session::Session;

/// The first argument that makes [`main`] the child process in which components are compiled.
pub const COMPILE_COMMAND: &str = "__compile";

/// What depends on how the command was shipped.
#[derive(Clone, Debug, Default)]
pub struct HostSetup {
    /// A command that runs [`main`] with [`COMPILE_COMMAND`].
    pub compiler: Option<Vec<OsString>>,
    /// A directory that holds the CPython component ready-made.
    pub shipped_python: Option<PathBuf>,
}

/// Runs one command and returns its exit status. `arguments` start with the program's name.
///
/// It may take over SIGINT and SIGTERM for good, so the process should end when it returns.
pub fn main(arguments: Vec<OsString>, setup: HostSetup) -> u8 {
    if arguments.get(1).is_some_and(|first| first == COMPILE_COMMAND) {
        return neuron_host::compile_main();
    }
    signals::survive_file_size_limit();
    let cli = match Cli::try_parse_from(&arguments) {
        Ok(cli) => cli,
        Err(refusal) => return usage::report(&refusal, &arguments).exit_code(),
    };
    let output = Output::new(cli.json).full(cli.full);
    // Declared before the session, so that the exporter is dropped after its spans have ended.
    let _export = logging::start_if_asked(&output);
    let session = Session::new(cli.workspace, cli.store, setup, output);
    if cli.command.runs_code() {
        match background::delegate(&session, &arguments) {
            Ok(Some(status)) => return status,
            Ok(None) => {}
            Err(error) => return session.output.fail(error).exit_code(),
        }
    }
    let outcome = cli.command.run(&session).unwrap_or_else(|error| session.output.fail(error));
    if let Some(host) = session.host.take() {
        background::linger(&session, &host);
    }
    outcome.exit_code()
}
