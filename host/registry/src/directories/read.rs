//! Reading a neuron's directory, which another process may be changing.

use std::path::Path;

use jiff::Timestamp;
use neuron_core::{Bundle, Error, ErrorClass, Result};
use neuron_store::AuditFilter;
use neuron_workspace::{Lock, SIGNATURE, disk};

use super::layout::{Directory, STATE_FILE};
use super::stamps::Stamps;
use super::{Directories, versions};
use crate::State;
use crate::catalogue::{Files, Life, Stored};

impl Life {
    /// Reads the state file in `dir`, if there is one.
    pub(super) fn read(dir: &Path, now: Timestamp) -> Result<Option<Self>> {
        let path = dir.join(STATE_FILE);
        disk::read(&path)?.map(|bytes| Self::decode(&bytes, path.display(), now)).transpose()
    }

    pub(super) fn write(&self, dir: &Path) -> Result<()> {
        disk::replace(&dir.join(STATE_FILE), self.encode()?.as_bytes())
    }
}

impl Directories {
    /// Reads a neuron as it is between changes.
    pub(super) fn read_settled(&self, name: &str) -> Result<Option<Stored>> {
        // A signature that verifies proves a consistent read, so the usual case needs no lock.
        // Anything odd may be another process at work, and is looked at again when it is done.
        if let Some(directory) = self.directory(name)
            && let Ok((stored, true)) = self.read_version(name, &directory, &directory.path)
            && !stored.needs_quarantine()
            && !versions::is_swapping(&directory.path)
        {
            return Ok(Some(stored));
        }
        let Some(directory) = self.directory(name) else { return Ok(None) };
        match self.lock_briefly() {
            Some(lock) => self.read_locked(name, &lock),
            None => {
                let stored = self.read_without_lock(name, &directory)?;
                Ok(Some(Stored { stamp: None, ..stored }))
            }
        }
    }

    pub(super) fn read_locked(&self, name: &str, lock: &Lock) -> Result<Option<Stored>> {
        let Some(directory) = self.directory(name) else { return Ok(None) };
        self.finish_swap(name, &directory.path, lock)?;
        let (stored, has_state_file) = self.read_version(name, &directory, &directory.path)?;
        if stored.needs_quarantine() {
            // If the keys have been replaced under a running host, the fault is not the neuron's.
            self.workspace.check_keys()?;
        } else if !has_state_file {
            stored.life.write(&directory.path)?;
        }
        Ok(Some(stored))
    }

    /// Reads a neuron while another process, which may be suspended, holds the lock.
    fn read_without_lock(&self, name: &str, directory: &Directory) -> Result<Stored> {
        for dir in versions::whole_copies(&directory.path) {
            if let Ok((stored, true)) = self.read_version(name, directory, &dir)
                && stored.files.signature_ok()
            {
                return Ok(stored);
            }
        }
        let (stored, _) = self.read_version(name, directory, &directory.path)?;
        if versions::is_swapping(&directory.path) {
            let message = format!("another process is replacing `{name}`");
            return Err(Error::new(ErrorClass::Overloaded, message).hint("try again"));
        }
        Ok(stored)
    }

    /// Reads the version in `dir`, and says whether its state came from a file.
    pub(super) fn read_version(
        &self,
        name: &str,
        directory: &Directory,
        dir: &Path,
    ) -> Result<(Stored, bool)> {
        let read_at = Timestamp::now();
        let files = self.read_files(name, dir)?;
        let stored = Life::read(dir, self.clock.now())?;
        let has_state_file = stored.is_some();
        let life = stored.map_or_else(|| self.life_without_file(name), Ok)?;
        let mut watched = vec![dir.join(STATE_FILE), self.workspace.signing_key_file()];
        match &files.bundle {
            Some(bundle) => {
                watched.push(dir.join(SIGNATURE));
                watched.extend(bundle.files().keys().map(|file| dir.join(file)));
                watched.extend(versions::directories(bundle).iter().map(|name| dir.join(name)));
            }
            None => watched.push(dir.to_owned()),
        }
        let stamp = Box::new(Stamps::take(watched, read_at));
        let (place, life) = (directory.clone().into(), life.extinct_if(directory.archived));
        Ok((Stored { place, life, files, stamp: Some(stamp) }, has_state_file))
    }

    /// Deleting a state file must not end a quarantine, so the audit log is asked.
    pub(super) fn life_without_file(&self, name: &str) -> Result<Life> {
        let (event, neuron) = (Some("neuron".to_owned()), Some(name.to_owned()));
        let filter = AuditFilter { event, neuron, ..AuditFilter::default() };
        let entries = self.workspace.audit()?.entries(&filter)?;
        let last_state = entries.iter().find_map(|entry| match entry.event.as_str() {
            "neuron.state.changed" => Some(&entry.detail["to"]),
            "neuron.installed" | "neuron.rolled_back" | "neuron.removed" => {
                Some(&entry.detail["state"])
            }
            _ => None,
        });
        Ok(match last_state.is_some_and(|state| state == State::Quarantined.as_str()) {
            true => {
                Life::held("it was quarantined, and its state file is missing", self.clock.now())
            }
            false => Life::newborn("found in the workspace", self.clock.now()),
        })
    }

    /// Reads and verifies the version in `dir`. Only a fault of the machine is an `Err`.
    pub(super) fn read_files(&self, name: &str, dir: &Path) -> Result<Files> {
        let keys = self.workspace.signing_keys()?;
        let signature = disk::read(&dir.join(SIGNATURE))?;
        Files::judge(name, &keys, signature.as_deref(), |is_signed| {
            Bundle::read_installed(dir, is_signed)
        })
    }
}
