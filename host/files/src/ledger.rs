//! Committing, parking and undoing changes, for all the processes of a workspace.
//!
//! ```text
//! file-changes/lock       held by whoever commits, undoes or recovers
//!              staging/   the blobs of running calls
//!              parked/    changes that wait for an approval
//!              pending/   the one transaction in progress, or what a crash left of it
//!              history/   finished transactions, with what they displaced
//! ```

mod copy;
mod history;
mod planner;
mod site;
mod step;
mod stored;
mod sync;
mod transaction;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use neuron_core::{Clock, Context, Error, ErrorClass, Result};

use self::sync::Syncer;
use self::transaction::Transaction;
use crate::changes::{Changes, Placed};
use crate::limits::{PARKED_LIFETIME, UNDO_LIFETIME};
use crate::staging::{self, Staging};

pub(crate) const LEDGER_DIR: &str = "file-changes";
/// Begins the name of a transaction's directory on another file system.
pub(crate) const HOLDING_PREFIX: &str = ".neuron-commit-";

const PARKED_FILE: &str = "change.json";
/// A blob above this size is flushed before the lock is taken, so that others need not wait.
const LARGE_BLOB_BYTES: u64 = 1 << 20;

/// Commits other state, such as kv writes, as one with the files. Both steps run under the
/// ledger's lock, so nothing that commits through it can come between them.
pub trait Attachments: Send + Sync {
    /// Fails if `data` no longer applies; otherwise returns the data that would undo it.
    fn check(&self, data: &str) -> Result<String>;
    /// Applies `data` durably. Recovery may repeat it.
    fn apply(&self, data: &str) -> Result<()>;
    /// Whether no crash can leave `data` half applied, so that without files it needs no plan.
    fn is_atomic(&self, _data: &str) -> bool {
        false
    }
}

struct NoAttachments;

impl Attachments for NoAttachments {
    fn check(&self, data: &str) -> Result<String> {
        self.apply(data).map(|()| String::new())
    }

    fn apply(&self, _: &str) -> Result<()> {
        Err(Error::host("the change has an attachment, and this ledger cannot apply one"))
    }
}

/// A point that a commit, an undo or a recovery has just passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// The staged bytes are in the ledger's hands.
    Began,
    /// The plan is on the disk, and no file of the user's has changed.
    Planned,
    /// One more step is done.
    Stepped,
    /// One more step is taken back.
    Reverted,
    /// The commit point: from here on, recovery finishes the change.
    Committed,
    /// The attachment is applied.
    Attached,
    /// Only filing the transaction away remains.
    Cleared,
}

/// The only writer of a workspace's changes. Its methods block.
#[derive(Clone)]
pub struct Ledger {
    dir: Arc<Path>,
    staging_area: Arc<Path>,
    clock: Clock,
    attachments: Arc<dyn Attachments>,
    observer: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
}

impl Ledger {
    /// The ledger in a workspace's state directory. Nothing is opened yet.
    pub fn new(state_dir: &Path, clock: Clock, attachments: Arc<dyn Attachments>) -> Self {
        let dir = state_dir.join(LEDGER_DIR);
        let staging_area = dir.join("staging").into();
        Self { dir: dir.into(), staging_area, clock, attachments, observer: None }
    }

    /// A ledger for files alone.
    pub fn without_attachments(state_dir: &Path, clock: Clock) -> Self {
        Self::new(state_dir, clock, Arc::new(NoAttachments))
    }

    /// Tells `observer` of each point that a transaction passes.
    #[must_use]
    pub fn observed(self, observer: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { observer: Some(Arc::new(observer)), ..self }
    }

    /// Applies all of a change durably, or none of it: `conflict` if a target has changed.
    pub fn commit(&self, changes: Changes, invocation: &str, sender: &str) -> Result<()> {
        if !changes.has_files() {
            let Some(data) = &changes.edits.attachment else { return Ok(()) };
            if self.attachments.is_atomic(data) {
                let _lock = self.lock_recovered()?;
                self.attachments.check(data)?;
                return self.attachments.apply(data);
            }
        }
        flush(&changes, LARGE_BLOB_BYTES).host_context(|| "cannot flush the staged files")?;
        let _lock = self.lock_recovered()?;
        Transaction::commit(self, changes, history::key(invocation, sender))?;
        self.expire();
        Ok(())
    }

    /// Restores what the sender's invocation changed, and returns the paths.
    pub fn undo(&self, invocation: &str, sender: &str) -> Result<Vec<PathBuf>> {
        let _lock = self.lock_recovered()?;
        self.expire();
        let kept = history::find(&self.history(), &history::key(invocation, sender));
        let kept = kept.ok_or_else(|| {
            let days = UNDO_LIFETIME.as_secs() / (24 * 60 * 60);
            Error::not_found(format!("`{sender}` has no file changes of `{invocation}` to undo"))
                .hint(format!("a change can be undone once, by its sender, for up to {days} days"))
        })?;
        Transaction::undo(self, &kept)
    }

