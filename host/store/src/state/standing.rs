//! What holds until somebody changes it: tokens, grants, never-lists and escalations.

use async_trait::async_trait;
use jiff::Timestamp;
use neuron_core::Result;
use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{AuditEvent, Holder, NewGrant};

/// Keeps the [`Standing`].
#[async_trait]
pub trait StandingStore: Send + Sync {
    /// The standing, or none if it is still the version `known`. Every call asks this, so that
    /// answer must be cheap.
    async fn standing(&self, known: Option<Version>) -> Result<Option<Standing>>;

    /// Makes the change durably, with its audit entry. False means that it was so already.
    async fn change(&self, change: Change, entry: AuditEvent) -> Result<bool>;

    /// The revision of a shared database that this process knows, which may be a moment behind. A
    /// store that is read afresh for each call has none.
    fn revision(&self) -> Option<Revision> {
        None
    }

    /// Makes this process hear of every change that was made before now.
    async fn catch_up(&self) -> Result<()> {
        Ok(())
    }
}

/// Names one state of all that a node keeps copies of: the standing, marks, policy and neurons.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Revision(pub Vec<i64>);

/// Names one state of the [`Standing`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Version {
    /// Grows with each change.
    pub number: i64,
    /// Random, so that a restored backup never passes for the state that it replaced.
    pub nonce: i64,
}

/// All that people decided beyond one call. Each list is oldest first.
#[derive(Debug, Default)]
pub struct Standing {
    /// Which state this is.
    pub version: Version,
    /// Each valid token, with what it stands for.
    pub tokens: Vec<(TokenHash, Value)>,
    /// The terms of batches and grants, some of which may have expired.
    pub grants: Vec<Value>,
    /// Every sender's never-list.
    pub never: Vec<NeverEntry>,
    /// The scopes that were escalated to `enforce`.
    pub escalated: Vec<String>,
    /// Whether anything holds private data. While nothing does, no call needs to look for marks.
    pub has_marks: bool,
}

/// A change to the [`Standing`].
#[derive(Debug)]
pub enum Change {
    /// Adds a token.
    AddToken {
        /// Names it for revocation.
        id: String,
        /// Stands for its text.
        hash: TokenHash,
        /// What it stands for.
        info: Value,
    },
    /// Removes the token with this id.
    RemoveToken(String),
    /// Adds a grant.
    AddGrant(NewGrant),
    /// Removes the grants with these ids.
    RemoveGrants(Vec<String>),
    /// Removes the marks of these holders, and those beneath a folder.
    RemoveMarks(Vec<Holder>),
    /// Adds to a never-list. An entry that is there already stays as it is.
    AddNever(NeverEntry),
    /// Removes the entry with this sender and effect from the never-list.
    RemoveNever(NeverEntry),
    /// Switches this scope to `enforce`.
    Escalate(String),
    /// Ends the escalation of this scope, and starts its count of strikes afresh.
    ResetEscalation(String),
}

/// What stands for a token in storage. Tokens are long and random, so a plain hash is enough.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TokenHash(pub [u8; 32]);

impl TokenHash {
    /// The hash of a token's text.
    pub fn of(token: &str) -> Self {
        Self(Sha256::digest(token).into())
    }
}

/// Something that a sender never wants done, or asked about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct NeverEntry {
    /// Whose it is.
    pub sender: String,
    /// An effect class, or one effect.
    pub effect: String,
    /// When it was added.
    pub created_at: Timestamp,
    /// Why.
    pub reason: Option<String>,
}
