//! Counting a journal's calls, only when it has been written to since the last count.

use jiff::{SignedDuration, Timestamp};
use neuron_core::Result;
use neuron_store::index::JournalCount;
use neuron_store::journal::{JournalFile, JournalSummary};

use crate::Registry;
use crate::catalogue::Place;

impl Registry {
    /// The count of the journal at `place`. With `max_age`, one that recent will do even if stale.
    pub(crate) fn journal_count(
        &self,
        storage: &str,
        place: &Place,
        max_age: Option<SignedDuration>,
    ) -> Result<JournalCount> {
        let Some(dir) = place.dir() else {
            let totals = self.shared_totals(Some(&[storage.to_owned()]))?.unwrap_or_default();
            let mut summary = JournalSummary::default();
            summary.totals = totals.get(storage).copied().unwrap_or_default();
            return Ok(JournalCount {
                stamps: [None, None],
                counted_at: Timestamp::now(),
                summary,
            });
        };
        let journal = self.journal_file(storage, dir, None);
        let (counted_at, stamps) = (Timestamp::now(), journal.stamps());
        if stamps == [None, None] {
            return Ok(JournalCount { stamps, counted_at, summary: JournalSummary::default() });
        }
        let will_do = |count: &JournalCount| {
            let age = counted_at.duration_since(count.counted_at).abs();
            count.stamps == stamps || max_age.is_some_and(|max_age| age < max_age)
        };
        let unsaved = self.unsaved_counts.lock().get(storage).cloned();
        let known =
            unsaved.or_else(|| self.catalogue.index().journal_count(storage).ok().flatten());
        known.filter(will_do).map_or_else(|| self.recount(storage, &journal), Ok)
    }

    /// Reads a journal through. [`Self::save_counts`] passes the count on to other processes.
    pub(crate) fn recount(&self, storage: &str, journal: &JournalFile) -> Result<JournalCount> {
        let (counted_at, mut stamps) = (Timestamp::now(), journal.stamps());
        let summary = journal.summary()?;
        if !stamps.iter().flatten().all(|stamp| stamp.vouches_for(counted_at)) {
            // It still ranks the neuron, but stands for no state of the file.
            stamps = [None, None];
        }
        let count = JournalCount { stamps, counted_at, summary };
        self.unsaved_counts.lock().insert(storage.to_owned(), count.clone());
        Ok(count)
    }

    pub(crate) fn save_counts(&self) {
        let counts = std::mem::take(&mut *self.unsaved_counts.lock());
        if !counts.is_empty()
            && let Err(error) = self.catalogue.index().save_journal_counts(&counts)
        {
            tracing::debug!(%error, "the journals' counts were not saved");
        }
    }
}
