//! The audit log: entries in keyed hash chains, so that a change to the past shows.
//!
//! There are two chains. Acts, such as an approval or a revocation, are kept for ever. Routine
//! entries, which a caller can cause at will, are kept up to a count, so that no flood fills the
//! disk or pushes an act out.

mod chain;
mod event;
mod head;
mod query;
mod sealed;
mod verify;

use std::path::{Path, PathBuf};

use neuron_core::{Context, Key, Result};
use rusqlite::{OptionalExtension, Row, Transaction, params};

pub use self::chain::{AuditAppend, AuditChain, AuditEnd, AuditLink};
pub use self::event::AuditEvent;
use self::head::HeadFile;
pub use self::query::{AuditEntry, AuditFilter};
pub use self::verify::{AuditProblem, AuditReport, AuditVerifier};
use crate::db::{self, Durability};
use crate::lazy::{LazyDb, aborted};

const MIGRATIONS: &[&str] = &["
    CREATE TABLE audit (
        id INTEGER PRIMARY KEY,
        chain INTEGER NOT NULL,
        position INTEGER NOT NULL,
        at INTEGER NOT NULL,
        event TEXT NOT NULL,
        neuron TEXT,
        sender TEXT,
        trace TEXT,
        detail TEXT NOT NULL,
        previous BLOB NOT NULL,
        hash BLOB NOT NULL
    ) STRICT;
    CREATE INDEX audit_by_position ON audit (chain, position);
"];

/// A workspace's audit log. Any number of processes may append to it.
pub struct Audit {
    db: LazyDb,
    head_path: PathBuf,
    chain: AuditChain,
}

impl Audit {
    /// Names the log, which is created at the first entry.
    pub fn new(path: impl Into<PathBuf>, key: Key) -> Self {
        let path = path.into();
        Self {
            head_path: db::sibling(&path, ".head"),
            // The head must never reach the disk before the entry that it names.
            db: LazyDb::new(path, MIGRATIONS, Durability::PowerLoss),
            chain: AuditChain::new(key),
        }
    }

    /// Keeps this many routine entries, not 100,000. Every user of one log must agree on it.
    pub fn keeping(self, routine_entries: u32) -> Self {
        Self { chain: self.chain.keeping(routine_entries), ..self }
    }

    /// Appends an entry, which is on the disk when this returns.
    pub fn record(&self, event: AuditEvent) -> Result<()> {
        self.write(&event, |_| Ok(false))
    }

    /// As [`Audit::record`], unless the log has this very act, with the same time and detail.
    ///
    /// Recovery after a crash uses it, since it cannot know how far the dead process got.
    pub fn record_once(&self, event: AuditEvent) -> Result<()> {
        self.write(&event, |transaction| {
            let same =
                "SELECT 1 FROM audit WHERE chain = ? AND at = ? AND event = ? AND detail = ?";
            let (chain, at) = (event.chain as i64, event.at.as_microsecond());
            transaction.prepare(same)?.exists(params![chain, at, event.name, event.detail_text()])
        })
    }

    /// Looks for entries that were edited, added, deleted, reordered or cut off the end.
    pub fn verify(&self) -> Result<AuditReport> {
        let (file, head) = self.lock_head()?;
        // Appends may go on while this verifies: they only make the chains longer than the head
        // says, which is valid. With no head yet they must wait, or the log's first entry would
        // look as if its head had been lost.
        let _still_locked = (!self.chain.is_sealed(&head)).then_some(file);

        let walked = self.db.read(|transaction| {
            let mut verifier = self.chain.verifier(stored_end(transaction)?);
            let mut select = transaction.prepare("SELECT * FROM audit ORDER BY id")?;
            let mut rows = select.query([])?;
            while let Some(row) = rows.next()? {
                verifier.check(row.get(0)?, link(row).ok());
            }
            Ok(Some(verifier))
        })?;
        Ok(walked.unwrap_or_else(|| self.chain.verifier(AuditEnd::default())).finish(&head))
    }

    /// The sealed head, for moving the log to another store. It is empty for a new log.
    pub fn head(&self) -> Result<Vec<u8>> {
        Ok(self.lock_head()?.1)
    }

    /// At most `limit` entries after the id `after`, exactly as stored, oldest first.
    pub fn links(&self, after: i64, limit: u32) -> Result<Vec<AuditLink>> {
        self.db.read(|transaction| {
            let mut select =
                transaction.prepare("SELECT * FROM audit WHERE id > ? ORDER BY id LIMIT ?")?;
            select.query_map(params![after, limit], link)?.collect()
        })
    }

    fn write(
        &self,
        event: &AuditEvent,
        is_recorded: impl Fn(&Transaction<'_>) -> rusqlite::Result<bool>,
    ) -> Result<()> {
        let (file, head) = self.lock_head()?;
        let head = self.db.write(|transaction| {
            let mut append = self.chain.append(&head, stored_end(transaction)?, event.at);
            // A new log gets its head first, or a crash would look like tampering.
            if append.is_new {
                file.write(&append.head()).and_then(|()| file.sync()).map_err(aborted)?;
            }
            if !is_recorded(transaction)? {
                append.push(event);
            }
            append.links().iter().try_for_each(|link| insert(transaction, link))?;
            if let Some(pruned) = append.pruned() {
                transaction
                    .prepare_cached("DELETE FROM audit WHERE chain = ? AND position <= ?")?
                    .execute(pruned)?;
            }
            Ok(append.head())
        })?;
        file.write(&head).host_context(|| self.cannot_use_head())
    }

    fn lock_head(&self) -> Result<(HeadFile, Vec<u8>)> {
        let file = HeadFile::lock(&self.head_path).host_context(|| self.cannot_use_head())?;
        let head = file.read().host_context(|| self.cannot_use_head())?;
        Ok((file, head))
    }

    pub(crate) fn head_path(&self) -> &Path {
        &self.head_path
    }

    fn cannot_use_head(&self) -> String {
        format!("cannot use `{}`", self.head_path.display())
    }
}

fn stored_end(transaction: &Transaction<'_>) -> rusqlite::Result<AuditEnd> {
    let last_id = "SELECT coalesce(max(id), 0) FROM audit";
    let mut end = AuditEnd::new(transaction.query_row(last_id, [], |row| row.get(0))?);
    let mut last = transaction.prepare_cached(
        "SELECT position, hash FROM audit WHERE chain = ? ORDER BY position DESC LIMIT 1",
    )?;
    for chain in AuditEnd::CHAINS {
        let found = last.query_row([chain], |row| {
            Ok((row.get(0)?, row.get::<_, Vec<u8>>(1).unwrap_or_default()))
        });
        if let Some((position, hash)) = found.optional()? {
            end.set_last(chain, position, &hash);
        }
    }
    Ok(end)
}

fn insert(transaction: &Transaction<'_>, link: &AuditLink) -> rusqlite::Result<()> {
    let AuditLink { id, chain, position, at, event, neuron, sender, trace, detail, previous, hash } =
        link;
    transaction
        .prepare_cached("INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?
        .execute(params![
            id, chain, position, at, event, neuron, sender, trace, detail, previous, hash
        ])
        .map(drop)
}

fn link(row: &Row<'_>) -> rusqlite::Result<AuditLink> {
    Ok(AuditLink {
        id: row.get(0)?,
        chain: row.get(1)?,
        position: row.get(2)?,
        at: row.get(3)?,
        event: row.get(4)?,
        neuron: row.get(5)?,
        sender: row.get(6)?,
        trace: row.get(7)?,
        detail: row.get(8)?,
        previous: row.get(9)?,
        hash: row.get(10)?,
    })
}
