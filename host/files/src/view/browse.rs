//! Stat, list and walk.

use std::collections::{HashSet, btree_map};
use std::io;
use std::iter::Peekable;
use std::time::Duration;

use rustix::io::Errno;
use serde::Serialize;

use super::View;
use super::resolve::{Target, names_dir};
use crate::disk;
use crate::error::{Fault, FileResult};
use crate::grant::Access;
use crate::limits::{MAX_NAME_BYTES, MAX_SKIPPED_NAMES};
use crate::metadata::{DirEntry, FileKind, Metadata};
use crate::tree::{Found, Tree};
use crate::{path, temp};

/// The entries that one step of a walk looks at, so that the caller can keep its deadline.
const WALK_STEP: usize = 128;

/// A file or directory.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Entry {
    /// The last name of the path.
    pub name: String,
    /// Begins with the path as the guest spelled it.
    pub path: String,
    /// In bytes.
    pub size: u64,
    /// Seconds since the Unix epoch.
    pub mtime: f64,
    /// Whether it is a directory.
    pub is_dir: bool,
}

/// A walk in progress. It holds the listings on the way down, and no descriptor.
#[derive(Debug)]
pub struct Walker {
    levels: Vec<Level>,
    skip_dirs: HashSet<String>,
}

#[derive(Debug)]
struct Level {
    real: String,
    spelled: String,
    names: Peekable<btree_map::IntoIter<String, (FileKind, u64)>>,
    bytes: usize,
}

impl Walker {
    /// About how much memory its listings take.
    pub fn held_bytes(&self) -> usize {
        self.levels.iter().map(|level| level.bytes).sum()
    }
}

impl Level {
    fn list(tree: &mut Tree, real: String, spelled: &str) -> Result<Self, Fault> {
        let names = tree.list(&real)?;
        let bytes = names.keys().map(|name| DirEntry::held_bytes(name)).sum();
        Ok(Self { real, spelled: spelled.to_owned(), names: names.into_iter().peekable(), bytes })
    }
}

enum Visited {
    Nothing,
    File(Entry),
    Dir(Level),
}

impl View {
    /// Describes what a path leads to.
    pub fn stat(&self, spelled: &str) -> FileResult<Entry> {
        self.attempt("stat", spelled, |tree, absolute| {
            let target = self.observe(tree, absolute)?;
            tree.touch(Access::Read, &target.path);
            if names_dir(spelled) {
                target.found.require_dir()?;
            }
            let name = match path::split(absolute).1 {
                ".." => path::split(&temp::visible(target.path)).1.to_owned(),
                name => name.to_owned(),
            };
            describe(tree, &target.found, name, spelled.to_owned())
        })
    }

    /// The names in a directory, sorted, without the forbidden ones.
    pub fn list(&self, spelled: &str) -> FileResult<Vec<String>> {
        Ok(self.read_dir(spelled)?.into_iter().map(|entry| entry.name).collect())
    }

    /// As [`View::list`], with each entry's kind and inode number.
    pub fn read_dir(&self, spelled: &str) -> FileResult<Vec<DirEntry>> {
        self.attempt("list", spelled, |tree, absolute| {
            let dir = self.readable_dir(tree, absolute)?;
            let entries = tree.list(&dir)?.into_iter();
            Ok(entries
                .filter(|(name, _)| self.forbids(&path::join(&dir, name)).is_none())
                .map(|(name, (kind, inode))| DirEntry { name, kind, inode })
                .collect())
        })
    }

    /// Begins a walk over the files beneath `root`: sorted, depth first, without the directories
    /// named in `skip_dirs`. Links to files in reach are included; links to directories are not
    /// entered, so no file is found in circles.
    pub fn walk(&self, root: &str, mut skip_dirs: Vec<String>) -> FileResult<Walker> {
        self.attempt("walk", root, |tree, absolute| {
            if skip_dirs.len() > MAX_SKIPPED_NAMES {
                let limit = format!("`skip_dirs` may hold at most {MAX_SKIPPED_NAMES} names");
                return Err(Fault::Invalid(limit));
            }
            skip_dirs.retain(|name| path::to_os(name).as_os_str().len() <= MAX_NAME_BYTES);
            let real = self.readable_dir(tree, absolute)?;
            let levels = vec![Level::list(tree, real, root)?];
            Ok(Walker { levels, skip_dirs: skip_dirs.into_iter().collect() })
        })
    }

