//! What the view and the ledger need to know of SQLite's files.
//!
//! The formats are those of <https://www.sqlite.org/fileformat.html>.

pub(crate) mod in_use;
pub(crate) mod wal;

/// Begins every database.
pub(crate) const MAGIC: &[u8] = b"SQLite format 3\0";
/// Begins a rollback journal whose transaction may have changed the database.
pub(crate) const HOT_JOURNAL_MAGIC: &[u8] = &[0xd9, 0xd5, 0x05, 0xf9, 0x20, 0xa1, 0x63, 0xd7];

pub(crate) const JOURNAL: &str = "-journal";
pub(crate) const WAL: &str = "-wal";
/// What SQLite adds to a database's name for the files that it keeps beside it.
pub(crate) const COMPANIONS: [&str; 4] = [JOURNAL, WAL, "-shm", ".lock"];

/// The two header bytes that say which kind of journal the database uses.
pub(crate) const JOURNAL_MODE_OFFSETS: [u64; 2] = [18, 19];
pub(crate) const ROLLBACK_MODE: u8 = 1;
pub(crate) const WAL_MODE: u8 = 2;

pub(crate) const LIVE_WAL: &str = "has rows in its `-wal` file that are not in the database yet";
pub(crate) const HOT_JOURNAL: &str = "is in the middle of a transaction";
