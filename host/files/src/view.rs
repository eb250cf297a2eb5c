//! The files as one call sees them: where a path leads, and whether the call may use it.

mod browse;
mod edit;
mod file;
mod inspect;
mod links;
mod open;
mod rename;
mod resolve;

use std::path::Path;
use std::sync::{Arc, OnceLock, Weak};

use neuron_core::ForbiddenPaths;
use parking_lot::Mutex;

pub use browse::{Entry, Walker};
pub use file::File;
pub use inspect::Dir;
pub use open::OpenMode;

use self::links::Pointed;
use crate::anchors::{Anchors, Links};
use crate::changes::Changes;
use crate::disk::Disk;
use crate::error::{Fault, FileResult};
use crate::grant::{Access, Grant};
use crate::identity::Identities;
use crate::ledger::Ledger;
use crate::overlay::Frame;
use crate::path;
use crate::staging::{Discarded, Staging};
use crate::touched::Touched;
use crate::tree::Tree;

/// The files as one call sees them: the disk within its grants, under its staged writes.
pub struct View {
    anchors: Anchors,
    forbidden: Arc<ForbiddenPaths>,
    grants: Vec<Grant>,
    /// The symbolic links outside the grants that the granted paths go through.
    links: Links,
    pointed: Mutex<Pointed>,
    staging_area: Arc<Path>,
    discarded: Weak<Discarded>,
    /// Shared with callees and open files, and made on first use.
    tree: OnceLock<Arc<Mutex<Tree>>>,
    frame: Frame,
    /// Where a callee's edits begin, until its caller absorbs them.
    savepoint: Option<usize>,
    in_steps: bool,
    /// Whether it descends from [`View::beside`], and so stages nothing that would need taking
    /// back.
    is_beside: bool,
    /// Creating a file makes its missing parents, as a birth test's set-up may expect.
    pub(crate) makes_parents: bool,
}

/// See [`View::watch`].
pub struct Watch(Arc<Mutex<Tree>>);

impl Watch {
    /// As [`View::touched`].
    pub fn touched(&self) -> Touched {
        self.0.lock().touches.of(0)
    }
}

impl View {
    /// The view of a root call. It costs nothing until it is used.
    pub fn new(
        anchors: Anchors,
        forbidden: Arc<ForbiddenPaths>,
        grants: Vec<Grant>,
        ledger: &Ledger,
    ) -> Self {
        Self::staged_in(ledger.staging_area(), anchors, forbidden, grants)
    }

    pub(crate) fn staged_in(
        staging_area: Arc<Path>,
        anchors: Anchors,
        forbidden: Arc<ForbiddenPaths>,
        grants: Vec<Grant>,
    ) -> Self {
        Self {
            anchors,
            forbidden,
            grants,
            links: Links::default(),
            pointed: Mutex::default(),
            staging_area,
            discarded: Weak::new(),
            tree: OnceLock::new(),
            frame: 0,
            savepoint: None,
            in_steps: false,
            is_beside: false,
            makes_parents: false,
        }
    }

    /// A callee's view, with its own grants and all that was staged so far.
    ///
    /// Absorb it or drop it before writing through this one again: dropping it takes its writes
    /// back, with those of its own callees.
    pub fn nested(&self, grants: Vec<Grant>) -> Self {
        self.callee(grants, self.is_beside)
    }

    /// A read-only view for a callee that runs concurrently. It may be used and dropped at any
    /// time, since neither it nor its callees can write.
    pub fn beside(&self) -> Self {
        self.callee(self.grants.clone(), true)
    }

    fn callee(&self, mut grants: Vec<Grant>, is_beside: bool) -> Self {
        grants.retain(|grant| !is_beside || grant.access == Access::Read);
        let mut tree = self.tree().lock();
        Self {
            anchors: self.anchors.clone(),
            forbidden: self.forbidden.clone(),
            grants,
            links: self.links.clone(),
            pointed: Mutex::default(),
            staging_area: self.staging_area.clone(),
            discarded: Weak::new(),
            tree: self.tree.clone(),
            frame: tree.begin_callee(self.frame),
            savepoint: (!is_beside).then(|| tree.overlay.savepoint()),
            in_steps: false,
            is_beside,
            makes_parents: false,
        }
    }