    /// The files that a short step of the walk found, which may be none; `None` once it is over.
    pub fn walk_next(&self, walker: &mut Walker) -> FileResult<Option<Vec<Entry>>> {
        let mut entries = Vec::new();
        let mut spelled = String::new();
        let stepped = self.run(|tree| {
            for _ in 0..WALK_STEP {
                let Some(level) = walker.levels.last_mut() else { return Ok(true) };
                let Some((name, _)) = level.names.peek() else {
                    walker.levels.pop();
                    continue;
                };
                let (real, name) = (path::join(&level.real, name), name.clone());
                spelled = path::join(&level.spelled, &name);
                let enters = !walker.skip_dirs.contains(&name);
                let visited = match self.visit(tree, real, &spelled, name, enters) {
                    Err(fault) if is_out_of_reach(&fault) => Ok(Visited::Nothing),
                    // The entry stays next, and its visit goes on in the next step.
                    Err(fault) if fault.is(Errno::AGAIN) => return Err(fault),
                    visited => visited,
                };
                level.names.next();
                match visited? {
                    Visited::Nothing => {}
                    Visited::File(entry) => entries.push(entry),
                    Visited::Dir(level) => walker.levels.push(level),
                }
            }
            Ok(false)
        });
        match stepped {
            Ok(true) if entries.is_empty() => Ok(None),
            Err(fault) if !fault.is(Errno::AGAIN) => Err(fault.during("walk", &spelled)),
            _ => Ok(Some(entries)),
        }
    }

    fn visit(
        &self,
        tree: &mut Tree,
        real: String,
        spelled: &str,
        name: String,
        enters: bool,
    ) -> Result<Visited, Fault> {
        let absolute = temp::visible(real.clone());
        let Target { found, .. } = self.find(tree, &absolute, Access::Read, false)?;
        let found = match found.kind() {
            Some(FileKind::Dir) if enters => {
                return Level::list(tree, real, spelled).map(Visited::Dir);
            }
            Some(FileKind::Link) => match self.observe(tree, &absolute) {
                Ok(target) => target.found,
                Err(fault) if fault.is(Errno::AGAIN) || matches!(fault, Fault::Unverified) => {
                    return Err(fault);
                }
                Err(_) => Found::Missing,
            },
            _ => found,
        };
        if found.kind() != Some(FileKind::File) {
            return Ok(Visited::Nothing);
        }
        tree.note(&real, &found);
        describe(tree, &found, name, spelled.to_owned()).map(Visited::File)
    }

    fn readable_dir(&self, tree: &mut Tree, absolute: &str) -> Result<String, Fault> {
        let target = self.observe(tree, absolute)?;
        target.found.require_dir()?;
        tree.require_staged_mode(&target.found, 0o400)?;
        tree.touch(Access::Read, &target.path);
        Ok(target.path)
    }
}

/// A walk passes over what is refused, unreadable or gone, and stops at a failing disk.
fn is_out_of_reach(fault: &Fault) -> bool {
    match fault {
        Fault::Ungranted(..) | Fault::Forbidden(_) => true,
        Fault::Os(cause) => {
            disk::is_misplaced(cause) || cause.kind() == io::ErrorKind::PermissionDenied
        }
        _ => false,
    }
}

fn describe(tree: &Tree, found: &Found, name: String, path: String) -> Result<Entry, Fault> {
    let Metadata { size, modified_ns, .. } = tree.metadata(found)?;
    let mtime = Duration::from_nanos(modified_ns.unsigned_abs()).as_secs_f64();
    let mtime = if modified_ns < 0 { -mtime } else { mtime };
    Ok(Entry { name, path, size, mtime, is_dir: found.is_dir() })
}
