//! Reading a neuron from disk and judging its signature.

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use neuron_core::{Bundle, Error, ErrorClass, Manifest, Result};
use serde_json::json;

use super::Registry;
use super::layout::Place;
use crate::stamp::Stamps;
use crate::state::{Life, STATE_FILE};
use crate::versions::{self, SIGNATURE};
use crate::workspace::Lock;
use crate::{State, disk};

/// The files of one version, as far as they could be read.
pub(super) struct Files {
    pub(super) bundle: Option<Bundle>,
    pub(super) manifest: Option<Arc<Manifest>>,
    /// Why they must not run. Its class is `signature` unless they verify.
    pub(super) problem: Option<Error>,
}

impl Files {
    pub(super) fn signature_ok(&self) -> bool {
        self.problem.as_ref().is_none_or(|problem| problem.class != ErrorClass::Signature)
    }

    /// The bundle and manifest, if they are fit to run.
    pub(super) fn verified(&self) -> Result<(&Bundle, &Arc<Manifest>)> {
        match (&self.problem, &self.bundle, &self.manifest) {
            (None, Some(bundle), Some(manifest)) => Ok((bundle, manifest)),
            (problem, ..) => Err(problem.clone().expect("files that were not read have a problem")),
        }
    }
}

/// A neuron as found on disk.
pub(super) struct Loaded {
    pub(super) place: Place,
    pub(super) life: Life,
    pub(super) files: Files,
    pub(super) stamps: Stamps,
}

impl Registry {
    /// Reads a neuron, and quarantines it if its signature is bad.
    pub(super) fn load(&self, name: &str) -> Result<Loaded> {
        // A signature that verifies proves a consistent read, so the usual case needs no lock.
        // Anything odd may be another process at work, and is looked at again when it is done.
        if let Some(place) = self.find(name)
            && let Ok((loaded, true)) = self.read(name, place)
            && (loaded.files.signature_ok() || loaded.life.signature_invalid)
            && !versions::is_swapping(&loaded.place.dir)
        {
            return Ok(loaded);
        }
        self.locate(name)?;
        self.load_locked(name, &self.workspace.lock()?)
    }

    pub(super) fn load_locked(&self, name: &str, lock: &Lock) -> Result<Loaded> {
        let place = self.locate(name)?;
        if versions::is_swapping(&place.dir) {
            versions::finish_swap(&place.dir, lock)?;
            self.announce(
                "neuron.recovered",
                Some(name),
                None,
                json!({ "from": "an interrupted change of version" }),
            )?;
        }
        let (mut loaded, has_state_file) = self.read(name, place)?;
        if !loaded.files.signature_ok() && !loaded.life.signature_invalid {
            self.quarantine(name, &mut loaded, lock)?;
        } else if !has_state_file {
            loaded.life.write(&loaded.place.dir)?;
        }
        Ok(loaded)
    }

    /// Also says whether the state came from a file.
    fn read(&self, name: &str, place: Place) -> Result<(Loaded, bool)> {
        let (read_at, now) = (Timestamp::now(), self.clock.now());
        let files = self.read_files(name, &place.dir)?;
        let stored = Life::read(&place.dir, now)?;
        let has_state_file = stored.is_some();
        let mut life = stored.unwrap_or_else(|| Life::newborn("found in the workspace", now));
        if place.archived {
            life.state = State::Extinct;
        }
        let mut watched = vec![
            place.dir.join(STATE_FILE),
            place.dir.join(SIGNATURE),
            self.workspace.signing_key_file(),
        ];
        match &files.bundle {
            Some(bundle) => {
                watched.extend(bundle.files().keys().map(|file| place.dir.join(file)));
                watched.extend(versions::directories(bundle).iter().map(|dir| place.dir.join(dir)));
            }
            None => watched.push(place.dir.clone()),
        }
        let stamps = Stamps::take(watched, read_at);
        Ok((Loaded { place, life, files, stamps }, has_state_file))
    }

    /// Reads and verifies the version in `dir`. Only a fault of the machine is an `Err`.
    pub(super) fn read_files(&self, name: &str, dir: &Path) -> Result<Files> {
        let keys = self.workspace.signing_keys()?;
        let invalid = |why: &str| {
            Error::new(
                ErrorClass::Signature,
                format!("the signature of `{name}` is not valid: {why}"),
            )
            .hint(format!("install it again, or restore its files and run `neuron verify {name}`"))
        };
        let bundle = match Bundle::read(dir) {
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
        let problem = match (disk::read(&dir.join(SIGNATURE))?, &manifest) {
            (None, _) => Some(invalid(&format!("there is no {SIGNATURE}"))),
            (Some(signature), _) if !keys.verify(&bundle, &signature) => {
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
        let reason = loaded
            .files
            .problem
            .as_ref()
            .map(|problem| problem.message.clone())
            .unwrap_or_default();
        tracing::warn!(neuron = name, reason, "bad signature");
        let digest = loaded.files.bundle.as_ref().map(Bundle::digest);
        let mut life = loaded.life.clone();
        if life.state.is_callable() {
            life = life.becoming(State::Quarantined, &reason, self.clock.now());
        }
        life.signature_invalid = true;
        // Audited first: once the state file says so, nobody would report it again.
        self.announce(
            "neuron.signature.invalid",
            Some(name),
            None,
            json!({ "reason": reason, "digest": digest }),
        )?;
        self.change_life(name, loaded, life, None, lock)
    }
}
