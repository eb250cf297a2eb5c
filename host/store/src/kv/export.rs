//! Reading a whole `kv.sqlite`, to move it to another store.

use std::path::Path;

use neuron_core::Result;

use super::sqlite::{FILE_NAME, MIGRATIONS};
use crate::db::Durability;
use crate::lazy::LazyDb;

/// A batch ends once its keys and values have this many bytes.
const BATCH_BYTES: usize = 1 << 20;

/// One stored value.
pub struct KvRow {
    /// Whose it is.
    pub sender: String,
    /// Its key.
    pub key: String,
    /// Its JSON text.
    pub value: String,
}

/// A reader of the store in one directory. A store that does not exist is empty.
pub struct KvExport {
    db: LazyDb,
    last_row: i64,
}

impl KvExport {
    /// Opens nothing yet.
    pub fn new(directory: &Path) -> Self {
        let db = LazyDb::new(directory.join(FILE_NAME), MIGRATIONS, Durability::PowerLoss);
        Self { db, last_row: i64::MIN }
    }

    /// How many values the store has.
    pub fn count(&self) -> Result<u64> {
        let count = "SELECT count(*) FROM kv";
        self.db.read(|db| db.query_row(count, [], |row| row.get(0).map(i64::unsigned_abs)))
    }

    /// The next values, and none at the end.
    pub fn next_batch(&mut self) -> Result<Vec<KvRow>> {
        self.db.read(|db| {
            let select = "SELECT rowid, sender, key, value FROM kv WHERE rowid > ? ORDER BY rowid";
            let mut select = db.prepare_cached(select)?;
            let (mut rows, mut batch, mut bytes) = (select.query([self.last_row])?, Vec::new(), 0);
            while bytes < BATCH_BYTES
                && let Some(row) = rows.next()?
            {
                let stored = KvRow { sender: row.get(1)?, key: row.get(2)?, value: row.get(3)? };
                (self.last_row, bytes) =
                    (row.get(0)?, bytes + stored.key.len() + stored.value.len());
                batch.push(stored);
            }
            Ok(batch)
        })
    }
}
