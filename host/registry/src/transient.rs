//! Neurons that are called without being installed.

use std::sync::Arc;

use neuron_core::{Bundle, Error, ErrorClass, Result, SCRIPT, check_name};
use neuron_store::journal::Journal;
use neuron_workspace::disk;

use crate::{Neuron, Registry};

/// How many names may have a journal and kv of their runs.
pub const MAX_RUN_NAMES: usize = 1000;

/// In `neurons/`: the journal and kv of each name that was run. No neuron's name starts with a dot.
pub(crate) const RUNS: &str = ".runs";

impl Registry {
    /// A callable neuron that is not installed and never changes state. Its journal and kv are
    /// apart from those of an installed namesake.
    pub fn transient(&self, bundle: Bundle) -> Result<Arc<Neuron>> {
        let manifest = Arc::new(bundle.manifest()?);
        // Its bytes never leave memory, so no signature is stored; but nothing runs without a sound key.
        self.workspace.signing_key()?;
        let storage = format!("{RUNS}/{}", manifest.name);
        let dir = self.workspace.neurons().join(&storage);
        if !dir.is_dir() {
            if *manifest.name != *SCRIPT && self.run_names()?.len() >= MAX_RUN_NAMES {
                let runs = self.workspace.neurons().join(RUNS);
                let message = format!(
                    "neurons have been run under {MAX_RUN_NAMES} names, which is the limit"
                );
                return Err(Error::new(ErrorClass::Overloaded, message)
                    .hint(format!("use one of them, or delete some from `{}`", runs.display())));
            }
            disk::create_dir(&dir)?;
        }
        let journal = (self.run_journals.lock().entry(storage.clone()))
            .or_insert_with(|| self.new_journal(&storage, &dir, None))
            .clone();
        journal.follow_path();
        Ok(Arc::new(Neuron::new(bundle, manifest, dir, journal, None).stored_in(storage)))
    }

    /// The neuron that an approved install of `bundle` would give, for the policy to judge ahead.
    /// It has no directory, so it must not run.
    pub fn as_if_approved(&self, bundle: Bundle) -> Result<Arc<Neuron>> {
        let manifest = Arc::new(bundle.manifest()?);
        let dir = self.workspace.neurons().join(&*manifest.name);
        let journal = self.new_journal(&manifest.name, &dir, None);
        Ok(Arc::new(Neuron::new(bundle, manifest, dir, journal, None).approved(true)))
    }

    /// The journal of the runs under `name`, if there were any.
    pub(crate) fn run_journal(&self, name: &str) -> Option<Journal> {
        if name != SCRIPT {
            check_name(name).ok()?;
        }
        let storage = format!("{RUNS}/{name}");
        let dir = self.workspace.neurons().join(&storage);
        dir.is_dir().then(|| self.new_journal(&storage, &dir, None))
    }

    pub(crate) fn run_names(&self) -> Result<Vec<String>> {
        disk::names_in(&self.workspace.neurons().join(RUNS))
    }
}
