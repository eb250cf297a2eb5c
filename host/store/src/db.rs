//! Opening a database: write-ahead logging, waiting for other processes, and schema versions.

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod locks;
/// Elsewhere SQLite's own locks stay, which belong to the whole process.
#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
mod locks {
    pub(super) fn are_per_connection() -> bool {
        false
    }

    pub(super) fn opening_ours<T>(connect: impl FnOnce() -> T) -> T {
        connect()
    }
}
mod watched;

use std::fmt::Display;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use neuron_core::{Context, Error, Result};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction, TransactionBehavior};

pub(crate) use self::watched::Watched;

/// How long a statement waits for another process before it fails.
pub const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

/// A log below this size is cheaper to replay at the next open than to checkpoint at this close.
pub(crate) const SHORT_LOG_BYTES: u64 = 128 * 1024;

/// SQLite reports most ways of running out of room as a bare "disk I/O error".
const NEEDS_ROOM: &str = "check the free space, the disk quota and `ulimit -f`";

const MAY_BE_SUSPENDED: &str =
    "another process may be suspended while it holds the lock: resume it or end it";

/// What a committed transaction survives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    /// The death of the process. A power cut may lose the last commits, never the database.
    Crash,
    /// A power cut too, at the price of one fsync a commit.
    PowerLoss,
}

/// Opens the database at `path`, creating it and its directory if need be.
///
/// `migrations[n]` takes the schema from version `n` to `n + 1`; a newer file is refused.
pub fn open(path: &Path, migrations: &[&str], durability: Durability) -> Result<Connection> {
    Format::new(migrations, durability).open(path)
}

/// How a database is made and kept.
#[derive(Clone, Copy)]
pub(crate) struct Format<'a> {
    pub migrations: &'a [&'a str],
    pub durability: Durability,
    pub page_bytes: u32,
}

impl<'a> Format<'a> {
    pub(crate) const fn new(migrations: &'a [&'a str], durability: Durability) -> Self {
        Self { migrations, durability, page_bytes: 4096 }
    }

    pub(crate) fn open(self, path: &Path) -> Result<Connection> {
        let cannot_open = || format!("cannot open `{}`", path.display());
        match fs::metadata(path) {
            // SQLite would take an empty file for a new database, and a never-list would be lost
            // unnoticed.
            Ok(file) if file.len() == 0 => return Err(damaged(path, "it is empty")),
            Ok(_) => {}
            Err(_) => create(path, self.page_bytes).host_context(cannot_open)?,
        }
        let failed = |cause| failure("open", path, &cause);
        let connection = connect(path, self.durability).map_err(failed)?;
        let version = migrate(&connection, self.migrations).map_err(failed)?;
        if version > self.migrations.len() {
            return Err(too_new(path, version, self.migrations.len()));
        }
        let log_is_short = log_bytes(path) < SHORT_LOG_BYTES;
        connection
            .set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, log_is_short)
            .host_context(cannot_open)?;
        Ok(connection)
    }
}

/// Locks a file against every other thread and process, or fails after [`BUSY_TIMEOUT`].
pub fn lock_file(file: &File) -> io::Result<()> {
    let is_held = |error: &TryLockError| matches!(error, TryLockError::WouldBlock);
    retry_until(Instant::now() + BUSY_TIMEOUT, is_held, || file.try_lock()).map_err(|error| {
        match error {
            TryLockError::Error(cause) => cause,
            TryLockError::WouldBlock => {
                io::Error::other(format!("it stays locked; {MAY_BE_SUSPENDED}"))
            }
        }
    })
}

/// Repeats `attempt` for as long as it meets a lock, up to the deadline.
pub(crate) fn retry_until<T, E>(
    deadline: Instant,
    is_locked: impl Fn(&E) -> bool,
    mut attempt: impl FnMut() -> Result<T, E>,
) -> Result<T, E> {
    let mut pause = Duration::from_micros(20);
    loop {
        match attempt() {
            Err(error) if is_locked(&error) && Instant::now() < deadline => {
                std::thread::sleep(pause);
                pause = (pause * 2).min(Duration::from_millis(1));
            }
            result => return result,
        }
    }
}

/// Removes a file, if there is one.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}

