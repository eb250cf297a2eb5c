//! Counting the journals' calls. A file is read only if it has been written to since its last count.

use std::collections::HashMap;
use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use neuron_core::Result;
use neuron_store::index::JournalCount;
use neuron_store::journal::{JournalFile, JournalSummary, Totals};

use crate::catalogue::Place;
use crate::{Registry, parallel};

/// The totals that a database has given for one listing. It is empty if the journals are files.
pub(crate) type CountedAhead = Result<HashMap<String, Totals>>;

impl Registry {
    /// Asks a database for the totals of all these neurons at once. Files are read one by one, later.
    pub(crate) fn count_ahead(&self, names: &[String]) -> CountedAhead {
        let Some(database) = self.journal_database.as_ref().filter(|_| !names.is_empty()) else {
            return Ok(HashMap::new());
        };
        let mut totals = database.totals(names)?;
        for name in names {
            let totals = *totals.entry(name.clone()).or_default();
            // The index ranks the neurons by these.
            let ranked = self.catalogue.index().journal_count(name).ok().flatten();
            if ranked.map(|count| count.summary.totals).unwrap_or_default() != totals {
                self.unsaved_counts.lock().insert(name.clone(), JournalCount::of(totals));
            }
        }
        Ok(totals)
    }

    /// The totals of an installed neuron. With `max_age`, a count that recent will do even if stale.
    pub(crate) fn totals_of(
        &self,
        name: &str,
        place: &Place,
        ahead: &CountedAhead,
        max_age: Option<SignedDuration>,
    ) -> Result<Totals> {
        match (ahead.as_ref().map_err(Clone::clone)?.get(name), place.dir()) {
            (None, Some(dir)) => Ok(self.file_count(name, dir, max_age)?.summary.totals),
            (counted, _) => Ok(counted.copied().unwrap_or_default()),
        }
    }

    /// What the index needs to rank neurons that it has just entered. Those never called are left out.
    pub(crate) fn counts_to_rank(
        &self,
        entered: &[(String, Place)],
    ) -> Result<HashMap<String, JournalCount>> {
        if let Some(database) = self.journal_database.as_ref().filter(|_| !entered.is_empty()) {
            let names = Vec::from_iter(entered.iter().map(|(name, _)| name.clone()));
            let totals = database.totals(&names)?.into_iter();
            return Ok(totals.map(|(name, totals)| (name, JournalCount::of(totals))).collect());
        }
        let counts = parallel::map(entered, |(name, place)| {
            let count = self.file_count(name, place.dir()?, None).ok()?;
            count.summary.totals.last_invocation.map(|_| (name.clone(), count))
        });
        Ok(counts.into_iter().flatten().collect())
    }

    fn file_count(
        &self,
        storage: &str,
        dir: &Path,
        max_age: Option<SignedDuration>,
    ) -> Result<JournalCount> {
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
            // Without stamps the count still ranks the neuron, but is never taken to be up to date.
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
