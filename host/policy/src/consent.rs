//! A person's yes that outlasts one call.

use jiff::Timestamp;
use neuron_core::{Digest, Effect, words};

use crate::Call;

words! {
    /// Whose calls a grant covers, and for what.
    GrantKind, "kind of grant" {
        /// The effects that a proposal showed, for exactly those versions.
        Shown = "shown",
        /// Folders and hosts, for exactly those versions.
        Neuron = "neuron",
        /// Folders and hosts, for all of a sender's neurons and scripts.
        AllCode = "all_code",
        /// What an install's proposal showed of the first call. That call uses it up.
        FirstCall = "first_call",
    }
}

/// A batch, or a grant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Consent {
    /// Reported as the deciding rule.
    pub id: String,
    /// What it covers.
    pub kind: GrantKind,
    /// Whose calls it covers.
    pub sender: String,
    /// The one session in which it holds, if it does not hold in all.
    pub session: Option<String>,
    /// The target that was shown.
    pub name: String,
    /// Every reachable digest at the time, in any order.
    pub digests: Vec<Digest>,
    /// What it permits.
    pub effects: Vec<Effect>,
    /// When it was given.
    pub given_at: Timestamp,
    /// When it ends; a standing grant has no end.
    pub expires_at: Option<Timestamp>,
}

impl Consent {
    /// Whether it was given for this sender, session and code, and has not ended.
    pub fn binds(&self, call: &Call<'_>, now: Timestamp) -> bool {
        // A batch that was given while the clock was far ahead must not last until that future
        // time.
        let is_running = |end: Timestamp| {
            now < end && self.given_at.duration_since(now) <= end.duration_since(self.given_at)
        };
        let is_same_code = || {
            self.name == call.target.name
                && call.digests().all(|digest| self.digests.contains(&digest))
                && self.digests.iter().all(|bound| call.digests().any(|digest| digest == *bound))
        };
        self.sender == call.sender
            && self.session.as_deref().is_none_or(|session| call.session == Some(session))
            && self.expires_at.is_none_or(is_running)
            && (self.kind == GrantKind::AllCode || is_same_code())
    }
}
