//! The inodes of all files in the forbidden places, shared by the calls of a process.
//!
//! A directory gains or loses no entry without a change to its stamp. So after the first reading,
//! a call brings the index up to date with one `stat` for each directory.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};
use std::{fs, io};

use hashlink::LruCache;
use jiff::Timestamp;
use neuron_core::FileStamp;
use parking_lot::Mutex;

use super::Alias;
use crate::ledger::LEDGER_DIR;
use crate::limits::MAX_FORBIDDEN_ENTRIES;
use crate::pace::Pace;

const KEPT_INDEXES: usize = 8;
/// How long to wait before searching again in places that had too many entries.
const RECOUNT_INTERVAL: Duration = Duration::from_mins(1);

type Indexes = LruCache<(u64, Vec<PathBuf>), Arc<Mutex<Index>>>;
static INDEXES: LazyLock<Mutex<Indexes>> =
    LazyLock::new(|| Mutex::new(LruCache::new(KEPT_INDEXES)));

/// One call's use of an index. It trusts only a pass that began after the call first asked.
pub(super) struct Search {
    index: Arc<Mutex<Index>>,
    pass: u64,
}

impl Search {
    pub fn begin(device: u64, roots: Vec<PathBuf>) -> Self {
        let (mut indexes, key) = (INDEXES.lock(), (device, roots.clone()));
        let index = (indexes.get(&key).cloned())
            .unwrap_or_else(|| Arc::new(Mutex::new(Index { device, roots, ..Index::default() })));
        indexes.insert(key, index.clone());
        drop(indexes);
        let pass = index.lock().begun + 1;
        Self { index, pass }
    }

    /// Whether the inode has a name in a forbidden place.
    pub fn find(&self, inode: u64, pace: Pace) -> io::Result<Option<Alias>> {
        let mut index = self.index.lock();
        while index.finished < self.pass {
            index.advance();
            pace.check()?;
        }
        Ok(match index.overflowed_at {
            Some(_) => Some(Alias::Possible),
            None => index.names.contains_key(&inode).then_some(Alias::Certain),
        })
    }
}

/// A pass visits every directory. Any call can advance it, so none repeats another's work.
#[derive(Default)]
struct Index {
    device: u64,
    roots: Vec<PathBuf>,
    dirs: HashMap<PathBuf, Listing>,
    /// How many names each inode has in `dirs`.
    names: HashMap<u64, u32>,
    begun: u64,
    finished: u64,
    ahead: Vec<PathBuf>,
    reading: Option<(PathBuf, fs::ReadDir, Listing)>,
    /// The entries that this pass has met.
    entries: usize,
    /// When a pass last gave up, unless a later one has finished.
    overflowed_at: Option<Instant>,
}

struct Listing {
    /// None if the directory changed so shortly before it was read that a later change could leave
    /// its stamp the same.
    stamp: Option<FileStamp>,
    pass: u64,
    inodes: Vec<u64>,
    subdirs: Vec<PathBuf>,
}

impl Index {
    /// Does about one system call's work.
    fn advance(&mut self) {
        if self.begun == self.finished {
            self.begun += 1;
            if self.overflowed_at.is_some_and(|at| at.elapsed() < RECOUNT_INTERVAL) {
                self.finished = self.begun;
            } else {
                (self.ahead, self.entries) = (self.roots.clone(), 0);
            }
        } else if self.entries > MAX_FORBIDDEN_ENTRIES {
            (self.dirs, self.names, self.reading) = Default::default();
            (self.finished, self.overflowed_at) = (self.begun, Some(Instant::now()));
        } else if self.reading.is_some() {
            self.read_entry();
        } else if let Some(dir) = self.ahead.pop() {
            self.visit(dir);
        } else {
            let gone: Vec<_> = self.dirs.extract_if(|_, dir| dir.pass != self.begun).collect();
            gone.into_iter().for_each(|(_, listing)| self.forget(&listing));
            (self.finished, self.overflowed_at) = (self.begun, None);
        }
    }

    fn visit(&mut self, dir: PathBuf) {
        let (now, stamp) = (Timestamp::now(), FileStamp::of(&dir));
        match self.dirs.get_mut(&dir) {
            Some(known) if known.pass == self.begun => {}
            Some(known) if known.stamp.is_some() && known.stamp == stamp => {
                known.pass = self.begun;
                self.entries += known.inodes.len() + known.subdirs.len();
                self.ahead.extend_from_slice(&known.subdirs);
            }
            _ => {
                let stamp = stamp.filter(|stamp| stamp.vouches_for(now));
                let listing = Listing { stamp, pass: self.begun, inodes: vec![], subdirs: vec![] };
                self.reading = fs::read_dir(&dir).ok().map(|entries| (dir, entries, listing));
            }
        }
    }

    fn read_entry(&mut self) {
        let Some((_, entries, listing)) = &mut self.reading else { return };
        let Some(entry) = entries.next() else { return self.finish_reading() };
        self.entries += 1;
        match entry.and_then(|entry| Ok((entry.metadata()?, entry))) {
            Ok((found, _)) if found.dev() != self.device => {}
            Ok((found, _)) if !found.is_dir() => listing.inodes.push(found.ino()),
            // Skip the ledger: the files that it keeps for undo are the user's, and may still be
            // hard-linked to their other files.
            Ok((_, entry)) if entry.file_name() == LEDGER_DIR => {}
            Ok((_, entry)) => listing.subdirs.push(entry.path()),
            Err(_) => listing.stamp = None,
        }
    }

    fn finish_reading(&mut self) {
        let Some((dir, _, listing)) = self.reading.take() else { return };
        self.ahead.extend_from_slice(&listing.subdirs);
        listing.inodes.iter().for_each(|inode| *self.names.entry(*inode).or_default() += 1);
        if let Some(old) = self.dirs.insert(dir, listing) {
            self.forget(&old);
        }
    }

    fn forget(&mut self, listing: &Listing) {
        for inode in &listing.inodes {
            if let Entry::Occupied(mut names) = self.names.entry(*inode) {
                *names.get_mut() -= 1;
                if *names.get() == 0 {
                    names.remove();
                }
            }
        }
    }
}
