//! Finding calls without knowing their neuron.

use std::cmp::Reverse;

use neuron_core::Result;
use neuron_registry::NamedJournal;
use neuron_store::journal::{Entry, Filter, InvocationId, Journal};
use serde::Serialize;

use crate::{Insight, gather};

/// How many of the neurons that this process used last are asked for a call before any other.
const RECENT_NEURONS: usize = 8;

/// A journal's row, with the name of its neuron.
#[derive(Clone, Debug, Serialize)]
pub struct JournalRow {
    /// The neuron that was called.
    pub neuron: String,
    /// The row.
    #[serde(flatten)]
    pub entry: Entry,
}

impl Insight<'_> {
    /// Every call of a trace, oldest first; only those of `sender`, if one is given.
    pub fn trace(&self, trace_id: &str, sender: Option<&str>) -> Result<Vec<JournalRow>> {
        let filter = Filter {
            trace: Some(trace_id.to_owned()),
            sender: sender.map(str::to_owned),
            ..Filter::default()
        };
        let mut calls = self.calls(&filter)?;
        calls.reverse();
        Ok(calls)
    }

    /// The calls that match in any journal, newest first. The filter's limit holds for them all.
    pub fn calls(&self, filter: &Filter) -> Result<Vec<JournalRow>> {
        let journals = match &filter.trace {
            Some(trace_id) => self.registry.journals_that_may_hold(trace_id)?,
            None => self.registry.journals()?,
        };
        let mut calls = gather(&journals, |name, journal| Ok(named(name, journal.query(filter)?)));
        calls.sort_by_key(|call| Reverse((call.entry.started_at, call.entry.depth)));
        calls.truncate(filter.limit.unwrap_or(usize::MAX));
        Ok(calls)
    }

    /// The call with this id, in whichever journal it is.
    pub fn find_invocation(&self, id: InvocationId) -> Result<Option<JournalRow>> {
        Ok(self.find_with_journal(id)?.map(|(call, _)| call))
    }

    /// As [`Self::find_invocation`], with the journal that holds the call.
    pub fn find_with_journal(&self, id: InvocationId) -> Result<Option<(JournalRow, Journal)>> {
        let find = |name: &str, journal: &Journal| {
            let found = named(name, journal.find(id)?).into_iter();
            Ok(found.map(|call| (call, journal.clone())).collect())
        };
        let first_in = |journals: Vec<NamedJournal>| {
            journals.chunks(1).find_map(|one| gather(one, find).pop())
        };
        // Most calls that are asked about were made a moment ago.
        match first_in(self.registry.recent_journals(RECENT_NEURONS)) {
            None => Ok(first_in(self.registry.journals_that_may_hold(&id.to_string())?)),
            found => Ok(found),
        }
    }
}

fn named(neuron: &str, entries: impl IntoIterator<Item = Entry>) -> Vec<JournalRow> {
    entries.into_iter().map(|entry| JournalRow { neuron: neuron.to_owned(), entry }).collect()
}
