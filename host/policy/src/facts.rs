//! What the caller knows about the world and hands in, since the policy reads nothing itself.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use neuron_core::{ForbiddenPaths, Result, TrustScore};

use crate::{Check, Consent, Selector, Spending};

/// Gives the real path of a spelling: `~` is the home, and a relative path starts at `files/`.
pub type Resolve<'a> = &'a dyn Fn(&str) -> Result<PathBuf>;

/// Says whether the file system takes names in another letter case for this path.
pub type IgnoresCase = fn(&Path) -> bool;

/// The state that a decision depends on.
///
/// `consents` and `trust` only ever turn an ask into an allow, so a caller may decide without
/// them first, and fetch them only for an ask.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    /// The present.
    pub now: Timestamp,
    /// The forbidden places, with [`Policy::forbidden`](crate::Policy::forbidden) among them.
    pub forbidden: &'a ForbiddenPaths,
    /// Used only for the path arguments and commands of tools that run outside the sandbox.
    pub resolve: Resolve<'a>,
    /// Asked only when a path differs in letter case alone from one that is denied or asked about.
    pub ignores_case: IgnoresCase,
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
    pub fn new(now: Timestamp, forbidden: &'a ForbiddenPaths, resolve: Resolve<'a>) -> Self {
        Self {
            now,
            forbidden,
            resolve,
            ignores_case: ForbiddenPaths::ignores_case,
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
    pub tool_minute: ToolCounts,
    /// In this trace.
    pub trace: u64,
    /// Of this neuron, in the last hour.
    pub tool_hour: ToolCounts,
    /// The manifest's `max_invocations_per_hour`, which `tool_hour` is held to.
    pub tool_hour_limit: Option<u32>,
}

/// The calls of one neuron or tool, whose limit all senders share.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ToolCounts {
    /// By anyone.
    pub all: u64,
    /// By this sender.
    pub own: u64,
    /// How many other senders made any.
    pub other_senders: u64,
}

impl ToolCounts {
    /// Whether this sender is refused: the limit is reached, and the sender has had its equal
    /// share. With only one other sender, that share is never rounded down to zero.
    pub(crate) fn exhaust(self, limit: u64) -> bool {
        let share = match self.other_senders {
            1 if limit == 1 => 1,
            others => limit / others.saturating_add(1),
        };
        self.all >= limit && self.own >= share
    }
}
