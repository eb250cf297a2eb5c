//! `Host`: the parts of a running host, wired together.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use neuron_core::{Clock, Context, ForbiddenPaths, Key, Result};
use neuron_files::{Anchors, Attachments, Ledger};
use neuron_governance::{Governance, InForce, Setup};
use neuron_net::{Client, Secrets};
use neuron_registry::{Neuron, Registry, Workspace};
use neuron_store::{Kv, KvTransaction};
use parking_lot::RwLock;

use crate::programs::Programs;
use crate::{CallObserver, HostOptions, Tool};

/// Installs and calls the neurons of one workspace. Clones share everything.
///
/// Its async methods need a Tokio runtime with timers and I/O. Its other methods, and those of
/// the parts that it hands out, may wait on the disk: from async code, use [`Host::blocking`].
#[derive(Clone)]
pub struct Host(pub(crate) Arc<Parts>);

pub(crate) struct Parts {
    pub workspace: Arc<Workspace>,
    pub registry: Arc<Registry>,
    pub governance: Governance,
    pub programs: Programs,
    pub ledger: Ledger,
    pub kv: Arc<Kv>,
    pub secrets: Arc<Secrets>,
    pub http: Client,
    pub tools: RwLock<HashMap<String, Arc<Tool>>>,
    pub observers: RwLock<Vec<Weak<dyn CallObserver>>>,
    /// Relative paths start at `files/`.
    pub anchors: Anchors,
    pub input_key: Key,
    pub clock: Clock,
    pub max_birth_time: Duration,
}

impl Host {
    /// Opens a workspace, creating it and the keys on first use, and finishes any commit that a
    /// crash interrupted.
    pub fn open(options: HostOptions) -> Result<Self> {
        let workspace = Workspace::open(options.locations.clone())?;
        let clock = options.clock.clone();
        let registry = Arc::new(Registry::new(workspace.clone(), clock.clone()));
        let anchors = Anchors::new(workspace.home(), workspace.files(), workspace.files());
        let kv = Arc::new(Kv::new(workspace.neurons()));
        let ledger = Ledger::new(workspace.state(), clock.clone(), Arc::new(KvWrites(kv.clone())));
        ledger.recover()?;
        let secrets =
            Arc::new(Secrets::new(workspace.state().join("secrets"), workspace.secrets_key()?));
        Ok(Self(Arc::new(Parts {
            governance: governance(&workspace, &registry, &anchors, &clock)?,
            max_birth_time: options.max_birth_time,
            programs: Programs::new(workspace.cache(), options),
            http: Client::new(secrets.clone()),
            tools: RwLock::default(),
            observers: RwLock::default(),
            input_key: workspace.input_key()?,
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

    /// The installed neurons: listing, states, rollback, journals and statistics.
    pub fn registry(&self) -> &Registry {
        &self.0.registry
    }

    /// The policy and its state: proposals, grants, budget and tokens.
    pub fn governance(&self) -> &Governance {
        &self.0.governance
    }

    /// The secrets that it attaches to requests.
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

    /// As [`Host::blocking`], for a change: [`run_until`](crate::run_until) waits for its result.
    pub async fn changing<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        crate::uninterrupted(self.blocking(work)).await
    }

    /// A verified, callable neuron.
    pub(crate) async fn neuron(&self, name: &str) -> Result<Arc<Neuron>> {
        if let Some(neuron) = self.registry().cached(name) {
            return Ok(neuron);
        }
        let name = name.to_owned();
        self.blocking(move |host| host.registry().get(&name)).await
    }

    /// As [`Host::neuron`], starting the engine meanwhile: a new process needs both for its call.
    pub(crate) async fn load_and_start(&self, name: &str) -> Result<Arc<Neuron>> {
        // The engine keeps its failure, and reports it to the call that gets as far as running.
        let start = async { self.0.programs.engine().is_ok() };
        futures_util::future::join(self.neuron(name), start).await.0
    }

    pub(crate) async fn in_force(&self) -> Result<Arc<InForce>> {
        match self.governance().try_in_force() {
            Some(in_force) => Ok(in_force),
            None => self.blocking(|host| host.governance().in_force()).await,
        }
    }
}

fn governance(
    workspace: &Arc<Workspace>,
    registry: &Arc<Registry>,
    anchors: &Anchors,
    clock: &Clock,
) -> Result<Governance> {
    let (known, registry, anchors) = (workspace.clone(), registry.clone(), anchors.clone());
    Ok(Governance::new(Setup {
        policy_file: workspace.policy_file().to_owned(),
        state_dir: workspace.state().to_owned(),
        home: workspace.home().to_owned(),
        audit: workspace.audit()?,
        key: workspace.input_key()?,
        clock: clock.clone(),
        time_zone: None,
        own_paths: Box::new(move || own_paths(&known)),
        own_paths_source: workspace.host_paths_signal(),
        resolve: Box::new(move |path| anchors.resolve_declared(path)),
        trust: Box::new(move |name, digest| {
            // A neuron that is not installed has earned nothing.
            let Ok(neuron) = registry.get(name) else { return Ok(Vec::new()) };
            Ok(registry
                .trust(&neuron)?
                .into_iter()
                .filter(|score| score.digest == digest)
                .collect())
        }),
    }))
}

/// A dotfile manager may have made `~/.ssh` a link to a folder of another name.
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

/// Lets kv writes ride in the ledger, so that they commit, recover and undo with the files.
struct KvWrites(Arc<Kv>);

impl Attachments for KvWrites {
    fn check(&self, data: &str) -> Result<String> {
        Ok(self.0.check(&KvTransaction::decode(data)?)?.encode())
    }

    fn apply(&self, data: &str) -> Result<()> {
        self.0.apply(&KvTransaction::decode(data)?)
    }

    fn is_atomic(&self, data: &str) -> bool {
        KvTransaction::decode(data).is_ok_and(|writes| writes.is_atomic())
    }
}
