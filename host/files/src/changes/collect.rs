//! Reducing a finished call's overlay to its net effect.

use std::collections::{BTreeMap, HashSet};
use std::ops::Bound;

use super::{Changes, Edits, Placed, Retouch};
use crate::metadata::{Attributes, OWNER_EDITS};
use crate::overlay::{Draft, Node, Overlay, Retouched};
use crate::stamp::Stamp;
use crate::tree::Tree;
use crate::{path, temp};

impl Changes {
    pub(crate) fn of(tree: &mut Tree) -> Self {
        tree.close_databases(0);
        let overlay = std::mem::take(&mut tree.overlay);
        let mut edits = Edits {
            taken: overlay.taken.iter().map(|(path, taken)| (path.clone(), taken.stamp)).collect(),
            stale: overlay.stale.clone(),
            unsafe_database: tree.databases.unsafe_to_commit.take(),
            ..Edits::default()
        };
        for (path, node) in overlay.nodes.iter().filter(|(path, _)| !temp::contains(path)) {
            edits.place(&overlay, path, node);
        }
        for (origin, retouched) in &overlay.retouched {
            edits.retouch(&overlay, origin, retouched);
        }
        edits.unlock_removed_dirs();
        // Handles that are still open keep using their drafts.
        tree.overlay.drafts = overlay.drafts;
        Self { edits, staging: tree.staging.take() }
    }
}

impl Edits {
    fn place(&mut self, overlay: &Overlay, path: &str, node: &Node) {
        let (what, attributes) = match node {
            Node::Gone => return,
            Node::Dir { made, shared } => {
                (Placed::Dir { shared: *shared, like: None }, made.attributes)
            }
            Node::Link { made, target } => {
                (Placed::Link { target: target.clone() }, made.attributes)
            }
            Node::Moved(origin) => {
                (Placed::Moved { origin: origin.clone() }, Attributes::default())
            }
            Node::File(id) => {
                let draft = &overlay.drafts[*id];
                (Placed::of(draft), attributes_of(overlay, draft))
            }
        };
        let origin = what.carries().map(|origin| (origin.to_owned(), overlay.taken[origin].stamp));
        self.set_attributes(path, Retouch { attributes, origin });
        let unchanged = matches!(&what, Placed::Moved { origin } if origin == path)
            && !path::ancestors(path).any(|dir| self.taken.contains_key(dir));
        if unchanged {
            self.taken.remove(path);
        } else {
            self.placed.insert(path.to_owned(), what);
        }
    }

    fn retouch(&mut self, overlay: &Overlay, origin: &str, retouched: &Retouched) {
        let Retouched { stamp, attributes } = *retouched;
        let path = overlay.path_of_origin(origin).filter(|path| !temp::contains(path));
        let is_edited = has_any_within(&self.taken, origin)
            || path.as_ref().is_some_and(|path| has_any_within(&self.placed, path));
        if is_read_only_dir(&stamp) && is_edited && attributes.mode.is_some() {
            self.unlocked.insert(origin.to_owned(), stamp);
        }
        if let Some(path) = path {
            let origin = Some((origin.to_owned(), stamp));
            self.set_attributes(&path, Retouch { attributes, origin });
        }
    }

    /// The commit removes a directory by moving it away, which unlike `rmdir` needs write permission.
    fn unlock_removed_dirs(&mut self) {
        let carried: HashSet<_> = self.placed.values().filter_map(Placed::carries).collect();
        let removed = self.taken.iter().filter(|(path, _)| !carried.contains(path.as_str()));
        let read_only = removed.filter(|(_, stamp)| is_read_only_dir(stamp));
        self.unlocked.extend(read_only.map(|(path, stamp)| (path.clone(), *stamp)));
    }

    /// Leaves out a mode that the entry has anyway.
    fn set_attributes(&mut self, path: &str, mut retouch: Retouch) {
        if let Some((origin, stamp)) = &retouch.origin
            && !self.unlocked.contains_key(origin)
        {
            retouch.attributes.mode.take_if(|mode| *mode == stamp.permissions());
        }
        if !retouch.attributes.is_empty() {
            self.retouched.insert(path.to_owned(), retouch);
        }
    }
}

impl Placed {
    fn of(draft: &Draft) -> Self {
        let (blob, len) = (draft.blob, draft.len - draft.kept);
        match (draft.origin.clone(), blob.filter(|_| len > 0)) {
            (Some(origin), Some(blob)) if !draft.rewritten => Self::Appended { origin, blob, len },
            (Some(origin), None) if !draft.rewritten => Self::Moved { origin },
            (origin, blob) => {
                let is_fresh = origin.is_none() && draft.attributes.mode.is_none();
                Self::Written { origin, blob, len, is_fresh }
            }
        }
    }
}

/// The permissions and times to set on a draft's file. An append that was truncated away again
/// changes only the modification time, and only if this user owns the file.
fn attributes_of(overlay: &Overlay, draft: &Draft) -> Attributes {
    let is_cut_off = !draft.rewritten && draft.blob.is_some() && draft.len == draft.kept;
    let is_own = |origin: &String| overlay.taken[origin].stamp.is_own();
    let modified_ns =
        (is_cut_off && draft.origin.as_ref().is_some_and(is_own)).then_some(draft.modified_ns);
    draft.attributes.over(Attributes { modified_ns, ..Attributes::default() })
}

fn is_read_only_dir(stamp: &Stamp) -> bool {
    stamp.is_dir() && stamp.mode & OWNER_EDITS != OWNER_EDITS
}

fn has_any_within<T>(entries: &BTreeMap<String, T>, dir: &str) -> bool {
    let prefix = path::join(dir, "");
    let mut after = entries.range::<str, _>((Bound::Included(&*prefix), Bound::Unbounded));
    entries.contains_key(dir) || after.next().is_some_and(|(path, _)| path.starts_with(&prefix))
}
