//! Decisions that outlast a call. Processes cache these, so every change is announced.

use jiff::Timestamp;
use neuron_core::Result;
use rusqlite::{OptionalExtension, Transaction, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Approvals;
use crate::lazy::{AsJson, At};

/// A batch or a standing grant.
pub struct StoredGrant<T> {
    /// Names it for revocation.
    pub id: String,
    /// Whose it is.
    pub sender: String,
    /// When a batch ends.
    pub expires_at: Option<Timestamp>,
    /// What it covers.
    pub terms: T,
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

/// All that a decision needs from this database, oldest first.
pub struct Standing<T> {
    /// The terms of batches and grants, some of which may have expired.
    pub grants: Vec<T>,
    /// Every sender's never-list.
    pub never: Vec<NeverEntry>,
    /// The scopes that were escalated to `enforce`.
    pub escalated: Vec<String>,
}

impl<T> Default for Standing<T> {
    fn default() -> Self {
        Self { grants: Vec::new(), never: Vec::new(), escalated: Vec::new() }
    }
}

impl Approvals {
    /// Changes whenever any process changes what [`standing`](Self::standing) gives. It runs no SQL.
    pub fn generation(&self) -> Result<u64> {
        self.0.generation()
    }

    /// Grants, never-lists and escalations.
    pub fn standing<T: DeserializeOwned>(&self) -> Result<Standing<T>> {
        self.0.load(|transaction| {
            let grants = transaction
                .prepare("SELECT terms FROM grants ORDER BY rowid")?
                .query_map([], |row| Ok(row.get::<_, AsJson<T>>(0)?.0))?
                .collect::<rusqlite::Result<_>>()?;
            let never = transaction
                .prepare(
                    "SELECT sender, effect, created_at, reason FROM never_list ORDER BY rowid",
                )?
                .query_map([], |row| {
                    Ok(NeverEntry {
                        sender: row.get(0)?,
                        effect: row.get(1)?,
                        created_at: row.get::<_, At>(2)?.0,
                        reason: row.get(3)?,
                    })
                })?
                .collect::<rusqlite::Result<_>>()?;
            let escalated = transaction
                .prepare("SELECT scope FROM escalations ORDER BY rowid")?
                .query_map([], |row| row.get(0))?
                .collect::<rusqlite::Result<_>>()?;
            Ok(Standing { grants, never, escalated })
        })
    }

    /// Removes a grant of `sender`, or of anyone, and returns its terms.
    pub fn revoke_grant<T: DeserializeOwned>(
        &self,
        id: &str,
        sender: Option<&str>,
    ) -> Result<Option<T>> {
        let delete =
            "DELETE FROM grants WHERE id = ?1 AND (?2 IS NULL OR sender = ?2) RETURNING terms";
        self.change(|transaction| {
            transaction
                .query_row(delete, params![id, sender], |row| Ok(row.get::<_, AsJson<T>>(0)?.0))
                .optional()
        })
    }

    /// Adds to a never-list. An entry that is there already stays as it is.
    pub fn add_never(&self, entry: &NeverEntry) -> Result<()> {
        self.change(|transaction| insert_never(transaction, entry))
    }

    /// Removes from a never-list.
    pub fn revoke_never(&self, sender: &str, effect: &str) -> Result<()> {
        let delete = "DELETE FROM never_list WHERE sender = ? AND effect = ?";
        self.change(|transaction| transaction.execute(delete, [sender, effect]).map(drop))
    }

    /// Escalates a scope or resets it; false if it was so already.
    pub fn set_escalated(&self, scope: &str, escalated: bool) -> Result<bool> {
        let statement = match escalated {
            true => "INSERT OR IGNORE INTO escalations VALUES (?)",
            false => "DELETE FROM escalations WHERE scope = ?",
        };
        self.change(|transaction| Ok(transaction.execute(statement, [scope])? > 0))
    }

    fn change<T>(&self, change: impl FnOnce(&Transaction<'_>) -> rusqlite::Result<T>) -> Result<T> {
        self.0.db.write(|transaction| {
            self.0.announce()?;
            change(transaction)
        })
    }
}

pub(super) fn insert_never(
    transaction: &Transaction<'_>,
    entry: &NeverEntry,
) -> rusqlite::Result<()> {
    let values = params![entry.sender, entry.effect, At(entry.created_at), entry.reason];
    transaction.execute("INSERT OR IGNORE INTO never_list VALUES (?, ?, ?, ?)", values).map(drop)
}

pub(super) fn insert_grant(
    transaction: &Transaction<'_>,
    grant: &StoredGrant<impl Serialize>,
    now: Timestamp,
) -> rusqlite::Result<()> {
    transaction.execute("DELETE FROM grants WHERE expires_at <= ?", [At(now)])?;
    let values = params![grant.id, grant.sender, grant.expires_at.map(At), AsJson(&grant.terms)];
    transaction.execute("INSERT INTO grants VALUES (?, ?, ?, ?)", values).map(drop)
}
