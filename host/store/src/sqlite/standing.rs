//! Tokens, grants, never-lists and escalations, in `approvals.sqlite`.

use async_trait::async_trait;
use jiff::Timestamp;
use neuron_core::Result;
use rusqlite::{Connection, Row, params};

use super::handle::Access;
use super::{SqliteStore, decisions, marks};
use crate::lazy::{AsJson, At};
use crate::{
    AuditEvent, Change, NeverEntry, NewGrant, Standing, StandingStore, TokenHash, Version,
};

#[async_trait]
impl StandingStore for SqliteStore {
    async fn standing(&self, known: Option<Version>) -> Result<Option<Standing>> {
        if let Some(known) = known
            && self.standing.in_place(Access::ReadOnce, version).await? == known
        {
            return Ok(None);
        }
        self.standing.read(load).await.map(Some)
    }

    async fn change(&self, change: Change, entry: AuditEvent) -> Result<bool> {
        if let Change::ResetEscalation(scope) = &change {
            let scope = scope.clone();
            self.decisions.write(move |connection| decisions::forgive(connection, &scope)).await?;
        }
        let act = move |connection: &Connection| Ok(Ok(apply(connection, &change)?.then_some(())));
        Ok(self.audited(&self.approvals, entry, act).await?.is_some())
    }
}

fn version(connection: &Connection) -> rusqlite::Result<Version> {
    connection
        .prepare_cached("SELECT number, nonce FROM version")?
        .query_row([], |row| Ok(Version { number: row.get(0)?, nonce: row.get(1)? }))
}

fn load(connection: &Connection) -> rusqlite::Result<Standing> {
    fn all<T>(
        connection: &Connection,
        columns_from_table: &str,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<Vec<T>> {
        let mut select =
            connection.prepare(&format!("SELECT {columns_from_table} ORDER BY rowid"))?;
        select.query_map([], read)?.collect()
    }

    Ok(Standing {
        version: version(connection)?,
        tokens: all(connection, "hash, info FROM tokens", |row| {
            Ok((TokenHash(row.get(0)?), row.get::<_, AsJson<_>>(1)?.0))
        })?,
        grants: all(connection, "terms FROM grants", |row| Ok(row.get::<_, AsJson<_>>(0)?.0))?,
        never: all(connection, "sender, effect, created_at, reason FROM never_list", |row| {
            Ok(NeverEntry {
                sender: row.get(0)?,
                effect: row.get(1)?,
                created_at: row.get::<_, At>(2)?.0,
                reason: row.get(3)?,
            })
        })?,
        escalated: all(connection, "scope FROM escalations", |row| row.get(0))?,
        has_marks: marks::any(connection)?,
    })
}

/// Returns whether anything changed.
pub(super) fn apply(connection: &Connection, change: &Change) -> rusqlite::Result<bool> {
    let rows = match change {
        Change::AddToken { id, hash, info } => connection
            .execute("INSERT INTO tokens VALUES (?, ?, ?)", params![id, hash.0, AsJson(info)]),
        Change::RemoveToken(id) => connection.execute("DELETE FROM tokens WHERE id = ?", [id]),
        Change::AddGrant(grant) => insert_grant(connection, grant),
        Change::RemoveGrants(ids) => connection.execute(
            "DELETE FROM grants WHERE id IN (SELECT value FROM json_each(?))",
            [AsJson(ids)],
        ),
        Change::RemoveMarks(holders) => marks::remove(connection, holders),
        Change::AddNever(entry) => connection.execute(
            "INSERT OR IGNORE INTO never_list VALUES (?, ?, ?, ?)",
            params![entry.sender, entry.effect, At(entry.created_at), entry.reason],
        ),
        Change::RemoveNever(NeverEntry { sender, effect, .. }) => connection
            .execute("DELETE FROM never_list WHERE sender = ? AND effect = ?", [sender, effect]),
        Change::Escalate(scope) => {
            connection.execute("INSERT OR IGNORE INTO escalations VALUES (?)", [scope])
        }
        Change::ResetEscalation(scope) => {
            connection.execute("DELETE FROM escalations WHERE scope = ?", [scope])
        }
    }?;
    if rows > 0 {
        announce(connection)?;
    }
    Ok(rows > 0)
}

pub(super) fn add_grant(
    connection: &Connection,
    grant: &NewGrant,
    now: Timestamp,
) -> rusqlite::Result<()> {
    connection.execute("DELETE FROM grants WHERE expires_at <= ?", [At(now)])?;
    insert_grant(connection, grant)?;
    announce(connection)
}

fn insert_grant(connection: &Connection, grant: &NewGrant) -> rusqlite::Result<usize> {
    let values = params![grant.id, grant.sender, grant.expires_at.map(At), AsJson(&grant.terms)];
    connection.execute("INSERT INTO grants VALUES (?, ?, ?, ?)", values)
}

pub(super) fn import_tokens(old: &Connection, new: &Connection) -> rusqlite::Result<()> {
    let mut select = old.prepare("SELECT id, hash, info FROM tokens ORDER BY rowid")?;
    let mut tokens = select.query([])?;
    while let Some(token) = tokens.next()? {
        let values: (String, Vec<u8>, String) = token.try_into()?;
        new.execute("INSERT OR IGNORE INTO tokens VALUES (?, ?, ?)", values)?;
    }
    announce(new)
}

/// Tells running hosts that their copies are out of date.
pub(super) fn announce(connection: &Connection) -> rusqlite::Result<()> {
    connection.execute("UPDATE version SET number = number + 1, nonce = random()", []).map(drop)
}
