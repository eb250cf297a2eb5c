//! Following private data into a call and out of it.
//!
//! A call counts as reading all that its capabilities reach. That covers names in a listing, error
//! texts and timing, which no record of the bytes that were read could.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use neuron_core::{Digest, Effect, Error, ErrorClass, Result, Source, Sources};
use neuron_policy::{Call, Policy, Stage};
use neuron_postgres::nodes::shared_code;
use neuron_registry::Neuron;
use neuron_sandbox::StreamedBody;
use neuron_store::{Holder, HolderKind, Mark};

use super::{BoundCall, CallTree, Target};
use crate::Host;
use crate::kept::KeptStep;
use crate::request::Request;

/// A change to more paths than this marks their folders instead.
const MAX_MARKED_PATHS: usize = 2048;

/// What the policy is told about the private data that a root call could send.
pub(crate) struct Exposure {
    pub sources: Sources,
    /// The reachable neurons whose install a person approved.
    pub reviewed: Vec<Digest>,
    root: Weak<BoundCall>,
}

impl BoundCall {
    /// Finds the private data that this root call could send, for the policy to ask about.
    pub async fn find_exposure(self: &Arc<Self>, in_variables: Sources) -> Result<()> {
        if !self.reach().any(|party| party.reached().can_send()) {
            return Ok(());
        }
        let neurons = self.reach().filter_map(Target::as_neuron);
        let reviewed = neurons.filter(|it| it.was_approved()).map(|it| it.digest()).collect();
        let (mut sources, root) = (self.sources_at_start().await?, Arc::downgrade(self));
        sources.extend(in_variables.iter().cloned());
        self.tree.exposure.get_or_init(|| Exposure { sources, reviewed, root });
        Ok(())
    }

    /// Before the run: marks the session, and any kept variables, with all the private data that the call can read.
    /// However the call ends, nothing that it saw can leave before the mark is on the disk.
    pub async fn mark_private_reads(
        &self,
        policy: &Policy,
        step: Option<&mut KeptStep>,
    ) -> Result<()> {
        if let Some(step) = step {
            self.mark_session(step.sources()).await?;
            step.mark(&self.sources_at_start().await?);
        }
        self.mark_session(self.own_sources(policy)).await?;
        // Admitting the call has just refreshed `has_seen_marks`.
        let governance = &self.tree.request.host.0.governance;
        match governance.has_seen_marks() {
            true => self.mark_session(governance.known_sources_in(self.stores()).await?).await,
            false => Ok(()),
        }
    }

    /// After the run: marks the session with what the call can read of marked files and kv, since
    /// other calls may have marked those meanwhile.
    pub async fn mark_stored_reads(&self) -> Result<()> {
        let governance = &self.tree.request.host.0.governance;
        self.mark_session(governance.sources_in(self.changing_stores()).await?).await
    }

    /// As `mark_stored_reads`, without asking the database. Call it only after writing the call's
    /// journal row, which tells this node of any new mark.
    pub async fn mark_stored_reads_after_row(&self) -> Result<()> {
        let governance = &self.tree.request.host.0.governance;
        self.mark_session(governance.known_sources_in(self.changing_stores()).await?).await
    }

    /// The call's stores, or none if it reads no files or kv. Only those can gain a mark during the
    /// run, since code is marked before it is installed.
    fn changing_stores(&self) -> Vec<Holder> {
        let mut needs = self.reach().flat_map(|party| &party.needs);
        match needs.any(|need| matches!(need.effect, Effect::FsRead(_) | Effect::Kv)) {
            true => self.stores(),
            false => Vec::new(),
        }
    }

    /// Before a commit: marks the paths that it changes, and the kv that it may change.
    ///
    /// The session's own marks count too, since its agent can put what it has read into an input.
    pub async fn mark_changes(&self, paths: Vec<PathBuf>) -> Result<()> {
        let sources = self.all_sources().await?;
        if sources.is_empty() {
            return Ok(());
        }
        let holders = files(paths).chain(self.kv_stores()).collect();
        self.tree.request.host.mark_all(holders, &sources).await
    }

