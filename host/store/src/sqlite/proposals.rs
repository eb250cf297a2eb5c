//! Proposals, in `approvals.sqlite`.

use async_trait::async_trait;
use jiff::Timestamp;
use neuron_core::{Json, Result};
use rusqlite::{Connection, OptionalExtension, params};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::handle::Access;
use super::{SqliteStore, holds, standing};
use crate::lazy::{AsJson, At, aborted};
use crate::rules::proposals::{
    CLOSED_KEPT, COMMIT_GRACE, UNANSWERED_BYTES_KEPT, UNANSWERED_KEPT, ensure_room,
};
use crate::{
    AuditEvent, Change, Closing, Consumed, NewProposal, ProposalStatus, ProposalStore,
    StoredProposal,
};

/// Closes proposals, and erases all that they held of the input.
const CLOSE: &str =
    "UPDATE proposals SET review = NULL, payload = NULL, status = ?1, closed_at = ?2
                     WHERE status = 'pending'";

/// Whether a proposal can be answered at `?2`. One made while the clock ran ahead cannot.
fn in_time() -> String {
    // The proposals of the first release have no row, and last ten minutes.
    let lifetime = "SELECT micros FROM lifetimes WHERE lifetimes.id = proposals.id";
    format!("expires_at - ?2 BETWEEN 1 AND 2 * coalesce(({lifetime}), 600000000)")
}

#[async_trait]
impl ProposalStore for SqliteStore {
    async fn propose(&self, new: NewProposal, now: Timestamp) -> Result<()> {
        let propose = self.approvals.blocking(move |handle| {
            let (erased, stored) = handle.transact(Access::Write, |connection| {
                let swept = sweep(connection, now)?;
                let stored = insert(connection, &new, now)?;
                Ok((swept + *stored.as_ref().unwrap_or(&0), stored))
            })?;
            if erased > 0 {
                handle.scrub();
            }
            stored.map(drop)
        });
        propose.await
    }

    async fn pending(&self, sender: Option<&str>, now: Timestamp) -> Result<Vec<Value>> {
        let sender = sender.map(str::to_owned);
        let select = format!(
            "SELECT shown FROM proposals
             WHERE status = 'pending' AND (?1 IS NULL OR sender = ?1) AND {}
             ORDER BY expires_at, rowid",
            in_time()
        );
        let read = self.approvals.read(move |connection| {
            connection
                .prepare_cached(&select)?
                .query_map(params![sender, At(now)], |row| Ok(row.get::<_, AsJson<Value>>(0)?.0))?
                .collect()
        });
        read.await
    }

    async fn proposal(&self, id: &str, now: Timestamp) -> Result<Option<StoredProposal>> {
        let id = id.to_owned();
        let select = format!(
            "SELECT iif(status = 'pending' AND NOT ({}), 'expired', status), shown, staged
             FROM proposals WHERE id = ?1 AND coalesce(closed_at, expires_at) > ?3",
            in_time()
        );
        let read = self.approvals.read(move |connection| {
            let values = params![id, At(now), At(now - CLOSED_KEPT)];
            let found = connection.query_row(&select, values, |row| {
                let status = row.get::<_, String>(0)?.parse().map_err(aborted)?;
                Ok(StoredProposal {
                    status,
                    shown: row.get::<_, AsJson<_>>(1)?.0,
                    staged: row.get(2)?,
                })
            });
            found.optional()
        });
        read.await
    }

    async fn review(&self, id: &str) -> Result<Option<Value>> {
        self.document("SELECT review FROM proposals WHERE id = ? AND review NOT NULL", id).await
    }

    async fn payload(&self, id: &str) -> Result<Option<Value>> {
        self.document("SELECT payload FROM proposals WHERE id = ? AND payload NOT NULL", id).await
    }

    async fn close(
        &self,
        id: &str,
        closing: Closing,
        entry: AuditEvent,
        now: Timestamp,
    ) -> Result<Option<Consumed>> {
        let (id, usage) = (id.to_owned(), self.usage.clone());
        self.audited(&self.approvals, entry, move |connection| {
            let Some(consumed) = answerable(connection, &id, now)? else { return Ok(Ok(None)) };
            if let Closing::Approve(_, Some(hold)) = &closing
                && let Err(refusal) = holds::take(&usage, &id, hold)
            {
                return Ok(Err(refusal));
            }
            close(connection, &id, &closing, now).map(|()| Ok(Some(consumed)))
        })
        .await
    }

    async fn withdraw(&self, id: &str, now: Timestamp) -> Result<()> {
        let (held, id, status) = (id, id.to_owned(), ProposalStatus::Expired.as_str());
        let withdraw = self.approvals.blocking(move |handle| {
            let erased = handle.transact(Access::Write, |connection| {
                connection.execute(&format!("{CLOSE} AND id = ?3"), params![status, At(now), id])
            })?;
            if erased > 0 {
                handle.scrub();
            }
            Ok(())
        });
        withdraw.await?;
        self.release_hold(held).await;
        Ok(())
    }

    async fn record_outcome(&self, id: &str, outcome: String) -> Result<()> {
        self.release_hold(id).await;
        let id = id.to_owned();
        let update =
            "UPDATE proposals SET outcome = ?, staged = NULL WHERE id = ? AND status != 'pending'";
        let write = move |connection: &Connection| connection.execute(update, [&outcome, &id]);
        self.approvals.write(write).await.map(drop)
    }

    async fn outcome(&self, id: &str) -> Result<Option<Json>> {
        self.document("SELECT outcome FROM proposals WHERE id = ? AND outcome NOT NULL", id).await
    }

