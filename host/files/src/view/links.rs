//! Making and reading links.
//!
//! A committed link outlives the call, and other programs follow it. So a link that a call makes,
//! or points elsewhere by moving it, must lead to a place within that call's grants. A later
//! change on the link's way can send it elsewhere, so it is checked again when the call ends.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustix::io::Errno;

use super::View;
use super::edit::add_entry;
use super::inspect::Sight;
use super::resolve::{Target, names_dir};
use crate::error::{Fault, FileResult};
use crate::grant::Access;
use crate::limits::MAX_PATH_BYTES;
use crate::metadata::{self, FileKind};
use crate::overlay::{Node, Spot};
use crate::pace::Pace;
use crate::tree::{Found, Tree};
use crate::{path, temp};

/// Names a link in a way that renames do not change.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum LinkId {
    Made(u64),
    /// By its path on the disk.
    Disk(String),
}

/// Where a link may lead.
#[derive(Clone)]
struct Bounds {
    /// It has the grants of the call that last pointed the link, which may be a callee that is gone.
    judge: Arc<View>,
    /// Where a link of the disk led before it was moved.
    former: Option<String>,
}

/// The links that a call and its finished callees have made, or pointed elsewhere.
#[derive(Default)]
pub(super) struct Pointed {
    links: BTreeMap<LinkId, Bounds>,
    judge: Option<Arc<View>>,
    /// What a paused [`View::check_links`] has left, by path.
    unchecked: Option<Vec<(String, Bounds)>>,
}

impl Pointed {
    pub fn absorb(&mut self, callee: &mut Self) {
        for (id, bounds) in std::mem::take(&mut callee.links) {
            self.insert(id, bounds);
        }
    }

    fn insert(&mut self, id: LinkId, mut bounds: Bounds) {
        if let Some(earlier) = self.links.remove(&id) {
            bounds.former = earlier.former;
        }
        self.links.insert(id, bounds);
    }

    /// Those that a commit would leave on the disk, by path.
    fn lasting(&self, tree: &Tree) -> Vec<(String, Bounds)> {
        let made = tree.overlay.nodes.iter().filter_map(|(path, node)| match node {
            Node::Link { made, .. } => {
                Some((path.clone(), self.links.get(&LinkId::Made(made.number))?.clone()))
            }
            _ => None,
        });
        let moved = self.links.iter().filter_map(|(id, bounds)| match id {
            LinkId::Disk(origin) => Some((tree.overlay.path_of_origin(origin)?, bounds.clone())),
            LinkId::Made(_) => None,
        });
        made.chain(moved).filter(|(path, _)| !temp::contains(path)).collect()
    }
}

impl View {
    /// Stages a symbolic link to `target`, which need not exist.
    pub fn symlink(&self, target: &str, spelled: &str) -> FileResult<()> {
        self.attempt("create the link", spelled, |tree, absolute| {
            match target {
                "" => return Err(Errno::NOENT.into()),
                _ if target.len() >= MAX_PATH_BYTES => return Err(Errno::NAMETOOLONG.into()),
                _ if target.contains('\0') => return Err(Errno::INVAL.into()),
                _ => {}
            }
            let Target { path, found } = self.find(tree, absolute, Access::Write, false)?;
            match found {
                Found::Missing if names_dir(spelled) => return Err(Errno::NOENT.into()),
                Found::Missing => self.require_unsheltering(&path)?,
                _ => return Err(Errno::EXIST.into()),
            }
            let target = path::canonical_text(target).into_owned();
            tree.require_writable_dir(path::parent(&path))?;
            if !temp::contains(&path) {
                require_plain_target(&target)?;
                self.require_confined(tree, &path, &target)?;
            }
            tree.overlay.reserve(0, target.len())?;
            let made = tree.overlay.make(self.frame, metadata::now_ns());
            let pointed = (!temp::contains(&path)).then_some((LinkId::Made(made.number), None));
            add_entry(tree, path, Node::Link { made, target })?;
            self.answer_for(pointed);
            Ok(())
        })
    }

    /// Fails if a link that the finished call made or moved now leads where it could not have been
    /// pointed. It pauses as under [`View::in_steps`].
    pub fn check_links(&self) -> FileResult<()> {
        if self.pointed.lock().links.is_empty() {
            return Ok(());
        }
        let (mut tree, pace) = (self.tree().lock(), Pace::start(true));
        let mut pointed = self.pointed.lock();
        let mut unchecked = pointed.unchecked.take().unwrap_or_else(|| pointed.lasting(&tree));
        while let Some((link, Bounds { judge, former })) = unchecked.pop() {
            let failure =
                |fault: Fault| fault.during("keep the link", &self.anchors.abbreviate(&link));
            let checked = tree.run(self.frame, false, |tree| {
                if former.is_some_and(|former| judge.land(tree, &link, true).path == former) {
                    return Ok(());
                }
                let target = tree.read_link(&link).ok_or(Fault::REPLACED)?;
                judge.require_confined(tree, &link, &target)
            });
            checked.map_err(failure)?;
            if let Err(pause) = pace.check() {
                pointed.unchecked = Some(unchecked);
                return Err(failure(pause.into()));
            }
        }
        Ok(())
    }

