//! What every command starts from: the operator as a caller, a runtime, and the output.

use std::cell::{Cell, OnceCell};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use neuron_core::Context;
use neuron_host::{Caller, Error, ErrorClass, Host, HostOptions, Locations, Result, Stop};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;

use crate::output::Output;
use crate::{HostSetup, signals};

/// How the audit log names this interface.
pub const CHANNEL: &str = "terminal";
/// How long an interrupted command waits for the work that it leaves on other threads.
pub const GRACE: Duration = Duration::from_secs(10);

pub struct Session {
    workspace: Option<PathBuf>,
    store: Option<String>,
    setup: HostSetup,
    pub output: Output,
    /// Requested by SIGINT or SIGTERM during [`Session::interruptible`].
    pub stop: Stop,
    /// The host that the command opened last.
    pub host: Cell<Option<Host>>,
    runtime: OnceCell<Runtime>,
    /// How long the command waits for other threads when it ends.
    grace: Cell<Duration>,
}

impl Session {
    pub fn new(
        workspace: Option<PathBuf>,
        store: Option<String>,
        setup: HostSetup,
        output: Output,
    ) -> Self {
        let (stop, host, runtime, grace) = Default::default();
        Self { workspace, store, setup, output, stop, host, runtime, grace }
    }

    /// The options of a host that serves many calls.
    pub fn host_options(&self) -> Result<HostOptions> {
        self.options_in(Locations::from_env(self.workspace.clone())?)
    }

    /// The directories of a workspace that is to be created on purpose.
    pub fn new_locations(&self) -> Result<Locations> {
        Locations::for_init(self.workspace.clone())
    }

    /// The operator of a host for one call at a time, which is much quicker to start.
    pub fn operator(&self) -> Result<Caller> {
        match self.host.take() {
            Some(host) => Ok(self.operator_of(host)),
            None => self.operator_in(Locations::from_env(self.workspace.clone())?),
        }
    }

    /// As [`Self::operator`], in these directories.
    pub fn operator_in(&self, locations: Locations) -> Result<Caller> {
        Ok(self.operator_of(Host::open(self.options_for_one_call(locations)?)?))
    }

    /// As [`Self::operator`], for a command with a deadline, which a silent database must not outlast.
    pub async fn operator_in_time(&self) -> Result<Caller> {
        let options = self.options_for_one_call(Locations::from_env(self.workspace.clone())?)?;
        let host = match options.store {
            Some(_) => self.detached(|| Host::open(options)).await?,
            None => Host::open(options),
        };
        Ok(self.operator_of(host?))
    }

    fn options_for_one_call(&self, locations: Locations) -> Result<HostOptions> {
        let (progress, bar) = (self.output.progress().clone(), self.output.progress().clone());
        Ok(HostOptions {
            max_calls: 1,
            progress: Arc::new(move |step| progress.announce(step)),
            download_progress: Arc::new(move |done, total| bar.advance(done, total)),
            ..self.options_in(locations)?
        })
    }

    fn operator_of(&self, host: Host) -> Caller {
        self.host.set(Some(host.clone()));
        host.operator_of_commands(CHANNEL).stopped_by(self.stop.clone())
    }

    /// Runs short work on this thread. A signal ends the process, which is safe at any moment.
    pub fn wait<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        if self.runtime.get().is_none() {
            let runtime = Builder::new_current_thread().enable_all().build();
            drop(self.runtime.set(runtime.host_context(|| "cannot start a runtime")?));
        }
        self.runtime.get().expect("it was set above").block_on(work)
    }

    /// Runs `work` on this thread. SIGINT or SIGTERM stops it, and the error is `cancelled`; but a
    /// change that has begun is awaited until a second signal, and keeps its result.
    pub fn interruptible<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let cancelled = |cause: String| {
            Error::new(ErrorClass::Cancelled, cause)
                .hint("nothing is left half done; `neuron journal NAME` says how a call ended")
        };
        self.wait(async {
            let (interrupted, insisted) = (signals::interrupted()?, signals::insisted()?);
            let mut work = Box::pin(work);
            let signal = tokio::select! {
                biased;
                signal = interrupted => signal,
                ended = &mut work => return ended,
            };
            self.stop.request();
            tokio::select! {
                biased;
                ended = work => {
                    self.grace.set(GRACE);
                    if self.stop.took_effect() { Err(cancelled(format!("interrupted by {signal}"))) } else { ended }
                }
                again = insisted => {
                    Err(cancelled(format!("interrupted again by {}, during a change that may yet stand", again?)))
                }
            }
        })
    }

    /// Waits on a person or another program, on a thread that an interrupted command abandons.
    pub async fn detached<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        let (sender, receiver) = oneshot::channel();
        thread::Builder::new()
            .spawn(move || drop(sender.send(work())))
            .host_context(|| "cannot start a thread")?;
        self.stop.guard(async { receiver.await.host_context(|| "a background task failed") }).await
    }

    /// Whether a PostgreSQL store was named.
    pub fn has_store(&self) -> Result<bool> {
        Ok(HostOptions::choose_store(self.store.as_deref())?.is_some())
    }

    fn options_in(&self, locations: Locations) -> Result<HostOptions> {
        Ok(HostOptions {
            store: HostOptions::choose_store(self.store.as_deref())?,
            compiler: self.setup.compiler.clone(),
            shipped_python: self.setup.shipped_python.clone(),
            ..HostOptions::new(locations)
        })
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_timeout(self.grace.get());
        }
    }
}
