//! Deciding on a change to one neuron and making it, with no other change in between.

use std::time::{Duration, Instant};

use neuron_core::{Actor, Error, Result, check_name};
use serde_json::{Value, json};

use crate::Registry;
use crate::catalogue::{Edit, Life, Record, Refusal, Stored, Wait, Writer};

/// For how long a change is decided again while other writers keep coming first.
const RETRY_FOR: Duration = Duration::from_secs(10);

impl Registry {
    /// Runs `decide`, which reads and commits. It runs again if another writer came first.
    pub(crate) fn change<T>(
        &self,
        name: &str,
        decide: impl Fn(&mut dyn Writer) -> Result<T>,
    ) -> Result<T> {
        let decided = self.change_waiting(name, Wait::Patiently, decide)?;
        decided.ok_or_else(|| Error::host("the catalogue did not wait for its other writers"))
    }

    /// As [`Self::change`], for calls and listings, which must go on if others are in the way.
    pub(crate) fn change_if_free<T>(
        &self,
        name: &str,
        decide: impl Fn(&mut dyn Writer) -> Result<T>,
    ) -> Result<Option<T>> {
        self.change_waiting(name, Wait::Briefly, decide)
    }

    fn change_waiting<T>(
        &self,
        name: &str,
        wait: Wait,
        decide: impl Fn(&mut dyn Writer) -> Result<T>,
    ) -> Result<Option<T>> {
        check_name(name).map_err(|_| self.not_found(name))?;
        let started = Instant::now();
        loop {
            let Some(mut writer) = self.catalogue.writer(name, wait)? else { return Ok(None) };
            let decided = decide(&mut *writer);
            match writer.refusal() {
                Some(Refusal::Overtaken) if started.elapsed() < RETRY_FOR => {}
                Some(_) if wait == Wait::Briefly => return Ok(None),
                _ => return decided.map(Some),
            }
        }
    }

    /// The audit entries of a change to one neuron, made now.
    pub(crate) fn record<const N: usize>(
        &self,
        neuron: &str,
        by: Option<&Actor>,
        events: [(&str, Value); N],
    ) -> Record {
        let events = events.into_iter().map(|(name, detail)| (name.to_owned(), detail)).collect();
        Record { at: self.clock.now(), neuron: Some(neuron.to_owned()), by: by.cloned(), events }
    }

    /// Stores `life`, and audits it if its state or reason is new.
    pub(crate) fn change_life(
        &self,
        name: &str,
        stored: &mut Stored,
        life: Life,
        by: Option<&Actor>,
        writer: &mut dyn Writer,
    ) -> Result<()> {
        self.store_life(stored, life, self.record(name, by, []), writer)
    }

    /// As [`Self::change_life`], with audit entries that go before that of the change of state.
    pub(crate) fn store_life(
        &self,
        stored: &mut Stored,
        life: Life,
        record: Record,
        writer: &mut dyn Writer,
    ) -> Result<()> {
        writer.commit(Edit::Life(&life), with_change_of_state(record, &stored.life, &life))?;
        stored.life = life;
        Ok(())
    }

    /// Makes a change that takes a neuron out of use.
    pub(crate) fn take_out(
        &self,
        name: &str,
        edit: Edit<'_>,
        record: Record,
        writer: &mut dyn Writer,
    ) -> Result<()> {
        self.journal(name)?.close();
        writer.commit(edit, record).inspect(|()| self.forget(name))
    }
}

pub(crate) fn with_change_of_state(mut record: Record, before: &Life, after: &Life) -> Record {
    if (before.state, &before.reason) != (after.state, &after.reason) {
        let detail = json!({ "from": before.state, "to": after.state, "reason": after.reason });
        record.events.push(("neuron.state.changed".to_owned(), detail));
    }
    record
}
