//! Where a path leads, and whether the call may use it.

use std::path::PathBuf;

use neuron_core::Error;
use rustix::io::Errno;

use super::View;
use crate::anchors::Links;
use crate::error::Fault;
use crate::grant::Access;
use crate::ledger::HOLDING_PREFIX;
use crate::metadata::FileKind;
use crate::overlay::Spot;
use crate::path::{self, Hop, Landing};
use crate::temp;
use crate::tree::{Found, Tree};

/// A path that the call may use, as the overlay's key, and what is there.
pub(super) struct Target {
    pub path: String,
    pub found: Found,
}

/// Whether the way that a path ends says that it must be a directory.
pub(super) fn names_dir(spelled: &str) -> bool {
    spelled.ends_with('/') || spelled.ends_with("/.")
}

/// Resolves only the links in the temporary directory. A hint may quote the result, since the guest
/// wrote every part of it.
fn spell_out(tree: &mut Tree, absolute: &str) -> String {
    let landing = path::follow(absolute, true, |path| {
        let key = temp::key(tree.frame, path)?;
        tree.read_link(&key)
    });
    landing.path
}

impl View {
    /// As [`Anchors::trace_given`](crate::Anchors::trace_given), for a path that this call chose:
    /// it follows only the links that the call itself may.
    pub fn trace(&self, spelled: &str, links: &mut Links) -> Result<PathBuf, Error> {
        let note = |link: &str| links.0.extend([link.to_owned()]);
        (self.anchors.expand(spelled))
            .and_then(|absolute| {
                self.run(|tree| self.follow(tree, &absolute, true, note).real_path())
            })
            .map_err(|fault| fault.unusable(spelled))
    }

    pub(super) fn is_granted(&self, access: Access, key: &str) -> bool {
        temp::contains(key)
            || self.grants.iter().any(|grant| grant.access == access && grant.covers(key))
    }

    /// Whether a grant of either kind covers it.
    pub(super) fn is_in_sight(&self, key: &str) -> bool {
        temp::contains(key) || self.grants.iter().any(|grant| grant.covers(key))
    }

    pub(super) fn forbids(&self, key: &str) -> Option<String> {
        self.forbidden.forbids(&path::to_os(key)).or_else(|| {
            let held = key.contains(HOLDING_PREFIX)
                && path::names(key).any(|name| name.starts_with(HOLDING_PREFIX));
            held.then(|| "it belongs to a commit in progress".to_owned())
        })
    }

    pub(super) fn permits(&self, access: Access, key: &str) -> bool {
        self.is_granted(access, key) && self.forbids(key).is_none()
    }

    /// Whether the call may see what was found: it can read there, or it supplied all of it.
    pub(super) fn may_read(&self, tree: &Tree, key: &str, found: &Found) -> bool {
        let author = match found {
            Found::Dir(made) | Found::Link(made, _) => Some(made.author),
            Found::Draft(draft) => tree.overlay.drafts[*draft].author,
            Found::Missing | Found::Disk(..) => None,
        };
        let supplied = author.is_some_and(|author| author >= self.frame);
        self.permits(Access::Read, key) || (supplied && self.permits(Access::Write, key))
    }

    /// Where a path leads, as the overlay's key.
    pub(super) fn land(&self, tree: &mut Tree, absolute: &str, follow_last: bool) -> Landing {
        if !follow_last && !absolute.contains("/..") {
            let key = tree.key(absolute.to_owned());
            if tree.is_plain_dir(path::parent(&key)) {
                return Landing { path: key, ..Landing::default() };
            }
        }
        let landing = self.follow(tree, absolute, follow_last, |_| ());
        Landing { path: tree.key(landing.path), ..landing }
    }

