//! Sliding windows in a file of fixed size that every process maps.
//!
//! Counting is a few atomic operations: no system call, nothing to flush, and nothing lost when a
//! process is killed. The file is a hash table of slots. A slot is a key followed by a ring of
//! buckets, and a bucket is a tick of time in its high half and a count in its low half.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use jiff::Timestamp;
use neuron_core::Result;
use sha2::{Digest, Sha256};

use crate::mapped::{MappedFile, Words};

const VERSION: u64 = 1;
/// The first page holds the version alone.
const HEADER_WORDS: usize = 512;

const MINUTES: Table = Table {
    first_word: HEADER_WORDS,
    slots: 4096,
    ways: 8,
    slot_words: 64,
    tick_seconds: 1,
    ticks: 60,
};
// Most calls bring a new key here, so a slot is one cache line and there are few to choose from.
const HOURS: Table = Table {
    first_word: MINUTES.end_word(),
    slots: 32768,
    ways: 4,
    slot_words: 8,
    tick_seconds: 600,
    ticks: 6,
};

/// How long a call is remembered: never less, and at most one tick more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Span {
    /// In ticks of a second.
    Minute,
    /// In ticks of ten minutes.
    Hour,
}

struct Table {
    first_word: usize,
    slots: usize,
    /// A key lives in one of this many neighbouring slots.
    ways: usize,
    slot_words: usize,
    tick_seconds: i64,
    /// Whole ticks in the window, besides the one that is running.
    ticks: u32,
}

impl Table {
    const fn end_word(&self) -> usize {
        self.first_word + self.slots * self.slot_words
    }
}

/// Counts of recent events by key, shared by all processes that open the same file.
///
/// Where the table is full, a new key takes the place of the neighbour with the lowest count, so
/// a flood of keys displaces its own kind and leaves the busy ones.
pub struct Windows(MappedFile);

/// One event, counted ahead of its decision. Dropping it takes it back.
#[must_use]
pub struct Tally<'a> {
    /// How many events the window held before this one.
    pub before: u64,
    bucket: &'a AtomicU64,
    tick: u32,
}

impl Tally<'_> {
    /// Leaves the event counted.
    pub fn keep(self) {
        std::mem::forget(self);
    }
}

impl Drop for Tally<'_> {
    fn drop(&mut self) {
        // If the bucket has moved on, the event is forgotten already.
        let _ = self.bucket.fetch_update(SeqCst, SeqCst, |word| {
            let (tick, count) = unpack(word);
            (tick == self.tick && count > 0).then(|| word - 1)
        });
    }
}

impl Windows {
    /// Names the file, which is created and mapped on first use.
    pub fn new(path: PathBuf) -> Self {
        Self(MappedFile::new(path, VERSION, HOURS.end_word()))
    }

    /// Counts an event. Of events that race, each sees a different `before`.
    pub fn add(&self, span: Span, key: &[&str], now: Timestamp) -> Result<Tally<'_>> {
        let set = self.set(span, key, now)?;
        let slot = set.claim();
        let bucket = set.running_bucket(slot);
        let counted = |word| match unpack(word) {
            (tick, count) if tick == set.tick => count,
            _ => 0,
        };
        let (Ok(word) | Err(word)) = bucket.fetch_update(SeqCst, SeqCst, |word| {
            Some(pack(set.tick, counted(word).saturating_add(1)))
        });
        Ok(Tally {
            before: u64::from(counted(word)) + set.sum(slot, |tick| tick != set.tick),
            bucket,
            tick: set.tick,
        })
    }

    /// How many events the window holds.
    pub fn count(&self, span: Span, key: &[&str], now: Timestamp) -> Result<u64> {
        let set = self.set(span, key, now)?;
        Ok(set.find().map_or(0, |slot| set.sum(slot, |_| true)))
    }

    fn set(&self, span: Span, key: &[&str], now: Timestamp) -> Result<Set<'_>> {
        let table = match span {
            Span::Minute => &MINUTES,
            Span::Hour => &HOURS,
        };
        let key = hash(key);
        Ok(Set {
            words: self.0.words()?,
            table,
            key: key.max(1),
            first_slot: (key as usize % (table.slots / table.ways)) * table.ways,
            tick: now.as_second().div_euclid(table.tick_seconds) as u32,
        })
    }
}

/// The slots that one key may live in, at one moment.
struct Set<'a> {
    words: Words<'a>,
    table: &'static Table,
    key: u64,
    first_slot: usize,
    tick: u32,
}

impl<'a> Set<'a> {
    fn owner(&self, slot: usize) -> &'a AtomicU64 {
        self.words.at(self.ring(slot).start - 1)
    }

    fn ring(&self, slot: usize) -> Range<usize> {
        let start = self.table.first_word + slot * self.table.slot_words;
        start + 1..start + self.table.slot_words
    }

    fn running_bucket(&self, slot: usize) -> &'a AtomicU64 {
        let ring = self.ring(slot);
        self.words.at(ring.start + self.tick as usize % ring.len())
    }

    /// Starting at a way of the key's own spreads keys with equal counts over the set.
    fn slots(&self) -> impl Iterator<Item = usize> {
        let (first, ways) = (self.first_slot, self.table.ways);
        let own = (self.key >> 32) as usize % ways;
        (first + own..first + ways).chain(first..first + own)
    }

    fn find(&self) -> Option<usize> {
        self.slots().find(|&slot| self.owner(slot).load(SeqCst) == self.key)
    }

    fn claim(&self) -> usize {
        loop {
            if let Some(slot) = self.find() {
                return slot;
            }
            // A slot that is claimed but not yet counted in loses to one that was never used.
            let worth =
                |&slot: &usize| (self.sum(slot, |_| true), self.owner(slot).load(SeqCst) != 0);
            let slot = self.slots().min_by_key(worth).unwrap_or(self.first_slot);
            let last_owner = self.owner(slot).load(SeqCst);
            // Only what the last owner left is cleared, not what a racing caller adds for this key.
            let mut left = [0; MINUTES.slot_words];
            for (left, index) in left.iter_mut().zip(self.ring(slot)) {
                *left = self.words.at(index).load(SeqCst);
            }
            if self.find().is_none()
                && self.owner(slot).compare_exchange(last_owner, self.key, SeqCst, SeqCst).is_ok()
            {
                for (&left, index) in
                    left.iter().zip(self.ring(slot)).filter(|(left, _)| **left != 0)
                {
                    let _ = self.words.at(index).compare_exchange(left, 0, SeqCst, SeqCst);
                }
                return slot;
            }
        }
    }

    fn sum(&self, slot: usize, wanted: impl Fn(u32) -> bool) -> u64 {
        // A tick ahead is a racing caller's. Further ahead, the clock was set back.
        let in_window =
            |tick: u32| self.tick.wrapping_add(1).wrapping_sub(tick) <= self.table.ticks + 1;
        self.ring(slot)
            .map(|index| unpack(self.words.at(index).load(SeqCst)))
            .filter(|&(tick, _)| in_window(tick) && wanted(tick))
            .map(|(_, count)| u64::from(count))
            .sum()
    }
}

fn pack(tick: u32, count: u32) -> u64 {
    u64::from(tick) << 32 | u64::from(count)
}

fn unpack(word: u64) -> (u32, u32) {
    ((word >> 32) as u32, word as u32)
}

/// The same in every process and release, and too hard to aim at another sender's key.
fn hash(parts: &[&str]) -> u64 {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update(part);
        // No UTF-8 text holds this byte.
        hasher.update([0xff]);
    }
    let digest = hasher.finalize();
    u64::from_le_bytes(std::array::from_fn(|index| digest[index]))
}
