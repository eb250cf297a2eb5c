//! What is written down for people to read later: the audit log, and the latest decisions.

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use neuron_core::Result;
use serde::{Deserialize, Serialize};

use crate::{AuditEntry, AuditEvent, AuditFilter, AuditReport};

/// Keeps the audit log, and each sender's latest decisions.
#[async_trait]
pub trait RecordStore: Send + Sync {
    /// Appends an entry durably.
    async fn record(&self, event: AuditEvent) -> Result<()>;

    /// The same, unless the log has this very act, with the same time and detail.
    async fn record_once(&self, event: AuditEvent) -> Result<()>;

    /// The entries that match, newest first.
    async fn audit_entries(&self, filter: AuditFilter) -> Result<Vec<AuditEntry>>;

    /// Looks for entries that were edited, added, deleted, reordered or cut off the end.
    async fn verify_audit(&self) -> Result<AuditReport>;

    /// Appends a decision. With a `strike_window` it is a strike, a would-be denial that counts
    /// toward escalating its scope, and the result is the number of that scope's strikes in the
    /// window.
    async fn record_decision(
        &self,
        record: DecisionRecord,
        strike_window: Option<SignedDuration>,
    ) -> Result<u64>;

    /// The decisions that match, newest first.
    async fn decisions(&self, filter: DecisionFilter) -> Result<Vec<DecisionRecord>>;
}

/// One decision. It holds a keyed hash of the arguments, never their text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DecisionRecord {
    /// Grows with each record; the log assigns it.
    pub id: i64,
    /// When it was made.
    pub at: Timestamp,
    /// Who asked.
    pub sender: String,
    /// The tool or neuron.
    pub tool: String,
    /// The trace or session.
    pub trace: Option<String>,
    /// The keyed hash of the arguments.
    pub input_hash: String,
    /// `allow`, `ask` or `deny`; what it would have been, if `would_block`.
    pub effect: String,
    /// The deciding rule.
    pub rule: Option<String>,
    /// Why.
    pub reason: String,
    /// Whether `dry_run` let through what a rule would have stopped.
    pub would_block: bool,
    /// The sender's scope, if `would_block`.
    pub scope: Option<String>,
}

/// Which records to read. The default is the latest hundred.
#[derive(Clone, Debug)]
pub struct DecisionFilter {
    /// Only this sender's.
    pub sender: Option<String>,
    /// Only what `dry_run` would have blocked.
    pub would_block: bool,
    /// For the next page, the last id of this one.
    pub before: Option<i64>,
    /// At most this many.
    pub limit: u32,
}

impl Default for DecisionFilter {
    fn default() -> Self {
        Self { sender: None, would_block: false, before: None, limit: 100 }
    }
}
