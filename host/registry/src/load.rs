//! Reading a neuron from disk and judging its signature.

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use neuron_core::{Bundle, Digest, Error, ErrorClass, Manifest, Result};
use neuron_store::AuditFilter;
use neuron_workspace::{Lock, SIGNATURE, disk};
use serde_json::json;

use crate::layout::Place;
use crate::stamps::Stamps;
use crate::state::{Life, STATE_FILE};
use crate::{Registry, State, versions};

/// The files of one version, as far as they could be read.
pub(crate) struct Files {
    pub(crate) bundle: Option<Bundle>,
    pub(crate) manifest: Option<Arc<Manifest>>,
    /// Why they must not run. Its class is `signature` unless they verify.
    pub(crate) problem: Option<Error>,
}

impl Files {
    pub(crate) fn digest(&self) -> Option<Digest> {
        self.bundle.as_ref().map(Bundle::digest)
    }

    pub(crate) fn signature_ok(&self) -> bool {
        self.problem.as_ref().is_none_or(|problem| problem.class != ErrorClass::Signature)
    }

    /// The bundle and manifest, if they are fit to run.
    pub(crate) fn verified(&self) -> Result<(&Bundle, &Arc<Manifest>)> {
        match (&self.problem, &self.bundle, &self.manifest) {
            (None, Some(bundle), Some(manifest)) => Ok((bundle, manifest)),
            (problem, ..) => Err(problem.clone().expect("files that were not read have a problem")),
        }
    }
}

/// A neuron as found on disk.
pub(crate) struct Loaded {
    pub(crate) place: Place,
    pub(crate) life: Life,
    pub(crate) files: Files,
    pub(crate) stamps: Stamps,
}

impl Registry {
    /// Reads a neuron, and quarantines it if its signature is bad.
    pub(crate) fn load(&self, name: &str) -> Result<Loaded> {
        // A signature that verifies proves a consistent read, so the usual case needs no lock.
        // Anything odd may be another process at work, and is looked at again when it is done.
        if let Some(place) = self.find(name)
            && let Ok((loaded, true)) = self.read(name, &place, &place.dir)
            && (loaded.files.signature_ok() || loaded.life.signature_invalid)
            && !versions::is_swapping(&loaded.place.dir)
        {
            return Ok(loaded);
        }
        let place = self.locate(name)?;
        match self.lock_briefly() {
            Some(lock) => self.load_locked(name, &lock),
            None => self.load_without_lock(name, &place),
        }
    }

    pub(crate) fn load_locked(&self, name: &str, lock: &Lock) -> Result<Loaded> {
        let place = self.locate(name)?;
        self.finish_swap(name, &place.dir, lock)?;
        let (mut loaded, has_state_file) = self.read(name, &place, &place.dir)?;
        if !loaded.files.signature_ok() && !loaded.life.signature_invalid {
            self.quarantine(name, &mut loaded, lock)?;
        } else if !has_state_file {
            loaded.life.write(&loaded.place.dir)?;
        }
        Ok(loaded)
    }

    /// Reads a neuron while another process, which may be suspended, holds the lock. Nothing is
    /// stored, and the result is not to be cached.
    fn load_without_lock(&self, name: &str, place: &Place) -> Result<Loaded> {
        for dir in versions::whole_copies(&place.dir) {
            if let Ok((loaded, true)) = self.read(name, place, &dir)
                && loaded.files.signature_ok()
            {
                return Ok(Loaded { stamps: Stamps::default(), ..loaded });
            }
        }
        let (mut loaded, _) = self.read(name, place, &place.dir)?;
        if versions::is_swapping(&place.dir) {
            let message = format!("another process is replacing `{name}`");
            return Err(Error::new(ErrorClass::Overloaded, message).hint("try again"));
        }
        if !loaded.files.signature_ok() && loaded.life.state.is_callable() {
            let reason = "its signature is not valid";
            loaded.life = loaded.life.becoming(State::Quarantined, reason, self.clock.now());
        }
        Ok(Loaded { stamps: Stamps::default(), ..loaded })
    }

