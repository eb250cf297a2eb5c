//! What people decided beyond one call: batches, standing grants and the never-list.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use neuron_core::{Digest, Effect, Error, Result};
use neuron_policy::{Consent, Selector};
use neuron_store::{AuditEvent, NeverEntry};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::Governance;
use crate::report::listed;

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

/// The stored state, arranged for decisions.
pub(crate) struct Standing {
    senders: HashMap<String, OfSender>,
    pub(crate) escalated: Vec<String>,
}

#[derive(Default)]
struct OfSender {
    never: Vec<Selector>,
    consents: Vec<Consent>,
}

impl Standing {
    fn arrange(stored: neuron_store::Standing<GrantInfo>) -> Result<Self> {
        let mut senders = HashMap::<String, OfSender>::new();
        for NeverEntry { sender, effect, .. } in stored.never {
            // A stored path is real already, and stays what the person was shown.
            let selector = match effect.contains(':') {
                true => Selector::Effect(effect.parse()?),
                false => Selector::Class(effect.parse()?),
            };
            senders.entry(sender).or_default().never.push(selector);
        }
        for GrantInfo { id, sender, neuron, digests, effects, expires_at, .. } in stored.grants {
            let consent =
                Consent { id, sender: sender.clone(), name: neuron, digests, effects, expires_at };
            senders.entry(sender).or_default().consents.push(consent);
        }
        Ok(Self { senders, escalated: stored.escalated })
    }

    pub(crate) fn never_of(&self, sender: &str) -> &[Selector] {
        self.senders.get(sender).map_or(&[], |own| &own.never)
    }

    pub(crate) fn consents_of(&self, sender: &str) -> &[Consent] {
        self.senders.get(sender).map_or(&[], |own| &own.consents)
    }
}

impl Governance {
    /// The batches and standing grants in force, of `sender` or of everyone.
    pub fn grants(&self, sender: Option<&str>) -> Result<Vec<GrantInfo>> {
        let now = self.now();
        let mut grants = self.approvals.standing::<GrantInfo>()?.grants;
        grants.retain(|grant| {
            sender.is_none_or(|sender| sender == grant.sender)
                && grant.expires_at.is_none_or(|end| now < end)
        });
        Ok(grants)
    }

    /// Ends a batch or a standing grant of `sender`, or of anyone.
    pub fn revoke_grant(&self, id: &str, sender: Option<&str>) -> Result<()> {
        let grant: GrantInfo = self.approvals.revoke_grant(id, sender)?.ok_or_else(|| {
            Error::not_found(format!("there is no grant `{id}`"))
                .hint("`neuron approvals grants` lists them")
        })?;
        let detail = json!({ "grant": id, "effects": listed(&grant.effects) });
        let event = AuditEvent::new("approval.grant.revoked", self.now());
        self.record(event.sender(grant.sender).neuron(grant.neuron).detail(detail))
    }

    /// The never-list of `sender`, or everyone's.
    pub fn never_list(&self, sender: Option<&str>) -> Result<Vec<NeverEntry>> {
        let mut entries = self.approvals.standing::<GrantInfo>()?.never;
        entries.retain(|entry| sender.is_none_or(|sender| sender == entry.sender));
        Ok(entries)
    }

    /// Denies `sender` an effect class, such as `http`, or one effect, until it is revoked.
    pub fn add_never(
        &self,
        sender: &str,
        effect: &str,
        reason: Option<&str>,
    ) -> Result<NeverEntry> {
        let entry = NeverEntry {
            sender: sender.to_owned(),
            effect: self.canonical(effect)?,
            created_at: self.now(),
            reason: reason.map(str::to_owned),
        };
        self.approvals.add_never(&entry)?;
        let detail = json!({ "effect": entry.effect, "reason": reason });
        self.record(
            AuditEvent::new("approval.never.added", entry.created_at).sender(sender).detail(detail),
        )?;
        Ok(entry)
    }

    /// Takes an entry off the never-list, spelled as it is listed or as it was added.
    pub fn revoke_never(&self, sender: &str, effect: &str) -> Result<()> {
        let entries = self.never_list(Some(sender))?;
        let is_listed = |effect: &str| entries.iter().any(|entry| entry.effect == effect);
        let effect = if is_listed(effect) { effect.to_owned() } else { self.canonical(effect)? };
        if !is_listed(&effect) {
            let message = format!("`{effect}` is not on the never-list of `{sender}`");
            let error = Error::not_found(message);
            return Err(match entries.first() {
                Some(entry) => {
                    error.hint(format!("name an entry as it is listed, such as `{}`", entry.effect))
                }
                None => error.hint("that list is empty"),
            });
        }
        let event = AuditEvent::new("approval.never.revoked", self.now());
        self.record(event.sender(sender).detail(json!({ "effect": effect })))?;
        self.approvals.revoke_never(sender, &effect)
    }

    pub(crate) fn standing(&self) -> Result<Arc<Standing>> {
        let load = || Standing::arrange(self.approvals.standing()?);
        self.standing.get_or_load(self.approvals.generation()?, load)
    }

    pub(crate) fn try_standing(&self) -> Option<Arc<Standing>> {
        self.standing.get(self.approvals.generation().ok()?)
    }

    fn canonical(&self, effect: &str) -> Result<String> {
        Ok(Selector::parse(effect, &*self.setup.resolve)?.to_string())
    }
}
