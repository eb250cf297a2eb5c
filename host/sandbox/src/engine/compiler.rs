//! Turns a component or a module into native code, in a child process that can be killed.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use neuron_core::{Context, Error, ErrorClass, Result};
use rustix::process::{Resource, Rlimit, setrlimit};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::checkpoints;
use super::config::{self, Layout};
use crate::alarm::Alarm;

/// Set for the child when its parent uses [`Layout::Compact`].
const COMPACT: &str = "NEURON_COMPILE_COMPACT";
/// The child's exit code for a component that is not valid (`EX_DATAERR`).
const INVALID: u8 = 65;

const CHILD_MEMORY_BYTES: u64 = 8 << 30;
/// A limit that ends the child even if its parent was killed and cannot end it.
const CHILD_CPU_SECONDS: u64 = 1800;

/// The child's whole job: a component on standard input, native code on standard output.
///
/// Exit with the status that it returns, by which the parent tells a bad component from a fault.
pub fn compile_main() -> u8 {
    for (resource, most) in
        [(Resource::Data, CHILD_MEMORY_BYTES), (Resource::Cpu, CHILD_CPU_SECONDS)]
    {
        // Fails only where the limit is lower already.
        let _ = setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) });
    }
    match compile_streams() {
        Ok(()) => 0,
        Err(error) => {
            eprintln!("{}", error.message);
            if error.class == ErrorClass::Manifest { INVALID } else { 1 }
        }
    }
}

fn compile_streams() -> Result<()> {
    let mut wasm = Vec::new();
    std::io::stdin().read_to_end(&mut wasm).host_context(|| "cannot read the component")?;
    let layout = std::env::var_os(COMPACT).map_or(Layout::Sparse, |_| Layout::Compact);
    let code = precompile(layout, &wasm)?;
    let mut output = std::io::stdout().lock();
    output.write_all(&code).and_then(|()| output.flush()).host_context(|| "cannot write the code")
}

fn precompile(layout: Layout, wasm: &[u8]) -> Result<Vec<u8>> {
    let engine = wasmtime::Engine::new(&config::base(layout))
        .host_context(|| "cannot start the compiler")?;
    let code =
        checkpoints::insert(wasm).and_then(|wasm| match wasmparser::Parser::is_core_wasm(&wasm) {
            true => engine.precompile_module(&wasm),
            false => engine.precompile_component(&wasm),
        });
    code.map_err(|cause| invalid(format!("the component is not valid: {cause:#}")))
}

fn invalid(message: String) -> Error {
    Error::manifest(message).hint("build `body.wasm` again: it may be damaged or cut short")
}

pub(super) struct Compiler {
    pub(super) command: Option<Vec<OsString>>,
    pub(super) layout: Layout,
}

impl Compiler {
    /// Without a command this compiles on a thread, which past the budget is only abandoned.
    pub(super) async fn compile(&self, wasm: Arc<[u8]>, budget: Duration) -> Result<Vec<u8>> {
        let work = async {
            match self.command.as_deref() {
                Some([program, arguments @ ..]) => self.in_child(program, arguments, &wasm).await,
                _ => {
                    let layout = self.layout;
                    let thread = tokio::task::spawn_blocking(move || precompile(layout, &wasm));
                    thread.await.host_context(|| "the compiler failed")?
                }
            }
        };
        tokio::select! {
            code = work => code,
            () = Alarm::after(budget) => Err(Error::manifest(
                format!("compiling the component takes more than {} s", budget.as_secs_f64()),
            )
            .hint("build it in release mode, with fewer dependencies")),
        }
    }

    async fn in_child(
        &self,
        program: &OsString,
        arguments: &[OsString],
        wasm: &[u8],
    ) -> Result<Vec<u8>> {
        let mut command = Command::new(program);
        command
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        match self.layout {
            Layout::Compact => command.env(COMPACT, "1"),
            Layout::Sparse => command.env_remove(COMPACT),
        };
        let cannot_run = || format!("cannot run the compiler `{}`", program.display());
        let mut child = command.spawn().host_context(cannot_run)?;
        let input = child.stdin.take();
        let feed = async {
            if let Some(mut input) = input {
                // A child that stops reading explains itself in its exit status.
                let _ = input.write_all(wasm).await;
            }
        };
        let ((), output) = tokio::join!(feed, child.wait_with_output());
        let output = output.host_context(cannot_run)?;
        let complaint = String::from_utf8_lossy(&output.stderr).trim().to_owned();
        match output.status.code() {
            Some(0) => Ok(output.stdout),
            Some(code) if code == i32::from(INVALID) => Err(invalid(complaint)),
            _ => Err(Error::host(format!("the compiler failed ({}): {complaint}", output.status))),
        }
    }
}
