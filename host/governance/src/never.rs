//! The never-list: what a sender is denied until somebody lifts it.

use neuron_core::{Actor, Error, Result};
use neuron_policy::Selector;
use neuron_store::{Change, NeverEntry};
use serde_json::json;

use crate::Governance;

impl Governance {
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
