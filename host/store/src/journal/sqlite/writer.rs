//! The connection that inserts, and the checkpoints that keep its log short.
//!
//! The first process to open a journal replays its log, and a checkpoint costs two fsyncs. So a
//! short-lived process leaves a short log behind, and a long-lived one checkpoints on another thread.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use rusqlite::Connection;

use super::file::{self, Fault, Identity};
use super::{Shared, insert, retention};
use crate::db::{self, SHORT_LOG_BYTES};
use crate::journal::Record;

/// What the log is cut back to. A longer one means that nobody is checkpointing it.
const LONG_LOG_BYTES: u64 = 16 * 1024 * 1024;
/// About how many pages a writer logs between checkpoints.
const CHECKPOINT_PAGES: usize = 3000;

pub(super) struct Writer {
    connection: Connection,
    pub(super) path: PathBuf,
    pub(super) identity: Option<Identity>,
    logged_pages: usize,
    log_index: LogIndex,
    /// Whether the journal was found at opening to have outgrown its last weighing.
    pub(super) is_retention_due: bool,
}

/// The `-shm` file, which SQLite maps into memory.
struct LogIndex {
    path: PathBuf,
    identity: Option<Identity>,
    /// The greatest length that it has been seen to have.
    bytes: u64,
}

impl LogIndex {
    fn of(journal: &Path) -> Self {
        let path = db::sibling(journal, "-shm");
        Self { identity: Identity::of(&path), path, bytes: 1 }
    }
}

impl Writer {
    pub(super) fn open(path: &Path, bytes_per_sender: u64) -> Result<Self, Fault> {
        let log_bytes = db::log_bytes(path);
        if log_bytes > 2 * SHORT_LOG_BYTES {
            // Either another process is writing, or the last one ended without closing.
            let connection = file::connect(path)?;
            file::checkpoint_on_close(&connection, true);
            if log_bytes > LONG_LOG_BYTES {
                connection.busy_timeout(Duration::from_millis(20))?;
                connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?;
            }
        }
        let connection = file::connect(path)?;
        // Appending revisits only the right edge of each tree, so a small cache is enough.
        connection.execute_batch(&format!(
            "PRAGMA cache_size = 64; PRAGMA journal_size_limit = {LONG_LOG_BYTES}"
        ))?;
        let is_retention_due = retention::is_due(&connection, path, bytes_per_sender)?;
        connection.busy_timeout(Duration::ZERO)?;
        Ok(Self {
            connection,
            path: path.to_owned(),
            identity: Identity::of(path),
            logged_pages: 0,
            log_index: LogIndex::of(path),
            is_retention_due,
        })
    }

    /// Whether the `-shm` file has been cut short, which would crash the process, or has been
    /// replaced, which would let two processes write at once. This usually takes one `stat`.
    pub(super) fn has_lost_log_index(&mut self) -> bool {
        let index = &mut self.log_index;
        match index.path.metadata().ok().filter(|file| Some(Identity::from(file)) == index.identity)
        {
            Some(file) => {
                index.bytes = index.bytes.max(file.len());
                file.len() < index.bytes
            }
            // If the database has gone too, the directory was moved whole, and all is well.
            None => Identity::of(&self.path) == self.identity,
        }
    }

    /// Inserts without waiting for other processes.
    pub(super) fn insert(&mut self, record: &Record, journal: &Arc<Shared>) -> Result<(), Fault> {
        self.logged_pages += insert::insert(&self.connection, record)?;
        if self.logged_pages >= CHECKPOINT_PAGES
            && !journal.checkpointing.swap(true, Ordering::AcqRel)
        {
            self.logged_pages = 0;
            spawn_checkpoint(journal, self.path.clone());
        }
        Ok(())
    }

    /// Updates a record's row, or inserts it if the row was pruned or set aside meanwhile.
    pub(super) fn conclude(&mut self, record: &Record, journal: &Arc<Shared>) -> Result<(), Fault> {
        if !insert::conclude(&self.connection, record)? {
            return self.insert(record, journal);
        }
        self.logged_pages += 1;
        Ok(())
    }

    /// The journal's path, once, if [`retention::enforce`] should be run on it.
    pub(super) fn take_retention_due(&mut self) -> Option<PathBuf> {
        std::mem::take(&mut self.is_retention_due).then(|| self.path.clone())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        let is_long = db::log_bytes(&self.path) > SHORT_LOG_BYTES;
        let checkpoints = is_long && !self.has_lost_log_index();
        file::checkpoint_on_close(&self.connection, checkpoints);
    }
}

fn spawn_checkpoint(journal: &Arc<Shared>, path: PathBuf) {
    let shared = Arc::clone(journal);
    let spawned = std::thread::Builder::new().name("journal-checkpoint".into()).spawn(move || {
        if let Err(fault) = checkpoint(&shared, &path) {
            tracing::debug!(error = %fault.into_error(&path), "checkpoint put off");
        }
        shared.checkpointing.store(false, Ordering::Release);
    });
    if spawned.is_err() {
        journal.checkpointing.store(false, Ordering::Release);
    }
}

fn checkpoint(journal: &Shared, path: &Path) -> Result<(), Fault> {
    if !path.exists() {
        return Ok(());
    }
    if let Err(fault) = retention::enforce(path, journal.keeper.bytes_per_sender()) {
        tracing::warn!(error = %fault.into_error(path), "old rows were not deleted");
    }
    let connection = file::connect(path)?;
    connection.busy_timeout(Duration::from_millis(20))?;
    connection.execute_batch(&format!("PRAGMA journal_size_limit = {LONG_LOG_BYTES}"))?;
    let run = |mode: &str| {
        connection.query_row(&format!("PRAGMA wal_checkpoint({mode})"), [], |_| Ok(()))
    };
    // The second pass covers what arrived during the first, which leaves little for the pause.
    for _ in 0..2 {
        run("PASSIVE")?;
    }
    // A log starts over only if nothing is added between a checkpoint and the next write.
    let _paused = journal.writer.lock();
    run("RESTART")?;
    // That next write syncs the log's header, so it is made here and not by a call.
    connection.execute_batch("PRAGMA application_id = 0")?;
    Ok(())
}
