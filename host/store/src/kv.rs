//! JSON values that last between calls, in each neuron's `kv.sqlite`, private to each sender.

mod transaction;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use neuron_core::{Context, Error, ErrorClass, Result, text};
use parking_lot::Mutex;
use rusqlite::{OptionalExtension, Transaction, params};

pub use transaction::KvTransaction;
use transaction::{Section, fingerprint};

use crate::db::Durability;
use crate::lazy::LazyDb;

/// The longest key.
pub const MAX_KEY_BYTES: usize = 1024;
/// The longest value, as JSON text.
pub const MAX_VALUE_BYTES: usize = 8 << 20;
/// The most that one neuron may store for one sender, keys included.
pub const MAX_STORED_BYTES: u64 = 256 << 20;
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
    /// Most recently used last.
    open: Mutex<Vec<Open>>,
}

struct Open {
    neuron: String,
    /// Tells when another process has removed the neuron, or put another in its place.
    inode: Option<u64>,
    db: Arc<LazyDb>,
}

impl Kv {
    /// Opens nothing yet.
    pub fn new(neurons_dir: impl Into<PathBuf>) -> Self {
        Self { neurons_dir: neurons_dir.into(), open: Mutex::default() }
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
        let mut inverse = KvTransaction::new(sender);
        for (neuron, section) in call.sections() {
            if !section.writes.is_empty() {
                self.require_present(neuron, section.store_id.as_deref())?;
            }
            let survey =
                self.db(neuron).read(|db| Survey::of(Some(db), sender, section).map(Some))?;
            let survey = survey.map_or_else(|| Survey::of(None, sender, section), Ok);
            inverse.insert(
                neuron,
                survey.host_context(|| "cannot check the kv writes")?.judge(neuron)?,
            );
        }
        Ok(inverse)
    }

    /// Stores the writes durably, in one transaction for each neuron. Repeating it changes nothing.
    pub fn apply(&self, call: &KvTransaction) -> Result<()> {
        for (neuron, section) in call.sections() {
            if !section.writes.is_empty() && self.is_present(neuron, section.store_id.as_deref())? {
                self.db(neuron).write(|db| store(db, call.sender(), section))?;
            }
        }
        Ok(())
    }

    /// Closes a neuron's database, before its directory is moved.
    pub fn close(&self, neuron: &str) {
        self.open.lock().retain(|open| open.neuron != neuron);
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
        let known = open.iter().position(|open| open.neuron == neuron).map(|at| open.remove(at));
        // One that was listed before its file existed may have made it since, and seen it moved away.
        let db = match known.filter(|known| inode.is_some() && known.inode == inode) {
            Some(known) => known.db,
            None => Arc::new(LazyDb::new(path, MIGRATIONS, Durability::PowerLoss)),
        };
        if open.len() == OPEN_DATABASES {
            open.remove(0);
        }
        open.push(Open { neuron: neuron.to_owned(), inode, db: db.clone() });
        db
    }
}

/// How one neuron's part of a transaction stands to what is stored.
#[derive(Default)]
struct Survey {
    changed_key: Option<Arc<str>>,
    stored_bytes: i64,
    growth: i64,
    inverse: Section,
}

impl Survey {
    /// Without a database, nothing is stored.
    fn of(db: Option<&Transaction>, sender: &str, section: &Section) -> rusqlite::Result<Self> {
        let get = |key: &str| db.map_or(Ok(None), |db| stored(db, sender, key));
        let mut survey = Self::default();
        survey.inverse.store_id.clone_from(&section.store_id);
        for (key, seen) in &section.reads {
            if fingerprint(get(key)?.as_deref()) != *seen {
                return Ok(Self { changed_key: Some(key.clone()), ..survey });
            }
        }
        for (key, new) in &section.writes {
            let old = get(key)?;
            survey.growth += weight(key, new.as_deref()) - weight(key, old.as_deref());
            survey.inverse.reads.insert(key.clone(), fingerprint(new.as_deref()));
            survey.inverse.writes.insert(key.clone(), old.map(Into::into));
        }
        if let Some(db) = db {
            let mut total = db.prepare_cached("SELECT bytes FROM totals WHERE sender = ?")?;
            survey.stored_bytes =
                total.query_row([sender], |row| row.get(0)).optional()?.unwrap_or(0);
        }
        Ok(survey)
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

fn store(db: &Transaction, sender: &str, section: &Section) -> rusqlite::Result<()> {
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
    add.execute(params![sender, growth]).map(drop)
}
