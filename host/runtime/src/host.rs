//! `Host`: the parts of a running host, wired together.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use neuron_core::{Clock, Context, ForbiddenPaths, Key, Outcome, Result};
use neuron_files::{Anchors, Ledger};
use neuron_governance::{Governance, Setup};
use neuron_insight::Insight;
use neuron_mcp_client::Servers;
use neuron_net::{Client, Secrets};
use neuron_registry::{Neuron, Registry};
use neuron_store::recordings::RecordingStore;
use neuron_store::{FailureStore, KvStore, Store};
use neuron_workspace::Workspace;
use parking_lot::RwLock;

use crate::call::{BoundCall, Root};
use crate::caller::Identity;
use crate::capacity::{Capacity, Share};
use crate::kept::KeptSessions;
use crate::nodes::Cluster;
use crate::pipeline::{ParkedChange, WaitingCalls, settle_abandoned};
use crate::programs::Programs;
use crate::reply::LongResults;
use crate::storage::Storage;
use crate::{CallObserver, HostOptions, Tool};

/// The neurons, policy and state of one workspace. Clones share everything.
///
/// Every action is taken by a [`Caller`](crate::Caller). [`Host::invoke`] and similar methods are
/// shorthand for the operator's. Async methods need a Tokio runtime with timers and I/O.
#[derive(Clone)]
pub struct Host(pub(crate) Arc<Parts>);

pub(crate) struct Parts {
    pub storage: Storage,
    /// None on the embedded store.
    pub cluster: Option<Arc<Cluster>>,
    pub workspace: Arc<Workspace>,
    pub registry: Arc<Registry>,
    pub governance: Governance,
    pub capacity: Capacity,
    pub waiting_calls: WaitingCalls,
    pub programs: Programs,
    pub ledger: Ledger,
    pub kv: Arc<dyn KvStore>,
    pub recordings: Box<dyn RecordingStore>,
    pub secrets: Arc<Secrets>,
    pub http: Client,
    pub servers: Servers,
    pub tools: RwLock<HashMap<String, Arc<Tool>>>,
    pub observers: RwLock<Vec<Weak<dyn CallObserver>>>,
    /// Relative paths start at `files/`.
    pub anchors: Anchors,
    pub input_key: Key,
    pub long_results: LongResults,
    pub clock: Clock,
    pub max_birth_time: Duration,
    pub record_calls: bool,
    pub kept: Arc<KeptSessions>,
    pub failures: Arc<dyn FailureStore>,
    /// The identity behind [`Host::invoke`] and the other shorthand methods.
    pub library_operator: Arc<Identity>,
}

impl Host {
    /// Opens a workspace, creating it and the keys on first use, and finishes any commit that a
    /// crash interrupted.
    pub fn open(options: HostOptions) -> Result<Self> {
        let storage = Storage::open(&options)?;
        let (workspace, clock) = (storage.workspace.clone(), storage.clock.clone());
        let registry = Arc::new(storage.registry()?);
        let anchors = Anchors::new(workspace.home(), workspace.files(), workspace.files());
        let (kv, ledger) = storage.kv_and_ledger()?;
        if let Err(error) = ledger.recover() {
            // A failed recovery blocks only the commits that depend on it, so the host still opens.
            tracing::warn!("{error:#}");
        }
        let secrets = Arc::new(Secrets::in_store(storage.secrets(), workspace.secrets_key()?));
        let store = storage.state()?;
        Ok(Self(Arc::new(Parts {
            governance: governance(&storage, &registry, &anchors, store.clone())?,
            failures: store,
            kept: KeptSessions::new(clock.clone(), Capacity::kept_memory(&options)),
            record_calls: options.record_calls,
            max_birth_time: options.max_birth_time,
            capacity: Capacity::new(&options),
            programs: Programs::new(workspace.cache(), options),
            http: Client::new(secrets.clone()),
            servers: Servers::new(secrets.clone(), workspace.state().join("mcp-servers")),
            library_operator: Identity::operator("library"),
            waiting_calls: WaitingCalls::default(),
            tools: RwLock::default(),
            observers: RwLock::default(),
            input_key: workspace.input_key()?,
            long_results: LongResults::default(),
            recordings: storage.recordings(),
            cluster: Cluster::of(&storage)?,
            storage,
            workspace,
            registry,
            ledger,
            kv,
            secrets,
            anchors,
            clock,
        })))
    }

    /// Its directories, keys and audit log.
    pub fn workspace(&self) -> &Workspace {
        &self.0.workspace
    }

    /// The installed neurons, with no check of authority. Its methods may wait on the disk: from
    /// async code, call them inside [`Host::blocking`].
    pub fn registry(&self) -> &Registry {
        &self.0.registry
    }

    /// The policy and its state, with no check of authority.
    pub fn governance(&self) -> &Governance {
        &self.0.governance
    }

    /// The secrets that it attaches to requests, with no check of authority.
    pub fn secrets(&self) -> &Secrets {
        &self.0.secrets
    }

    /// The time, as its journals tell it.
    pub fn clock(&self) -> &Clock {
        &self.0.clock
    }

    /// Keeps neurons away from a port on which this host listens.
    pub fn reserve_port(&self, port: u16) {
        self.0.http.reserve_port(port);
    }

