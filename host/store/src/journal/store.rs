//! What a store of journals must do. Every method but `record` may block its thread.

use std::collections::HashMap;

use async_trait::async_trait;
use jiff::Timestamp;
use neuron_core::{ErrorClass, Result};

use super::{
    Amendment, Entry, Filter, InvocationId, Journal, JournalRow, NetChange, Record, Sample,
    Synapse, Totals, TracePart,
};

/// One journal. It keeps each sender's rows within [a limit](super::MAX_BYTES_PER_SENDER).
#[async_trait]
pub trait JournalStore: Send + Sync {
    /// Records a call. Once this returns, the row survives the death of the process. Once the
    /// future has been polled, the row is written even if the future is dropped.
    ///
    /// Where nodes share the store, a new row also brings this one's [`Revision`](crate::Revision)
    /// up to date.
    async fn record(&self, record: &Record) -> Result<()>;

    /// As [`Self::record`], waiting on this thread: for `Drop`, and for threads that may block.
    fn record_blocking(&self, record: &Record) -> Result<()>;

    /// Gives a row that was recorded ahead of a commit the outcome and duration that it ended
    /// with. If the row has gone meanwhile, it is recorded again.
    fn conclude(&self, record: &Record) -> Result<()>;

    /// Changes a call's row, and tells whether there is one.
    fn amend(&self, id: InvocationId, amendment: Amendment) -> Result<bool>;

    /// Counts a call that was refused before it ran.
    fn count_refusal(&self, sender: &str, class: ErrorClass, at: Timestamp) -> Result<()>;

    /// Deletes the calls that started before `time`, and returns how many there were.
    fn prune(&self, time: Timestamp) -> Result<u64>;

    /// The row of one call.
    fn find(&self, id: InvocationId) -> Result<Option<Entry>>;

    /// The rows that match, newest first.
    fn query(&self, filter: &Filter) -> Result<Vec<Entry>>;

    /// Visits each row that matches, newest first, without holding them all.
    fn scan(&self, filter: &Filter, visit: &mut dyn FnMut(Sample<'_>)) -> Result<()>;

    /// Counts the calls of one sender or of all, and finds the latest.
    fn totals_by(&self, sender: Option<&str>) -> Result<Totals>;

    /// How many calls were refused with each class, from the hour of `since` on.
    fn refusals(&self, since: Option<Timestamp>) -> Result<Vec<(ErrorClass, u64)>>;

    /// None for a call that wrote nothing, failed while it ran, or was made by an earlier release.
    fn net_change(&self, id: InvocationId) -> Result<Option<NetChange>>;

    /// Opens a file ahead of the first row. A failure is ignored, since writing that row reports
    /// it.
    fn open_ahead(&self) {}

    /// Lets go of a file that has been moved, replaced or deleted since it was opened.
    fn follow_path(&self) {}

    /// Lets go of a file, so that it can be moved.
    fn close(&self) {}
}

/// The journals of all neurons and runs, but not those of removed neurons.
pub trait JournalSet: Send + Sync {
    /// The calls that match, newest first. The filter's limit holds for them all.
    fn calls(&self, filter: &Filter) -> Result<Vec<JournalRow>>;

    /// The call with this id, and the journal that holds it.
    fn find(&self, id: InvocationId) -> Result<Option<(JournalRow, Journal)>>;

    /// At least the `limit` traces that were active last, each with the start of its last call.
    /// They are in no order, and a trace may also be listed with earlier calls.
    fn latest_traces(&self, limit: usize) -> Result<Vec<(Timestamp, String)>>;

    /// What each neuron's journal holds of these traces.
    fn trace_parts(&self, trace_ids: &[String]) -> Result<Vec<(String, TracePart)>>;

    /// The nested calls that installed neurons have made, in order of caller and then callee.
    fn synapses(&self) -> Result<Vec<Synapse>>;
}

/// A store that holds all journals together.
pub trait JournalDatabase: JournalSet {
    /// A handle, which costs no query. `kv_id` tells a neuron from a removed namesake.
    fn journal(&self, storage: &str, kv_id: &str) -> Journal;

    /// The totals of these journals, by storage name. One without calls may be absent.
    fn totals(&self, storages: &[String]) -> Result<HashMap<String, Totals>>;
}
