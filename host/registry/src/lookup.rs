//! Looking a neuron up, from memory for as long as it is stored unchanged.

use std::sync::Arc;

use neuron_core::{Bundle, Digest, Error, ErrorClass, Manifest, Result, text};

use crate::cache::{self, Cached};
use crate::catalogue::{Life, Stored};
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
        let cached = self.cache.lock().get(name);
        if let Some(cached) = cached
            && let Some(neuron) = &cached.neuron
            && (cached.is_current() || cached.is_unchanged()?)
        {
            return Ok(Arc::clone(neuron));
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
        if self.find(name)?.is_none() && self.run_journal(name)?.is_some() {
            // Runs leave a journal, but no files.
            return Ok((None, None));
        }
        self.describe(name).map(|cached| (cached.manifest.clone(), cached.digest))
    }

    /// What is known of a neuron in any state, read again only if its files have changed.
    pub(crate) fn describe(&self, name: &str) -> Result<Arc<Cached>> {
        let cached = self.cache.lock().get(name);
        match cached {
            Some(cached) if cached.is_unchanged()? => Ok(cached),
            _ => self.refresh(name, Keep::Description),
        }
    }

    /// Reads those of these neurons that are not remembered, if reading them together is quicker.
    pub(crate) fn describe_ahead(&self, names: &[String]) -> Result<()> {
        let cache = self.cache.lock();
        let unknown = names.iter().map(String::as_str).filter(|name| !cache.contains(name));
        let unknown: Vec<_> = unknown.collect();
        drop(cache);
        for (name, stored) in self.catalogue.read_together(&unknown)? {
            if !stored.needs_quarantine() {
                self.remember(&name, stored, Keep::Description)?;
            }
        }
        Ok(())
    }

    /// Reads a neuron again. While its digest is the same, so is the `Neuron`, with its slot.
    pub(crate) fn refresh(&self, name: &str, keep: Keep) -> Result<Arc<Cached>> {
        let stored = self.load(name).inspect_err(|error| {
            // An outage says nothing about the neuron, whose compiled code is worth keeping.
            if error.class != ErrorClass::Unavailable {
                self.forget(name);
            }
        })?;
        self.remember(name, stored, keep)
    }

    fn remember(&self, name: &str, stored: Stored, keep: Keep) -> Result<Arc<Cached>> {
        let Stored { place, life, files, stamp } = stored;
        let (digest, signature_ok) = (files.digest(), files.signature_ok());
        let description_bytes = cache::description_bytes(files.bundle.as_ref());
        let callable = files.problem.is_none() && life.state.is_callable();
        let kv_id = place.kv_id()?;

        let mut cache = self.cache.lock();
        let held = cache.get(name).and_then(|cached| cached.neuron.clone());
        let held = held.filter(|held| held.is_at(&place, &kv_id));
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
                    None => self.new_journal(name, &place, Some(kv_id.clone())),
                };
                let neuron = Neuron::new(bundle, Arc::clone(manifest), journal, Some(life.state));
                Some(Arc::new(neuron.installed_at(place.clone(), kv_id).approved(was_approved)))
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
            stamp,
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
