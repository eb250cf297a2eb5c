//! The audit log: entries in keyed hash chains, so that a change to the past shows.
//!
//! There are two chains. Acts are kept for ever. Routine entries, which a caller can cause at will,
//! are kept up to a count, so that no flood fills the disk or pushes an act out.

mod chain;
mod event;
mod query;
mod sealed;
mod verify;

use std::path::{Path, PathBuf};

use neuron_core::{Context, Key, Result};
use rusqlite::{OptionalExtension, Transaction, params};

use self::chain::{Chain, HeadFile, Link, Tip, Tips};
pub use self::event::AuditEvent;
pub use self::query::{AuditEntry, AuditFilter};
pub use self::verify::{AuditProblem, AuditReport};
use crate::db::{self, Durability};
use crate::lazy::{LazyDb, aborted};

/// How many routine entries the log keeps.
const ROUTINE_ENTRIES_KEPT: i64 = 100_000;

/// Recorded when the head file is found missing or forged, so that a new head hides nothing.
const HEAD_LOST: &str = "audit.head.lost";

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
    key: Key,
    routine_kept: i64,
}

impl Audit {
    /// Names the log, which is created at the first entry.
    pub fn new(path: impl Into<PathBuf>, key: Key) -> Self {
        let path = path.into();
        Self {
            head_path: db::sibling(&path, ".head"),
            // The head must never reach the disk before the entry that it names.
            db: LazyDb::new(path, MIGRATIONS, Durability::PowerLoss),
            key,
            routine_kept: ROUTINE_ENTRIES_KEPT,
        }
    }

    /// Keeps this many routine entries, not 100,000. Every user of one log must agree on it.
    pub fn keeping(mut self, routine_entries: u32) -> Self {
        self.routine_kept = routine_entries.max(1).into();
        self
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

    fn write(
        &self,
        event: &AuditEvent,
        is_recorded: impl Fn(&Transaction<'_>) -> rusqlite::Result<bool>,
    ) -> Result<()> {
        let head = HeadFile::lock(&self.head_path).host_context(|| self.cannot_use_head())?;
        let known = head.read(&self.key).host_context(|| self.cannot_use_head())?;
        let tips = self.db.write(|transaction| {
            let mut tips = stored_tips(transaction)?;
            match known {
                // Continuing from the head keeps the gap that a truncation left.
                Some(known) => tips.catch_up(&known),
                // A new log gets its head first, or a crash would look like tampering.
                None if tips == Tips::default() => {
                    head.write(&self.key, &tips).and_then(|()| head.sync()).map_err(aborted)?
                }
                None => {
                    let lost = AuditEvent::new(HEAD_LOST, event.at);
                    self.append(transaction, &mut tips, &lost)?;
                }
            }
            if !is_recorded(transaction)? {
                self.append(transaction, &mut tips, event)?;
            }
            Ok(tips)
        })?;
        head.write(&self.key, &tips).host_context(|| self.cannot_use_head())
    }

    fn append(
        &self,
        transaction: &Transaction<'_>,
        tips: &mut Tips,
        event: &AuditEvent,
    ) -> rusqlite::Result<()> {
        let next_id = "SELECT coalesce(max(id), 0) + 1 FROM audit";
        let tip = &mut tips[event.chain];
        let link = Link {
            id: transaction.query_row(next_id, [], |row| row.get(0))?,
            chain: event.chain as i64,
            position: tip.position.saturating_add(1),
            at: event.at.as_microsecond(),
            event: event.name.clone(),
            neuron: event.neuron.clone(),
            sender: event.sender.clone(),
            trace: event.trace.clone(),
            detail: event.detail_text(),
            previous: tip.hash.to_vec(),
        };
        *tip = Tip { position: link.position, hash: link.hash(&self.key) };
        transaction
            .prepare_cached("INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?
            .execute(params![
            link.id,
            link.chain,
            link.position,
            link.at,
            link.event,
            link.neuron,
            link.sender,
            link.trace,
            link.detail,
            link.previous,
            tip.hash
        ])?;
        if event.chain == Chain::Routine {
            transaction
                .prepare_cached("DELETE FROM audit WHERE chain = ? AND position <= ?")?
                .execute([link.chain, link.position - self.routine_kept])?;
        }
        Ok(())
    }

    pub(crate) fn head_path(&self) -> &Path {
        &self.head_path
    }

    fn cannot_use_head(&self) -> String {
        format!("cannot use `{}`", self.head_path.display())
    }
}

fn stored_tips(transaction: &Transaction<'_>) -> rusqlite::Result<Tips> {
    let mut last = transaction.prepare_cached(
        "SELECT position, hash FROM audit WHERE chain = ? ORDER BY position DESC LIMIT 1",
    )?;
    let mut tips = Tips::default();
    for chain in Chain::ALL {
        let tip = last.query_row([chain as i64], |row| {
            Ok(Tip {
                position: row.get(0)?,
                // A damaged entry is for `verify` to report; it must not stop the log.
                hash: row.get(1).unwrap_or_default(),
            })
        });
        tips[chain] = tip.optional()?.unwrap_or_default();
    }
    Ok(tips)
}
