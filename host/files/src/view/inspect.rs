//! What POSIX programs ask about a path: `stat`, `access`, and directory handles.
//!
//! They also look at the directories on the way to their files. Those show as blank directories,
//! which tell nothing but that they exist.

use std::hash::{DefaultHasher, Hash, Hasher};

use rustix::fs::Access as Permission;
use rustix::io::Errno;

use super::View;
use super::resolve::{Target, names_dir};
use crate::error::{Fault, FileResult};
use crate::grant::Access;
use crate::metadata::{FileKind, Metadata};
use crate::overlay::DirId;
use crate::tree::{Found, Tree};
use crate::{path, temp};

const NULL: &str = "/dev/null";

/// An open directory, which follows the call's renames. It holds no descriptor.
#[derive(Clone, Debug)]
pub struct Dir(DirId);

/// What the call may learn of a path.
pub(super) enum Sight {
    /// A grant covers it.
    Full(Target),
    /// It is a directory or link on the way to a grant, an anchor or the temporary directory.
    OnTheWay(String, FileKind),
    Null,
}

impl View {
    /// Describes a path as `stat` does, or without `follow` as `lstat` does. A grant of either kind
    /// permits it, since opening a file to write shows as much.
    pub fn metadata(&self, spelled: &str, follow: bool) -> FileResult<Metadata> {
        self.attempt("stat", spelled, |tree, absolute| {
            let metadata = match self.look(tree, absolute, follow || names_dir(spelled))? {
                Sight::Full(Target { path, found }) => {
                    tree.touch(Access::Read, &path);
                    tree.metadata(&found)?
                }
                Sight::OnTheWay(path, kind) => blank(&path, kind),
                Sight::Null => null(),
            };
            if names_dir(spelled) && metadata.kind != FileKind::Dir {
                return Err(Errno::NOTDIR.into());
            }
            Ok(metadata)
        })
    }

    /// Succeeds if a path exists, and both the grants and its mode permit the given uses.
    pub fn access(&self, spelled: &str, read: bool, write: bool, execute: bool) -> FileResult<()> {
        self.attempt("access", spelled, |tree, absolute| {
            let found = match self.look(tree, absolute, true)? {
                Sight::Null if execute => return Err(Errno::ACCESS.into()),
                Sight::Null => return Ok(()),
                Sight::OnTheWay(..) => None,
                Sight::Full(Target { found: Found::Missing, .. }) => {
                    return Err(Errno::NOENT.into());
                }
                Sight::Full(target) => Some(target.found),
            };
            for (is_asked, access, permission) in [
                (read, Some(Access::Read), Permission::READ_OK),
                (write, Some(Access::Write), Permission::WRITE_OK),
                (execute, None, Permission::EXEC_OK),
            ] {
                if is_asked {
                    access.map(|access| self.find(tree, absolute, access, true)).transpose()?;
                    found.as_ref().map(|it| tree.require_permission(it, permission)).transpose()?;
                }
            }
            Ok(())
        })
    }

    /// Opens a directory that [`View::metadata`] can describe.
    pub fn open_dir(&self, spelled: &str, follow: bool) -> FileResult<Dir> {
        self.attempt("open the directory", spelled, |tree, absolute| {
            match self.look(tree, absolute, follow || names_dir(spelled))? {
                Sight::Full(Target { found, .. }) => match found {
                    Found::Dir(made) => Ok(Dir(DirId::Made(made.number))),
                    Found::Disk(origin, stamp) if stamp.is_dir() => Ok(Dir(DirId::Disk(origin))),
                    Found::Missing => Err(Errno::NOENT.into()),
                    _ => Err(Errno::NOTDIR.into()),
                },
                Sight::OnTheWay(path, FileKind::Dir) => Ok(Dir(match tree.lookup(&path) {
                    Ok(Found::Dir(made)) => DirId::Made(made.number),
                    Ok(Found::Disk(origin, _)) => DirId::Disk(origin),
                    _ => DirId::Disk(path),
                })),
                Sight::OnTheWay(..) | Sight::Null => Err(Errno::NOTDIR.into()),
            }
        })
    }

