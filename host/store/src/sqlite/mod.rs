//! The [`Store`](crate::Store) in SQLite files.
//!
//! What every call writes is kept apart from what must be flushed, so that no allowed call waits
//! for the disk.

mod database;
mod decisions;
mod export;
mod failures;
mod formats;
mod handle;
mod holds;
mod keys;
mod marks;
mod outbox;
mod packages;
mod proposals;
mod records;
mod spending;
mod standing;
mod usage;
mod windows;

use std::path::Path;
use std::sync::Arc;

use tokio::sync::Mutex;

use self::database::Database;
pub use self::export::{Cell, StateTable};
use crate::Audit;

/// A workspace's shared state, in its `state/` directory. Any number of processes may use it.
pub struct SqliteStore {
    approvals: Database,
    /// The same file, on a connection that never queues behind a writer.
    standing: Database,
    /// The same file again, since a search for marks may take long.
    marks: Database,
    usage: Database,
    packages: Database,
    decisions: Database,
    keys: Database,
    failures: Database,
    audit: Arc<Audit>,
    /// Writers of the audit log queue here, and not on a thread each.
    audit_queue: Arc<Mutex<()>>,
}

impl SqliteStore {
    /// Touches nothing on disk: each file is opened when it is first needed.
    pub fn new(state_dir: &Path, audit: Arc<Audit>) -> Self {
        let database = |layout| Database::new(state_dir, layout);
        Self {
            approvals: database(&formats::APPROVALS),
            standing: database(&formats::APPROVALS),
            marks: database(&formats::APPROVALS),
            usage: database(&formats::USAGE),
            packages: database(&formats::PACKAGES),
            decisions: database(&formats::DECISIONS),
            keys: database(&formats::KEYS),
            failures: database(&failures::LAYOUT),
            audit,
            audit_queue: Arc::default(),
        }
    }
}
