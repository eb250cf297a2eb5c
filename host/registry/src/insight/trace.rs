//! Finding calls without knowing their neuron.

use std::cmp::Reverse;

use neuron_core::Result;
use neuron_store::journal::{Entry, Filter, InvocationId, Journal};
use serde::Serialize;

use super::gather;
use crate::Registry;

/// How many journals are asked for a call one by one, before all the rest at once.
const RECENT_JOURNALS: usize = 16;

/// A journal's row, with the name of its neuron.
#[derive(Clone, Debug, Serialize)]
pub struct Call {
    /// The neuron that was called.
    pub neuron: String,
    /// The row.
    #[serde(flatten)]
    pub entry: Entry,
}

impl Registry {
    /// Every call of a trace, oldest first; only those of `sender`, if one is given.
    pub fn trace(&self, trace_id: &str, sender: Option<&str>) -> Result<Vec<Call>> {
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
    pub fn calls(&self, filter: &Filter) -> Result<Vec<Call>> {
        let mut calls =
            gather(&self.all_journals()?, |name, journal| Ok(named(name, journal.query(filter)?)));
        calls.sort_by_key(|call| Reverse((call.entry.started_at, call.entry.depth)));
        calls.truncate(filter.limit.unwrap_or(usize::MAX));
        Ok(calls)
    }

    /// The call with this id, in whichever journal it is.
    pub fn find_invocation(&self, id: InvocationId) -> Result<Option<Call>> {
        Ok(self.find_with_journal(id)?.map(|(call, _)| call))
    }

    /// As [`Self::find_invocation`], with the journal that holds the call.
    pub fn find_with_journal(&self, id: InvocationId) -> Result<Option<(Call, Journal)>> {
        // Most calls that are asked about are recent, and a `stat` costs far less than an open.
        let mut journals = self.all_journals()?;
        journals.sort_by_cached_key(|(_, journal)| Reverse(journal.written_at()));
        let find = |name: &str, journal: &Journal| {
            let found = named(name, journal.find(id)?).into_iter();
            Ok(found.map(|call| (call, journal.clone())).collect())
        };
        let (recent, others) = journals.split_at(journals.len().min(RECENT_JOURNALS));
        let mut stages = recent.chunks(1).chain([others]);
        Ok(stages.find_map(|journals| gather(journals, find).pop()))
    }

    fn all_journals(&self) -> Result<Vec<(String, Journal)>> {
        Ok([self.neuron_journals()?, self.run_journals()?].concat())
    }
}

fn named(neuron: &str, entries: impl IntoIterator<Item = Entry>) -> Vec<Call> {
    entries.into_iter().map(|entry| Call { neuron: neuron.to_owned(), entry }).collect()
}
