//! The staged tree: what a call has put over the disk. It does no I/O.
//!
//! A call and its callees share one overlay. A callee's edits are logged, so that they can be
//! taken back at no cost to those that succeed.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;

use crate::error::Fault;
use crate::limits::{MAX_STAGED_ENTRIES, MAX_STAGED_PATH_BYTES};
use crate::metadata::Attributes;
use crate::staging::Blob;
use crate::stamp::Stamp;
use crate::{path, temp};

/// Numbers a call and its callees in the order they began, from 0. While a frame runs, every
/// higher number belongs to one of its callees.
pub(crate) type Frame = u32;
pub(crate) type DraftId = usize;

#[derive(Clone)]
pub(crate) enum Node {
    Gone,
    /// A new directory. It is `shared` if another call may make it too.
    Dir {
        made: Made,
        shared: bool,
    },
    /// A new symbolic link.
    Link {
        made: Made,
        target: String,
    },
    /// The disk's entry at this other path.
    Moved(String),
    File(DraftId),
}

/// What is known of a new directory or link.
#[derive(Clone, Copy)]
pub(crate) struct Made {
    /// Unique in the overlay.
    pub number: u64,
    pub author: Frame,
    pub at_ns: i64,
    pub attributes: Attributes,
}

/// Names a directory in a way that renames do not change.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum DirId {
    /// By its path on the disk.
    Disk(String),
    Made(u64),
}

/// A file's staged content: the first `kept` bytes of `origin`, then the blob.
#[derive(Clone, Default)]
pub(crate) struct Draft {
    pub origin: Option<String>,
    pub kept: u64,
    pub blob: Option<Blob>,
    pub len: u64,
    /// The frame that started it from nothing. Without one, it holds bytes from the disk.
    pub author: Option<Frame>,
    /// Whether it no longer merely adds to `origin`.
    pub rewritten: bool,
    /// The length before which a write needs a copy, as the bytes are not this frame's to change.
    pub frozen: u64,
    /// The last frame to change it.
    pub editor: Frame,
    /// When it was last written.
    pub modified_ns: i64,
    /// What the call has set explicitly.
    pub attributes: Attributes,
    /// Whether it is a database that has taken in its write-ahead log.
    pub is_checkpointed: bool,
}

/// An entry of the disk that the call removes, moves or writes.
#[derive(Clone, Copy)]
pub(crate) struct Taken {
    pub stamp: Stamp,
    pub draft: Option<DraftId>,
}

/// An entry of the disk that is given new permissions or times.
#[derive(Clone, Copy)]
pub(crate) struct Retouched {
    pub stamp: Stamp,
    pub attributes: Attributes,
}

/// What the overlay says of a path.
pub(crate) enum Spot<'a> {
    /// Whatever the disk has at this path.
    Disk(Cow<'a, str>),
    Missing,
    BeneathFile,
    Dir(Made),
    Link(Made, String),
    Draft(DraftId),
}

enum Undo {
    Node(String, Option<Node>),
    Taken(String, Option<Taken>),
    Draft(DraftId, Draft),
    Retouched(String, Option<Retouched>),
    Stale,
}

#[derive(Default)]
pub(crate) struct Overlay {
    pub nodes: BTreeMap<String, Node>,
    /// By their path on the disk.
    pub taken: BTreeMap<String, Taken>,
    /// By their path on the disk. A file that has a draft keeps its attributes there instead.
    pub retouched: BTreeMap<String, Retouched>,
    pub drafts: Vec<Draft>,
    /// A path that had changed between the call's first look and its edit.
    pub stale: Option<String>,
    /// The length of the shortest path that any node has had. A shorter path needs no lookup.
    shortest: Option<usize>,
    /// Where each new or moved entry was last put.
    last_paths: HashMap<DirId, String>,
    made: u64,
    log: Vec<Undo>,
    entries: usize,
    path_bytes: usize,
}

