//! The workspace's one lock for changing files, and what its holder may do.

use std::fs::{File, TryLockError};
use std::path::PathBuf;

use neuron_core::{Context, Result};

use super::transaction::Transaction;
use super::{Ledger, Receipt, undo};
use crate::changes::Changes;
use crate::staging;

/// The right to commit and undo, until it is dropped. Its methods block, and each begins by
/// recovering what a dead process left half done.
pub struct LedgerLock {
    pub(super) ledger: Ledger,
    file: File,
}

impl Ledger {
    /// Takes the lock unless another thread or process has it. It never waits.
    pub fn try_lock(&self) -> Result<Option<LedgerLock>> {
        let path = self.dir.join("lock");
        let cannot_lock = || format!("cannot lock `{}`", path.display());
        let open = || File::options().append(true).create(true).open(&path);
        let file = (open().or_else(|_| staging::create_private(&self.dir).and_then(|()| open())))
            .host_context(cannot_lock)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(LedgerLock { ledger: self.clone(), file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(cause).host_context(cannot_lock),
        }
    }
}

impl LedgerLock {
    /// Applies all of a change durably, or none of it: `conflict` if a target has changed.
    pub fn commit(
        &self,
        changes: Changes,
        invocation: &str,
        sender: &str,
        receipt: &Receipt,
    ) -> Result<()> {
        let ledger = &self.ledger;
        let attachment = changes.edits.attachment.as_deref();
        for stuck in self.recover()? {
            stuck.require_apart(changes.edits.paths(), attachment.is_some())?;
        }
        match attachment {
            _ if changes.has_files() => {}
            None => return ledger.mark_applied(receipt.id()).host_context(|| "cannot commit"),
            Some(data) if ledger.attachments.is_atomic(data) => {
                return self.apply_alone(data, receipt);
            }
            Some(_) => {}
        }
        changes.shed().host_context(|| "cannot tidy the staged files")?;
        Transaction::commit(ledger, changes, invocation, sender, receipt)?;
        ledger.history().expire(sender);
        self.sweep();
        Ok(())
    }

    /// Restores what the sender's invocation changed, and returns the paths. It changes nothing
    /// but [`Ledger::undo_paths`], and follows no link on the way to them.
    pub fn undo(&self, invocation: &str, sender: &str, receipt: &Receipt) -> Result<Vec<PathBuf>> {
        let stuck = self.recover()?;
        let record = undo::Record::find(&self.ledger, invocation, sender)?;
        for stuck in stuck {
            stuck.require_apart(record.paths(), record.has_attachment())?;
        }
        let paths = record.real_paths();
        record.undo(&self.ledger, receipt).map(|()| paths)
    }

    /// Drops the parked changes and the history that are too old.
    pub fn prune(&self) -> Result<()> {
        self.recover()?;
        self.ledger.history().expire_old();
        self.sweep();
        Ok(())
    }

    fn sweep(&self) {
        self.ledger.expire_parked();
        staging::sweep(&self.ledger.staging_area);
    }
}

impl Drop for LedgerLock {
    fn drop(&mut self) {
        // Closing is not enough: a child that was forked meanwhile shares the descriptor.
        let _ = self.file.unlock();
    }
}
