//! Sessions: what a grant "for this session" lasts for, and what remembers private reads.

use std::sync::Arc;

use jiff::SignedDuration;
use neuron_core::{Result, Sources};
use neuron_store::{Holder, HolderKind};
use serde::{Deserialize, Serialize};

use crate::Host;

/// A program may end without saying so. Its session's marks expire this long after the last was
/// added.
const MEMORY_LIFETIME: SignedDuration = SignedDuration::from_hours(30 * 24);

/// One conversation with the host. The host issues it, so a caller cannot choose or shed it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Session {
    id: Arc<str>,
    /// The session of the operator's program that this is, or that delegated this.
    program: Option<Arc<str>>,
}

impl Session {
    /// The session of a program that embeds the host.
    pub(crate) fn of_program() -> Self {
        let id = new_id();
        Self { program: Some(id.clone()), id }
    }

    /// A new session for an agent or an approver that this session's operator has identified.
    pub(crate) fn delegated(&self) -> Self {
        Self { id: new_id(), program: self.program.clone() }
    }

    /// The host cannot tell a token's conversations apart, so all of a sender's are one session.
    pub(crate) fn of_sender(sender: &str) -> Self {
        Self { id: format!("sender:{sender}").into(), program: None }
    }

    /// The host cannot tell which commands belong together, so all of them are one session.
    pub(crate) fn of_commands() -> Self {
        Self { id: "commands".into(), program: None }
    }

    pub(crate) fn id(&self) -> &str {
        &self.id
    }

    /// Whether it lives in this process alone.
    pub(crate) fn can_end(&self) -> bool {
        self.program.is_some()
    }

    /// Marks it durably as having read from these sources for `sender`.
    ///
    /// An agent can reconnect and go on with the same conversation, so its marks are its sender's.
    pub(crate) async fn remember(&self, host: &Host, sender: &str, sources: Sources) -> Result<()> {
        let own = self.program.as_deref().filter(|program| *program == &*self.id);
        let holder = Holder::new(HolderKind::Session, sender, own.unwrap_or_default());
        let until = own.map(|_| host.clock().now() + MEMORY_LIFETIME);
        host.0.governance.remember(holder, sources, until).await
    }

    /// The holders whose marks apply to this session: its sender, and its program if it has one.
    pub(crate) fn memories(&self, sender: &str) -> Vec<Holder> {
        let names = [""].into_iter().chain(self.program.as_deref());
        names.map(|name| Holder::new(HolderKind::Session, sender, name)).collect()
    }
}

fn new_id() -> Arc<str> {
    uuid::Uuid::new_v4().simple().to_string().into()
}
