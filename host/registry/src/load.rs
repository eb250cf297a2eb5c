//! Finding and reading a neuron, and quarantining it if its signature is bad.

use neuron_core::{Error, Result, check_name, text};
use serde_json::json;

use crate::catalogue::{Life, Place, Stored, Writer};
use crate::{Registry, State};

impl Registry {
    /// The names of all neurons, extinct ones included, in order.
    pub fn names(&self) -> Result<Vec<String>> {
        Ok(self.catalogue.places()?.into_iter().map(|(name, _)| name).collect())
    }

    /// Whether there is a neuron with this name that is not extinct.
    pub fn is_installed(&self, name: &str) -> Result<bool> {
        Ok(self.find(name)?.is_some_and(|place| !place.archived))
    }

    pub(crate) fn find(&self, name: &str) -> Result<Option<Place>> {
        if check_name(name).is_ok() { self.catalogue.find(name) } else { Ok(None) }
    }

    pub(crate) fn locate(&self, name: &str) -> Result<Place> {
        self.find(name)?.ok_or_else(|| self.not_found(name))
    }

    pub(crate) fn not_found(&self, name: &str) -> Error {
        self.forget(name);
        let name = text::excerpt(name, 64);
        let names = self.catalogue.living_names().unwrap_or_default();
        let hint = match text::nearest(&name, names.iter().map(String::as_str)) {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None => "`neuron list` shows what is installed".to_owned(),
        };
        Error::not_found(format!("there is no neuron `{name}`")).hint(hint)
    }

    pub(crate) fn load(&self, name: &str) -> Result<Stored> {
        let found = if check_name(name).is_ok() { self.catalogue.read(name)? } else { None };
        let mut stored = found.ok_or_else(|| self.not_found(name))?;
        if !stored.needs_quarantine() {
            return Ok(stored);
        }
        if let Some(stored) =
            self.change_if_free(name, |writer| self.load_to_change(name, writer))?
        {
            return Ok(stored);
        }
        // Another process is in the way, so the quarantine is shown now and stored later.
        if stored.life.state.is_callable() {
            let reason = "its signature is not valid";
            stored.life = stored.life.becoming(State::Quarantined, reason, self.clock.now());
        }
        Ok(Stored { stamp: None, ..stored })
    }

    pub(crate) fn load_to_change(&self, name: &str, writer: &mut dyn Writer) -> Result<Stored> {
        self.load_if_there(name, writer)?.ok_or_else(|| self.not_found(name))
    }

    pub(crate) fn load_if_there(
        &self,
        name: &str,
        writer: &mut dyn Writer,
    ) -> Result<Option<Stored>> {
        let mut found = writer.read()?;
        if let Some(stored) = found.as_mut().filter(|stored| stored.needs_quarantine()) {
            self.quarantine(name, stored, writer)?;
        }
        Ok(found)
    }

    fn quarantine(&self, name: &str, stored: &mut Stored, writer: &mut dyn Writer) -> Result<()> {
        let problem = stored.files.problem.as_ref();
        let reason = problem.map(|problem| problem.message.clone()).unwrap_or_default();
        tracing::warn!(neuron = name, reason, "bad signature");
        let mut life = Life { signature_invalid: true, ..stored.life.clone() };
        if life.state.is_callable() {
            life = life.becoming(State::Quarantined, &reason, self.clock.now());
        }
        let detail = json!({ "reason": reason, "digest": stored.files.digest() });
        let record = self.record(name, None, [("neuron.signature.invalid", detail)]);
        self.store_life(stored, life, record, writer)
    }
}
