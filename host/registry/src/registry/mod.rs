//! The neurons installed in a workspace.

mod cache;
mod install;
mod journals;
mod layout;
mod lifecycle;
mod load;
mod remove;
mod rotation;
mod status;
mod transient;

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use neuron_core::{Clock, Context, Result};
use neuron_store::AuditEvent;
use parking_lot::RwLock;
use serde_json::Value;

pub use self::install::{Installed, Version};
use self::journals::Journals;
pub use self::lifecycle::DORMANT_AFTER;
pub use self::remove::Removed;
pub use self::rotation::Rotation;
pub use self::status::Status;
use crate::Workspace;
use crate::stamp::Stamp;

/// Loads, installs and retires neurons. Any number of processes may do so on one workspace.
///
/// Where a method takes `by`, that is the sender whom the audit log names.
pub struct Registry {
    workspace: Arc<Workspace>,
    clock: Clock,
    cache: RwLock<HashMap<String, Arc<cache::Cached>>>,
    journals: Journals,
}

impl Registry {
    /// A registry that has read nothing yet.
    pub fn new(workspace: Arc<Workspace>, clock: Clock) -> Self {
        Self { workspace, clock, cache: RwLock::default(), journals: Journals::default() }
    }

    /// The workspace that it serves.
    pub fn workspace(&self) -> &Arc<Workspace> {
        &self.workspace
    }

    /// The clock that it ages neurons by.
    pub fn clock(&self) -> &Clock {
        &self.clock
    }

    /// A number that changes when any process changes a neuron, or a directory is moved in or out.
    pub fn generation(&self) -> Result<u64> {
        let mut hasher = DefaultHasher::new();
        let neurons = self.workspace.neurons();
        (Stamp::of(neurons), Stamp::of_content(neurons)).hash(&mut hasher);
        Ok(hasher.finish())
    }

    /// Gives `neurons/` a new modification time, which changes the [`Self::generation`].
    fn mark_changed(&self) -> Result<()> {
        let neurons = self.workspace.neurons();
        (std::fs::File::open(neurons)
            .and_then(|dir| dir.set_modified(std::time::SystemTime::now())))
        .host_context(|| format!("cannot touch `{}`", neurons.display()))
    }

    /// Tells running hosts and the audit log of a change that has been made.
    fn announce(
        &self,
        event: &str,
        neuron: Option<&str>,
        by: Option<&str>,
        detail: Value,
    ) -> Result<()> {
        self.mark_changed()?;
        let mut entry = AuditEvent::new(event, self.clock.now()).detail(detail);
        if let Some(neuron) = neuron {
            entry = entry.neuron(neuron);
        }
        if let Some(sender) = by {
            entry = entry.sender(sender);
        }
        let recorded = self.workspace.audit().and_then(|audit| audit.record(entry));
        recorded.map_err(|error| {
            error.at(format_args!("`{event}` took effect, but is not in the audit log"))
        })
    }
}
