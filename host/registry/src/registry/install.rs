//! Putting a version in place: a first install, an upgrade or a rollback.

use std::path::Path;

use neuron_core::{
    BUILT_INS, Bundle, Capability, Context, Digest, Error, ErrorClass, Manifest, Result, check_name,
};
use neuron_store::journal::Journal;
use neuron_store::kv;
use serde::Serialize;
use serde_json::json;

use super::Registry;
use super::load::Loaded;
use crate::state::Life;
use crate::versions::{self, Fate};
use crate::workspace::Lock;
use crate::{State, disk, parallel};

/// Where a new neuron is assembled. No neuron's name starts with a dot.
const STAGING: &str = ".staging";

/// One version of a neuron.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Version {
    /// As its manifest gives it.
    pub version: String,
    /// What identifies its files.
    pub digest: Digest,
}

/// What an install or a rollback changes.
#[derive(Clone, Debug, Serialize)]
pub struct Installed {
    /// The neuron's name.
    pub name: String,
    /// The version now in place.
    pub version: String,
    /// What identifies its files.
    pub digest: Digest,
    /// Its state.
    pub state: State,
    /// The version that it replaces, if that one verified.
    pub previous: Option<Version>,
    /// The capabilities that the previous version did not have.
    pub added_capabilities: Vec<Capability>,
    /// The entries of `may_call` that it did not have.
    pub added_callees: Vec<String>,
    /// The entries of `may_call` that are neither installed nor built in.
    pub missing_callees: Vec<String>,
}

impl Registry {
    /// Signs a bundle that has passed its birth tests and puts it in place, whole or not at all.
    /// An upgrade keeps the journal and kv, and the old version for rollback.
    pub fn install(&self, bundle: &Bundle, by: &str) -> Result<Installed> {
        let manifest = bundle.manifest()?;
        self.place(bundle, &manifest, by, &self.workspace.lock()?)
    }

    /// As [`Self::install`], but a `conflict` if [`Self::name_is_taken`].
    pub fn install_new(&self, bundle: &Bundle, by: &str) -> Result<Installed> {
        let manifest = bundle.manifest()?;
        let listed = self.is_listed(&manifest.name)?;
        let lock = self.workspace.lock()?;
        if listed || self.was_used(&manifest.name) {
            return Err(Error::new(
                ErrorClass::Conflict,
                format!("the name `{}` has been used", manifest.name),
            )
            .hint("choose another name"));
        }
        self.place(bundle, &manifest, by, &lock)
    }

    /// What [`Self::install`] would change.
    pub fn preview(&self, bundle: &Bundle) -> Result<Installed> {
        let manifest = bundle.manifest()?;
        let current = self.find(&manifest.name).map(|_| self.load(&manifest.name)).transpose()?;
        let (life, _) = self.plan(&manifest, bundle.digest(), current.as_ref())?;
        Ok(self.report(&manifest, bundle.digest(), life.state, current.as_ref()))
    }

    /// Returns to the version before the current one. Doing so again goes further back.
    pub fn rollback(&self, name: &str, by: &str) -> Result<Installed> {
        let lock = self.workspace.lock()?;
        let current = self.load_locked(name, &lock)?;
        refuse_extinct(name, &current)?;
        let Some(earlier) = versions::earlier(&current.place.dir)?.into_iter().next() else {
            return Err(Error::not_found(format!("`{name}` has no earlier version")));
        };
        let files = self.read_files(name, &earlier)?;
        let (bundle, manifest) = files.verified().map_err(|error| {
            error
                .at("cannot roll back")
                .hint(format!("restore `{}`, or delete it to go further back", earlier.display()))
        })?;
        let (now, reason) = (self.clock.now(), "rolled back to this version");
        let life = Life::read(&earlier, now)?.unwrap_or_else(|| Life::newborn(reason, now));
        if !life.held {
            let life = life.becoming(life.waking_state(), reason, now);
            Life { signature_invalid: false, last_call: current.life.last_call, ..life }
                .write(&earlier)?;
        }
        versions::swap(&current.place.dir, &earlier, Fate::Withdrawn, &lock)?;
        let state = if life.held { State::Quarantined } else { life.waking_state() };
        let report = self.report(manifest, bundle.digest(), state, Some(&current));
        self.announce("neuron.rolled_back", Some(name), Some(by), json!(report))?;
        Ok(report)
    }

    /// The versions that a neuron can be rolled back to, the latest first.
    pub fn versions(&self, name: &str) -> Result<Vec<Version>> {
        let mut found = Vec::new();
        for dir in versions::earlier(&self.locate(name)?.dir)? {
            found.extend(self.read_files(name, &dir)?.verified().ok().map(version_of));
        }
        Ok(found)
    }

    /// Whether a neuron ever had this name, or any `may_call` ever listed it. Under such a name, a
    /// new neuron could inherit callers.
    pub fn name_is_taken(&self, name: &str) -> Result<bool> {
        check_name(name)?;
        Ok(self.was_used(name) || self.is_listed(name)?)
    }

    fn was_used(&self, name: &str) -> bool {
        self.find(name).is_some() || self.workspace.taken_names().join(name).exists()
    }

