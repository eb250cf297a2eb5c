//! Gives a bundle the lock of the packages that it declares.

use neuron_core::{Bundle, Error, Lock, Result};
use neuron_packages::Wanted;
use neuron_policy::WritingRules;
use neuron_toolchain::python::data_stack::DISTRIBUTIONS;

use crate::Host;

impl Host {
    /// What a bundle declares, if that is anything.
    pub(crate) async fn wanted_packages(&self, bundle: &Bundle) -> Result<Option<Wanted>> {
        let requirements = bundle.requirements(&bundle.manifest()?)?;
        let Some(first) = requirements.first() else { return Ok(None) };
        if self.0.governance.in_force().await?.policy.writing_rules() == WritingRules::Strict {
            let message = format!(
                "`dependencies` such as `{first}` are not allowed under `writing_rules: strict`"
            );
            return Err(Error::manifest(message).hint("use the standard library"));
        }
        let workspace = self.0.workspace.root().display().to_string();
        Ok(Some(Wanted { requirements, image: DISTRIBUTIONS, workspace }))
    }

    /// The lock that needs no index: the bundle's own if it fits, or else an earlier one.
    pub(crate) async fn known_lock(
        &self,
        bundle: &Bundle,
        wanted: &Wanted,
    ) -> Result<Option<Lock>> {
        if let Some(own) = bundle.lock()?.filter(|own| own.requirements == wanted.requirements) {
            return Ok(Some(own));
        }
        let wanted = wanted.clone();
        self.blocking(move |host| host.0.programs.packages.remembered(&wanted)).await
    }

    /// The bundle with its lock, on the operator's authority. `upgrade` resolves it afresh.
    pub(crate) async fn locked(
        &self,
        bundle: Bundle,
        sender: &str,
        upgrade: bool,
    ) -> Result<Bundle> {
        let Some(wanted) = self.wanted_packages(&bundle).await? else { return unlocked(bundle) };
        let lock = match self.known_lock(&bundle, &wanted).await?.filter(|_| !upgrade) {
            Some(lock) => lock,
            None => self.blocking(move |host| host.0.programs.packages.resolve(&wanted)).await?,
        };
        let new = self.0.governance.new_packages(lock.names()).await?;
        self.0.governance.add_packages(new, sender).await?;
        bundle.with_lock(Some(&lock))
    }
}

/// Removes a lock that the bundle has no declaration for, since the policy would never be asked
/// about the packages in it.
pub(crate) fn unlocked(bundle: Bundle) -> Result<Bundle> {
    if bundle.file(neuron_core::LOCK).is_some() { bundle.with_lock(None) } else { Ok(bundle) }
}
