//! What an agent needs to repair a neuron: its source, why it failed, and a way to remove it.

use std::collections::BTreeMap;

use neuron_core::{Actor, BIRTH_PY, Error, ErrorClass, Json, MANIFEST, Result, Role, text};
use neuron_governance::Ruling;
use neuron_policy::{Autonomy, Kind, Reached, Stage};
use neuron_store::{Failure, FailureFilter, Holder};
use serde_json::json;

use super::Caller;
use crate::failures::holder_of;
use crate::fixed_tools::REMOVE;
use crate::request::Request;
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
        let neuron = self.describable(name, &self.request(options)?).await?;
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
        judge_removal(&request, name).await?;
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
    pub(super) async fn note_reading(&self, sender: &str, holders: Vec<Holder>) -> Result<()> {
        if self.may_tell_a_model() {
            let quoted = self.host.0.governance.sources_in(holders).await?;
            self.session().remember(&self.host, sender, quoted).await?;
        }
        Ok(())
    }

    /// Whether what this caller reads may reach a model. That holds for an agent and for a program
    /// that embeds the host, but not for a person.
    pub(super) fn may_tell_a_model(&self) -> bool {
        let role = self.actor().role;
        role == Role::Agent || (role == Role::Operator && self.session().can_end())
    }
}

/// Rules, rates and the never-list see a removal as a call of the tool that an agent uses for it.
async fn judge_removal(request: &Request, name: &str) -> Result<()> {
    let input = Json::from(json!({ "name": name }));
    let tool = Reached { name: REMOVE, kind: Kind::BuiltIn, needs: &[] };
    match request.admit(&request.question(Stage::Run, tool, &input), None, None).await? {
        Ruling::Allowed(_) => Ok(()),
        Ruling::Denied(error) => Err(error),
        Ruling::Ask(_) => {
            let message = format!("the policy leaves the removal of `{name}` to a person");
            Err(Error::new(ErrorClass::Policy, message)
                .hint(format!("ask the operator to run `neuron remove {name}`")))
        }
    }
}