    /// Neurons that were moved in by hand have left no mark, so their manifests are asked.
    fn is_listed(&self, name: &str) -> Result<bool> {
        let lists_it = parallel::map(&self.names()?, |other| {
            let manifest = self.describe(other).ok().and_then(|cached| cached.manifest.clone());
            manifest.is_some_and(|manifest| manifest.may_call.iter().any(|callee| callee == name))
        });
        Ok(lists_it.contains(&true))
    }

    pub(super) fn mark_taken<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let dir = self.workspace.taken_names();
        disk::create_dir(&dir)?;
        for name in names.into_iter().filter(|name| check_name(name).is_ok()) {
            std::fs::write(dir.join(name), "")
                .host_context(|| format!("cannot write in `{}`", dir.display()))?;
        }
        Ok(())
    }

    fn place(
        &self,
        bundle: &Bundle,
        manifest: &Manifest,
        by: &str,
        lock: &Lock,
    ) -> Result<Installed> {
        let name = &*manifest.name;
        let current = self.find(name).map(|_| self.load_locked(name, lock)).transpose()?;
        let (life, fate) = self.plan(manifest, bundle.digest(), current.as_ref())?;
        let signature = bundle.sign(&self.workspace.signing_key()?);
        self.mark_taken(manifest.may_call.iter().map(String::as_str))?;
        match &current {
            Some(current) => {
                versions::upgrade(&current.place.dir, bundle, &signature, &life, fate, lock)?
            }
            None => {
                let staging = self.workspace.neurons().join(STAGING);
                let placed = create(
                    &staging,
                    &self.workspace.neurons().join(name),
                    bundle,
                    &signature,
                    &life,
                );
                placed.inspect_err(|_| drop(disk::remove_dir(&staging)))?;
            }
        }
        let report = self.report(manifest, bundle.digest(), life.state, current.as_ref());
        self.announce("neuron.installed", Some(name), Some(by), json!(report))?;
        self.mark_taken([name])?;
        Ok(report)
    }

    /// The state that a version starts in, and what becomes of the one that it replaces.
    fn plan(
        &self,
        manifest: &Manifest,
        digest: Digest,
        current: Option<&Loaded>,
    ) -> Result<(Life, Fate)> {
        let born = Life::newborn("installed", self.clock.now());
        let Some(current) = current else {
            return Ok((born, Fate::Identical));
        };
        refuse_extinct(&manifest.name, current)?;
        let born = Life { last_call: current.life.last_call, ..born };
        let is_identical = current.files.bundle.as_ref().map(Bundle::digest) == Some(digest);
        // Installing the same files again changes no state: least of all the operator's quarantine.
        let keeps_state = is_identical && (current.life.held || current.life.state.is_offered());
        let life = if keeps_state {
            Life { signature_invalid: false, ..current.life.clone() }
        } else {
            born
        };
        let fate = match (is_identical, current.files.signature_ok()) {
            (true, _) => Fate::Identical,
            (false, true) => Fate::Earlier,
            (false, false) => Fate::Withdrawn,
        };
        Ok((life, fate))
    }

    fn report(
        &self,
        manifest: &Manifest,
        digest: Digest,
        state: State,
        current: Option<&Loaded>,
    ) -> Installed {
        let previous = current.and_then(|current| current.files.verified().ok());
        let before = previous.map(|(_, manifest)| manifest);
        let is_missing = |callee: &&String| {
            ***callee != *manifest.name
                && !BUILT_INS.contains(&callee.as_str())
                && self.find(callee).is_none_or(|place| place.archived)
        };
        Installed {
            name: manifest.name.to_string(),
            version: manifest.version.to_string(),
            digest,
            state,
            previous: previous.map(version_of),
            added_capabilities: added(
                &manifest.capabilities,
                before.map_or(&[], |before| &before.capabilities),
            ),
            added_callees: added(&manifest.may_call, before.map_or(&[], |before| &before.may_call)),
            missing_callees: manifest.may_call.iter().filter(is_missing).cloned().collect(),
        }
    }
}

fn create(staging: &Path, dir: &Path, bundle: &Bundle, signature: &str, life: &Life) -> Result<()> {
    disk::remove_dir(staging)?;
    disk::create_dir(staging)?;
    Journal::create(staging)?;
    let mut kv_id = [0; 16];
    getrandom::fill(&mut kv_id).map_err(|cause| Error::host(format!("no randomness: {cause}")))?;
    disk::write(&staging.join(kv::ID_FILE), hex::encode(kv_id).as_bytes())?;
    versions::write(staging, bundle, signature, life)?;
    disk::move_dir(staging, dir)
}

fn refuse_extinct(name: &str, current: &Loaded) -> Result<()> {
    if current.life.state != State::Extinct {
        return Ok(());
    }
    Err(Error::new(ErrorClass::State, format!("`{name}` is extinct")).hint(format!(
        "restore it with `neuron state {name} active --reason R`, or free the name with `neuron remove {name}`"
    )))
}

fn version_of((bundle, manifest): (&Bundle, &std::sync::Arc<Manifest>)) -> Version {
    Version { version: manifest.version.to_string(), digest: bundle.digest() }
}

fn added<T: Clone + PartialEq>(now: &[T], before: &[T]) -> Vec<T> {
    now.iter().filter(|item| !before.contains(item)).cloned().collect()
}