    /// Whether a commit is still kept for [`Self::undo`].
    pub fn can_undo(&self, invocation: &str, sender: &str) -> bool {
        history::find(&self.history(), &history::key(invocation, sender)).is_some()
    }

    /// Keeps a change on the disk for any process to take up, and returns its ticket.
    pub fn park(&self, mut changes: Changes) -> Result<String> {
        self.expire_parked();
        let ticket = format!("{}-{}", self.now_us(), staging::unique_name());
        let parked = self.dir.join("parked");
        (flush(&changes, 0))
            .and_then(|()| stored::write(&changes.staging.dir()?.join(PARKED_FILE), &changes.edits))
            .and_then(|()| staging::create_private(&parked))
            .and_then(|()| changes.staging.move_to(&parked.join(&ticket)))
            .host_context(|| "cannot keep the change for its approval")?;
        Ok(ticket)
    }

    /// Takes up a parked change. A ticket works once.
    pub fn unpark(&self, ticket: &str) -> Result<Changes> {
        self.expire_parked();
        let mut staging = self.claim_parked(ticket)?.ok_or_else(|| {
            Error::new(ErrorClass::Approval, "the proposed change has expired or was decided")
                .hint("call the neuron again")
        })?;
        let file = staging.dir().host_context(|| "cannot open the change")?.join(PARKED_FILE);
        Ok(Changes { edits: stored::read(&file)?, staging })
    }

    /// Drops a parked change, if it is still there.
    pub fn discard(&self, ticket: &str) -> Result<()> {
        self.claim_parked(ticket).map(drop)
    }

    /// Finishes or takes back what a dead process left half done, and removes its staged bytes.
    /// With nothing to do, it only looks at two directories.
    pub fn recover(&self) -> Result<()> {
        if self.pending().exists() {
            self.lock_recovered()?;
        }
        staging::sweep(&self.staging_area);
        Ok(())
    }

    /// Recovers, and drops the parked changes and the history that are past their limits.
    pub fn prune(&self) -> Result<()> {
        let _lock = self.lock_recovered()?;
        self.expire();
        Ok(())
    }

    pub(crate) fn staging_area(&self) -> Arc<Path> {
        self.staging_area.clone()
    }

    fn pending(&self) -> PathBuf {
        self.dir.join("pending")
    }

    fn history(&self) -> PathBuf {
        self.dir.join("history")
    }

    fn now_us(&self) -> i64 {
        self.clock.now().as_microsecond()
    }

    fn check_attachment(&self, data: Option<&str>) -> Result<Option<String>> {
        data.map(|data| self.attachments.check(data)).transpose()
    }

    fn report(&self, progress: Progress) {
        if let Some(observer) = &self.observer {
            observer(progress);
        }
    }

    fn lock_recovered(&self) -> Result<File> {
        let path = self.dir.join("lock");
        let open = || File::options().append(true).create(true).open(&path);
        let lock = (open().or_else(|_| staging::create_private(&self.dir).and_then(|()| open())))
            .and_then(|lock| lock.lock().map(|()| lock))
            .host_context(|| format!("cannot lock `{}`", path.display()))?;
        if self.pending().exists() {
            Transaction::recover(self)?;
        }
        Ok(lock)
    }

    fn claim_parked(&self, ticket: &str) -> Result<Option<Staging>> {
        if ticket.is_empty() || !ticket.bytes().all(|c| c.is_ascii_hexdigit() || c == b'-') {
            return Ok(None);
        }
        match Staging::adopt(self.staging_area(), &self.dir.join("parked").join(ticket)) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            claimed => claimed.map(Some).host_context(|| "cannot take up the proposed change"),
        }
    }

    /// Removes a directory so that no one sees it half gone: a crash leaves it to the sweep.
    fn dispose(&self, dir: &Path) -> io::Result<()> {
        Staging::adopt(self.staging_area(), dir).map(drop)
    }

    /// What cannot be removed now is tried again next time, and fails no commit.
    fn expire(&self) {
        for dir in history::expired(&self.history(), self.now_us()) {
            let _ = self.dispose(&dir);
        }
        self.expire_parked();
        staging::sweep(&self.staging_area);
    }

    fn expire_parked(&self) {
        let oldest = self.now_us() - PARKED_LIFETIME.as_micros() as i64;
        for entry in fs::read_dir(self.dir.join("parked")).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let parked_at = name.to_str().and_then(|name| name.split('-').next()?.parse().ok());
            if parked_at.is_some_and(|parked_at: i64| parked_at < oldest) {
                let _ = self.dispose(&entry.path());
            }
        }
    }
}

/// Drops the blobs that the change does not use, and flushes those of at least `min_bytes`.
fn flush(changes: &Changes, min_bytes: u64) -> io::Result<()> {
    changes.shed()?;
    let mut syncer = Syncer::default();
    for (blob, len) in changes.edits.placed.values().filter_map(Placed::blob) {
        if len >= min_bytes {
            syncer.add(changes.staging.open_blob(blob)?)?;
        }
    }
    syncer.finish()
}
