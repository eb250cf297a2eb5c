//! Committing, parking and undoing changes, for all the processes of a workspace.
//!
//! ```text
//! file-changes/lock       held by whoever commits, undoes or recovers
//!              staging/   the blobs of running calls
//!              parked/    changes that wait for an approval
//!              pending/   the one transaction in progress, or what a crash left of it
//!              stuck/     interrupted transactions that recovery could not yet settle
//!              history/   finished transactions by sender, with what they displaced
//!              receipts/  changes that the journal and the audit log may not know of yet
//! ```

mod attachments;
mod attributes;
mod check;
mod copy;
mod history;
mod holdings;
mod layers;
mod lock;
mod planner;
mod receipt;
mod recovery;
mod revert;
mod site;
mod step;
mod stored;
mod sync;
mod transaction;
mod undo;
mod waiting;

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use neuron_core::{Clock, Context, Error, ErrorClass, Result};

use self::attachments::{Attached, NoAttachments};
pub use self::attachments::{Attachments, SharedAttachments, Verdict};
use self::history::History;
pub use self::lock::LedgerLock;
pub use self::receipt::Receipt;
use self::sync::Syncer;
pub use self::waiting::Waiting;
use crate::changes::{Changes, Placed};
use crate::limits::PARKED_LIFETIME;
use crate::staging::{self, Staging};

pub(crate) const LEDGER_DIR: &str = "file-changes";
/// Begins the name of a transaction's directory on another file system.
pub(crate) const HOLDING_PREFIX: &str = ".neuron-commit-";

const PARKED_FILE: &str = "change.json";
/// A blob above this size is flushed before the lock is taken, so that others need not wait.
const LARGE_BLOB_BYTES: u64 = 1 << 20;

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
    /// The commit point: from here on, recovery finishes the change. With a shared attachment,
    /// it does so only if that was applied.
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
    attachments: Attached,
    observer: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
}

impl Ledger {
    /// The ledger in a workspace's state directory. Nothing is opened yet.
    pub fn new(state_dir: &Path, clock: Clock, attachments: Arc<dyn Attachments>) -> Self {
        Self::attaching(state_dir, clock, Attached::Local(attachments))
    }

    /// The same where other machines commit to the attached state too.
    pub fn sharing(
        state_dir: &Path,
        clock: Clock,
        attachments: Arc<dyn SharedAttachments>,
    ) -> Self {
        Self::attaching(state_dir, clock, Attached::Shared(attachments))
    }

    fn attaching(state_dir: &Path, clock: Clock, attachments: Attached) -> Self {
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

    pub(crate) fn staging_area(&self) -> Arc<Path> {
        self.staging_area.clone()
    }

    fn pending(&self) -> PathBuf {
        self.dir.join("pending")
    }

    fn history(&self) -> History<'_> {
        History::of(self)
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

    /// None if no ticket is spelled so.
    fn parked_dir(&self, ticket: &str) -> Option<PathBuf> {
        (!ticket.is_empty() && ticket.bytes().all(|c| c.is_ascii_hexdigit() || c == b'-'))
            .then(|| self.dir.join("parked").join(ticket))
    }

    fn claim_parked(&self, ticket: &str) -> Result<Option<Staging>> {
        let Some(dir) = self.parked_dir(ticket) else { return Ok(None) };
        match Staging::adopt(self.staging_area(), &dir) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            claimed => claimed.map(Some).host_context(|| "cannot take up the proposed change"),
        }
    }

    /// Removes a directory so that no one sees it half gone: a crash leaves it to the sweep.
    fn dispose(&self, dir: &Path) -> io::Result<()> {
        Staging::adopt(self.staging_area(), dir).map(drop)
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

impl Changes {
    /// Writes the large staged files to the disk. Call it before taking the lock, so that other
    /// commits need not wait for that.
    pub fn flush(&self) -> Result<()> {
        flush(self, LARGE_BLOB_BYTES).host_context(|| "cannot flush the staged files")
    }
}

/// Drops the blobs that the change does not use, and flushes those of at least `min_bytes`.
fn flush(changes: &Changes, min_bytes: u64) -> io::Result<()> {
    changes.shed()?;
    let mut syncer = Syncer::default();
    for (blob, len) in changes.edits.placed.values().filter_map(Placed::blob) {
        if len >= min_bytes {
            let file = changes.staging.open_blob(blob)?;
            staging::trim_blob(&file, len)?;
            syncer.add(file)?;
        }
    }
    syncer.finish()
}