    /// Makes slow operations pause, here and in the files that are opened from now on.
    ///
    /// After about a millisecond, such an operation fails with [`ErrorCode::Again`], having changed
    /// nothing that shows. Repeating it continues its work, and not repeating it gives the work up.
    ///
    /// [`ErrorCode::Again`]: crate::ErrorCode::Again
    #[must_use]
    pub fn in_steps(mut self) -> Self {
        self.in_steps = true;
        self
    }

    /// Sends the staged files to `discarded` if this root view, or its [`Changes`], is dropped.
    #[must_use]
    pub fn discarding_into(mut self, discarded: &Arc<Discarded>) -> Self {
        self.discarded = Arc::downgrade(discarded);
        self
    }

    /// Turns [`View::in_steps`] on or off.
    pub fn set_in_steps(&mut self, in_steps: bool) {
        self.in_steps = in_steps;
    }

    /// Lets the call follow the links that its grants were resolved through, in place of its caller's.
    #[must_use]
    pub fn through(mut self, links: Links) -> Self {
        self.links = links;
        self
    }

    /// Makes a successful callee's writes this call's own.
    pub fn absorb(&self, mut callee: Self) {
        if callee.savepoint.take().is_some() {
            self.pointed.lock().absorb(callee.pointed.get_mut());
            let mut tree = self.tree().lock();
            tree.close_databases(callee.frame);
            if self.frame == 0 {
                tree.overlay.forget_log();
            }
        }
    }

    /// Whether a grant gives `access` to a real path that is not forbidden.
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
        self.tree.get().map(|tree| tree.lock().touches.of(self.frame)).unwrap_or_default()
    }

    /// Tells what a root call touched even after its view is gone, as a cancelled call's is.
    pub fn watch(&self) -> Watch {
        Watch(self.tree().clone())
    }

    /// The net effect of a finished root call, which has passed [`View::check_links`].
    pub fn into_changes(self) -> Changes {
        match self.tree.get() {
            Some(tree) => Changes::of(&mut tree.lock()),
            None => Changes::none(Staging::new(self.staging_area.clone())),
        }
    }

    fn tree(&self) -> &Arc<Mutex<Tree>> {
        self.tree.get_or_init(|| {
            let forbidden = Identities::of(self.forbidden.clone(), self.anchors.clone());
            let disk = Disk::new(self.anchors.on_machine("/"), forbidden);
            let staging = Staging::new(self.staging_area.clone());
            Arc::new(Mutex::new(Tree::new(disk, staging.discarding_into(self.discarded.clone()))))
        })
    }

    fn run<T>(&self, operation: impl FnOnce(&mut Tree) -> Result<T, Fault>) -> Result<T, Fault> {
        self.tree().lock().run(self.frame, self.in_steps, operation)
    }

    /// Runs an operation on a guest's path, and names both in its failure.
    fn attempt<T>(
        &self,
        verb: &str,
        spelled: &str,
        operation: impl FnOnce(&mut Tree, &str) -> Result<T, Fault>,
    ) -> FileResult<T> {
        let run = |absolute: String| {
            self.run(|tree| {
                operation(tree, &absolute).map_err(|fault| self.explain(tree, &absolute, fault))
            })
        };
        self.anchors.expand(spelled).and_then(run).map_err(|fault| fault.during(verb, spelled))
    }
}

impl Drop for View {
    fn drop(&mut self) {
        if self.frame == 0 {
            return;
        }
        let mut tree = self.tree().lock();
        tree.end_callee(self.frame);
        if let Some(savepoint) = self.savepoint {
            tree.overlay.roll_back(savepoint);
        }
    }
}
