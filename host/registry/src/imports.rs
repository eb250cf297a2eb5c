//! What is remembered of imports: who published each version, and what each tag held.

use std::fmt::Display;

use neuron_core::{Digest, Result};
use sha2::{Digest as _, Sha256};

use crate::Registry;

impl Registry {
    /// Whether this publisher has delivered the version with this digest.
    pub fn has_delivered(&self, publisher: &impl Display, version: Digest) -> Result<bool> {
        Ok(self.catalogue.import_note(&key_of(&format!("{publisher} {version}")))?.is_some())
    }

    /// Notes that they have.
    pub fn note_delivery(&self, publisher: &impl Display, version: Digest) -> Result<()> {
        self.catalogue.save_import_note(&key_of(&format!("{publisher} {version}")), "")
    }

    /// The digest that a tag had when it was last pulled.
    pub fn pulled_digest(&self, tag: &impl Display) -> Result<Option<String>> {
        self.catalogue.import_note(&key_of(&tag.to_string()))
    }

    /// Notes the digest that a tag has now.
    pub fn note_pull(&self, tag: &impl Display, digest: &str) -> Result<()> {
        self.catalogue.save_import_note(&key_of(&tag.to_string()), digest)
    }
}

fn key_of(subject: &str) -> String {
    hex::encode(Sha256::digest(subject))
}
