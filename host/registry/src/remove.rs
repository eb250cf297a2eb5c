//! Uninstalling a neuron.

use neuron_core::{Actor, Error, ErrorClass, Result};
use serde::Serialize;
use serde_json::json;

use crate::Registry;
use crate::catalogue::{Edit, Removal, Stored, Writer};

/// What became of a removed neuron.
#[derive(Clone, Debug, Serialize)]
pub struct Removed {
    /// Its name, which is free again.
    pub name: String,
    /// Where it is now, unless it was purged: its whole directory, or its row in a database.
    pub kept_at: Option<String>,
}

impl Registry {
    /// Uninstalls a neuron in any state. It is kept aside, with journal and kv, unless `purge`.
    pub fn remove(&self, name: &str, purge: bool, by: &Actor) -> Result<Removed> {
        let removal = if purge { Removal::Purge } else { Removal::Keep };
        self.change(name, |writer| self.commit_removal(name, removal, by, writer))
    }

    /// Uninstalls a neuron that `sender` created, unless the operator holds it or another needs it.
    pub fn remove_own(&self, name: &str, sender: &str, by: &Actor) -> Result<()> {
        self.locate(name)?;
        // The index is asked before the change begins, as for an install.
        let is_callee = self.with_index(|index| index.is_callee(name))?;
        self.change(name, |writer| {
            let Stored { life, .. } = self.load_to_change(name, writer)?;
            let (class, reason) = match life.creator.as_deref() == Some(sender) {
                false => (ErrorClass::Policy, format!("`{sender}` is not its only author")),
                true if !life.state.is_callable() => {
                    (ErrorClass::State, format!("it is {}", life.state))
                }
                true if is_callee => {
                    (ErrorClass::Conflict, "another neuron lists it in `may_call`".to_owned())
                }
                true => {
                    let removal = Removal::KeepFor(sender);
                    return self.commit_removal(name, removal, by, writer).map(drop);
                }
            };
            Err(Error::new(class, format!("cannot remove `{name}`: {reason}"))
                .hint(format!("the operator can run `neuron remove {name}`")))
        })
    }

    fn commit_removal(
        &self,
        name: &str,
        removal: Removal<'_>,
        by: &Actor,
        writer: &mut dyn Writer,
    ) -> Result<Removed> {
        let location = writer.location_once_removed()?.ok_or_else(|| self.not_found(name))?;
        let kept_at = (!matches!(removal, Removal::Purge)).then_some(location);
        let record =
            self.record(name, Some(by), [("neuron.removed", json!({ "kept_at": kept_at }))]);
        self.take_out(name, Edit::Remove(removal), record, writer)?;
        Ok(Removed { name: name.to_owned(), kept_at })
    }
}
