//! Keeps a connection's read lock from one insert to the next while they come in quick succession.
//!
//! That spares each insert four of its six lock calls. The lock holds up no reader and no writer,
//! but no checkpoint gets past it, so another thread keeps letting it go.

use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use rusqlite::Connection;

use super::Shared;

/// The longest that the lock is kept at a stretch.
const LEASE: Duration = Duration::from_millis(10);
/// This many inserts within one lease are a burst.
const INSERTS: u32 = 32;
/// While a statement is unfinished, a commit ends the write alone.
const UNFINISHED: &str = "SELECT 1 FROM sqlite_schema";

pub(super) struct Burst {
    began: Instant,
    inserts: u32,
    holds_lock: bool,
    /// Alive for as long as the thread that ends the leases.
    watcher: Weak<()>,
}

impl Burst {
    pub(super) fn new() -> Self {
        Self { began: Instant::now(), inserts: 0, holds_lock: false, watcher: Weak::new() }
    }

    /// Counts an insert, and keeps the lock if more are likely.
    pub(super) fn note_insert(&mut self, connection: &Connection, journal: &Arc<Shared>) {
        if self.holds_lock {
            return;
        }
        if self.began.elapsed() > LEASE {
            (self.began, self.inserts) = (Instant::now(), 0);
        }
        self.inserts += 1;
        if self.inserts >= INSERTS && self.watch(journal) {
            self.holds_lock = hold(connection).is_ok();
        }
    }

    /// Lets the lock go, and tells whether it was held.
    pub(super) fn release(&mut self, connection: &Connection) -> bool {
        if self.holds_lock {
            if let Ok(unfinished) = connection.prepare_cached(UNFINISHED) {
                unfinished.discard();
            }
            (self.began, self.inserts) = (Instant::now(), 0);
        }
        std::mem::take(&mut self.holds_lock)
    }

    fn watch(&mut self, journal: &Arc<Shared>) -> bool {
        if self.watcher.strong_count() > 0 {
            return true;
        }
        let (alive, journal) = (Arc::new(()), Arc::downgrade(journal));
        self.watcher = Arc::downgrade(&alive);
        let thread = thread::Builder::new().name("journal-lease".into());
        thread.spawn(move || end_leases(&journal, alive)).is_ok()
    }
}

fn hold(connection: &Connection) -> rusqlite::Result<()> {
    let mut statement = connection.prepare_cached(UNFINISHED)?;
    let mut rows = statement.raw_query();
    rows.next()?;
    // Dropping them would reset the statement.
    std::mem::forget(rows);
    Ok(())
}

fn end_leases(journal: &Weak<Shared>, alive: Arc<()>) {
    loop {
        thread::sleep(LEASE);
        let Some(journal) = journal.upgrade() else { return };
        let mut writer = journal.writer.lock();
        if !writer.as_mut().is_some_and(|writer| writer.release()) {
            // Under the lock, so that no insert counts on this thread any more.
            return drop(alive);
        }
    }
}
