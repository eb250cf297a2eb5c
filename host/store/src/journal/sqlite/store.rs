//! A journal file as a [`JournalStore`]. The work is done in the neighbouring modules.

use async_trait::async_trait;
use jiff::Timestamp;
use neuron_core::{ErrorClass, Result};

use super::JournalFile;
use crate::journal::{
    Amendment, Entry, Filter, InvocationId, JournalStore, NetChange, Record, Sample, Totals,
};

#[async_trait]
impl JournalStore for JournalFile {
    async fn record(&self, record: &Record) -> Result<()> {
        Self::record(self, record).await
    }

    fn record_blocking(&self, record: &Record) -> Result<()> {
        Self::record_blocking(self, record)
    }

    fn conclude(&self, record: &Record) -> Result<()> {
        Self::conclude(self, record)
    }

    fn amend(&self, id: InvocationId, amendment: Amendment) -> Result<bool> {
        Self::amend(self, id, amendment)
    }

    fn count_refusal(&self, sender: &str, class: ErrorClass, at: Timestamp) -> Result<()> {
        Self::count_refusal(self, sender, class, at)
    }

    fn prune(&self, time: Timestamp) -> Result<u64> {
        Self::prune(self, time)
    }

    fn find(&self, id: InvocationId) -> Result<Option<Entry>> {
        Self::find(self, id)
    }

    fn query(&self, filter: &Filter) -> Result<Vec<Entry>> {
        Self::query(self, filter)
    }

    fn scan(&self, filter: &Filter, visit: &mut dyn FnMut(Sample<'_>)) -> Result<()> {
        Self::scan(self, filter, visit)
    }

    fn totals_by(&self, sender: Option<&str>) -> Result<Totals> {
        Self::totals_by(self, sender)
    }

    fn refusals(&self, since: Option<Timestamp>) -> Result<Vec<(ErrorClass, u64)>> {
        Self::refusals(self, since)
    }

    fn net_change(&self, id: InvocationId) -> Result<Option<NetChange>> {
        Self::net_change(self, id)
    }

    fn open_ahead(&self) {
        Self::open_ahead(self);
    }

    fn follow_path(&self) {
        Self::follow_path(self);
    }

    fn close(&self) {
        Self::close(self);
    }
}
