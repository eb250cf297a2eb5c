//! The kv stores as a `kv.sqlite` in each neuron's directory.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hashlink::LruCache;
use neuron_core::{Context, Result};
use parking_lot::Mutex;
use rusqlite::{OptionalExtension, Transaction, params};

use super::rules::{self, Found, fingerprint, weight};
use super::usage::SenderUsage;
use super::{KvStore, KvTransaction, MAX_BYTES_PER_SENDER, Section};
use crate::db::Durability;
use crate::lazy::LazyDb;

/// In a neuron's directory: what tells its store from that of an earlier neuron of the same name.
pub const ID_FILE: &str = "kv.id";

/// How many databases stay open, at three descriptors each.
const OPEN_DATABASES: usize = 16;

/// The database's name in a neuron's directory.
pub(super) const FILE_NAME: &str = "kv.sqlite";

pub(super) const MIGRATIONS: &[&str] = &["
    CREATE TABLE kv (
        sender TEXT NOT NULL,
        key TEXT NOT NULL,
        value TEXT NOT NULL,
        PRIMARY KEY (sender, key)
    );
    CREATE TABLE totals (sender TEXT PRIMARY KEY, bytes INTEGER NOT NULL) WITHOUT ROWID;
"];

/// The id of the store in `dir`. It is empty for a directory that was made without one.
pub fn id_in(dir: &Path) -> Result<String> {
    let path = dir.join(ID_FILE);
    match std::fs::read(&path) {
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(String::new()),
        read => (read.map(|id| String::from_utf8_lossy(&id).into_owned()))
            .host_context(|| format!("cannot read `{}`", path.display())),
    }
}

/// The stores of a workspace's neurons. A neuron is named by its directory beneath `neurons/`.
///
/// A commit is [`KvStore::check`] and then [`Kv::apply`], under a lock that every committer takes.
pub struct Kv {
    neurons_dir: PathBuf,
    open: Mutex<LruCache<String, OpenStore>>,
    usage: SenderUsage,
    bytes_per_sender: u64,
}

struct OpenStore {
    /// Tells when another process has removed the neuron, or put another in its place.
    inode: Option<u64>,
    db: Arc<LazyDb>,
}

impl Kv {
    /// Opens nothing yet.
    pub fn new(neurons_dir: impl Into<PathBuf>) -> Self {
        let neurons_dir = neurons_dir.into();
        Self {
            open: Mutex::new(LruCache::new(OPEN_DATABASES)),
            usage: SenderUsage::new(&neurons_dir),
            bytes_per_sender: MAX_BYTES_PER_SENDER,
            neurons_dir,
        }
    }

    /// The same with another limit than [`MAX_BYTES_PER_SENDER`].
    #[must_use]
    pub fn with_bytes_per_sender(self, bytes_per_sender: u64) -> Self {
        Self { bytes_per_sender, ..self }
    }

    fn check_room(&self, sender: &str, growth: i64) -> Result<()> {
        let fits = || rules::check_room(self.usage.total(sender)?, growth, self.bytes_per_sender);
        if growth <= 0 || fits().is_ok() {
            return Ok(());
        }
        // Neurons may have been removed since they were counted.
        for neuron in self.usage.neurons(sender)? {
            let bytes = self.db(&neuron).read(|db| stored_bytes(db, sender))?;
            self.usage.set(sender, &neuron, bytes)?;
        }
        fits()
    }

    /// Stores the writes durably, in one transaction for each neuron. Repeating it changes nothing.
    pub fn apply(&self, call: &KvTransaction) -> Result<()> {
        for (neuron, section) in call.sections() {
            if !section.writes.is_empty() && self.is_present(neuron, section.store_id.as_deref())? {
                let bytes = self.db(neuron).write(|db| store(db, call.sender(), section))?;
                // Only log a failure: the write is committed, and the store's next write corrects
                // the count.
                if let Err(error) = self.usage.set(call.sender(), neuron, bytes) {
                    tracing::warn!(%error, "a kv write was not counted");
                }
            }
        }
        Ok(())
    }

    /// Closes a neuron's database, before its directory is moved.
    pub fn close(&self, neuron: &str) {
        self.open.lock().remove(neuron);
    }

    /// A directory is never made for an installed neuron: it would pass for a broken one.
    fn is_present(&self, neuron: &str, store_id: Option<&str>) -> Result<bool> {
        let dir = self.neurons_dir.join(neuron);
        Ok(match store_id {
            _ if neuron.starts_with('.') => true,
            None => dir.is_dir(),
            Some(id) => id_in(&dir)? == id && (!id.is_empty() || dir.is_dir()),
        })
    }

    fn require_present(&self, neuron: &str, store_id: Option<&str>) -> Result<()> {
        if self.is_present(neuron, store_id)? {
            return Ok(());
        }
        Err(rules::removed(neuron))
    }

    fn db(&self, neuron: &str) -> Arc<LazyDb> {
        let path = self.neurons_dir.join(neuron).join(FILE_NAME);
        let inode = path.metadata().ok().map(|metadata| metadata.ino());
        let mut open = self.open.lock();
        let known = open.remove(neuron);
        // Do not reuse a connection that was listed before its file existed. It may have created
        // the file since, and the file may then have been moved away.
        let db = match known.filter(|known| inode.is_some() && known.inode == inode) {
            Some(known) => known.db,
            None => Arc::new(LazyDb::new(path, MIGRATIONS, Durability::PowerLoss)),
        };
        open.insert(neuron.to_owned(), OpenStore { inode, db: db.clone() });
        db
    }
}

impl KvStore for Kv {
    fn read(&self, call: &KvTransaction, neuron: &str, key: &str) -> Result<Option<String>> {
        let value = self.db(neuron).read(|db| stored(db, call.sender(), key))?;
        // Check after the read, so that a removal just before the read cannot go unnoticed.
        self.require_present(neuron, call.store_id(neuron))?;
        Ok(value)
    }

    fn check(&self, call: &KvTransaction) -> Result<KvTransaction> {
        let sender = call.sender();
        let (mut inverse, mut growth) = (KvTransaction::new(sender), 0);
        for (neuron, section) in call.sections() {
            if !section.writes.is_empty() {
                self.require_present(neuron, section.store_id.as_deref())?;
            }
            let found = self.db(neuron).read(|db| find(db, sender, section))?;
            growth += rules::judge(neuron, section, found, &mut inverse)?;
        }
        self.check_room(sender, growth)?;
        Ok(inverse)
    }
}

fn find(db: &Transaction, sender: &str, section: &Section) -> rusqlite::Result<Found> {
    let mut found = Found { stored_bytes: stored_bytes(db, sender)?, ..Found::default() };
    for key in section.reads.keys() {
        found.fingerprints.push(fingerprint(stored(db, sender, key)?.as_deref()));
    }
    for key in section.writes.keys() {
        found.old_values.push(stored(db, sender, key)?);
    }
    Ok(found)
}

fn stored(db: &Transaction, sender: &str, key: &str) -> rusqlite::Result<Option<String>> {
    let mut select = db.prepare_cached("SELECT value FROM kv WHERE sender = ? AND key = ?")?;
    select.query_row([sender, key], |row| row.get(0)).optional()
}

fn stored_bytes(db: &Transaction, sender: &str) -> rusqlite::Result<i64> {
    let mut select = db.prepare_cached("SELECT bytes FROM totals WHERE sender = ?")?;
    Ok(select.query_row([sender], |row| row.get(0)).optional()?.unwrap_or(0))
}

/// Applies the writes, and returns how much the sender then has in the store.
fn store(db: &Transaction, sender: &str, section: &Section) -> rusqlite::Result<i64> {
    let mut set = db.prepare_cached(
        "INSERT INTO kv VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value",
    )?;
    let mut delete = db.prepare_cached("DELETE FROM kv WHERE sender = ? AND key = ?")?;
    let mut growth = 0;
    for (key, value) in &section.writes {
        growth += weight(key, value.as_deref()) - weight(key, stored(db, sender, key)?.as_deref());
        match value {
            Some(value) => set.execute([sender, key, value])?,
            None => delete.execute([sender, key])?,
        };
    }
    let mut add = db.prepare_cached(
        "INSERT INTO totals VALUES (?, ?) ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes",
    )?;
    add.execute(params![sender, growth])?;
    stored_bytes(db, sender)
}