    async fn take_lapsed(&self, now: Timestamp) -> Result<Vec<String>> {
        self.release_old_holds(now).await;
        let lapsed =
            "staged NOT NULL AND status != 'pending' AND (status != 'approved' OR closed_at <= ?)";
        let cut_off = [At(now - COMMIT_GRACE)];
        let take = self.approvals.if_present(move |handle| {
            let (erased, names) = handle.transact(Access::Write, |connection| {
                let erased = sweep(connection, now)?;
                let names = connection
                    .prepare(&format!("SELECT staged FROM proposals WHERE {lapsed}"))?
                    .query_map(cut_off, |row| row.get(0))?
                    .collect::<rusqlite::Result<Vec<String>>>()?;
                connection.execute(
                    &format!("UPDATE proposals SET staged = NULL WHERE {lapsed}"),
                    cut_off,
                )?;
                Ok((erased, names))
            })?;
            if erased > 0 {
                handle.scrub();
            }
            Ok(names)
        });
        take.await
    }
}

impl SqliteStore {
    async fn document<T: DeserializeOwned + Send + 'static>(
        &self,
        select: &'static str,
        id: &str,
    ) -> Result<Option<T>> {
        let id = id.to_owned();
        let read = self.approvals.read(move |connection| {
            connection.query_row(select, [&id], |row| Ok(row.get::<_, AsJson<T>>(0)?.0)).optional()
        });
        read.await
    }
}

/// Returns how many rows lost their contents. The inner error says that the sender has no room.
fn insert(
    connection: &Connection,
    new: &NewProposal,
    now: Timestamp,
) -> rusqlite::Result<Result<usize>> {
    let (count, bytes): (i64, f64) = connection.query_row(
        "SELECT count(*), total(staged_bytes)
              + total(octet_length(shown) + octet_length(review) + octet_length(payload))
         FROM proposals LEFT JOIN staged_sizes USING (id)
         WHERE status = 'pending' AND sender = ? AND (trace = ? AND neuron = ?) IS NOT TRUE",
        params![new.sender, new.trace, new.neuron],
        |row| row.try_into(),
    )?;
    if let Err(no_room) = ensure_room(&new.sender, count, bytes) {
        return Ok(Err(no_room));
    }
    let superseded = connection.execute(
        &format!("{CLOSE} AND sender = ?3 AND trace = ?4 AND neuron = ?5"),
        params![ProposalStatus::Superseded.as_str(), At(now), new.sender, new.trace, new.neuron],
    )?;
    connection.execute(
        "INSERT INTO proposals VALUES (?, ?, ?, ?, 'pending', ?, NULL, ?, ?, ?, NULL, ?, ?)",
        params![
            new.id,
            new.sender,
            new.trace,
            new.neuron,
            At(now + new.lifetime),
            new.staged,
            new.binding,
            AsJson(&new.shown),
            AsJson(&new.review),
            AsJson(&new.payload)
        ],
    )?;
    let staged_bytes = i64::try_from(new.staged_bytes).unwrap_or(i64::MAX);
    connection.execute("INSERT INTO staged_sizes VALUES (?, ?)", params![new.id, staged_bytes])?;
    let lifetime = i64::try_from(new.lifetime.as_micros()).unwrap_or(i64::MAX);
    connection.execute("INSERT INTO lifetimes VALUES (?, ?)", params![new.id, lifetime])?;
    let forgotten = connection.execute(
        "DELETE FROM proposals WHERE staged IS NULL AND rowid IN (
             SELECT rowid FROM (
                 SELECT rowid, count(*) OVER newer AS place,
                        sum(octet_length(shown)) OVER newer AS bytes
                 FROM proposals WHERE sender = ? AND status IN ('superseded', 'expired')
                 WINDOW newer AS (ORDER BY rowid DESC))
             WHERE place > ? OR bytes > ?)",
        params![new.sender, UNANSWERED_KEPT, UNANSWERED_BYTES_KEPT],
    )?;
    Ok(Ok(superseded + forgotten))
}

fn answerable(
    connection: &Connection,
    id: &str,
    now: Timestamp,
) -> rusqlite::Result<Option<Consumed>> {
    let select = format!(
        "SELECT binding, payload FROM proposals WHERE id = ?1 AND status = 'pending' AND {}",
        in_time()
    );
    let pending = connection.query_row(&select, params![id, At(now)], |row| {
        Ok(Consumed { binding: row.get(0)?, payload: row.get::<_, AsJson<_>>(1)?.0 })
    });
    pending.optional()
}

fn close(
    connection: &Connection,
    id: &str,
    closing: &Closing,
    now: Timestamp,
) -> rusqlite::Result<()> {
    let status = match closing {
        Closing::Approve(grants, _) => {
            for grant in grants {
                standing::add_grant(connection, grant, now)?;
            }
            ProposalStatus::Approved
        }
        Closing::Reject(never) => {
            for entry in never {
                standing::apply(connection, &Change::AddNever(entry.clone()))?;
            }
            ProposalStatus::Rejected
        }
    };
    connection
        .execute(&format!("{CLOSE} AND id = ?3"), params![status.as_str(), At(now), id])
        .map(drop)
}

/// Closes what has expired and forgets what is old. Returns how many rows lost their contents.
fn sweep(connection: &Connection, now: Timestamp) -> rusqlite::Result<usize> {
    let expired = connection.execute(
        &format!("{CLOSE} AND NOT ({})", in_time()),
        params![ProposalStatus::Expired.as_str(), At(now)],
    )?;
    let forgotten = connection.execute(
        "DELETE FROM proposals WHERE staged IS NULL AND closed_at <= ?",
        [At(now - CLOSED_KEPT)],
    )?;
    Ok(expired + forgotten)
}
