//! Making the interpreters ready ahead of need.

use neuron_core::Result;

use super::Caller;

/// What [`Caller::prepare`] makes ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prepare {
    /// The Python interpreter with the standard library.
    Python,
    /// That, and the interpreter with numpy, pandas and the rest, which is a large download.
    DataStack,
    /// The engine for JavaScript and TypeScript.
    JavaScript,
}

impl Caller {
    /// Anyone, since any call may cause the same: fetches and compiles what is not in the cache.
    ///
    /// [`HostOptions::progress`](crate::HostOptions::progress) hears of each slow step. The work
    /// goes on if this future is dropped.
    pub async fn prepare(&self, what: Prepare) -> Result<()> {
        self.host.0.programs.prepare(what).await
    }

    /// Anyone: starts [`Caller::prepare`] and returns at once. A call that needs what could not be
    /// prepared tries again, and reports why.
    pub fn prepare_in_background(&self, what: Prepare) {
        let host = self.host.clone();
        tokio::spawn(async move {
            if let Err(error) = host.0.programs.prepare(what).await {
                tracing::warn!("{error:#}");
            }
        });
    }

    /// Anyone: whether this host is in a slow step of building an interpreter or a snapshot.
    pub fn is_preparing(&self) -> bool {
        self.host.0.programs.interpreters.is_preparing()
    }
}
