//! Taking a neuron's directory out of `neurons/`.

use std::path::Path;

use neuron_core::{Actor, Error, ErrorClass, Result};
use neuron_workspace::{Lock, disk};
use serde::Serialize;
use serde_json::json;

use crate::change::Proof;
use crate::load::Loaded;
use crate::{Registry, layout, versions};

/// In a directory that is kept aside: the sender who removed it, if that was not the operator.
const REMOVED_BY: &str = "removed-by";
/// How many of the neurons that one sender removed are kept aside.
const MAX_KEPT_REMOVALS: usize = 16;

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
        self.remove_locked(name, purge, by, &self.lock()?)
    }

    /// Uninstalls a neuron that `sender` created, unless the operator holds it or another needs it.
    pub fn remove_own(&self, name: &str, sender: &str, by: &Actor) -> Result<()> {
        self.locate(name)?;
        // The index is asked before the lock is taken, as for an install.
        let is_callee = self.with_index(|index| index.is_callee(name))?;
        let lock = self.lock()?;
        let Loaded { life, .. } = self.load_locked(name, &lock)?;
        let (class, reason) = match life.creator.as_deref() == Some(sender) {
            false => (ErrorClass::Policy, format!("`{sender}` is not its only author")),
            true if !life.state.is_callable() => {
                (ErrorClass::State, format!("it is {}", life.state))
            }
            true if is_callee => {
                (ErrorClass::Conflict, "another neuron lists it in `may_call`".to_owned())
            }
            true => {
                let kept_at = self.remove_locked(name, false, by, &lock)?.kept_at;
                let mark = Path::new(&kept_at.unwrap_or_default()).join(REMOVED_BY);
                disk::write(&mark, sender.as_bytes())?;
                return self.purge_older_removals(sender, &lock);
            }
        };
        Err(Error::new(class, format!("cannot remove `{name}`: {reason}"))
            .hint(format!("the operator can run `neuron remove {name}`")))
    }

    /// Removing frees a sender's share of the disk, so what is kept aside needs a bound of its own.
    fn purge_older_removals(&self, sender: &str, _: &Lock) -> Result<()> {
        let (shelves, mut own) = (layout::removed(&self.workspace), Vec::new());
        for name in disk::names_in(&shelves)? {
            for (_, dir) in versions::numbered(&shelves.join(name))? {
                if let Ok(remover) = std::fs::read(dir.join(REMOVED_BY))
                    && remover == sender.as_bytes()
                {
                    own.push((
                        dir.join(REMOVED_BY).metadata().and_then(|it| it.modified()).ok(),
                        dir,
                    ));
                }
            }
        }
        own.sort_unstable();
        own.iter().rev().skip(MAX_KEPT_REMOVALS).try_for_each(|(_, dir)| disk::remove_dir(dir))
    }

    fn remove_locked(&self, name: &str, purge: bool, by: &Actor, lock: &Lock) -> Result<Removed> {
        let dir = self.locate(name)?.dir;
        let target = versions::next_numbered(&layout::removed(&self.workspace).join(name))?;
        let kept_at = (!purge).then(|| target.display().to_string());
        self.mark_taken([name])?;
        let number = target.file_name().unwrap_or_default();
        let proof = Proof::Removed { kept_at: Path::new(name).join(number), purge };
        let event = ("neuron.removed", json!({ "kept_at": kept_at }));
        let change = self.change(name, Some(by), event, proof);
        self.commit(&change, lock, || self.move_out(name, &dir, &target))?;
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
