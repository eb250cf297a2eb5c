//! Renaming files, links and directories. Nothing is copied.

use rustix::io::Errno;

use super::View;
use super::edit::{require_empty, require_unmounted, sheltering, special};
use super::resolve::{Target, names_dir};
use crate::error::{Fault, FileResult};
use crate::grant::Access;
use crate::metadata::{Attributes, FileKind};
use crate::overlay::Node;
use crate::tree::{Found, Tree};
use crate::{path, temp};

/// What a rename does to an entry at its target.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Existing {
    Refuse,
    Replace,
    /// Replace it, and pass its mode on to a new file that has been given none.
    Inherit,
}

impl View {
    /// Stages a move. A new file that overwrites an old one takes over its permissions.
    pub fn rename(&self, source: &str, target: &str, overwrite: bool) -> FileResult<()> {
        self.move_path(source, target, if overwrite { Existing::Inherit } else { Existing::Refuse })
    }

    /// POSIX `rename`.
    pub fn replace(&self, source: &str, target: &str) -> FileResult<()> {
        self.move_path(source, target, Existing::Replace)
    }

    fn move_path(&self, source: &str, target: &str, existing: Existing) -> FileResult<()> {
        let mut is_source_sound = false;
        let moved = self.anchors.expand(source).and_then(|absolute| {
            self.run(|tree| {
                let (from, links) = (self.find_source(tree, &absolute, source))
                    .map_err(|fault| self.explain(tree, &absolute, fault))?;
                is_source_sound = true;
                let to = self.find(tree, &self.anchors.expand(target)?, Access::Write, false)?;
                if names_dir(target) {
                    from.found.require_dir()?;
                }
                self.move_entry(tree, from, to, &links, existing)
            })
        });
        moved.map_err(|fault| match is_source_sound {
            true => fault.during(&format!("rename `{source}` to"), target),
            false => fault.during("rename", source),
        })
    }

    /// The entry to move, and the paths of the links that would move.
    fn find_source(
        &self,
        tree: &mut Tree,
        absolute: &str,
        spelled: &str,
    ) -> Result<(Target, Vec<String>), Fault> {
        let from = self.find(tree, absolute, Access::Write, false)?;
        // Moving needs read access, or a file could be moved to where it can be read. A file that
        // the call itself made is exempt, since it reveals nothing.
        let is_own_file = !from.found.is_dir()
            && tree.origin_of(&from.found).is_none()
            && self.may_read(tree, &from.path, &from.found);
        if !self.is_granted(Access::Read, &from.path) && !is_own_file {
            return Err(self.refusal(Access::Read, absolute, &from.path));
        }
        self.require_movable(tree, &from, spelled)?;
        let links = match from.found.kind() {
            Some(FileKind::Link) => vec![from.path.clone()],
            Some(FileKind::Dir) => match tree.survey(&from.path)? {
                survey if survey.has_credentials => return Err(sheltering()),
                survey => survey.links.clone(),
            },
            _ => Vec::new(),
        };
        Ok((from, links))
    }

    fn move_entry(
        &self,
        tree: &mut Tree,
        from: Target,
        mut to: Target,
        links: &[String],
        existing: Existing,
    ) -> Result<(), Fault> {
        if from.path == to.path {
            return Ok(());
        }
        let is_respelled = is_same_entry(tree, &from, &to);
        if is_respelled {
            to.found = Found::Missing;
        }
        self.require_fitting(tree, &from, &to, existing)?;
        require_one_mount(tree, &from, &to)?;
        let pointed = self.require_confined_after_move(tree, links, &from.path, &to.path)?;
        let node = match &from.found {
            Found::Disk(origin, _) => Node::Moved(origin.clone()),
            Found::Dir(made) => Node::Dir { made: *made, shared: false },
            Found::Link(made, target) => Node::Link { made: *made, target: target.clone() },
            Found::Draft(draft) => Node::File(*draft),
            Found::Missing => return Err(Errno::NOENT.into()),
        };
        let (entries, bytes) = (tree.overlay.beneath(&from.path))
            .fold((2, 0), |(n, sum), (rest, _)| (n + 1, sum + to.path.len() + rest.len()));
        tree.overlay.reserve(entries, bytes + from.path.len() + to.path.len())?;

        if existing == Existing::Inherit && takes_over_mode(tree, &from.found, &to.found) {
            let mode = Some(tree.metadata(&to.found)?.mode);
            tree.set_attributes(
                &from.path,
                &from.found,
                Attributes { mode, ..Attributes::default() },
            )?;
        }
        tree.claim(&from.path, &from.found)?;
        if is_respelled {
            tree.touch(Access::Write, &to.path);
        } else {
            self.vacate(tree, &to)?;
        }
        for (rest, node) in tree.overlay.drain_beneath(self.frame, &from.path) {
            tree.overlay.set(self.frame, path::join(&to.path, &rest), node);
        }
        tree.set_entry(from.path, Node::Gone);
        tree.set_entry(to.path, node);
        self.answer_for(pointed);
        Ok(())
    }

