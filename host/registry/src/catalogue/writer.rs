//! The changes that a catalogue makes, each as a whole.

use jiff::Timestamp;
use neuron_core::{Actor, Bundle, Manifest, Result};
use neuron_store::AuditEvent;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Life, Stored};

/// Changes one name. A commit stands only if nobody else has changed that name since the writer
/// began: a store either keeps others out meanwhile, or refuses the commit.
pub trait Writer {
    /// The neuron's current version.
    fn read(&self) -> Result<Option<Stored>>;

    /// Where the neuron would be kept if it were removed now. None if there is no neuron.
    fn location_once_removed(&self) -> Result<Option<String>>;

    /// Makes the change and its audit entries, all or none.
    fn commit(&mut self, edit: Edit<'_>, record: Record) -> Result<()>;

    /// Why its last commit failed, if that was because of other writers. It then changed nothing.
    fn refusal(&self) -> Option<Refusal> {
        None
    }
}

/// How other writers can stop a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// One changed the name first, so the change must be decided again.
    Overtaken,
    /// One was in the way for the whole [`Wait`].
    Busy,
}

/// How long a change waits for other writers, which may be suspended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// About ten seconds. Then it fails with `overloaded`.
    Patiently,
    /// About half a second, for work that a later call or listing can do instead.
    Briefly,
}

/// A change to one neuron.
#[derive(Clone, Copy)]
pub enum Edit<'a> {
    /// Replaces the current version's state.
    Life(&'a Life),
    /// The same, and archives the neuron.
    Archive(&'a Life),
    /// The same, and takes the neuron out of the archive.
    Restore {
        /// Its state until then.
        extinct: &'a Life,
        /// Its state afterwards.
        life: &'a Life,
    },
    /// Puts a version in place.
    Install(&'a NewVersion<'a>),
    /// Withdraws the current version, and gives the latest earlier one its place and this state.
    Rollback(&'a Life),
    /// Frees the name.
    Remove(Removal<'a>),
}

/// A version that is being installed.
pub struct NewVersion<'a> {
    /// Its files.
    pub bundle: &'a Bundle,
    /// Its manifest.
    pub manifest: &'a Manifest,
    /// The signature of its files.
    pub signature: String,
    /// The state that it starts in.
    pub life: Life,
    /// The names that it lists as callees, which count as used from now on.
    pub callees: Vec<&'a str>,
    /// What becomes of the current version. None for a new neuron, which gets a new kv id.
    pub replaced: Option<Fate>,
}

/// What becomes of a version that another replaces.
#[derive(Clone, Copy, Debug)]
pub enum Fate {
    /// Kept for rollback, among the latest [`super::KEPT_VERSIONS`].
    Earlier,
    /// Kept for the record, among as many: it was rolled back, or it did not verify.
    Withdrawn,
    /// Dropped, as the same files replace it.
    Identical,
}

/// What becomes of a removed neuron, with its journal and kv.
#[derive(Clone, Copy, Debug)]
pub enum Removal<'a> {
    /// It is kept aside.
    Keep,
    /// It is kept aside among the latest [`super::KEPT_REMOVALS`] that this sender removed.
    KeepFor(&'a str),
    /// It is deleted.
    Purge,
}

/// What the audit log is to say of a change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// When it was made.
    pub at: Timestamp,
    /// The neuron that it concerns.
    pub neuron: Option<String>,
    /// None if the host made it by itself.
    pub by: Option<Actor>,
    /// The name and detail of each entry.
    pub events: Vec<(String, Value)>,
}

impl Record {
    /// Its audit entries, in order.
    pub fn entries(&self) -> impl Iterator<Item = AuditEvent> {
        self.events.iter().map(|(name, detail)| {
            let mut event = AuditEvent::new(name, self.at).detail(detail.clone());
            if let Some(neuron) = &self.neuron {
                event = event.neuron(neuron);
            }
            if let Some(actor) = &self.by {
                event = event.by(actor);
            }
            event
        })
    }
}
