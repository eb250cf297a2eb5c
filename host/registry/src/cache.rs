//! The neurons that a process remembers, within a limit on their size.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hashlink::LruCache;
use neuron_core::{Bundle, Digest, Error, MANIFEST, Manifest};
use parking_lot::Mutex;

use crate::Neuron;
use crate::layout::Place;
use crate::stamps::Stamps;
use crate::state::Life;

/// The most that the files and manifests of remembered neurons may take in one process.
pub const MAX_CACHED_BYTES: usize = 256 << 20;

/// An edit by hand takes a `stat` of each file to see, so that is done at most this often per
/// file: once a millisecond for most neurons.
const RECHECK_PER_FILE: Duration = Duration::from_micros(125);

/// What is remembered of a neuron.
pub(crate) struct Cached {
    pub(crate) place: Place,
    pub(crate) life: Life,
    pub(crate) manifest: Option<Arc<Manifest>>,
    pub(crate) digest: Option<Digest>,
    pub(crate) signature_ok: bool,
    pub(crate) problem: Option<Error>,
    /// Only for neurons that have been called: a listing keeps no bodies in memory.
    pub(crate) neuron: Option<Arc<Neuron>>,
    pub(crate) stamps: Stamps,
    /// When all the stamps were last compared.
    pub(crate) checked_at: Mutex<Instant>,
    /// See [`description_bytes`].
    pub(crate) description_bytes: usize,
}

impl Cached {
    /// Whatever a host does to a neuron replaces or moves its state file, which has the first
    /// stamp. So one `stat` sees any such change at once.
    pub(crate) fn is_current(&self) -> bool {
        let (last, now) = (*self.checked_at.lock(), Instant::now());
        if now.duration_since(last) < RECHECK_PER_FILE * self.stamps.count() as u32 {
            return self.stamps.first_unchanged();
        }
        let unchanged = self.stamps.unchanged();
        if unchanged {
            *self.checked_at.lock() = now;
        }
        unchanged
    }

    fn bytes(&self) -> usize {
        let files = self.neuron.iter().flat_map(|neuron| neuron.bundle().files().values());
        self.description_bytes + files.map(Vec::len).sum::<usize>()
    }
}

/// About how much memory a neuron's stamps and parsed manifest take.
pub(crate) fn description_bytes(bundle: Option<&Bundle>) -> usize {
    let manifest = bundle.and_then(|bundle| bundle.file(MANIFEST)).unwrap_or_default();
    let paths = bundle.map_or(0, |bundle| bundle.files().keys().map(|name| 200 + name.len()).sum());
    8192 + 16 * manifest.len() + paths
}

/// Drops the least recently used neurons to stay within its limit.
pub(crate) struct Cache {
    entries: LruCache<String, Arc<Cached>>,
    bytes: usize,
    max_bytes: usize,
}

impl Cache {
    pub(crate) fn new(max_bytes: usize) -> Self {
        Self { entries: LruCache::new_unbounded(), bytes: 0, max_bytes }
    }

    pub(crate) fn get(&mut self, name: &str) -> Option<Arc<Cached>> {
        self.entries.get(name).cloned()
    }

    /// Of the `limit` neurons that were looked up last, those that have been called.
    pub(crate) fn recent_neurons(&self, limit: usize) -> Vec<Arc<Neuron>> {
        self.entries
            .iter()
            .rev()
            .take(limit)
            .filter_map(|(_, cached)| cached.neuron.clone())
            .collect()
    }

    /// Returns what it displaced, for the caller to drop once it has released the cache.
    #[must_use]
    pub(crate) fn insert(&mut self, name: &str, cached: Arc<Cached>) -> Vec<Arc<Cached>> {
        let mut displaced = Vec::from_iter(self.remove(name));
        self.bytes += cached.bytes();
        while self.bytes > self.max_bytes
            && let Some((_, oldest)) = self.entries.remove_lru()
        {
            self.bytes -= oldest.bytes();
            displaced.push(oldest);
        }
        self.entries.insert(name.to_owned(), cached);
        displaced
    }

    pub(crate) fn remove(&mut self, name: &str) -> Option<Arc<Cached>> {
        self.entries.remove(name).inspect(|removed| self.bytes -= removed.bytes())
    }
}