    /// Resolves a path. A link whose name the guest chose is followed only where the guest may know
    /// of it, so that no outcome depends on what lies outside its grants. The targets of the
    /// guest's own links count as chosen by it too.
    fn follow(
        &self,
        tree: &mut Tree,
        absolute: &str,
        follow_last: bool,
        mut note: impl FnMut(&str),
    ) -> Landing {
        let anchored = self.anchors.anchored_names(absolute);
        path::follow_chosen(absolute, anchored, follow_last, |path, is_chosen| {
            let key = tree.key(path.to_owned());
            let is_in_sight = self.is_in_sight(&key);
            if is_chosen && !is_in_sight && !self.links.0.contains(path) {
                return None;
            }
            // A link in a forbidden place is as secret as a file there.
            let target = tree.read_link(&key).filter(|_| self.forbids(&key).is_none())?;
            note(path);
            let is_own =
                temp::contains(&key) || matches!(tree.overlay.locate(&key), Spot::Link(..));
            let anchored = is_own.then(|| match target.starts_with('/') {
                true => self.anchors.anchored_names(&target),
                false => 0,
            });
            Some(Hop { target, anchored, is_movable: is_in_sight })
        })
    }

    /// Resolves a path and checks the grants for where it leads. No other failure is reported
    /// before that check.
    pub(super) fn find(
        &self,
        tree: &mut Tree,
        absolute: &str,
        access: Access,
        follow_last: bool,
    ) -> Result<Target, Fault> {
        let mut landing = self.land(tree, absolute, false);
        let mut found = tree.lookup(&landing.path);
        if follow_last && found.as_ref().is_ok_and(|found| found.kind() == Some(FileKind::Link)) {
            landing = self.land(tree, absolute, true);
            found = tree.lookup(&landing.path);
        }
        let permitted = match (access, &found) {
            (Access::Read, Ok(found)) => self.may_read(tree, &landing.path, found),
            _ => self.permits(access, &landing.path),
        };
        if !permitted {
            return Err(self.refusal(access, &spell_out(tree, absolute), &landing.path));
        }
        if landing.lost {
            return Err(Fault::Explained(Errno::LOOP, "it leads through too many links".into()));
        }
        for dir in landing.left {
            // What the call may not see counts as a directory, whatever it is.
            let dir = tree.key(dir);
            if self.is_in_sight(&dir) && self.forbids(&dir).is_none() {
                tree.lookup(&dir)?.require_dir()?;
            }
        }
        tree.require_searchable(&landing.path)?;
        Ok(Target { path: landing.path, found: found? })
    }

    /// As [`View::find`], under a grant of either kind. A refusal asks for `fs-read`.
    pub(super) fn find_in_sight(
        &self,
        tree: &mut Tree,
        absolute: &str,
        follow_last: bool,
    ) -> Result<Target, Fault> {
        match self.find(tree, absolute, Access::Read, follow_last) {
            Err(refusal @ Fault::Ungranted(..)) => {
                self.find(tree, absolute, Access::Write, follow_last).map_err(|fault| {
                    if matches!(fault, Fault::Ungranted(..)) { refusal } else { fault }
                })
            }
            found => found,
        }
    }

    /// As [`View::find`], for a call that will act on what it learns.
    pub(super) fn observe(&self, tree: &mut Tree, absolute: &str) -> Result<Target, Fault> {
        let target = self.find(tree, absolute, Access::Read, true)?;
        tree.note(&target.path, &target.found);
        Ok(target)
    }

    /// The error for a refused path. It names the path as it was written, unless a link within the
    /// grants led elsewhere.
    pub(super) fn refusal(&self, access: Access, absolute: &str, key: &str) -> Fault {
        let written = path::fold(absolute);
        let is_temporary = path::is_within(&written, temp::TEMP_DIR);
        let is_known = is_temporary || self.is_in_sight(&written) || self.is_in_sight(key);
        match self.forbids(if is_known { key } else { &written }) {
            Some(rule) => Fault::Forbidden(rule),
            None if is_temporary && self.is_in_sight(key) => {
                Fault::Ungranted(access, self.anchors.abbreviate(key))
            }
            None => Fault::Ungranted(access, self.anchors.abbreviate(&written)),
        }
    }

    /// Adds to a "no such file" the existing name that was probably meant.
    pub(super) fn explain(&self, tree: &mut Tree, absolute: &str, fault: Fault) -> Fault {
        if !fault.is(Errno::NOENT) || (absolute.is_ascii() && !absolute.contains(' ')) {
            return fault;
        }
        let missing = self.land(tree, absolute, true).path;
        let near = self.is_in_sight(&missing).then(|| tree.near_match(&missing)).flatten();
        match near.filter(|near| self.forbids(near).is_none()) {
            Some(near) => Fault::NearMiss(self.anchors.abbreviate(&temp::visible(near))),
            None => fault,
        }
    }
}