    /// Checks that the source can take the target's place, in the order in which Linux does.
    fn require_fitting(
        &self,
        tree: &mut Tree,
        from: &Target,
        to: &Target,
        existing: Existing,
    ) -> Result<(), Fault> {
        if from.found.kind() != Some(FileKind::File) || to.found.kind().is_some() {
            self.require_unsheltering(&to.path)?;
        }
        tree.require_writable_dir(path::parent(&to.path))?;
        tree.require_writable_dir(path::parent(&from.path))?;
        if path::is_within(&to.path, &from.path) {
            return Err(Fault::Invalid("a directory cannot be moved into itself".into()));
        }
        let is_dir = from.found.is_dir();
        match to.found.kind() {
            None => Ok(()),
            Some(_) if existing == Existing::Refuse => Err(Errno::EXIST.into()),
            Some(_) if path::is_within(&from.path, &to.path) => Err(Errno::NOTEMPTY.into()),
            Some(kind) if kind.is_special() => Err(special()),
            Some(FileKind::Dir) if is_dir => {
                require_unmounted(tree, to).and_then(|()| require_empty(tree, &to.path))
            }
            Some(FileKind::Dir) => Err(Errno::ISDIR.into()),
            Some(_) if is_dir => Err(Errno::NOTDIR.into()),
            // The commit can write new content into a mounted file.
            Some(_) if is_new_file(tree, &from.found) => Ok(()),
            Some(_) => require_unmounted(tree, to),
        }
    }
}

/// Whether the target is the source under another spelling, on a file system that ignores case.
fn is_same_entry(tree: &Tree, from: &Target, to: &Target) -> bool {
    let (Some((_, source)), Found::Disk(_, target)) = (tree.origin_of(&from.found), &to.found)
    else {
        return false;
    };
    source.identity() == target.identity()
        && (target.is_dir() || target.links == 1)
        && path::is_respelling(&from.path, &to.path)
}

fn is_new_file(tree: &Tree, found: &Found) -> bool {
    matches!(found, Found::Draft(id) if tree.overlay.drafts[*id].origin.is_none())
}

fn takes_over_mode(tree: &Tree, from: &Found, to: &Found) -> bool {
    is_new_file(tree, from)
        && tree.attributes(from).mode.is_none()
        && to.kind() == Some(FileKind::File)
}

/// A rename cannot leave its mount. The temporary directory is on none: what a call has made can
/// move in and out of it freely, and so can a file of the disk that returns to its own mount.
fn require_one_mount(tree: &mut Tree, from: &Target, to: &Target) -> Result<(), Fault> {
    let (source, target) =
        (tree.mount_of(path::parent(&from.path))?, tree.mount_of(path::parent(&to.path))?);
    if !temp::contains(&from.path) && !temp::contains(&to.path) {
        return if source == target { Ok(()) } else { Err(Errno::XDEV.into()) };
    }
    let beneath = tree.overlay.beneath(&from.path).filter_map(|(_, node)| match node {
        Node::Moved(origin) => Some(Found::Disk(origin.clone(), tree.overlay.taken[origin].stamp)),
        Node::File(id) => Some(Found::Draft(*id)),
        _ => None,
    });
    let origin =
        |found: &Found| tree.origin_of(found).map(|(origin, it)| (origin.to_owned(), it.is_dir()));
    let carried: Vec<_> =
        beneath.filter_map(|found| origin(&found)).chain(origin(&from.found)).collect();
    for (origin, is_dir) in carried {
        let mount = tree.disk.dir(path::parent(&origin))?.mount();
        // A directory left in the temporary directory would be deleted with all that it holds,
        // without the approver seeing that.
        if is_dir || target.is_some_and(|target| target != mount) {
            return Err(Errno::XDEV.into());
        }
    }
    Ok(())
}
