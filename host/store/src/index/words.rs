//! The words of a neuron, and for each word the list of neurons that have it.
//!
//! A list is one blob, so that a word which every neuron has is still read in microseconds.

use std::collections::{BTreeMap, HashSet};

use rusqlite::{OptionalExtension, Transaction, params};

/// Every callable neuron has this word, so its list names them all.
pub(super) const EVERY_NEURON: &str = "";

/// One neuron's use of one word.
#[derive(Clone, Copy)]
pub(super) struct Posting {
    pub(super) id: u32,
    pub(super) in_labels: bool,
    pub(super) in_purpose: bool,
}

impl Posting {
    fn encode(self) -> [u8; 4] {
        (self.id << 2 | u32::from(self.in_labels) << 1 | u32::from(self.in_purpose)).to_le_bytes()
    }

    pub(super) fn decode_all(blob: &[u8]) -> impl Iterator<Item = Self> {
        let numbers = blob.as_chunks().0.iter().map(|bytes| u32::from_le_bytes(*bytes));
        numbers.map(|bits| Self {
            id: bits >> 2,
            in_labels: bits & 2 != 0,
            in_purpose: bits & 1 != 0,
        })
    }
}

/// The changes of one update, gathered so that each word's list is written once.
#[derive(Default)]
pub(super) struct WordEdits {
    removed: HashSet<u32>,
    added: BTreeMap<String, Vec<Posting>>,
}

impl WordEdits {
    pub(super) fn remove(&mut self, id: u32, labels: &str, purpose: &str) {
        self.removed.insert(id);
        for word in postings(id, labels, purpose).into_keys() {
            self.added.entry(word).or_default();
        }
    }

    pub(super) fn add(&mut self, id: u32, labels: &str, purpose: &str) {
        for (word, posting) in postings(id, labels, purpose) {
            self.added.entry(word).or_default().push(posting);
        }
    }

    pub(super) fn apply(self, db: &Transaction<'_>) -> rusqlite::Result<()> {
        for (word, added) in self.added {
            let stored = list_of(db, &word)?;
            let kept = Posting::decode_all(&stored).filter(|old| !self.removed.contains(&old.id));
            let list: Vec<u8> = kept.chain(added).flat_map(Posting::encode).collect();
            if list.is_empty() {
                db.prepare_cached("DELETE FROM words WHERE word = ?")?.execute([word])?;
            } else {
                let mut upsert = db.prepare_cached(
                    "INSERT INTO words VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET postings = excluded.postings",
                )?;
                upsert.execute(params![word, word.is_ascii(), list])?;
            }
        }
        Ok(())
    }
}

pub(super) fn list_of(db: &Transaction<'_>, word: &str) -> rusqlite::Result<Vec<u8>> {
    let mut select = db.prepare_cached("SELECT postings FROM words WHERE word = ?")?;
    Ok(select.query_row([word], |row| row.get(0)).optional()?.unwrap_or_default())
}

fn postings(id: u32, labels: &str, purpose: &str) -> BTreeMap<String, Posting> {
    let unused = Posting { id, in_labels: false, in_purpose: false };
    let mut by_word = BTreeMap::from([(EVERY_NEURON.to_owned(), unused)]);
    for word in stems(labels) {
        by_word.entry(word).or_insert(unused).in_labels = true;
    }
    for word in stems(purpose) {
        by_word.entry(word).or_insert(unused).in_purpose = true;
    }
    by_word
}

/// The distinct stems of a text's words.
pub fn stems(text: &str) -> Vec<String> {
    let text = text.to_lowercase();
    let words =
        text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    let mut stems: Vec<String> = words.map(|word| stem(word).to_owned()).collect();
    stems.sort_unstable();
    stems.dedup();
    stems
}

/// Drops a common ending, so that `parse`, `parses`, `parser` and `parsing` meet.
fn stem(word: &str) -> &str {
    const ENDINGS: [&str; 10] = ["ings", "ing", "ies", "ers", "er", "ed", "es", "s", "e", "y"];
    let without = |ending: &&str| {
        word.strip_suffix(ending).filter(|stem| stem.len() >= 3 && !word.ends_with("ss"))
    };
    ENDINGS.iter().find_map(without).unwrap_or(word)
}
