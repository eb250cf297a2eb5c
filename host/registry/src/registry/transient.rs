//! Neurons that are called without being installed.

use std::sync::Arc;

use neuron_core::{Bundle, Result, check_name};
use neuron_store::journal::Journal;

use super::Registry;
use crate::{Neuron, disk};

/// In `neurons/`: the journal and kv of each name that was run. No neuron's name starts with a dot.
pub(super) const RUNS: &str = ".runs";

impl Registry {
    /// A callable neuron that is not installed and never changes state. Its journal and kv are
    /// apart from those of an installed namesake.
    pub fn transient(&self, bundle: Bundle) -> Result<Arc<Neuron>> {
        let manifest = Arc::new(bundle.manifest()?);
        // Its bytes never leave memory, so no signature is stored; but nothing runs without a sound key.
        self.workspace.signing_key()?;
        let storage = format!("{RUNS}/{}", manifest.name);
        let dir = self.workspace.neurons().join(&storage);
        disk::create_dir(&dir)?;
        let journal = self.journal_at(&storage, &dir);
        journal.follow_path();
        Ok(Arc::new(Neuron::new(bundle, manifest, dir, journal, None).stored_in(storage)))
    }

    /// The journal of the runs under `name`, if there were any.
    pub(super) fn run_journal(&self, name: &str) -> Option<Journal> {
        check_name(name).ok()?;
        let storage = format!("{RUNS}/{name}");
        let dir = self.workspace.neurons().join(&storage);
        dir.is_dir().then(|| self.journal_at(&storage, &dir))
    }

    /// Each name that was run, with its journal.
    pub(crate) fn run_journals(&self) -> Result<Vec<(String, Journal)>> {
        let names = disk::names_in(&self.workspace.neurons().join(RUNS))?;
        Ok(names
            .into_iter()
            .filter_map(|name| self.run_journal(&name).map(|journal| (name, journal)))
            .collect())
    }
}
