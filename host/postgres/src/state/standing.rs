//! Tokens, grants, never-lists and escalations.

use std::time::Instant;

use async_trait::async_trait;
use deadpool_postgres::Transaction;
use jiff::Timestamp;
use neuron_core::Result;
use neuron_store::{
    AuditEvent, Change, NeverEntry, NewGrant, Revision, Standing, StandingStore, TokenHash, Version,
};
use tokio_postgres::{IsolationLevel, Row};

use super::{PostgresStore, execute, marks, moment, query, query_one, records, take_turn};
use crate::columns::{Text, json, name, optional_text, text};
use crate::{Client, Fault, Reading, Topic};

#[async_trait]
impl StandingStore for PostgresStore {
    async fn standing(&self, known: Option<Version>) -> Result<Option<Standing>> {
        if let Some(known) = known
            && self.database.revision(Topic::Standing).await? == known
        {
            return Ok(None);
        }
        let asked = Instant::now();
        let (standing, reading) = self.database.run(load).await?;
        self.database.observe(reading, asked);
        Ok(Some(standing))
    }

    async fn change(&self, change: Change, entry: AuditEvent) -> Result<bool> {
        let auditor = self.auditor.clone();
        let change = self.database.change(move |mut client| async move {
            let transaction = client.transaction().await?;
            if let Change::ResetEscalation(scope) = &change {
                records::forgive(&transaction, scope).await?;
            }
            let has_changed = apply(&transaction, &change).await?;
            if has_changed {
                auditor.append(&transaction, entry).await?;
            }
            transaction.commit().await?;
            Ok(has_changed)
        });
        change.await
    }

    fn revision(&self) -> Option<Revision> {
        Some(Revision(self.database.last_revisions().to_sql()))
    }

    /// Callers that arrive together share one question, so a flood of unknown tokens takes one
    /// connection.
    async fn catch_up(&self) -> Result<()> {
        let arrived = Instant::now();
        let mut last = self.caught_up.lock().await;
        match &*last {
            Some((asked, result)) if *asked > arrived => result.clone(),
            _ => last.insert((Instant::now(), self.database.confirm().await.map(drop))).1.clone(),
        }
    }
}

async fn load(mut client: Client) -> Result<(Standing, Reading), Fault> {
    fn each<T>(rows: Vec<Row>, read: impl Fn(&Row) -> Result<T, Fault>) -> Result<Vec<T>, Fault> {
        rows.iter().map(read).collect()
    }

    let snapshot = client.build_transaction().isolation_level(IsolationLevel::RepeatableRead);
    let snapshot = snapshot.read_only(true).start().await?;
    let never = "SELECT sender, effect, created_at, reason FROM never_list ORDER BY place";
    let (summary, tokens, grants, never, escalated) = tokio::try_join!(
        query_one(
            &snapshot,
            "SELECT revisions, EXISTS (SELECT FROM marks) FROM all_revisions",
            &[]
        ),
        query(&snapshot, "SELECT hash, info FROM tokens ORDER BY place", &[]),
        query(&snapshot, "SELECT terms FROM grants ORDER BY place", &[]),
        query(&snapshot, never, &[]),
        query(&snapshot, "SELECT scope FROM escalations ORDER BY place", &[]),
    )?;
    snapshot.commit().await?;
    let reading = Reading::from_sql(&summary.try_get::<_, Vec<i64>>(0)?);
    let standing = Standing {
        version: reading.of(Topic::Standing),
        tokens: each(tokens, |row| Ok((TokenHash(super::hash(row, 0)?), json(row, 1)?)))?,
        grants: each(grants, |row| json(row, 0))?,
        never: each(never, |row| {
            Ok(NeverEntry {
                sender: row.try_get::<_, Text>(0)?.0,
                effect: row.try_get::<_, Text>(1)?.0,
                created_at: moment(row.try_get(2)?)?,
                reason: optional_text(row, 3)?,
            })
        })?,
        escalated: each(escalated, |row| Ok(row.try_get::<_, Text>(0)?.0))?,
        has_marks: summary.try_get(1)?,
    };
    Ok((standing, reading))
}

/// Keeps every other writer of the standing and of marks out.
pub(super) async fn lock(transaction: &Transaction<'_>) -> Result<(), Fault> {
    take_turn(transaction, "standing", "").await
}

/// Tells running hosts that their copies are out of date.
pub(super) async fn announce(transaction: &Transaction<'_>) -> Result<(), Fault> {
    execute(transaction, "SELECT bump('standing')", &[]).await.map(drop)
}

/// Returns whether anything changed.
pub(super) async fn apply(transaction: &Transaction<'_>, change: &Change) -> Result<bool, Fault> {
    lock(transaction).await?;
    let rows = match change {
        Change::AddToken { id, hash, info } => {
            let insert = "INSERT INTO tokens (id, hash, info) VALUES ($1, $2, $3)";
            execute(transaction, insert, &[&name(id), &hash.0.as_slice(), &info.to_string()]).await
        }
        Change::RemoveToken(id) => {
            execute(transaction, "DELETE FROM tokens WHERE id = $1", &[&name(id)]).await
        }
        Change::AddGrant(grant) => insert_grant(transaction, grant).await,
        Change::RemoveGrants(ids) => {
            let ids: Vec<_> = ids.iter().map(|id| name(id)).collect();
            execute(transaction, "DELETE FROM grants WHERE id = ANY ($1)", &[&ids]).await
        }
        Change::RemoveMarks(holders) => marks::remove(transaction, holders).await,
        Change::AddNever(NeverEntry { sender, effect, created_at, reason }) => {
            let insert = "
                INSERT INTO never_list (sender, effect, created_at, reason) SELECT $1, $2, $3, $4
                WHERE NOT EXISTS (SELECT FROM never_list WHERE sender = $1 AND effect = $2)";
            let (at, reason) = (created_at.as_microsecond(), reason.as_deref().map(text));
            execute(transaction, insert, &[&text(sender), &text(effect), &at, &reason]).await
        }
        Change::RemoveNever(NeverEntry { sender, effect, .. }) => {
            let delete = "DELETE FROM never_list WHERE sender = $1 AND effect = $2";
            execute(transaction, delete, &[&text(sender), &text(effect)]).await
        }
        Change::Escalate(scope) => {
            let insert = "INSERT INTO escalations (scope) SELECT $1
                          WHERE NOT EXISTS (SELECT FROM escalations WHERE scope = $1)";
            execute(transaction, insert, &[&text(scope)]).await
        }
        Change::ResetEscalation(scope) => {
            execute(transaction, "DELETE FROM escalations WHERE scope = $1", &[&text(scope)]).await
        }
    }?;
    if rows > 0 {
        announce(transaction).await?;
    }
    Ok(rows > 0)
}

/// Adds the grant that comes with a yes, and drops those that have expired.
pub(super) async fn add_grant(
    transaction: &Transaction<'_>,
    grant: &NewGrant,
    now: Timestamp,
) -> Result<(), Fault> {
    lock(transaction).await?;
    execute(transaction, "DELETE FROM grants WHERE expires_at <= $1", &[&now.as_microsecond()])
        .await?;
    insert_grant(transaction, grant).await?;
    announce(transaction).await
}

async fn insert_grant(transaction: &Transaction<'_>, grant: &NewGrant) -> Result<u64, Fault> {
    let insert = "INSERT INTO grants (id, expires_at, terms) VALUES ($1, $2, $3)";
    let expires_at = grant.expires_at.map(Timestamp::as_microsecond);
    execute(transaction, insert, &[&name(&grant.id), &expires_at, &grant.terms.to_string()]).await
}