    /// Holds links to this call's grants until the root call ends.
    pub(super) fn answer_for(&self, links: impl IntoIterator<Item = (LinkId, Option<String>)>) {
        let mut pointed = self.pointed.lock();
        for (id, former) in links {
            let judge = pointed.judge.get_or_insert_with(|| {
                let (area, anchors) = (self.staging_area.clone(), self.anchors.clone());
                let view =
                    Self::staged_in(area, anchors, self.forbidden.clone(), self.grants.clone());
                Arc::new(view.through(self.links.clone()))
            });
            let bounds = Bounds { judge: judge.clone(), former };
            pointed.insert(id, bounds);
        }
    }

    /// The target of a symbolic link, as it was written.
    pub fn read_link(&self, spelled: &str) -> FileResult<String> {
        self.attempt("read the link", spelled, |tree, absolute| {
            let link = match self.look(tree, absolute, names_dir(spelled))? {
                Sight::Full(Target { found: Found::Missing, .. }) => {
                    return Err(Errno::NOENT.into());
                }
                Sight::Full(Target { path, found }) if found.kind() == Some(FileKind::Link) => {
                    if !self.may_read(tree, &path, &found) {
                        return Err(self.refusal(Access::Read, absolute, &path));
                    }
                    tree.touch(Access::Read, &path);
                    path
                }
                Sight::OnTheWay(path, FileKind::Link) => path,
                _ => return Err(Fault::Invalid("it is not a symbolic link".into())),
            };
            tree.read_link(&link).ok_or(Fault::REPLACED)
        })
    }

    /// Always fails, as on a file system without hard links: a second name would let a write
    /// through one grant reach a file under another.
    pub fn hard_link(&self, _source: &str, spelled: &str) -> FileResult<()> {
        let why = "hard links are not supported; copy the file, or make a symbolic link";
        Err(Fault::Explained(Errno::PERM, why.into()).during("create the hard link", spelled))
    }

    /// Checks the `links` at or beneath `from`, which is about to become `to`.
    ///
    /// Returns those that the move points elsewhere, for [`View::answer_for`].
    pub(super) fn require_confined_after_move(
        &self,
        tree: &mut Tree,
        links: &[String],
        from: &str,
        to: &str,
    ) -> Result<Vec<(LinkId, Option<String>)>, Fault> {
        let mut pointed = Vec::new();
        if temp::contains(to) {
            return Ok(pointed);
        }
        for link in links {
            let target = tree.read_link(link).ok_or(Fault::REPLACED)?;
            let moved = format!("{to}{}", &link[from.len()..]);
            if temp::contains(link) {
                require_plain_target(&target)?;
            } else if path::fold(&leads_to(link, &target)) == path::fold(&leads_to(&moved, &target))
            {
                continue;
            }
            self.require_confined(tree, &moved, &target)?;
            pointed.push(match tree.overlay.locate(link) {
                Spot::Link(made, _) => (LinkId::Made(made.number), None),
                Spot::Disk(origin) => {
                    let id = LinkId::Disk(origin.into_owned());
                    (id, (!temp::contains(link)).then(|| self.land(tree, link, true).path))
                }
                _ => return Err(Fault::REPLACED),
            });
        }
        Ok(pointed)
    }

    fn require_confined(&self, tree: &mut Tree, link: &str, target: &str) -> Result<(), Fault> {
        let absolute = leads_to(link, target);
        let (written, landing) = (path::fold(&absolute), self.land(tree, &absolute, true).path);
        if temp::contains(&landing) || path::is_within(&written, temp::TEMP_DIR) {
            let why = "a link would lead into the temporary directory, which ends with the call";
            return Err(Fault::Explained(Errno::PERM, why.into()));
        }
        if self.is_in_sight(&landing) && self.forbids(&landing).is_none() {
            return Ok(());
        }
        Err(match self.refusal(Access::Read, &absolute, &landing) {
            Fault::Ungranted(_, path) => Fault::LinkLeaves(path),
            forbidden => forbidden,
        })
    }
}

/// The absolute path that a link spells.
fn leads_to(link: &str, target: &str) -> String {
    if target.starts_with('/') { target.to_owned() } else { path::join(path::parent(link), target) }
}

/// Where `name/..` leads depends on whether `name` is a link, which a later call could change.
fn require_plain_target(target: &str) -> Result<(), Fault> {
    if path::names(target).skip_while(|name| *name == "..").any(|name| name == "..") {
        let why = "a link's target may have `..` only at its start";
        return Err(Fault::Explained(Errno::PERM, why.into()));
    }
    Ok(())
}
