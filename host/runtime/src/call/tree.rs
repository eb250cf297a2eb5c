//! What a root call shares with all its callees: who asks, and everything that they can reach.

use std::sync::{Arc, OnceLock};

use neuron_core::{Capability, Effect, Error, ErrorClass, Manifest, Result};
use neuron_files::{Anchors, Links};
use neuron_policy::{Kind, Need, Reached, Selector};
use neuron_registry::Neuron;
use neuron_registry::journal::Annotation;

use super::flow::Exposure;
use crate::built_in::BuiltIn;
use crate::request::Request;
use crate::{Host, Tool, contract};

/// Something that can be called.
#[derive(Clone)]
pub(crate) enum Callable {
    Neuron(Arc<Neuron>),
    Tool(Arc<Tool>),
    BuiltIn(BuiltIn),
}

/// One version of a callable, with its fixed capabilities. They are resolved once,
/// so that what was decided is what runs.
#[derive(Clone)]
pub(crate) struct Target {
    pub callable: Callable,
    pub needs: Vec<Need>,
    /// The symbolic links that the paths of `needs` go through.
    pub links: Links,
}

/// A root call and all the nested calls that it may make.
pub(crate) struct CallTree {
    pub request: Arc<Request>,
    pub root: Arc<Neuron>,
    pub annotation: Annotation,
    pub allow: Vec<Selector>,
    pub anchors: Anchors,
    /// See [`Call::struck_in`](neuron_policy::Call::struck_in).
    pub struck_in: OnceLock<String>,
    /// Set before the root call is decided, and only if it can send something.
    pub exposure: OnceLock<Exposure>,
    /// What the approval of its install covers, if the root call is its neuron's first.
    pub first_call: OnceLock<Vec<Effect>>,
    /// Every callee that `may_call` leads to. One that cannot be loaded fails only when it is
    /// called.
    callees: Vec<(String, Result<Target>)>,
}

impl Target {
    pub fn neuron(host: &Host, neuron: Arc<Neuron>) -> Result<Self> {
        let mut links = Links::default();
        let needs = contract::fixed_needs(neuron.manifest(), &host.0.anchors, &mut links)?;
        Ok(Self { callable: Callable::Neuron(neuron), needs, links })
    }

    async fn named(host: &Host, name: &str) -> Result<Self> {
        let tool = host.server_tool(name).await?.map(Arc::new).or_else(|| host.tool(name));
        match BuiltIn::named(name).map(Callable::BuiltIn).or(tool.map(Callable::Tool)) {
            Some(callable) => Ok(Self { callable, needs: Vec::new(), links: Links::default() }),
            None => Self::neuron(host, host.neuron(name).await?),
        }
    }

    pub fn as_neuron(&self) -> Option<&Arc<Neuron>> {
        match &self.callable {
            Callable::Neuron(neuron) => Some(neuron),
            Callable::Tool(_) | Callable::BuiltIn(_) => None,
        }
    }

    pub fn manifest(&self) -> Option<&Manifest> {
        self.as_neuron().map(|neuron| &**neuron.manifest())
    }

    pub fn reached(&self) -> Reached<'_> {
        let (name, kind) = match &self.callable {
            Callable::Neuron(neuron) => (neuron.name(), Kind::Neuron(neuron.digest())),
            Callable::Tool(tool) => (tool.name.as_str(), Kind::Tool(&tool.traits)),
            Callable::BuiltIn(built_in) => (built_in.name(), Kind::BuiltIn),
        };
        Reached { name, kind, needs: &self.needs }
    }
}

