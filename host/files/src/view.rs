//! One call's window on the files: where a path lands, and whether the call may go there.

mod browse;
mod edit;
mod file;
mod open;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use neuron_core::{Error, ForbiddenPaths};
use parking_lot::Mutex;

pub use browse::{Entry, Walker};
pub use file::File;
pub use open::OpenMode;

use crate::anchors::{Anchors, Links};
use crate::changes::Changes;
use crate::disk::Disk;
use crate::error::Fault;
use crate::grant::{Access, Grant};
use crate::identity::Identities;
use crate::ledger::{HOLDING_PREFIX, Ledger};
use crate::overlay::Frame;
use crate::path::{self, Landing};
use crate::staging::Staging;
use crate::stamp::Kind;
use crate::touched::Touched;
use crate::tree::{Found, Tree};

/// The files as one call sees them: the disk within its grants, under its staged writes.
pub struct View {
    anchors: Anchors,
    floor: Arc<ForbiddenPaths>,
    grants: Vec<Grant>,
    /// The links outside the grants by which those were named.
    links: Links,
    staging_area: Arc<Path>,
    /// Shared with callees and open files, and made on first use.
    tree: OnceLock<Arc<Mutex<Tree>>>,
    frame: Frame,
    /// Where a callee's edits begin, until its caller absorbs them.
    savepoint: Option<usize>,
    /// Creating a file makes its missing parents, as a birth test's set-up may expect.
    pub(crate) makes_parents: bool,
}

/// See [`View::watch`].
pub struct Watch(Arc<Mutex<Tree>>);

impl Watch {
    /// As [`View::touched`].
    pub fn touched(&self) -> Touched {
        self.0.lock().touches.of(0).unwrap_or_default()
    }
}

/// A path that the call may use, and what is there.
struct Target {
    path: String,
    found: Found,
}

impl View {
    /// The view of a root call. It costs nothing until it is used.
    pub fn new(
        anchors: Anchors,
        floor: Arc<ForbiddenPaths>,
        grants: Vec<Grant>,
        ledger: &Ledger,
    ) -> Self {
        Self::staged_in(ledger.staging_area(), anchors, floor, grants)
    }

    pub(crate) fn staged_in(
        staging_area: Arc<Path>,
        anchors: Anchors,
        floor: Arc<ForbiddenPaths>,
        grants: Vec<Grant>,
    ) -> Self {
        let (tree, links) = Default::default();
        let (frame, savepoint, makes_parents) = (0, None, false);
        Self { anchors, floor, grants, links, staging_area, tree, frame, savepoint, makes_parents }
    }

    /// A callee's view, with its own grants and all that was staged so far.
    ///
    /// Absorb it or drop it before using this one again: dropping it takes its writes back.
    pub fn nested(&self, grants: Vec<Grant>) -> Self {
        let mut tree = self.tree().lock();
        tree.frames += 1;
        let frame = tree.frames;
        tree.touches.begin(frame);
        Self {
            anchors: self.anchors.clone(),
            floor: self.floor.clone(),
            grants,
            links: self.links.clone(),
            staging_area: self.staging_area.clone(),
            tree: self.tree.clone(),
            frame,
            savepoint: Some(tree.overlay.savepoint()),
            makes_parents: false,
        }
    }

    /// Lets the call follow the links that its grants were resolved through, in place of its caller's.
    #[must_use]
    pub fn through(mut self, links: Links) -> Self {
        self.links = links;
        self
    }

    /// As [`Anchors::trace_given`], for a path that this call chose: it follows only the links
    /// that the call itself may.
    pub fn trace(&self, spelled: &str, links: &mut Links) -> Result<PathBuf, Error> {
        let absolute = self.anchors.expand(spelled).map_err(|fault| fault.unusable(spelled))?;
        let note = |link: &str| links.0.extend([link.to_owned()]);
        let landing = self.follow(&mut self.tree().lock(), &absolute, true, note);
        landing.real_path().map_err(|fault| fault.unusable(spelled))
    }

    /// Makes a successful callee's writes this call's own.
    pub fn absorb(&self, mut callee: Self) {
        callee.savepoint = None;
        if self.frame == 0 {
            self.tree().lock().overlay.forget_log();
        }
    }

    /// Whether a grant gives `access` to a real path that the floor leaves open.
    pub fn reaches(&self, access: Access, real_path: &Path) -> bool {
        self.permits(access, &path::to_text(real_path))
    }

    /// What this call was granted.
    pub fn grants(&self) -> &[Grant] {
        &self.grants
    }

    /// Where this call's paths start.
    pub fn anchors(&self) -> &Anchors {
        &self.anchors
    }

    /// The paths that this call and its finished callees have used so far.
    pub fn touched(&self) -> Touched {
        self.tree.get().and_then(|tree| tree.lock().touches.of(self.frame)).unwrap_or_default()
    }

    /// Tells what a root call touched even after its view is gone, as a cancelled call's is.
    pub fn watch(&self) -> Watch {
        Watch(self.tree().clone())
    }

    /// The net effect of a finished root call.
    pub fn into_changes(self) -> Changes {
        match self.tree.get() {
            Some(tree) => Changes::of(&mut tree.lock()),
            None => Changes::none(Staging::new(self.staging_area.clone())),
        }
    }

