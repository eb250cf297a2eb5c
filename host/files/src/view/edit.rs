//! Making and removing directories, removing files, and setting permissions and times.

use std::ffi::OsStr;

use neuron_core::ForbiddenPaths;
use rustix::io::Errno;

use super::View;
use super::inspect::Sight;
use super::resolve::{Target, names_dir};
use crate::error::{Fault, FileResult};
use crate::grant::Access;
use crate::metadata::{self, Attributes, FileKind};
use crate::overlay::Node;
use crate::tree::{Found, Tree};
use crate::{path, temp};

impl View {
    /// Stages a directory. Those above a write grant may be made too, since it needs them.
    pub fn mkdir(&self, spelled: &str, parents: bool, exist_ok: bool) -> FileResult<()> {
        self.attempt("create the directory", spelled, |tree, absolute| {
            let target = match self.find_for_dir(tree, absolute, true) {
                // A missing directory that `..` leaves again need not be made.
                Err(fault) if parents && fault.is(Errno::NOENT) => {
                    let real = temp::visible(self.land(tree, absolute, true).path);
                    self.find_for_dir(tree, &real, true)?
                }
                target => target?,
            };
            match target.found.kind() {
                Some(FileKind::Dir) if exist_ok => return Ok(()),
                Some(_) => return Err(Errno::EXIST.into()),
                None if parents => self.make_parents(tree, &target.path)?,
                None => {}
            }
            self.make_dir(tree, target.path, exist_ok)
        })
    }

    /// POSIX `mkdir`. Whatever the call can see to exist gives `EEXIST`, not a refusal.
    pub fn create_dir(&self, spelled: &str) -> FileResult<()> {
        self.attempt("create the directory", spelled, |tree, absolute| {
            match self.find_for_dir(tree, absolute, false) {
                // Most callers mean "unless it exists", so two calls may both make it.
                Ok(Target { path, found: Found::Missing }) => self.make_dir(tree, path, true),
                Ok(_) => Err(Errno::EXIST.into()),
                Err(fault) if fault.is_refusal() => match self.look(tree, absolute, false) {
                    Ok(Sight::Full(Target { found: Found::Missing, .. })) | Err(_) => Err(fault),
                    Ok(_) => Err(Errno::EXIST.into()),
                },
                Err(fault) => Err(fault),
            }
        })
    }

    /// Stages the removal of a file, a link or an empty directory.
    pub fn remove(&self, spelled: &str) -> FileResult<()> {
        self.remove_if(spelled, |_| Ok(()))
    }

    /// POSIX `unlink`.
    pub fn remove_file(&self, spelled: &str) -> FileResult<()> {
        self.remove_if(
            spelled,
            |found| if found.is_dir() { Err(Errno::ISDIR.into()) } else { Ok(()) },
        )
    }

    /// POSIX `rmdir`.
    pub fn remove_dir(&self, spelled: &str) -> FileResult<()> {
        self.remove_if(spelled, |found| match path::split(spelled.trim_end_matches('/')).1 {
            "." => Err(Errno::INVAL.into()),
            _ => found.require_dir(),
        })
    }

    /// Stages new permissions or times, for a link itself unless it is to be followed.
    pub fn set_attributes(&self, spelled: &str, follow: bool, set: Attributes) -> FileResult<()> {
        self.attempt("change", spelled, |tree, absolute| {
            let Target { path, found } = self.find(tree, absolute, Access::Write, follow)?;
            match found.kind() {
                Some(kind) if kind.is_special() => return Err(special()),
                // A directory's mode controls access to all beneath it, which may include a
                // forbidden place.
                Some(FileKind::Dir) if set.mode.is_some() => self.require_unsheltering(&path)?,
                _ if names_dir(spelled) => found.require_dir()?,
                _ => {}
            }
            tree.set_attributes(&path, &found, set)
        })
    }

    fn remove_if(
        &self,
        spelled: &str,
        fits: impl FnOnce(&Found) -> Result<(), Fault>,
    ) -> FileResult<()> {
        self.attempt("remove", spelled, |tree, absolute| {
            let target = self.find(tree, absolute, Access::Write, false)?;
            fits(&target.found)?;
            self.require_movable(tree, &target, spelled)?;
            if target.found.is_dir() {
                require_empty(tree, &target.path)?;
            }
            tree.require_writable_dir(path::parent(&target.path))?;
            tree.overlay.reserve(1, target.path.len())?;
            self.vacate(tree, &target)?;
            tree.set_entry(target.path, Node::Gone);
            Ok(())
        })
    }

