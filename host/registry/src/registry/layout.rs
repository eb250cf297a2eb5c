//! Where a name's directory is, and which names there are.

use std::path::PathBuf;

use neuron_core::{Error, Result, check_name, text};

use super::Registry;
use crate::{Workspace, disk};

impl Workspace {
    /// Holds the directory of each extinct neuron.
    pub(super) fn archive(&self) -> PathBuf {
        self.state().join("archive")
    }

    /// Holds, under each name, the numbered directories of the neurons removed.
    pub(super) fn removed(&self) -> PathBuf {
        self.state().join("removed")
    }

    /// Holds an empty file for each name that was ever installed or listed in a `may_call`.
    pub(super) fn taken_names(&self) -> PathBuf {
        self.state().join("names")
    }
}

/// A neuron's directory.
#[derive(Clone, Debug)]
pub(super) struct Place {
    pub(super) dir: PathBuf,
    pub(super) archived: bool,
}

impl Registry {
    /// The names of all neurons, extinct ones included, in order.
    pub fn names(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for parent in [self.workspace.neurons(), &self.workspace.archive()] {
            let is_neuron = |name: &String| check_name(name).is_ok() && parent.join(name).is_dir();
            names.extend(disk::names_in(parent)?.into_iter().filter(is_neuron));
        }
        names.sort_unstable();
        names.dedup();
        Ok(names)
    }

    pub(super) fn find(&self, name: &str) -> Option<Place> {
        // This is also what keeps a name from being a path.
        check_name(name).ok()?;
        let installed = Place { dir: self.workspace.neurons().join(name), archived: false };
        let archived = Place { dir: self.workspace.archive().join(name), archived: true };
        [installed, archived].into_iter().find(|place| place.dir.is_dir())
    }

    pub(super) fn locate(&self, name: &str) -> Result<Place> {
        self.find(name).ok_or_else(|| {
            self.forget(name);
            let name = text::excerpt(name, 64);
            let names = self.names().unwrap_or_default();
            let hint = match text::nearest(&name, names.iter().map(String::as_str)) {
                Some(nearest) => format!("did you mean `{nearest}`?"),
                None => "`neuron list` shows what is installed".to_owned(),
            };
            Error::not_found(format!("there is no neuron `{name}`")).hint(hint)
        })
    }
}