impl Overlay {
    pub fn locate<'a>(&self, path: &'a str) -> Spot<'a> {
        let nearest = std::iter::once(path)
            .chain(path::ancestors(path))
            .take_while(|above| self.shortest.is_some_and(|shortest| above.len() >= shortest))
            .find_map(|above| Some((self.nodes.get(above)?, &path[above.len()..])));
        match nearest {
            None => Spot::Disk(path.into()),
            Some((Node::Moved(origin), rest)) => Spot::Disk(format!("{origin}{rest}").into()),
            Some((Node::Dir { made, .. }, "")) => Spot::Dir(*made),
            Some((Node::Link { made, target }, "")) => Spot::Link(*made, target.clone()),
            Some((Node::File(draft), "")) => Spot::Draft(*draft),
            Some((Node::File(_) | Node::Link { .. }, _)) => Spot::BeneathFile,
            Some((Node::Gone | Node::Dir { .. }, _)) => Spot::Missing,
        }
    }

    /// Where a directory is now, unless it has been removed.
    pub fn path_of(&self, id: &DirId) -> Option<String> {
        match id {
            DirId::Made(number) => self.last_paths.get(id).cloned().filter(
                |path| matches!(self.locate(path), Spot::Dir(made) if made.number == *number),
            ),
            DirId::Disk(origin) => self.path_of_origin(origin),
        }
    }

    /// Where the disk's entry is now, unless it has been removed or has a draft.
    pub fn path_of_origin(&self, origin: &str) -> Option<String> {
        let carried = |above: &str| {
            let path = self.last_paths.get(&DirId::Disk(above.to_owned()))?;
            Some(format!("{path}{}", &origin[above.len()..]))
        };
        (std::iter::once(origin).chain(path::ancestors(origin)).filter_map(carried))
            .chain([origin.to_owned()])
            .find(|path| matches!(self.locate(path), Spot::Disk(found) if found == origin))
    }

    /// The nodes at any depth beneath `dir`, by their path relative to it.
    pub fn beneath(&self, dir: &str) -> impl Iterator<Item = (&str, &Node)> {
        let prefix = path::join(dir, "");
        let after = self.nodes.range::<str, _>((Bound::Included(&*prefix), Bound::Unbounded));
        after.map_while(move |(path, node)| Some((path.strip_prefix(&prefix)?, node)))
    }

    /// Counts entries against the limits, before an edit that must not stop halfway.
    pub fn reserve(&mut self, entries: usize, path_bytes: usize) -> Result<(), Fault> {
        self.entries += entries;
        self.path_bytes += path_bytes;
        if self.entries > MAX_STAGED_ENTRIES || self.path_bytes > MAX_STAGED_PATH_BYTES {
            return Err(Fault::Exhausted(format!(
                "a call may stage at most {MAX_STAGED_ENTRIES} entries, with {} MiB of paths",
                MAX_STAGED_PATH_BYTES >> 20
            )));
        }
        Ok(())
    }

    pub fn make(&mut self, author: Frame, at_ns: i64) -> Made {
        self.made += 1;
        Made { number: self.made, author, at_ns, attributes: Attributes::default() }
    }

    pub fn set(&mut self, frame: Frame, path: String, node: Node) {
        let logged = is_logged(frame, &path).then(|| path.clone());
        let old = self.insert(path, node);
        self.log.extend(logged.map(|path| Undo::Node(path, old)));
    }

    fn insert(&mut self, path: String, node: Node) -> Option<Node> {
        self.shortest = Some(self.shortest.map_or(path.len(), |shortest| shortest.min(path.len())));
        let id = match &node {
            Node::Dir { made, .. } => Some(DirId::Made(made.number)),
            Node::Moved(origin) => Some(DirId::Disk(origin.clone())),
            Node::Gone | Node::Link { .. } | Node::File(_) => None,
        };
        self.last_paths.extend(id.map(|id| (id, path.clone())));
        self.nodes.insert(path, node)
    }

    /// Takes out the nodes beneath `dir`, and returns them by their relative path.
    pub fn drain_beneath(&mut self, frame: Frame, dir: &str) -> Vec<(String, Node)> {
        let drained: Vec<_> =
            self.beneath(dir).map(|(rest, node)| (rest.to_owned(), node.clone())).collect();
        for (rest, _) in &drained {
            let path = path::join(dir, rest);
            let old = self.nodes.remove(&path);
            self.log.extend(is_logged(frame, &path).then_some(Undo::Node(path, old)));
        }
        drained
    }

    /// Notes that the call removes, moves or writes a disk entry. The commit checks the first stamp
    /// noted.
    pub fn take(&mut self, frame: Frame, origin: &str, stamp: Stamp, draft: Option<DraftId>) {
        let old = self.taken.get(origin).copied();
        let stamp = old.map_or(stamp, |old| old.stamp);
        self.taken.insert(origin.to_owned(), Taken { stamp, draft });
        self.log(frame, || Undo::Taken(origin.to_owned(), old));
    }

    /// Replaces what is set on a disk entry. The stamp of the first change is the one checked.
    pub fn retouch(&mut self, frame: Frame, origin: &str, stamp: Stamp, attributes: Attributes) {
        let old = self.retouched.get(origin).copied();
        let stamp = old.map_or(stamp, |old| old.stamp);
        self.retouched.insert(origin.to_owned(), Retouched { stamp, attributes });
        self.log(frame, || Undo::Retouched(origin.to_owned(), old));
    }

    pub fn mark_stale(&mut self, frame: Frame, path: &str) {
        if self.stale.is_none() {
            self.stale = Some(path.to_owned());
            self.log(frame, || Undo::Stale);
        }
    }

    pub fn add_draft(&mut self, draft: Draft) -> DraftId {
        self.drafts.push(draft);
        self.drafts.len() - 1
    }

    /// The draft's `frozen` as `frame` sees it: all of a caller's bytes are frozen to a callee.
    pub fn frozen(&self, frame: Frame, id: DraftId) -> u64 {
        let draft = &self.drafts[id];
        if draft.editor < frame { draft.frozen.max(draft.len) } else { draft.frozen }
    }

    pub fn edit_draft(&mut self, frame: Frame, id: DraftId) -> &mut Draft {
        let frozen = self.frozen(frame, id);
        let draft = &mut self.drafts[id];
        if draft.editor < frame {
            self.log.push(Undo::Draft(id, draft.clone()));
            (draft.editor, draft.frozen) = (frame, frozen);
        }
        draft
    }

    pub fn savepoint(&self) -> usize {
        self.log.len()
    }

    /// Makes the callees' edits the root call's own.
    pub fn forget_log(&mut self) {
        self.log.clear();
    }

    /// Takes back every edit since `savepoint`. A blob may be left longer than its draft.
    pub fn roll_back(&mut self, savepoint: usize) {
        for undo in self.log.split_off(savepoint.min(self.log.len())).into_iter().rev() {
            match undo {
                Undo::Node(path, Some(old)) => drop(self.insert(path, old)),
                Undo::Node(path, None) => drop(self.nodes.remove(&path)),
                Undo::Retouched(path, old) => restore(&mut self.retouched, path, old),
                Undo::Taken(path, old) => restore(&mut self.taken, path, old),
                Undo::Draft(id, old) => self.drafts[id] = old,
                Undo::Stale => self.stale = None,
            }
        }
    }

    fn log(&mut self, frame: Frame, undo: impl FnOnce() -> Undo) {
        if frame > 0 {
            self.log.push(undo());
        }
    }
}

/// A callee's temporary files go when it ends, however it ends, so they need no log.
fn is_logged(frame: Frame, path: &str) -> bool {
    frame > 0 && !temp::contains(path)
}

fn restore<T>(map: &mut BTreeMap<String, T>, path: String, old: Option<T>) {
    match old {
        Some(old) => map.insert(path, old),
        None => map.remove(&path),
    };
}
