//! An index of a workspace's neurons, so that no question about a few must read them all.
//!
//! It is only a cache of their directories. A file that fails is deleted and built again.

mod search;
mod update;
mod words;

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use neuron_core::{Error, FileStamp, Result};
use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior};
use serde::{Deserialize, Serialize};

pub use self::update::{IndexUpdate, IndexedNeuron};
pub use self::words::stems;
use crate::db;
use crate::journal::{JournalSummary, Totals};
use crate::lazy::AsJson;

/// A process that holds the file for longer may be suspended, and the caller can do without it.
const BUSY_TIMEOUT: Duration = Duration::from_millis(250);

/// The index. Any number of processes may share its file.
pub struct Index {
    /// None if it is in memory.
    path: Option<PathBuf>,
    open: Mutex<Option<OpenIndex>>,
}

struct OpenIndex {
    connection: Connection,
    /// Tells when the file has been deleted or replaced.
    inode: Option<u64>,
}

/// What a journal held when it was last read through.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JournalCount {
    /// The stamps of the database and its log at that time.
    pub stamps: [Option<FileStamp>; 2],
    /// That time, by the machine's clock.
    pub counted_at: Timestamp,
    /// What it held.
    pub summary: JournalSummary,
}

impl JournalCount {
    /// A count that only ranks a neuron. It has no stamps, so it is never taken to be up to date.
    pub fn of(totals: Totals) -> Self {
        let mut summary = JournalSummary::default();
        summary.totals = totals;
        Self { stamps: [None, None], counted_at: Timestamp::now(), summary }
    }
}

impl Index {
    /// Names the file, which is created at the first update. Another format gets another name.
    pub fn in_directory(directory: &Path) -> Self {
        Self { path: Some(directory.join("index-1.sqlite")), open: Mutex::new(None) }
    }

    /// An index of this process's own.
    pub fn in_memory() -> Self {
        Self { path: None, open: Mutex::new(None) }
    }

    /// The stamp of the directory as the index describes it; none if it is known to be out of date.
    pub fn stamp(&self) -> Result<Option<String>> {
        self.read(stored_stamp)
    }

    /// No fewer than the neurons in it. Unlike a count, it reads one row.
    pub fn size(&self) -> Result<u32> {
        self.read(highest_id)
    }

    /// The [`IndexedNeuron::files_stamp`] of each neuron, or of each that is broken.
    pub fn files_stamps(&self, only_broken: bool) -> Result<HashMap<String, String>> {
        let condition = if only_broken { "WHERE is_broken" } else { "" };
        self.read(|db| {
            let mut select =
                db.prepare_cached(&format!("SELECT name, files_stamp FROM neurons {condition}"))?;
            select.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?.collect()
        })
    }

    /// Whether another neuron's `may_call` lists this name.
    pub fn is_callee(&self, name: &str) -> Result<bool> {
        let select = "SELECT 1 FROM callees WHERE callee = ?1 AND neuron != ?1";
        self.read(|db| db.prepare_cached(select)?.exists([name]))
    }

    /// The size of the versions that this sender installed unasked.
    pub fn unasked_bytes(&self, sender: &str) -> Result<u64> {
        let sum = "SELECT coalesce(sum(bytes), 0) FROM unasked WHERE sender = ?";
        self.read(|db| {
            db.prepare_cached(sum)?.query_row([sender], |row| row.get(0).map(i64::unsigned_abs))
        })
    }

    /// The offered neurons, the most recently used first. Each success, up to 30, counts as a day.
    pub fn most_useful(&self, limit: usize) -> Result<Vec<String>> {
        self.read(|db| {
            let mut select = db.prepare_cached(
                "SELECT name FROM neurons WHERE is_offered ORDER BY usefulness DESC, name",
            )?;
            select.query_map([], |row| row.get(0))?.take(limit).collect()
        })
    }

    /// The last count of the journal in this directory beneath `neurons/`.
    pub fn journal_count(&self, storage: &str) -> Result<Option<JournalCount>> {
        self.read(|db| {
            let mut select = db.prepare_cached("SELECT count FROM journals WHERE storage = ?")?;
            select.query_row([storage], |row| Ok(row.get::<_, AsJson<_>>(0)?.0)).optional()
        })
    }

    /// The last count of every journal.
    pub fn journal_counts(&self) -> Result<HashMap<String, JournalCount>> {
        self.read(|db| {
            let mut select = db.prepare("SELECT storage, count FROM journals")?;
            select.query_map([], |row| Ok((row.get(0)?, row.get::<_, AsJson<_>>(1)?.0)))?.collect()
        })
    }

    /// A file that does not exist is empty, and is not created.
    fn read<T: Default>(
        &self,
        query: impl FnOnce(&Transaction<'_>) -> rusqlite::Result<T>,
    ) -> Result<T> {
        if self.path.is_some() && self.inode().is_none() {
            return Ok(T::default());
        }
        self.transact(TransactionBehavior::Deferred, query)
    }

    fn transact<T>(
        &self,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Transaction<'_>) -> rusqlite::Result<T>,
    ) -> Result<T> {
        let mut slot = self.open.lock();
        slot.take_if(|open| open.inode != self.inode());
        let run = || {
            let open = match &mut *slot {
                Some(open) => open,
                empty => empty.insert(self.connect()?),
            };
            let transaction = Transaction::new_unchecked(&open.connection, behavior)?;
            let value = work(&transaction)?;
            transaction.commit().map(|()| value)
        };
        let result = run();
        result.map_err(|cause| {
            if !db::is_busy(&cause) {
                *slot = None;
                for path in
                    self.path.iter().flat_map(|path| [db::sibling(path, "-journal"), path.clone()])
                {
                    let _ = fs::remove_file(path);
                }
            }
            Error::host(format!("cannot use the index of neurons: {cause}"))
        })
    }

    /// It has no write-ahead log, so that it is one file, and nothing is mapped into memory.
    fn connect(&self) -> rusqlite::Result<OpenIndex> {
        let connection =
            self.path.as_ref().map_or_else(Connection::open_in_memory, Connection::open)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.execute_batch("PRAGMA synchronous = NORMAL")?;
        let is_new = |db: &Connection| {
            db.pragma_query_value(None, "user_version", |row| row.get(0))
                .map(|version: i64| version == 0)
        };
        if is_new(&connection)? {
            let transaction =
                Transaction::new_unchecked(&connection, TransactionBehavior::Immediate)?;
            // Another process may have got here first.
            if is_new(&transaction)? {
                transaction.execute_batch(include_str!("schema.sql"))?;
            }
            transaction.commit()?;
        }
        Ok(OpenIndex { connection, inode: self.inode() })
    }

    fn inode(&self) -> Option<u64> {
        self.path.as_ref()?.metadata().ok().map(|file| file.ino())
    }
}

fn stored_stamp(db: &Transaction<'_>) -> rusqlite::Result<Option<String>> {
    let mut select = db.prepare_cached("SELECT stamp FROM directory")?;
    Ok(select.query_row([], |row| row.get(0)).optional()?.flatten())
}

fn highest_id(db: &Transaction<'_>) -> rusqlite::Result<u32> {
    db.prepare_cached("SELECT coalesce(max(id), 0) FROM neurons")?.query_row([], |row| row.get(0))
}
