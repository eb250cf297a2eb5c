//! Editing the policy as text.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use neuron_core::disk::AtomicWrite;
use neuron_core::{Actor, Context, Error, ErrorClass, Result, text};
use serde::Serialize;
use serde_json::json;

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
    pub async fn policy_text(&self) -> Result<PolicyText> {
        let bytes = self.blocking(|setup| read(&setup.policy_file)).await?;
        let revision = self.setup.revision(&bytes);
        Ok(PolicyText { text: text::decode(&bytes)?.into_owned(), revision })
    }

    /// Says what is wrong with a policy, and on which line.
    pub fn check_policy(&self, text: &str) -> Result<()> {
        self.setup.parse(text.as_bytes()).map(drop)
    }

    /// Replaces the policy, if `text` is valid and the file is still the revision `based_on`.
    pub async fn save_policy(&self, text: &str, based_on: Option<&str>, by: &Actor) -> Result<()> {
        let (text, based_on) = (text.to_owned(), based_on.map(str::to_owned));
        let detail = json!({ "revision": self.setup.revision(text.as_bytes()) });
        let entry = self.act("policy.saved", by).detail(detail);
        let runtime = tokio::runtime::Handle::current();
        // One blocking task does it all, so a caller who gives up leaves no entry without its edit.
        let saved = self.blocking(move |setup| {
            setup.parse(text.as_bytes())?;
            let path = &setup.policy_file;
            let cannot_save = || format!("cannot save `{}`", path.display());
            let _lock = EditLock::take(&setup.state_dir).host_context(cannot_save)?;
            if let Some(based_on) = based_on
                && based_on != setup.revision(&read(path)?)
            {
                let message = "the policy has changed since this edit began";
                return Err(Error::new(ErrorClass::Conflict, message)
                    .hint("load it again and repeat the edit"));
            }
            runtime.block_on(setup.store.record(entry))?;
            replace(path, text.as_bytes()).host_context(cannot_save)
        });
        saved.await
    }
}

struct EditLock(File);

impl EditLock {
    fn take(state_dir: &Path) -> io::Result<Self> {
        fs::create_dir_all(state_dir)?;
        let file = File::create(state_dir.join("policy.lock"))?;
        neuron_store::db::lock_file(&file)?;
        Ok(Self(file))
    }
}

impl Drop for EditLock {
    fn drop(&mut self) {
        // Closing is not enough: a child forked meanwhile shares the lock.
        let _ = self.0.unlock();
    }
}

/// A link stays a link, and the file keeps its permissions.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    AtomicWrite::DURABLE.write_with(&target, |file| {
        if let Ok(old) = fs::metadata(&target) {
            file.set_permissions(old.permissions())?;
        }
        file.write_all(bytes)
    })
}
