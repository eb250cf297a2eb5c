//! The value that holds a workspace's policy and the state that it is applied to.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use neuron_core::{Clock, Context, Digest, Json, Key, Result};
use neuron_policy::{Check, Facts, TrustScore};
use neuron_store::{PolicyStore, Store};
use parking_lot::RwLock;

use crate::InForce;
use crate::budget::DailySpending;
use crate::policy_file::{Loader, Watch};
use crate::standing::{StandingCache, StandingIndex};

/// A larger input is judged and hashed on a blocking thread.
pub(crate) const LARGE_INPUT_BYTES: usize = 256 << 10;

/// Lists the host's own files, in every workspace known to its key, as real paths.
pub type OwnPaths = Box<dyn Fn() -> Result<Vec<PathBuf>> + Send + Sync>;

/// Gives the real path of a spelling: `~` is the home, and a relative path starts at `files/`.
pub type Resolver = Box<dyn Fn(&str) -> Result<PathBuf> + Send + Sync>;

/// Gives the trust scores of one version of a neuron. It may block.
pub type TrustLookup = Box<dyn Fn(&str, Digest) -> Result<Vec<TrustScore>> + Send + Sync>;

/// All that [`Governance`] needs to know of its surroundings.
pub struct Setup {
    /// Keeps the policy's text.
    pub policy: Arc<dyn PolicyStore>,
    /// Where `policy.yaml` would be, if `policy` is not that file. Nothing may be there.
    pub unused_policy_file: Option<PathBuf>,
    /// The real path of the user's home.
    pub home: PathBuf,
    /// The workspace's shared state.
    pub store: Arc<dyn Store>,
    /// Keys the hashes that stand for inputs.
    pub key: Key,
    /// Tells the time.
    pub clock: Clock,
    /// Says when midnight is; the system's by default.
    pub time_zone: Option<TimeZone>,
    /// The host's own files, which are always forbidden.
    pub own_paths: OwnPaths,
    /// A file or directory that changes whenever `own_paths` would answer differently.
    pub own_paths_source: PathBuf,
    /// Resolves the paths in the policy and in other tools' arguments.
    pub resolve: Resolver,
    /// Consulted only for an ask, and only if the policy has a `trust` threshold.
    pub trust: TrustLookup,
}

/// The policy applied to a workspace's state. Any number of processes may share one workspace.
///
/// Its async methods need a Tokio runtime with timers. None of them blocks a worker.
pub struct Governance {
    pub(crate) setup: Arc<Setup>,
    pub(crate) loader: Loader,
    pub(crate) standing: StandingCache,
    pub(crate) daily_spending: RwLock<Option<DailySpending>>,
    checks: RwLock<Arc<[Arc<dyn Check>]>>,
}

/// What one decision sees of everything but rates and money.
#[derive(Clone)]
pub(crate) struct Snapshot {
    pub(crate) now: Timestamp,
    pub(crate) in_force: Arc<InForce>,
    pub(crate) standing: Arc<StandingIndex>,
    checks: Arc<[Arc<dyn Check>]>,
    setup: Arc<Setup>,
}

impl Snapshot {
    /// The facts about `sender`, with no calls counted and no money spent.
    pub(crate) fn facts(&self, sender: &str) -> Facts<'_> {
        Facts {
            checks: &self.checks,
            never: self.standing.never_of(sender),
            consents: self.standing.consents_of(sender),
            escalated: &self.standing.escalated,
            ..Facts::new(self.now, &self.in_force.forbidden, &*self.setup.resolve)
        }
    }
}

impl Governance {
    /// Touches nothing on disk: each file is opened when it is first needed.
    pub fn new(setup: Setup) -> Self {
        Self {
            setup: Arc::new(setup),
            loader: Loader::default(),
            standing: StandingCache::default(),
            daily_spending: RwLock::default(),
            checks: RwLock::default(),
        }
    }

    /// Adds a check to the constitution, for this process.
    pub fn add_check(&self, check: Arc<dyn Check>) {
        let mut checks = self.checks.write();
        *checks = checks.iter().cloned().chain([check]).collect();
    }

    /// Reads ahead what a first decision needs. A failure is ignored, since that decision reports
    /// it.
    pub async fn preload(&self) {
        let _ = tokio::join!(self.store().prepare(), self.standing(), self.in_force());
    }

    pub(crate) fn store(&self) -> &dyn Store {
        &*self.setup.store
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.setup.clock.now()
    }

    pub(crate) async fn snapshot(&self, watch: Watch) -> Result<Snapshot> {
        let (in_force, standing) = (self.in_force_for(watch).await?, self.standing().await?);
        let (checks, setup) = (self.checks.read().clone(), self.setup.clone());
        Ok(Snapshot { now: self.now(), in_force, standing, checks, setup })
    }

    /// Runs what may wait for a disk or a lock.
    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Setup) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let setup = self.setup.clone();
        tokio::task::spawn_blocking(move || work(&setup)).await.host_context(|| "cannot decide")?
    }

    /// A keyed hash of the input's exact text.
    pub(crate) async fn hash_input(&self, input: &Json) -> Result<[u8; 32]> {
        let hash =
            |setup: &Setup, input: &Json| setup.key.mac("decided input", input.text().as_bytes());
        if input.text().len() <= LARGE_INPUT_BYTES {
            return Ok(hash(&self.setup, input));
        }
        let input = input.clone();
        self.blocking(move |setup| Ok(hash(setup, &input))).await
    }
}
