//! What people decided beyond one call: grants and the never-list.

use std::collections::BTreeSet;

use neuron_core::{
    Actor, Digest, EffectClass, Error, ErrorClass, OPERATOR, Result, Role, SCRIPT, text,
};
use neuron_governance::{GrantInfo, NeverEntry, Revoked};
use neuron_policy::{GrantKind, Selector};
use neuron_registry::journal::Filter;

use super::Caller;
use crate::Host;
use crate::call::pin_callees;

const OUTDATED: &str = "its neuron was replaced or removed";

impl Caller {
    /// Approver: the batches and grants in force. The operator may list one sender's, or all.
    pub async fn grants(&self, sender: Option<&str>) -> Result<Vec<GrantInfo>> {
        self.authorize(Role::Approver).await?;
        let governance = &self.host.0.governance;
        let stored = governance.grants(self.scope(sender)?).await?;
        // The grants that come with an install are stored before their version is in place.
        let first_calls = stored.iter().filter(|grant| grant.kind == GrantKind::FirstCall);
        let arriving: Vec<_> = first_calls.map(|grant| grant.digests.clone()).collect();
        let (mut in_force, mut outdated) = (Vec::new(), Vec::new());
        for grant in stored {
            match !arriving.contains(&grant.digests) && self.host.has_outlived(&grant).await? {
                true => outdated.push(grant.id),
                false => in_force.push(grant),
            }
        }
        // End outdated grants instead of hiding them. A rollback would otherwise revive grants that
        // nobody could see or revoke.
        governance.end_grants(outdated, OUTDATED, self.actor()).await?;
        Ok(in_force)
    }

    /// Approver: allows all of this sender's code these folders, hosts and pairs, until revoked.
    pub async fn grant(&self, effects: &[String]) -> Result<GrantInfo> {
        self.authorize(Role::Approver).await?;
        check_spelling(self.sender())?;
        let resolve = |path: &str| self.host.0.anchors.resolve_declared(path);
        let effects = effects.iter().map(|text| match Selector::parse(text, &resolve)? {
            Selector::Effect(effect) => Ok(effect),
            Selector::Class(class) => Err(Error::usage(format!("`{class}` is a whole class"))
                .hint("name a folder or a host, as in `fs-read:~/notes`")),
        });
        let effects = effects.collect::<Result<_>>()?;
        self.host.0.governance.grant(self.sender(), effects, self.actor()).await
    }

    /// Approver: ends a batch or a grant, and any other that allows the same code the same.
    pub async fn revoke_grant(&self, id: &str, sender: Option<&str>) -> Result<Revoked> {
        self.authorize(Role::Approver).await?;
        self.host.0.governance.revoke_grant(id, self.scope(sender)?, self.actor()).await
    }

    /// Approver: the never-list. The operator may list one sender's, or all.
    pub async fn never_list(&self, sender: Option<&str>) -> Result<Vec<NeverEntry>> {
        self.authorize(Role::Approver).await?;
        self.host.0.governance.never_list(self.scope(sender)?).await
    }

    /// Approver: denies this sender an effect class, such as `http`, or one effect.
    pub async fn add_never(&self, effect: &str, reason: Option<&str>) -> Result<NeverEntry> {
        self.authorize(Role::Approver).await?;
        check_spelling(self.sender())?;
        self.host.0.governance.add_never(self.sender(), effect, reason, self.actor()).await
    }

    /// Approver: takes an effect off this sender's never-list. For [`Caller::having_seen`], the
    /// version is the entry's `created_at`.
    pub async fn revoke_never(&self, effect: &str) -> Result<()> {
        self.authorize(Role::Approver).await?;
        let entries = self.never_list(Some(self.sender())).await?;
        if let Some(entry) = entries.iter().find(|entry| entry.effect == effect) {
            self.check_revision("the never-list", &entry.created_at.to_string())?;
        }
        self.host.0.governance.revoke_never(self.sender(), effect, self.actor()).await
    }

    /// Approver: fails unless `sender` is in the policy, has a token, or has made a call. An entry
    /// or a link for a mistyped name would do nothing, while it seemed to.
    pub async fn check_known_sender(&self, sender: &str) -> Result<()> {
        self.authorize(Role::Approver).await?;
        self.scope(Some(sender))?;
        check_spelling(sender)?;
        let governance = &self.host.0.governance;
        let named = governance.in_force().await?.policy.overview(&[]).senders;
        let mut known = BTreeSet::from([OPERATOR.to_owned(), self.actor().name.clone()]);
        known.extend(named.into_iter().map(|sender| sender.name));
        known.extend(governance.tokens().await?.into_iter().map(|token| token.sender));
        known.extend(governance.pending(None).await?.into_iter().map(|asked| asked.sender));
        let filter =
            Filter { sender: Some(sender.to_owned()), limit: Some(1), ..Filter::default() };
        let has_called = move |host: &Host| Ok(!host.insight().calls(&filter)?.is_empty());
        if known.contains(sender) || self.query(Role::Approver, has_called).await? {
            return Ok(());
        }
        let hint = match text::nearest(sender, known.iter().map(String::as_str)) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "list a new sender under `senders` in policy.yaml, or give it a token".into(),
        };
        Err(Error::not_found(format!("no sender `{}` is known", text::visible(sender))).hint(hint))
    }
}

fn check_spelling(sender: &str) -> Result<()> {
    if !sender.is_empty() && sender == sender.trim() {
        return Ok(());
    }
    let message =
        format!("the sender `{}` is blank, or has a space at one end", text::visible(sender));
    Err(Error::usage(message).hint("write the sender's name alone"))
}

impl Host {
    /// Ends the grants that are bound to a version which has just been replaced.
    pub(crate) async fn end_grants_of(&self, replaced: Digest, by: &Actor) {
        let governance = &self.0.governance;
        let end = async {
            let grants = governance.grants(None).await?.into_iter();
            let bound = grants.filter(|it| it.digests.contains(&replaced));
            governance.end_grants(bound.map(|grant| grant.id).collect(), OUTDATED, by).await
        };
        if let Err(error) = end.await {
            tracing::warn!(%error, "cannot end the grants of the version that was replaced");
        }
    }

    /// Whether a grant is for an installed neuron that is gone, or no longer has those versions.
    async fn has_outlived(&self, grant: &GrantInfo) -> Result<bool> {
        let name = grant.neuron.clone();
        let is_for_install = grant.effects.iter().any(|it| it.class() == EffectClass::Install);
        if grant.digests.is_empty() || name == SCRIPT || name.contains('.') || is_for_install {
            return Ok(false);
        }
        let root = match self.neuron(&name).await {
            Ok(root) => root,
            // A grant for a name that was never installed comes from `neuron run`, and stays.
            Err(error) if error.class == ErrorClass::NotFound => {
                return self.blocking(move |host| host.0.registry.name_is_taken(&name)).await;
            }
            // The neuron may only be quarantined, which can end, so its grant stays.
            Err(_) => return Ok(false),
        };
        let callees = pin_callees(self, &root).await;
        let callees = callees.iter().filter_map(|(_, target)| target.as_ref().ok()?.as_neuron());
        Ok(callees.chain([&root]).any(|neuron| !grant.digests.contains(&neuron.digest())))
    }
}