    fn tree(&self) -> &Arc<Mutex<Tree>> {
        self.tree.get_or_init(|| {
            let forbidden = Identities::of(self.floor.clone(), self.anchors.clone());
            let disk = Disk::new(self.anchors.on_machine("/"), forbidden);
            Arc::new(Mutex::new(Tree::new(disk, Staging::new(self.staging_area.clone()))))
        })
    }

    fn is_granted(&self, access: Access, real: &str) -> bool {
        self.grants.iter().any(|grant| grant.access == access && grant.covers(real))
    }

    fn is_in_sight(&self, real: &str) -> bool {
        self.grants.iter().any(|grant| grant.covers(real))
    }

    fn forbids(&self, real: &str) -> Option<String> {
        self.floor.forbids(&path::to_os(real)).or_else(|| {
            let held = real.contains(HOLDING_PREFIX)
                && path::names(real).any(|name| name.starts_with(HOLDING_PREFIX));
            held.then(|| "it belongs to a commit in progress".to_owned())
        })
    }

    fn permits(&self, access: Access, real: &str) -> bool {
        self.is_granted(access, real) && self.forbids(real).is_none()
    }

    /// Whether the call may see what was found: it can read there, or it supplied all of it.
    fn may_read(&self, tree: &Tree, real: &str, found: &Found) -> bool {
        let author = match found {
            Found::Dir(author) => Some(*author),
            Found::Draft(draft) => tree.overlay.drafts[*draft].author,
            Found::Missing | Found::Disk(..) => None,
        };
        let supplied = author.is_some_and(|author| author >= self.frame);
        self.permits(Access::Read, real) || (supplied && self.permits(Access::Write, real))
    }

    fn land(&self, tree: &mut Tree, absolute: &str, follow_last: bool) -> Landing {
        if !follow_last && !absolute.contains("/..") && tree.is_plain_dir(path::parent(absolute)) {
            return Landing { path: absolute.to_owned(), lost: false };
        }
        self.follow(tree, absolute, follow_last, |_| ())
    }

    /// A name that the guest chose counts as a link only where the guest may know of one, so that
    /// no outcome depends on what lies outside its grants.
    fn follow(
        &self,
        tree: &mut Tree,
        absolute: &str,
        follow_last: bool,
        mut note: impl FnMut(&str),
    ) -> Landing {
        let anchored = self.anchors.anchored_names(absolute);
        path::follow(absolute, follow_last, |path, position| {
            let is_chosen = position.is_some_and(|position| position >= anchored);
            if is_chosen && !self.is_in_sight(path) && !self.links.0.contains(path) {
                return None;
            }
            // A link in a forbidden place is as secret as a file there.
            let target = tree.read_link(path).filter(|_| self.forbids(path).is_none())?;
            note(path);
            Some(target)
        })
    }

    /// Resolves a path and judges where it lands. No failure shows before the judgement.
    fn find(
        &self,
        tree: &mut Tree,
        absolute: &str,
        access: Access,
        follow_last: bool,
    ) -> Result<Target, Fault> {
        let mut landing = self.land(tree, absolute, false);
        let mut found = tree.lookup(&landing.path);
        if follow_last && found.as_ref().is_ok_and(|found| found.kind() == Some(Kind::Link)) {
            landing = self.land(tree, absolute, true);
            found = tree.lookup(&landing.path);
        }
        let permitted = match (access, &found) {
            (Access::Read, Ok(found)) => self.may_read(tree, &landing.path, found),
            _ => self.permits(access, &landing.path),
        };
        if !permitted {
            return Err(self.refusal(access, absolute, &landing.path));
        }
        if landing.lost {
            return Err(Fault::Os(std::io::Error::other("it leads through too many links")));
        }
        Ok(Target { path: landing.path, found: found? })
    }

    /// As [`View::find`], for a call that will act on what it learns.
    fn observe(&self, tree: &mut Tree, absolute: &str) -> Result<Target, Fault> {
        let target = self.find(tree, absolute, Access::Read, true)?;
        tree.note(&target.path, &target.found);
        Ok(target)
    }

    /// Speaks of the path as it was written, unless a link within the grants led astray.
    fn refusal(&self, access: Access, absolute: &str, real: &str) -> Fault {
        let written = path::fold(absolute);
        let judged =
            if self.is_in_sight(&written) || self.is_in_sight(real) { real } else { &written };
        match self.forbids(judged) {
            Some(rule) => Fault::Forbidden(rule),
            None => Fault::Ungranted(access, self.anchors.abbreviate(&written)),
        }
    }

    /// Runs an operation on a guest's path, and names both in its failure.
    fn attempt<T>(
        &self,
        verb: &str,
        spelled: &str,
        operation: impl FnOnce(&mut Tree, &str) -> Result<T, Fault>,
    ) -> crate::FileResult<T> {
        (self.anchors.expand(spelled))
            .and_then(|absolute| operation(&mut self.tree().lock(), &absolute))
            .map_err(|fault| fault.during(verb, spelled))
    }
}

impl Drop for View {
    fn drop(&mut self) {
        if self.frame == 0 {
            return;
        }
        let mut tree = self.tree().lock();
        tree.touches.end(self.frame);
        if let Some(savepoint) = self.savepoint {
            tree.overlay.roll_back(savepoint);
        }
    }
}
