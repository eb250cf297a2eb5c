//! What the hosts of one process share: a Tokio runtime, and the knowledge of a fork.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use neuron_core::Context;
use neuron_host::{Error, Result};
use pyo3::prelude::*;
use tokio::runtime::{Builder, Handle, Runtime};

static RUNTIME: OnceLock<Result<Runtime>> = OnceLock::new();
static INHERITED: AtomicBool = AtomicBool::new(false);

/// The runtime, started on first use. None of its threads ever takes the GIL.
pub fn handle() -> Result<&'static Handle> {
    if is_inherited() {
        return Err(Error::host("this process was forked from one that had opened a host").hint(
            "start it with `multiprocessing.get_context(\"spawn\")`, or open hosts only after the fork",
        ));
    }
    let start = || {
        let runtime = Builder::new_multi_thread().thread_name("neuron-host").enable_all().build();
        runtime.host_context(|| "cannot start the host's threads")
    };
    RUNTIME.get_or_init(start).as_ref().map(Runtime::handle).map_err(Error::clone)
}

/// Whether this is the child of a process that had opened a host.
///
/// Such a child can neither use nor drop any of it, nor open a host of its own: SQLite believes
/// that it still holds the parent's file locks, and new ids would repeat the parent's.
pub fn is_inherited() -> bool {
    INHERITED.load(Ordering::Relaxed)
}

/// To be called in the child of every fork.
#[pyfunction]
pub fn note_fork() {
    INHERITED.store(RUNTIME.get().is_some(), Ordering::Relaxed);
}
