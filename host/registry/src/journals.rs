//! Finding the journals of neurons and runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use neuron_core::{Actor, Clock, Result};
use neuron_store::AuditEvent;
use neuron_store::journal::{Journal, JournalDatabase, JournalFile, JournalSet, Keeper};
use serde_json::json;

use crate::catalogue::{Life, Place};
use crate::journal_files::JournalFiles;
use crate::transient::RUNS;
use crate::{Registry, Workspace, directories};

impl Registry {
    /// The same with its journals in a database, rather than in a file for each neuron.
    #[must_use]
    pub fn with_journal_database(mut self, database: Arc<dyn JournalDatabase>) -> Self {
        self.journal_database = Some(database);
        self
    }

    /// The journals of all neurons and runs, for the questions that name no neuron.
    pub fn all_journals(&self) -> Arc<dyn JournalSet + '_> {
        match &self.journal_database {
            Some(database) => database.clone(),
            None => Arc::new(JournalFiles::new(self)),
        }
    }

    /// The journal of a neuron in any state or, if none has the name, of the runs under it.
    ///
    /// A [`Neuron::storage`](crate::Neuron::storage) tells the runs from an installed namesake.
    pub fn journal(&self, name: &str) -> Result<Journal> {
        if let Some(run) = name.strip_prefix(RUNS).and_then(|rest| rest.strip_prefix('/')) {
            return self.run_journal(run)?.ok_or_else(|| self.not_found(name));
        }
        let Some(place) = self.find(name)? else {
            return self.run_journal(name)?.ok_or_else(|| self.not_found(name));
        };
        let kv_id = place.kv_id()?;
        let held = self.cache.lock().get(name).and_then(|cached| cached.neuron.clone());
        Ok(match held.filter(|held| held.is_at(&place, &kv_id)) {
            Some(held) => held.journal().clone(),
            None => self.new_journal(name, &place, Some(kv_id)),
        })
    }

    /// Deletes a neuron's calls that started before `time`, and returns how many there were.
    pub fn prune(&self, name: &str, time: Timestamp, by: &Actor) -> Result<u64> {
        let journal = self.journal(name)?;
        let last_call = journal.totals()?.last_invocation;
        if last_call.is_some_and(|last_call| last_call < time) && self.find(name)?.is_some() {
            self.change(name, |writer| {
                let mut stored = self.load_to_change(name, writer)?;
                let life = Life { last_call, ..stored.life.clone() };
                self.change_life(name, &mut stored, life, Some(by), writer)
            })?;
        }
        let calls = journal.prune(time)?;
        let event = AuditEvent::new("neuron.journal.pruned", self.clock.now()).neuron(name).by(by);
        let event = event.detail(json!({ "before": time, "calls": calls }));
        (self.catalogue.audit(event))
            .map_err(|error| error.at("the prune took effect, but is not in the audit log"))?;
        Ok(calls)
    }

    /// A new handle. With the `kv_id` of its directory, its writes follow that when it is moved.
    pub(crate) fn new_journal(
        &self,
        storage: &str,
        place: &Place,
        kv_id: Option<String>,
    ) -> Journal {
        match (&self.journal_database, place.dir()) {
            (Some(database), _) => database.journal(storage, kv_id.as_deref().unwrap_or_default()),
            (None, Some(dir)) => Journal::over(self.journal_file(storage, dir, kv_id)),
            (None, None) => unreachable!("a catalogue in a database comes with its journals"),
        }
    }

    pub(crate) fn journal_file(
        &self,
        storage: &str,
        dir: &Path,
        kv_id: Option<String>,
    ) -> JournalFile {
        let (workspace, clock) = (Arc::clone(&self.workspace), self.clock.clone());
        JournalFile::new(dir, JournalKeeper { workspace, clock, name: storage.to_owned(), kv_id })
    }
}

struct JournalKeeper {
    workspace: Arc<Workspace>,
    clock: Clock,
    name: String,
    kv_id: Option<String>,
}

impl Keeper for JournalKeeper {
    fn set_aside(&self, kept_at: &Path, reason: &str) {
        let event = AuditEvent::new("neuron.journal.damaged", self.clock.now())
            .neuron(&self.name)
            .detail(json!({ "reason": reason, "kept_at": kept_at.to_string_lossy() }));
        if let Err(error) = self.workspace.audit().and_then(|audit| audit.record(event)) {
            tracing::error!(%error, "a damaged journal could not be audited");
        }
    }

    fn locate(&self, original: &Path) -> Option<PathBuf> {
        let Some(kv_id) = &self.kv_id else { return Some(original.to_owned()) };
        directories::moved_directory(&self.workspace, &self.name, kv_id)
    }
}
