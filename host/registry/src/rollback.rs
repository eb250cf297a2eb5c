//! Returning to the version before, and the revisions that bind an operator's act to what they saw.

use jiff::Timestamp;
use neuron_core::{Actor, Digest, Error, ErrorClass, Result};
use serde::Serialize;
use serde_json::json;

use crate::catalogue::{Edit, Life, Stored};
use crate::install::refuse_extinct;
use crate::{Installed, Registry, State, Status};

/// What a rollback would do now.
#[derive(Clone, Debug, Serialize)]
pub struct Rollback {
    /// The version that it puts in place, in the state that it then has.
    #[serde(flatten)]
    pub installed: Installed,
    /// The neuron is quarantined, and the earlier version is not.
    pub lifts_quarantine: bool,
    /// The earlier version is quarantined, and the neuron is not.
    pub imposes_quarantine: bool,
    /// Differs whenever the rollback would do something else.
    pub revision: String,
}

impl Status {
    /// Differs after the neuron is replaced, quarantined, retired or restored.
    pub fn revision(&self) -> String {
        revision(self.digest, self.state, self.since)
    }
}

impl Stored {
    /// As [`Status::revision`].
    pub(crate) fn revision(&self) -> String {
        revision(self.files.digest(), self.life.state, self.life.since)
    }
}

impl Registry {
    /// What [`Self::rollback`] would do, or why it would fail.
    pub fn preview_rollback(&self, name: &str) -> Result<Rollback> {
        Ok(self.plan_rollback(name, &self.load(name)?)?.0)
    }

    /// Returns to the version before the current one. Doing so again goes further back.
    pub fn rollback(&self, name: &str, by: &Actor) -> Result<Installed> {
        self.rollback_as_seen(name, by, None)
    }

    /// The same, but a `conflict` unless [`Rollback::revision`] is still `seen`.
    pub fn rollback_as_seen(
        &self,
        name: &str,
        by: &Actor,
        seen: Option<&str>,
    ) -> Result<Installed> {
        self.change(name, |writer| {
            let current = self.load_to_change(name, writer)?;
            let (Rollback { installed, revision, .. }, life) =
                self.plan_rollback(name, &current)?;
            check_revision(name, seen, &revision)?;
            let record = self.record(name, Some(by), [("neuron.rolled_back", json!(installed))]);
            writer.commit(Edit::Rollback(&life), record)?;
            Ok(installed)
        })
    }

    /// With the life that the earlier version takes up.
    fn plan_rollback(&self, name: &str, current: &Stored) -> Result<(Rollback, Life)> {
        refuse_extinct(name, current)?;
        let Some(earlier) = self.catalogue.earlier(name, 1)?.pop() else {
            return Err(Error::not_found(format!("`{name}` has no earlier version")));
        };
        let (bundle, manifest) = earlier.files.verified().map_err(|error| {
            error
                .at("cannot roll back")
                .hint(format!("restore `{}`, or delete it to go further back", earlier.location))
        })?;
        let (now, reason) = (self.clock.now(), "rolled back to this version");
        let mut life = earlier.life?.unwrap_or_else(|| Life::newborn(reason, now));
        if !life.held {
            life = life.becoming(life.waking_state(), reason, now);
            life = Life { signature_invalid: false, last_call: current.life.last_call, ..life };
        }
        let (was_callable, is_callable) =
            (current.life.state.is_callable(), life.state.is_callable());
        let target = revision(Some(bundle.digest()), life.state, life.since);
        let rollback = Rollback {
            installed: self.report(manifest, bundle.digest(), life.state, Some(current))?,
            lifts_quarantine: is_callable && !was_callable,
            imposes_quarantine: was_callable && !is_callable,
            revision: format!("{} to {target}", current.revision()),
        };
        Ok((rollback, life))
    }
}

/// Refuses an act on a neuron that is no longer as the operator saw it.
pub(crate) fn check_revision(name: &str, seen: Option<&str>, revision: &str) -> Result<()> {
    if seen.is_none_or(|seen| seen == revision) {
        return Ok(());
    }
    let message = format!("`{name}` has changed since it was shown");
    Err(Error::new(ErrorClass::Conflict, message).hint("nothing was done; look at it again"))
}

/// Use and idleness move a neuron between the callable states, so those count as one.
fn revision(digest: Option<Digest>, state: State, since: Timestamp) -> String {
    let digest = digest.map(|digest| digest.to_string()).unwrap_or_default();
    if state.is_callable() { digest } else { format!("{digest} {state} {since}") }
}
