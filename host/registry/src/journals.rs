//! Finding the journals of neurons and runs.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use neuron_core::{Actor, Clock, Result};
use neuron_store::journal::{Journal, Keeper};
use neuron_store::{AuditEvent, kv};
use serde_json::json;

use crate::state::Life;
use crate::transient::RUNS;
use crate::{Registry, Workspace, layout, parallel, versions};

/// A journal up to this size is summarised when a lookup finds it changed. A larger one is asked.
const SMALL_JOURNAL_BYTES: u64 = 256 << 10;

/// One of the workspace's journals.
#[derive(Clone)]
pub struct NamedJournal {
    /// The neuron whose calls it holds.
    pub neuron: String,
    /// Whether those are runs of a neuron that is not installed.
    pub is_run: bool,
    /// The journal.
    pub journal: Journal,
}

impl Registry {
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

    /// The journals of all neurons and runs, in order of name. None is opened.
    pub fn journals(&self) -> Result<Vec<NamedJournal>> {
        let installed = self.names()?.into_iter().filter_map(|neuron| {
            let journal = self.new_journal(&neuron, &self.find(&neuron)?.dir, None);
            Some(NamedJournal { neuron, is_run: false, journal })
        });
        let runs = self.run_names()?.into_iter().filter_map(|neuron| {
            Some(NamedJournal { journal: self.run_journal(&neuron)?, neuron, is_run: true })
        });
        Ok(installed.chain(runs).collect())
    }

    /// The journals that may have a row with this invocation id or trace id, the last written first.
    ///
    /// A small journal that has not changed since it was last read is not opened.
    pub fn journals_that_may_hold(&self, id: &str) -> Result<Vec<NamedJournal>> {
        let (counts, journals) =
            (self.index.journal_counts().unwrap_or_default(), self.journals()?);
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

    /// The journals of the neurons that this process has called last, the latest first.
    pub fn recent_journals(&self, limit: usize) -> Vec<NamedJournal> {
        let named = |neuron: Arc<crate::Neuron>| NamedJournal {
            neuron: neuron.name().to_owned(),
            is_run: false,
            journal: neuron.journal().clone(),
        };
        let recent = self.cache.lock().recent_neurons(limit);
        recent.into_iter().map(named).collect()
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
        let (workspace, clock) = (Arc::clone(&self.workspace), self.clock.clone());
        Journal::new(dir, JournalKeeper { workspace, clock, name: storage.to_owned(), kv_id })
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
