//! Looking a neuron up, from memory for as long as its files stay the same.

use std::sync::Arc;
use std::time::Instant;

use neuron_core::{Bundle, Digest, Error, ErrorClass, Manifest, Result, text};
use neuron_store::kv;
use parking_lot::Mutex;

use crate::cache::{self, Cached};
use crate::load::Loaded;
use crate::state::Life;
use crate::{Neuron, Registry, State};

/// Whether a lookup is to keep the neuron's bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Keep {
    Body,
    Description,
}

impl Registry {
    /// The neuron, verified and callable. Otherwise `not_found`, `signature` or `state`.
    pub fn get(&self, name: &str) -> Result<Arc<Neuron>> {
        if let Some(neuron) = self.cached(name) {
            return Ok(neuron);
        }
        let cached = self.refresh(name, Keep::Body)?;
        cached.neuron.clone().ok_or_else(|| refusal(name, &cached))
    }

    /// As [`Self::get`], but only if that takes no reading or waiting.
    pub fn cached(&self, name: &str) -> Option<Arc<Neuron>> {
        let cached = self.cache.lock().get(name)?;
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
    pub fn manifest_and_digest(
        &self,
        name: &str,
    ) -> Result<(Option<Arc<Manifest>>, Option<Digest>)> {
        if self.find(name).is_none() && self.run_journal(name).is_some() {
            // Runs leave a journal, but no files.
            return Ok((None, None));
        }
        self.describe(name).map(|cached| (cached.manifest.clone(), cached.digest))
    }

    /// What is known of a neuron in any state, read again only if its files have changed.
    pub(crate) fn describe(&self, name: &str) -> Result<Arc<Cached>> {
        let cached = self.cache.lock().get(name);
        match cached.filter(|cached| cached.stamps.unchanged()) {
            Some(cached) => Ok(cached),
            None => self.refresh(name, Keep::Description),
        }
    }

    /// Reads a neuron again. While its digest is the same, so is the `Neuron`, with its slot.
    pub(crate) fn refresh(&self, name: &str, keep: Keep) -> Result<Arc<Cached>> {
        let checked_at = Mutex::new(Instant::now());
        let Loaded { place, life, files, stamps } =
            self.load(name).inspect_err(|_| self.forget(name))?;
        let (digest, signature_ok) = (files.digest(), files.signature_ok());
        let description_bytes = cache::description_bytes(files.bundle.as_ref());
        let callable = files.problem.is_none() && life.state.is_callable();
        let kv_id = kv::id_in(&place.dir)?;

        let mut cache = self.cache.lock();
        // A namesake that was installed after a removal shares nothing with the one before it.
        let held = cache.get(name).and_then(|cached| cached.neuron.clone());
        let held = held.filter(|held| held.kv_id() == kv_id && held.dir() == place.dir);
        let was_approved = life.unasked.is_none();
        let neuron = match (&held, files.bundle, &files.manifest) {
            (Some(held), ..)
                if callable
                    && Some(held.digest()) == digest
                    && held.was_approved() == was_approved =>
            {
                held.set_state(life.state);
                Some(Arc::clone(held))
            }
            (_, Some(bundle), Some(manifest)) if callable && keep == Keep::Body => {
                let journal = match &held {
                    Some(held) => held.journal().clone(),
                    None => self.new_journal(name, &place.dir, Some(kv_id.clone())),
                };
                let (manifest, dir) = (Arc::clone(manifest), place.dir.clone());
                let neuron = Neuron::new(bundle, manifest, dir, journal, Some(life.state));
                Some(Arc::new(neuron.with_kv_id(kv_id).approved(was_approved)))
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
            checked_at,
            description_bytes,
        });
        let displaced = cache.insert(name, Arc::clone(&cached));
        // Freeing compiled code, or waiting for a journal, must not hold up other lookups.
        drop(cache);
        drop(displaced);
        held.inspect(|held| held.journal().follow_path());
        Ok(cached)
    }

    pub(crate) fn forget(&self, name: &str) {
        let forgotten = self.cache.lock().remove(name);
        drop(forgotten);
    }
}

/// Why a neuron that exists cannot be called.
fn refusal(name: &str, cached: &Cached) -> Error {
    let Life { state, reason, .. } = &cached.life;
    match &cached.problem {
        Some(problem) if *state != State::Extinct => problem.clone(),
        _ => {
            Error::new(ErrorClass::State, format!("`{name}` is {state}: {}", text::visible(reason)))
                .hint(format!(
                    "the operator can bring it back with `neuron state {name} active --reason R`"
                ))
        }
    }
}
