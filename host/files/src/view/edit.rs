//! Mkdir, remove and rename.

use std::ffi::OsStr;
use std::io;

use neuron_core::ForbiddenPaths;
use rustix::io::Errno;

use super::{Target, View};
use crate::error::{Fault, FileResult};
use crate::grant::Access;
use crate::limits::MAX_LISTED_ENTRIES;
use crate::overlay::Node;
use crate::path;
use crate::stamp::Kind;
use crate::tree::{Found, Tree};

impl View {
    /// Stages a directory. Those above a write grant may be made too, since it needs them.
    pub fn mkdir(&self, spelled: &str, parents: bool, exist_ok: bool) -> FileResult<()> {
        self.attempt("create the directory", spelled, |tree, absolute| {
            let target = match self.find(tree, absolute, Access::Write, true) {
                Err(refusal @ Fault::Ungranted(..)) => {
                    self.above_write_grant(tree, absolute).ok_or(refusal)?
                }
                target => target?,
            };
            match target.found.kind() {
                Some(Kind::Dir) if exist_ok => return Ok(()),
                Some(_) => return Err(Errno::EXIST.into()),
                None if parents => self.make_parents(tree, &target.path)?,
                None => {}
            }
            self.make_dir(tree, target.path, exist_ok)
        })
    }

    /// Stages the removal of a file, a link or an empty directory.
    pub fn remove(&self, spelled: &str) -> FileResult<()> {
        self.attempt("remove", spelled, |tree, absolute| {
            let target = self.find(tree, absolute, Access::Write, false)?;
            self.require_movable(&target, spelled)?;
            if target.found.is_dir() {
                require_empty(tree, &target.path)?;
            }
            tree.writable_dir(path::parent(&target.path))?;
            tree.overlay.reserve(1, target.path.len())?;
            self.vacate(tree, &target)?;
            tree.overlay.set(self.frame, target.path, Node::Gone);
            Ok(())
        })
    }

    /// Stages the move of a file, a link or a directory. Nothing is copied.
    pub fn rename(&self, source: &str, target: &str, overwrite: bool) -> FileResult<()> {
        let from = self.attempt("rename", source, |tree, absolute| {
            let from = self.find(tree, absolute, Access::Write, false)?;
            // Otherwise it could be moved to where it can be read.
            if !self.is_granted(Access::Read, &from.path) {
                return Err(self.refusal(Access::Read, absolute, &from.path));
            }
            self.require_movable(&from, source)?;
            if let Found::Disk(origin, stamp) = &from.found
                && stamp.is_dir()
            {
                require_nothing_forbidden(tree, origin)?;
            }
            Ok(from)
        })?;
        let moved = self.anchors.expand(target).and_then(|absolute| {
            let tree = &mut *self.tree().lock();
            let to = self.find(tree, &absolute, Access::Write, false)?;
            if target.ends_with('/') {
                from.found.require_dir()?;
            }
            self.move_entry(tree, from, to, overwrite)
        });
        moved.map_err(|fault| fault.during(&format!("rename `{source}` to"), target))
    }

    fn move_entry(
        &self,
        tree: &mut Tree,
        from: Target,
        to: Target,
        overwrite: bool,
    ) -> Result<(), Fault> {
        if from.path == to.path {
            return Ok(());
        }
        if from.found.kind() != Some(Kind::File) || to.found.kind().is_some() {
            self.require_unsheltering(&to.path)?;
        }
        let is_dir = from.found.is_dir();
        if path::is_within(&to.path, &from.path) {
            return Err(Fault::Invalid("a directory cannot be moved into itself".into()));
        }
        match to.found.kind() {
            None => {}
            Some(_) if !overwrite => return Err(Errno::EXIST.into()),
            Some(Kind::Special) => return Err(special()),
            Some(Kind::Dir) if is_dir => require_empty(tree, &to.path)?,
            Some(Kind::Dir) => return Err(Errno::ISDIR.into()),
            Some(_) if is_dir => return Err(Errno::NOTDIR.into()),
            Some(_) => {}
        }
        let source_dir = tree.writable_dir(path::parent(&from.path))?;
        if source_dir.mount() != tree.writable_dir(path::parent(&to.path))?.mount() {
            return Err(Errno::XDEV.into());
        }
        let node = match &from.found {
            Found::Disk(origin, _) => Node::Moved(origin.clone()),
            Found::Dir(author) => Node::Dir { author: *author, shared: false },
            Found::Draft(draft) => Node::File(*draft),
            Found::Missing => return Err(Errno::NOENT.into()),
        };
        let carried = is_dir.then(|| tree.overlay.beneath(&from.path)).into_iter().flatten();
        let (entries, bytes) =
            carried.fold((2, 0), |(n, sum), (rest, _)| (n + 1, sum + to.path.len() + rest.len()));
        tree.overlay.reserve(entries, bytes + from.path.len() + to.path.len())?;

        tree.claim(self.frame, &from.path, &from.found)?;
        self.vacate(tree, &to)?;
        if is_dir {
            for (rest, node) in tree.overlay.drain_beneath(self.frame, &from.path) {
                tree.overlay.set(self.frame, path::join(&to.path, &rest), node);
            }
        }
        tree.overlay.set(self.frame, from.path, Node::Gone);
        tree.overlay.set(self.frame, to.path, node);
        Ok(())
    }

