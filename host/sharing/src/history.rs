//! What a workspace remembers of its imports: who published each version, and what each tag held.

use std::path::{Path, PathBuf};
use std::{fs, io};

use neuron_core::disk::AtomicWrite;
use neuron_core::{Context, Digest, Result};
use sha2::{Digest as _, Sha256};

use crate::{Publisher, Reference};

/// One small file for each fact, so that imports in several processes need no lock.
pub struct ImportHistory(PathBuf);

impl ImportHistory {
    /// The history in a workspace's state directory.
    pub fn in_state(state: &Path) -> Self {
        Self(state.join("imports"))
    }

    /// Whether this publisher has delivered the version with this digest.
    pub fn has_delivered(&self, publisher: &Publisher, version: Digest) -> Result<bool> {
        Ok(self.read(&format!("{publisher} {version}"))?.is_some())
    }

    /// Notes that they have.
    pub fn note_delivery(&self, publisher: &Publisher, version: Digest) -> Result<()> {
        self.write(&format!("{publisher} {version}"), "")
    }

    /// The digest that a tag had when it was last pulled.
    pub fn digest_of(&self, tag: &Reference) -> Result<Option<String>> {
        self.read(&tag.to_string())
    }

    /// Notes the digest that a tag has now.
    pub fn note_pull(&self, tag: &Reference, digest: &str) -> Result<()> {
        self.write(&tag.to_string(), digest)
    }

    fn read(&self, subject: &str) -> Result<Option<String>> {
        let path = self.file_of(subject);
        match fs::read_to_string(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.map(Some).host_context(|| format!("cannot read `{}`", path.display())),
        }
    }

    fn write(&self, subject: &str, fact: &str) -> Result<()> {
        fs::create_dir_all(&self.0)
            .and_then(|()| AtomicWrite::DURABLE.write(&self.file_of(subject), fact.as_bytes()))
            .host_context(|| format!("cannot write in `{}`", self.0.display()))
    }

    fn file_of(&self, subject: &str) -> PathBuf {
        self.0.join(hex::encode(Sha256::digest(subject)))
    }
}
