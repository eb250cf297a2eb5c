//! Each neuron's journal, and a cache of their totals so that a listing need not open them all.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use neuron_core::{Clock, Result};
use neuron_store::AuditEvent;
use neuron_store::journal::{Filter, Journal, Keeper, Totals};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Registry;
use super::transient::RUNS;
use crate::stamp::Stamp;
use crate::state::Life;
use crate::{Workspace, versions};

/// Only a cache: another format gets another name, and a damaged one is made again.
const TOTALS_FILE: &str = "totals-1.json";

#[derive(Default)]
pub(super) struct Journals {
    handles: Mutex<HashMap<String, Journal>>,
    totals: Mutex<Option<TotalsCache>>,
}

impl Journals {
    pub(super) fn forget(&self, name: &str) {
        let forgotten = self.handles.lock().remove(name);
        drop(forgotten);
    }
}

struct TotalsCache {
    by_name: HashMap<String, Counted>,
    changed: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Counted {
    /// The database and its log.
    stamps: [Option<Stamp>; 2],
    totals: Totals,
}

impl Registry {
    /// The journal of a neuron in any state or, if none has the name, of the runs under it.
    ///
    /// A [`Neuron::storage`](crate::Neuron::storage) tells the runs from an installed namesake.
    pub fn journal(&self, name: &str) -> Result<Journal> {
        let run =
            name.strip_prefix(RUNS).and_then(|rest| self.run_journal(rest.strip_prefix('/')?));
        if let Some(journal) = run {
            return Ok(journal);
        }
        let installed = self.locate(name).map(|place| self.journal_at(name, &place.dir));
        installed.or_else(|error| self.run_journal(name).ok_or(error))
    }

    /// The name and journal of each neuron.
    pub(crate) fn neuron_journals(&self) -> Result<Vec<(String, Journal)>> {
        let with_journal = |name: String| {
            self.find(&name)
                .map(|place| self.journal_at(&name, &place.dir))
                .map(|journal| (name, journal))
        };
        Ok(self.names()?.into_iter().filter_map(with_journal).collect())
    }

    /// Deletes a neuron's calls that started before `time`, and returns how many there were.
    pub fn prune(&self, name: &str, time: Timestamp, by: &str) -> Result<u64> {
        let journal = self.journal(name)?;
        let last_call = journal.totals()?.last_invocation;
        if last_call.is_some_and(|last_call| last_call < time) && self.find(name).is_some() {
            let lock = self.workspace.lock()?;
            let mut loaded = self.load_locked(name, &lock)?;
            let life = Life { last_call, ..loaded.life.clone() };
            self.change_life(name, &mut loaded, life, Some(by), &lock)?;
        }
        let calls = journal.prune(time)?;
        self.announce(
            "neuron.journal.pruned",
            Some(name),
            Some(by),
            json!({ "before": time, "calls": calls }),
        )?;
        Ok(calls)
    }

    pub(super) fn journal_at(&self, name: &str, dir: &Path) -> Journal {
        let mut handles = self.journals.handles.lock();
        if let Some(journal) =
            handles.get(name).filter(|journal| journal.path().parent() == Some(dir))
        {
            return journal.clone();
        }
        let keeper = JournalKeeper {
            workspace: Arc::clone(&self.workspace),
            clock: self.clock.clone(),
            name: name.to_owned(),
        };
        let journal = Journal::new(dir, keeper);
        handles.insert(name.to_owned(), journal.clone());
        journal
    }

    /// A journal's totals, counted again only if it has been written to.
    pub(super) fn totals(&self, name: &str, dir: &Path) -> Result<Totals> {
        let journal = self.journal_at(name, dir);
        let read_at = Timestamp::now();
        let stamps = stamps_of(&journal);
        if let Some(totals) = self.known_totals(name, stamps) {
            return Ok(totals);
        }
        let totals = journal.totals()?;
        if stamps.iter().flatten().all(|stamp| stamp.vouches_for(read_at)) {
            let mut cache = self.totals_cache();
            cache.by_name.insert(name.to_owned(), Counted { stamps, totals });
            cache.changed = true;
        }
        Ok(totals)
    }

    /// When the latest call in a journal started, which takes reading one row at most.
    pub(super) fn last_call(&self, name: &str, dir: &Path) -> Result<Option<Timestamp>> {
        let journal = self.journal_at(name, dir);
        if let Some(totals) = self.known_totals(name, stamps_of(&journal)) {
            return Ok(totals.last_invocation);
        }
        let (newest, mut started_at) = (Filter { limit: Some(1), ..Filter::default() }, None);
        journal.scan(&newest, |call| started_at = Some(call.started_at))?;
        Ok(started_at)
    }

    fn known_totals(&self, name: &str, stamps: [Option<Stamp>; 2]) -> Option<Totals> {
        let counted = self.totals_cache().by_name.get(name).copied()?;
        (counted.stamps == stamps).then_some(counted.totals)
    }

    /// Leaves the totals of these neurons, given in order, for the next process.
    pub(super) fn save_totals(&self, names: &[String]) {
        let mut cache = self.totals_cache();
        if !std::mem::take(&mut cache.changed) {
            return;
        }
        cache.by_name.retain(|name, _| names.binary_search(name).is_ok());
        let save = || -> std::io::Result<()> {
            let file = tempfile::NamedTempFile::new_in(self.workspace.state())?;
            std::fs::write(file.path(), serde_json::to_vec(&cache.by_name)?)?;
            file.persist(self.workspace.state().join(TOTALS_FILE))?;
            Ok(())
        };
        if let Err(error) = save() {
            tracing::debug!(%error, "journal totals not saved");
        }
    }

    fn totals_cache(&self) -> MappedMutexGuard<'_, TotalsCache> {
        MutexGuard::map(self.journals.totals.lock(), |cache| {
            cache.get_or_insert_with(|| {
                let saved =
                    std::fs::read(self.workspace.state().join(TOTALS_FILE)).unwrap_or_default();
                TotalsCache {
                    by_name: serde_json::from_slice(&saved).unwrap_or_default(),
                    changed: false,
                }
            })
        })
    }
}

struct JournalKeeper {
    workspace: Arc<Workspace>,
    clock: Clock,
    name: String,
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

    fn moved_to(&self) -> Option<PathBuf> {
        let removed =
            versions::numbered(&self.workspace.removed().join(&self.name)).unwrap_or_default();
        let latest_removed = removed.into_iter().next().map(|(_, dir)| dir);
        [self.workspace.archive().join(&self.name)]
            .into_iter()
            .chain(latest_removed)
            .find(|dir| dir.is_dir())
    }
}

fn stamps_of(journal: &Journal) -> [Option<Stamp>; 2] {
    [journal.path(), &journal.path().with_extension("sqlite-wal")].map(Stamp::of_content)
}
