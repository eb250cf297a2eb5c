//! The neurons that a process remembers, within a limit on their size.

use std::sync::Arc;

use hashlink::LruCache;
use neuron_core::{Bundle, Digest, Error, MANIFEST, Manifest, Result};

use crate::Neuron;
use crate::catalogue::{Life, Place, Stamp};

/// The most that the files and manifests of remembered neurons may take in one process.
pub const MAX_CACHED_BYTES: usize = 256 << 20;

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
    pub(crate) stamp: Option<Box<dyn Stamp>>,
    /// See [`description_bytes`].
    pub(crate) description_bytes: usize,
}

impl Cached {
    /// See [`Stamp::is_current`].
    pub(crate) fn is_current(&self) -> bool {
        self.stamp.as_ref().is_some_and(|stamp| stamp.is_current())
    }

    /// See [`Stamp::is_unchanged`].
    pub(crate) fn is_unchanged(&self) -> Result<bool> {
        self.stamp.as_ref().map_or(Ok(false), |stamp| stamp.is_unchanged())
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

    pub(crate) fn contains(&self, name: &str) -> bool {
        self.entries.contains_key(name)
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
