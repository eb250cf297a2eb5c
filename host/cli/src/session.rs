//! What every command starts from: a way to the host, a runtime, and the output.

use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use neuron_core::Context;
use neuron_host::{Error, ErrorClass, Host, HostOptions, Result, run_until};
use tokio::runtime;
use tokio::sync::oneshot;

use crate::output::Output;
use crate::{HostSetup, signals};

/// How long an interrupted command waits for the work that it leaves on other threads.
pub const GRACE: Duration = Duration::from_secs(10);

pub struct Session {
    workspace: Option<PathBuf>,
    setup: HostSetup,
    pub output: Output,
}

impl Session {
    pub fn new(workspace: Option<PathBuf>, setup: HostSetup, output: Output) -> Self {
        Self { workspace, setup, output }
    }

    /// The options of a host that serves many calls.
    pub fn host_options(&self) -> Result<HostOptions> {
        Ok(HostOptions {
            compiler: self.setup.compiler.clone(),
            shipped_python: self.setup.shipped_python.clone(),
            ..HostOptions::from_env(self.workspace.clone())?
        })
    }

    /// A host for one call at a time, which is much quicker to start.
    pub fn host(&self) -> Result<Host> {
        let progress = self.output.progress().clone();
        Host::open(HostOptions {
            max_calls: 1,
            progress: Arc::new(move |step| progress.announce(step)),
            ..self.host_options()?
        })
    }
}

/// Runs `work` on this thread. SIGINT or SIGTERM drops it, and the error is `cancelled`; but a
/// change that has begun is awaited until a second signal, and keeps its result.
pub fn interruptible<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .host_context(|| "cannot start a runtime")?;
    let mut grace = GRACE;
    let ended = runtime.block_on(async {
        let (interrupted, insisted) = (signals::interrupted()?, signals::insisted()?);
        let cause = tokio::select! {
            biased;
            ended = run_until(interrupted, work) => match ended {
                Ok(result) => return result,
                Err(signal) => format!("interrupted by {signal}"),
            },
            signal = insisted => {
                grace = Duration::ZERO;
                format!("interrupted again by {}, during a change that may yet stand", signal?)
            }
        };
        Err(Error::new(ErrorClass::Cancelled, cause)
            .hint("nothing is left half done; `neuron journal NAME` says how a call ended"))
    });
    runtime.shutdown_timeout(if ended.is_ok() { Duration::ZERO } else { grace });
    ended
}

/// Waits on a person or another program, on a thread that an interrupted command abandons.
pub async fn detached<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let (sender, receiver) = oneshot::channel();
    thread::Builder::new()
        .spawn(move || drop(sender.send(work())))
        .host_context(|| "cannot start a thread")?;
    receiver.await.host_context(|| "a background task failed")
}