impl CallTree {
    /// Pins the root neuron and all that it can reach.
    pub async fn resolve(
        request: Arc<Request>,
        neuron: Arc<Neuron>,
    ) -> Result<(Arc<Self>, Target)> {
        let Request { host, options, .. } = &*request;
        let root: &Manifest = neuron.manifest();
        let callees = pin_callees(host, &neuron).await;
        let manifests = callees.iter().filter_map(|(_, target)| target.as_ref().ok()?.manifest());
        let uses_paths = !options.allow.is_empty() || manifests.chain([root]).any(uses_files);
        let anchors = match options.absolute_cwd() {
            Ok(cwd) => host.0.anchors.with_cwd(&cwd),
            Err(error) if uses_paths => return Err(error),
            // A directory that was deleted under the caller need not stop a pure call.
            Err(_) => host.0.anchors.clone(),
        };
        let selector = |text: &String| {
            Selector::parse(text, &|path| anchors.resolve_given(path))
                .map_err(|error| error.at("`allow`"))
        };
        let allow = options.allow.iter().map(selector).collect::<Result<_>>()?;
        let annotation = options.notes.annotation(&host.0.input_key)?;
        let target = Target::neuron(host, neuron.clone())?;
        let (struck_in, exposure, first_call) = Default::default();
        let tree = Self {
            request,
            root: neuron,
            annotation,
            allow,
            anchors,
            struck_in,
            exposure,
            first_call,
            callees,
        };
        Ok((Arc::new(tree), target))
    }

    pub fn callee(&self, name: &str) -> Result<Target> {
        let found = self.callees.iter().find(|(known, _)| known == name);
        found.ok_or_else(|| Error::not_found(format!("there is no `{name}`")))?.1.clone()
    }

    /// A callee that can be called, if there is one of that name.
    pub fn find(&self, name: &str) -> Option<&Target> {
        self.callees.iter().find(|(known, _)| known == name)?.1.as_ref().ok()
    }

    pub fn callees(&self) -> impl Iterator<Item = &Target> {
        self.callees.iter().filter_map(|(_, target)| target.as_ref().ok())
    }
}

/// All that a neuron's `may_call` leads to, each once.
pub(crate) async fn pin_callees(
    host: &Host,
    neuron: &Arc<Neuron>,
) -> Vec<(String, Result<Target>)> {
    let mut callees: Vec<(String, Result<Target>)> = Vec::new();
    let mut pending = neuron.manifest().may_call.clone();
    while let Some(name) = pending.pop() {
        if callees.iter().all(|(known, _)| *known != name) {
            // A neuron that calls its own name gets this same version, whether or not it is
            // installed.
            let target = if name == neuron.name() {
                Target::neuron(host, neuron.clone())
            } else {
                Box::pin(Target::named(host, &name)).await
            };
            pending.extend(
                target
                    .iter()
                    .filter_map(Target::manifest)
                    .flat_map(|manifest| manifest.may_call.clone()),
            );
            callees.push((name, target));
        }
    }
    refuse_unpublished_versions(neuron, &mut callees);
    callees
}

/// Keeps a local neuron of the same name from replacing a callee of an imported neuron.
fn refuse_unpublished_versions(root: &Arc<Neuron>, callees: &mut [(String, Result<Target>)]) {
    let neurons = callees.iter().filter_map(|(_, target)| target.as_ref().ok()?.as_neuron());
    let has_pins = |neuron: &&Arc<Neuron>| !neuron.manifest().pinned_callees.is_empty();
    let imported: Vec<_> = neurons.chain([root]).filter(has_pins).cloned().collect();
    for neuron in imported {
        for (name, target) in callees.iter_mut() {
            if let Some(pinned) = neuron.manifest().pinned_callees.get(name)
                && let Ok(found) = target
                && found.as_neuron().map(|callee| callee.digest()) != *pinned
            {
                let caller = neuron.name();
                let message =
                    format!("`{name}` is not the version that `{caller}` was published with");
                *target = Err(Error::new(ErrorClass::Signature, message)
                    .hint(format!("the operator can import `{caller}` again, with `--replace`")));
            }
        }
    }
}

fn uses_files(manifest: &Manifest) -> bool {
    manifest.is_script()
        || manifest
            .capabilities
            .iter()
            .any(|capability| matches!(capability, Capability::FsRead(_) | Capability::FsWrite(_)))
}
