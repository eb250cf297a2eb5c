//! Why recent calls failed. A journal holds no text of a call, so this is kept apart, and briefly.

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use neuron_core::{Error, Outcome, Result};
use serde::{Deserialize, Serialize};

/// How long a failure is kept.
pub const FAILURE_LIFETIME: SignedDuration = SignedDuration::from_hours(7 * 24);
/// How many of one sender's calls of one neuron are kept: so many that ran, and so many refused.
pub const MAX_FAILURES_PER_NEURON: u32 = 20;
/// How many of one sender's calls are kept in all.
pub const MAX_FAILURES_PER_SENDER: u32 = 500;

/// Keeps each sender's latest failures.
#[async_trait]
pub trait FailureStore: Send + Sync {
    /// Adds a failure, and deletes those of its sender that are then past a limit.
    async fn keep_failure(&self, failure: Failure) -> Result<()>;

    /// The failures that match and have not expired, newest first.
    async fn failures(&self, filter: FailureFilter, now: Timestamp) -> Result<Vec<Failure>>;

    /// Deletes the failures that have expired.
    async fn expire_failures(&self, now: Timestamp) -> Result<()>;
}

/// One failed call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    /// The call's id.
    pub invocation_id: String,
    /// Its trace.
    pub trace_id: String,
    /// When it started.
    pub started_at: Timestamp,
    /// Who made the root call.
    pub sender: String,
    /// What was called.
    pub neuron: String,
    /// The version that was called.
    pub version: String,
    /// How it ended.
    pub outcome: Outcome,
    /// False if it was refused before it ran. It then has no journal row.
    pub has_run: bool,
    /// As the call gave it. A Python neuron's message holds its traceback.
    pub error: Error,
    /// The end of what it printed to standard error, where a script's traceback is.
    pub stderr: String,
}

/// Which failures to read. The default is all of them.
#[derive(Clone, Debug, Default)]
pub struct FailureFilter {
    /// Only this neuron's.
    pub neuron: Option<String>,
    /// Only this sender's.
    pub sender: Option<String>,
    /// Only this call's.
    pub invocation: Option<String>,
    /// Only this trace.
    pub trace: Option<String>,
    /// Only this outcome.
    pub outcome: Option<Outcome>,
    /// Only calls that started at or after this time.
    pub since: Option<Timestamp>,
    /// Only calls that started before this time.
    pub until: Option<Timestamp>,
    /// At most this many, the newest.
    pub limit: Option<u32>,
}
