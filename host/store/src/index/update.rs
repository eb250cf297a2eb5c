//! Changing the index.

use std::collections::HashMap;

use jiff::Timestamp;
use neuron_core::Result;
use rusqlite::{OptionalExtension, Transaction, TransactionBehavior, params};

use super::words::WordEdits;
use super::{Index, JournalCount, stored_stamp};
use crate::lazy::AsJson;

/// Of a neuron's labels, and of its purpose, only this much is searched.
const MAX_TEXT_BYTES: usize = 8 << 10;

/// What the index keeps of one neuron.
#[derive(Clone, Debug, Default)]
pub struct IndexedNeuron {
    /// Its name.
    pub name: String,
    /// Differs once its files have changed.
    pub files_stamp: String,
    /// Whether its files cannot be read or do not verify.
    pub is_broken: bool,
    /// Whether agents see it among their tools.
    pub is_offered: bool,
    /// When it entered its state.
    pub since: Timestamp,
    /// Its name and tags, and its purpose; none unless it is callable.
    pub text: Option<(String, String)>,
    /// Its `may_call`.
    pub callees: Vec<String>,
    /// The sender and size of each of its versions that was installed unasked.
    pub unasked: Vec<(String, u64)>,
}

/// One transaction's changes.
#[derive(Debug, Default)]
pub struct IndexUpdate {
    /// The [`Index::stamp`] from before these neurons were read. If the index has another by now,
    /// they may be stale, and it is marked as out of date.
    pub based_on: Option<String>,
    /// The stamp of the directory that the index describes afterwards.
    pub stamp: Option<String>,
    /// The neurons to add or replace.
    pub neurons: Vec<IndexedNeuron>,
    /// The names that are gone.
    pub removed: Vec<String>,
}

impl Index {
    /// Applies the changes, whole or not at all.
    pub fn update(&self, update: &IndexUpdate) -> Result<()> {
        self.transact(TransactionBehavior::Immediate, |db| {
            let mut words = WordEdits::default();
            update.removed.iter().try_for_each(|name| remove(db, name, &mut words))?;
            update.neurons.iter().try_for_each(|neuron| put(db, neuron, &mut words))?;
            words.apply(db)?;
            let stored = stored_stamp(db)?;
            let is_current = stored == update.based_on || stored == update.stamp;
            let stamp = update.stamp.as_ref().filter(|_| is_current);
            db.prepare_cached("INSERT OR REPLACE INTO directory VALUES (1, ?)")?
                .execute([stamp])
                .map(drop)
        })
    }

    /// Stores the counts of journals, by their directories beneath `neurons/`.
    pub fn save_journal_counts(&self, counts: &HashMap<String, JournalCount>) -> Result<()> {
        self.transact(TransactionBehavior::Immediate, |db| {
            let mut save = db.prepare_cached("INSERT OR REPLACE INTO journals VALUES (?, ?)")?;
            let mut rank = db.prepare_cached(
                "UPDATE neurons SET calls = ?, successes = ?, last_call = ? WHERE name = ?",
            )?;
            for (storage, count) in counts {
                let totals = count.summary.totals;
                let last_call = totals.last_invocation.unwrap_or_default().as_second();
                save.execute(params![storage, AsJson(count)])?;
                rank.execute(params![
                    totals.calls as i64,
                    totals.successes as i64,
                    last_call,
                    storage
                ])?;
            }
            Ok(())
        })
    }
}

fn put(
    db: &Transaction<'_>,
    neuron: &IndexedNeuron,
    words: &mut WordEdits,
) -> rusqlite::Result<()> {
    let IndexedNeuron { name, files_stamp, is_broken, is_offered, since, .. } = neuron;
    let text = neuron.text.as_ref().map(|(labels, purpose)| (clipped(labels), clipped(purpose)));
    let old_text = stored_text(db, name)?;
    let (labels, purpose) = text.unzip();
    let mut upsert = db.prepare_cached(
        "INSERT INTO neurons (name, files_stamp, is_broken, is_offered, since, labels, purpose)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO UPDATE SET
         files_stamp = ?2, is_broken = ?3, is_offered = ?4, since = ?5, labels = ?6, purpose = ?7
         RETURNING id",
    )?;
    let values =
        params![name, files_stamp, is_broken, is_offered, since.as_second(), labels, purpose];
    let id = upsert.query_row(values, |row| row.get(0))?;
    let old_text =
        old_text.as_ref().map(|(_, labels, purpose)| (labels.as_str(), purpose.as_str()));
    if old_text != text {
        old_text.into_iter().for_each(|(labels, purpose)| words.remove(id, labels, purpose));
        text.into_iter().for_each(|(labels, purpose)| words.add(id, labels, purpose));
    }

    remove_details(db, name)?;
    for callee in &neuron.callees {
        db.prepare_cached("INSERT OR IGNORE INTO callees VALUES (?, ?)")?
            .execute([name, callee])?;
    }
    for (sender, bytes) in &neuron.unasked {
        let mut insert = db.prepare_cached("INSERT INTO unasked VALUES (?, ?, ?)")?;
        insert.execute(params![name, sender, *bytes as i64])?;
    }
    Ok(())
}

fn remove(db: &Transaction<'_>, name: &str, words: &mut WordEdits) -> rusqlite::Result<()> {
    if let Some((id, labels, purpose)) = stored_text(db, name)? {
        words.remove(id, &labels, &purpose);
    }
    db.prepare_cached("DELETE FROM neurons WHERE name = ?")?.execute([name])?;
    db.prepare_cached("DELETE FROM journals WHERE storage = ?")?.execute([name])?;
    remove_details(db, name)
}

fn remove_details(db: &Transaction<'_>, name: &str) -> rusqlite::Result<()> {
    db.prepare_cached("DELETE FROM callees WHERE neuron = ?")?.execute([name])?;
    db.prepare_cached("DELETE FROM unasked WHERE neuron = ?")?.execute([name]).map(drop)
}

/// The id, labels and purpose of a neuron whose words are in the index.
fn stored_text(
    db: &Transaction<'_>,
    name: &str,
) -> rusqlite::Result<Option<(u32, String, String)>> {
    let mut select = db.prepare_cached(
        "SELECT id, labels, purpose FROM neurons WHERE name = ? AND labels IS NOT NULL",
    )?;
    select.query_row([name], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?))).optional()
}

fn clipped(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]
}
