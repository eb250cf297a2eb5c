//! Proposals. Any node can close one, but only the node that made it has its staged files.

use async_trait::async_trait;
use deadpool_postgres::Transaction;
use jiff::{SignedDuration, Timestamp};
use neuron_core::{Json, Result};
use neuron_store::rules::proposals::{
    CLOSED_KEPT, COMMIT_GRACE, UNANSWERED_BYTES_KEPT, UNANSWERED_KEPT, ensure_room,
};
use neuron_store::{
    AuditEvent, Change, Closing, Consumed, NewProposal, ProposalStatus, ProposalStore,
    StoredProposal,
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    PostgresStore, Values, execute, hash, query, query_one, spending, standing, take_turn,
};
use crate::Fault;
use crate::columns::{Text, json, name, optional_text, text};

/// After this long, a closed proposal no longer waits for its node to drop its staged files.
const STAGED_KEPT: SignedDuration = SignedDuration::from_hours(7 * 24);

/// Closes proposals as `$1` at `$2`, and erases all that they held of the input.
const CLOSE: &str =
    "UPDATE proposals SET review = NULL, payload = NULL, status = $1, closed_at = $2
                     WHERE status = 'pending'";
/// Whether a proposal can be answered at `$2`. One made while the clock ran ahead cannot.
const IN_TIME: &str = "(expires_at > $2 AND (expires_at - $2 + 1) / 2 <= lifetime)";
const FORGET_UNANSWERED: &str = "
    DELETE FROM proposals WHERE staged IS NULL AND id = ANY (ARRAY(
        SELECT id FROM (
            SELECT id, count(*) OVER newer AS number, sum(octet_length(shown)) OVER newer AS bytes
            FROM proposals WHERE sender = $1 AND status IN ('superseded', 'expired')
            WINDOW newer AS (ORDER BY place DESC)) AS unanswered
        WHERE number > $2 OR bytes > $3))";

#[async_trait]
impl ProposalStore for PostgresStore {
    async fn propose(&self, new: NewProposal, now: Timestamp) -> Result<()> {
        let node = self.node.clone();
        let propose = self.database.run(move |mut client| async move {
            let transaction = client.transaction().await?;
            sweep(&transaction, now).await?;
            let stored = insert(&transaction, &new, &node, now).await?;
            transaction.commit().await?;
            Ok(stored?)
        });
        propose.await
    }

    async fn pending(&self, sender: Option<&str>, now: Timestamp) -> Result<Vec<Value>> {
        let sender = sender.map(name);
        let read = self.database.run(move |client| async move {
            let select = format!(
                "SELECT shown FROM proposals
                 WHERE status = 'pending' AND ($1::text IS NULL OR sender = $1) AND {IN_TIME}
                 ORDER BY expires_at, place"
            );
            let rows = query(&*client, &select, &[&sender, &now.as_microsecond()]).await?;
            rows.iter().map(|row| json(row, 0)).collect()
        });
        read.await
    }

    async fn proposal(&self, id: &str, now: Timestamp) -> Result<Option<StoredProposal>> {
        let id = name(id);
        let read = self.database.run(move |client| async move {
            let select = format!(
                "SELECT CASE WHEN status = 'pending' AND NOT {IN_TIME} THEN 'expired' ELSE status END,
                        shown, staged
                 FROM proposals WHERE id = $1 AND coalesce(closed_at, expires_at) > $3"
            );
            let [now, forgotten] = [now, now - CLOSED_KEPT].map(Timestamp::as_microsecond);
            let rows = query(&*client, &select, &[&id, &now, &forgotten]).await?;
            let Some(row) = rows.first() else { return Ok(None) };
            let status: ProposalStatus = row.try_get::<_, &str>(0)?.parse()?;
            Ok(Some(StoredProposal { status, shown: json(row, 1)?, staged: optional_text(row, 2)? }))
        });
        read.await
    }

    async fn review(&self, id: &str) -> Result<Option<Value>> {
        self.document("SELECT review FROM proposals WHERE id = $1 AND review IS NOT NULL", id).await
    }

    async fn payload(&self, id: &str) -> Result<Option<Value>> {
        self.document("SELECT payload FROM proposals WHERE id = $1 AND payload IS NOT NULL", id)
            .await
    }

    async fn close(
        &self,
        id: &str,
        closing: Closing,
        entry: AuditEvent,
        now: Timestamp,
    ) -> Result<Option<Consumed>> {
        let (id, auditor) = (name(id), self.auditor.clone());
        let close = self.database.change(move |mut client| async move {
            let transaction = client.transaction().await?;
            let Some(consumed) = close(&transaction, &id, closing, now).await? else {
                return Ok(None);
            };
            auditor.append(&transaction, entry).await?;
            transaction.commit().await?;
            Ok(Some(consumed))
        });
        close.await
    }

    async fn withdraw(&self, id: &str, now: Timestamp) -> Result<()> {
        let (id, status) = (name(id), ProposalStatus::Expired.as_str());
        let withdraw = self.database.run(move |mut client| async move {
            execute(
                &*client,
                &format!("{CLOSE} AND id = $3"),
                &[&status, &now.as_microsecond(), &id],
            )
            .await?;
            spending::release_if_held(&mut client, &id).await
        });
        withdraw.await
    }

    async fn record_outcome(&self, id: &str, outcome: String) -> Result<()> {
        let id = name(id);
        let record = self.database.run(move |mut client| async move {
            spending::release_if_held(&mut client, &id).await?;
            let update =
                "UPDATE proposals SET outcome = $1, staged = NULL WHERE id = $2 AND status <> 'pending'";
            execute(&*client, update, &[&outcome, &id]).await.map(drop)
        });
        record.await
    }

