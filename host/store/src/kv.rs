//! JSON values that last between calls, in each neuron's `kv.sqlite`, private to each sender.

mod transaction;
mod usage;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hashlink::LruCache;
use neuron_core::{Context, Error, ErrorClass, Result, text};
use parking_lot::Mutex;
use rusqlite::{OptionalExtension, Transaction, params};

pub use transaction::KvTransaction;
use transaction::{Section, fingerprint};
use usage::SenderUsage;

use crate::db::Durability;
use crate::lazy::LazyDb;

/// The longest key.
pub const MAX_KEY_BYTES: usize = 1024;
/// The longest value, as JSON text.
pub const MAX_VALUE_BYTES: usize = 8 << 20;
/// The most that one neuron may store for one sender, keys included.
pub const MAX_STORED_BYTES: u64 = 256 << 20;
/// The most that one sender may store in all the neurons of a workspace.
pub const MAX_BYTES_PER_SENDER: u64 = 1 << 30;
/// The most keys that one call may read, and the most that it may write.
pub const MAX_KEYS_PER_CALL: usize = 100_000;
/// The most that one call may stage, and the most that the keys it reads may add up to.
pub const MAX_BYTES_PER_CALL: usize = 32 << 20;

/// In a neuron's directory: what tells its store from that of an earlier neuron of the same name.
pub const ID_FILE: &str = "kv.id";

/// How many databases stay open, at three descriptors each.
const OPEN_DATABASES: usize = 16;

const MIGRATIONS: &[&str] = &["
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
/// A commit is [`Kv::check`] and then [`Kv::apply`], under a lock that every committer takes.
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

    /// What the transaction has staged for `key`, or else the stored value, which it remembers.
    pub fn get(&self, call: &mut KvTransaction, neuron: &str, key: &str) -> Result<Option<String>> {
        transaction::check_key(key)?;
        if let Some(staged) = call.staged(neuron, key) {
            return Ok(staged.map(str::to_owned));
        }
        let value = self.db(neuron).read(|db| stored(db, call.sender(), key))?;
        // After the read, so that no removal can come between the two.
        self.require_present(neuron, call.store_id(neuron))?;
        call.remember(neuron, key, value.as_deref())?;
        Ok(value)
    }

    /// Fails with `conflict` if a key that was read has changed, and with `write` if the store
    /// would overflow. Otherwise returns the transaction that would undo this one.
    pub fn check(&self, call: &KvTransaction) -> Result<KvTransaction> {
        let sender = call.sender();
        let (mut inverse, mut growth) = (KvTransaction::new(sender), 0);
        for (neuron, section) in call.sections() {
            if !section.writes.is_empty() {
                self.require_present(neuron, section.store_id.as_deref())?;
            }
            let comparison =
                self.db(neuron).read(|db| Comparison::of(Some(db), sender, section).map(Some))?;
            let comparison = comparison.map_or_else(|| Comparison::of(None, sender, section), Ok);
            let comparison = comparison.host_context(|| "cannot check the kv writes")?;
            growth += comparison.growth;
            inverse.insert(neuron, comparison.judge(neuron)?);
        }
        self.check_room(sender, growth)?;
        Ok(inverse)
    }

    fn check_room(&self, sender: &str, growth: i64) -> Result<()> {
        let fits =
            || Ok::<_, Error>(self.usage.total(sender)? + growth <= self.bytes_per_sender as i64);
        if growth <= 0 || fits()? {
            return Ok(());
        }
        // Neurons may have been removed since they were counted.
        for neuron in self.usage.neurons(sender)? {
            let bytes = self.db(&neuron).read(|db| stored_bytes(db, sender))?;
            self.usage.set(sender, &neuron, bytes)?;
        }
        if fits()? {
            return Ok(());
        }
        let limit = self.bytes_per_sender >> 20;
        let message = format!("one sender may keep at most {limit} MiB in the kv of all neurons");
        Err(Error::new(ErrorClass::Write, message).hint("delete keys, or use files"))
    }

    /// Stores the writes durably, in one transaction for each neuron. Repeating it changes nothing.
    pub fn apply(&self, call: &KvTransaction) -> Result<()> {
        for (neuron, section) in call.sections() {
            if !section.writes.is_empty() && self.is_present(neuron, section.store_id.as_deref())? {
                let bytes = self.db(neuron).write(|db| store(db, call.sender(), section))?;
                // The write stands, and the store's next one counts it.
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
        let message = format!("`{neuron}` was removed meanwhile; nothing was written");
        Err(Error::new(ErrorClass::Conflict, message))
    }

    fn db(&self, neuron: &str) -> Arc<LazyDb> {
        let path = self.neurons_dir.join(neuron).join("kv.sqlite");
        let inode = path.metadata().ok().map(|metadata| metadata.ino());
        let mut open = self.open.lock();
        let known = open.remove(neuron);
        // One that was listed before its file existed may have made it since, and seen it moved away.
        let db = match known.filter(|known| inode.is_some() && known.inode == inode) {
            Some(known) => known.db,
            None => Arc::new(LazyDb::new(path, MIGRATIONS, Durability::PowerLoss)),
        };
        open.insert(neuron.to_owned(), OpenStore { inode, db: db.clone() });
        db
    }
}

/// How one neuron's part of a transaction stands to what is stored.
#[derive(Default)]
struct Comparison {
    changed_key: Option<Arc<str>>,
    stored_bytes: i64,
    growth: i64,
    inverse: Section,
}

impl Comparison {
    /// Without a database, nothing is stored.
    fn of(db: Option<&Transaction>, sender: &str, section: &Section) -> rusqlite::Result<Self> {
        let get = |key: &str| db.map_or(Ok(None), |db| stored(db, sender, key));
        let mut comparison = Self::default();
        comparison.inverse.store_id.clone_from(&section.store_id);
        for (key, seen) in &section.reads {
            if fingerprint(get(key)?.as_deref()) != *seen {
                return Ok(Self { changed_key: Some(key.clone()), ..comparison });
            }
        }
        for (key, new) in &section.writes {
            let old = get(key)?;
            comparison.growth += weight(key, new.as_deref()) - weight(key, old.as_deref());
            comparison.inverse.reads.insert(key.clone(), fingerprint(new.as_deref()));
            comparison.inverse.writes.insert(key.clone(), old.map(Into::into));
        }
        comparison.stored_bytes = db.map_or(Ok(0), |db| stored_bytes(db, sender))?;
        Ok(comparison)
    }

    fn judge(self, neuron: &str) -> Result<Section> {
        if let Some(key) = self.changed_key {
            let key = text::excerpt(&key, 100);
            let message =
                format!("kv key `{key}` of `{neuron}` has changed meanwhile; nothing was written");
            return Err(Error::new(ErrorClass::Conflict, message).hint("call again"));
        }
        if self.growth > 0 && self.stored_bytes + self.growth > MAX_STORED_BYTES as i64 {
            let limit = MAX_STORED_BYTES >> 20;
            let message = format!("`{neuron}` may keep at most {limit} MiB in kv for one sender");
            return Err(Error::new(ErrorClass::Write, message).hint("delete keys, or use files"));
        }
        Ok(self.inverse)
    }
}

fn weight(key: &str, value: Option<&str>) -> i64 {
    value.map_or(0, |value| (key.len() + value.len()) as i64)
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
