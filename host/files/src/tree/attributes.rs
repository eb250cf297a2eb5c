//! The permissions and times of the tree's entries, with those that the call has set on top.

use rustix::fs::Access;
use rustix::io::Errno;

use super::{Found, Tree};
use crate::error::Fault;
use crate::metadata::{Attributes, FileKind, Metadata, PERMISSION_BITS, SET_ID_BITS};
use crate::overlay::{DraftId, Node, Spot};
use crate::path;

impl Tree {
    pub fn metadata(&self, found: &Found) -> Result<Metadata, Fault> {
        let unset = match found {
            Found::Missing => return Err(Errno::NOENT.into()),
            Found::Disk(_, stamp) => Metadata::of(stamp),
            Found::Dir(made) => Metadata::staged(FileKind::Dir, made.number, made.at_ns),
            Found::Link(made, target) => Metadata {
                size: path::to_os(target).as_os_str().len() as u64,
                ..Metadata::staged(FileKind::Link, made.number, made.at_ns)
            },
            Found::Draft(id) => self.draft_metadata(*id),
        };
        Ok(unset.with(self.attributes(found)))
    }

    fn draft_metadata(&self, id: DraftId) -> Metadata {
        let draft = &self.overlay.drafts[id];
        let (size, modified_ns) = (draft.len, draft.modified_ns);
        let mut metadata = match self.origin_of(&Found::Draft(id)) {
            Some((_, stamp)) => Metadata::of(&stamp),
            None => Metadata::staged(FileKind::File, id as u64, modified_ns),
        };
        if draft.rewritten {
            (metadata.links, metadata.mode) = (1, metadata.mode & !SET_ID_BITS);
        }
        Metadata { size, modified_ns, changed_ns: metadata.changed_ns.max(modified_ns), ..metadata }
    }

    /// What the call has set on an entry.
    pub fn attributes(&self, found: &Found) -> Attributes {
        match found {
            Found::Missing => Attributes::default(),
            Found::Disk(origin, _) => {
                self.overlay.retouched.get(origin).map(|it| it.attributes).unwrap_or_default()
            }
            Found::Dir(made) | Found::Link(made, _) => made.attributes,
            Found::Draft(id) => self.overlay.drafts[*id].attributes,
        }
    }

    /// Stages new permissions or times for the entry at `path`.
    pub fn set_attributes(
        &mut self,
        path: &str,
        found: &Found,
        mut new: Attributes,
    ) -> Result<(), Fault> {
        let now = self.metadata(found)?;
        if now.kind == FileKind::Link && new.mode.is_some() {
            let why = "a symbolic link has no permissions of its own";
            return Err(Fault::Explained(Errno::NOTSUP, why.into()));
        }
        // As with the `chmod` command, a directory keeps the set-ID bits that it has.
        let kept = if now.kind == FileKind::Dir { now.mode & SET_ID_BITS } else { 0 };
        new.mode = new.mode.map(|mode| mode & PERMISSION_BITS & !SET_ID_BITS | kept);
        self.require_changeable_in_place(found)?;
        self.has_closed_dirs |= found.is_dir() && new.mode.is_some_and(|mode| mode & 0o100 == 0);
        let earlier = self.attributes(found);
        // Each change by a callee adds to the rollback log, so each counts against the limits.
        if earlier.is_empty() || self.frame > 0 {
            self.overlay.reserve(1, path.len())?;
        }
        self.compare_with_first_look(path, found)?;
        self.replace_attributes(path, found, new.over(earlier));
        Ok(())
    }

    fn require_changeable_in_place(&self, found: &Found) -> Result<(), Fault> {
        let is_replaced = matches!(found, Found::Draft(id) if self.overlay.drafts[*id].rewritten);
        let Some((_, stamp)) = self.origin_of(found).filter(|_| !is_replaced) else {
            return Ok(());
        };
        if !stamp.is_dir() && stamp.links > 1 {
            let why = "it has other hard links, which would change too; replace it with a copy";
            return Err(Fault::Explained(Errno::PERM, why.into()));
        }
        if stamp.is_own() { Ok(()) } else { Err(Errno::PERM.into()) }
    }

    fn replace_attributes(&mut self, path: &str, found: &Found, attributes: Attributes) {
        match found {
            Found::Missing => {}
            Found::Disk(origin, stamp) => {
                self.overlay.retouch(self.frame, origin, *stamp, attributes);
            }
            Found::Draft(id) => self.overlay.edit_draft(self.frame, *id).attributes = attributes,
            Found::Dir(_) | Found::Link(..) => {
                let Some(mut node) = self.overlay.nodes.get(path).cloned() else { return };
                if let Node::Dir { made, .. } | Node::Link { made, .. } = &mut node {
                    made.attributes = attributes;
                }
                self.overlay.set(self.frame, path.to_owned(), node);
            }
        }
    }

    /// Drops the time that was set on a directory, as a change of its entries would.
    pub(super) fn unset_modified(&mut self, dir: &str) {
        let found = match self.overlay.locate(dir) {
            Spot::Dir(made) => Found::Dir(made),
            Spot::Disk(origin) => match self.overlay.retouched.get(&*origin) {
                Some(retouched) => Found::Disk(origin.into_owned(), retouched.stamp),
                None => return,
            },
            _ => return,
        };
        let mut attributes = self.attributes(&found);
        if attributes.modified_ns.take().is_some() {
            self.replace_attributes(dir, &found, attributes);
        }
    }

    /// Fails if the call has set a mode without the owner's `bits`, and they matter to this user.
    pub fn require_staged_mode(&self, found: &Found, bits: u32) -> Result<(), Fault> {
        match self.attributes(found).mode {
            Some(mode) if mode & bits != bits && !rustix::process::geteuid().is_root() => {
                Err(Errno::ACCESS.into())
            }
            _ => Ok(()),
        }
    }

    /// Fails if the call has closed a directory above `path` to this user.
    pub fn require_searchable(&mut self, path: &str) -> Result<(), Fault> {
        if !self.has_closed_dirs {
            return Ok(());
        }
        path::ancestors(path).try_for_each(|dir| match self.lookup(dir) {
            Ok(found) if found.is_dir() => self.require_staged_mode(&found, 0o100),
            _ => Ok(()),
        })
    }

    /// Checks one of read, write and execute permission, as `access` would after the commit.
    pub fn require_permission(&mut self, found: &Found, access: Access) -> Result<(), Fault> {
        if self.attributes(found).mode.is_none()
            && let Some((origin, _)) = self.origin_of(found)
        {
            let origin = origin.to_owned();
            let (parent, name) = path::split(&origin);
            let name = if name.is_empty() { "." } else { name };
            return Ok(self.disk.dir(parent)?.access(name, access)?);
        }
        let Metadata { kind, mode, .. } = self.metadata(found)?;
        match access {
            Access::READ_OK => self.require_staged_mode(found, 0o400),
            Access::WRITE_OK => self.require_staged_mode(found, 0o200),
            _ if kind != FileKind::Dir && mode & 0o111 == 0 => Err(Errno::ACCESS.into()),
            _ => self.require_staged_mode(found, 0o100),
        }
    }
}
