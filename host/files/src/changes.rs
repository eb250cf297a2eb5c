//! The net effect of a call: which entries leave their place, and what takes which place.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::path::PathBuf;

use neuron_core::text;
use serde::{Deserialize, Serialize};

use crate::overlay::{Draft, Node};
use crate::path;
use crate::staging::{Blob, Staging};
use crate::stamp::{Kind, Stamp};
use crate::tree::Tree;

pub(crate) const HARD_LINK_WARNING: &str = "has other hard links, which keep the old content";
/// The least that a file takes on the disk.
const BLOCK_BYTES: u64 = 4096;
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
    /// A path that is known to have changed under the call.
    pub stale: Option<String>,
    pub attachment: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Placed {
    Dir {
        shared: bool,
    },
    Moved {
        origin: String,
    },
    /// New content, which supersedes that of `origin`. An empty file needs no blob.
    Written {
        origin: Option<String>,
        blob: Option<Blob>,
        len: u64,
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
        self.taken.keys().chain(self.placed.keys()).map(String::as_str)
    }
}

impl Placed {
    fn of(draft: &Draft) -> Self {
        let (blob, len) = (draft.blob, draft.len - draft.kept);
        match (draft.origin.clone(), blob) {
            (Some(origin), Some(blob)) if !draft.rewritten => Self::Appended { origin, blob, len },
            (Some(origin), None) if !draft.rewritten => Self::Moved { origin },
            (origin, _) => Self::Written { origin, blob, len },
        }
    }

    /// The entry of the disk that ends up here.
    pub fn carries(&self) -> Option<&str> {
        match self {
            Self::Moved { origin } | Self::Appended { origin, .. } => Some(origin),
            Self::Dir { .. } | Self::Written { .. } => None,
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

    pub(crate) fn of(tree: &mut Tree) -> Self {
        let overlay = &mut tree.overlay;
        let taken = std::mem::take(&mut overlay.taken).into_iter();
        let mut taken: BTreeMap<_, _> = taken.map(|(path, taken)| (path, taken.stamp)).collect();
        let mut placed = Vec::new();
        for (path, node) in std::mem::take(&mut overlay.nodes) {
            let what = match node {
                Node::Gone => continue,
                Node::Dir { shared, .. } => Placed::Dir { shared },
                Node::Moved(origin) => Placed::Moved { origin },
                Node::File(draft) => Placed::of(&overlay.drafts[draft]),
            };
            let unchanged = matches!(&what, Placed::Moved { origin } if *origin == path)
                && !path::ancestors(&path).any(|dir| taken.contains_key(dir));
            if unchanged {
                taken.remove(&path);
            } else {
                placed.push((path, what));
            }
        }
        let placed = placed.into_iter().collect();
        let edits = Edits { taken, placed, stale: overlay.stale.take(), attachment: None };
        Self { edits, staging: tree.staging.take() }
    }

    /// Whether there is nothing to commit.
    pub fn is_empty(&self) -> bool {
        !self.has_files() && self.edits.attachment.is_none()
    }

    /// Whether any file or directory would change.
    pub fn has_files(&self) -> bool {
        !self.edits.taken.is_empty() || !self.edits.placed.is_empty()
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
        old.is_some_and(|old| old.kind() == Kind::File && old.links > 1)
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
