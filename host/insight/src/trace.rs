//! Finding calls without knowing their neuron.

use neuron_core::Result;
use neuron_store::journal::{Filter, InvocationId, Journal, JournalRow};

use crate::Insight;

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
        self.registry.all_journals().calls(filter)
    }

    /// The call with this id, in whichever journal it is.
    pub fn find_invocation(&self, id: InvocationId) -> Result<Option<JournalRow>> {
        Ok(self.find_with_journal(id)?.map(|(call, _)| call))
    }

    /// As [`Self::find_invocation`], with the journal that holds the call.
    pub fn find_with_journal(&self, id: InvocationId) -> Result<Option<(JournalRow, Journal)>> {
        self.registry.all_journals().find(id)
    }
}
