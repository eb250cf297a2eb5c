//! Taking a neuron's directory out of `neurons/`.

use std::path::Path;

use neuron_core::Result;
use serde::Serialize;
use serde_json::json;

use super::Registry;
use crate::workspace::Lock;
use crate::{disk, versions};

/// What became of a removed neuron.
#[derive(Clone, Debug, Serialize)]
pub struct Removed {
    /// Its name, which is free again.
    pub name: String,
    /// Where its whole directory is now, unless it was purged.
    pub kept_at: Option<String>,
}

impl Registry {
    /// Uninstalls a neuron in any state. Its directory, with journal and kv, is kept unless `purge`.
    pub fn remove(&self, name: &str, purge: bool, by: &str) -> Result<Removed> {
        let lock = self.workspace.lock()?;
        let dir = self.locate(name)?.dir;
        let kept_at = versions::next_numbered(&self.workspace.removed().join(name))?;
        self.mark_taken([name])?;
        self.move_out(name, &dir, &kept_at, &lock)?;
        let removed = Removed {
            name: name.to_owned(),
            kept_at: (!purge).then(|| kept_at.display().to_string()),
        };
        self.announce(
            "neuron.removed",
            Some(name),
            Some(by),
            json!({ "kept_at": removed.kept_at }),
        )?;
        if purge {
            disk::remove_dir(&kept_at)?;
        }
        Ok(removed)
    }

    pub(super) fn archive(&self, name: &str, dir: &Path, lock: &Lock) -> Result<()> {
        let archived = self.workspace.archive().join(name);
        if archived.exists() {
            // A namesake was moved in by hand while that one was extinct.
            disk::move_dir(
                &archived,
                &versions::next_numbered(&self.workspace.removed().join(name))?,
            )?;
        }
        self.move_out(name, dir, &archived, lock)
    }

    fn move_out(&self, name: &str, dir: &Path, to: &Path, _: &Lock) -> Result<()> {
        self.journal_at(name, dir).close();
        disk::move_dir(dir, to)?;
        self.forget(name);
        self.mark_changed()
    }
}