    /// Reads the version in `dir`, and says whether its state came from a file.
    pub(crate) fn read(&self, name: &str, place: &Place, dir: &Path) -> Result<(Loaded, bool)> {
        let read_at = Timestamp::now();
        let files = self.read_files(name, dir)?;
        let stored = Life::read(dir, self.clock.now())?;
        let has_state_file = stored.is_some();
        let mut life = stored.map_or_else(|| self.life_without_file(name), Ok)?;
        if place.archived {
            life.state = State::Extinct;
        }
        let mut watched = vec![dir.join(STATE_FILE), self.workspace.signing_key_file()];
        match &files.bundle {
            Some(bundle) => {
                watched.push(dir.join(SIGNATURE));
                watched.extend(bundle.files().keys().map(|file| dir.join(file)));
                watched.extend(versions::directories(bundle).iter().map(|name| dir.join(name)));
            }
            None => watched.push(dir.to_owned()),
        }
        let stamps = Stamps::take(watched, read_at);
        Ok((Loaded { place: place.clone(), life, files, stamps }, has_state_file))
    }

    /// Deleting a state file must not end a quarantine, so the audit log is asked.
    fn life_without_file(&self, name: &str) -> Result<Life> {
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
    pub(crate) fn read_files(&self, name: &str, dir: &Path) -> Result<Files> {
        let keys = self.workspace.signing_keys()?;
        let invalid = |why: &str| {
            Error::new(
                ErrorClass::Signature,
                format!("the signature of `{name}` is not valid: {why}"),
            )
            .hint(format!("install it again, or restore its files and run `neuron verify {name}`"))
        };
        let signature = disk::read(&dir.join(SIGNATURE))?;
        let mut verifies = false;
        let is_signed =
            |bundle: &Bundle| signature.as_ref().is_some_and(|tag| keys.verify(bundle, tag));
        let read = Bundle::read_installed(dir, |bundle| {
            verifies = is_signed(bundle);
            verifies
        });
        let bundle = match read {
            Ok(bundle) => bundle,
            Err(error) if error.class == ErrorClass::Host => return Err(error),
            Err(error) => {
                return Ok(Files {
                    bundle: None,
                    manifest: None,
                    problem: Some(invalid(&error.message)),
                });
            }
        };
        let manifest = bundle.manifest();
        let problem = match (&signature, &manifest) {
            (None, _) => Some(invalid(&format!("there is no {SIGNATURE}"))),
            _ if !verifies && !is_signed(&bundle) => {
                Some(invalid("its files were changed, or were signed with another key"))
            }
            (_, Ok(manifest)) if *manifest.name != *name => {
                Some(invalid(&format!("it was signed under the name `{}`", manifest.name)))
            }
            (_, manifest) => manifest.as_ref().err().cloned(),
        };
        Ok(Files { bundle: Some(bundle), manifest: manifest.ok().map(Arc::new), problem })
    }

    fn quarantine(&self, name: &str, loaded: &mut Loaded, lock: &Lock) -> Result<()> {
        // If the keys have been replaced under a running host, the fault is not the neuron's.
        self.workspace.check_keys()?;
        let problem = loaded.files.problem.as_ref();
        let reason = problem.map(|problem| problem.message.clone()).unwrap_or_default();
        tracing::warn!(neuron = name, reason, "bad signature");
        let mut life = Life { signature_invalid: true, ..loaded.life.clone() };
        if life.state.is_callable() {
            life = life.becoming(State::Quarantined, &reason, self.clock.now());
        }
        let detail = json!({ "reason": reason, "digest": loaded.files.digest() });
        let events = vec![("neuron.signature.invalid".to_owned(), detail)];
        self.store_life(name, loaded, life, (None, events), lock)
    }
}
