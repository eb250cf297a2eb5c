//! One connection to a state database: opening it, and running transactions on it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use neuron_core::{Context, Result};
use rusqlite::Connection;

use crate::db::{self, Durability, Format, Watched};

/// A log of this many pages is due for a checkpoint.
const LONG_LOG_PAGES: i64 = 4000;
/// Free space below this is left for new rows.
const SPARE_BYTES: i64 = 4 << 20;
/// A database that holds more than this takes too long to rebuild.
const MAX_REBUILT_BYTES: i64 = 64 << 20;

/// All that is fixed about one of the state databases.
pub(super) struct Layout {
    pub file: &'static str,
    pub format: Format<'static>,
    /// Whether async workers write to it. SQLite then never checkpoints it of its own accord.
    pub is_written_in_place: bool,
    /// Files of an earlier release whose rows now live here.
    pub imports: &'static [Import],
    /// Files of an earlier release that nothing reads.
    pub obsolete: &'static [&'static str],
}

pub(super) struct Import {
    pub file: &'static str,
    /// Copies from the first connection to the second. After a crash it may run again.
    pub copy: fn(&Connection, &Connection) -> rusqlite::Result<()>,
}

#[derive(Clone, Copy)]
pub(super) enum Access {
    /// One snapshot.
    Read,
    /// One statement, which needs no transaction around it.
    ReadOnce,
    /// As the only writer among all processes.
    Write,
}

pub(super) struct Handle {
    pub(super) path: PathBuf,
    layout: &'static Layout,
    open: Option<Watched>,
    /// The random number in the database that this handle first opened.
    identity: Option<i64>,
    /// Whether the files of the earlier release were found to be absent. Nothing makes them again.
    has_no_imports: bool,
    /// When to stop waiting for other processes.
    pub(super) deadline: Instant,
    pub(super) writes: u64,
    pub(super) is_checkpoint_queued: bool,
}

impl Handle {
    pub(super) fn new(directory: &Path, layout: &'static Layout) -> Self {
        Self {
            path: directory.join(layout.file),
            layout,
            open: None,
            identity: None,
            has_no_imports: false,
            deadline: Instant::now(),
            writes: 0,
            is_checkpoint_queued: false,
        }
    }

    /// Whether nothing was ever stored. A database that vanished under this handle is not absent.
    pub(super) fn is_absent(&mut self) -> bool {
        let is_missing = |path: &Path| matches!(path.try_exists(), Ok(false));
        // Look for the old files first. An import creates this database before it removes them, so
        // in this order an import in progress cannot be missed.
        if self.identity.is_some() {
            return false;
        }
        self.has_no_imports = self.has_no_imports
            || self
                .layout
                .imports
                .iter()
                .all(|old| is_missing(&self.path.with_file_name(old.file)));
        self.has_no_imports && is_missing(&self.path)
    }

    /// Runs a transaction if that takes no wait and no opening of files.
    pub(super) fn without_waiting<T>(
        &mut self,
        access: Access,
        work: impl Fn(&Connection) -> rusqlite::Result<T>,
    ) -> Option<Result<T>> {
        let open = self.open.as_mut()?;
        if !open.is_in_place() {
            return None;
        }
        match attempt(&open.connection, access, work) {
            Err(cause) if db::is_busy(&cause) => None,
            result => Some(result.map_err(|cause| db::failure("use", &self.path, &cause))),
        }
    }

