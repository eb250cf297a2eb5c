//! The net effect of a call: which entries leave their place, and what takes which place.

mod collect;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::path::PathBuf;

use neuron_core::text;
use serde::{Deserialize, Serialize};

use crate::limits::MAX_UNDO_BYTES;
use crate::metadata::{Attributes, FileKind};
use crate::path;
use crate::staging::{BLOCK_BYTES, Blob, Staging};
use crate::stamp::Stamp;

pub(crate) const HARD_LINK_WARNING: &str = "has other hard links, which keep the old content";
/// About what one entry takes in a stored change, besides its path.
const ENTRY_BYTES: u64 = 256;

/// What a finished call would change. Dropping it changes nothing.
pub struct Changes {
    pub(crate) edits: Edits,
    pub(crate) staging: Staging,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Edits {
    /// The entries that are removed, moved or written, by their path and state before the change.
    pub taken: BTreeMap<String, Stamp>,
    /// By their path after the change.
    pub placed: BTreeMap<String, Placed>,
    /// The permissions and times that the call set, by their entry's path after the change.
    #[serde(default)]
    pub retouched: BTreeMap<String, Retouch>,
    /// The read-only directories that the call made writable in order to change them, by their
    /// path and state before the change.
    #[serde(default)]
    pub unlocked: BTreeMap<String, Stamp>,
    /// A database that the call left in a state that must not be committed, and why.
    #[serde(default)]
    pub unsafe_database: Option<(String, String)>,
    /// A path that is known to have changed under the call.
    pub stale: Option<String>,
    pub attachment: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Retouch {
    pub attributes: Attributes,
    /// The entry's path and state before the change, unless the change makes it.
    pub origin: Option<(String, Stamp)>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Placed {
    Dir {
        shared: bool,
        /// A directory of the disk whose owner and permissions it takes.
        #[serde(default)]
        like: Option<String>,
    },
    Link {
        target: String,
    },
    Moved {
        origin: String,
    },
    /// New content, which supersedes that of `origin`. An empty file needs no blob.
    Written {
        origin: Option<String>,
        blob: Option<Blob>,
        len: u64,
        /// It takes nothing over from a file that was at its path.
        #[serde(default)]
        is_fresh: bool,
    },
    Appended {
        origin: String,
        blob: Blob,
        len: u64,
    },
}

impl Edits {
    /// Every path that changes, some of them twice.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        (self
            .taken
            .keys()
            .chain(self.placed.keys())
            .chain(self.retouched.keys())
            .chain(self.unlocked.keys()))
        .map(String::as_str)
    }
}

impl Placed {
    /// The entry of the disk that ends up here.
    pub fn carries(&self) -> Option<&str> {
        match self {
            Self::Moved { origin } | Self::Appended { origin, .. } => Some(origin),
            Self::Dir { .. } | Self::Link { .. } | Self::Written { .. } => None,
        }
    }

    /// The entry of the disk that ends up here, or whose content this supersedes.
    pub fn origin(&self) -> Option<&str> {
        match self {
            Self::Written { origin, .. } => origin.as_deref(),
            _ => self.carries(),
        }
    }

    pub fn blob(&self) -> Option<(Blob, u64)> {
        match *self {
            Self::Written { blob: Some(blob), len, .. } | Self::Appended { blob, len, .. } => {
                Some((blob, len))
            }
            _ => None,
        }
    }
}

impl Changes {
    pub(crate) fn none(staging: Staging) -> Self {
        Self { edits: Edits::default(), staging }
    }

    /// Whether there is nothing to commit.
    pub fn is_empty(&self) -> bool {
        !self.has_files() && self.edits.attachment.is_none()
    }

    /// Whether any file or directory would change.
    pub fn has_files(&self) -> bool {
        self.edits.paths().next().is_some()
    }

    /// The real paths that would change, sorted; a move has both its ends here.
    pub fn paths(&self) -> Vec<PathBuf> {
        let paths: BTreeSet<_> = self.edits.paths().collect();
        paths.into_iter().map(|path| path::to_os(path).into_owned()).collect()
    }

    /// About how much of the disk the change holds while it waits for an approval.
    pub fn staged_bytes(&self) -> u64 {
        let Edits { placed, attachment, .. } = &self.edits;
        let blobs = placed.values().filter_map(Placed::blob);
        let paths = self.edits.paths();
        (blobs.map(|(_, len)| len.next_multiple_of(BLOCK_BYTES)))
            .chain(paths.map(|path| path.len() as u64 + ENTRY_BYTES))
            .fold(attachment.as_ref().map_or(0, |data| data.len() as u64), u64::saturating_add)
    }

    /// Whether it may displace too much to be kept for an undo.
    pub fn may_have_no_undo(&self) -> bool {
        let carried: HashSet<_> = self.edits.placed.values().filter_map(Placed::carries).collect();
        let displaced =
            self.edits.taken.iter().filter(|(path, _)| !carried.contains(path.as_str()));
        displaced.map(|(_, stamp)| stamp.size).fold(0, u64::saturating_add) > MAX_UNDO_BYTES
    }

    /// What the caller should know about the change. It holds no file content.
    pub fn warnings(&self) -> Vec<String> {
        let mut split =
            self.edits.placed.iter().filter(|(path, what)| self.splits_link(path, what));
        let Some((first, _)) = split.next() else { return Vec::new() };
        let others = match split.count() {
            0 => String::new(),
            count => format!("; the same goes for {count} more of the files written"),
        };
        vec![format!("`{}` {HARD_LINK_WARNING}{others}", text::visible(first))]
    }

    /// Whether new content at `path` supersedes a file that has other hard links.
    pub(crate) fn splits_link(&self, path: &str, what: &Placed) -> bool {
        let Placed::Written { origin, .. } = what else { return false };
        let old = self.edits.taken.get(origin.as_deref().unwrap_or(path));
        old.is_some_and(|old| old.kind() == FileKind::File && old.links > 1)
    }

    /// Adds data that the ledger's [`Attachments`](crate::Attachments) commit with the files.
    pub fn attach(&mut self, data: String) {
        self.edits.attachment = Some(data);
    }

    /// Removes the blobs that were superseded or taken back.
    pub(crate) fn shed(&self) -> io::Result<()> {
        let blobs = self.edits.placed.values().filter_map(Placed::blob);
        let used: HashSet<_> = blobs.map(|(blob, _)| blob).collect();
        (0..self.staging.blobs)
            .filter(|blob| !used.contains(blob))
            .try_for_each(|blob| self.staging.remove_blob(blob))
    }
}
