//! A server's process, which cannot outlive its connection or the host.

use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use neuron_core::{Error, Result, text};
use neuron_net::Redactor;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio_util::sync::CancellationToken;

/// All that a server gets of the host's environment.
const INHERITED: [&str; 10] =
    ["HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER"];
/// Leads the server's process group, and ends that group when its own input closes. The kernel
/// closes that input even if the host is killed.
const WATCHDOG: &str = "trap '' TERM; read line; sleep 0.5; kill -TERM 0; sleep 1; kill -KILL 0";
/// How much of the end of a server's standard error is kept, to log when it fails.
const STDERR_TAIL_BYTES: usize = 32 << 10;
/// How long a server that has exited is still read from, and one that was let go may take to exit.
const LAST_OUTPUT_WAIT: Duration = Duration::from_millis(200);
const EXIT_WAIT: Duration = Duration::from_secs(2);

/// What to start.
pub(crate) struct Launch<'a> {
    pub name: &'a str,
    pub command: &'a str,
    pub args: &'a [String],
    pub env: &'a [(String, String)],
    pub cwd: &'a Path,
    pub redactor: &'a Arc<Redactor>,
}

/// Dropping it ends the server and whatever that has started.
pub(crate) struct Process {
    _watchdog: Option<Child>,
    _let_go: tokio_util::sync::DropGuard,
}

impl Launch<'_> {
    /// `exited` is cancelled when the process has ended.
    pub fn start(&self, exited: CancellationToken) -> Result<(Process, ChildStdout, ChildStdin)> {
        // Without a shell, as in a minimal container, only the server itself is killed.
        let watchdog = command("/bin/sh")
            .args(["-c", WATCHDOG])
            .env("PATH", std::env::var_os("PATH").unwrap_or_default())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .ok();
        let group = watchdog.as_ref().and_then(Child::id);
        let inherited = INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        let mut child = command(self.command)
            .args(self.args)
            .envs(inherited)
            .envs(self.env.iter().map(|(name, value)| (name, value)))
            .current_dir(self.cwd)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(group.map_or(0, |id| id as i32))
            .kill_on_drop(group.is_none())
            .spawn()
            .map_err(|cause| Error::host(format!("cannot run `{}`: {cause}", self.command)))?;
        let pipes = child.stdout.take().zip(child.stdin.take());
        let (stdout, stdin) = pipes.ok_or_else(|| Error::host("the process has no pipes"))?;
        let let_go = CancellationToken::new();
        let (name, redactor) = (self.name.to_owned(), self.redactor.clone());
        tokio::spawn(supervise(name, child, redactor, let_go.clone(), exited));
        Ok((Process { _watchdog: watchdog, _let_go: let_go.drop_guard() }, stdout, stdin))
    }
}

fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().stdin(Stdio::piped());
    command
}

/// Drains the server's standard error, and tells the operator why it failed.
async fn supervise(
    name: String,
    mut child: Child,
    redactor: Arc<Redactor>,
    let_go: CancellationToken,
    exited: CancellationToken,
) {
    let _exited = exited.drop_guard();
    let (mut stderr, mut tail) = (child.stderr.take(), Vec::new());
    let status = tokio::select! {
        status = child.wait() => status,
        () = async { keep_tail(&mut stderr, &mut tail).await; std::future::pending().await } => return,
        () = async { let_go.cancelled().await; tokio::time::sleep(EXIT_WAIT).await } => return,
    };
    let _ = tokio::time::timeout(LAST_OUTPUT_WAIT, keep_tail(&mut stderr, &mut tail)).await;
    let Some(status) = status.ok().filter(|it| !it.success() && !let_go.is_cancelled()) else {
        return;
    };
    let printed = redactor.text(&String::from_utf8_lossy(&tail));
    let printed = &printed[printed.ceil_char_boundary(printed.len().saturating_sub(2000))..];
    let printed = text::visible_lines(printed.trim());
    tracing::warn!("the MCP server `{name}` ended with {status}\n{printed}");
}

async fn keep_tail(stream: &mut Option<impl AsyncRead + Unpin>, tail: &mut Vec<u8>) {
    let Some(stream) = stream else { return };
    let mut piece = vec![0; 8192];
    while let Ok(length @ 1..) = stream.read(&mut piece).await {
        tail.extend_from_slice(&piece[..length]);
        tail.drain(..tail.len().saturating_sub(STDERR_TAIL_BYTES));
    }
}