    async fn outcome(&self, id: &str) -> Result<Option<Json>> {
        self.document("SELECT outcome FROM proposals WHERE id = $1 AND outcome IS NOT NULL", id)
            .await
    }

    async fn take_lapsed(&self, now: Timestamp) -> Result<Vec<String>> {
        let take = "
            WITH lapsed AS (
                SELECT id, staged FROM proposals
                WHERE node = $1 AND staged IS NOT NULL AND status <> 'pending'
                  AND (status <> 'approved' OR closed_at <= $2) FOR UPDATE)
            UPDATE proposals SET staged = NULL FROM lapsed WHERE proposals.id = lapsed.id
            RETURNING lapsed.staged";
        let (node, cut_off) = (self.node.clone(), (now - COMMIT_GRACE).as_microsecond());
        let take = self.database.run(move |mut client| async move {
            spending::release_old_holds(&mut client, now).await?;
            let transaction = client.transaction().await?;
            sweep(&transaction, now).await?;
            let rows = query(&transaction, take, &[&&*node, &cut_off]).await?;
            transaction.commit().await?;
            rows.iter().map(|row| Ok(row.try_get::<_, Text>(0)?.0)).collect()
        });
        take.await
    }
}

impl PostgresStore {
    async fn document<T: DeserializeOwned + Send + 'static>(
        &self,
        select: &'static str,
        id: &str,
    ) -> Result<Option<T>> {
        let id = name(id);
        let read = self.database.run(move |client| async move {
            query(&*client, select, &[&id]).await?.first().map(|row| json(row, 0)).transpose()
        });
        read.await
    }
}

/// The inner error says that the sender has no room.
async fn insert(
    transaction: &Transaction<'_>,
    new: &NewProposal,
    node: &str,
    now: Timestamp,
) -> Result<Result<()>, Fault> {
    let (sender, trace, neuron) =
        (name(&new.sender), new.trace.as_deref().map(name), name(&new.neuron));
    let others = "
        SELECT count(*), coalesce(sum(
            staged_bytes::float8 + octet_length(shown) + octet_length(review) + octet_length(payload)), 0)
        FROM proposals
        WHERE status = 'pending' AND sender = $1 AND (trace = $2 AND neuron = $3) IS NOT TRUE";
    let others = query_one(transaction, others, &[&sender, &trace, &neuron]).await?;
    if let Err(no_room) = ensure_room(&new.sender, others.try_get(0)?, others.try_get(1)?) {
        return Ok(Err(no_room));
    }
    let supersede = format!("{CLOSE} AND sender = $3 AND trace = $4 AND neuron = $5");
    let (status, at) = (ProposalStatus::Superseded.as_str(), now.as_microsecond());
    execute(transaction, &supersede, &[&status, &at, &sender, &trace, &neuron]).await?;
    let insert = "
        INSERT INTO proposals (id, sender, trace, neuron, status, expires_at, lifetime, staged,
                               staged_bytes, binding, shown, review, payload, node)
        VALUES ($1, $2, $3, $4, 'pending', $5, $6, $7, $8, $9, $10, $11, $12, $13)";
    let values: Values<'_> = &[
        &name(&new.id),
        &sender,
        &trace,
        &neuron,
        &(now + new.lifetime).as_microsecond(),
        &i64::try_from(new.lifetime.as_micros()).unwrap_or(i64::MAX),
        &new.staged.as_deref().map(text),
        &i64::try_from(new.staged_bytes).unwrap_or(i64::MAX),
        &new.binding.as_slice(),
        &new.shown.to_string(),
        &new.review.to_string(),
        &new.payload.to_string(),
        &node,
    ];
    execute(transaction, insert, values).await?;
    execute(transaction, FORGET_UNANSWERED, &[&sender, &UNANSWERED_KEPT, &UNANSWERED_BYTES_KEPT])
        .await?;
    Ok(Ok(()))
}

async fn close(
    transaction: &Transaction<'_>,
    id: &str,
    closing: Closing,
    now: Timestamp,
) -> Result<Option<Consumed>, Fault> {
    let select = format!(
        "SELECT binding, payload FROM proposals
         WHERE id = $1 AND status = 'pending' AND {IN_TIME} FOR UPDATE"
    );
    let at = now.as_microsecond();
    let rows = query(transaction, &select, &[&id, &at]).await?;
    let Some(row) = rows.first() else { return Ok(None) };
    let status = match closing {
        Closing::Approve(grants, hold) => {
            if let Some(hold) = hold {
                spending::hold(transaction, id, hold).await?;
            }
            for grant in &grants {
                standing::add_grant(transaction, grant, now).await?;
            }
            ProposalStatus::Approved
        }
        Closing::Reject(never) => {
            for entry in never {
                standing::apply(transaction, &Change::AddNever(entry)).await?;
            }
            ProposalStatus::Rejected
        }
    };
    execute(transaction, &format!("{CLOSE} AND id = $3"), &[&status.as_str(), &at, &id]).await?;
    Ok(Some(Consumed { binding: hash(row, 0)?, payload: json(row, 1)? }))
}

/// Takes the turn of whoever changes several proposals, closes what has expired, and forgets what is old.
async fn sweep(transaction: &Transaction<'_>, now: Timestamp) -> Result<(), Fault> {
    take_turn(transaction, "proposals", "").await?;
    let [now, closed, staged] =
        [now, now - CLOSED_KEPT, now - STAGED_KEPT].map(Timestamp::as_microsecond);
    let expire = format!("{CLOSE} AND NOT {IN_TIME}");
    execute(transaction, &expire, &[&ProposalStatus::Expired.as_str(), &now]).await?;
    let forget =
        "DELETE FROM proposals WHERE closed_at <= $1 AND (staged IS NULL OR closed_at <= $2)";
    execute(transaction, forget, &[&closed, &staged]).await.map(drop)
}
