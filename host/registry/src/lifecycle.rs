//! The changes of state: by use, by idleness, by verifying, and by the operator.

use jiff::{SignedDuration, Timestamp};
use neuron_core::{Actor, Error, Outcome, Result};
use neuron_workspace::{Lock, disk};
use serde_json::{Value, json};

use crate::cache::Cached;
use crate::change::{Change, Proof};
use crate::load::Loaded;
use crate::lookup::Keep;
use crate::rollback::check_revision;
use crate::state::Life;
use crate::{Neuron, Registry, State, Status};

/// How long a neuron goes without a call before it is dormant.
pub const DORMANT_AFTER: SignedDuration = SignedDuration::from_hours(30 * 24);

const MAX_REASON_CHARS: usize = 2000;

impl Registry {
    /// Makes a newborn active after a success, and wakes a dormant neuron after any call.
    pub fn note_call(&self, neuron: &Neuron, outcome: Outcome) -> Result<()> {
        let name = neuron.name();
        if !neuron.changes_state(outcome) {
            return Ok(());
        }
        // The call is not held up for this, since the next one will do it.
        let Some(lock) = self.lock_briefly() else { return Ok(()) };
        // Meanwhile another call may have done this, or the neuron may be gone.
        if !neuron.changes_state(outcome) || self.find(name).is_none() {
            return Ok(());
        }
        let mut loaded = self.load_locked(name, &lock)?;
        if !loaded.files.verified().is_ok_and(|(bundle, _)| bundle.digest() == neuron.digest()) {
            return Ok(());
        }
        let life = Life {
            proven: loaded.life.proven || outcome == Outcome::Success,
            ..loaded.life.clone()
        };
        let reason = match life.state {
            State::Newborn if outcome == Outcome::Success => Some("first successful call"),
            State::Dormant => Some("woken by a call"),
            _ => None,
        };
        if let Some(reason) = reason {
            let life = life.becoming(life.waking_state(), reason, self.clock.now());
            self.change_life(name, &mut loaded, life, None, &lock)?;
        }
        neuron.set_state(loaded.life.state);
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
        let lock = self.lock()?;
        let mut loaded = self.load_locked(name, &lock)?;
        check_revision(name, seen, &loaded.revision())?;
        if state.is_callable() {
            loaded.files.verified()?;
        }
        let life = Life {
            held: state == State::Quarantined,
            signature_invalid: !loaded.files.signature_ok(),
            proven: state == State::Active || (loaded.life.proven && state != State::Newborn),
            ..loaded.life.becoming(state, reason, self.clock.now())
        };
        // In this order, a crash between the move and the state file leaves the neuron extinct.
        if loaded.place.archived && state != State::Extinct {
            loaded.life.write(&loaded.place.dir)?;
            let restored = self.workspace.neurons().join(name);
            self.reindexing(name, || disk::move_dir(&loaded.place.dir, &restored))?;
            loaded.place = self.locate(name)?;
        }
        self.change_life(name, &mut loaded, life, Some(by), &lock)?;
        if !loaded.place.archived && state == State::Extinct {
            self.archive(name, &loaded.place.dir, &lock)?;
        }
        drop(lock);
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
            let lock = self.lock()?;
            let mut loaded = self.load_locked(name, &lock)?;
            if loaded.files.problem.is_none() && is_cleared(&loaded.life) {
                let life = loaded.life.becoming(
                    loaded.life.waking_state(),
                    "its signature verifies again",
                    self.clock.now(),
                );
                self.change_life(
                    name,
                    &mut loaded,
                    Life { signature_invalid: false, ..life },
                    None,
                    &lock,
                )?;
            }
            drop(lock);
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
        let Some(lock) = self.lock_briefly() else { return Ok(false) };
        let mut loaded = self.load_locked(name, &lock)?;
        if self.is_idle(&loaded.life, last_call) {
            let reason = format!("no call for {} days", DORMANT_AFTER.as_hours() / 24);
            let life = loaded.life.becoming(State::Dormant, &reason, self.clock.now());
            self.change_life(name, &mut loaded, life, None, &lock)?;
        }
        Ok(true)
    }

    pub(crate) fn is_idle(&self, life: &Life, last_call: Option<Timestamp>) -> bool {
        let idle_since = last_call.map_or(life.since, |last_call| last_call.max(life.since));
        life.state.is_offered() && self.clock.now().duration_since(idle_since) >= DORMANT_AFTER
    }

    /// Stores `life`, and audits it if its state or reason is new.
    pub(crate) fn change_life(
        &self,
        name: &str,
        loaded: &mut Loaded,
        life: Life,
        by: Option<&Actor>,
        lock: &Lock,
    ) -> Result<()> {
        self.store_life(name, loaded, life, (by, Vec::new()), lock)
    }

    /// As [`Self::change_life`], with audit entries that go before that of the change of state.
    pub(crate) fn store_life(
        &self,
        name: &str,
        loaded: &mut Loaded,
        life: Life,
        (by, mut events): (Option<&Actor>, Vec<(String, Value)>),
        lock: &Lock,
    ) -> Result<()> {
        let (before, life) = (&loaded.life, life.for_new_change()?);
        if (before.state, &before.reason) != (life.state, &life.reason) {
            let detail = json!({ "from": before.state, "to": life.state, "reason": life.reason });
            events.push(("neuron.state.changed".to_owned(), detail));
        }
        let (neuron, proof) = (Some(name.to_owned()), Proof::StateFile(life.change_id.clone()));
        let change = Change { at: self.clock.now(), neuron, by: by.cloned(), events, proof };
        self.commit(&change, lock, || life.write(&loaded.place.dir))?;
        loaded.life = life;
        Ok(())
    }
}
