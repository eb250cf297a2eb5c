//! A journal in a file of its own, which any SQLite client can read.

mod amend;
mod changes;
mod export;
mod file;
mod insert;
mod pool;
mod query;
mod refusals;
mod retention;
mod scan;
mod store;
mod traces;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use neuron_core::{Context, Error, ErrorClass, FileStamp, Result};
use parking_lot::Mutex;
use rusqlite::Connection;

pub use self::export::{CoActivation, JournalExport, JournalTable, Refusals};
use self::file::{Fault, Identity};
pub use self::scan::JournalSummary;
use self::writer::Writer;
use super::{MAX_BYTES_PER_SENDER, Record};
use crate::db;

/// The journal's name in a neuron's directory.
pub const FILE_NAME: &str = "journal.sqlite";

/// About as long as a few inserts by other threads take, and less than a hop to another thread.
const BRIEF_WAIT: Duration = Duration::from_micros(50);

/// What a journal needs from whoever manages its directory.
pub trait Keeper: Send + Sync {
    /// The file was damaged; it is now at `kept_at`, and a new one takes its place.
    fn set_aside(&self, kept_at: &Path, reason: &str);

    /// Where the directory that was at `original` is now; none if it is gone. A neuron may be
    /// moved or replaced under a call in flight, whose row still belongs in the old journal.
    fn locate(&self, original: &Path) -> Option<PathBuf>;

    /// The most that one sender's rows may take.
    fn bytes_per_sender(&self) -> u64 {
        MAX_BYTES_PER_SENDER
    }
}

/// A handle on one journal. It opens the file on first use; clones share the connection.
#[derive(Clone)]
pub struct JournalFile(Arc<Shared>);

struct Shared {
    path: PathBuf,
    keeper: Box<dyn Keeper>,
    writer: Mutex<Option<Writer>>,
    used: AtomicBool,
    checkpointing: AtomicBool,
}

impl JournalFile {
    /// The journal in `directory`.
    pub fn new(directory: &Path, keeper: impl Keeper + 'static) -> Self {
        Self(Arc::new(Shared {
            path: directory.join(FILE_NAME),
            keeper: Box::new(keeper),
            writer: Mutex::new(None),
            used: AtomicBool::new(false),
            checkpointing: AtomicBool::new(false),
        }))
    }

    /// Puts an empty journal in a directory that is not yet in use.
    pub fn create(directory: &Path) -> Result<()> {
        file::create(&directory.join(FILE_NAME))
    }

    /// The database file.
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// When the file or its log was last written, by the machine's clock. Neither is opened.
    pub fn written_at(&self) -> Option<SystemTime> {
        let written = |suffix| {
            let file = db::sibling(&self.0.path, suffix).metadata().ok()?;
            file.modified().ok().filter(|_| file.len() > 0)
        };
        written("").max(written("-wal"))
    }

    /// The stamps of the file and its log, which differ after any write. An empty file has none.
    pub fn stamps(&self) -> [Option<FileStamp>; 2] {
        ["", "-wal"].map(|suffix| {
            let file = db::sibling(&self.0.path, suffix).metadata().ok();
            file.filter(|file| file.len() > 0).as_ref().map(FileStamp::of_content)
        })
    }

    /// Records a call. Once this returns, the row survives the death of the process.
    ///
    /// The row is written on this thread unless that would wait. Once the future has been polled,
    /// the row is written even if the future is dropped.
    async fn record(&self, record: &Record) -> Result<()> {
        if self.record_without_waiting(record) {
            return Ok(());
        }
        let mut handed = HandedRow(Some((self.clone(), record.clone())));
        let recorded = tokio::task::spawn_blocking(move || handed.write()).await;
        recorded.host_context(|| "cannot record the call")?
    }

    /// As [`Self::record`], waiting on this thread: for `Drop`, and for threads that may block.
    fn record_blocking(&self, record: &Record) -> Result<()> {
        if self.record_without_waiting(record) {
            return Ok(());
        }
        self.write(|writer| writer.insert(record, &self.0))?;
        // A short-lived process would end before a background thread had done this.
        let due = self.0.writer.lock().as_mut().and_then(Writer::take_retention_due);
        if let Some(path) = due
            && let Err(fault) = retention::enforce(&path, self.0.keeper.bytes_per_sender())
        {
            tracing::warn!(error = %fault.into_error(&path), "old rows were not deleted");
        }
        Ok(())
    }

    /// Opens the file ahead of the first row. A failure is ignored, since writing that row reports
    /// it.
    fn open_ahead(&self) {
        if let Ok(path) = self.current_path() {
            drop(self.writer(&mut self.0.writer.lock(), &path));
        }
    }

    fn record_without_waiting(&self, record: &Record) -> bool {
        let writer = &self.0.writer;
        let Some(mut slot) = writer.try_lock().or_else(|| writer.try_lock_for(BRIEF_WAIT)) else {
            return false;
        };
        self.0.used.store(true, Ordering::Relaxed);
        let ready = slot.as_mut().filter(|writer| !writer.is_retention_due);
        ready.is_some_and(|writer| {
            !writer.has_lost_log_index() && writer.insert(record, &self.0).is_ok()
        })
    }

