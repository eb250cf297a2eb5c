//! The catalogue as a directory for each neuron, which a person can read, move and back up.

mod change;
mod export;
mod index;
mod layout;
mod read;
mod rotation;
mod stamps;
mod versions;
mod writer;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use neuron_core::{Actor, Clock, Result, check_name};
use neuron_store::AuditEvent;
use neuron_store::index::Index;
use neuron_workspace::{SigningKeys, Workspace, disk};

pub use self::export::{ExportedNeuron, ExportedVersion, NeuronShelf, VersionShelf};
pub(crate) use self::layout::moved_directory;
pub(crate) use self::versions::directories as directories_of;
use self::writer::DirectoryWriter;
use crate::catalogue::{
    Catalogue, Earlier, IndexNews, Life, Place, Rotation, Stored, Wait, Writer,
};

/// The neurons beneath a workspace's `neurons/` and `state/`. Writers take turns by a file lock.
pub struct Directories {
    workspace: Arc<Workspace>,
    clock: Clock,
    index: Index,
}

impl Directories {
    /// The catalogue of this workspace. Nothing is read yet.
    pub fn new(workspace: Arc<Workspace>, clock: Clock) -> Self {
        Self { index: Index::in_directory(workspace.state()), workspace, clock }
    }
}

impl Catalogue for Directories {
    fn signing_keys(&self) -> Result<SigningKeys> {
        self.workspace.signing_keys()
    }

    fn places(&self) -> Result<Vec<(String, Place)>> {
        let found = self.all_directories()?.into_iter();
        Ok(found.map(|(name, directory)| (name, directory.into())).collect())
    }

    fn living_names(&self) -> Result<Vec<String>> {
        let mut names = disk::names_in(self.workspace.neurons())?;
        names.retain(|name| check_name(name).is_ok());
        Ok(names)
    }

    fn find(&self, name: &str) -> Result<Option<Place>> {
        Ok(self.directory(name).map(Place::from))
    }

    fn read(&self, name: &str) -> Result<Option<Stored>> {
        self.read_settled(name)
    }

    fn earlier(&self, name: &str, limit: usize) -> Result<Vec<Earlier>> {
        let Some(directory) = self.directory(name) else { return Ok(Vec::new()) };
        let read = |dir: std::path::PathBuf| {
            let (files, life) = (self.read_files(name, &dir)?, Life::read(&dir, self.clock.now()));
            Ok(Earlier { location: dir.display().to_string(), life, files })
        };
        versions::earlier(&directory.path)?.into_iter().take(limit).map(read).collect()
    }

    fn was_used(&self, name: &str) -> Result<bool> {
        Ok(self.directory(name).is_some()
            || layout::taken_names(&self.workspace).join(name).exists())
    }

    fn writer<'a>(&'a self, name: &'a str, wait: Wait) -> Result<Option<Box<dyn Writer + 'a>>> {
        let lock = match wait {
            Wait::Patiently => Some(self.lock()?),
            Wait::Briefly => self.lock_briefly(),
        };
        Ok(lock.map(|lock| Box::new(DirectoryWriter { store: self, name, lock }) as _))
    }

    fn audit(&self, event: AuditEvent) -> Result<()> {
        self.workspace.audit()?.record(event)
    }

    fn rotate_key(&self, by: &Actor) -> Result<Rotation> {
        self.workspace.check_no_other_store(None)?;
        self.rotate_in_known_workspaces(by)
    }

    fn recover(&self) {
        if self.has_unsettled_changes()
            && let Some(lock) = self.workspace.try_lock()
        {
            self.settle_all(&lock);
        }
    }

    fn generation(&self) -> Result<u64> {
        let mut hasher = DefaultHasher::new();
        self.directory_stamp().hash(&mut hasher);
        Ok(hasher.finish())
    }

    fn index(&self) -> &Index {
        &self.index
    }

    fn update_index(&self, index: &Index, thorough: bool) -> Result<IndexNews> {
        match thorough {
            true => Ok(IndexNews { entered: self.scan(index)?, suspects: Vec::new() }),
            false => self.synchronise(index),
        }
    }

    fn reindex(&self, name: &str, index: &Index) -> Result<()> {
        let updated = index
            .stamp()
            .and_then(|based_on| index.update(&self.update_of(name, based_on.clone(), based_on)));
        updated.inspect_err(|_| self.mark_changed())
    }

    fn run_names(&self) -> Result<Vec<String>> {
        disk::names_in(&layout::runs(&self.workspace))
    }

    fn find_run(&self, name: &str) -> Result<Option<Place>> {
        let path = layout::runs(&self.workspace).join(name);
        Ok(path.is_dir().then(|| layout::Directory { path, archived: false }.into()))
    }

    fn add_run(&self, name: &str) -> Result<Place> {
        let path = layout::runs(&self.workspace).join(name);
        disk::create_dir(&path)?;
        Ok(layout::Directory { path, archived: false }.into())
    }

    fn runs_location(&self) -> String {
        layout::runs(&self.workspace).display().to_string()
    }

    fn import_note(&self, key: &str) -> Result<Option<String>> {
        let note = disk::read(&layout::imports(&self.workspace).join(key))?;
        Ok(note.map(|note| String::from_utf8_lossy(&note).into_owned()))
    }

    /// One small file for each note, so that imports in several processes need no lock.
    fn save_import_note(&self, key: &str, note: &str) -> Result<()> {
        let dir = layout::imports(&self.workspace);
        disk::create_dir(&dir)?;
        disk::replace(&dir.join(key), note.as_bytes())
    }
}
