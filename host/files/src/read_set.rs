//! What a call has seen of the disk, so that it never overwrites a change made since.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use crate::error::Fault;
use crate::limits::MAX_SEEN_PATHS;
use crate::path;
use crate::stamp::Stamp;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Seen {
    Absent,
    /// Seen in a listing, by name alone.
    Named,
    /// A hash of its version.
    Version(u32, u32),
}

/// What the call first saw at each path. Paths are kept as keyed hashes, a few bytes each.
#[derive(Default)]
pub(crate) struct ReadSet {
    hasher: RandomState,
    first: HashMap<u64, Seen>,
}

impl ReadSet {
    pub fn note(&mut self, path: &str, found: Option<&Stamp>) {
        let seen = self.seen(found);
        if let Some(first) = self.record(path, seen)
            && *first == Seen::Named
        {
            // Something that was listed and has gone is a change too.
            *first = if found.is_some() { seen } else { Seen::Named };
        }
    }

    /// Notes a name that a listing showed.
    pub fn note_name(&mut self, path: &str) {
        self.record(path, Seen::Named);
    }

    /// Notes that all of a directory's names are noted, which also tells what was not there.
    pub fn note_listing(&mut self, dir: &str) {
        self.record(&listing_key(dir), Seen::Named);
    }

    /// Whether `found` is still what the call first saw at `path`.
    pub fn agrees(&self, path: &str, found: Option<&Stamp>) -> Result<bool, Fault> {
        if self.first.len() >= MAX_SEEN_PATHS {
            return Err(Fault::Exhausted(format!(
                "a call that changes files may look at no more than {MAX_SEEN_PATHS} paths"
            )));
        }
        Ok(match self.first.get(&self.hasher.hash_one(path)) {
            None => found.is_none() || !self.was_listed(path::parent(path)),
            Some(Seen::Named) => found.is_some(),
            Some(first) => *first == self.seen(found),
        })
    }

    fn was_listed(&self, dir: &str) -> bool {
        self.first.contains_key(&self.hasher.hash_one(listing_key(dir).as_str()))
    }

    fn record(&mut self, path: &str, seen: Seen) -> Option<&mut Seen> {
        let key = self.hasher.hash_one(path);
        (self.first.len() < MAX_SEEN_PATHS).then(|| self.first.entry(key).or_insert(seen))
    }

    fn seen(&self, found: Option<&Stamp>) -> Seen {
        found.map_or(Seen::Absent, |stamp| {
            let hash = self.hasher.hash_one(stamp.version());
            Seen::Version((hash >> 32) as u32, hash as u32)
        })
    }
}

fn listing_key(dir: &str) -> String {
    path::join(dir, ".")
}
