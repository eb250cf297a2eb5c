//! Where a name's directory is, and which names there are.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use neuron_core::{Result, check_name};
use neuron_store::kv;
use neuron_workspace::{Workspace, disk};

use super::{Directories, versions};
use crate::catalogue::{Home, Place};
use crate::transient::RUNS;

/// In a version's directory: its state.
pub(super) const STATE_FILE: &str = "state.json";
/// In a directory that is kept aside: the sender who removed it, if that was not the operator.
pub(super) const REMOVED_BY: &str = "removed-by";

/// Holds the directory of each extinct neuron.
pub(super) fn archive(workspace: &Workspace) -> PathBuf {
    workspace.state().join("archive")
}

/// Holds, under each name, the numbered directories of the neurons removed.
pub(super) fn removed(workspace: &Workspace) -> PathBuf {
    workspace.state().join("removed")
}

/// Holds an empty file for each name that was ever installed or listed in a `may_call`.
pub(super) fn taken_names(workspace: &Workspace) -> PathBuf {
    workspace.state().join("names")
}

/// Where a new neuron is assembled.
pub(super) fn staging(workspace: &Workspace) -> PathBuf {
    workspace.state().join("new-neuron")
}

/// Holds a file for each change to a neuron that is not in the audit log yet.
pub(super) fn changes(workspace: &Workspace) -> PathBuf {
    workspace.state().join("neuron-changes")
}

/// Holds a directory with the journal and kv of each name that was run.
pub(super) fn runs(workspace: &Workspace) -> PathBuf {
    workspace.neurons().join(RUNS)
}

/// Holds a file for each note of an import.
pub(super) fn imports(workspace: &Workspace) -> PathBuf {
    workspace.state().join("imports")
}

/// When a sender removed the neuron that is kept aside in `dir`.
pub(super) fn removed_at(dir: &Path) -> Option<SystemTime> {
    dir.join(REMOVED_BY).metadata().and_then(|file| file.modified()).ok()
}

/// Where the directory with this name and kv id is now, even if it was archived or removed.
pub(crate) fn moved_directory(workspace: &Workspace, name: &str, kv_id: &str) -> Option<PathBuf> {
    // A directory whose id cannot be read is tried, so that the real fault is reported.
    let is_own = |dir: &PathBuf| dir.is_dir() && kv::id_in(dir).ok().is_none_or(|id| id == kv_id);
    let parents = [workspace.neurons().to_owned(), archive(workspace)];
    parents.into_iter().map(|parent| parent.join(name)).find(is_own).or_else(|| {
        let removed = versions::numbered(&removed(workspace).join(name));
        removed.ok()?.into_iter().map(|(_, dir)| dir).find(is_own)
    })
}

/// A neuron's directory.
#[derive(Clone, Debug)]
pub(super) struct Directory {
    pub(super) path: PathBuf,
    pub(super) archived: bool,
}

impl From<Directory> for Place {
    fn from(Directory { path, archived }: Directory) -> Self {
        Self { archived, home: Home::Directory(path) }
    }
}

impl Directories {
    /// The directory of each neuron. An installed one hides an extinct namesake.
    pub(super) fn all_directories(&self) -> Result<BTreeMap<String, Directory>> {
        let mut found = BTreeMap::new();
        let archive = archive(&self.workspace);
        for (parent, archived) in [(archive.as_path(), true), (self.workspace.neurons(), false)] {
            for name in disk::names_in(parent)? {
                let path = parent.join(&name);
                if check_name(&name).is_ok() && path.is_dir() {
                    found.insert(name, Directory { path, archived });
                }
            }
        }
        Ok(found)
    }

    pub(super) fn directory(&self, name: &str) -> Option<Directory> {
        // This check also keeps a name from being used as a path.
        check_name(name).ok()?;
        let installed = Directory { path: self.workspace.neurons().join(name), archived: false };
        let archived = Directory { path: archive(&self.workspace).join(name), archived: true };
        [installed, archived].into_iter().find(|directory| directory.path.is_dir())
    }
}
