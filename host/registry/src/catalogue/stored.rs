//! What is read from a catalogue.

use std::fmt;
use std::path::{Path, PathBuf};

use neuron_core::Result;
use neuron_store::kv;

use super::{Files, Life};

/// A neuron's current version, as it was found.
pub struct Stored {
    /// Where it is.
    pub place: Place,
    /// Its state.
    pub life: Life,
    /// Its files.
    pub files: Files,
    /// None if what was read must not be remembered.
    pub stamp: Option<Box<dyn Stamp>>,
}

impl Stored {
    /// Whether its signature is bad, and its state does not say so yet.
    pub(crate) fn needs_quarantine(&self) -> bool {
        !self.files.signature_ok() && !self.life.signature_invalid
    }
}

/// A version that a neuron can be rolled back to.
pub struct Earlier {
    /// Where the operator finds it.
    pub location: String,
    /// Its state when it was replaced, if that is stored.
    pub life: Result<Option<Life>>,
    /// Its files.
    pub files: Files,
}

/// Tells whether a neuron is still stored as it was when it was read.
pub trait Stamp: Send + Sync {
    /// True if that is known without waiting. Every call asks this.
    fn is_current(&self) -> bool;

    /// True if that is so. It may wait to find out.
    fn is_unchanged(&self) -> Result<bool>;
}

/// Where a neuron is, or the journal and kv of the runs under a name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// Whether it is in the archive of extinct neurons.
    pub archived: bool,
    /// What holds it.
    pub home: Home,
}

/// What holds a neuron.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Home {
    /// A directory.
    Directory(PathBuf),
    /// A database.
    Database {
        /// Where the operator finds it there.
        location: String,
        /// See [`Place::kv_id`].
        kv_id: String,
    },
}

impl Place {
    /// Its directory, if it has one.
    pub fn dir(&self) -> Option<&Path> {
        match &self.home {
            Home::Directory(dir) => Some(dir),
            Home::Database { .. } => None,
        }
    }

    /// Tells its kv store and journal from those of a namesake installed after its removal.
    pub fn kv_id(&self) -> Result<String> {
        match &self.home {
            Home::Directory(dir) => kv::id_in(dir),
            Home::Database { kv_id, .. } => Ok(kv_id.clone()),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.home {
            Home::Directory(dir) => dir.display().fmt(formatter),
            Home::Database { location, .. } => location.fmt(formatter),
        }
    }
}
