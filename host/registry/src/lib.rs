//! The neurons installed in a workspace, and their life.

mod cache;
pub mod catalogue;
mod change;
pub mod directories;
mod imports;
mod index;
mod install;
mod journal_files;
mod journals;
mod lifecycle;
mod load;
mod lookup;
mod neuron;
pub mod parallel;
mod remove;
mod rollback;
mod state;
mod status;
mod totals;
mod transient;

use std::collections::HashMap;
use std::sync::Arc;

use hashlink::LruCache;
use neuron_core::{Actor, Clock, Context, Result};
use neuron_store::index::{Index, JournalCount};
pub use neuron_store::journal;
pub use neuron_workspace::{Locations, Workspace};
use parking_lot::Mutex;

use self::cache::Cache;
pub use self::cache::MAX_CACHED_BYTES;
use self::catalogue::Catalogue;
pub use self::catalogue::{KEPT_VERSIONS, Rotation};
use self::directories::Directories;
pub use self::install::{InstallOptions, Installed, Version, disk_bytes};
pub use self::journal_files::NamedJournal;
pub use self::lifecycle::DORMANT_AFTER;
pub use self::neuron::Neuron;
pub use self::remove::Removed;
pub use self::rollback::Rollback;
pub use self::state::State;
pub use self::status::Status;
pub use self::transient::MAX_RUN_NAMES;

/// Loads, installs and retires neurons. Any number of processes may do so on one catalogue.
pub struct Registry {
    workspace: Arc<Workspace>,
    clock: Clock,
    cache: Mutex<Cache>,
    catalogue: Box<dyn Catalogue>,
    /// Stands in while the shared index is locked or cannot be written.
    spare_index: Index,
    /// Counts of journals that the index has not been given yet.
    unsaved_counts: Mutex<HashMap<String, JournalCount>>,
    /// Keeps the journals of recent runs open.
    run_journals: Mutex<LruCache<String, journal::Journal>>,
    /// Holds the journals, unless each is a file in its neuron's directory.
    journal_database: Option<Arc<dyn journal::JournalDatabase>>,
}

impl Registry {
    /// A registry of the workspace's own directories.
    pub fn new(workspace: Arc<Workspace>, clock: Clock) -> Self {
        let directories = Directories::new(Arc::clone(&workspace), clock.clone());
        Self::with_catalogue(workspace, clock, directories)
    }

    /// A registry that has read no neuron yet. It [recovers](Self::recover) from a crash first.
    pub fn with_catalogue(
        workspace: Arc<Workspace>,
        clock: Clock,
        catalogue: impl Catalogue + 'static,
    ) -> Self {
        let registry = Self {
            catalogue: Box::new(catalogue),
            spare_index: Index::in_memory(),
            workspace,
            clock,
            cache: Mutex::new(Cache::new(MAX_CACHED_BYTES)),
            unsaved_counts: Mutex::default(),
            run_journals: Mutex::new(LruCache::new(16)),
            journal_database: None,
        };
        registry.recover();
        registry
    }

    /// The same with another limit than [`MAX_CACHED_BYTES`].
    #[must_use]
    pub fn with_cached_bytes(self, bytes: usize) -> Self {
        Self { cache: Mutex::new(Cache::new(bytes)), ..self }
    }

    /// Settles any change that a crash interrupted, unless a live process holds the lock.
    ///
    /// What cannot be settled now is logged, and tried again later.
    pub fn recover(&self) {
        self.catalogue.recover();
    }

    /// Fails unless this process has the key that the neurons are signed with.
    pub fn check_signing_key(&self) -> Result<()> {
        self.catalogue.signing_keys().map(drop)
    }

    /// Signs with a new key all that verifies, then destroys the old key.
    pub fn rotate_key(&self, by: &Actor) -> Result<Rotation> {
        self.catalogue.rotate_key(by)
    }

    /// The workspace that it serves.
    pub fn workspace(&self) -> &Arc<Workspace> {
        &self.workspace
    }

    /// The clock that it ages neurons by.
    pub fn clock(&self) -> &Clock {
        &self.clock
    }
}

fn random_id() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).host_context(|| "cannot get random bytes")?;
    Ok(hex::encode(bytes))
}
