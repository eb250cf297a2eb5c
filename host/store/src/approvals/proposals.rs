//! A proposal's life: pending, then closed exactly once, then forgotten.

use jiff::{SignedDuration, Timestamp};
use neuron_core::{Error, ErrorClass, Json, Result};
use rusqlite::{OptionalExtension, Row, Transaction, params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::standing::{insert_grant, insert_never};
use super::{Approvals, Closing, Consumed, NewProposal, ProposalStatus, StoredProposal};
use crate::lazy::{AsJson, At, aborted};

const MAX_PENDING_PER_SENDER: i64 = 100;
const MAX_PENDING_BYTES_PER_SENDER: i64 = 256 << 20;
/// How long a closed proposal and its outcome are kept.
const CLOSED_KEPT: SignedDuration = SignedDuration::from_hours(24);
/// How many are kept of those that nobody answered, which an agent can make at will.
const UNANSWERED_KEPT: i64 = 1000;
/// An approved change that has no outcome after this long was cut off by a crash.
const COMMIT_GRACE: SignedDuration = SignedDuration::from_hours(1);

/// Closes proposals, and erases all that they held of the input.
const CLOSE: &str =
    "UPDATE proposals SET review = NULL, payload = NULL, status = ?1, closed_at = ?2
                     WHERE status = 'pending'";

impl Approvals {
    /// Stores a proposal in place of a pending one for the same sender, trace and neuron.
    pub fn propose(&self, new: &NewProposal<'_, impl Serialize>, now: Timestamp) -> Result<()> {
        let (erased, stored) = self.0.db.write(|transaction| {
            let mut erased = sweep(transaction, now)?;
            erased += transaction.execute(
                &format!("{CLOSE} AND sender = ?3 AND trace = ?4 AND neuron = ?5"),
                params![ProposalStatus::Superseded.as_str(), At(now), new.sender, new.trace, new.neuron],
            )?;
            let (count, bytes): (i64, i64) = transaction.query_row(
                "SELECT count(*), coalesce(sum(octet_length(review) + octet_length(payload)), 0)
                 FROM proposals WHERE status = 'pending' AND sender = ?",
                [new.sender],
                |row| Ok((row.get(0)?, row.get(1)?)),
            )?;
            if count >= MAX_PENDING_PER_SENDER || bytes >= MAX_PENDING_BYTES_PER_SENDER {
                return Ok((erased, Err(too_many(new.sender, count))));
            }
            transaction.execute(
                "INSERT INTO proposals VALUES (?, ?, ?, ?, 'pending', ?, NULL, ?, ?, ?, NULL, ?, ?)",
                params![
                    new.id,
                    new.sender,
                    new.trace,
                    new.neuron,
                    At(new.expires_at),
                    new.staged,
                    new.binding,
                    AsJson(new.shown),
                    AsJson(new.review),
                    AsJson(new.payload)
                ],
            )?;
            Ok((erased, Ok(())))
        })?;
        self.shred(erased);
        stored
    }

    /// What is shown of the pending proposals of `sender`, or of everyone, oldest first.
    pub fn pending<T: DeserializeOwned>(
        &self,
        sender: Option<&str>,
        now: Timestamp,
    ) -> Result<Vec<T>> {
        self.0.db.read(|transaction| {
            transaction
                .prepare_cached(
                    "SELECT shown FROM proposals
                     WHERE status = 'pending' AND expires_at > ?1 AND (?2 IS NULL OR sender = ?2)
                     ORDER BY expires_at, rowid",
                )?
                .query_map(params![At(now), sender], |row| Ok(row.get::<_, AsJson<T>>(0)?.0))?
                .collect()
        })
    }

    /// A proposal, unless it is unknown or forgotten.
    pub fn find<T: DeserializeOwned>(
        &self,
        id: &str,
        now: Timestamp,
    ) -> Result<Option<StoredProposal<T>>> {
        let select = "SELECT status, expires_at, shown FROM proposals
                      WHERE id = ? AND coalesce(closed_at, expires_at) > ?";
        let values = params![id, At(now - CLOSED_KEPT)];
        self.0.db.read(|transaction| {
            transaction.query_row(select, values, |row| stored(row, now)).optional()
        })
    }

    /// What only an approver may see, until the proposal is closed.
    pub fn review(&self, id: &str) -> Result<Option<Value>> {
        self.document("SELECT review FROM proposals WHERE id = ? AND review NOT NULL", id)
    }

    /// The result of the call that an approval continued.
    pub fn outcome(&self, id: &str) -> Result<Option<Json>> {
        self.document("SELECT outcome FROM proposals WHERE id = ? AND outcome NOT NULL", id)
    }

    /// Closes a pending proposal of `sender`. Of all who try, in any process, one gets `Some`.
    pub fn close(
        &self,
        id: &str,
        sender: &str,
        closing: &Closing<impl Serialize>,
        now: Timestamp,
    ) -> Result<Option<Consumed>> {
        let consumed = self.0.db.write(|transaction| {
            let pending = transaction.query_row(
                "SELECT binding, payload FROM proposals
                 WHERE id = ? AND sender = ? AND status = 'pending' AND expires_at > ?",
                params![id, sender, At(now)],
                |row| Ok(Consumed { binding: row.get(0)?, payload: row.get::<_, AsJson<_>>(1)?.0 }),
            );
            let Some(consumed) = pending.optional()? else {
                return Ok(None);
            };
            let status = match closing {
                Closing::Approve(grant) => {
                    if let Some(grant) = grant {
                        insert_grant(transaction, grant, now)?;
                    }
                    ProposalStatus::Approved
                }
                Closing::Reject(never) => {
                    for entry in never {
                        insert_never(transaction, entry)?;
                    }
                    ProposalStatus::Rejected
                }
            };
            self.0.announce()?;
            transaction
                .execute(&format!("{CLOSE} AND id = ?3"), params![status.as_str(), At(now), id])?;
            Ok(Some(consumed))
        })?;
        self.shred(consumed.iter().len());
        Ok(consumed)
    }

    /// Stores the result of the call that an approval continued, whose staged files are now gone.
    pub fn record_outcome(&self, id: &str, outcome: &impl Serialize) -> Result<()> {
        let update =
            "UPDATE proposals SET outcome = ?, staged = NULL WHERE id = ? AND status = 'approved'";
        self.0.db.write(|transaction| {
            transaction.execute(update, params![AsJson(outcome), id]).map(drop)
        })
    }

    /// Closes what has expired, and returns, once each, the staged names that nobody will commit.
    pub fn take_lapsed(&self, now: Timestamp) -> Result<Vec<String>> {
        let lapsed =
            "staged NOT NULL AND status != 'pending' AND (status != 'approved' OR closed_at <= ?)";
        let cut_off = [At(now - COMMIT_GRACE)];
        let (erased, names) = self.0.load(|transaction| {
            let erased = sweep(transaction, now)?;
            let names = transaction
                .prepare(&format!("SELECT staged FROM proposals WHERE {lapsed}"))?
                .query_map(cut_off, |row| row.get(0))?
                .collect::<rusqlite::Result<_>>()?;
            transaction
                .execute(&format!("UPDATE proposals SET staged = NULL WHERE {lapsed}"), cut_off)?;
            Ok((erased, names))
        })?;
        self.shred(erased);
        Ok(names)
    }

    fn document<T: DeserializeOwned>(&self, select: &str, id: &str) -> Result<Option<T>> {
        self.0.db.read(|transaction| {
            transaction.query_row(select, [id], |row| Ok(row.get::<_, AsJson<_>>(0)?.0)).optional()
        })
    }

    fn shred(&self, erased: usize) {
        if erased > 0 {
            self.0.db.shred_log();
        }
    }
}

/// Closes what has expired and forgets what is old. Returns how many rows lost their contents.
fn sweep(transaction: &Transaction<'_>, now: Timestamp) -> rusqlite::Result<usize> {
    let expired = transaction.execute(
        &format!("{CLOSE} AND expires_at <= ?2"),
        params![ProposalStatus::Expired.as_str(), At(now)],
    )?;
    let forgotten = transaction.execute(
        "DELETE FROM proposals WHERE staged IS NULL AND (closed_at <= ? OR rowid IN (
             SELECT rowid FROM proposals WHERE status IN ('superseded', 'expired')
             ORDER BY rowid DESC LIMIT -1 OFFSET ?))",
        params![At(now - CLOSED_KEPT), UNANSWERED_KEPT],
    )?;
    Ok(expired + forgotten)
}

fn stored<T: DeserializeOwned>(
    row: &Row<'_>,
    now: Timestamp,
) -> rusqlite::Result<StoredProposal<T>> {
    let status = serde_json::from_value(Value::String(row.get(0)?)).map_err(aborted)?;
    let At(expires_at) = row.get(1)?;
    Ok(StoredProposal {
        status: match status {
            ProposalStatus::Pending if expires_at <= now => ProposalStatus::Expired,
            status => status,
        },
        shown: row.get::<_, AsJson<T>>(2)?.0,
    })
}

fn too_many(sender: &str, count: i64) -> Error {
    let message =
        format!("`{sender}` has {count} proposals waiting, and there is no room for more");
    Error::new(ErrorClass::Overloaded, message).hint("answer them, or wait for them to expire")
}
