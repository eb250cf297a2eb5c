//! The value that holds a workspace's policy and the state that it is applied to.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use neuron_core::{Clock, Digest, Key, Result};
use neuron_policy::{Check, Facts, Spending, TrustScore};
use neuron_store::{
    Approvals, Audit, Budget, Decisions, HourlyCalls, IdempotencyKeys, Tokens, Windows,
};
use parking_lot::RwLock;

use crate::InForce;
use crate::cached::Cached;
use crate::policy_file::{Loader, Watch};
use crate::standing::Standing;
use crate::tokens::KnownTokens;

/// Lists the host's own files, in every workspace known to its key, as real paths.
pub type OwnPaths = Box<dyn Fn() -> Result<Vec<PathBuf>> + Send + Sync>;

/// Gives the real path of a spelling: `~` is the home, and a relative path starts at `files/`.
pub type Resolver = Box<dyn Fn(&str) -> Result<PathBuf> + Send + Sync>;

/// Gives the trust scores of one version of a neuron.
pub type TrustLookup = Box<dyn Fn(&str, Digest) -> Result<Vec<TrustScore>> + Send + Sync>;

/// All that [`Governance`] needs to know of its surroundings.
pub struct Setup {
    /// `policy.yaml`, which need not exist.
    pub policy_file: PathBuf,
    /// Where counters, approvals and tokens are kept.
    pub state_dir: PathBuf,
    /// The real path of the user's home.
    pub home: PathBuf,
    /// The workspace's audit log.
    pub audit: Arc<Audit>,
    /// Keys the hashes that stand for inputs.
    pub key: Key,
    /// Tells the time.
    pub clock: Clock,
    /// Says when midnight is; the system's by default.
    pub time_zone: Option<TimeZone>,
    /// The host's own part of the floor.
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
/// The methods named `try_*` never wait on SQLite, and suit an async worker. All others may.
pub struct Governance {
    pub(crate) setup: Setup,
    pub(crate) loader: Loader,
    pub(crate) checks: RwLock<Arc<[Arc<dyn Check>]>>,
    pub(crate) windows: Windows,
    pub(crate) hourly: HourlyCalls,
    pub(crate) budget: Budget,
    pub(crate) known_spending: Cached<Spending>,
    pub(crate) approvals: Approvals,
    pub(crate) standing: Cached<Standing>,
    pub(crate) decisions: Decisions,
    pub(crate) tokens: Tokens,
    pub(crate) known_tokens: Cached<KnownTokens>,
    pub(crate) idempotency: IdempotencyKeys,
}

/// What one decision sees of everything but the counters.
pub(crate) struct Snapshot {
    pub(crate) now: Timestamp,
    pub(crate) in_force: Arc<InForce>,
    pub(crate) standing: Arc<Standing>,
    spending: Spending,
    checks: Arc<[Arc<dyn Check>]>,
}

impl Governance {
    /// Touches nothing on disk: each file is opened when it is first needed.
    pub fn new(setup: Setup) -> Self {
        let state = |name| setup.state_dir.join(name);
        Self {
            loader: Loader::default(),
            checks: RwLock::default(),
            windows: Windows::new(state("rates.bin")),
            hourly: HourlyCalls::new(state("hourly.sqlite")),
            budget: Budget::new(state("budget.sqlite")),
            known_spending: Cached::default(),
            approvals: Approvals::new(state("approvals.sqlite")),
            standing: Cached::default(),
            decisions: Decisions::new(state("decisions.sqlite")),
            tokens: Tokens::new(state("tokens.sqlite")),
            known_tokens: Cached::default(),
            idempotency: IdempotencyKeys::new(state("idempotency.sqlite")),
            setup,
        }
    }

    /// Adds a check to the constitution, for this process.
    pub fn add_check(&self, check: Arc<dyn Check>) {
        let mut checks = self.checks.write();
        *checks = checks.iter().cloned().chain([check]).collect();
    }

    /// Reads ahead what a first decision needs. A failure is left for that decision to meet.
    pub fn preload(&self) {
        drop(self.snapshot());
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.setup.clock.now()
    }

    pub(crate) fn snapshot(&self) -> Result<Snapshot> {
        let (in_force, now) = (self.in_force()?, self.now());
        Ok(self.snapshot_of(now, in_force, self.standing()?, self.daily_spending(now)?))
    }

    /// None if anything must be loaded first.
    pub(crate) fn try_snapshot(&self, watch: Watch) -> Option<Snapshot> {
        let (in_force, now) = (self.loader.unchanged(&self.setup, watch)?, self.now());
        Some(self.snapshot_of(now, in_force, self.try_standing()?, self.try_daily_spending(now)?))
    }

    fn snapshot_of(
        &self,
        now: Timestamp,
        in_force: Arc<InForce>,
        standing: Arc<Standing>,
        spending: Spending,
    ) -> Snapshot {
        Snapshot { now, in_force, standing, spending, checks: self.checks.read().clone() }
    }

    /// The facts about `sender`, with no calls counted. The spending suits only a free call.
    pub(crate) fn facts<'a>(&'a self, snapshot: &'a Snapshot, sender: &str) -> Facts<'a> {
        Facts {
            checks: &snapshot.checks,
            spending: snapshot.spending,
            never: snapshot.standing.never_of(sender),
            consents: snapshot.standing.consents_of(sender),
            escalated: &snapshot.standing.escalated,
            ..Facts::new(snapshot.now, &snapshot.in_force.floor, &*self.setup.resolve)
        }
    }
}
