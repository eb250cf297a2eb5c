//! Where a name's directory is, and which names there are.

use std::path::PathBuf;

use neuron_core::{Error, Result, check_name, text};
use neuron_workspace::disk;

use crate::{Registry, Workspace};

/// Holds the directory of each extinct neuron.
pub(crate) fn archive(workspace: &Workspace) -> PathBuf {
    workspace.state().join("archive")
}

/// Holds, under each name, the numbered directories of the neurons removed.
pub(crate) fn removed(workspace: &Workspace) -> PathBuf {
    workspace.state().join("removed")
}

/// Holds an empty file for each name that was ever installed or listed in a `may_call`.
pub(crate) fn taken_names(workspace: &Workspace) -> PathBuf {
    workspace.state().join("names")
}

/// Where a new neuron is assembled.
pub(crate) fn staging(workspace: &Workspace) -> PathBuf {
    workspace.state().join("new-neuron")
}

/// Holds a file for each change to a neuron that is not in the audit log yet.
pub(crate) fn changes(workspace: &Workspace) -> PathBuf {
    workspace.state().join("neuron-changes")
}

/// A neuron's directory.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub(crate) dir: PathBuf,
    pub(crate) archived: bool,
}

impl Registry {
    /// The names of all neurons, extinct ones included, in order.
    pub fn names(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for parent in [self.workspace.neurons(), &archive(&self.workspace)] {
            let is_neuron = |name: &String| check_name(name).is_ok() && parent.join(name).is_dir();
            names.extend(disk::names_in(parent)?.into_iter().filter(is_neuron));
        }
        names.sort_unstable();
        names.dedup();
        Ok(names)
    }

    pub(crate) fn find(&self, name: &str) -> Option<Place> {
        // This is also what keeps a name from being a path.
        check_name(name).ok()?;
        let installed = Place { dir: self.workspace.neurons().join(name), archived: false };
        let archived = Place { dir: archive(&self.workspace).join(name), archived: true };
        [installed, archived].into_iter().find(|place| place.dir.is_dir())
    }

    pub(crate) fn locate(&self, name: &str) -> Result<Place> {
        self.find(name).ok_or_else(|| {
            self.forget(name);
            let name = text::excerpt(name, 64);
            let names = disk::names_in(self.workspace.neurons()).unwrap_or_default();
            let names = names.iter().map(String::as_str).filter(|name| check_name(name).is_ok());
            let hint = match text::nearest(&name, names) {
                Some(nearest) => format!("did you mean `{nearest}`?"),
                None => "`neuron list` shows what is installed".to_owned(),
            };
            Error::not_found(format!("there is no neuron `{name}`")).hint(hint)
        })
    }
}
