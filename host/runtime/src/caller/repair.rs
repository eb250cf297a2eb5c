//! What an agent needs to repair a neuron: its source, why it failed, and a way to remove it.

use std::collections::BTreeMap;

use neuron_core::{BIRTH_PY, Error, ErrorClass, MANIFEST, Result, Role, text};
use neuron_policy::Autonomy;
use neuron_store::{Failure, FailureFilter};

use super::Caller;
use crate::CallOptions;
use crate::failures::holder_of;

impl Caller {
    /// Anyone: why this sender's recent calls failed, newest first. The operator may read anyone's.
    pub async fn failures(&self, mut filter: FailureFilter) -> Result<Vec<Failure>> {
        self.authorize(Role::Agent).await?;
        filter.sender = self.scope(filter.sender.as_deref())?.map(str::to_owned);
        let sender = filter.sender.clone();
        let failures = self.host.0.failures.failures(filter, self.now()).await?;
        // A person who reads them tells no agent. A program may hand them to its model.
        let role = self.actor().role;
        let reaches_model =
            role == Role::Agent || (role == Role::Operator && self.session().can_end());
        if let Some(sender) = sender.filter(|_| reaches_model) {
            let holders = failures.iter().map(holder_of).collect();
            let quoted = self.host.0.governance.sources_in(holders).await?;
            self.session().remember(&self.host, &sender, quoted).await?;
        }
        Ok(failures)
    }

    /// Anyone: the manifest and the code of a neuron that this sender can call, by file name.
    ///
    /// Tests and fixtures are left out, since they can hold what another sender's call read.
    pub async fn code(&self, name: &str, options: CallOptions) -> Result<BTreeMap<String, String>> {
        self.describe(name, options).await?;
        let neuron = self.host.neuron(name).await?;
        let bundle = neuron.bundle();
        let sources = bundle.sources().filter(|(name, _)| *name != BIRTH_PY);
        let files = sources.chain(bundle.file(MANIFEST).map(|bytes| (MANIFEST, bytes)));
        Ok(files.map(|(name, bytes)| (name.to_owned(), text::source(bytes).into_owned())).collect())
    }

    /// Anyone: uninstalls a neuron of which this sender created every version.
    pub async fn remove_own(&self, name: &str, options: CallOptions) -> Result<()> {
        self.authorize(Role::Agent).await?;
        let request = self.request(options)?;
        if request.options.dry_run {
            return Err(Error::usage("a dry run cannot remove a neuron"));
        }
        let (name, sender) = (name.to_owned(), request.sender().to_owned());
        let policy = &self.host.0.governance.in_force().await?.policy;
        policy.broken().cloned().map_or(Ok(()), Err)?;
        if request.options.autonomy.unwrap_or(policy.autonomy(&sender)) == Autonomy::ReadOnly {
            let message = format!("`{sender}` is `read_only`, and cannot remove a neuron");
            return Err(Error::new(ErrorClass::Policy, message));
        }
        self.change(Role::Agent, move |host, by| host.0.registry.remove_own(&name, &sender, by))
            .await
    }
}
