//! A proposal's life: pending, then closed exactly once, then forgotten.

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use neuron_core::{Json, Result};
use serde_json::Value;

use super::{NeverEntry, Periods, Totals};
use crate::AuditEvent;

/// A sender with this many pending proposals gets `overloaded` for the next.
pub const MAX_PENDING_PROPOSALS: u32 = 100;
/// So does a sender whose pending proposals, with their staged files, take this many bytes.
pub const MAX_PENDING_BYTES: u64 = 256 << 20;

/// Keeps proposals. However one closes, its review and payload are erased.
#[async_trait]
pub trait ProposalStore: Send + Sync {
    /// Stores a proposal in place of a pending one for the same sender, trace and neuron.
    async fn propose(&self, new: NewProposal, now: Timestamp) -> Result<()>;

    /// What is shown of the pending proposals of `sender`, or of everyone, oldest first.
    async fn pending(&self, sender: Option<&str>, now: Timestamp) -> Result<Vec<Value>>;

    /// A proposal, unless it is unknown or forgotten.
    async fn proposal(&self, id: &str, now: Timestamp) -> Result<Option<StoredProposal>>;

    /// What only an approver may see, until the proposal is closed.
    async fn review(&self, id: &str) -> Result<Option<Value>>;

    /// What the call continues with, until the proposal is closed.
    async fn payload(&self, id: &str) -> Result<Option<Value>>;

    /// Closes a pending proposal durably, together with its grants, hold or never entries and its
    /// audit entry. Of all who try, in any process, one gets `Some`.
    async fn close(
        &self,
        id: &str,
        closing: Closing,
        entry: AuditEvent,
        now: Timestamp,
    ) -> Result<Option<Consumed>>;

    /// Lets a proposal expire now, if it is still pending, and releases its hold.
    async fn withdraw(&self, id: &str, now: Timestamp) -> Result<()>;

    /// Stores the JSON result of the call that went on after a proposal closed. Its staged files
    /// are gone, and its hold is released.
    async fn record_outcome(&self, id: &str, outcome: String) -> Result<()>;

    /// The result of the call that an approval continued.
    async fn outcome(&self, id: &str) -> Result<Option<Json>>;

    /// Closes what has expired, and returns, once each, the staged names that nobody will commit.
    /// It also releases old holds.
    async fn take_lapsed(&self, now: Timestamp) -> Result<Vec<String>>;
}

neuron_core::words! {
    /// Where a proposal stands.
    ProposalStatus, "proposal status" {
        /// It waits for an answer.
        Pending = "pending",
        /// A person said yes, and that yes is spent.
        Approved = "approved",
        /// A person said no.
        Rejected = "rejected",
        /// A newer one took its place.
        Superseded = "superseded",
        /// Nobody answered in time.
        Expired = "expired",
    }
}

/// A proposal to be stored.
pub struct NewProposal {
    /// Unique.
    pub id: String,
    /// The only one who can answer it.
    pub sender: String,
    /// With `sender` and `neuron`, decides which proposal it supersedes.
    pub trace: Option<String>,
    /// What is called.
    pub neuron: String,
    /// How long it can be answered.
    pub lifetime: SignedDuration,
    /// The name of files that are kept for it.
    pub staged: Option<String>,
    /// The size of those files.
    pub staged_bytes: u64,
    /// A hash of the call that a yes covers.
    pub binding: [u8; 32],
    /// What anyone concerned may see, also after it is closed.
    pub shown: Value,
    /// What only an approver may see.
    pub review: Value,
    /// What the call continues with.
    pub payload: Value,
}

/// A proposal as it stands at some moment.
pub struct StoredProposal {
    /// Where it stands.
    pub status: ProposalStatus,
    /// What anyone concerned may see.
    pub shown: Value,
    /// The name of its staged files, until they are committed or dropped.
    pub staged: Option<String>,
}

/// How a pending proposal is closed.
pub enum Closing {
    /// Yes, perhaps with grants, and with the money for a paid call.
    Approve(Vec<NewGrant>, Option<Hold>),
    /// No, perhaps for good.
    Reject(Vec<NeverEntry>),
}

/// Money that a yes sets aside, until the [`Charge`](crate::Charge) of its call takes over.
pub struct Hold {
    /// How much.
    pub amount: u64,
    /// When it is set aside.
    pub periods: Periods,
    /// An error leaves the proposal pending, and is the result of closing it.
    pub afford: Afford,
}

/// Says, inside a transaction, why the budget has no room. It must be quick and pure.
pub type Afford = Box<dyn Fn(&Totals) -> Result<()> + Send + Sync>;

/// A batch or a standing grant to be stored.
#[derive(Debug)]
pub struct NewGrant {
    /// Names it for revocation.
    pub id: String,
    /// Whose it is.
    pub sender: String,
    /// When a batch ends.
    pub expires_at: Option<Timestamp>,
    /// What it covers.
    pub terms: Value,
}

/// What only the one who closed a proposal gets.
pub struct Consumed {
    /// The hash of the call that a yes covers.
    pub binding: [u8; 32],
    /// What the call continues with.
    pub payload: Value,
}
