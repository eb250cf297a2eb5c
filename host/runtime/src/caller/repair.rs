//! What an agent needs to repair a neuron: its source, why it failed, and a way to remove it.

use std::collections::BTreeMap;

use neuron_core::{Actor, BIRTH_PY, Error, ErrorClass, MANIFEST, Result, Role, text};
use neuron_policy::Autonomy;
use neuron_store::{Failure, FailureFilter, Holder};

use super::Caller;
use crate::failures::holder_of;
use crate::{CallOptions, Host};

impl Caller {
    /// Anyone: why this sender's recent calls failed, newest first. The operator may read anyone's.
    pub async fn failures(&self, mut filter: FailureFilter) -> Result<Vec<Failure>> {
        self.authorize(Role::Agent).await?;
        filter.sender = self.scope(filter.sender.as_deref())?.map(str::to_owned);
        let sender = filter.sender.clone();
        let failures = self.host.0.failures.failures(filter, self.now()).await?;
        if let Some(sender) = sender {
            self.note_reading(&sender, failures.iter().map(holder_of).collect()).await?;
        }
        Ok(failures)
    }

    /// Anyone: the manifest and the code of a neuron that this sender can call, by file name.
    ///
    /// Tests and fixtures are left out, since they can hold what another sender's call read.
    pub async fn code(&self, name: &str, options: CallOptions) -> Result<BTreeMap<String, String>> {
        self.describe(name, options.clone()).await?;
        let (request, neuron) = (self.request(options)?, self.host.neuron(name).await?);
        self.note_reading(request.sender(), Vec::from_iter(self.host.unseen_code(&neuron))).await?;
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
        let sender = request.sender().to_owned();
        let policy = &self.host.0.governance.in_force().await?.policy;
        policy.broken().cloned().map_or(Ok(()), Err)?;
        if request.options.autonomy.unwrap_or(policy.autonomy(&sender)) == Autonomy::ReadOnly {
            let message = format!("`{sender}` is `read_only`, and cannot remove a neuron");
            return Err(Error::new(ErrorClass::Policy, message));
        }
        self.withdraw_version(Role::Agent, name, move |host, name, by| {
            host.0.registry.remove_own(name, &sender, by)
        })
        .await
    }

    /// Removes or replaces a neuron, and ends the grants that were bound to its version. Otherwise
    /// installing that version again would bring them back.
    pub(super) async fn withdraw_version<T: Send + 'static>(
        &self,
        role: Role,
        name: &str,
        work: impl FnOnce(&Host, &str, &Actor) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let name = name.to_owned();
        let change = self.change(role, move |host, by| {
            let digest = host.0.registry.status(&name).ok().and_then(|status| status.digest);
            Ok((work(host, &name, by)?, digest))
        });
        let (done, digest) = change.await?;
        if let Some(digest) = digest {
            self.host.end_grants_of(digest, self.actor()).await;
        }
        Ok(done)
    }

    /// Marks the session with the private data in what it is about to be shown.
    async fn note_reading(&self, sender: &str, holders: Vec<Holder>) -> Result<()> {
        // A person who reads it tells no agent. A program may hand it to its model.
        let role = self.actor().role;
        if role == Role::Agent || (role == Role::Operator && self.session().can_end()) {
            let quoted = self.host.0.governance.sources_in(holders).await?;
            self.session().remember(&self.host, sender, quoted).await?;
        }
        Ok(())
    }
}