    /// Passes an entry that exists and may be taken from its place.
    pub(super) fn require_movable(
        &self,
        tree: &mut Tree,
        target: &Target,
        spelled: &str,
    ) -> Result<(), Fault> {
        match target.found.kind() {
            None => return Err(Errno::NOENT.into()),
            Some(FileKind::File) => {}
            Some(FileKind::Dir | FileKind::Link) => self.require_unsheltering(&target.path)?,
            Some(_) => return Err(special()),
        }
        require_unmounted(tree, target)?;
        if names_dir(spelled) { target.found.require_dir() } else { Ok(()) }
    }

    pub(super) fn vacate(&self, tree: &mut Tree, target: &Target) -> Result<(), Fault> {
        tree.claim(&target.path, &target.found)?;
        if target.found.is_dir() {
            tree.overlay.drain_beneath(self.frame, &target.path);
        }
        Ok(())
    }

    pub(super) fn require_unsheltering(&self, real: &str) -> Result<(), Fault> {
        if self.forbidden.shelters(&path::to_os(real)) { Err(sheltering()) } else { Ok(()) }
    }

    /// As [`View::find`] for writing, but also above a write grant.
    fn find_for_dir(&self, tree: &mut Tree, absolute: &str, follow: bool) -> Result<Target, Fault> {
        let refusal = match self.find(tree, absolute, Access::Write, follow) {
            Err(refusal @ Fault::Ungranted(..)) => refusal,
            target => return target,
        };
        let path = self.land(tree, absolute, follow).path;
        let needed = (self.grants.iter())
            .any(|grant| grant.access == Access::Write && path::is_within(&grant.root, &path));
        match (needed && self.forbids(&path).is_none()).then(|| tree.lookup(&path)) {
            Some(Ok(found)) => Ok(Target { path, found }),
            _ => Err(refusal),
        }
    }

    pub(super) fn make_parents(&self, tree: &mut Tree, real: &str) -> Result<(), Fault> {
        let missing: Vec<_> = path::ancestors(real)
            .take_while(|dir| matches!(tree.lookup(dir), Ok(Found::Missing)))
            .collect();
        missing.into_iter().rev().try_for_each(|dir| self.make_dir(tree, dir.to_owned(), true))
    }

    fn make_dir(&self, tree: &mut Tree, real: String, shared: bool) -> Result<(), Fault> {
        let made = tree.overlay.make(self.frame, metadata::now_ns());
        add_entry(tree, real, Node::Dir { made, shared })
    }
}

/// Puts a new entry at a vacant path.
pub(super) fn add_entry(tree: &mut Tree, path: String, node: Node) -> Result<(), Fault> {
    tree.require_writable_dir(path::parent(&path))?;
    tree.overlay.reserve(1, path.len())?;
    tree.claim(&path, &Found::Missing)?;
    tree.set_entry(path, node);
    Ok(())
}

/// The temporary directory counts as a mount too.
pub(super) fn require_unmounted(tree: &mut Tree, target: &Target) -> Result<(), Fault> {
    let is_mounted = match tree.origin_of(&target.found).map(|(origin, _)| origin.to_owned()) {
        Some(origin) => tree.disk.is_mount_point(&origin)?,
        None => temp::contains(&target.path) && path::parent(&target.path) == "/",
    };
    if is_mounted {
        let why = "it is a mount point, which can be written to but not moved or removed";
        return Err(Fault::Explained(Errno::BUSY, why.into()));
    }
    Ok(())
}

pub(super) fn require_empty(tree: &mut Tree, dir: &str) -> Result<(), Fault> {
    let listing = tree.list(dir)?;
    if listing.keys().any(|name| ForbiddenPaths::is_credential_folder(OsStr::new(name))) {
        return Err(sheltering());
    }
    if listing.is_empty() { Ok(()) } else { Err(Errno::NOTEMPTY.into()) }
}

pub(super) fn sheltering() -> Fault {
    Fault::Forbidden("a forbidden place lies beneath it".into())
}

pub(super) fn special() -> Fault {
    Fault::Invalid("it is a pipe, socket or device, not a regular file".into())
}