    /// Before a nested call: the private sources to ask about now. Only a tool of another MCP
    /// server has any, since the sources for a registered tool were asked about before the run.
    pub async fn sources_at_use(&self) -> Result<Vec<Source>> {
        let target = self.target.reached();
        if target.is_server_tool() {
            let known = self.tree.exposure.get().map_or(&[][..], |it| &it.sources[..]);
            return Ok([known, &self.tree.new_sources().await?].concat());
        }
        if target.is_outward_tool() {
            self.tree.check_new_marks().await?;
        }
        Ok(Vec::new())
    }

    /// All the private data that the call can see, in its input or by reading.
    async fn all_sources(&self) -> Result<Sources> {
        let governance = &self.tree.request.host.0.governance;
        self.with_own_sources(governance.sources_in(self.holders()).await?).await
    }

    /// As `all_sources`, but from the marks that this node already knows. That is enough at the
    /// start of a call, because admitting the call detects any newer mark.
    async fn sources_at_start(&self) -> Result<Sources> {
        let governance = &self.tree.request.host.0.governance;
        self.with_own_sources(governance.known_sources_in(self.holders()).await?).await
    }

    fn holders(&self) -> Vec<Holder> {
        let request = &self.tree.request;
        [self.stores(), request.session.memories(request.sender())].concat()
    }

    async fn with_own_sources(&self, mut sources: Sources) -> Result<Sources> {
        let in_force = self.tree.request.host.0.governance.in_force().await?;
        sources.extend(self.own_sources(&in_force.policy).iter().cloned());
        Ok(sources)
    }

    fn own_sources(&self, policy: &Policy) -> Sources {
        let effects = self.reach().flat_map(|party| policy.private_sources(&party.reached()));
        effects.map(Source::from).collect()
    }

    async fn mark_session(&self, sources: Sources) -> Result<()> {
        if sources.is_empty() {
            return Ok(());
        }
        let noting_allow = |Source { effect, was_allowed }| Source {
            was_allowed: was_allowed || self.tree.allow.iter().any(|entry| entry.covers(&effect)),
            effect,
        };
        let (sources, request) = (sources.iter().cloned().map(noting_allow), &self.tree.request);
        request.session.remember(&request.host, request.sender(), sources.collect()).await
    }

    /// The files and kv that the call can read, and the code in it that no person has seen.
    fn stores(&self) -> Vec<Holder> {
        let needs = self.reach().flat_map(|party| &party.needs);
        let files = needs.filter_map(|need| match &need.effect {
            Effect::FsRead(path) => Some(Holder::file(path)),
            _ => None,
        });
        let host = &self.tree.request.host;
        let neurons = self.reach().filter_map(Target::as_neuron);
        let code = neurons.filter_map(|neuron| host.unseen_code(neuron));
        files.chain(self.kv_stores()).chain(code).collect()
    }

    fn kv_stores(&self) -> impl Iterator<Item = Holder> {
        let has_kv = |party: &&Target| party.needs.iter().any(|need| need.effect == Effect::Kv);
        let neurons = self.reach().filter(has_kv).filter_map(Target::as_neuron);
        neurons.map(|neuron| kv_of(neuron, self.tree.request.sender()))
    }

    fn reach(&self) -> impl Iterator<Item = &Target> {
        [&self.target].into_iter().chain(self.tree.callees())
    }
}

impl CallTree {
    /// Before each request or outward tool use: refuses it if the call can read a file or kv that
    /// was marked after the call was decided, and nothing allows that pair.
    pub async fn check_new_marks(&self) -> Result<()> {
        let sources = self.new_sources().await?;
        let Some(root) = self.sending_root()?.filter(|_| !sources.is_empty()) else {
            return Ok(());
        };
        let callees = root.callees();
        let question = Call { sources: &sources, ..root.question(Stage::Run, &callees) };
        let decision = self.request.host.0.governance.decide_again(&question).await?;
        decision.error().map_or(Ok(()), Err)?;
        if !decision.asks.iter().any(|effect| matches!(effect, Effect::Flow(_))) {
            return Ok(());
        }
        let message = "another call has put private data where this call can read it";
        Err(Error::new(ErrorClass::Approval, message).hint("make the call again, and it will ask"))
    }

