//! What goes into the audit log.

use jiff::Timestamp;
use neuron_core::Actor;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::chain::Chain;

/// A longer neuron, sender or trace is cut short.
const MAX_NAME_BYTES: usize = 256;

/// A larger detail is replaced by its beginning.
const MAX_DETAIL_BYTES: usize = 8 * 1024;

/// An entry to be recorded. It must never carry the text of a call's input.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AuditEvent {
    pub(super) chain: Chain,
    pub(super) name: String,
    pub(super) at: Timestamp,
    pub(super) neuron: Option<String>,
    pub(super) sender: Option<String>,
    pub(super) trace: Option<String>,
    detail: Value,
    actor: Option<Actor>,
}

impl AuditEvent {
    /// An event with a dotted name, such as `neuron.signature.invalid`, kept for ever.
    pub fn new(name: impl AsRef<str>, at: Timestamp) -> Self {
        Self {
            chain: Chain::Acts,
            name: clipped(name.as_ref(), MAX_NAME_BYTES),
            at,
            neuron: None,
            sender: None,
            trace: None,
            detail: json!({}),
            actor: None,
        }
    }

    /// Marks an event that a caller can cause at will: only the latest of these are kept.
    pub fn routine(mut self) -> Self {
        self.chain = Chain::Routine;
        self
    }

    /// The neuron or tool that it concerns.
    pub fn neuron(mut self, neuron: impl AsRef<str>) -> Self {
        self.neuron = Some(clipped(neuron.as_ref(), MAX_NAME_BYTES));
        self
    }

    /// Who caused it.
    pub fn sender(mut self, sender: impl AsRef<str>) -> Self {
        self.sender = Some(clipped(sender.as_ref(), MAX_NAME_BYTES));
        self
    }

    /// Who acted. The entry takes the actor's name as its sender, and the rest as `detail.by`.
    pub fn by(self, actor: &Actor) -> Self {
        Self { actor: Some(actor.clone()), ..self.sender(&actor.name) }
    }

    /// The trace that it belongs to.
    pub fn trace(mut self, trace: impl AsRef<str>) -> Self {
        self.trace = Some(clipped(trace.as_ref(), MAX_NAME_BYTES));
        self
    }

    /// Whatever else a reader needs, as a JSON object.
    pub fn detail(mut self, detail: Value) -> Self {
        self.detail = detail;
        self
    }

    /// When it happened.
    pub fn at(&self) -> Timestamp {
        self.at
    }

    /// The detail as it is stored.
    pub(super) fn detail_text(&self) -> String {
        let text = self.detail.to_string();
        let mut detail = match text.len() > MAX_DETAIL_BYTES {
            true => json!({ "truncated": clipped(&text, MAX_DETAIL_BYTES) }),
            false => self.detail.clone(),
        };
        if let Some(Actor { role, channel, token, .. }) = &self.actor {
            if !detail.is_object() {
                detail = json!({ "value": detail });
            }
            detail["by"] = json!({ "role": role, "channel": channel, "token": token });
        }
        detail.to_string()
    }
}

fn clipped(text: &str, max_bytes: usize) -> String {
    text[..text.floor_char_boundary(max_bytes)].to_owned()
}
