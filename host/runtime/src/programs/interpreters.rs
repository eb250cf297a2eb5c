//! The engine and the interpreters, each made ready on first need or ahead of it.

pub(super) mod data_stack;
mod javascript;

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use neuron_core::{Context, Error, ErrorClass, Result};
use neuron_sandbox::{Engine, EngineOptions, Interpreter};
use neuron_toolchain::python;
use parking_lot::Mutex;
use tokio::sync::{OnceCell, oneshot};

use crate::HostOptions;

const STILL_PREPARING: &str = "still preparing";

tokio::task_local! {
    static PREPARATION_TIMEOUT: Duration;
}

/// Runs `work`, in which a call waits at most `timeout` for an interpreter or a snapshot to be
/// made. Past that the call fails as `overloaded`, before it has run, and the making goes on.
pub async fn with_preparation_timeout<T>(timeout: Duration, work: impl Future<Output = T>) -> T {
    PREPARATION_TIMEOUT.scope(timeout, work).await
}

/// The timeout that this task runs [with](with_preparation_timeout), if any.
pub(crate) fn preparation_timeout() -> Option<Duration> {
    PREPARATION_TIMEOUT.try_with(|timeout| *timeout).ok()
}

/// Whether a call gave up because of that timeout. An error has no field for this, so its words tell.
pub(crate) fn is_still_preparing(error: &Error) -> bool {
    error.class == ErrorClass::Overloaded && error.message.contains(STILL_PREPARING)
}

/// Runs `work` to its end in a task of its own, and waits for it as long as the caller allows.
pub(super) async fn detached<T: Send + 'static>(
    what: &str,
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    let task = tokio::spawn(work);
    let ended = match preparation_timeout() {
        None => task.await,
        Some(timeout) => tokio::time::timeout(timeout, task).await.map_err(|_| {
            Error::new(ErrorClass::Overloaded, format!("{STILL_PREPARING} {what}"))
                .hint("nothing ran; repeat this call in a few seconds")
        })?,
    };
    ended.host_context(|| format!("cannot prepare {what}"))?
}

pub(crate) struct Interpreters {
    cache_dir: PathBuf,
    options: HostOptions,
    engine: OnceLock<Result<Engine>>,
    python: OnceCell<Interpreter>,
    javascript: OnceCell<Interpreter>,
    /// The slow steps that are under way.
    steps: AtomicUsize,
}

/// A slow step, which lasts until this is dropped.
pub(super) struct Step<'a>(&'a AtomicUsize);

impl Drop for Step<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl Interpreters {
    pub fn new(cache_dir: &Path, options: HostOptions) -> Arc<Self> {
        Arc::new(Self {
            cache_dir: cache_dir.to_owned(),
            options,
            engine: OnceLock::new(),
            python: OnceCell::new(),
            javascript: OnceCell::new(),
            steps: AtomicUsize::new(0),
        })
    }

    pub fn has_engine(&self) -> bool {
        self.engine.get().is_some()
    }

    pub fn engine(&self) -> Result<&Engine> {
        let start = || {
            Engine::new(EngineOptions {
                compiler: self.options.compiler.clone(),
                // Calls that wait for a person give up their slots, but keep their instances.
                max_calls: self.options.max_calls.saturating_add(self.options.max_calls / 2),
                ..EngineOptions::new(&self.cache_dir)
            })
        };
        self.engine.get_or_init(start).as_ref().map_err(Error::clone)
    }

    pub fn is_preparing(&self) -> bool {
        self.steps.load(Relaxed) > 0
    }

    /// Tells the user of a slow step.
    pub(super) fn begin(&self, step: &str) -> Step<'_> {
        (self.options.progress)(step);
        self.steps.fetch_add(1, Relaxed);
        Step(&self.steps)
    }

    /// The small interpreter, which has the standard library.
    pub async fn python(self: &Arc<Self>) -> Result<Interpreter> {
        if let Some(ready) = self.python.get() {
            return Ok(ready.clone());
        }
        let this = self.clone();
        let load = async move { this.python.get_or_try_init(|| this.load_python()).await.cloned() };
        detached("the Python interpreter", load).await
    }

    async fn load_python(self: &Arc<Self>) -> Result<Interpreter> {
        let component = self
            .blocking(|this, progress| {
                python::component(&this.cache_dir, this.options.shipped_python.as_deref(), progress)
            })
            .await?;
        let engine = self.engine()?;
        let _step = (!engine.has_interpreter(&component))
            .then(|| self.begin("compiling the Python interpreter for this machine (once)"));
        engine.load_interpreter(&component, None).await
    }

    /// Runs `work` on a thread that may wait. Each step that it names lasts until the next.
    async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self, &dyn Fn(&str)) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let this = self.clone();
        let (sender, result) = oneshot::channel();
        let run = move || {
            let current = Mutex::new(None);
            let _ = sender.send(work(&this, &|step| *current.lock() = Some(this.begin(step))));
        };
        // Not one of Tokio's threads, for which a server that is stopping would wait.
        let cannot = || "cannot build an interpreter";
        std::thread::Builder::new().spawn(run).host_context(cannot)?;
        result.await.host_context(cannot)?
    }
}