    /// The absolute path of an open directory, unless the call has removed it.
    pub fn dir_path(&self, dir: &Dir) -> FileResult<String> {
        let path = self.tree().lock().overlay.path_of(&dir.0).map(temp::visible);
        path.ok_or_else(|| Fault::from(Errno::NOENT).during("use the removed directory", "."))
    }

    /// Whether the first name of a path is absent from `/`, so that nothing can be at the path.
    /// This tells something of what lies outside the grants, so the view itself never uses it.
    pub fn lacks_top_directory(&self, spelled: &str) -> bool {
        let Ok(absolute) = self.anchors.expand(spelled) else { return false };
        let Some(top) = path::names(&absolute).next().map(|name| path::join("/", name)) else {
            return false;
        };
        top != "/.."
            && !path::is_within(temp::TEMP_DIR, &top)
            && self.forbids(&top).is_none()
            && matches!(self.run(|tree| tree.lookup(&top)), Ok(Found::Missing))
    }

    pub(super) fn look(
        &self,
        tree: &mut Tree,
        absolute: &str,
        follow: bool,
    ) -> Result<Sight, Fault> {
        let refusal = match self.find_in_sight(tree, absolute, follow) {
            Ok(target) => {
                tree.note(&target.path, &target.found);
                return Ok(Sight::Full(target));
            }
            Err(fault) if fault.is_refusal() => fault,
            Err(fault) => return Err(fault),
        };
        let mut path = self.land(tree, absolute, follow).path;
        if path == NULL {
            return Ok(Sight::Null);
        }
        if path::is_within(temp::TEMP_DIR, &path) {
            return Ok(Sight::OnTheWay(path, FileKind::Dir));
        }
        if !self.is_on_the_way(&path) {
            return Err(refusal);
        }
        let mut kind = tree.lookup(&path)?.kind();
        // Resolve the link here: elsewhere, links above an anchor are followed only in a path that
        // spells the whole anchor.
        if follow && kind == Some(FileKind::Link) && self.is_above_anchor(&path) {
            path = path::to_text(&self.anchors.resolve_given(&path).map_err(|_| Errno::LOOP)?);
            kind = tree.lookup(&path)?.kind();
        }
        match kind {
            Some(FileKind::Dir) => Ok(Sight::OnTheWay(path, FileKind::Dir)),
            Some(FileKind::Link) if !follow => Ok(Sight::OnTheWay(path, FileKind::Link)),
            Some(_) => Err(refusal),
            None => Err(Errno::NOENT.into()),
        }
    }

    pub(super) fn is_null(&self, tree: &mut Tree, absolute: &str, follow: bool) -> bool {
        self.land(tree, absolute, follow).path == NULL
    }

    /// Whether a real path is, or lies above, a place that the call has been told of.
    fn is_on_the_way(&self, real: &str) -> bool {
        let is_above = |place: &str| path::is_within(place, real) && self.forbids(place).is_none();
        self.grants.iter().any(|grant| is_above(&grant.root))
            || self.links.0.iter().any(|link| is_above(link))
            || self.is_above_anchor(real)
    }

    /// Whether a path is, or lies above, the caller's directory or home, as spelled or as resolved.
    fn is_above_anchor(&self, real: &str) -> bool {
        [self.anchors.cwd(), self.anchors.home()].into_iter().any(|anchor| {
            let resolved = || self.anchors.resolve_given(anchor).map(|it| path::to_text(&it));
            path::is_within(anchor, real) || resolved().is_ok_and(|it| path::is_within(&it, real))
        })
    }
}

pub(super) fn null() -> Metadata {
    blank(NULL, FileKind::CharDevice)
}

fn blank(path: &str, kind: FileKind) -> Metadata {
    let mut hasher = DefaultHasher::new();
    path.hash(&mut hasher);
    // The high bit keeps it apart from the numbers of new entries.
    Metadata::staged(kind, hasher.finish() >> 8 | 1 << 56, 0)
}
