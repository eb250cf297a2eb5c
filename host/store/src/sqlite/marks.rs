//! Marks, in `approvals.sqlite`.

use std::path::Path;

use async_trait::async_trait;
use jiff::Timestamp;
use neuron_core::{Result, Sources};
use rusqlite::{Connection, OptionalExtension, params};

use super::handle::Access;
use super::{SqliteStore, standing};
use crate::lazy::{AsJson, At, aborted};
use crate::{Holder, HolderKind, Mark, MarkStore};

/// The rows of files beneath the folder `?1`. `0` is the character after `/`.
const BENEATH: &str = "kind = 'file' AND sender = '' AND name > ?1 || '/' AND name < ?1 || '0'";

#[async_trait]
impl MarkStore for SqliteStore {
    async fn sources(&self, holders: Vec<Holder>) -> Result<Sources> {
        // A folder may hold very many marks.
        let is_slow = holders.iter().any(|holder| holder.kind == HolderKind::File);
        let read = move |connection: &Connection| sources(connection, &holders);
        match is_slow {
            true => self.marks.read(read).await,
            false => self.marks.in_place(Access::Read, read).await,
        }
    }

    async fn mark(&self, marks: Vec<Mark>, now: Timestamp) -> Result<()> {
        let write = self.approvals.write(move |connection| {
            if !any(connection)? {
                standing::announce(connection)?;
            }
            marks.iter().try_for_each(|mark| add(connection, mark))?;
            connection.execute("DELETE FROM marks WHERE expires_at <= ?", [At(now)]).map(drop)
        });
        write.await
    }

    async fn marks(&self, sender: Option<&str>) -> Result<Vec<Mark>> {
        let sender = sender.map(str::to_owned);
        let read = self.marks.read(move |connection| {
            let mut select = connection.prepare(
                "SELECT kind, sender, name, sources, expires_at FROM marks
                 WHERE ?1 IS NULL OR sender = ?1 ORDER BY kind = 'file', sender, kind, name",
            )?;
            let rows = select.query_map([&sender], |row| {
                let kind = row.get::<_, String>(0)?.parse().map_err(aborted)?;
                Ok(Mark {
                    holder: Holder { kind, sender: row.get(1)?, name: row.get(2)? },
                    sources: row.get::<_, AsJson<_>>(3)?.0,
                    expires_at: row.get::<_, Option<At>>(4)?.map(|at| at.0),
                })
            });
            rows?.collect()
        });
        read.await
    }
}

/// Whether anything is marked.
pub(super) fn any(connection: &Connection) -> rusqlite::Result<bool> {
    connection.prepare_cached("SELECT 1 FROM marks LIMIT 1")?.exists([])
}

/// Removes the marks of these holders, and those beneath a folder. Returns how many there were.
pub(super) fn remove(connection: &Connection, holders: &[Holder]) -> rusqlite::Result<usize> {
    let mut removed = 0;
    for Holder { kind, sender, name } in holders {
        let delete = "DELETE FROM marks WHERE kind = ? AND sender = ? AND name = ?";
        removed += connection.execute(delete, [kind.as_str(), sender.as_str(), name.as_str()])?;
        if *kind == HolderKind::File {
            let delete = format!("DELETE FROM marks WHERE {BENEATH}");
            removed += connection.execute(&delete, [name.trim_end_matches('/')])?;
        }
    }
    Ok(removed)
}

fn sources(connection: &Connection, holders: &[Holder]) -> rusqlite::Result<Sources> {
    let mut all = Sources::default();
    for holder in holders {
        if holder.kind != HolderKind::File {
            all.extend(own_sources(connection, holder)?.iter().cloned());
            continue;
        }
        for above in Path::new(&holder.name).ancestors() {
            all.extend(own_sources(connection, &Holder::file(above))?.iter().cloned());
        }
        let mut select = connection
            .prepare_cached(&format!("SELECT DISTINCT sources FROM marks WHERE {BENEATH}"))?;
        let folder = [holder.name.trim_end_matches('/')];
        for beneath in select.query_map(folder, |row| row.get::<_, AsJson<Sources>>(0))? {
            all.extend(beneath?.0.iter().cloned());
        }
    }
    Ok(all)
}

fn own_sources(connection: &Connection, holder: &Holder) -> rusqlite::Result<Sources> {
    let found = connection
        .prepare_cached("SELECT sources FROM marks WHERE kind = ? AND sender = ? AND name = ?")?
        .query_row(params![holder.kind.as_str(), holder.sender, holder.name], |row| {
            Ok(row.get::<_, AsJson<Sources>>(0)?.0)
        });
    Ok(found.optional()?.unwrap_or_default())
}

fn add(connection: &Connection, mark: &Mark) -> rusqlite::Result<()> {
    let Mark { holder, sources, expires_at } = mark;
    let mut held = own_sources(connection, holder)?;
    if sources.iter().all(|source| held.covers(source)) {
        return Ok(());
    }
    held.extend(sources.iter().cloned());
    let values = params![
        holder.kind.as_str(),
        holder.sender,
        holder.name,
        AsJson(&held),
        expires_at.map(At)
    ];
    let mut insert = connection.prepare_cached("REPLACE INTO marks VALUES (?, ?, ?, ?, ?)")?;
    insert.execute(values).map(drop)
}
