//! What people decided beyond one call: batches, standing grants and the never-list.

use jiff::Timestamp;
use neuron_core::{Actor, Digest, Effect, Error, Result};
use neuron_policy::Selector;
use neuron_store::{Change, NeverEntry};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::Governance;
use crate::report::listed;
use crate::standing::read_stored;

/// A batch, or a standing grant.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GrantInfo {
    /// Names it for revocation.
    pub id: String,
    /// Whose calls it covers.
    pub sender: String,
    /// The neuron or tool.
    pub neuron: String,
    /// The versions of all neurons that the call could reach.
    pub digests: Vec<Digest>,
    /// The effects that were shown.
    pub effects: Vec<Effect>,
    /// When it was given.
    pub created_at: Timestamp,
    /// When a batch ends; a standing grant has no end.
    pub expires_at: Option<Timestamp>,
}

impl Governance {
    /// The batches and standing grants in force, of `sender` or of everyone.
    pub async fn grants(&self, sender: Option<&str>) -> Result<Vec<GrantInfo>> {
        let stored = self.stored_standing().await?.grants;
        let mut grants: Vec<GrantInfo> =
            stored.into_iter().map(read_stored).collect::<Result<_>>()?;
        let now = self.now();
        grants.retain(|grant| {
            sender.is_none_or(|sender| sender == grant.sender)
                && grant.expires_at.is_none_or(|end| now < end)
        });
        Ok(grants)
    }

    /// Ends a batch or a standing grant of `sender`, or of anyone.
    pub async fn revoke_grant(&self, id: &str, sender: Option<&str>, by: &Actor) -> Result<()> {
        if let Some(grant) = self.grants(sender).await?.into_iter().find(|grant| grant.id == id) {
            let detail =
                json!({ "sender": grant.sender, "grant": id, "effects": listed(&grant.effects) });
            let entry = self.act("approval.grant.revoked", by).neuron(grant.neuron).detail(detail);
            if self.store().change(Change::RemoveGrant(grant.id), entry).await? {
                return Ok(());
            }
        }
        Err(Error::not_found(format!("there is no grant `{id}`"))
            .hint("`neuron approvals grants` lists them"))
    }

    /// The never-list of `sender`, or everyone's.
    pub async fn never_list(&self, sender: Option<&str>) -> Result<Vec<NeverEntry>> {
        let mut entries = self.stored_standing().await?.never;
        entries.retain(|entry| sender.is_none_or(|sender| sender == entry.sender));
        Ok(entries)
    }

    /// Denies `sender` an effect class, such as `http`, or one effect, until it is revoked.
    pub async fn add_never(
        &self,
        sender: &str,
        effect: &str,
        reason: Option<&str>,
        by: &Actor,
    ) -> Result<NeverEntry> {
        let never = NeverEntry {
            sender: sender.to_owned(),
            effect: self.canonical(effect)?,
            created_at: self.now(),
            reason: reason.map(str::to_owned),
        };
        let detail = json!({ "sender": sender, "effect": never.effect, "reason": reason });
        let entry = self.act("approval.never.added", by).detail(detail);
        self.store().change(Change::AddNever(never.clone()), entry).await?;
        Ok(never)
    }

    /// Takes an entry off the never-list, spelled as it is listed or as it was added.
    pub async fn revoke_never(&self, sender: &str, effect: &str, by: &Actor) -> Result<()> {
        let entries = self.never_list(Some(sender)).await?;
        let find = |effect: &str| entries.iter().find(|entry| entry.effect == effect);
        let effect =
            if find(effect).is_some() { effect.to_owned() } else { self.canonical(effect)? };
        let Some(never) = find(&effect) else {
            let message = format!("`{effect}` is not on the never-list of `{sender}`");
            return Err(Error::not_found(message).hint(match entries.first() {
                Some(entry) => format!("name an entry as it is listed, such as `{}`", entry.effect),
                None => "that list is empty".to_owned(),
            }));
        };
        let detail = json!({ "sender": sender, "effect": effect });
        let entry = self.act("approval.never.revoked", by).detail(detail);
        self.store().change(Change::RemoveNever(never.clone()), entry).await.map(drop)
    }

    fn canonical(&self, effect: &str) -> Result<String> {
        Ok(Selector::parse(effect, &*self.setup.resolve)?.to_string())
    }
}
