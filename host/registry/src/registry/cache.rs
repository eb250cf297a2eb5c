//! Looking a neuron up for a call, from memory for as long as its files stay the same.

use std::sync::Arc;
use std::time::{Duration, Instant};

use neuron_core::{Bundle, Capability, Digest, Error, ErrorClass, Manifest, Result, text};
use neuron_store::kv;
use parking_lot::Mutex;

use super::Registry;
use super::layout::Place;
use super::load::Loaded;
use crate::stamp::Stamps;
use crate::state::Life;
use crate::{Neuron, State};

/// A host's every change replaces or moves the state file, so one `stat` sees it at once. An edit by hand takes a `stat` of each
/// file to see, so that is done at most this often per file: once a millisecond for most neurons.
const RECHECK_PER_FILE: Duration = Duration::from_micros(125);

/// What is remembered of a neuron.
pub(super) struct Cached {
    pub(super) place: Place,
    pub(super) life: Life,
    pub(super) manifest: Option<Arc<Manifest>>,
    pub(super) digest: Option<Digest>,
    pub(super) signature_ok: bool,
    pub(super) problem: Option<Error>,
    /// Only for neurons that have been called: a listing keeps no bodies in memory.
    neuron: Option<Arc<Neuron>>,
    stamps: Stamps,
    checked: Mutex<Instant>,
}

/// Whether a lookup is to keep the neuron's bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Keep {
    Body,
    Description,
}

impl Cached {
    fn is_current(&self) -> bool {
        let (last, now) = (*self.checked.lock(), Instant::now());
        let interval = RECHECK_PER_FILE * self.stamps.count() as u32;
        if now.duration_since(last) < interval {
            return self.stamps.first_unchanged();
        }
        let unchanged = self.stamps.unchanged();
        if unchanged {
            *self.checked.lock() = now;
        }
        unchanged
    }

    fn refusal(&self, name: &str) -> Error {
        let Life { state, reason, .. } = &self.life;
        match &self.problem {
            Some(problem) if *state != State::Extinct => problem.clone(),
            _ => Error::new(
                ErrorClass::State,
                format!("`{name}` is {state}: {}", text::visible(reason)),
            )
            .hint(format!(
                "the operator can bring it back with `neuron state {name} active --reason R`"
            )),
        }
    }
}

impl Registry {
    /// The neuron, verified and callable. Otherwise `not_found`, `signature` or `state`.
    pub fn get(&self, name: &str) -> Result<Arc<Neuron>> {
        if let Some(neuron) = self.cached(name) {
            return Ok(neuron);
        }
        let cached = self.refresh(name, Keep::Body)?;
        cached.neuron.clone().ok_or_else(|| cached.refusal(name))
    }

    /// As [`Self::get`], but only if that takes no reading or waiting.
    pub fn cached(&self, name: &str) -> Option<Arc<Neuron>> {
        let cached = self.cache.read().get(name).cloned()?;
        let neuron = cached.neuron.as_ref()?;
        cached.is_current().then(|| Arc::clone(neuron))
    }

    /// The files of an installed neuron in any state, for a person to read. They may not verify.
    pub fn source(&self, name: &str) -> Result<Bundle> {
        let files = self.load(name)?.files;
        match files.bundle {
            Some(bundle) => Ok(bundle),
            None => files.verified().map(|(bundle, _)| bundle.clone()),
        }
    }

    /// The current manifest and digest of a neuron in any state, as far as they can be read.
    pub(crate) fn manifest_and_digest(
        &self,
        name: &str,
    ) -> Result<(Option<Arc<Manifest>>, Option<Digest>)> {
        self.describe(name).map(|cached| (cached.manifest.clone(), cached.digest))
    }

    /// What is known of a neuron in any state, read again only if its files have changed.
    pub(super) fn describe(&self, name: &str) -> Result<Arc<Cached>> {
        let cached = self.cache.read().get(name).cloned();
        match cached.filter(|cached| cached.stamps.unchanged()) {
            Some(cached) => Ok(cached),
            None => self.refresh(name, Keep::Description),
        }
    }

    /// Reads a neuron again. While its digest is the same, so is the `Neuron`, with its slot.
    pub(super) fn refresh(&self, name: &str, keep: Keep) -> Result<Arc<Cached>> {
        let checked = Instant::now();
        let Loaded { place, life, files, stamps } =
            self.load(name).inspect_err(|_| self.forget(name))?;
        let journal = self.journal_at(name, &place.dir);
        journal.follow_path();
        let (digest, signature_ok) =
            (files.bundle.as_ref().map(Bundle::digest), files.signature_ok());
        let callable = files.problem.is_none() && life.state.is_callable();
        let kv_id = match &files.manifest {
            Some(manifest) if manifest.capabilities.contains(&Capability::Kv) => {
                kv::id_in(&place.dir)?
            }
            _ => String::new(),
        };

        let mut cache = self.cache.write();
        let held = cache.get(name).and_then(|cached| cached.neuron.clone());
        let neuron = match (
            held.filter(|held| Some(held.digest()) == digest && held.kv_id() == kv_id),
            files.bundle,
            &files.manifest,
        ) {
            (Some(held), ..) if callable => {
                held.set_state(life.state);
                Some(held)
            }
            (None, Some(bundle), Some(manifest)) if callable && keep == Keep::Body => {
                Some(Arc::new(
                    Neuron::new(
                        bundle,
                        Arc::clone(manifest),
                        place.dir.clone(),
                        journal,
                        Some(life.state),
                    )
                    .with_kv_id(kv_id),
                ))
            }
            _ => None,
        };
        let cached = Arc::new(Cached {
            place,
            life,
            manifest: files.manifest,
            digest,
            signature_ok,
            problem: files.problem,
            neuron,
            stamps,
            checked: Mutex::new(checked),
        });
        let replaced = cache.insert(name.to_owned(), Arc::clone(&cached));
        // Freeing an old version's compiled code must not hold up other lookups.
        drop(cache);
        drop(replaced);
        Ok(cached)
    }

    pub(super) fn forget(&self, name: &str) {
        let forgotten = self.cache.write().remove(name);
        drop(forgotten);
        self.journals.forget(name);
    }
}
