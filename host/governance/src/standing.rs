//! This process's copy of the tokens, grants, never-lists and escalations. Each use of it first
//! asks the store whether it is still current.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use neuron_core::{Context, Error, Result};
use neuron_policy::{Consent, Selector};
use neuron_store::{NeverEntry, Revision, TokenHash, Version};
use parking_lot::RwLock;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Governance, GrantInfo, TokenInfo};

/// The stored state, arranged for decisions.
pub(crate) struct StandingIndex {
    version: Version,
    /// Looking a hash up tells a timing attacker nothing about any token.
    pub(crate) tokens: HashMap<TokenHash, Arc<TokenInfo>>,
    token_ids: HashSet<String>,
    senders: HashMap<String, OfSender>,
    pub(crate) escalated: Vec<String>,
    pub(crate) has_marks: bool,
}

#[derive(Default)]
struct OfSender {
    never: Vec<Selector>,
    consents: Vec<Consent>,
}

impl StandingIndex {
    fn arrange(stored: neuron_store::Standing) -> Result<Self> {
        let mut senders = HashMap::<String, OfSender>::new();
        for NeverEntry { sender, effect, .. } in stored.never {
            // Do not resolve a stored path again: it must stay the real path that the person was
            // shown.
            let selector = match effect.contains(':') {
                true => Selector::Effect(effect.parse()?),
                false => Selector::Class(effect.parse()?),
            };
            senders.entry(sender).or_default().never.push(selector);
        }
        for terms in stored.grants {
            let grant: GrantInfo = read_stored(terms)?;
            senders.entry(grant.sender.clone()).or_default().consents.push(grant.into());
        }
        let tokens = stored.tokens.into_iter().map(|(hash, info)| Ok((hash, read_stored(info)?)));
        let tokens: HashMap<_, Arc<TokenInfo>> = tokens.collect::<Result<_>>()?;
        let token_ids = tokens.values().map(|info| info.id.clone()).collect();
        Ok(Self {
            version: stored.version,
            tokens,
            token_ids,
            senders,
            escalated: stored.escalated,
            has_marks: stored.has_marks,
        })
    }

    pub(crate) fn has_token(&self, id: &str) -> bool {
        self.token_ids.contains(id)
    }

    pub(crate) fn never_of(&self, sender: &str) -> &[Selector] {
        self.senders.get(sender).map_or(&[], |own| &own.never)
    }

    pub(crate) fn consents_of(&self, sender: &str) -> &[Consent] {
        self.senders.get(sender).map_or(&[], |own| &own.consents)
    }
}

#[derive(Default)]
pub(crate) struct StandingCache {
    latest: RwLock<Option<Arc<StandingIndex>>>,
    /// Set permanently once the store is found to be older than a state that this process has read.
    rolled_back: OnceLock<Error>,
}

impl StandingCache {
    /// An older copy of the state would bring back what was revoked, and forget what was spent.
    pub(crate) fn ensure_not_older(&self, what: &str, is_older: bool) -> Result<()> {
        if is_older {
            self.rolled_back.get_or_init(|| {
                Error::host(format!(
                    "an older copy of {what} took its place while this host was running"
                ))
                .hint("check what the copy holds, and then restart this host")
            });
        }
        self.rolled_back.get().cloned().map_or(Ok(()), Err)
    }
}

impl Governance {
    pub(crate) async fn standing(&self) -> Result<Arc<StandingIndex>> {
        let known = self.standing.latest.read().clone();
        let stored = self.store().standing(known.as_ref().map(|known| known.version)).await?;
        let is_older = stored.as_ref().zip(known.as_ref()).is_some_and(|(stored, known)| {
            stored.version != known.version && stored.version.number <= known.version.number
        });
        self.standing.ensure_not_older("the list of tokens, grants and never entries", is_older)?;
        let Some(stored) = stored else {
            return known
                .ok_or_else(|| Error::host("the store gave no tokens, grants or never-lists"));
        };

        let loaded = Arc::new(StandingIndex::arrange(stored)?);
        let mut latest = self.standing.latest.write();
        if latest.as_ref().is_none_or(|held| held.version.number < loaded.version.number) {
            *latest = Some(loaded.clone());
        }
        Ok(loaded)
    }

    /// The revision of a shared store that this process knows. Take it before looking up what a
    /// call is decided on, and give it to [`Governance::admit_unless_changed`].
    pub fn revision(&self) -> Option<Revision> {
        self.store().revision()
    }

    /// Whether the store has changed since `seen`. This process then knows of every such change.
    pub async fn has_changed_since(&self, seen: Option<&Revision>) -> Result<bool> {
        if seen.is_none() {
            return Ok(false);
        }
        self.store().catch_up().await?;
        Ok(self.revision().as_ref() != seen)
    }

    /// Whether anything was marked when this process last decided a call. It reads no storage.
    pub fn has_seen_marks(&self) -> bool {
        self.standing.latest.read().as_ref().is_none_or(|standing| standing.has_marks)
    }

    /// The lists as they are stored, for showing and editing them.
    pub(crate) async fn stored_standing(&self) -> Result<neuron_store::Standing> {
        Ok(self.store().standing(None).await?.unwrap_or_default())
    }
}

pub(crate) fn read_stored<T: DeserializeOwned>(document: Value) -> Result<T> {
    serde_json::from_value(document).host_context(|| "cannot read the workspace's stored state")
}
