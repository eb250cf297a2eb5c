//! Making and reading links.
//!
//! A committed link outlives the call, and other programs follow it. So a link that a call makes,
//! or points elsewhere by moving it, must lead to a place within that call's grants.

use rustix::io::Errno;

use super::View;
use super::edit::add_entry;
use super::inspect::Sight;
use super::resolve::{Target, names_dir};
use crate::error::{Fault, FileResult};
use crate::grant::Access;
use crate::limits::MAX_PATH_BYTES;
use crate::metadata::{self, FileKind};
use crate::overlay::Node;
use crate::tree::{Found, Tree};
use crate::{path, temp};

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
            add_entry(tree, path, Node::Link { made, target })
        })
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
    pub(super) fn require_confined_after_move(
        &self,
        tree: &mut Tree,
        links: &[String],
        from: &str,
        to: &str,
    ) -> Result<(), Fault> {
        if temp::contains(to) {
            return Ok(());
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
        }
        Ok(())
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
