//! One yes for an install and for the first call of what it installs.

use jiff::Timestamp;
use neuron_core::{Actor, Effect, Result, Role};
use neuron_policy::{ANSWERS, Call, Consent, GrantKind, Language, Stage};
use neuron_store::Change;
use serde_json::json;

use super::{Grantable, Proposal};
use crate::governance::Snapshot;
use crate::grants::describe_all;
use crate::{Governance, GrantInfo};

/// What the first call of a neuron would ask about, for the proposal of its install.
#[derive(Clone, Debug)]
pub struct FirstCall {
    pub(super) effects: Vec<Effect>,
    pub(super) grantable: Grantable,
}

impl Governance {
    /// What `call`, of a neuron that is not installed yet, would ask before its run and after it.
    pub async fn first_call(&self, call: &Call<'_>) -> Result<FirstCall> {
        let decision = self.decide_again(call).await?;
        if decision.error().is_some() {
            return Ok(FirstCall { effects: Vec::new(), grantable: Grantable::default() });
        }
        let needs = call.reach().flat_map(|party| party.needs);
        let written = needs.filter_map(|need| match &need.effect {
            Effect::FsWrite(path) => Some(path.clone()),
            _ => None,
        });
        let written: Vec<_> = written.collect();
        let commit = self.decide_again(&Call { stage: Stage::Commit(&written), ..*call }).await?;
        let mut effects = [decision.asks, commit.asks].concat();
        // Leave out asks about a neuron as such. A rule that asks about one wants its input seen,
        // which an install does not show.
        effects.retain(|effect| match effect {
            Effect::Tool(name) => call.reach().any(|it| it.name == name && it.tool().is_some()),
            _ => true,
        });
        Ok(FirstCall { grantable: self.grantable(call, &effects).await?, effects })
    }

    /// Uses up the grant of a first call. Of calls that race, in any processes, one succeeds.
    pub(crate) async fn spend_first_call(&self, grant: &Consent) -> Result<bool> {
        let (name, channel) = (grant.sender.clone(), "call".to_owned());
        let by = Actor { name, role: Role::Agent, channel, token: None };
        let detail = json!({ "sender": grant.sender, "grant": grant.id });
        let entry = self.act("approval.grant.used", &by).neuron(&grant.name).detail(detail);
        self.store().change(Change::RemoveGrants(vec![grant.id.clone()]), entry).await
    }
}

impl Snapshot {
    /// The grant that an approved install left for this call, if it is the first.
    pub(crate) fn first_call_grant(&self, call: &Call<'_>) -> Option<&Consent> {
        let mut grants = self.standing.consents_of(call.sender).iter();
        grants.find(|grant| {
            grant.kind == GrantKind::FirstCall
                && matches!(call.stage, Stage::Run)
                && grant.binds(call, self.now)
        })
    }
}

impl Proposal {
    /// The sentence that ends the summary of an install, if a yes covers more than the install.
    pub(super) fn first_call_sentence(&self, language: Language) -> Option<String> {
        let minutes = self.expires_at.duration_since(self.created_at).as_mins().to_string();
        let effects = describe_all(language, &self.first_call, true);
        let values = [("minutes", &*minutes), ("effects", &effects)];
        (!self.first_call.is_empty()).then(|| ANSWERS.text(language, "first_call", &values))
    }

    /// The grant for that call, still without an id. It lasts as long as the proposal could wait.
    pub(super) fn first_call_grant(&self, now: Timestamp) -> Option<GrantInfo> {
        (!self.first_call.is_empty()).then(|| GrantInfo {
            id: String::new(),
            kind: GrantKind::FirstCall,
            sender: self.sender.clone(),
            session: None,
            neuron: self.neuron.clone(),
            digests: self.grantable.digests.clone(),
            effects: self.first_call.clone(),
            created_at: now,
            expires_at: Some(now + self.expires_at.duration_since(self.created_at)),
        })
    }
}