    /// The same body, which is cut off as soon as [`CallTree::check_new_marks`] refuses a piece.
    pub fn checked_body(self: &Arc<Self>, mut body: StreamedBody) -> StreamedBody {
        if matches!(self.sending_root(), Ok(Some(root)) if root.stores().is_empty()) {
            return body;
        }
        let (checked, pieces) = tokio::sync::mpsc::channel(1);
        let (tree, mut unchecked) = (self.clone(), std::mem::replace(&mut body.pieces, pieces));
        tokio::spawn(async move {
            while let Some(piece) = unchecked.recv().await {
                if tree.check_new_marks().await.is_err() || checked.send(piece).await.is_err() {
                    break;
                }
            }
        });
        body
    }

    /// The sources that the files and kv within the call's reach have gained since it was decided.
    async fn new_sources(&self) -> Result<Vec<Source>> {
        let Some((root, exposure)) = self.sending_root()?.zip(self.exposure.get()) else {
            return Ok(Vec::new());
        };
        let marked = self.request.host.0.governance.sources_in(root.stores()).await?;
        let is_new =
            |new: &&Source| !exposure.sources.iter().any(|known| known.effect.covers(&new.effect));
        Ok(marked.iter().filter(is_new).cloned().collect())
    }

    /// The root call, if it can send anything.
    fn sending_root(&self) -> Result<Option<Arc<BoundCall>>> {
        let root = self.exposure.get().map(|exposure| exposure.root.upgrade());
        root.map(|root| root.ok_or_else(|| Error::host("the call has ended"))).transpose()
    }
}

impl Request {
    /// The sources of the private data that this request's session has read.
    pub async fn session_sources(&self) -> Result<Sources> {
        self.host.0.governance.sources_in(self.session.memories(self.sender())).await
    }

    /// Marks a neuron's code before an install that nobody is asked about. The agent may have put
    /// private data into the source, which every sender can run and read.
    pub async fn mark_code(&self, name: &str) -> Result<()> {
        self.host.mark_all(vec![self.host.code_of(name)], &self.session_sources().await?).await
    }
}

impl Host {
    /// The holder to mark for this neuron's code, unless a person approved it or it is a script.
    pub(crate) fn unseen_code(&self, neuron: &Neuron) -> Option<Holder> {
        let is_unseen = !neuron.was_approved() && !neuron.manifest().is_script();
        is_unseen.then(|| self.code_of(neuron.name()))
    }

    /// Marks the paths that an undo restores. An undo may move a folder back, together with marked
    /// files that were put in it since.
    pub(crate) async fn mark_restored(&self, paths: Vec<PathBuf>) -> Result<()> {
        let holders = Vec::from_iter(files(paths));
        let sources = self.0.governance.sources_in(holders.clone()).await?;
        self.mark_all(holders, &sources).await
    }

    fn code_of(&self, name: &str) -> Holder {
        self.holder_at(&self.0.workspace.neurons().join(name))
    }

    /// The holder that carries a path's marks. A neuron's code is the same holder on every node.
    pub(crate) fn holder_at(&self, path: &Path) -> Holder {
        let shared = self.0.cluster.as_ref().and_then(|_| shared_code(&self.0.workspace, path));
        shared.unwrap_or_else(|| Holder::file(path))
    }

    async fn mark_all(&self, holders: Vec<Holder>, sources: &Sources) -> Result<()> {
        if sources.is_empty() {
            return Ok(());
        }
        let mark = |holder| Mark { holder, sources: sources.clone(), expires_at: None };
        self.0.governance.mark(holders.into_iter().map(mark).collect()).await
    }
}

/// Scripts share one store, in which each has its own keys.
fn kv_of(neuron: &Neuron, sender: &str) -> Holder {
    let name = match neuron.manifest().is_script() {
        true => format!("{}/{}", neuron.storage(), neuron.digest()),
        false => neuron.storage().to_owned(),
    };
    Holder::new(HolderKind::Kv, sender, &name)
}

/// The same paths, or as few levels of folders above them as keeps the list short.
fn files(paths: Vec<PathBuf>) -> impl Iterator<Item = Holder> {
    let mut paths = BTreeSet::from_iter(paths);
    while paths.len() > MAX_MARKED_PATHS {
        let depth = |path: &Path| path.components().count();
        let deepest = paths.iter().map(|path| depth(path)).max().unwrap_or_default();
        let lift = |mut path: PathBuf| {
            if depth(&path) == deepest {
                path.pop();
            }
            path
        };
        paths = paths.into_iter().map(lift).collect();
    }
    paths.into_iter().map(|path| Holder::file(&path))
}
