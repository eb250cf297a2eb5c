//! Refusing an action if its subject has changed since the person saw it.

use neuron_core::{Error, ErrorClass, Result};

use super::Caller;

impl Caller {
    /// Refuses an act if this caller [has seen](Caller::having_seen) another `revision` of `what`.
    pub(super) fn check_revision(&self, what: &str, revision: &str) -> Result<()> {
        if self.seen.version.as_deref().is_none_or(|seen| seen == revision) {
            return Ok(());
        }
        let message = format!("{what} has changed since it was shown");
        Err(Error::new(ErrorClass::Conflict, message).hint("nothing was done; look at it again"))
    }
}
