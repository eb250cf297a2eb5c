//! Which of a manifest's capabilities no call has needed.

use neuron_core::{Capability, Effect, HostSpec, PathSpec};
use neuron_files::Anchors;
use neuron_registry::Workspace;
use neuron_store::journal::Sample;

/// The capabilities that no sample so far has used, each with all that it could reach.
pub(crate) struct Unused(Vec<(Capability, Effect)>);

impl Unused {
    pub(crate) fn new(capabilities: &[Capability], workspace: &Workspace) -> Self {
        let anchors = Anchors::new(workspace.home(), workspace.files(), workspace.files());
        let path = |spec: &PathSpec| match spec {
            PathSpec::Fixed(path) => anchors.resolve_declared(path).ok(),
            PathSpec::Field(_) => Some("/".into()),
        };
        let reach = |capability: &Capability| {
            let effect = match capability {
                Capability::FsRead(spec) => Effect::FsRead(path(spec)?),
                Capability::FsWrite(spec) => Effect::FsWrite(path(spec)?),
                Capability::Http(HostSpec::Fixed(host)) => Effect::Http(host.clone()),
                Capability::HttpWrite(HostSpec::Fixed(host)) => Effect::HttpWrite(host.clone()),
                // A row does not say whether a host came from the input.
                Capability::Http(_) | Capability::HttpWrite(_) => return None,
                Capability::Secret(name) => Effect::Secret(name.clone()),
                Capability::Kv => Effect::Kv,
            };
            Some((capability.clone(), effect))
        };
        Self(capabilities.iter().filter_map(reach).collect())
    }

    pub(crate) fn observe(&mut self, sample: &Sample<'_>) {
        if self.0.is_empty() {
            return;
        }
        for touched in sample.touched().iter().filter_map(|touched| touched.parse::<Effect>().ok())
        {
            self.0.retain(|(_, reach)| !reach.covers(&touched));
        }
    }

    pub(crate) fn into_capabilities(self) -> Vec<Capability> {
        self.0.into_iter().map(|(capability, _)| capability).collect()
    }
}
