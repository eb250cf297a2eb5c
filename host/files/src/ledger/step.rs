//! The steps of a transaction. Each can be taken back, and the inodes on the disk tell whether
//! it was done, so recovery needs no log of its progress.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;

use cap_std::fs::OpenOptions;
use rustix::io::Errno;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::site::{Site, is_slot};
use crate::disk;
use crate::stamp::Stamp;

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

impl Step {
    /// The user's paths that it changes.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        let (Self::Move { from: first, to: second, .. }
        | Self::Swap { slot: first, path: second, .. }
        | Self::Append { slot: first, path: second, .. }) = self;
        [second.as_str(), first].into_iter().filter(|place| !is_slot(place))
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
        }
    }

    /// Takes the step. What it displaces gets a last look, since editors do not take our lock.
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
        }
    }

    /// Takes the step back if it was done, wholly or in part. What someone has edited since a
    /// crash stays as they left it.
    pub fn revert(&self, site: &mut Site) -> io::Result<()> {
        match self {
            Self::Move { from, to, item, hollow } => {
                let Some(now) = site.stat(to)?.filter(|now| now.inode == item.stamp.inode) else {
                    return Ok(());
                };
                if is_slot(from)
                    && (!now.resembles(&item.stamp) || (*hollow && !site.is_empty_dir(to)?))
                {
                    return Ok(());
                }
                match site.stat(from)? {
                    None => site.rename(to, from, now.is_dir()),
                    // Its place is taken, and the slot is about to go.
                    Some(_) if is_slot(to) => {
                        site.rename(to, &format!("{from}.recovered-{}", now.inode), now.is_dir())
                    }
                    Some(_) => Ok(()),
                }
            }
            Self::Swap { slot, path, incoming, outgoing } => {
                site.finish_exchange(slot, path)?;
                let displaced = site.stat(slot)?.is_some_and(|it| it.inode == outgoing.stamp.inode);
                if displaced && is_intact(site, path, incoming)? {
                    site.exchange(slot, path)?;
                }
                Ok(())
            }
            Self::Append { slot, path, short, long, cut } => {
                let span = short.size..=long.size;
                let ours = |now: Stamp| now.inode == short.inode && span.contains(&now.size);
                if !site.stat(path)?.is_some_and(ours) {
                    return Ok(());
                }
                let (file, now) =
                    site.disk.open_file(path, OpenOptions::new().read(true).append(true))?;
                let mut tail = File::open(site.os_path(slot))?;
                let wanted = if *cut { long } else { short };
                if now.size == wanted.size || !ends_with_start_of(&file, short.size, &mut tail)? {
                    return Ok(());
                }
                if *cut {
                    io::copy(&mut tail, &mut &file)?;
                    let _ = file.set_modified(long.modified());
                } else {
                    shorten(&file, short)?;
                }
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
        };
        moved.extend(arrivals);
        Ok(())
    }
}

fn is_intact(site: &mut Site, place: &str, item: &Item) -> io::Result<bool> {
    Ok(site.stat(place)?.is_some_and(|now| now.is_intact(&item.stamp)))
}

fn is_unedited(site: &mut Site, path: &str, now: &Stamp, item: &Item) -> io::Result<bool> {
    Ok(now.resembles(&item.stamp)
        && (item.hash.is_none() || Item::of(&site.disk.open_to_read(path)?.0)?.hash == item.hash))
}

fn shorten(file: &File, to: &Stamp) -> io::Result<()> {
    file.set_len(to.size)?;
    // Only a file's owner may set its time.
    let _ = file.set_modified(to.modified());
    Ok(())
}

/// Whether all of `file` from `offset` on is the start of `tail`, which is left after that start.
fn ends_with_start_of(mut file: &File, offset: u64, tail: &mut File) -> io::Result<bool> {
    file.seek(SeekFrom::Start(offset))?;
    let (mut found, mut expected) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    loop {
        let len = file.read(&mut found)?;
        if len == 0 {
            return Ok(true);
        }
        if tail.read_exact(&mut expected[..len]).is_err() || found[..len] != expected[..len] {
            return Ok(false);
        }
    }
}
