//! What a test does to the directories behind the registry's back.

use std::path::PathBuf;
use std::time::Duration;

use neuron_core::{Bundle, Clock};
use neuron_registry::{Locations, Registry, Workspace};
use neuron_store::{AuditEntry, AuditFilter};
use neuron_workspace::disk;

use crate::support::Site;

/// Each workspace holds its own neurons.
pub struct Store;

impl Store {
    pub fn new() -> Self {
        Self
    }

    pub fn open(&self, locations: Locations, clock: &Clock) -> Registry {
        Registry::new(Workspace::open(locations).unwrap(), clock.clone())
    }
}

impl Site {
    /// A workspace under the same key.
    pub fn beside(&self, name: &str) -> Registry {
        let locations =
            Locations { workspace: self.dir.path().join(name), ..Locations::under(&self.dir) };
        self.store.open(locations, &self.clock)
    }

    /// Writes a signed neuron into `neurons/` by hand.
    pub fn plant(&self, bundle: &Bundle) {
        let dir = self.path(&bundle.manifest().unwrap().name);
        for (name, bytes) in bundle.files() {
            std::fs::create_dir_all(dir.join(name).parent().unwrap()).unwrap();
            std::fs::write(dir.join(name), bytes).unwrap();
        }
        let key = self.registry.workspace().signing_key().unwrap();
        std::fs::write(dir.join("signature.hmac"), bundle.sign(&key)).unwrap();
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.registry.workspace().neurons().join(relative)
    }

    /// Changes an installed file by hand, and gives running hosts the moment they need to see it.
    pub fn edit(&self, relative: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(relative), content).unwrap();
        moment();
    }

    pub fn stored_state(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name).join("state.json")).unwrap()
    }

    /// How many removed neurons are kept.
    pub fn kept_aside(&self) -> usize {
        let removed = self.registry.workspace().state().join("removed");
        let kept = |name: &String| disk::names_in(&removed.join(name)).unwrap().len();
        disk::names_in(&removed).unwrap().iter().map(kept).sum()
    }

    pub fn audit_entries(&self, filter: &AuditFilter) -> Vec<AuditEntry> {
        self.registry.workspace().audit().unwrap().entries(filter).unwrap()
    }
}

pub fn moment() {
    std::thread::sleep(Duration::from_millis(3));
}