    /// Runs a transaction, and waits until the deadline for other processes.
    pub(super) fn transact<T>(
        &mut self,
        access: Access,
        work: impl Fn(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        let deadline = self.deadline;
        let result = attempt_until(deadline, self.connection()?, access, work);
        result.map_err(|cause| db::failure("use", &self.path, &cause))
    }

    pub(super) fn connection(&mut self) -> Result<&Connection> {
        Watched::close_if_displaced(&mut self.open)?;
        let open = match self.open.take() {
            Some(open) => open,
            None => self.reopen()?,
        };
        Ok(&self.open.insert(open).connection)
    }

    pub(super) fn log_is_long(&mut self) -> bool {
        self.open.as_mut().is_some_and(|open| {
            open.is_in_place()
                && log_pages(&open.connection).is_ok_and(|(logged, _)| logged >= LONG_LOG_PAGES)
        })
    }

    /// Does the flushing that a write in place must not have to do.
    pub(super) fn checkpoint(&mut self) -> Result<()> {
        let result = checkpoint(self.connection()?);
        result.map_err(|cause| db::failure("checkpoint", &self.path, &cause))
    }

    /// Gives back the space of what was erased, and empties the log, which still holds its text.
    pub(super) fn scrub(&self) {
        let Some(Watched { connection, .. }) = &self.open else { return };
        if self.layout.is_written_in_place {
            return;
        }
        let scrub = || {
            let pragma =
                |name| connection.pragma_query_value(None, name, |row| row.get::<_, i64>(0));
            let page = pragma("page_size")?;
            let (all, free) = (pragma("page_count")? * page, pragma("freelist_count")? * page);
            connection.busy_timeout(db::BUSY_TIMEOUT / 20)?;
            let is_sparse = free > SPARE_BYTES && all - free < free.min(MAX_REBUILT_BYTES);
            let rebuilt = if is_sparse { connection.execute_batch("VACUUM") } else { Ok(()) };
            rebuilt.and(connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)"))
        };
        if let Err(error) = scrub().and(connection.busy_timeout(Default::default())) {
            tracing::warn!("cannot tidy `{}`: {error}", self.path.display());
        }
    }

    fn reopen(&mut self) -> Result<Watched> {
        let Self { path, layout, .. } = self;
        if self.identity.is_some() && !path.exists() {
            return Err(db::tampered(path, "was deleted"));
        }
        if layout.is_written_in_place && db::log_bytes(path) > 2 * db::SHORT_LOG_BYTES {
            // If no other process has it open, closing empties the log for every later start.
            drop(layout.format.open(path)?);
        }
        let open = Watched::open(path, layout.format)?;
        let failed = |cause| db::failure("open", path, &cause);
        let identity = configure(&open.connection, layout).map_err(failed)?;
        if *self.identity.get_or_insert(identity) != identity {
            return Err(db::tampered(path, "was replaced by another database"));
        }
        for import in layout.imports {
            self.import(&open.connection, import)?;
        }
        for name in self.layout.obsolete {
            let _ = fs::remove_file(self.path.with_file_name(name));
        }
        if self.layout.is_written_in_place {
            checkpoint(&open.connection)
                .map_err(|cause| db::failure("open", &self.path, &cause))?;
        }
        Ok(open)
    }

    /// The old file is read and removed under this database's write lock, so racing hosts agree.
    fn import(&self, connection: &Connection, import: &Import) -> Result<()> {
        let old = self.path.with_file_name(import.file);
        let exists =
            || old.try_exists().host_context(|| format!("cannot read `{}`", old.display()));
        if !exists()? {
            return Ok(());
        }
        let failed = |cause| db::failure("upgrade", &self.path, &cause);
        let copy = |new: &Connection| -> Result<()> {
            if !exists()? {
                return Ok(());
            }
            let source = db::open(&old, &[""], Durability::Crash)?;
            let has_tables =
                source.prepare("SELECT 1 FROM sqlite_schema").and_then(|mut s| s.exists([]));
            let copied =
                has_tables.and_then(|has| if has { (import.copy)(&source, new) } else { Ok(()) });
            copied.map_err(|cause| db::failure("import", &old, &cause))
        };
        attempt_until(self.deadline, connection, Access::Write, |new| Ok(copy(new)))
            .map_err(failed)??;
        // The rows must be on the disk before their source goes.
        let log = db::sibling(connection.path().map_or(&*self.path, Path::new), "-wal");
        let remove = || {
            fs::File::open(&log)?.sync_all()?;
            ["", "-wal", "-shm"].into_iter().try_for_each(|end| db::remove(&db::sibling(&old, end)))
        };
        attempt_until(self.deadline, connection, Access::Write, |_| Ok(remove()))
            .map_err(failed)?
            .host_context(|| format!("cannot remove `{}`", old.display()))
    }
}

/// Returns the database's identity.
fn configure(connection: &Connection, layout: &Layout) -> rusqlite::Result<i64> {
    connection.execute_batch(match layout.is_written_in_place {
        true => "PRAGMA wal_autocheckpoint = 0; PRAGMA temp_store = MEMORY",
        // Deleted text would otherwise stay in the file's free pages.
        false => "PRAGMA secure_delete = ON",
    })?;
    let identity = connection.query_row("SELECT id FROM identity", [], |row| row.get(0))?;
    connection.set_prepared_statement_cache_capacity(32);
    connection.busy_timeout(Default::default())?;
    Ok(identity)
}

/// How many pages the log holds, and how many of those the database has too.
fn log_pages(connection: &Connection) -> rusqlite::Result<(i64, i64)> {
    connection.query_row("PRAGMA wal_checkpoint(NOOP)", [], |row| Ok((row.get(1)?, row.get(2)?)))
}

fn checkpoint(connection: &Connection) -> rusqlite::Result<()> {
    let checkpoint = || {
        if log_pages(connection)?.0 >= LONG_LOG_PAGES {
            connection.busy_timeout(db::BUSY_TIMEOUT / 500)?;
            let restarted = connection.execute_batch("PRAGMA wal_checkpoint(RESTART)");
            connection.busy_timeout(Default::default()).and(restarted)?;
        }
        // The write that starts the log afresh flushes its header, so that write is made here.
        let (logged, copied) = log_pages(connection)?;
        if logged == copied {
            connection.execute("UPDATE identity SET log_starts = log_starts + 1", [])?;
        }
        Ok(())
    };
    checkpoint().or_else(|cause| if db::is_busy(&cause) { Ok(()) } else { Err(cause) })
}

fn attempt_until<T>(
    deadline: Instant,
    connection: &Connection,
    access: Access,
    work: impl Fn(&Connection) -> rusqlite::Result<T>,
) -> rusqlite::Result<T> {
    db::retry_until(deadline, db::is_busy, || attempt(connection, access, &work))
}

fn attempt<T>(
    connection: &Connection,
    access: Access,
    work: impl Fn(&Connection) -> rusqlite::Result<T>,
) -> rusqlite::Result<T> {
    struct RollBack<'a>(&'a Connection);
    impl Drop for RollBack<'_> {
        fn drop(&mut self) {
            if !self.0.is_autocommit() {
                let _ = self.0.execute_batch("ROLLBACK");
            }
        }
    }

    // Unlike `Connection::transaction`, this does not parse its statements each time.
    let execute = |sql| connection.prepare_cached(sql)?.execute([]);
    match access {
        Access::ReadOnce => return work(connection),
        Access::Read => execute("BEGIN")?,
        Access::Write => execute("BEGIN IMMEDIATE")?,
    };
    let _unless_committed = RollBack(connection);
    let value = work(connection)?;
    execute("COMMIT")?;
    Ok(value)
}