/// Puts a database without tables in place as a whole, so that an empty file always means damage.
fn create(path: &Path, page_bytes: u32) -> io::Result<()> {
    let directory = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(directory)?;
    let lock = File::open(directory)?;
    lock_file(&lock)?;
    if path.try_exists()? {
        return Ok(());
    }
    let draft = directory.join(".new.sqlite");
    // The log of a database that was deleted must not be replayed into this one.
    for stale in [draft.clone(), sibling(path, "-wal"), sibling(path, "-shm")] {
        remove(&stale)?;
    }
    let write_header = || {
        let connection = connect(&draft, Durability::Crash)?;
        connection
            .execute_batch(&format!("PRAGMA synchronous = OFF; PRAGMA page_size = {page_bytes}"))?;
        enable_log(&connection)
    };
    write_header().map_err(io::Error::other)?;
    let header = File::open(&draft)?;
    if header.metadata()?.len() == 0 {
        return Err(io::ErrorKind::WriteZero.into());
    }
    header.sync_all()?;
    // Close before the rename. Closing the file afterwards would drop the locks of another thread's
    // connection to it.
    drop(header);
    fs::rename(draft, path)
}

pub(crate) fn connect(path: &Path, durability: Durability) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE
        | OpenFlags::SQLITE_OPEN_CREATE
        | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = locks::opening_ours(|| Connection::open_with_flags(path, flags))?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    // On macOS, a flush without `fullfsync` stops at the drive's cache.
    connection.execute_batch(match durability {
        Durability::Crash => "PRAGMA fullfsync = ON; PRAGMA synchronous = NORMAL",
        Durability::PowerLoss => "PRAGMA fullfsync = ON; PRAGMA synchronous = FULL",
    })?;
    Ok(connection)
}

/// Applies the migrations that the file lacks, and returns the version that it then has.
pub(crate) fn migrate(connection: &Connection, migrations: &[&str]) -> rusqlite::Result<usize> {
    let version = schema_version(connection)?;
    if version >= migrations.len() {
        return Ok(version);
    }
    enable_log(connection)?;
    let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
    // Another process may have got here first.
    let version = schema_version(&transaction)?;
    if version >= migrations.len() {
        return Ok(version);
    }
    for migration in &migrations[version..] {
        transaction.execute_batch(migration)?;
    }
    transaction.execute_batch(&format!("PRAGMA user_version = {}", migrations.len()))?;
    transaction.commit()?;
    Ok(migrations.len())
}

fn schema_version(connection: &Connection) -> rusqlite::Result<usize> {
    let version: u32 = connection.query_row("PRAGMA user_version", [], |row| row.get(0))?;
    Ok(version as usize)
}

/// SQLite does not wait for the lock that changing the journal mode takes, so this does.
fn enable_log(connection: &Connection) -> rusqlite::Result<()> {
    retry_until(Instant::now() + BUSY_TIMEOUT, is_busy, || {
        connection.query_row("PRAGMA journal_mode = WAL", [], |_| Ok(()))
    })
}

pub(crate) fn is_busy(error: &rusqlite::Error) -> bool {
    error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
}

/// Whether the file itself is at fault, as opposed to the disk, the locks or the permissions.
fn is_corrupt(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

pub(crate) fn failure(verb: &str, path: &Path, cause: &rusqlite::Error) -> Error {
    if is_corrupt(cause) {
        return damaged(path, cause);
    }
    let error = Error::host(format!("cannot {verb} `{}`: {cause}", path.display()));
    match cause.sqlite_error_code() {
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => error.hint(NEEDS_ROOM),
        Some(ErrorCode::DatabaseBusy) => error.hint(MAY_BE_SUSPENDED),
        _ => error,
    }
}

pub(crate) fn damaged(path: &Path, cause: impl Display) -> Error {
    Error::host(format!("`{}` is damaged: {cause}", path.display())).hint(
        "stop every host, then restore the file from a backup, or delete it to go on without what it held",
    )
}

pub(crate) fn locked(path: &Path) -> Error {
    Error::host(format!("cannot use `{}`: it stays locked", path.display())).hint(MAY_BE_SUSPENDED)
}

pub(crate) fn tampered(path: &Path, what: &str) -> Error {
    Error::host(format!("`{}` {what} while this host was using it", path.display()))
        .hint("put it back, or restart this host to go on without what it held")
}

pub(crate) fn too_new(path: &Path, found: usize, known: usize) -> Error {
    Error::host(format!(
        "`{}` has format {found}, and this release reads up to {known}",
        path.display()
    ))
    .hint("upgrade neuron-host")
}

/// The file that SQLite keeps beside `path` under the given suffix.
pub(crate) fn sibling(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

pub(crate) fn log_bytes(path: &Path) -> u64 {
    fs::metadata(sibling(path, "-wal")).map_or(0, |metadata| metadata.len())
}
