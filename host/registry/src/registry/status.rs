//! What a listing says about each neuron.

use std::sync::Arc;

use jiff::Timestamp;
use neuron_core::{Digest, Error, ErrorClass, Manifest, Result};
use serde::Serialize;

use super::Registry;
use super::cache::{Cached, Keep};
use crate::{State, parallel};

/// A neuron in any state. Unless `signature_ok`, what comes from its manifest is not to be trusted.
#[derive(Clone, Debug, Serialize)]
pub struct Status {
    /// Its name.
    pub name: String,
    /// Its version, if the manifest can be read.
    pub version: Option<String>,
    /// Its state.
    pub state: State,
    /// Why it is in that state.
    pub reason: String,
    /// Since when.
    pub since: Timestamp,
    /// Whether its files verify.
    pub signature_ok: bool,
    /// Whether a call would reach it.
    pub callable: bool,
    /// What is wrong with its files or its journal.
    pub problem: Option<Error>,
    /// What it is for.
    pub purpose: String,
    /// Its tags.
    pub tags: Vec<String>,
    /// What identifies its files.
    pub digest: Option<Digest>,
    /// Its directory.
    pub path: String,
    /// The calls in its journal.
    pub calls: u64,
    /// Those that succeeded.
    pub successes: u64,
    /// When the latest started.
    pub last_invocation: Option<Timestamp>,
    /// The whole manifest.
    #[serde(skip)]
    pub manifest: Option<Arc<Manifest>>,
}

impl Registry {
    /// One neuron's status. Its files are verified again if they have changed.
    pub fn status(&self, name: &str) -> Result<Status> {
        self.status_of(name, self.describe(name)?)
    }

    /// As [`Self::status`], reading and verifying the files whether or not they look changed.
    pub fn reload(&self, name: &str) -> Result<Status> {
        self.status_of(name, self.refresh(name, Keep::Description)?)
    }

    /// The status of every neuron, by name. One that cannot be read is listed with its problem.
    pub fn load_all(&self) -> Result<Vec<Status>> {
        self.for_all(Self::status)
    }

    /// The names of the neurons that agents are offered. Unlike a status, it counts no calls.
    pub fn awake(&self) -> Result<Vec<String>> {
        self.workspace.signing_keys()?;
        let is_awake = |name: &str| -> Result<bool> {
            let mut cached = self.describe(name)?;
            if self.is_idle(&cached.life, cached.life.last_call)
                && let Ok(last_call) = self.last_call(name, &cached.place.dir)
                && self.retire_if_idle(name, &cached, last_call.max(cached.life.last_call))?
            {
                cached = self.refresh(name, Keep::Description)?;
            }
            Ok(cached.life.state.is_offered())
        };
        let awake = |name: &String| is_awake(name).unwrap_or(false).then(|| name.clone());
        Ok(parallel::map(&self.names()?, awake).into_iter().flatten().collect())
    }

    /// [`Self::verify`] for every neuron.
    pub fn verify_all(&self) -> Result<Vec<Status>> {
        self.for_all(Self::verify)
    }

    fn for_all(&self, status: fn(&Self, &str) -> Result<Status>) -> Result<Vec<Status>> {
        // A bad key is the workspace's problem, not each neuron's.
        self.workspace.signing_keys()?;
        let names = self.names()?;
        let statuses = parallel::map(&names, |name| match status(self, name) {
            Ok(status) => Some(status),
            Err(error) if error.class == ErrorClass::NotFound => None,
            Err(error) => Some(self.unreadable(name, error)),
        });
        self.save_totals(&names);
        Ok(statuses.into_iter().flatten().collect())
    }

    pub(super) fn status_of(&self, name: &str, mut cached: Arc<Cached>) -> Result<Status> {
        let counted = self.totals(name, &cached.place.dir);
        let totals = counted.as_ref().copied().unwrap_or_default();
        let last_invocation = totals.last_invocation.max(cached.life.last_call);
        if counted.is_ok() && self.retire_if_idle(name, &cached, last_invocation)? {
            cached = self.refresh(name, Keep::Description)?;
        }
        let (life, manifest) = (&cached.life, cached.manifest.as_ref());
        Ok(Status {
            name: name.to_owned(),
            version: manifest.map(|manifest| manifest.version.to_string()),
            state: life.state,
            reason: life.reason.clone(),
            since: life.since,
            signature_ok: cached.signature_ok,
            callable: life.state.is_callable() && cached.problem.is_none(),
            problem: cached.problem.clone().or(counted.err()),
            purpose: manifest.map(|manifest| manifest.purpose.clone()).unwrap_or_default(),
            tags: manifest.map(|manifest| manifest.tags.clone()).unwrap_or_default(),
            digest: cached.digest,
            path: cached.place.dir.display().to_string(),
            calls: totals.calls,
            successes: totals.successes,
            last_invocation,
            manifest: manifest.cloned(),
        })
    }

    /// It is shown as quarantined, but nothing is stored: the fault may pass.
    fn unreadable(&self, name: &str, error: Error) -> Status {
        Status {
            name: name.to_owned(),
            version: None,
            state: State::Quarantined,
            reason: "it cannot be read".to_owned(),
            since: self.clock.now(),
            signature_ok: false,
            callable: false,
            problem: Some(error),
            purpose: String::new(),
            tags: Vec::new(),
            digest: None,
            path: self.find(name).map(|place| place.dir.display().to_string()).unwrap_or_default(),
            calls: 0,
            successes: 0,
            last_invocation: None,
            manifest: None,
        }
    }
}
