//! Marks: the record of what holds private data, and where that data came from.

use async_trait::async_trait;
use jiff::Timestamp;
use neuron_core::{Result, Sources};
use serde::Serialize;

/// Keeps marks. [`Change::RemoveMarks`](crate::Change::RemoveMarks) ends them.
#[async_trait]
pub trait MarkStore: Send + Sync {
    /// The sources of all that these hold. A file holds what is marked at, above or beneath it.
    async fn sources(&self, holders: Vec<Holder>) -> Result<Sources>;

    /// The same, as of the store's [`Revision`](crate::Revision), which may save a round trip.
    async fn known_sources(&self, holders: Vec<Holder>) -> Result<Sources> {
        self.sources(holders).await
    }

    /// Adds each mark's sources to those of its holder, durably, and drops marks that have expired.
    async fn mark(&self, marks: Vec<Mark>, now: Timestamp) -> Result<()>;

    /// Every mark of `sender`, or everyone's together with those of files.
    async fn marks(&self, sender: Option<&str>) -> Result<Vec<Mark>>;
}

neuron_core::words! {
    /// The kinds of thing that can hold private data.
    HolderKind, "kind of holder" {
        /// An agent's conversation, or a program's.
        Session = "session",
        /// One sender's part of a neuron's kv.
        Kv = "kv",
        /// The messages of one sender's failed calls of a neuron.
        Failures = "failures",
        /// A path that a call wrote, and all beneath it.
        File = "file",
    }
}

/// Something that can hold private data.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Holder {
    /// What it is.
    pub kind: HolderKind,
    /// Whose it is. Empty for a file, which any sender may read.
    pub sender: String,
    /// Which of them it is, such as a real path. Empty for the session that is a sender's own.
    pub name: String,
}

impl Holder {
    /// The holder of this kind, sender and name.
    pub fn new(kind: HolderKind, sender: &str, name: &str) -> Self {
        Self { kind, sender: sender.to_owned(), name: name.to_owned() }
    }

    /// The file or folder at a real path.
    pub fn file(path: &std::path::Path) -> Self {
        Self::new(HolderKind::File, "", &path.to_string_lossy())
    }
}

/// That a holder has private data from these sources.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Mark {
    /// What has the data.
    #[serde(flatten)]
    pub holder: Holder,
    /// Where it came from.
    pub sources: Sources,
    /// When the mark may be dropped, for a holder that lives in one process's memory.
    pub expires_at: Option<Timestamp>,
}