    /// Gives a row that was recorded ahead of a commit the outcome and duration that it ended with.
    fn conclude(&self, record: &Record) -> Result<()> {
        self.write(|writer| writer.conclude(record, &self.0))
    }

    fn write(&self, change: impl Fn(&mut Writer) -> Result<(), Fault>) -> Result<()> {
        let started = Instant::now();
        let mut repaired = false;
        loop {
            let mut slot = self.0.writer.lock();
            slot.take_if(Writer::has_lost_log_index);
            let path = match &*slot {
                Some(writer) => writer.path.clone(),
                None => self.current_path()?,
            };
            let identity =
                slot.as_ref().map_or_else(|| Identity::of(&path), |writer| writer.identity);
            let Err(fault) = self.writer(&mut slot, &path).and_then(&change) else {
                return Ok(());
            };
            if fault.is_busy() && started.elapsed() < db::BUSY_TIMEOUT {
                drop(slot);
                std::thread::sleep(
                    (started.elapsed() / 8).clamp(BRIEF_WAIT, Duration::from_millis(2)),
                );
                continue;
            }
            *slot = None;
            if repaired || !fault.is_damage() {
                return Err(fault.into_error(&path));
            }
            self.set_aside(&path, identity, &fault.into_error(&path).message)?;
            repaired = true;
        }
    }

    /// Closes the connection if the file has been moved, replaced or deleted since it was opened.
    fn follow_path(&self) {
        self.0.writer.lock().take_if(|writer| writer.identity != Identity::of(&self.0.path));
    }

    /// Closes the connection and, unless another process has one, folds the log into the file.
    fn close(&self) {
        *self.0.writer.lock() = None;
        // A checkpoint in the background has a connection too, which would keep the log alive.
        let started = Instant::now();
        while self.0.checkpointing.load(Ordering::Acquire) && started.elapsed() < db::BUSY_TIMEOUT {
            std::thread::sleep(Duration::from_millis(1));
        }
        if db::log_bytes(&self.0.path) > 0
            && let Ok(connection) = file::connect(&self.0.path)
        {
            file::checkpoint_on_close(&connection, true);
        }
    }

    fn writer<'a>(
        &self,
        slot: &'a mut Option<Writer>,
        path: &Path,
    ) -> Result<&'a mut Writer, Fault> {
        Ok(match slot {
            Some(writer) => writer,
            None => {
                pool::admit(&self.0);
                slot.insert(Writer::open(path, self.0.keeper.bytes_per_sender())?)
            }
        })
    }

    fn current_path(&self) -> Result<PathBuf> {
        let original = self.0.path.parent().unwrap_or(Path::new("."));
        let directory = self.0.keeper.locate(original).ok_or_else(|| {
            let message = format!("`{}` was removed meanwhile", original.display());
            Error::new(ErrorClass::Conflict, message)
        })?;
        Ok(directory.join(FILE_NAME))
    }

    /// Runs `work` on a connection of its own, so that no call waits for it. A journal that does
    /// not exist yet gives the default.
    fn with_connection<T: Default>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        let path = &self.0.path;
        let identity = Identity::of(path);
        if identity.is_none() {
            return Ok(T::default());
        }
        let fault = match file::connect(path).and_then(|connection| Ok(work(&connection)?)) {
            Ok(value) => return Ok(value),
            Err(fault) => fault,
        };
        let damaged = fault.is_damage();
        let error = fault.into_error(path);
        if !damaged {
            return Err(error);
        }
        let mut slot = self.0.writer.lock();
        *slot = None;
        Err(match self.set_aside(path, identity, &error.message)? {
            Some(kept_at) => error.hint(format!(
                "it was set aside as `{}`, which `sqlite3 .recover` may read; a new journal starts with the next call",
                kept_at.display()
            )),
            None => error,
        })
    }

    fn set_aside(
        &self,
        path: &Path,
        damaged: Option<Identity>,
        reason: &str,
    ) -> Result<Option<PathBuf>> {
        let kept_at = file::set_aside(path, damaged).host_context(|| {
            format!("cannot set the damaged journal `{}` aside", path.display())
        })?;
        if let Some(kept_at) = &kept_at {
            tracing::error!(reason, kept_at = %kept_at.display(), "damaged journal set aside");
            self.0.keeper.set_aside(kept_at, reason);
        }
        Ok(kept_at)
    }
}

/// A row on its way to a blocking thread. A runtime that shuts down drops such work unrun.
struct HandedRow(Option<(JournalFile, Record)>);

impl HandedRow {
    fn write(&mut self) -> Result<()> {
        self.0.take().map_or(Ok(()), |(journal, record)| journal.record_blocking(&record))
    }
}

impl Drop for HandedRow {
    fn drop(&mut self) {
        if let Err(error) = self.write() {
            tracing::error!(%error, "a call is missing from the journal");
        }
    }
}
