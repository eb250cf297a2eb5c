//! What the caller knows about the world and hands in, since the policy reads nothing itself.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use neuron_core::{Digest, Effect, ForbiddenPaths, Result, TrustScore};

use crate::{Call, Check, Selector, Spending};

/// Gives the real path of a spelling: `~` is the home, and a relative path starts at `files/`.
pub type Resolve<'a> = &'a dyn Fn(&str) -> Result<PathBuf>;

/// The state that a decision depends on.
///
/// `consents` and `trust` only ever turn an ask into an allow, so a caller may decide without
/// them first, and fetch them only for an ask.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    /// The present.
    pub now: Timestamp,
    /// The forbidden places, with [`Policy::forbidden`](crate::Policy::forbidden) among them.
    pub floor: &'a ForbiddenPaths,
    /// Used only for the path arguments and commands of tools that run outside the sandbox.
    pub resolve: Resolve<'a>,
    /// The embedding runtime's additions to the constitution.
    pub checks: &'a [Arc<dyn Check>],
    /// This sender's never-list.
    pub never: &'a [Selector],
    /// Calls so far, this one not counted.
    pub counts: Counts,
    /// Money spent and reserved so far, this call not counted.
    pub spending: Spending,
    /// Scopes that were escalated to `enforce`.
    pub escalated: &'a [String],
    /// Batches and standing grants. Those that expired or do not fit are ignored.
    pub consents: &'a [Consent],
    /// Scores of the reachable neurons, already decayed.
    pub trust: &'a [TrustScore],
}

impl<'a> Facts<'a> {
    /// A world in which nothing has happened yet.
    pub fn new(now: Timestamp, floor: &'a ForbiddenPaths, resolve: Resolve<'a>) -> Self {
        Self {
            now,
            floor,
            resolve,
            checks: &[],
            never: &[],
            counts: Counts::default(),
            spending: Spending::default(),
            escalated: &[],
            consents: &[],
            trust: &[],
        }
    }
}

/// How many calls each rate limit has seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// By this sender, in the last minute.
    pub sender_minute: u64,
    /// Of this neuron or tool, in the last minute.
    pub tool_minute: u64,
    /// In this trace.
    pub trace: u64,
    /// Of this neuron, in the last hour.
    pub tool_hour: u64,
    /// The manifest's `max_invocations_per_hour`, which `tool_hour` is held to.
    pub tool_hour_limit: Option<u32>,
}

/// A person's yes that outlasts one call: a batch, or a standing grant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Consent {
    /// Reported as the deciding rule.
    pub id: String,
    /// Whose calls it covers.
    pub sender: String,
    /// The target that was shown.
    pub name: String,
    /// Every reachable digest at the time, in any order.
    pub digests: Vec<Digest>,
    /// The effects that were shown.
    pub effects: Vec<Effect>,
    /// When a batch ends; a standing grant has no end.
    pub expires_at: Option<Timestamp>,
}

impl Consent {
    pub(crate) fn binds(&self, call: &Call<'_>, now: Timestamp) -> bool {
        self.sender == call.sender
            && self.name == call.target.name
            && self.expires_at.is_none_or(|end| now < end)
            && call.digests().all(|digest| self.digests.contains(&digest))
            && self.digests.iter().all(|bound| call.digests().any(|digest| digest == *bound))
    }
}