    /// Runs `work` on a thread that may wait. Once started, it finishes even if the future is dropped.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (host, span) = (self.clone(), tracing::Span::current());
        tokio::task::spawn_blocking(move || span.in_scope(|| work(&host)))
            .await
            .host_context(|| "a background task failed")?
    }

    /// As [`Host::blocking`], within `sender`'s share of the threads.
    pub(crate) async fn blocking_for<T: Send + 'static>(
        &self,
        sender: &str,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.blocking_with(self.0.capacity.blocking_thread(sender).await?, work).await
    }

    /// As [`Host::blocking`], within `sender`'s share of the memory for parsing large inputs.
    pub(crate) async fn parsing_for<T: Send + 'static>(
        &self,
        sender: &str,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.blocking_with(self.0.capacity.parser(sender).await?, |_| work()).await
    }

    /// The share is held until the work ends, even if nobody waits for it any more.
    async fn blocking_with<T: Send + 'static>(
        &self,
        share: Share,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.blocking(move |host| {
            let _share = share;
            work(host)
        })
        .await
    }

    /// The periodic work of a long-running host: it finishes what other processes left half done,
    /// and drops the staged changes of proposals that can no longer be approved.
    pub async fn upkeep(&self) {
        let recovered = self.blocking(|host| {
            host.0.registry.recover();
            host.0.ledger.recover()
        });
        if let Err(error) = recovered.await {
            tracing::warn!("{error:#}");
        }
        if let Ok(in_force) = self.0.governance.in_force().await {
            self.0.servers.follow(&in_force.policy);
        }
        settle_abandoned(self).await;
        self.sweep().await;
        self.prune_nodes().await;
        let runs = self.blocking(crate::recent_runs::expire);
        if let Err(error) =
            runs.await.and(self.0.failures.expire_failures(self.0.clock.now()).await)
        {
            tracing::warn!("{error:#}");
        }
    }

    /// Drops the staged changes of proposals that expired, were superseded or were refused.
    pub(crate) async fn sweep(&self) {
        if let Err(error) = ParkedChange::drop_lapsed(self).await {
            tracing::warn!(%error, "cannot look for lapsed proposals");
        }
    }

    /// A verified, callable neuron.
    pub(crate) async fn neuron(&self, name: &str) -> Result<Arc<Neuron>> {
        if let Some(neuron) = self.0.registry.cached(name) {
            return Ok(neuron);
        }
        let name = name.to_owned();
        self.blocking(move |host| host.0.registry.get(&name)).await
    }

    /// Loads a call's neuron. A new process starts the engine and reads the policy meanwhile.
    pub(crate) async fn prepare_call(&self, root: &Root) -> Result<Arc<Neuron>> {
        if self.0.programs.has_engine() {
            return root.load(self).await;
        }
        // Ignore a failure here: the engine keeps it, and reports it to the first call that runs.
        let start = async { self.0.programs.engine().is_ok() };
        Box::pin(futures_util::future::join3(root.load(self), self.0.governance.preload(), start))
            .await
            .0
    }

    /// Lets a call wake a dormant neuron, or make a newborn one active.
    pub(crate) async fn note_call(&self, neuron: &Arc<Neuron>, outcome: Outcome) {
        if !neuron.changes_state(outcome) {
            return;
        }
        let neuron = neuron.clone();
        if let Err(error) =
            self.blocking(move |host| host.0.registry.note_call(&neuron, outcome)).await
        {
            tracing::error!(%error, "a call was journalled, but its neuron's state was not stored");
        }
    }

    pub(crate) async fn note_call_of(&self, call: &BoundCall, outcome: Outcome) {
        if let Some(neuron) = call.target.as_neuron() {
            self.note_call(neuron, outcome).await;
        }
    }

    pub(crate) fn insight(&self) -> Insight<'_> {
        Insight::new(&self.0.registry)
    }
}

fn governance(
    storage: &Storage,
    registry: &Arc<Registry>,
    anchors: &Anchors,
    store: Arc<dyn Store>,
) -> Result<Governance> {
    let Storage { workspace, clock, database, .. } = storage;
    let (known, registry, anchors) = (workspace.clone(), registry.clone(), anchors.clone());
    Ok(Governance::new(Setup {
        policy: storage.policy(store.clone())?,
        unused_policy_file: database.as_ref().map(|_| workspace.policy_file().to_owned()),
        home: workspace.home().to_owned(),
        store,
        key: workspace.input_key()?,
        clock: clock.clone(),
        time_zone: database.as_ref().map(|database| database.time_zone().clone()),
        own_paths: Box::new(move || own_paths(&known)),
        own_paths_source: workspace.host_paths_source(),
        resolve: Box::new(move |path| anchors.resolve_declared(path)),
        trust: Box::new(move |name, digest| Insight::new(&registry).trust(name, digest)),
    }))
}

/// The host's own paths, and the targets of credential folders that are links. A dotfile manager
/// may have made `~/.ssh` a link to a folder of another name.
fn own_paths(workspace: &Workspace) -> Result<Vec<PathBuf>> {
    let links = ForbiddenPaths::CREDENTIAL_FOLDERS
        .iter()
        .map(|name| workspace.home().join(name))
        .filter(|path| path.is_symlink());
    Ok(workspace
        .host_paths()?
        .iter()
        .cloned()
        .chain(links.filter_map(|link| link.canonicalize().ok()))
        .collect())
}
