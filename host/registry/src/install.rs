//! Putting a version in place: a first install or an upgrade.

use neuron_core::{
    Actor, BUILT_INS, Bundle, Capability, Digest, Error, ErrorClass, Manifest, Result, Role,
    check_name,
};
use serde::Serialize;
use serde_json::json;

use crate::catalogue::{Edit, Fate, Life, NewVersion, Stored};
use crate::state::Unasked;
use crate::{Registry, State, directories};

/// How an install came about.
#[derive(Clone, Copy, Debug, Default)]
pub struct InstallOptions {
    /// Fail with `conflict` if [`Registry::name_is_taken`].
    pub only_new: bool,
    /// Nobody was asked, so the version counts toward the actor's [`Registry::unasked_bytes`].
    pub unasked: bool,
    /// Fail with `conflict` unless this is the version in place: one with this digest, or none.
    pub replaces: Option<Option<Digest>>,
}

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
    pub fn install(&self, bundle: &Bundle, by: &Actor) -> Result<Installed> {
        self.install_with(bundle, by, InstallOptions::default())
    }

    /// As [`Self::install`], with options.
    pub fn install_with(
        &self,
        bundle: &Bundle,
        by: &Actor,
        options: InstallOptions,
    ) -> Result<Installed> {
        let manifest = bundle.manifest()?;
        let name = &*manifest.name;
        // Ask the index before the change begins. `was_used` is asked again within it, to see what
        // other hosts have installed meanwhile.
        let was_taken = options.only_new && self.name_is_taken(name)?;
        self.change(name, |writer| {
            if was_taken || (options.only_new && self.catalogue.was_used(name)?) {
                let message = format!("the name `{name}` has been used");
                return Err(Error::new(ErrorClass::Conflict, message).hint("choose another name"));
            }
            let current = self.load_if_there(name, writer)?;
            let (life, replaced) = self.plan(&manifest, bundle, current.as_ref())?;
            let unasked = || Unasked { sender: by.name.clone(), bytes: disk_bytes(bundle) };
            let is_own =
                current.as_ref().is_none_or(|it| it.life.creator.as_ref() == Some(&by.name));
            let creator = (is_own && by.role != Role::Operator).then(|| by.name.clone());
            let life = Life { unasked: options.unasked.then(unasked), creator, ..life };

            let report = self.report(&manifest, bundle.digest(), life.state, current.as_ref())?;
            let previous = report.previous.as_ref().map(|previous| previous.digest);
            if options.replaces.is_some_and(|expected| expected != previous) {
                let message = format!("another version of `{name}` was installed meanwhile");
                return Err(Error::new(ErrorClass::Conflict, message).hint("submit it again"));
            }
            let signature = bundle.sign(&self.catalogue.signing_keys()?.newest());
            let callees = manifest.may_call.iter().map(String::as_str);
            let callees = callees.filter(|callee| check_name(callee).is_ok()).collect();
            let version =
                NewVersion { bundle, manifest: &manifest, signature, life, callees, replaced };
            let record = self.record(name, Some(by), [("neuron.installed", json!(report))]);
            writer.commit(Edit::Install(&version), record)?;
            Ok(report)
        })
    }

    /// The [size](crate::disk_bytes) of all the versions, current or kept, that this sender
    /// installed unasked. Removing a neuron frees its share.
    pub fn unasked_bytes(&self, sender: &str) -> Result<u64> {
        self.with_index(|index| index.unasked_bytes(sender))
    }

    /// What [`Self::install`] would change.
    pub fn preview(&self, bundle: &Bundle) -> Result<Installed> {
        let manifest = bundle.manifest()?;
        let current = self.find(&manifest.name)?.map(|_| self.load(&manifest.name)).transpose()?;
        let (life, _) = self.plan(&manifest, bundle, current.as_ref())?;
        self.report(&manifest, bundle.digest(), life.state, current.as_ref())
    }

    /// The versions that a neuron can be rolled back to, the latest first.
    pub fn versions(&self, name: &str) -> Result<Vec<Version>> {
        self.locate(name)?;
        let earlier = self.catalogue.earlier(name, usize::MAX)?;
        Ok(earlier.iter().filter_map(|it| it.files.verified().ok().map(version_of)).collect())
    }

    /// Whether a neuron ever had this name, or any `may_call` ever listed it. Under such a name, a
    /// new neuron could inherit callers.
    pub fn name_is_taken(&self, name: &str) -> Result<bool> {
        check_name(name)?;
        // Neurons that were moved in by hand are not noted as used, so the index is asked too.
        Ok(self.catalogue.was_used(name)? || self.with_index(|index| index.is_callee(name))?)
    }

    /// The state that a version starts in, and what becomes of the one that it replaces.
    fn plan(
        &self,
        manifest: &Manifest,
        bundle: &Bundle,
        current: Option<&Stored>,
    ) -> Result<(Life, Option<Fate>)> {
        let born = Life::newborn("installed", self.clock.now());
        let Some(current) = current else {
            return Ok((born, None));
        };
        refuse_extinct(&manifest.name, current)?;
        let born = Life { last_call: current.life.last_call, ..born };
        let is_identical = current.files.digest() == Some(bundle.digest());
        // Installing the same files again keeps the state. Above all, it must not end the
        // operator's quarantine.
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
        Ok((life, Some(fate)))
    }

    pub(crate) fn report(
        &self,
        manifest: &Manifest,
        digest: Digest,
        state: State,
        current: Option<&Stored>,
    ) -> Result<Installed> {
        let previous = current.and_then(|current| current.files.verified().ok());
        let before = previous.map(|(_, manifest)| manifest);
        let mut missing_callees = Vec::new();
        for callee in &manifest.may_call {
            let is_provided = **callee == *manifest.name || BUILT_INS.contains(&callee.as_str());
            if !is_provided && !self.is_installed(callee)? {
                missing_callees.push(callee.clone());
            }
        }
        Ok(Installed {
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
            missing_callees,
        })
    }
}

/// About how much of the disk a version takes once it is installed, with its empty databases.
pub fn disk_bytes(bundle: &Bundle) -> u64 {
    const BLOCK: u64 = 4096;
    const HOSTS_OWN_FILES: u64 = 128 << 10;
    let files = bundle.files().values().map(Vec::as_slice).chain(bundle.readme());
    let blocks: u64 = files.map(|bytes| (bytes.len() as u64).div_ceil(BLOCK).max(1)).sum();
    HOSTS_OWN_FILES + (blocks + directories::directories_of(bundle).len() as u64) * BLOCK
}

pub(crate) fn refuse_extinct(name: &str, current: &Stored) -> Result<()> {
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
