//! The steps of a transaction. Each can be taken back, and the inodes on the disk tell whether
//! it was done, so recovery needs no log of its progress.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use cap_std::fs::OpenOptions;
use rustix::fs::AtFlags;
use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::site::{Site, is_slot};
use super::{attributes, copy};
use crate::metadata::Attributes;
use crate::stamp::Stamp;
use crate::{disk, path};

/// Files up to this size are hashed, so that undo notices an edit that keeps size and time.
const MAX_HASHED_BYTES: u64 = 1 << 20;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Step {
    /// Renames to a vacant place. A `hollow` directory is one that is made or removed.
    Move { from: String, to: String, item: Item, hollow: bool },
    /// Puts what is in the slot at the path, and what was there in the slot.
    Swap { slot: String, path: String, incoming: Item, outgoing: Item },
    /// Adds the slot's bytes to the file, or with `cut` takes them off again.
    Append { slot: String, path: String, short: Stamp, long: Stamp, cut: bool },
    /// Sets permissions or times in place. `stamp` is the entry as it was last seen.
    Retouch { path: String, stamp: Stamp, old: Attributes, new: Attributes },
    /// Removes an empty directory that cannot be renamed. The slot holds a copy to bring back.
    Rmdir { path: String, slot: String, item: Item },
    /// Writes over a file that cannot be renamed. The slots hold its old and its new content.
    Overwrite { path: String, old_slot: String, new_slot: String, before: Stamp, after: Stamp },
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Item {
    pub stamp: Stamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hash: Option<String>,
}

impl Item {
    pub fn unhashed(stamp: Stamp) -> Self {
        Self { stamp, hash: None }
    }

    pub fn of(file: &File) -> io::Result<Self> {
        let stamp = Stamp::of_file(file)?;
        if stamp.size > MAX_HASHED_BYTES {
            return Ok(Self::unhashed(stamp));
        }
        let mut bytes = vec![0; stamp.size as usize];
        file.read_exact_at(&mut bytes, 0)?;
        Ok(Self { stamp, hash: Some(hex::encode(Sha256::digest(bytes))) })
    }
}

/// The error of a step whose file is not as planned.
fn changed() -> io::Error {
    Errno::STALE.into()
}

pub(super) fn is_conflict(cause: &io::Error) -> bool {
    use io::ErrorKind::{AlreadyExists, DirectoryNotEmpty, StaleNetworkFileHandle};
    disk::is_misplaced(cause)
        || matches!(cause.kind(), AlreadyExists | DirectoryNotEmpty | StaleNetworkFileHandle)
}

pub(super) fn retouched_paths(steps: &[Step]) -> HashSet<String> {
    let retouches = steps.iter().filter(|step| matches!(step, Step::Retouch { .. }));
    retouches.flat_map(Step::paths).map(str::to_owned).collect()
}

impl Step {
    /// The user's paths that it changes.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        let places = match self {
            Self::Move { from, to, .. } => [Some(to), Some(from)],
            Self::Swap { path, .. }
            | Self::Append { path, .. }
            | Self::Retouch { path, .. }
            | Self::Rmdir { path, .. }
            | Self::Overwrite { path, .. } => [Some(path), None],
        };
        places.into_iter().flatten().map(String::as_str).filter(|place| !is_slot(place))
    }

    /// Whether the file's new stamp, which an undo will need, is known only after the step has run.
    pub fn learns(&self) -> bool {
        matches!(
            self,
            Self::Append { cut: false, .. } | Self::Retouch { .. } | Self::Overwrite { .. }
        )
    }

    /// About what the step adds to its transaction's record.
    pub fn stored_bytes(&self) -> u64 {
        self.paths().map(|path| path.len() as u64).sum::<u64>() + 512
    }

    pub fn inverse(self) -> Self {
        match self {
            Self::Move { from, to, item, hollow } => {
                Self::Move { from: to, to: from, item, hollow }
            }
            Self::Swap { slot, path, incoming, outgoing } => {
                Self::Swap { slot, path, incoming: outgoing, outgoing: incoming }
            }
            Self::Append { slot, path, short, long, cut } => {
                Self::Append { slot, path, short, long, cut: !cut }
            }
            Self::Retouch { path, stamp, old, new } => {
                Self::Retouch { path, stamp, old: new, new: old }
            }
            Self::Rmdir { path, slot, item } => {
                Self::Move { from: slot, to: path, item, hollow: true }
            }
            Self::Overwrite { path, old_slot, new_slot, before, after } => Self::Overwrite {
                path,
                old_slot: new_slot,
                new_slot: old_slot,
                before: after,
                after: before,
            },
        }
    }

    /// Takes the step. It checks what it displaces once more, since editors do not take the
    /// ledger's lock.
    pub fn apply(&mut self, site: &mut Site) -> io::Result<()> {
        let require = |holds: bool| if holds { Ok(()) } else { Err(changed()) };
        match self {
            Self::Move { from, to, item, hollow } => {
                if is_slot(to) {
                    require(
                        is_intact(site, from, item)? && (!*hollow || site.is_empty_dir(from)?),
                    )?;
                }
                site.rename(from, to, item.stamp.is_dir())
            }
            Self::Swap { slot, path, outgoing, .. } => {
                require(is_intact(site, path, outgoing)?)?;
                site.exchange(slot, path)
            }
            Self::Append { slot, path, short, long, cut } => {
                let (file, now) = site.disk.open_file(path, OpenOptions::new().append(true))?;
                require(now.is_intact(if *cut { long } else { short }) && now.links == 1)?;
                if *cut {
                    shorten(&file, short)?;
                } else {
                    io::copy(&mut File::open(site.os_path(slot))?, &mut &file)?;
                    *long = Stamp { size: long.size, ..Stamp::of_file(&file)? };
                }
                site.syncer.add(file)
            }
            Self::Retouch { path, stamp, old, new } => {
                let now = site.stat(path)?.ok_or_else(changed)?;
                // A directory that came back from another file system has a new inode.
                require(match stamp.is_dir() {
                    true => now.is_dir() && old.mode.is_none_or(|mode| mode == now.permissions()),
                    false => now.inode == stamp.inode && now.links == 1,
                })?;
                stamp.inode = now.inode;
                *stamp = attributes::set(site, path, *new)?;
                *new = new.values_in(stamp);
                Ok(())
            }
            Self::Rmdir { path, item, .. } => {
                require(is_intact(site, path, item)?)?;
                let (parent, name) = path::split(path);
                site.dirty(parent)?;
                site.disk.forget(path);
                let parent = site.disk.dir(parent)?;
                Ok(rustix::fs::unlinkat(&parent.dir, &*path::to_os(name), AtFlags::REMOVEDIR)?)
            }
            Self::Overwrite { path, new_slot, before, after, .. } => {
                let (file, now) = site.disk.open_file(path, OpenOptions::new().write(true))?;
                require(now.is_intact(before) && now.links == 1)?;
                fill(&file, &File::open(site.os_path(new_slot))?, after)?;
                *after = Stamp::of_file(&file)?;
                site.syncer.add(file)
            }
        }
    }

    /// For a step of an undo: checks that its file is as the commit left it, and learns its
    /// inode, which a copy between file systems changes. `moved` has what earlier steps will bring.
    pub fn rebind(
        &mut self,
        site: &mut Site,
        moved: &mut HashMap<String, Stamp>,
    ) -> io::Result<()> {
        // Earlier steps may move a directory, so it is checked only when its own step runs.
        if let Self::Retouch { stamp, .. } = self
            && stamp.is_dir()
        {
            return Ok(());
        }
        let mut find = |place: &str, item: &mut Item| {
            item.stamp = match moved.remove(place) {
                Some(stamp) => stamp,
                None => {
                    let now = site.stat(place)?.ok_or_else(changed)?;

                    if !is_slot(place) && !is_unedited(site, place, &now, item)? {
                        return Err(changed());
                    }
                    now
                }
            };
            Ok(item.stamp)
        };
        let arrivals = match self {
            Self::Move { from, to, item, .. } => vec![(to.clone(), find(from, item)?)],
            Self::Swap { slot, path, incoming, outgoing } => {
                vec![(path.clone(), find(slot, incoming)?), (slot.clone(), find(path, outgoing)?)]
            }
            Self::Append { path, short, long, .. } => {
                *long = find(path, &mut Item::unhashed(*long))?;
                short.inode = long.inode;
                vec![(path.clone(), *short)]
            }
            Self::Retouch { path, stamp, new, .. } => {
                *stamp = find(path, &mut Item::unhashed(*stamp))?;
                vec![(path.clone(), stamp.with(*new))]
            }
            Self::Overwrite { path, before, .. } => {
                *before = find(path, &mut Item::unhashed(*before))?;
                Vec::new()
            }
            Self::Rmdir { .. } => Vec::new(),
        };
        moved.extend(arrivals);
        Ok(())
    }
}

pub(super) fn is_intact(site: &mut Site, place: &str, item: &Item) -> io::Result<bool> {
    Ok(site.stat(place)?.is_some_and(|now| now.is_intact(&item.stamp)))
}

fn is_unedited(site: &mut Site, path: &str, now: &Stamp, item: &Item) -> io::Result<bool> {
    Ok(now.resembles(&item.stamp)
        && (item.hash.is_none() || Item::of(&site.disk.open_to_read(path)?.0)?.hash == item.hash))
}

/// Gives a file the content of `source`, and as far as this process may, the mode and time of `like`.
pub(super) fn fill(file: &File, source: &File, like: &Stamp) -> io::Result<()> {
    file.set_len(0)?;
    copy::content(source, file)?;
    let (mode, modified_ns) = (Some(like.permissions()), Some(like.mtime_ns));
    let _ = attributes::set_on_file(file, Attributes { mode, modified_ns, accessed_ns: None });
    Ok(())
}

pub(super) fn shorten(file: &File, to: &Stamp) -> io::Result<()> {
    file.set_len(to.size)?;
    // Only a file's owner may set its time.
    let _ = file.set_modified(to.modified());
    Ok(())
}
