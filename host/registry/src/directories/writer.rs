//! Making each kind of change to a neuron's directory, under the workspace's lock.

use std::path::{Path, PathBuf};

use neuron_core::{Context, Error, Result};
use neuron_store::journal::Journal;
use neuron_store::kv;
use neuron_workspace::{Lock, disk};

use super::change::{Change, Proof};
use super::layout::{self, REMOVED_BY};
use super::{Directories, versions};
use crate::catalogue::{
    Edit, Fate, KEPT_REMOVALS, Life, NewVersion, Record, Removal, Stored, Writer,
};
use crate::random_id;

pub(super) struct DirectoryWriter<'a> {
    pub(super) store: &'a Directories,
    pub(super) name: &'a str,
    pub(super) lock: Lock,
}

impl Writer for DirectoryWriter<'_> {
    fn read(&self) -> Result<Option<Stored>> {
        self.store.read_locked(self.name, &self.lock)
    }

    fn location_once_removed(&self) -> Result<Option<String>> {
        let location = |_| Ok(self.next_removed()?.display().to_string());
        self.store.directory(self.name).map(location).transpose()
    }

    fn commit(&mut self, edit: Edit<'_>, record: Record) -> Result<()> {
        match edit {
            Edit::Life(life) => self.store_life(life, record),
            Edit::Archive(life) => self.store_life(life, record).and_then(|()| self.archive()),
            Edit::Restore { extinct, life } => {
                // Write the state first, so that a crash just after the move leaves the neuron
                // extinct.
                let (archived, restored) = (self.dir()?, self.installed_dir());
                extinct.write(&archived)?;
                self.store.reindexing(self.name, || disk::move_dir(&archived, &restored))?;
                self.store_life(life, record)
            }
            Edit::Install(version) => self.install(version, record),
            Edit::Rollback(life) => self.roll_back(life, record),
            Edit::Remove(removal) => self.remove(removal, record),
        }
    }
}

impl DirectoryWriter<'_> {
    fn store_life(&self, life: &Life, record: Record) -> Result<()> {
        let (dir, life) = (self.dir()?, life.for_new_change()?);
        self.commit_life(&life, record, || life.write(&dir))
    }

    /// Makes a change that stands once the neuron's state file holds `life`.
    fn commit_life(
        &self,
        life: &Life,
        record: Record,
        act: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let change = Change { record, proof: Proof::StateFile(life.change_id.clone()) };
        self.store.commit(&change, &self.lock, act)
    }

    fn install(&self, version: &NewVersion<'_>, record: Record) -> Result<()> {
        let NewVersion { bundle, signature, .. } = version;
        let life = version.life.for_new_change()?;
        self.mark_taken(&version.callees)?;
        if let Some(fate) = version.replaced {
            let dir = self.dir()?;
            let fate = match fate {
                Fate::Identical if versions::has_strays(&dir, bundle)? => Fate::Withdrawn,
                fate => fate,
            };
            let upgrade = || versions::upgrade(&dir, bundle, signature, &life, fate, &self.lock);
            self.commit_life(&life, record, upgrade)?;
        } else {
            let (staging, dir) = (layout::staging(&self.store.workspace), self.installed_dir());
            assemble(&staging, version, &life)
                .and_then(|()| self.commit_life(&life, record, || disk::move_dir(&staging, &dir)))
                .inspect_err(|_| drop(disk::remove_dir(&staging)))?;
        }
        self.mark_taken(&[self.name])
    }

    fn roll_back(&self, life: &Life, record: Record) -> Result<()> {
        let (dir, life) = (self.dir()?, life.for_new_change()?);
        let earlier = versions::earlier(&dir)?.into_iter().next().ok_or_else(|| self.gone())?;
        life.write(&earlier)?;
        let swap = || versions::swap(&dir, &earlier, Fate::Withdrawn, &self.lock);
        self.commit_life(&life, record, swap)
    }

    fn remove(&self, removal: Removal<'_>, record: Record) -> Result<()> {
        let (dir, target) = (self.dir()?, self.next_removed()?);
        self.mark_taken(&[self.name])?;
        let kept_at = Path::new(self.name).join(target.file_name().unwrap_or_default());
        let proof = Proof::Removed { kept_at, purge: matches!(removal, Removal::Purge) };
        let change = Change { record, proof };
        self.store.commit(&change, &self.lock, || disk::move_dir(&dir, &target))?;
        if let Removal::KeepFor(sender) = removal {
            disk::write(&target.join(REMOVED_BY), sender.as_bytes())?;
            self.purge_older_removals(sender)?;
        }
        Ok(())
    }

    fn purge_older_removals(&self, sender: &str) -> Result<()> {
        let (shelves, mut own) = (layout::removed(&self.store.workspace), Vec::new());
        for name in disk::names_in(&shelves)? {
            for (_, dir) in versions::numbered(&shelves.join(name))? {
                if std::fs::read(dir.join(REMOVED_BY)).is_ok_and(|by| by == sender.as_bytes()) {
                    own.push((layout::removed_at(&dir), dir));
                }
            }
        }
        own.sort_unstable();
        own.iter().rev().skip(KEPT_REMOVALS).try_for_each(|(_, dir)| disk::remove_dir(dir))
    }

    fn archive(&self) -> Result<()> {
        let (dir, archived) = (self.dir()?, layout::archive(&self.store.workspace).join(self.name));
        if archived.exists() {
            // Another neuron of this name was moved in by hand while the archived one was extinct.
            disk::move_dir(&archived, &self.next_removed()?)?;
        }
        self.store.reindexing(self.name, || disk::move_dir(&dir, &archived))
    }

    fn mark_taken(&self, names: &[&str]) -> Result<()> {
        let dir = layout::taken_names(&self.store.workspace);
        disk::create_dir(&dir)?;
        (names.iter().try_for_each(|name| std::fs::write(dir.join(name), "")))
            .host_context(|| format!("cannot write in `{}`", dir.display()))
    }

    fn dir(&self) -> Result<PathBuf> {
        self.store.directory(self.name).map(|found| found.path).ok_or_else(|| self.gone())
    }

    fn installed_dir(&self) -> PathBuf {
        self.store.workspace.neurons().join(self.name)
    }

    fn next_removed(&self) -> Result<PathBuf> {
        versions::next_numbered(&layout::removed(&self.store.workspace).join(self.name))
    }

    fn gone(&self) -> Error {
        Error::host(format!("the files of `{}` were moved while it was being changed", self.name))
    }
}

/// Writes a new neuron's whole directory where nobody looks for it yet.
fn assemble(staging: &Path, version: &NewVersion<'_>, life: &Life) -> Result<()> {
    disk::remove_dir(staging)?;
    disk::create_dir(staging)?;
    Journal::create(staging)?;
    disk::write(&staging.join(kv::ID_FILE), random_id()?.as_bytes())?;
    versions::write(staging, version.bundle, &version.signature, life)
}
