//! A connection that notices when its files are deleted, replaced or cut short.
//!
//! SQLite goes on using the files that it opened, so it would never see what other processes write
//! to their successors. It also maps the `-shm` file, and would crash on one that was truncated.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use neuron_core::{FileStamp, Result};
use rusqlite::Connection;
use rusqlite::config::DbConfig;

use super::{Format, enable_log, failure, locks, schema_version, sibling, tampered};

pub(crate) struct Watched {
    pub(crate) connection: Connection,
    database: OpenFile,
    log: OpenFile,
    log_index: OpenFile,
    log_index_bytes: u64,
    /// The directory when all three were last found in place. Replacing a file changes it.
    directory: Option<FileStamp>,
}

struct OpenFile {
    path: PathBuf,
    id: Option<(u64, u64)>,
}

impl OpenFile {
    fn at(path: PathBuf) -> Self {
        Self { id: path.metadata().ok().as_ref().map(id_of), path }
    }

    /// The file's length, if the path still leads to it.
    fn length(&self) -> Option<u64> {
        let file = self.path.metadata().ok()?;
        (Some(id_of(&file)) == self.id).then_some(file.len())
    }
}

fn id_of(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

impl Watched {
    pub(crate) fn open(path: &Path, format: Format<'_>) -> Result<Self> {
        // Looking first means that a file replaced during the open counts as replaced.
        let before = Some(OpenFile::at(path.to_owned())).filter(|file| file.id.is_some());
        let connection = format.open(path)?;
        let real_path = connection.path().map_or(path, Path::new);
        if !sibling(real_path, "-shm").exists() {
            // A backup made with `VACUUM INTO` has no write-ahead log.
            enable_log(&connection)
                .and_then(|()| schema_version(&connection))
                .map_err(|cause| failure("open", path, &cause))?;
        }
        Ok(Self {
            database: before.unwrap_or_else(|| OpenFile::at(path.to_owned())),
            log: OpenFile::at(sibling(real_path, "-wal")),
            log_index: OpenFile::at(sibling(real_path, "-shm")),
            log_index_bytes: 1,
            directory: None,
            connection,
        })
    }

    /// Whether the connection may be used. This usually takes two `stat` calls.
    pub(crate) fn is_in_place(&mut self) -> bool {
        match self.log_index.length() {
            Some(bytes) if bytes >= self.log_index_bytes => self.log_index_bytes = bytes,
            _ => return false,
        }
        let directory = self.database.path.parent().and_then(FileStamp::of);
        if directory.is_some() && directory == self.directory {
            return true;
        }
        let checked_at = Timestamp::now();
        let is_in_place = self.database.length().is_some() && self.log.length().is_some();
        self.directory = directory.filter(|stamp| is_in_place && stamp.vouches_for(checked_at));
        is_in_place
    }

    /// Closes the connection in `slot` if its files are gone, so that the next one opens the new.
    pub(crate) fn close_if_displaced(slot: &mut Option<Self>) -> Result<()> {
        let Some(open) = slot else { return Ok(()) };
        if open.is_in_place() {
            return Ok(());
        }
        // With SQLite's own locks, a process's connections to one file share its `-shm`, so a new
        // connection could inherit the stale one.
        if !locks::are_per_connection() && open.database.length().is_some() {
            return Err(tampered(&open.database.path, "lost its `-wal` or `-shm` file"));
        }
        *slot = None;
        Ok(())
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        if !self.is_in_place() {
            // A last checkpoint would read the old index, and then delete the new log.
            let _ = self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
        }
    }
}
