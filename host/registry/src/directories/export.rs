//! Reading out all that the directories hold, to move it into another catalogue.

use std::path::{Path, PathBuf};

use neuron_core::{Result, SCRIPT, check_name};
use neuron_workspace::{SIGNATURE, disk};

use super::layout::{self, REMOVED_BY};
use super::{Directories, versions};
use crate::catalogue::{Catalogue, Files, Life};

/// Where a neuron is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NeuronShelf {
    /// Among the neurons in use.
    Installed,
    /// Among the extinct ones.
    Archived,
    /// Aside, with its name free for another.
    Removed,
}

/// Where a version is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VersionShelf {
    /// In place.
    Current,
    /// For rollback.
    Earlier,
    /// For the record.
    Withdrawn,
}

/// A neuron with all its versions.
#[derive(Clone, Debug)]
pub struct ExportedNeuron {
    /// Its name.
    pub name: String,
    /// Where it is kept.
    pub shelf: NeuronShelf,
    /// Its directory.
    pub dir: PathBuf,
    /// The sender who removed it, unless that was the operator.
    pub removed_by: Option<String>,
    /// The directories of its versions, those of each shelf from the oldest.
    pub versions: Vec<(VersionShelf, PathBuf)>,
}

/// One version as it is stored, whether or not it verifies.
pub struct ExportedVersion {
    /// Its files.
    pub files: Files,
    /// Its signature, if it has one.
    pub signature: Option<Vec<u8>>,
    /// Its state.
    pub life: Life,
}

impl Directories {
    /// Every neuron, with interrupted changes settled. Removed ones come last, from the oldest.
    pub fn export_neurons(&self) -> Result<Vec<ExportedNeuron>> {
        let lock = self.lock()?;
        let (mut found, mut removed) = (Vec::new(), Vec::new());
        for (name, directory) in self.all_directories()? {
            let hidden = layout::archive(&self.workspace).join(&name);
            if !directory.archived && hidden.is_dir() {
                // Another neuron of this name was moved in by hand while this one was extinct.
                removed.push((name.clone(), NeuronShelf::Removed, hidden));
            }
            let shelf =
                if directory.archived { NeuronShelf::Archived } else { NeuronShelf::Installed };
            found.push((name, shelf, directory.path));
        }
        let shelves = layout::removed(&self.workspace);
        for name in disk::names_in(&shelves)?.into_iter().filter(|name| check_name(name).is_ok()) {
            let dirs = versions::numbered(&shelves.join(&name))?.into_iter().rev();
            removed.extend(dirs.map(|(_, dir)| (name.clone(), NeuronShelf::Removed, dir)));
        }
        removed.sort_by_cached_key(|(_, _, dir)| layout::removed_at(dir));
        let export = |(name, shelf, dir): (String, NeuronShelf, PathBuf)| {
            versions::finish_swap(&dir, &lock)?;
            let removed_by = disk::read(&dir.join(REMOVED_BY))?
                .filter(|_| shelf == NeuronShelf::Removed)
                .map(|sender| String::from_utf8_lossy(&sender).into_owned());
            let on = |shelf, dirs: Vec<PathBuf>| dirs.into_iter().rev().map(move |it| (shelf, it));
            let versions = on(VersionShelf::Withdrawn, versions::withdrawn(&dir)?)
                .chain(on(VersionShelf::Earlier, versions::earlier(&dir)?))
                .chain([(VersionShelf::Current, dir.clone())])
                .collect();
            Ok(ExportedNeuron { name, shelf, dir, removed_by, versions })
        };
        found.into_iter().chain(removed).map(export).collect()
    }

    /// One of [`ExportedNeuron::versions`].
    pub fn export_version(&self, name: &str, dir: &Path) -> Result<ExportedVersion> {
        let life = Life::read(dir, self.clock.now())?;
        Ok(ExportedVersion {
            files: self.read_files(name, dir)?,
            signature: disk::read(&dir.join(SIGNATURE))?,
            life: life.map_or_else(|| self.life_without_file(name), Ok)?,
        })
    }

    /// The names that are marked as [used](Catalogue::was_used).
    pub fn export_used_names(&self) -> Result<Vec<String>> {
        let mut names = disk::names_in(&layout::taken_names(&self.workspace))?;
        names.retain(|name| check_name(name).is_ok());
        Ok(names)
    }

    /// The [run names](Catalogue::run_names), without any other entry of their directory.
    pub fn export_run_names(&self) -> Result<Vec<String>> {
        let mut names = self.run_names()?;
        names.retain(|name| name == SCRIPT || check_name(name).is_ok());
        Ok(names)
    }

    /// Each [import note](Catalogue::import_note), with its key.
    pub fn export_import_notes(&self) -> Result<Vec<(String, String)>> {
        let keys = disk::names_in(&layout::imports(&self.workspace))?.into_iter();
        keys.filter(|key| key.bytes().all(|byte| byte.is_ascii_hexdigit()))
            .map(|key| Ok((key.clone(), self.import_note(&key)?.unwrap_or_default())))
            .collect()
    }
}
