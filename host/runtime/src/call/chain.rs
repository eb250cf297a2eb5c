//! What a root call shares with all its callees: who asks, and everything that they can reach.

use std::sync::{Arc, OnceLock};

use neuron_core::{Capability, Context, Error, Manifest, Result};
use neuron_files::{Anchors, Links};
use neuron_policy::{Kind, Need, Reached, Selector};
use neuron_registry::Neuron;
use neuron_registry::journal::Annotation;

use crate::built_in::BuiltIn;
use crate::{CallOptions, Host, Tool, contract};

/// Something that can be called.
#[derive(Clone)]
pub(crate) enum Target {
    Neuron(Arc<Neuron>),
    Tool(Arc<Tool>),
    BuiltIn(BuiltIn),
}

/// A target with its fixed capabilities, resolved once, so that what was decided is what runs.
#[derive(Clone)]
pub(crate) struct Pinned {
    pub target: Target,
    pub needs: Vec<Need>,
    /// Those that the paths of `needs` were named through.
    pub links: Links,
}

pub(crate) struct Chain {
    pub host: Host,
    /// Its `trace` is always set.
    pub options: CallOptions,
    pub annotation: Annotation,
    pub allow: Vec<Selector>,
    pub anchors: Anchors,
    /// See [`Call::struck_in`](neuron_policy::Call::struck_in).
    pub struck_in: OnceLock<String>,
    /// All that `may_call` leads to. One that cannot be had fails only when it is called.
    callees: Vec<(String, Result<Pinned>)>,
}

impl Pinned {
    pub fn neuron(host: &Host, neuron: Arc<Neuron>) -> Result<Self> {
        let mut links = Links::default();
        let needs = contract::fixed_needs(neuron.manifest(), &host.0.anchors, &mut links)?;
        Ok(Self { target: Target::Neuron(neuron), needs, links })
    }

    async fn named(host: &Host, name: &str) -> Result<Self> {
        match BuiltIn::named(name)
            .map(Target::BuiltIn)
            .or_else(|| host.tool(name).map(Target::Tool))
        {
            Some(target) => Ok(Self { target, needs: Vec::new(), links: Links::default() }),
            None => Self::neuron(host, host.neuron(name).await?),
        }
    }

    pub fn as_neuron(&self) -> Option<&Neuron> {
        match &self.target {
            Target::Neuron(neuron) => Some(neuron),
            Target::Tool(_) | Target::BuiltIn(_) => None,
        }
    }

    pub fn manifest(&self) -> Option<&Manifest> {
        self.as_neuron().map(|neuron| &**neuron.manifest())
    }

    pub fn reached(&self) -> Reached<'_> {
        let (name, kind) = match &self.target {
            Target::Neuron(neuron) => (neuron.name(), Kind::Neuron(neuron.digest())),
            Target::Tool(tool) => (tool.name.as_str(), Kind::Tool(&tool.traits)),
            Target::BuiltIn(built_in) => (built_in.name(), Kind::BuiltIn),
        };
        Reached { name, kind, needs: &self.needs }
    }
}

impl Chain {
    /// Pins all that `root` can reach.
    pub async fn resolve(
        host: &Host,
        neuron: &Arc<Neuron>,
        mut options: CallOptions,
    ) -> Result<Self> {
        let root: &Manifest = neuron.manifest();
        options.check()?;
        options.trace.get_or_insert_with(new_trace);
        let mut callees: Vec<(String, Result<Pinned>)> = Vec::new();
        let mut pending = root.may_call.clone();
        while let Some(name) = pending.pop() {
            if callees.iter().all(|(known, _)| *known != name) {
                // Its own name means this very version, installed or not.
                let pinned = if name == neuron.name() {
                    Pinned::neuron(host, neuron.clone())
                } else {
                    Box::pin(Pinned::named(host, &name)).await
                };
                pending.extend(
                    pinned
                        .iter()
                        .filter_map(Pinned::manifest)
                        .flat_map(|manifest| manifest.may_call.clone()),
                );
                callees.push((name, pinned));
            }
        }
        let manifests = callees.iter().filter_map(|(_, pinned)| pinned.as_ref().ok()?.manifest());
        let anchors = if !options.allow.is_empty() || manifests.chain([root]).any(uses_files) {
            let cwd = std::path::absolute(options.cwd.as_deref().unwrap_or(".".as_ref()));
            let cwd = options.cwd.insert(cwd.host_context(|| "cannot tell the current directory")?);
            host.0.anchors.with_cwd(cwd)
        } else {
            host.0.anchors.clone()
        };
        let selector = |text: &String| {
            Selector::parse(text, &|path| anchors.resolve_given(path))
                .map_err(|error| error.at("`allow`"))
        };
        let allow = options.allow.iter().map(selector).collect::<Result<_>>()?;
        let annotation = options.notes.annotation(&host.0.input_key)?;
        let struck_in = OnceLock::new();
        Ok(Self { host: host.clone(), options, annotation, allow, anchors, struck_in, callees })
    }

    pub fn trace(&self) -> &str {
        self.options.trace.as_deref().unwrap_or_default()
    }

    pub fn callee(&self, name: &str) -> Result<Pinned> {
        let found = self.callees.iter().find(|(known, _)| known == name);
        found.ok_or_else(|| Error::not_found(format!("there is no `{name}`")))?.1.clone()
    }

    pub fn callees(&self) -> impl Iterator<Item = &Pinned> {
        self.callees.iter().filter_map(|(_, pinned)| pinned.as_ref().ok())
    }
}

/// In the form of a W3C trace id.
pub(crate) fn new_trace() -> String {
    uuid::Uuid::new_v4().simple().encode_lower(&mut uuid::Uuid::encode_buffer()).to_owned()
}

fn uses_files(manifest: &Manifest) -> bool {
    manifest
        .capabilities
        .iter()
        .any(|capability| matches!(capability, Capability::FsRead(_) | Capability::FsWrite(_)))
}
