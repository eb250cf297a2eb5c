//! Neurons that are called without being installed.

use std::sync::Arc;

use neuron_core::{Bundle, Error, ErrorClass, Result, SCRIPT, check_name};
use neuron_store::journal::Journal;

use crate::catalogue::{Home, Place};
use crate::{Neuron, Registry};

/// How many names may have a journal and kv of their runs.
pub const MAX_RUN_NAMES: usize = 1000;

/// Starts the [`Neuron::storage`] of each name that was run. No neuron's name starts with a dot.
pub(crate) const RUNS: &str = ".runs";

impl Registry {
    /// A callable neuron that is not installed and never changes state. Its journal and kv are
    /// apart from those of an installed namesake.
    pub fn transient(&self, bundle: Bundle) -> Result<Arc<Neuron>> {
        let manifest = Arc::new(bundle.manifest()?);
        // Its bytes never leave memory, so no signature is stored; but nothing runs without a sound key.
        self.workspace.signing_key()?;
        let storage = format!("{RUNS}/{}", manifest.name);
        let place = self.place_for_run(&manifest.name)?;
        let journal = (self.run_journals.lock().entry(storage.clone()))
            .or_insert_with(|| self.new_journal(&storage, &place, None))
            .clone();
        journal.follow_path();
        Ok(Arc::new(Neuron::new(bundle, manifest, journal, None).stored_in(storage)))
    }

    /// The neuron that an approved install of `bundle` would give, for the policy to judge ahead.
    /// It is stored nowhere, so it must not run.
    pub fn as_if_approved(&self, bundle: Bundle) -> Result<Arc<Neuron>> {
        let manifest = Arc::new(bundle.manifest()?);
        let home = Home::Directory(self.workspace.neurons().join(&*manifest.name));
        let journal = self.new_journal(&manifest.name, &Place { archived: false, home }, None);
        Ok(Arc::new(Neuron::new(bundle, manifest, journal, None).approved(true)))
    }

    /// The journal of the runs under `name`, if there were any.
    pub(crate) fn run_journal(&self, name: &str) -> Result<Option<Journal>> {
        let place = self.find_run(name)?;
        Ok(place.map(|place| self.new_journal(&format!("{RUNS}/{name}"), &place, None)))
    }

    pub(crate) fn find_run(&self, name: &str) -> Result<Option<Place>> {
        let is_name = name == SCRIPT || check_name(name).is_ok();
        if is_name { self.catalogue.find_run(name) } else { Ok(None) }
    }

    fn place_for_run(&self, name: &str) -> Result<Place> {
        if let Some(place) = self.catalogue.find_run(name)? {
            return Ok(place);
        }
        if name != SCRIPT && self.catalogue.run_names()?.len() >= MAX_RUN_NAMES {
            let runs = self.catalogue.runs_location();
            let message =
                format!("neurons have been run under {MAX_RUN_NAMES} names, which is the limit");
            return Err(Error::new(ErrorClass::Overloaded, message)
                .hint(format!("use one of them, or delete some from `{runs}`")));
        }
        self.catalogue.add_run(name)
    }
}
