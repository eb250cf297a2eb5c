//! Finding the journals of neurons and runs.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use neuron_core::{Actor, Clock, Result};
use neuron_store::journal::{Journal, JournalDatabase, JournalFile, JournalSet, Keeper, Totals};
use neuron_store::{AuditEvent, kv};
use serde_json::json;

use crate::journal_files::JournalFiles;
use crate::state::Life;
use crate::transient::RUNS;
use crate::{Registry, Workspace, layout, versions};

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

    /// The totals of these neurons or of all, in one query. None if the journals are files.
    pub fn shared_totals(
        &self,
        names: Option<&[String]>,
    ) -> Result<Option<HashMap<String, Totals>>> {
        self.journal_database.as_ref().map(|database| database.totals(names)).transpose()
    }

    /// The journal of a neuron in any state or, if none has the name, of the runs under it.
    ///
    /// A [`Neuron::storage`](crate::Neuron::storage) tells the runs from an installed namesake.
    pub fn journal(&self, name: &str) -> Result<Journal> {
        let run =
            name.strip_prefix(RUNS).and_then(|rest| self.run_journal(rest.strip_prefix('/')?));
        if let Some(journal) =
            run.or_else(|| self.find(name).is_none().then(|| self.run_journal(name))?)
        {
            return Ok(journal);
        }
        let dir = self.locate(name)?.dir;
        let kv_id = kv::id_in(&dir)?;
        let held = self.cache.lock().get(name).and_then(|cached| cached.neuron.clone());
        Ok(match held.filter(|held| held.kv_id() == kv_id && held.dir() == dir) {
            Some(held) => held.journal().clone(),
            None => self.new_journal(name, &dir, Some(kv_id)),
        })
    }

    /// Deletes a neuron's calls that started before `time`, and returns how many there were.
    pub fn prune(&self, name: &str, time: Timestamp, by: &Actor) -> Result<u64> {
        let journal = self.journal(name)?;
        let last_call = journal.totals()?.last_invocation;
        if last_call.is_some_and(|last_call| last_call < time) && self.find(name).is_some() {
            let lock = self.lock()?;
            let mut loaded = self.load_locked(name, &lock)?;
            let life = Life { last_call, ..loaded.life.clone() };
            self.change_life(name, &mut loaded, life, Some(by), &lock)?;
        }
        let calls = journal.prune(time)?;
        let event = AuditEvent::new("neuron.journal.pruned", self.clock.now()).neuron(name).by(by);
        let event = event.detail(json!({ "before": time, "calls": calls }));
        (self.workspace.audit().and_then(|audit| audit.record(event)))
            .map_err(|error| error.at("the prune took effect, but is not in the audit log"))?;
        Ok(calls)
    }

    /// A new handle. With the `kv_id` of its directory, its writes follow that when it is moved.
    pub(crate) fn new_journal(&self, storage: &str, dir: &Path, kv_id: Option<String>) -> Journal {
        match &self.journal_database {
            Some(database) => database.journal(storage, kv_id.as_deref().unwrap_or_default()),
            None => Journal::over(self.journal_file(storage, dir, kv_id)),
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
        // A directory whose id cannot be read is tried, so that the real fault is reported.
        let is_own =
            |dir: &PathBuf| dir.is_dir() && kv::id_in(dir).ok().is_none_or(|id| id == *kv_id);
        let parents = [self.workspace.neurons().to_owned(), layout::archive(&self.workspace)];
        parents.into_iter().map(|parent| parent.join(&self.name)).find(is_own).or_else(|| {
            let removed = versions::numbered(&layout::removed(&self.workspace).join(&self.name));
            removed.ok()?.into_iter().map(|(_, dir)| dir).find(is_own)
        })
    }
}
