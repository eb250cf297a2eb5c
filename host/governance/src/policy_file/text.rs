//! Editing the policy as text.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use neuron_core::{Context, Error, ErrorClass, Result, text};
use neuron_store::AuditEvent;
use serde::Serialize;
use serde_json::json;
use tempfile::NamedTempFile;

use super::read;
use crate::Governance;

/// `policy.yaml` as it stands, whether or not it parses.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PolicyText {
    /// Empty if there is no file.
    pub text: String,
    /// Names this text, for [`Governance::save_policy`].
    pub revision: String,
}

impl Governance {
    /// The policy's text.
    pub fn policy_text(&self) -> Result<PolicyText> {
        let bytes = read(&self.setup.policy_file)?;
        Ok(PolicyText { text: text::decode(&bytes)?.into_owned(), revision: self.revision(&bytes) })
    }

    /// Says what is wrong with a policy, and on which line.
    pub fn check_policy(&self, text: &str) -> Result<()> {
        self.parse(text.as_bytes()).map(drop)
    }

    /// Replaces the policy, if `text` is valid and the file is still the revision `based_on`.
    pub fn save_policy(&self, text: &str, based_on: Option<&str>, by: &str) -> Result<()> {
        self.check_policy(text)?;
        let path = &self.setup.policy_file;
        let cannot_save = || format!("cannot save `{}`", path.display());
        let lock = self.lock_edits().host_context(cannot_save)?;
        let save = || {
            if let Some(based_on) = based_on
                && based_on != self.revision(&read(path)?)
            {
                let message = "the policy has changed since this edit began";
                return Err(Error::new(ErrorClass::Conflict, message)
                    .hint("load it again and repeat the edit"));
            }
            let detail = json!({ "revision": self.revision(text.as_bytes()) });
            self.record(AuditEvent::new("policy.saved", self.now()).sender(by).detail(detail))?;
            replace(path, text.as_bytes()).host_context(cannot_save)
        };
        let saved = save();
        lock.unlock().host_context(cannot_save)?;
        saved
    }

    pub(super) fn revision(&self, bytes: &[u8]) -> String {
        hex::encode(&self.setup.key.mac("policy revision", bytes)[..8])
    }

    fn lock_edits(&self) -> io::Result<File> {
        fs::create_dir_all(&self.setup.state_dir)?;
        let lock = File::create(self.setup.state_dir.join("policy.lock"))?;
        lock.lock()?;
        Ok(lock)
    }
}

/// Whole or not at all. A link stays a link, and the file keeps its permissions.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let directory = target.parent().ok_or(io::ErrorKind::InvalidInput)?;
    let mut file = NamedTempFile::new_in(directory)?;
    if let Ok(metadata) = fs::metadata(&target) {
        file.as_file().set_permissions(metadata.permissions())?;
    }
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(&target)?;
    File::open(directory)?.sync_all()
}
