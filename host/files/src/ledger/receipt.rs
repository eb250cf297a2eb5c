//! Receipts, which keep the journal and the audit log true when a process dies in a commit.
//!
//! A receipt is a locked file that holds the caller's note. The ledger renames it at the moment
//! when the change becomes permanent, so whoever finds it unlocked knows what to record.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use neuron_core::{Context, Result};

use super::transaction::ignore_missing;
use super::{Ledger, stored};
use crate::staging;

const APPLIED: &str = "applied";

/// A note of a commit or undo whose records are not settled yet. Dropping it without
/// [`Receipt::close`] leaves it to [`Ledger::abandoned_receipts`].
#[derive(Debug)]
pub struct Receipt {
    id: String,
    /// Its path until it is applied.
    path: PathBuf,
    note: String,
    lock: File,
    is_open: AtomicBool,
}

impl Receipt {
    /// What [`Ledger::open_receipt`] was given.
    pub fn note(&self) -> &str {
        &self.note
    }

    /// Whether the commit or undo became permanent.
    pub fn is_applied(&self) -> bool {
        self.path.with_extension(APPLIED).exists()
    }

    /// Whether the outcome of the commit or undo is still unknown. If so, drop the receipt without
    /// closing it: it comes back as an abandoned one, once recovery has found out.
    pub fn is_open(&self) -> bool {
        self.is_open.load(Ordering::Relaxed)
    }

    pub(super) fn leave_open(&self) {
        self.is_open.store(true, Ordering::Relaxed);
    }

    /// Deletes it, once the records say what happened.
    pub fn close(self) {
        // Ignore a failure: the receipt is then settled twice, which is better than failing a
        // finished call.
        let _ = fs::remove_file(self.path.with_extension(APPLIED))
            .or_else(|_| fs::remove_file(&self.path));
    }

    pub(super) fn id(&self) -> &str {
        &self.id
    }

    /// Takes over the receipt in `file`, unless a process holds it.
    fn adopt(file: &Path) -> Option<Self> {
        let lock = File::open(file).ok().filter(takes_lock)?;
        let id = file.file_stem()?.to_str()?.to_owned();
        match stored::read(file) {
            Ok(note) => {
                Some(Self { id, path: file.with_extension(""), note, lock, is_open: false.into() })
            }
            // Its process died before the note was written, and so before any change.
            Err(_) if lock.metadata().is_ok_and(|found| found.len() == 0) => {
                let _ = fs::remove_file(file);
                None
            }
            Err(_) => None,
        }
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        // Closing is not enough: a child that was forked meanwhile shares the descriptor.
        let _ = self.lock.unlock();
    }
}

/// Locks a receipt's file, unless it is held or has been deleted.
fn takes_lock(file: &File) -> bool {
    file.try_lock().is_ok() && file.metadata().is_ok_and(|found| found.nlink() > 0)
}

impl Ledger {
    /// Stores `note` for a commit or undo that is about to begin. It is not flushed.
    pub fn open_receipt(&self, note: &str) -> Result<Receipt> {
        self.create_receipt(note).host_context(|| "cannot store a receipt for the change")
    }

    fn create_receipt(&self, note: &str) -> io::Result<Receipt> {
        let dir = self.receipts();
        // Retry, because a search for abandoned receipts can take a new one before it is locked.
        for _ in 0..8 {
            let id = staging::unique_name();
            let path = dir.join(&id);
            let create = || File::create_new(&path);
            let mut lock =
                create().or_else(|_| staging::create_private(&dir).and_then(|()| create()))?;
            if takes_lock(&lock) {
                lock.write_all(&stored::encode(&note)?)
                    .inspect_err(|_| drop(fs::remove_file(&path)))?;
                return Ok(Receipt {
                    id,
                    path,
                    note: note.to_owned(),
                    lock,
                    is_open: false.into(),
                });
            }
        }
        Err(io::Error::other("its file cannot be locked"))
    }

    /// Takes over the receipts that no process holds, oldest first. Those of transactions that
    /// still await recovery are left out, since their outcome is open.
    pub fn abandoned_receipts(&self) -> Result<Vec<Receipt>> {
        let entries = match fs::read_dir(self.receipts()) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.host_context(|| "cannot list the receipts of changes")?,
        };
        let mut receipts: Vec<_> =
            entries.flatten().filter_map(|entry| Receipt::adopt(&entry.path())).collect();
        if !receipts.is_empty() {
            let unsettled = self.unsettled_receipts();
            receipts.retain(|it| unsettled.as_ref().is_ok_and(|open| !open.contains(&it.id)));
            receipts.sort_by(|a, b| a.id.cmp(&b.id));
        }
        Ok(receipts)
    }

    pub(super) fn mark_applied(&self, id: &str) -> io::Result<()> {
        let path = self.receipts().join(id);
        ignore_missing(fs::rename(&path, path.with_extension(APPLIED)))
    }

    fn receipts(&self) -> PathBuf {
        self.dir.join("receipts")
    }
}
