//! Asking all journals at once, where each is a file of its own.

use std::cmp::Reverse;
use std::sync::OnceLock;

use jiff::Timestamp;
use neuron_core::Result;
use neuron_store::journal::{
    Entry, Filter, InvocationId, Journal, JournalFile, JournalRow, JournalSet, JournalStore,
    Synapse, TracePart,
};

use crate::transient::RUNS;
use crate::{Registry, parallel};

/// How many of the neurons that this process used last are asked for a call before any other.
const RECENT_NEURONS: usize = 8;
/// For the latest traces only this many journals are read: those that were written last.
const MAX_TRACED_JOURNALS: usize = 500;
/// A journal up to this size is summarised when a lookup finds it changed. A larger one is asked.
const SMALL_JOURNAL_BYTES: u64 = 256 << 10;

/// One of the workspace's journal files.
#[derive(Clone)]
pub struct NamedJournal {
    /// The neuron whose calls it holds.
    pub neuron: String,
    /// Whether those are runs of a neuron that is not installed.
    pub is_run: bool,
    /// The journal.
    pub journal: JournalFile,
}

impl Registry {
    /// The journal files of all neurons and runs, in order of name. None is opened.
    pub fn journals(&self) -> Result<Vec<NamedJournal>> {
        let installed = self.catalogue.places()?.into_iter().filter_map(|(neuron, place)| {
            let journal = self.journal_file(&neuron, place.dir()?, None);
            Some(NamedJournal { neuron, is_run: false, journal })
        });
        let runs = self.catalogue.run_names()?.into_iter().filter_map(|neuron| {
            let place = self.find_run(&neuron).ok()??;
            let journal = self.journal_file(&format!("{RUNS}/{neuron}"), place.dir()?, None);
            Some(NamedJournal { journal, neuron, is_run: true })
        });
        Ok(installed.chain(runs).collect())
    }

    /// The journals that may have a row with this invocation id or trace id, the last written first.
    ///
    /// A small journal that has not changed since it was last read is not opened.
    pub fn journals_that_may_hold(&self, id: &str) -> Result<Vec<NamedJournal>> {
        let (counts, journals) =
            (self.catalogue.index().journal_counts().unwrap_or_default(), self.journals()?);
        let may_hold = parallel::map(&journals, |NamedJournal { neuron, is_run, journal }| {
            let stamps = journal.stamps();
            if stamps == [None, None] {
                return false;
            }
            let storage = if *is_run { &format!("{RUNS}/{neuron}") } else { neuron };
            if let Some(count) = counts.get(storage).filter(|count| count.stamps == stamps) {
                return count.summary.may_hold(id);
            }
            let is_small =
                journal.path().metadata().is_ok_and(|file| file.len() <= SMALL_JOURNAL_BYTES);
            !is_small
                || self
                    .recount(storage, journal)
                    .ok()
                    .is_none_or(|count| count.summary.may_hold(id))
        });
        self.save_counts();
        let mut found: Vec<_> = journals
            .into_iter()
            .zip(may_hold)
            .filter_map(|(journal, may)| may.then_some(journal))
            .collect();
        found.sort_by_cached_key(|named| Reverse(named.journal.written_at()));
        Ok(found)
    }
}

/// The journal files as they are for one question.
pub(crate) struct JournalFiles<'a> {
    registry: &'a Registry,
    written_last: OnceLock<Result<Vec<NamedJournal>>>,
}

impl<'a> JournalFiles<'a> {
    pub(crate) fn new(registry: &'a Registry) -> Self {
        Self { registry, written_last: OnceLock::new() }
    }

    fn written_last(&self) -> Result<&[NamedJournal]> {
        let journals = self.written_last.get_or_init(|| {
            let mut journals = self.registry.journals()?;
            journals.sort_by_cached_key(|named| Reverse(named.journal.written_at()));
            journals.truncate(MAX_TRACED_JOURNALS);
            Ok(journals)
        });
        journals.as_deref().map_err(Clone::clone)
    }
}

impl JournalSet for JournalFiles<'_> {
    fn calls(&self, filter: &Filter) -> Result<Vec<JournalRow>> {
        let journals = match &filter.trace {
            Some(trace_id) => self.registry.journals_that_may_hold(trace_id)?,
            None => self.registry.journals()?,
        };
        let mut calls = gather(&journals, |name, journal| {
            Ok(journal.query(filter)?.into_iter().map(|entry| named(name, entry)).collect())
        });
        calls.sort_by_key(|call| Reverse((call.entry.started_at, call.entry.depth)));
        calls.truncate(filter.limit.unwrap_or(usize::MAX));
        Ok(calls)
    }

    fn find(&self, id: InvocationId) -> Result<Option<(JournalRow, Journal)>> {
        let find = |name: &str, journal: Journal| {
            Some((named(name, or_left_out(name, journal.find(id))?), journal))
        };
        // Most calls that are asked about were made a moment ago.
        let recent = self.registry.cache.lock().recent_neurons(RECENT_NEURONS);
        if let Some(found) = recent.iter().find_map(|it| find(it.name(), it.journal().clone())) {
            return Ok(Some(found));
        }
        let mut others = self.registry.journals_that_may_hold(&id.to_string())?.into_iter();
        Ok(others.find_map(|other| find(&other.neuron, Journal::over(other.journal))))
    }

    fn latest_traces(&self, limit: usize) -> Result<Vec<(Timestamp, String)>> {
        Ok(gather(self.written_last()?, |_, journal| journal.latest_traces(limit)))
    }

    fn trace_parts(&self, trace_ids: &[String]) -> Result<Vec<(String, TracePart)>> {
        Ok(gather(self.written_last()?, |name, journal| {
            let parts = journal.trace_parts(trace_ids)?.into_iter();
            Ok(parts.map(|part| (name.to_owned(), part)).collect())
        }))
    }

    fn synapses(&self) -> Result<Vec<Synapse>> {
        let mut journals = self.registry.journals()?;
        journals.retain(|named| !named.is_run);
        Ok(gather(&journals, |name, journal| journal.synapses(name)))
    }
}

/// Asks each journal.
fn gather<T: Send>(
    journals: &[NamedJournal],
    ask: impl Fn(&str, &JournalFile) -> Result<Vec<T>> + Sync,
) -> Vec<T> {
    let answers = parallel::map(journals, |NamedJournal { neuron, journal, .. }| {
        or_left_out(neuron, ask(neuron, journal))
    });
    answers.into_iter().flatten().collect()
}

/// A journal that cannot be read must not hide the others.
fn or_left_out<T: Default>(neuron: &str, answer: Result<T>) -> T {
    answer
        .inspect_err(|error| tracing::warn!(neuron, %error, "journal left out"))
        .unwrap_or_default()
}

fn named(neuron: &str, entry: Entry) -> JournalRow {
    JournalRow { neuron: neuron.to_owned(), entry }
}
