//! One verified version of a neuron, in memory.

use std::any::Any;
use std::fmt;
use std::sync::{Arc, OnceLock};

use neuron_core::{Bundle, Digest, Manifest, Outcome};
use neuron_store::journal::{InvocationId, Journal, Record};
use parking_lot::Mutex;

use crate::State;
use crate::catalogue::Place;

/// A neuron whose bytes have been verified. A call that holds it finishes on this version.
pub struct Neuron {
    bundle: Bundle,
    manifest: Arc<Manifest>,
    version: String,
    /// None if it is not installed.
    place: Option<Place>,
    journal: Journal,
    storage: String,
    kv_id: String,
    was_approved: bool,
    /// None if it is not installed.
    state: Mutex<Option<State>>,
    slot: OnceLock<Box<dyn Any + Send + Sync>>,
}

impl Neuron {
    pub(crate) fn new(
        bundle: Bundle,
        manifest: Arc<Manifest>,
        journal: Journal,
        state: Option<State>,
    ) -> Self {
        let (version, storage) = (manifest.version.to_string(), manifest.name.to_string());
        Self {
            bundle,
            manifest,
            version,
            place: None,
            journal,
            storage,
            kv_id: String::new(),
            was_approved: false,
            state: Mutex::new(state),
            slot: OnceLock::new(),
        }
    }

    pub(crate) fn stored_in(self, storage: String) -> Self {
        Self { storage, ..self }
    }

    pub(crate) fn installed_at(self, place: Place, kv_id: String) -> Self {
        Self { place: Some(place), kv_id, ..self }
    }

    /// False for a namesake that was installed after a removal, which shares nothing with it.
    pub(crate) fn is_at(&self, place: &Place, kv_id: &str) -> bool {
        self.kv_id == kv_id && self.place.as_ref() == Some(place)
    }

    pub(crate) fn approved(self, was_approved: bool) -> Self {
        Self { was_approved, ..self }
    }

    /// Whether this version was installed by the operator, or with a person's approval.
    pub fn was_approved(&self) -> bool {
        self.was_approved
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.manifest.name
    }

    /// The bytes that were verified.
    pub fn bundle(&self) -> &Bundle {
        &self.bundle
    }

    /// Its manifest.
    pub fn manifest(&self) -> &Arc<Manifest> {
        &self.manifest
    }

    /// What identifies this version's files.
    pub fn digest(&self) -> Digest {
        self.bundle.digest()
    }

    /// What its journal and kv are stored under: with files, their directory beneath `neurons/`.
    pub fn storage(&self) -> &str {
        &self.storage
    }

    /// Tells its kv store and journal from those of a namesake installed after its removal.
    pub fn kv_id(&self) -> &str {
        &self.kv_id
    }

    /// Its journal, which all its versions share.
    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    /// Its state when it was last looked up.
    pub fn state(&self) -> State {
        self.state.lock().unwrap_or(State::Newborn)
    }

    pub(crate) fn set_state(&self, state: State) {
        *self.state.lock() = Some(state);
    }

    /// Whether a call with this outcome should be told to [`crate::Registry::note_call`].
    pub fn changes_state(&self, outcome: Outcome) -> bool {
        match *self.state.lock() {
            Some(State::Newborn) => outcome == Outcome::Success,
            state => state == Some(State::Dormant),
        }
    }

    /// The record of a successful call to this version, for the caller to fill in.
    pub fn record(
        &self,
        id: InvocationId,
        trace_id: impl Into<String>,
        sender: impl Into<String>,
    ) -> Record {
        Record::new(id, trace_id.into(), sender.into(), self.version.clone(), self.digest())
    }

    /// A value that lives as long as this version does, such as its compiled code.
    ///
    /// # Panics
    /// If one neuron is asked for two different types.
    pub fn slot<T: Any + Default + Send + Sync>(&self) -> &T {
        let value = self.slot.get_or_init(|| Box::new(T::default()));
        value.downcast_ref().expect("a neuron's slot holds one type")
    }
}

impl fmt::Debug for Neuron {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Neuron({} {} {})", self.name(), self.version, self.digest())
    }
}
