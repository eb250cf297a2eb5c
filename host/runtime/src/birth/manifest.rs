//! What a manifest must pass before its neuron's tests run.

use neuron_core::{Capability, Error, Manifest, PathSpec, Result};

use crate::{Host, fixed_tool};

impl Host {
    /// Checks a manifest against this host and its policy, and returns the warnings.
    pub(crate) async fn check_manifest(&self, manifest: &Manifest) -> Result<Vec<String>> {
        if self.tool(&manifest.name).is_some() || fixed_tool(&manifest.name).is_some() {
            return Err(Error::manifest(format!(
                "the name `{}` is reserved for a tool of the host",
                manifest.name
            ))
            .hint("choose another name"));
        }
        let in_force = self.0.governance.in_force().await?;
        if let Some(error) = in_force.policy.broken() {
            return Err(error.clone());
        }
        manifest.written_quotas.check_ceilings(in_force.policy.quota_ceilings())?;
        let mut warnings = Vec::new();
        for capability in &manifest.capabilities {
            if let Capability::FsRead(PathSpec::Fixed(path))
            | Capability::FsWrite(PathSpec::Fixed(path)) = capability
                && let Some(rule) =
                    in_force.forbidden.forbids(&self.0.anchors.resolve_declared(path)?)
            {
                warnings
                    .push(format!("every call will be denied, because of `{capability}`: {rule}"));
            }
        }
        Ok(warnings)
    }
}
