//! What a store of neurons must do. The rules are the [`Registry`](crate::Registry)'s.

mod files;
mod stored;
mod summary;
mod writer;

use jiff::Timestamp;
use neuron_core::{Actor, Result};
use neuron_store::AuditEvent;
use neuron_store::index::Index;
use neuron_workspace::SigningKeys;
use serde::Serialize;
use serde_json::json;

pub use self::files::Files;
pub use self::stored::{Earlier, Home, Place, Stamp, Stored};
pub use self::summary::Summary;
pub use self::writer::{Edit, Fate, NewVersion, Record, Refusal, Removal, Wait, Writer};
pub use crate::state::Life;

/// How many earlier versions a neuron keeps for rollback, and how many withdrawn ones.
pub const KEPT_VERSIONS: usize = 10;
/// How many of the neurons that one sender removed are kept aside. Removing frees a sender's share
/// of the disk, so what is kept needs a bound of its own.
pub const KEPT_REMOVALS: usize = 16;

/// Stores the neurons, for any number of processes. Its methods may wait.
///
/// Every name that it is given has passed [`neuron_core::check_name`], or is a script's.
pub trait Catalogue: Send + Sync {
    /// The keys under which its signatures count. It fails if this process does not have them.
    fn signing_keys(&self) -> Result<SigningKeys>;

    /// Every neuron, extinct ones included, in order of name.
    fn places(&self) -> Result<Vec<(String, Place)>>;

    /// The names of the neurons that are not extinct.
    fn living_names(&self) -> Result<Vec<String>>;

    /// Where the neuron with this name is, if there is one.
    fn find(&self, name: &str) -> Result<Option<Place>>;

    /// The neuron's current version.
    fn read(&self, name: &str) -> Result<Option<Stored>>;

    /// Those of these neurons that are quicker to read together than one by one.
    fn read_together(&self, _names: &[&str]) -> Result<Vec<(String, Stored)>> {
        Ok(Vec::new())
    }

    /// At most `limit` of the versions that a neuron can be rolled back to, the latest first.
    fn earlier(&self, name: &str, limit: usize) -> Result<Vec<Earlier>>;

    /// Whether a neuron ever had this name, or an [install](Edit::Install) listed it as a callee.
    fn was_used(&self, name: &str) -> Result<bool>;

    /// Begins to change one name. With [`Wait::Briefly`] it gives none if it would have to wait.
    fn writer<'a>(&'a self, name: &'a str, wait: Wait) -> Result<Option<Box<dyn Writer + 'a>>>;

    /// Records an audit entry that goes with no change to the catalogue.
    fn audit(&self, event: AuditEvent) -> Result<()>;

    /// Signs with a new key all that verifies, then destroys the old key.
    fn rotate_key(&self, by: &Actor) -> Result<Rotation>;

    /// Settles any change that a crash interrupted. What cannot be settled now is logged.
    fn recover(&self) {}

    /// Makes every [`Stamp`] reflect the changes that have been committed by now.
    fn catch_up(&self) -> Result<()> {
        Ok(())
    }

    /// A number that changes when any process changes a neuron.
    fn generation(&self) -> Result<u64>;

    /// The index that this machine's processes share.
    fn index(&self) -> &Index;

    /// Brings an index up to date. If `thorough`, it compares each neuron whatever the index says.
    fn update_index(&self, index: &Index, thorough: bool) -> Result<IndexNews>;

    /// Puts one neuron in an index again, as it is stored now.
    fn reindex(&self, name: &str, index: &Index) -> Result<()>;

    /// The names under which neurons were run without being installed, in order.
    fn run_names(&self) -> Result<Vec<String>>;

    /// Where the journal and kv of the runs under this name are, if there were any.
    fn find_run(&self, name: &str) -> Result<Option<Place>>;

    /// Adds a name to [`Self::run_names`].
    fn add_run(&self, name: &str) -> Result<Place>;

    /// Where the operator finds the run names, to delete some.
    fn runs_location(&self) -> String;

    /// What an import noted under this key, which is made of hex digits.
    fn import_note(&self, key: &str) -> Result<Option<String>>;

    /// Stores such a note, in place of any before it.
    fn save_import_note(&self, key: &str, note: &str) -> Result<()>;
}

/// What an update of the index came across.
#[derive(Debug, Default)]
pub struct IndexNews {
    /// The neurons that it entered or entered again.
    pub entered: Vec<(String, Place)>,
    /// Broken neurons whose files have changed since, which are worth another look.
    pub suspects: Vec<String>,
}

/// What a rotation of the signing key did.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Rotation {
    /// Whether it finished an earlier one that was interrupted.
    pub resumed: bool,
    /// The workspaces that it covered.
    pub workspaces: Vec<String>,
    /// Known workspaces that are no longer there, or that now belong to other keys.
    pub missing_workspaces: Vec<String>,
    /// How many versions now carry the new key's signature.
    pub resigned: usize,
    /// The versions that did not verify under the old key, and so were not signed.
    pub skipped: Vec<String>,
}

impl Rotation {
    /// What the audit log is to say of it.
    pub fn record(&self, at: Timestamp, by: &Actor) -> Record {
        let Self { resigned, skipped, workspaces, .. } = self;
        let detail =
            json!({ "resigned": resigned, "skipped": skipped.len(), "workspaces": workspaces });
        let events = vec![("neuron.key.rotated".to_owned(), detail)];
        Record { at, neuron: None, by: Some(by.clone()), events }
    }
}
