//! Taking a neuron's directory out of `neurons/`.

use std::path::Path;

use neuron_core::{Actor, Result};
use neuron_workspace::{Lock, disk};
use serde::Serialize;
use serde_json::json;

use crate::change::Proof;
use crate::{Registry, layout, versions};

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
    pub fn remove(&self, name: &str, purge: bool, by: &Actor) -> Result<Removed> {
        let lock = self.lock()?;
        let dir = self.locate(name)?.dir;
        let target = versions::next_numbered(&layout::removed(&self.workspace).join(name))?;
        let kept_at = (!purge).then(|| target.display().to_string());
        self.mark_taken([name])?;
        let number = target.file_name().unwrap_or_default();
        let proof = Proof::Removed { kept_at: Path::new(name).join(number), purge };
        let event = ("neuron.removed", json!({ "kept_at": kept_at }));
        let change = self.change(name, Some(by), event, proof);
        self.commit(&change, &lock, || self.move_out(name, &dir, &target))?;
        Ok(Removed { name: name.to_owned(), kept_at })
    }

    pub(crate) fn archive(&self, name: &str, dir: &Path, _: &Lock) -> Result<()> {
        let archived = layout::archive(&self.workspace).join(name);
        if archived.exists() {
            // A namesake was moved in by hand while that one was extinct.
            let removed = layout::removed(&self.workspace).join(name);
            disk::move_dir(&archived, &versions::next_numbered(&removed)?)?;
        }
        self.reindexing(name, || self.move_out(name, dir, &archived))
    }

    fn move_out(&self, name: &str, dir: &Path, to: &Path) -> Result<()> {
        self.journal(name)?.close();
        disk::move_dir(dir, to)?;
        self.forget(name);
        Ok(())
    }
}
