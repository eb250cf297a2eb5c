//! The changes of state: by use, by idleness, by verifying, and by the operator.

use jiff::{SignedDuration, Timestamp};
use neuron_core::{Actor, Error, Outcome, Result};

use crate::cache::Cached;
use crate::catalogue::{Edit, Life, Writer};
use crate::change::with_change_of_state;
use crate::lookup::Keep;
use crate::rollback::check_revision;
use crate::{Neuron, Registry, State, Status};

/// How long a neuron goes without a call before it is dormant.
pub const DORMANT_AFTER: SignedDuration = SignedDuration::from_hours(30 * 24);

const MAX_REASON_CHARS: usize = 2000;

impl Registry {
    /// Makes a newborn active after a success, and wakes a dormant neuron after any call.
    pub fn note_call(&self, neuron: &Neuron, outcome: Outcome) -> Result<()> {
        if !neuron.changes_state(outcome) {
            return Ok(());
        }
        // The call is not held up for this, since the next one will do it.
        self.change_if_free(neuron.name(), |writer| self.store_call(neuron, outcome, writer))
            .map(drop)
    }

    fn store_call(&self, neuron: &Neuron, outcome: Outcome, writer: &mut dyn Writer) -> Result<()> {
        // Meanwhile another call may have done this, or the neuron may be gone.
        if !neuron.changes_state(outcome) {
            return Ok(());
        }
        let name = neuron.name();
        let Some(mut stored) = self.load_if_there(name, writer)? else { return Ok(()) };
        if !stored.files.verified().is_ok_and(|(bundle, _)| bundle.digest() == neuron.digest()) {
            return Ok(());
        }
        let life = Life {
            proven: stored.life.proven || outcome == Outcome::Success,
            ..stored.life.clone()
        };
        let reason = match life.state {
            State::Newborn if outcome == Outcome::Success => Some("first successful call"),
            State::Dormant => Some("woken by a call"),
            _ => None,
        };
        if let Some(reason) = reason {
            let life = life.becoming(life.waking_state(), reason, self.clock.now());
            self.change_life(name, &mut stored, life, None, writer)?;
        }
        neuron.set_state(stored.life.state);
        Ok(())
    }

    /// The operator's change of state. Only a neuron that verifies can be made callable.
    pub fn set_state(&self, name: &str, state: State, reason: &str, by: &Actor) -> Result<Status> {
        self.set_state_as_seen(name, state, reason, by, None)
    }

    /// The same, but a `conflict` unless [`Status::revision`] is still `seen`.
    pub fn set_state_as_seen(
        &self,
        name: &str,
        state: State,
        reason: &str,
        by: &Actor,
        seen: Option<&str>,
    ) -> Result<Status> {
        let reason = reason.trim();
        if reason.is_empty() || reason.chars().count() > MAX_REASON_CHARS {
            return Err(Error::usage(format!(
                "a change of state needs a reason of 1 to {MAX_REASON_CHARS} characters"
            ))
            .hint("say why with `--reason`"));
        }
        self.change(name, |writer| {
            let stored = self.load_to_change(name, writer)?;
            check_revision(name, seen, &stored.revision())?;
            if state.is_callable() {
                stored.files.verified()?;
            }
            let life = &Life {
                held: state == State::Quarantined,
                signature_invalid: !stored.files.signature_ok(),
                proven: state == State::Active || (stored.life.proven && state != State::Newborn),
                ..stored.life.becoming(state, reason, self.clock.now())
            };
            let record = with_change_of_state(self.record(name, Some(by), []), &stored.life, life);
            match (stored.place.archived, state == State::Extinct) {
                (false, true) => self.take_out(name, Edit::Archive(life), record, writer),
                (true, false) => {
                    writer.commit(Edit::Restore { extinct: &stored.life, life }, record)
                }
                _ => writer.commit(Edit::Life(life), record),
            }
        })?;
        self.status(name)
    }

    /// Checks the signature again. If that alone had quarantined the neuron, and it now verifies,
    /// the neuron is callable again.
    pub fn verify(&self, name: &str) -> Result<Status> {
        self.verify_files(name).inspect(|_| self.note_reload(name))
    }

    pub(crate) fn verify_files(&self, name: &str) -> Result<Status> {
        let is_cleared =
            |life: &Life| life.state == State::Quarantined && life.signature_invalid && !life.held;
        let mut cached = self.refresh(name, Keep::Description)?;
        if cached.problem.is_none() && is_cleared(&cached.life) {
            self.change(name, |writer| {
                let mut stored = self.load_to_change(name, writer)?;
                if stored.files.problem.is_some() || !is_cleared(&stored.life) {
                    return Ok(());
                }
                let (state, now) = (stored.life.waking_state(), self.clock.now());
                let life = stored.life.becoming(state, "its signature verifies again", now);
                let life = Life { signature_invalid: false, ..life };
                self.change_life(name, &mut stored, life, None, writer)
            })?;
            cached = self.refresh(name, Keep::Description)?;
        }
        self.status_of(name, cached)
    }

    /// Makes the neuron dormant if it has been idle for long enough, and says whether to read it again.
    pub(crate) fn retire_if_idle(
        &self,
        name: &str,
        cached: &Cached,
        last_call: Option<Timestamp>,
    ) -> Result<bool> {
        if !self.is_idle(&cached.life, last_call) {
            return Ok(false);
        }
        let retired = self.change_if_free(name, |writer| {
            let mut stored = self.load_to_change(name, writer)?;
            if !self.is_idle(&stored.life, last_call) {
                return Ok(());
            }
            let reason = format!("no call for {} days", DORMANT_AFTER.as_hours() / 24);
            let life = stored.life.becoming(State::Dormant, &reason, self.clock.now());
            self.change_life(name, &mut stored, life, None, writer)
        })?;
        Ok(retired.is_some())
    }

    pub(crate) fn is_idle(&self, life: &Life, last_call: Option<Timestamp>) -> bool {
        let idle_since = last_call.map_or(life.since, |last_call| last_call.max(life.since));
        life.state.is_offered() && self.clock.now().duration_since(idle_since) >= DORMANT_AFTER
    }
}
