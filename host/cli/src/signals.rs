//! Signals: requests to stop, and one that must not stop anything.

use std::time::Duration;

use neuron_core::Context;
use neuron_host::Result;
use rustix::process::{Resource, Signal, getrlimit};
use tokio::signal::unix::{SignalKind, signal};

/// Listens from now on, and ends with the name of the first signal. Call it inside a runtime.
pub fn interrupted() -> Result<impl Future<Output = &'static str>> {
    let listen = |kind| signal(kind).host_context(|| "cannot listen for signals");
    let mut interrupt = listen(SignalKind::interrupt())?;
    let mut terminate = listen(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => "SIGINT",
            _ = terminate.recv() => "SIGTERM",
        }
    })
}

/// As [`interrupted`], but it ends with a later signal, which is not just the first one repeated
/// by a wrapper such as `timeout`.
pub fn insisted() -> Result<impl Future<Output = Result<&'static str>>> {
    let first = interrupted()?;
    Ok(async move {
        first.await;
        tokio::time::sleep(Duration::from_secs(1)).await;
        Ok(interrupted()?.await)
    })
}

/// Under `ulimit -f`, makes a write past the limit an error to report, not the end of the process.
pub fn survive_file_size_limit() {
    if getrlimit(Resource::Fsize).current.is_some()
        && let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_io().build()
    {
        // Tokio's handler stays for good, also without its listener and its runtime.
        runtime.block_on(async { drop(signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))) });
    }
}
