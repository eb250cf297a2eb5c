//! A state database for async callers, who queue for its one connection without holding a thread.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use neuron_core::{Context, Result};
use rusqlite::Connection;
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::task::spawn_blocking;

use super::handle::{Access, Handle, Layout};
use crate::db;

/// How long a call waits for a database whose transactions take microseconds.
const SHORT_WAIT: Duration = Duration::from_secs(3);
/// The length of the log is looked at once in this many writes.
const WRITES_BETWEEN_LOOKS: u64 = 256;

#[derive(Clone)]
pub(super) struct Database {
    handle: Arc<Mutex<Handle>>,
    path: PathBuf,
    wait: Duration,
}

impl Database {
    pub(super) fn new(directory: &Path, layout: &'static Layout) -> Self {
        Self {
            handle: Arc::new(Mutex::new(Handle::new(directory, layout))),
            path: directory.join(layout.file),
            wait: if layout.is_written_in_place { SHORT_WAIT } else { db::BUSY_TIMEOUT },
        }
    }

    /// Runs a short transaction on this thread, or on a blocking one if it has to wait.
    pub(super) async fn in_place<T: Default + Send + 'static>(
        &self,
        access: Access,
        work: impl Fn(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut handle = self.take_turn().await?;
        if let Access::Write = access {
            self.count_write(&mut handle);
        } else if handle.is_absent() {
            return Ok(T::default());
        }
        match handle.without_waiting(access, &work) {
            Some(result) => result,
            None => on_blocking_thread(move || handle.transact(access, work)).await,
        }
    }

    /// Reads one snapshot on a blocking thread. A database that does not exist is empty.
    pub(super) async fn read<T: Default + Send + 'static>(
        &self,
        work: impl Fn(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.if_present(move |handle| handle.transact(Access::Read, work)).await
    }

    /// Writes on a blocking thread.
    pub(super) async fn write<T: Send + 'static>(
        &self,
        work: impl Fn(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.blocking(move |handle| handle.transact(Access::Write, work)).await
    }

    /// As [`Database::write`], for a caller that is on a blocking thread already.
    pub(super) fn write_here<T>(
        &self,
        work: impl Fn(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        let mut handle = self.handle.blocking_lock();
        handle.deadline = Instant::now() + self.wait;
        handle.transact(Access::Write, work)
    }

    /// Lends the connection to a blocking thread. Once begun, `work` ends even if this is dropped.
    pub(super) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Handle) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut handle = self.take_turn().await?;
        on_blocking_thread(move || work(&mut handle)).await
    }

    /// As [`Database::blocking`], but does not create the database.
    pub(super) async fn if_present<T: Default + Send + 'static>(
        &self,
        work: impl FnOnce(&mut Handle) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut handle = self.take_turn().await?;
        if handle.is_absent() {
            return Ok(T::default());
        }
        on_blocking_thread(move || work(&mut handle)).await
    }

    /// One deadline covers the queue in this process and the wait for others.
    async fn take_turn(&self) -> Result<OwnedMutexGuard<Handle>> {
        let deadline = Instant::now() + self.wait;
        let mut handle = match self.handle.clone().try_lock_owned() {
            Ok(handle) => handle,
            Err(_) => tokio::time::timeout(self.wait, self.handle.clone().lock_owned())
                .await
                .map_err(|_| db::locked(&self.path))?,
        };
        handle.deadline = deadline;
        Ok(handle)
    }

    fn count_write(&self, handle: &mut Handle) {
        handle.writes += 1;
        let is_due = handle.writes.is_multiple_of(WRITES_BETWEEN_LOOKS)
            && !handle.is_checkpoint_queued
            && handle.log_is_long();
        if is_due {
            handle.is_checkpoint_queued = true;
            tokio::spawn(self.clone().checkpoint());
        }
    }

    async fn checkpoint(self) {
        // Flushing most of the log first leaves little to do while calls wait. SQLite holds no
        // lock on this file, so closing it is safe.
        let log = db::sibling(&self.path, "-wal");
        drop(spawn_blocking(|| File::open(log)?.sync_data()).await);
        let mut handle = self.handle.lock_owned().await;
        handle.is_checkpoint_queued = false;
        if let Err(error) = on_blocking_thread(move || handle.checkpoint()).await {
            tracing::warn!("{error}");
        }
    }
}

pub(super) async fn on_blocking_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    spawn_blocking(work).await.host_context(|| "cannot reach the workspace's state")?
}
