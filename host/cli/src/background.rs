//! Keeps code that waits for a person alive after its command has returned.
//!
//! With nobody at the terminal, a command ends at once with `approval_required`. Waiting code cannot
//! be stored, so a command that may come to that runs in a child process, which can stay behind.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::process::Stdio;
use std::{env, fs};

use neuron_core::Context;
use neuron_host::{Host, HostOptions, Outcome, Result, Stop};
use rustix::process::{Pid, Signal, getppid, kill_process};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};

use crate::session::Session;
use crate::{logging, prompt};

/// Tells the child the id of the process that relays for it.
const RELAY_VARIABLE: &str = "NEURON_RELAY";

/// Runs the command in a child process if its code may have to wait, and gives its exit status.
pub fn delegate(session: &Session, arguments: &[OsString]) -> Result<Option<u8>> {
    let Ok(options) = session.host_options() else { return Ok(None) };
    // Searching the policy's text is enough, since a needless child costs only time.
    if !policy_text(session, &options)?.contains("mcp_servers") {
        return Ok(None);
    }
    // Turn on warnings, since the log is what says why an MCP server failed.
    logging::start("warn");
    let own_command = options.compiler.as_deref().and_then(|words| words.split_last());
    let Some((_, [program, prefix @ ..])) = own_command else { return Ok(None) };
    if prompt::is_attended() || relay().is_some() {
        return Ok(None);
    }
    let mut command = Command::new(program);
    command.args(prefix).args(&arguments[1..]).env(RELAY_VARIABLE, std::process::id().to_string());
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    session.wait(async { run(command).await.host_context(|| "cannot run the call") }).map(Some)
}

fn policy_text(session: &Session, options: &HostOptions) -> Result<String> {
    if options.store.is_some() {
        let in_database = session.operator()?;
        return session.wait(async { Ok(in_database.policy_text().await?.text) });
    }
    let bytes = fs::read(options.locations.workspace.join("policy.yaml")).unwrap_or_default();
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// After a command has printed its result: stays until the calls that wait in `host` have ended.
pub fn linger(session: &Session, host: &Host) {
    if !host.has_waiting_calls() {
        return;
    }
    if let Some(parent) = relay() {
        let _ = io::stdout().flush();
        let _ = kill_process(parent, Signal::USR1);
    }
    let _ = session.interruptible(async {
        tokio::select! {
            () = session.stop.requested() => host.close().await,
            () = host.waiting_calls_ended() => {}
        }
        Ok(())
    });
}

/// The parent, if it relays for this process.
fn relay() -> Option<Pid> {
    let id: i32 = env::var(RELAY_VARIABLE).ok()?.parse().ok()?;
    getppid().filter(|parent| parent.as_raw_nonzero().get() == id)
}

/// Relays the child's output and this process's signals, until the child ends or stays behind.
async fn run(mut command: Command) -> io::Result<u8> {
    let mut stays = signal(SignalKind::user_defined1())?;
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut child = command.spawn()?;
    let (stdout, stderr, done) = (child.stdout.take(), child.stderr.take(), Stop::default());
    let status = async {
        let status = loop {
            let signal = tokio::select! {
                biased;
                _ = stays.recv() => break Ok(Outcome::ApprovalRequired.exit_code()),
                status = child.wait() => break status.map(|it| it.code().map_or(1, |code| code as u8)),
                _ = interrupt.recv() => Signal::INT,
                _ = terminate.recv() => Signal::TERM,
            };
            if let Some(child) = child.id().and_then(|id| Pid::from_raw(id as i32)) {
                let _ = kill_process(child, signal);
            }
        };
        done.request();
        status
    };
    tokio::join!(status, copy(stdout, io::stdout(), &done), copy(stderr, io::stderr(), &done)).0
}

/// Copies until the pipe closes, or is empty once the child is `done`.
async fn copy(from: Option<impl AsyncRead + AsFd + Unpin>, mut to: impl Write, done: &Stop) {
    let Some(mut from) = from else { return };
    let mut piece = vec![0; 64 << 10];
    loop {
        let read = tokio::select! {
            read = from.read(&mut piece) => read.ok(),
            () = done.requested() => rustix::io::read(&from, &mut piece[..]).ok(),
        };
        let Some(length @ 1..) = read else { return };
        if to.write_all(&piece[..length]).and_then(|()| to.flush()).is_err() {
            return;
        }
    }
}
