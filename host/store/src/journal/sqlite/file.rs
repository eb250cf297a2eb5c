//! The journal as files: connecting to it, telling when it is damaged, and setting it aside.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use neuron_core::{Context, Error, Result};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode};

use crate::db::{self, Durability};

/// The page size of a new journal. Each insert logs a whole page, and smaller pages split too
/// often.
pub(super) const PAGE_BYTES: usize = 2048;

const MIGRATIONS: &[&str] = &[include_str!("schema.sql")];

/// Why an operation on the file failed.
pub(super) enum Fault {
    Sql(rusqlite::Error),
    TooNew(usize),
    /// The file is empty beside a log that is not, which SQLite would silently delete.
    Emptied,
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sql(error)
    }
}

impl Fault {
    pub(super) fn is_busy(&self) -> bool {
        matches!(self, Self::Sql(error) if db::is_busy(error))
    }

    /// Whether the file's bytes are corrupt. A failed statement, a full disk or a lock is not that.
    pub(super) fn is_damage(&self) -> bool {
        match self {
            Self::Sql(error) => {
                use ErrorCode::{DatabaseCorrupt, NotADatabase};
                matches!(error.sqlite_error_code(), Some(DatabaseCorrupt | NotADatabase))
                    // SQLite reports one corrupt field of the header as a plain error.
                    || error.to_string().starts_with("unsupported file format")
            }
            Self::Emptied => true,
            Self::TooNew(_) => false,
        }
    }

    pub(super) fn into_error(self, path: &Path) -> Error {
        let damaged = self.is_damage();
        match self {
            Self::Sql(error) if damaged => {
                Error::host(format!("cannot use the journal `{}`: {error}", path.display()))
            }
            Self::Sql(error) => {
                let failure = db::failure("use the journal", path, &error);
                match error.sqlite_error_code() {
                    None | Some(ErrorCode::Unknown) => failure.hint(
                        "if another program changed its tables, undo that, or stop every host and move or delete the file",
                    ),
                    _ => failure,
                }
            }
            Self::Emptied => Error::host(format!("the journal `{}` was emptied", path.display())),
            Self::TooNew(version) => db::too_new(path, version, MIGRATIONS.len()),
        }
    }
}

/// Opens or creates the journal. The connection never checkpoints unless told to.
pub(super) fn connect(path: &Path) -> Result<Connection, Fault> {
    if db::log_bytes(path) > 0 && fs::metadata(path).is_ok_and(|file| file.len() == 0) {
        return Err(Fault::Emptied);
    }
    let connection = db::connect(path, Durability::Crash)?;
    checkpoint_on_close(&connection, false);
    connection.execute_batch(&format!(
        "PRAGMA page_size = {PAGE_BYTES}; PRAGMA wal_autocheckpoint = 0"
    ))?;
    match db::migrate(&connection, MIGRATIONS)? {
        version if version > MIGRATIONS.len() => Err(Fault::TooNew(version)),
        _ => Ok(connection),
    }
}

/// Writes an empty journal where no other process can see it yet, with one fsync.
pub(super) fn create(path: &Path) -> Result<()> {
    let create = || {
        let connection = db::connect(path, Durability::Crash)?;
        connection
            .execute_batch(&format!("PRAGMA page_size = {PAGE_BYTES}; PRAGMA synchronous = OFF"))?;
        db::migrate(&connection, MIGRATIONS)
    };
    let cannot_create = || format!("cannot create `{}`", path.display());
    create().host_context(cannot_create)?;
    File::open(path).and_then(|file| file.sync_all()).host_context(cannot_create)
}

/// With `true`, closing folds the log into the file, provided that nobody else has it open.
pub(super) fn checkpoint_on_close(connection: &Connection, enabled: bool) {
    // This fails only for an option that SQLite does not know.
    let _ = connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, !enabled);
}

/// Which file a path leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Identity(u64, u64);

impl Identity {
    pub(super) fn of(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().as_ref().map(Self::from)
    }
}

impl From<&fs::Metadata> for Identity {
    fn from(file: &fs::Metadata) -> Self {
        Self(file.dev(), file.ino())
    }
}

/// Renames the damaged file and its log, unless another process has done so already.
pub(super) fn set_aside(path: &Path, damaged: Option<Identity>) -> io::Result<Option<PathBuf>> {
    let directory = File::open(path.parent().unwrap_or(Path::new(".")))?;
    db::lock_file(&directory)?;
    if damaged.is_none() || Identity::of(path) != damaged {
        return Ok(None);
    }
    let kept = (1..)
        .map(|number| path.with_extension(format!("damaged-{number}.sqlite")))
        .find(|candidate| !candidate.exists())
        .expect("the numbers do not end");
    // The main file goes last: once its name is free, a new journal may claim the other two.
    for suffix in ["-wal", "-shm", ""] {
        match fs::rename(db::sibling(path, suffix), db::sibling(&kept, suffix)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    Ok(Some(kept))
}