    /// Passes an entry that exists and may be taken from its place.
    fn require_movable(&self, target: &Target, spelled: &str) -> Result<(), Fault> {
        match target.found.kind() {
            None => return Err(Errno::NOENT.into()),
            Some(Kind::Special) => return Err(special()),
            Some(Kind::File) => {}
            Some(Kind::Dir | Kind::Link) => self.require_unsheltering(&target.path)?,
        }
        if spelled.ends_with('/') { target.found.require_dir() } else { Ok(()) }
    }

    fn vacate(&self, tree: &mut Tree, target: &Target) -> Result<(), Fault> {
        tree.claim(self.frame, &target.path, &target.found)?;
        if target.found.is_dir() {
            tree.overlay.drain_beneath(self.frame, &target.path);
        }
        Ok(())
    }

    fn require_unsheltering(&self, real: &str) -> Result<(), Fault> {
        if self.floor.shelters(&path::to_os(real)) { Err(sheltering()) } else { Ok(()) }
    }

    fn above_write_grant(&self, tree: &mut Tree, absolute: &str) -> Option<Target> {
        let path = self.land(tree, absolute, true).path;
        let needed = (self.grants.iter())
            .any(|grant| grant.access == Access::Write && path::is_within(&grant.root, &path));
        let found = (needed && self.forbids(&path).is_none()).then(|| tree.lookup(&path))?.ok()?;
        Some(Target { path, found })
    }

    pub(super) fn make_parents(&self, tree: &mut Tree, real: &str) -> Result<(), Fault> {
        let missing: Vec<_> = path::ancestors(real)
            .take_while(|dir| matches!(tree.lookup(dir), Ok(Found::Missing)))
            .collect();
        missing.into_iter().rev().try_for_each(|dir| self.make_dir(tree, dir.to_owned(), true))
    }

    fn make_dir(&self, tree: &mut Tree, real: String, shared: bool) -> Result<(), Fault> {
        tree.writable_dir(path::parent(&real))?;
        tree.overlay.reserve(1, real.len())?;
        tree.claim(self.frame, &real, &Found::Missing)?;
        tree.overlay.set(self.frame, real, Node::Dir { author: self.frame, shared });
        Ok(())
    }
}

fn require_empty(tree: &mut Tree, dir: &str) -> Result<(), Fault> {
    let names = tree.list(dir)?;
    if names.iter().any(|name| ForbiddenPaths::is_credential_folder(OsStr::new(name))) {
        return Err(sheltering());
    }
    if names.is_empty() { Ok(()) } else { Err(Errno::NOTEMPTY.into()) }
}

/// Searches a directory of the disk for credential folders, which can be anywhere.
fn require_nothing_forbidden(tree: &mut Tree, origin: &str) -> Result<(), Fault> {
    let mut ahead = vec![origin.to_owned()];
    let mut searched = 0;
    while let Some(dir) = ahead.pop() {
        for (name, is_dir) in tree.disk.list(&dir)? {
            if ForbiddenPaths::is_credential_folder(OsStr::new(&name)) {
                return Err(sheltering());
            }
            ahead.extend(is_dir.then(|| path::join(&dir, &name)));
            searched += 1;
        }
        if searched > MAX_LISTED_ENTRIES {
            let limit = format!("over {MAX_LISTED_ENTRIES} entries lie beneath it");
            return Err(Fault::Os(io::Error::other(limit)));
        }
    }
    Ok(())
}

fn sheltering() -> Fault {
    Fault::Forbidden("a forbidden place lies beneath it".into())
}

pub(super) fn special() -> Fault {
    Fault::Invalid("it is a pipe, socket or device, not a regular file".into())
}
